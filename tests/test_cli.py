import pytest

import aclnn_ops
from aclnn_ops._cli.main import main
from tests.processes import run

OPERATORS = [
    "std_mean_correction",
    "batch_norm_stats",
    "reduce_std_with_mean",
    "gather",
    "gather_slices",
    "scatter",
    "scatter_slices",
]


def test_the_demo_shows_every_operator(capsys):
    assert main(["demo", "--device", "cpu"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("Device: cpu")
    assert {line.split()[0] for line in lines if line.endswith("x")} == set(OPERATORS)


@pytest.mark.parametrize("device", ["cpu", "sim:1"])
def test_the_selftest_passes(capsys, device):
    assert main(["selftest", "--device", device]) == 0
    assert "passed, 0 skipped, 0 failed" in capsys.readouterr().out


def test_a_wrong_result_fails_the_selftest_and_is_reported(capsys, monkeypatch):
    gather = aclnn_ops.gather
    monkeypatch.setattr(aclnn_ops, "gather", lambda *a, **k: gather(*a, **k)[::-1])
    assert main(["selftest", "--device", "cpu"]) == 1
    report = capsys.readouterr().out.partition("paste all of this")[2]
    assert "FAILED gather float16 (33, 1001) dim 1 int32: AssertionError: got" in report
    assert "isa: " in report


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (["selftest", "--device", "sim:2"], "cannot use sim:2"),
        (["demo", "--device", "gpu"], "device is 'gpu'"),
        (["build"], "ASCEND_HOME_PATH is not set"),
    ],
)
def test_what_cannot_be_done_is_said_in_a_line(arguments, text):
    result = run("-m", "aclnn_ops", *arguments)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert text in result.stderr
