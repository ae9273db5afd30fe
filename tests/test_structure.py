"""Promises about the shape of the project: symbols, sonames, layers and the public names."""

import ast
import re
import subprocess

import pytest

import aclnn_ops
from aclnn_ops._binding.declarations import bundle, get_ffi
from aclnn_ops._binding.dtypes import TYPE_CODES
from aclnn_ops._runtime import faults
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


def test_pythons_constants_are_those_of_the_headers():
    ffi = get_ffi()
    names = {"float32": "FLOAT", "float64": "DOUBLE", "bfloat16": "BF16"}
    codes = ffi.typeof("aclDataType").relements
    for name, code in TYPE_CODES.items():
        assert codes["ACL_" + names.get(name, name.upper())] == code
    slots = ffi.dlopen(None).ACLNN_OPS_INDEX_REPORT_SLOTS
    assert faults.new_reports(1).nbytes == slots * ffi.sizeof("aclnnOpsIndexFault")


def test_imports_point_downwards():
    layers = ["_errors", "_binding", "_runtime", "_operators", "_reference", "_cli"]
    for path in (ROOT / "aclnn_ops").glob("_*/*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("aclnn_ops."):
                assert layers.index(node.module.split(".")[1]) <= layers.index(path.parent.name), (
                    path
                )


def test_every_public_name_is_listed_and_documented():
    public = {name for name in dir(aclnn_ops) if name[0] != "_"} - {"testing"}
    assert sorted(aclnn_ops.__all__) == sorted(public)
    assert all(getattr(aclnn_ops, name).__doc__ for name in aclnn_ops.__all__)
    assert f'version = "{aclnn_ops.__version__}"' in (ROOT / "pyproject.toml").read_text()
