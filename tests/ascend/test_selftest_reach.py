"""`aclnn-ops build` trusts the self-test, so that must launch every kernel and named variant."""

import re
from collections import Counter

import pytest

import aclnn_ops
from aclnn_ops._binding.families import FAMILIES
from aclnn_ops._cli import selftest
from tests import simulator
from tests.processes import ROOT


def sources(folder):
    paths = sorted(path for path in (ROOT / "native" / folder).rglob("*") if path.is_file())
    return {path.name: re.sub("//.*", "", path.read_text()) for path in paths}


def entry_points():
    text = "".join(sources("kernels").values())
    names = re.findall(r"__global__[\w\s]+?(\w+)\(", text)
    assert len(names) == text.count("__global__") > 0
    return set(names)


def named_variants():
    """Yield the strings in each call of name_variant, and in the functions that it calls."""
    files = sources("tiling")
    functions = r"^(?:\w+ )*const char\* (\w+)\([^;{]*\{(.*?)^\}"
    bodies = dict(re.findall(functions, "".join(files.values()), re.DOTALL | re.MULTILINE))
    for file, text in files.items():
        own_bodies = bodies | dict(re.findall(functions, text, re.DOTALL | re.MULTILINE))
        for argument in re.findall(r"(?<!void )name_variant\((.*?)\);", text, re.DOTALL):
            called = [own_bodies.get(name, "") for name in re.findall(r"(\w+)\(", argument)]
            found = re.findall(r'"([^"]+)"', argument + "".join(called))
            assert found, f"{file}: cannot tell which variants name_variant({argument}) names"
            yield from set(found)


# An Atlas A2 has either number of vector cores, and the plans depend on it.
@pytest.mark.parametrize("cores", [48, pytest.param(40, marks=pytest.mark.slow)])
def test_the_families_checks_pass_and_launch_every_kernel_and_variant(cores):
    with simulator.cores(cores), simulator.timeline() as launches:
        outcome = selftest.run(aclnn_ops.Device("sim"), FAMILIES, verbose=False)
    assert (outcome.failures, outcome.skips) == ([], {})
    launched = {(launch.kernel, launch.variant) for launch in launches}
    # Counted, since two kernels may use one name.
    named, reached = Counter(named_variants()), Counter(name for _, name in launched if name)
    named["64 bits"] -= 1  # copy_gathered shares its names with the transposes, but not that size.
    kernels = entry_points() - {kernel for kernel, _ in launched}
    assert not kernels | set(named - reached), (
        f"aclnn_ops/_cli/selftest/ needs cases for the kernels {sorted(kernels)} "
        f"and the variants {sorted(named - reached)}"
    )
    assert set(reached) == set(named), "named_variants has missed some"
