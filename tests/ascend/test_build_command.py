"""`aclnn-ops build` on a fake install, whose compiler makes sim's library, with chosen faults."""

import ctypes
import itertools
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from aclnn_ops._binding.declarations import bundle
from aclnn_ops._binding.discovery import CUSTOM_LIBRARY
from aclnn_ops._binding.families import ENABLED_FILE, FAMILIES
from aclnn_ops._cli.build import prefix as prefixes
from tests import processes
from tests.processes import ROOT
from tests.runtime import installs

COMPILER = """#!/bin/sh
echo "$*" >>"$LOG"
for last; do :; done
case "$*" in
  --version) echo "mock compiler 1.0" ;;
  *${FAIL_ON:-^}*) echo "error: expected a miracle" >&2; exit 1 ;;
  -shared*) cp "$LINKED" "$last" ;;
esac
"""
# The whole self-test would take minutes here.
SITE_CUSTOMIZE = """
import itertools
from aclnn_ops._cli import selftest
from aclnn_ops._cli.build import timing

def first_of(source):
    return lambda device: itertools.islice(source(device), 2)

selftest.SOURCES[:] = [(group, first_of(source)) for group, source in selftest.SOURCES]
timing.ROWS, timing.WIDTH, timing.ROUNDS = 32, 8, 1
"""
EARLIER = b"the earlier library", ["gather"]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def installed(prefix):
    """Return what a new process would find: the library's bytes and the list of families."""
    library, families = prefix / CUSTOM_LIBRARY, prefix / ENABLED_FILE
    return (
        library.read_bytes() if library.exists() else None,
        families.read_text().split() if families.exists() else None,
    )


def wait_until(condition):
    deadline = time.monotonic() + 100
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    path, sim = tmp_path_factory.mktemp("linked") / "library.so", bundle() / "sim" / CUSTOM_LIBRARY
    source = Path(__file__).with_name("faulty_kernels.c")
    flags = [f"-I{ROOT}/headers", "-Wl,--no-as-needed", sim, f"-Wl,-rpath,{sim.parent}", "-ldl"]
    subprocess.check_call(["cc", "-shared", "-fPIC", source, *flags, "-o", path])
    return path


class Host:
    def __init__(self, folder, linked):
        self.folder, self.toolkit = folder, folder / "the toolkit"
        self.prefix, self.new = folder / "a $prefix; 'quoted'", linked.read_bytes()
        self.variables = installs.cann_8_5(self.toolkit) | {
            "ACLNN_OPS_PREFIX": self.prefix,
            "CXX": self.toolkit / f"{platform.machine()}-linux/ccec_compiler/bin/bisheng",
            "LINKED": linked,
            "LOG": folder / "calls",
            "PIDS": folder / "pids",
            "PYTHONPATH": f"{folder}:{ROOT}",
            "TMPDIR": folder / "tmp",
        }
        write(self.variables["CXX"], COMPILER)
        for header in ("acl/acl.h", "aclnn/acl_meta.h", "aclnn/opdev/op_executor.h"):
            write(self.toolkit / "include" / header, "")
        write(folder / "sitecustomize.py", SITE_CUSTOMIZE)
        (folder / "tmp").mkdir()

    def install_earlier(self):
        write(self.prefix / CUSTOM_LIBRARY, EARLIER[0].decode())
        write(self.prefix / ENABLED_FILE, "gather\n")

    def remove_npu(self):
        (self.toolkit / "lib64/libacl_rt.so").write_text("It needs the driver, so it cannot load.")

    def build(self, *arguments, **variables):
        return processes.run("-m", "aclnn_ops", "build", *arguments, **self.variables | variables)

    def hung_processes(self):
        path = self.variables["PIDS"]
        wait_until(lambda: path.exists() and path.read_text().endswith("\n"))
        return [int(pid) for pid in path.read_text().split()]

    def leftovers(self):
        return [*self.prefix.glob("*/build-*"), *(self.folder / "tmp").iterdir()]

    @property
    def report(self):
        return (self.prefix / "build-report.txt").read_text()


@pytest.fixture
def host(tmp_path, linked):
    return Host(tmp_path, linked)


@pytest.mark.slow
def test_good_kernels_are_tested_timed_and_enabled(host):
    host.install_earlier()
    flags = "--kernel-flag=-DA=a b", "--host-flag=-DB", "--link-flag=-lc"
    result = host.build(*flags, ACLNN_OPS_PROVIDER="stock", ACLNN_OPS_DEVICE="cpu")
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    assert installed(host.prefix) == (host.new, list(FAMILIES))
    assert len(re.findall(r"ours \d+ us", result.stdout)) == len(FAMILIES)
    assert re.search(r"gather_slices: ours \d+ us, CANN's \d+ us", result.stdout)
    assert f"{' + '.join(FAMILIES)} + runtime passed" in result.stdout
    assert f"attach {host.prefix}/build-report.txt" in result.stdout
    for text in (
        "mock compiler 1.0",
        "cann: 8.5.0",
        "runtime: a chain",
        *result.stdout.splitlines(),
    ):
        assert text in host.report
    assert set(re.findall(r"Checking (\S+): ", host.report)) == {"npu:0"}
    for flag in ("-DA=a b", "-DB", " -lc "):
        assert flag in host.variables["LOG"].read_text()
    script = "print(aclnn_ops.gather([7], [0]), aclnn_ops.current_device()._open().provider.name)"
    assert processes.run_script(script, **host.variables) == "[7] aclnn_ops"


@pytest.mark.slow
def test_a_family_that_is_wrong_crashes_or_hangs_does_not_condemn_the_others(host):
    faults = "statistics are wrong, normalize crashes, segments hang"
    result = host.build("--timeout=10", FAULTS=faults)
    assert (result.returncode, installed(host.prefix)[1]) == (0, ["gather", "scatter"])
    for line in [
        "statistics +FAILED: 1 passed, 0 skipped, 1 failed",
        "elementwise +FAILED: crashed: Segmentation fault",
        "segments +FAILED: no answer in 10 s",
        "Left to CANN's operators: statistics, elementwise, segments",
    ]:
        assert re.search(line, result.stdout)
    assert "FAILED std_mean_correction float32 (7, 3)" in host.report
    assert re.search(r"normalize float32 .* Fatal Python error", host.report)
    assert "segment_reduce add, float32, rows of 3" in host.report  # The check that hung.
    pids = host.hung_processes()
    wait_until(lambda: not any(map(is_running, pids)))


@pytest.mark.slow
def test_a_family_that_fails_only_beside_another_is_left_out(host):
    result = host.build(FAULTS="statistics crash beside elementwise")
    assert len(re.findall(r"^\w+ +passed: ", result.stdout, re.MULTILINE)) == len(FAMILIES)
    assert installed(host.prefix)[1] == ["statistics", "gather", "scatter", "segments"]


@pytest.mark.slow
def test_canns_operators_are_not_needed_and_a_failure_while_timing_counts(host):
    for path in host.toolkit.glob("lib64/libopapi*"):
        path.unlink()
    result = host.build(FAULTS="normalize exits when timed")
    assert re.search(r"ours \d+ us, CANN's not timed \(.*has no libopapi", result.stdout)
    assert "runtime checks fail without our kernels too" in result.stdout
    assert "normalize: ours FAILED (ended early, with status 0)" in result.stdout
    assert installed(host.prefix)[1] == ["statistics", "gather", "scatter", "segments"]


def test_a_failed_compilation_changes_nothing(host):
    host.install_earlier()
    result = host.build(FAIL_ON="kernels/scatter")
    assert result.returncode == 1
    assert result.stderr == "aclnn-ops: the kernels did not build, so nothing has changed\n"
    assert host.report.count("expected a miracle") > 1
    assert (installed(host.prefix), host.leftovers()) == (EARLIER, [])


@pytest.mark.slow
def test_a_library_in_which_nothing_passes_changes_nothing(host):
    host.install_earlier()
    result = host.build(LINKED=installs.DOUBLES / "libopapi_nn.so")
    assert (result.returncode, result.stdout.count("FAILED")) == (1, len(FAMILIES))
    assert "no family of kernels passed" in result.stderr
    assert (installed(host.prefix), host.leftovers()) == (EARLIER, [])


@pytest.mark.slow
def test_kernels_that_were_enabled_untested_are_disabled_if_they_fail(host):
    assert host.build("--untested", LINKED=installs.DOUBLES / "libopapi_nn.so").returncode == 0
    assert (host.build("--test-only").returncode, installed(host.prefix)[1]) == (1, [])


def test_another_chip_is_refused_before_anything_is_compiled(host):
    installs.cann_8_5(host.toolkit, "Ascend310P3")
    result = host.build()
    assert (result.returncode, result.stderr.count("the chip is Ascend310P3")) == (1, 1)
    assert ".cpp" not in host.variables["LOG"].read_text()


def test_a_library_with_no_family_enabled_is_not_even_loaded(host):
    host.install_earlier()  # It is no library at all, so an attempt would warn.
    write(host.prefix / ENABLED_FILE, "")
    script = "print(aclnn_ops.current_device()._open().provider.name)"
    assert processes.run_script(script, **host.variables) == "stock"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow
def test_a_second_build_or_an_interruption_changes_nothing(host, number):
    host.install_earlier()
    variables = {"PATH": os.environ["PATH"], "FAULTS": "statistics hang"} | host.variables
    with subprocess.Popen(
        [sys.executable, "-m", "aclnn_ops", "build"],
        env=variables,
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A shell may ignore it.
    ) as first:
        try:
            worker, its_child = host.hung_processes()
            second = host.build("--untested")
        finally:
            first.send_signal(number)
    assert (second.returncode, second.stderr.count("another build into")) == (1, 1)
    assert "===== check statistics" in host.report
    assert installed(host.prefix) == EARLIER
    wait_until(lambda: not is_running(worker))
    if number == signal.SIGKILL:  # Then only the next build can tidy up.
        os.kill(its_child, signal.SIGKILL)
        (staging,) = host.prefix.glob("*/build-*")
        assert host.build("--untested").returncode == 0
        assert not staging.exists()
    else:
        wait_until(lambda: not is_running(its_child))
        assert (first.returncode, host.leftovers()) == (128 + number, [])


@pytest.mark.slow
def test_without_an_npu_the_kernels_are_enabled_only_on_request(host):
    host.remove_npu()
    other = host.folder / "other"
    result = host.build("--prefix", other)
    assert (result.returncode, installed(other)) == (0, (host.new, []))
    assert "--test-only" in result.stdout
    assert host.build("--prefix", other, "--untested").returncode == 0
    assert installed(other) == (host.new, list(FAMILIES))
    assert not host.prefix.exists()


@pytest.mark.slow
def test_a_build_without_an_npu_spares_enabled_kernels_and_can_be_tested_elsewhere(host):
    host.install_earlier()
    host.remove_npu()
    assert (host.build().returncode, installed(host.prefix)) == (0, EARLIER)
    assert "this host's NPUs are: none" in host.build("--test-only").stderr
    installs.cann_8_5(host.toolkit)
    host.variables["CXX"].unlink()
    moved = shutil.move(host.prefix, host.folder / "moved")
    assert host.build("--test-only", "--prefix", moved).returncode == 0
    assert installed(moved) == (host.new, list(FAMILIES))


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (["--device", "cpu"], "cannot test on cpu; this host's NPUs are: npu:0, npu:1"),
        (["--test-only"], "has no kernels to test"),
        (["--timeout", "nan"], "not a positive number"),
        (["--prefix", "README.md"], "cannot build into"),
        (["--check"], "tikicpulib.h"),
    ],
)
def test_a_refusal_writes_nothing(host, arguments, text):
    result = host.build(*arguments)
    assert result.returncode > 0
    assert text in result.stderr
    assert not host.prefix.exists()


def switch(root, library, families):
    prefix = prefixes.Prefix(root)
    with prefix.locked():
        build = prefix.new_build()
        (build / CUSTOM_LIBRARY).parent.mkdir(parents=True)
        (build / CUSTOM_LIBRARY).write_bytes(library)
        prefixes.enable(build, families)
        prefix.switch_to(build)


def from_an_earlier_release(root):
    write(root / CUSTOM_LIBRARY, "old")


def edited_by_hand(root):
    switch(root, *EARLIER)
    (root / ENABLED_FILE).unlink()
    write(root / ENABLED_FILE, "segments")


@pytest.mark.parametrize(
    "prepare", [Path.mkdir, from_an_earlier_release, lambda r: switch(r, *EARLIER), edited_by_hand]
)
def test_a_switch_that_is_killed_at_any_line_leaves_one_whole_install(tmp_path, prepare):
    root, new, states = tmp_path / "prefix", (b"new", ["scatter"]), {}
    prepare(root)
    old = installed(root)

    def keep_state(frame, *_):
        if frame.f_code.co_filename != prefixes.__file__:
            return None
        files = tuple((path, path.lstat().st_ino) for path in root.rglob("*"))
        if files not in states:
            states[files] = shutil.copytree(root, tmp_path / str(len(states)), symlinks=True)
        return keep_state

    tracer = sys.gettrace()
    sys.settrace(keep_state)
    try:
        switch(root, *new)
    finally:
        sys.settrace(tracer)
    assert [seen for seen, _ in itertools.groupby(map(installed, states.values()))] == [old, new]
    for state in states.values():
        switch(state, b"next", [])
        assert installed(state) == (b"next", [])


def test_a_loaded_library_outlives_its_build_and_old_builds_do_not_pile_up(tmp_path):
    source, library = b"int answer(void) { return 42; }", tmp_path / "library.so"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", library], input=source, check=True)
    switch(tmp_path, library.read_bytes(), FAMILIES)
    loaded = ctypes.CDLL(str(tmp_path / CUSTOM_LIBRARY))
    for _ in range(3):
        switch(tmp_path, *EARLIER)
    assert loaded.answer() == 42
    assert len([*tmp_path.glob("*/build-*")]) == 2
