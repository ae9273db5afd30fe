"""`selftest` and `demo` on a fake install of each chip, and with only some of our kernels."""

import itertools
import re

import pytest

from aclnn_ops._binding import chips
from aclnn_ops._binding.families import ELEMENTWISE, FAMILIES, SCATTER
from tests.processes import run, run_script
from tests.runtime import installs
from tests.runtime.installs import SOC_NAMES

pytestmark = pytest.mark.slow

# The labels of the checks that need each feature.
NEEDS = {
    chips.SCATTER_EXTREMES: r"^scatter.*'am(ax|in)'",
    chips.SEGMENT_EXTREMES: r"^segment_reduce am(ax|in)",
    chips.BFLOAT16: r"^(?!gather|full|astype (bfloat16) to \1|scatter.*'reduce': None).*bfloat16",
    chips.INF_AND_NAN: r"\b(inf|NaN|nan)\b",
    chips.GRAPHS: r"\bGraph\b",
}


def check_selftest(variables, lacks, *arguments):
    """It must pass, skip just the checks that need what is lacking, and name that."""
    result = run(
        "-m", "aclnn_ops", "selftest", "--device=npu", "--verbose", *arguments, **variables
    )
    assert (result.returncode, result.stderr) == (0, ""), result.stdout[-3000:]
    marks = re.findall(r"^(.*) ([.s])$", result.stdout, re.MULTILINE)
    assert marks
    for label, mark in marks:
        assert (mark == "s") == any(re.search(NEEDS[lack], label) for lack in lacks), label
    assert set(re.findall(r"SKIPPED .* has no (.*)", result.stdout)) == set(lacks)


@pytest.mark.parametrize("chip", chips.CHIPS, ids=lambda chip: chip.name)
def test_the_selftest_on_each_chip(tmp_path, chip):
    assert chips.find_chip(SOC_NAMES[chip.name]) == chip
    variables = installs.cann_8_5(tmp_path, SOC_NAMES[chip.name])
    check_selftest(variables, [chips.SCATTER_EXTREMES, *chip.lacks])


def test_the_selftest_on_cann_8_1(tmp_path):
    check_selftest(installs.cann_8_1(tmp_path), [chips.SCATTER_EXTREMES])


# Every other family leaves its fills and copies to the elementwise one.
@pytest.mark.parametrize(
    "families", [{ELEMENTWISE}, set(FAMILIES) - {ELEMENTWISE}], ids=["alone", "others"]
)
def test_the_selftest_with_some_of_our_kernels(tmp_path, families):
    lacks = [chips.SCATTER_EXTREMES] * (SCATTER not in families)
    check_selftest(installs.our_kernels(tmp_path, families), lacks)


@pytest.mark.parametrize("count", range(1, len(FAMILIES)))
def test_any_families_of_ours_work_with_canns_others(tmp_path, count):
    for families in itertools.combinations(FAMILIES, count):
        check_selftest(installs.our_kernels(tmp_path, families), [], "--only=runtime")


@pytest.mark.parametrize("family", FAMILIES)
def test_the_checks_of_a_family_need_no_other_operators(tmp_path, family):
    """Otherwise `aclnn-ops build` would blame the family for their faults."""
    variables = installs.our_kernels(tmp_path, [family])
    for path in tmp_path.glob("lib64/libopapi*"):
        path.unlink()
    check_selftest(variables, [], f"--only={family}")


def test_the_demo_allows_canns_scatters_their_own_order(tmp_path):
    script = """
        from aclnn_ops._cli import demo

        # The doubles are slow: one call of one example is enough.
        examples = [each for each in demo._examples() if each.operator == "scatter_slices"]
        demo._examples, demo._median_ms = lambda: examples, lambda *_: 1
        assert demo.run(aclnn_ops.Device("npu")) == 0
    """
    assert run_script(script, **installs.cann_8_5(tmp_path)).endswith("1.0x")
