import os
import re
import shlex
import subprocess
import sys

import pytest

import aclnn_ops
from aclnn_ops import _reference
from aclnn_ops._cli.main import main
from tests.processes import ROOT, run
from tests.runtime import installs


def test_the_demo_shows_every_operator(capsys):
    assert main(["demo", "--device", "cpu"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("Device: cpu")
    operators = {name for name in aclnn_ops.__all__ if hasattr(_reference, name)}
    assert {line.split()[0] for line in lines if line.endswith("x")} == operators


# tests/ascend/test_selftest_reach.py runs the other groups on sim.
@pytest.mark.parametrize("arguments", [["cpu"], ["sim:1", "--only", "runtime"]])
def test_the_selftest_passes(capsys, arguments):
    assert main(["selftest", "--device", *arguments]) == 0
    assert re.search(r"[1-9]\d* passed, 0 skipped, 0 failed", capsys.readouterr().out)


def test_a_refusal_fails_the_selftest_unless_the_device_is_known_to_lack_that(capsys, monkeypatch):
    def refuse(*arguments, **options):
        raise NotImplementedError("aclnnIndexSelect is in none of the libraries")

    monkeypatch.setattr(aclnn_ops, "gather_slices", refuse)
    assert main(["selftest", "--device", "sim", "--only", "runtime"]) == 1
    assert capsys.readouterr().out.endswith("0 passed, 0 skipped, 3 failed\n")


def test_a_wrong_result_fails_the_selftest_and_is_reported(capsys, monkeypatch):
    gather = aclnn_ops.gather
    monkeypatch.setattr(aclnn_ops, "gather", lambda *a, **k: gather(*a, **k)[::-1])
    assert main(["selftest", "--device", "cpu", "--only", "gather"]) == 1
    report = capsys.readouterr().out.partition("paste all of this")[2]
    assert re.search(r"FAILED gather float16 \(33, 1001\) dim 1 .*: AssertionError: got", report)
    assert "isa: " in report


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (["selftest", "--device", "sim:2"], "cannot use sim:2"),
        (["demo", "--device", "gpu"], "device is 'gpu'"),
        (["config", "--device", "npu"], "CANN was not found"),
        (["build"], "ASCEND_HOME_PATH is not set"),
    ],
)
def test_what_cannot_be_done_is_said_in_a_line(arguments, text):
    result = run("-m", "aclnn_ops", *arguments)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert text in result.stderr


@pytest.mark.parametrize("arguments", [["--help"], ["info"], ["selftest", "--device", "cpu"]])
def test_a_closed_pipe_ends_it_quietly(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "aclnn_ops", *arguments]
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    with open(writer) as pipe:
        result = subprocess.run(
            command, stdout=pipe, stderr=subprocess.PIPE, cwd=ROOT, env=buffered
        )
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_a_c_program_links_and_starts_with_the_flags_of_config(capsys, tmp_path, device):
    assert main(["config", "--device", device, "--cflags", "--libs"]) == 0
    flags = shlex.split(capsys.readouterr().out)
    source, program = ROOT / "tests/native/interface/cann_program.c", tmp_path / "program"
    subprocess.check_call(["cc", source, *flags, "-o", program])
    for name in ("libacl_rt.so", "libcust_opapi.so"):  # As after sourcing CANN's set_env.sh.
        (tmp_path / name).write_text("not our library")
    subprocess.check_call([program], env={"LD_LIBRARY_PATH": tmp_path})


@pytest.mark.parametrize(
    ("install", "libraries"),
    [
        (installs.cann_8_1, "opapi nnopbase ascendcl"),
        (installs.our_kernels, "cust_opapi opapi_math opapi_nn nnopbase acl_rt"),
    ],
)
def test_config_names_the_libraries_of_the_install(tmp_path, install, libraries):
    flags = run("-m", "aclnn_ops", "config", "--device", "npu", **install(tmp_path)).stdout.split()
    assert flags[0] == f"-I{tmp_path}/include"
    assert f"-L{tmp_path}/lib64" in flags
    assert [flag[2:] for flag in flags if flag.startswith("-l")] == libraries.split()


def test_config_leaves_out_our_kernels_unless_every_family_is_enabled(tmp_path):
    variables = installs.our_kernels(tmp_path, ["gather"])
    flags = run("-m", "aclnn_ops", "config", "--device", "npu", "--libs", **variables).stdout
    assert "-lopapi_math" in flags
    assert "-lcust_opapi" not in flags
