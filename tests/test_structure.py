"""Promises about the shape of the project: symbols, sonames, layers and the public names."""

import ast
import graphlib
import re
import subprocess

import pytest

import aclnn_ops
from aclnn_ops._binding.declarations import bundle
from tests.processes import ROOT

RUNTIME = ["acl/acl", "aclnn/acl_meta", "aclnn_ops/usage"]
_NOT_IN_BOTH = {"cpu", "model", "sim", "usage", "vendor"}
OPERATORS = [
    f"aclnn_ops/{path.stem}"
    for path in (ROOT / "headers/aclnn_ops").glob("*.h")
    if path.stem not in _NOT_IN_BOTH
]
LIBRARIES = {
    "cpu/libaclnn_ops_cpu.so": [*RUNTIME, *OPERATORS, "aclnn_ops/cpu"],
    "sim/lib64/libacl_rt.so": [*RUNTIME, "aclnn_ops/sim"],
    "sim/lib64/libnnopbase.so": [],
    "sim/op_api/lib/libcust_opapi.so": [*OPERATORS, "aclnn_ops/model"],
}


def symbols(library, which):
    listing = subprocess.check_output(["nm", "-DC", which, bundle() / library], text=True)
    return {line[19:] for line in listing.splitlines()}


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_library_exports_its_headers_and_cannot_shadow_cann(library):
    text = "".join((ROOT / "headers" / f"{name}.h").read_text() for name in LIBRARIES[library])
    declared = set(re.findall(r"^\w[\w *]* (acl\w+)\(", text, re.MULTILINE))
    assert {
        name for name in symbols(library, "--defined-only") if "aclnn_ops::" not in name
    } == declared
    assert not [
        name for name in symbols(library, "--undefined-only") if re.fullmatch(r"acl\w+", name)
    ]
    dynamic = subprocess.check_output(["readelf", "-d", bundle() / library], text=True)
    assert re.search(r"SONAME.*\[libaclnn_ops_", dynamic)


def test_the_core_exports_its_header_and_links_to_neither_python_nor_cann():
    library, header = "libaclnn_ops_core.so", (ROOT / "src/core/interface.h").read_text()
    assert symbols(library, "--defined-only") == set(re.findall(r" (aclnnCore\w+)\(", header))
    assert not [n for n in symbols(library, "--undefined-only") if re.match("acl|_?Py", n)]


LAYERS = ["_errors", "_binding", "_runtime", "_calls", "_operators", "__init__", "_reference"]
LAYERS += ["testing", "_cli", "_pyinstaller", "__main__"]


def imported_modules(source):
    """Yield the modules of ours that some source imports, in whichever way and wherever."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        for name in names:
            parts = name.split(".")
            if parts[0] == "aclnn_ops":
                while not (paths := [p for p in module_paths(parts) if p.is_file()]):
                    parts.pop()  # It was a name in a module.
                yield paths[0]


def module_paths(parts):
    return ROOT.joinpath(*parts).with_suffix(".py"), ROOT.joinpath(*parts, "__init__.py")


def layer_of(path):
    return LAYERS.index(path.relative_to(ROOT / "aclnn_ops").parts[0].removesuffix(".py"))


@pytest.mark.parametrize(
    ("source", "layer"),
    [
        ("from aclnn_ops import gather", "__init__"),
        ("import aclnn_ops", "__init__"),
        ("from aclnn_ops import _operators", "_operators"),
        ("def f():\n import aclnn_ops._calls.run as r", "_calls"),
        ("from aclnn_ops._runtime.array import wrap", "_runtime"),
    ],
)
def test_every_form_of_import_is_seen(source, layer):
    assert [LAYERS[layer_of(path)] for path in imported_modules(source)] == [layer]


def test_imports_point_downwards_and_form_no_cycle():
    paths = [path for path in (ROOT / "aclnn_ops").rglob("*.py") if "_lib" not in path.parts]
    imports = {path: set(imported_modules(path.read_text())) for path in paths}
    for path, others in imports.items():
        assert [other for other in others if layer_of(other) > layer_of(path)] == [], path
    graphlib.TopologicalSorter(imports).prepare()


def test_the_host_runtime_knows_nothing_of_sim():
    sources = [path for path in (ROOT / "src/runtime").rglob("*") if path.is_file()]
    assert sources
    assert [
        path for path in sources if re.search(r'#include "(sim|model)/', path.read_text())
    ] == []


def test_no_finalizer_is_written_in_python():
    """One would swallow a signal."""
    sources = (ROOT / "aclnn_ops").glob("_*/*.py")
    assert [p for p in sources if re.search(r"def __del__|\bfinalize\([^)s]", p.read_text())] == []


def test_every_public_name_is_listed_and_documented():
    public = {name for name in dir(aclnn_ops) if name[0] != "_"} - {"testing"}
    assert sorted(aclnn_ops.__all__) == sorted(public)
    assert all(getattr(aclnn_ops, name).__doc__ for name in aclnn_ops.__all__)
    assert f'version = "{aclnn_ops.__version__}"' in (ROOT / "pyproject.toml").read_text()
