"""native/build.sh, against mock toolkits: its messages, its commands and what it installs."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LIBRARY = "op_api/lib/libcust_opapi.so"
BISHENG = f"{platform.machine()}-linux/ccec_compiler/bin/bisheng"

# Logs its call. It compiles any source to one public and one private function, but really links.
MOCK_COMPILER = """#!/bin/bash
echo "${0##*/} $*" >>"$LOG"
[[ -z $FAIL_ON || $* != *$FAIL_ON* ]] || exit 1
case " $* " in
  *" -c "*) echo "void ${NEEDS:=helper$$}(); void aclnnMock$$() { $NEEDS(); } void helper$$() {}" |
    gcc -c -fPIC -x c - -o "${@: -1}" ;;
  *" -shared "* | *"/theirs.cpp "* | *"/both.cpp "*) g++ "$@" ;;
esac
"""

# Finds both mistakes in the file that has them, one in the toolkit, and any that a test asks for.
MOCK_CLANG = """#!/bin/bash
echo "${0##*/} $*" >>"$LOG"
source=$(head -n 1 "${@: -1}" | cut -d '"' -f 2)
echo "$ASCEND_HOME_PATH/kernel_reg.h:1:1: error: theirs" >&2
[[ $source != */wrong_device_code.h || -n $BLIND ]] || printf '%s:1:1: error: ours\\n' "$source"{,}
[[ -z $HOST_CODE_IN || $source != *$HOST_CODE_IN ]] || echo "$source:1:1: error: host code" >&2
exit 1
"""

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="build.sh needs g++")


class Host:
    """A machine with a toolkit whose headers are copies of ours, and with the package's sources."""

    def __init__(self, folder):
        self.folder = folder
        self.toolkit = folder / "the toolkit"
        self.log = folder / "log"
        for part in ("native", "headers"):
            shutil.copytree(ROOT / part, folder / "site packages" / part)
        include = self.toolkit / "include"
        for part in ("acl", "aclnn"):
            shutil.copytree(ROOT / "headers" / part, include / part)
        shutil.copytree(ROOT / "headers/opdev", include / "aclnn/opdev")
        self.write(include / "aclnn/opdev/op_executor.h", "")
        for name in ("tikicpulib.h", "stub_fun.h"):
            self.write(self.toolkit / "tools/tikicpulib/lib/include" / name, "")
        self.write(folder / "bin/clang++", MOCK_CLANG)
        for name in ("nnopbase", "ascendcl"):
            self.write(self.toolkit / f"lib64/lib{name}.so", "/* An empty linker script. */")
        for compiler in (self.toolkit / BISHENG, folder / "cxx"):
            self.write(compiler, MOCK_COMPILER)
        (folder / "tmp").mkdir()

    @staticmethod
    def write(path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)

    def run(self, *arguments, **variables):
        defaults = {
            "PATH": f"{self.folder / 'bin'}:{os.environ['PATH']}",
            "HOME": self.folder / "home",
            "TMPDIR": self.folder / "tmp",
            "ASCEND_HOME_PATH": self.toolkit,
            "CXX": self.folder / "cxx",
            "LOG": self.log,
        }
        command = ["bash", self.folder / "site packages/native/build.sh", *arguments]
        return subprocess.run(
            command, env=defaults | variables, cwd=self.folder, capture_output=True, text=True
        )

    def calls(self, compiler):
        return [line for line in self.log.read_text().splitlines() if line.startswith(compiler)]

    def files(self, folder):
        return sorted(path for path in (self.folder / folder).rglob("*") if path.is_file())


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path)


def assert_fails(result, *phrases):
    assert result.returncode == 1
    for phrase in phrases:
        assert phrase in result.stderr


def test_builds_every_source_and_leaves_only_the_library(host):
    sources = host.files("site packages")
    assert host.run().returncode == 0
    assert host.files("home") == [host.folder / "home/.local/share/aclnn_ops" / LIBRARY]
    assert host.files("site packages") == sources
    assert host.files("tmp") == []
    for source in (path for path in sources if path.suffix == ".cpp"):
        is_kernel = source.parent.name == "kernels"
        (call,) = (c for c in host.calls("bisheng" if is_kernel else "cxx") if str(source) in c)
        assert ("-x asc --npu-arch=dav-2201" if is_kernel else "_CXX11_ABI=0") in call
        for flag in ("--cce-auto-sync=off", "-cce-aicore-jump-expand=true", "-DK_MAX_SHAPE_DIM=0"):
            assert (flag in call) == is_kernel
        assert call.index("toolkit/include") < call.index("packages/headers")


def test_the_library_exports_only_operators_and_binds_to_itself(host):
    assert host.run("--prefix", "a prefix").returncode == 0
    library = host.folder / "a prefix" / LIBRARY
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    assert {line.split()[-1].rstrip("0123456789") for line in symbols.splitlines()} == {"aclnnMock"}
    assert "SYMBOLIC" in subprocess.check_output(["readelf", "-d", library], text=True)


def test_a_rebuild_replaces_the_file_that_a_service_has_open(host):
    library = host.folder / "data/aclnn_ops" / LIBRARY
    host.write(library, "old")
    with library.open() as opened:
        assert host.run(XDG_DATA_HOME=host.folder / "data").returncode == 0
        assert opened.read() == "old"
    assert library.read_bytes().startswith(b"\x7fELF")


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("kernels/statistics.cpp", "bisheng cannot compile kernels/statistics.cpp"),
        ("api/view.cpp", "cannot compile api/view.cpp"),
        ("-shared", "cannot link"),
    ],
)
def test_a_failed_build_keeps_the_old_library(host, step, message):
    library = host.folder / "prefix" / LIBRARY
    host.write(library, "old")
    assert_fails(host.run("--prefix", "prefix", FAIL_ON=step), message)
    assert host.files("prefix") == [library]
    assert library.read_text() == "old"
    assert host.files("tmp") == []


def test_every_file_is_tried_and_each_failure_is_named_with_its_command(host):
    result = host.run(FAIL_ON="statistics.cpp")
    names = [f"{folder}/statistics.cpp" for folder in ("kernels", "api", "tiling")]
    assert_fails(result, *(f"cannot compile {name}" for name in names), r"site\ packages/native")
    sources = [path for path in host.files("site packages") if path.suffix == ".cpp"]
    assert len(host.calls("")) == len(sources)


def test_extra_flags_reach_their_own_commands_after_ours(host):
    flags = "--kernel-flag=-O1", "--kernel-flag=-DA=$(b)", "--host-flag=-O0", "--link-flag=-lm"
    assert host.run(*flags).returncode == 0
    for call in host.calls(""):
        found = re.findall(r" (-O\d|-DA=\S+|-lm)(?= )", call)
        expected = ["-O2", "-O0"] if call.startswith("cxx") else ["-O3", "-O1", "-DA=$(b)"]
        assert found == (["-lm"] if " -shared " in call else expected)


def test_a_library_that_would_not_load_is_not_installed(host):
    assert_fails(host.run("--prefix", "prefix", NEEDS="rtLaunch"), "would not load", "rtLaunch")
    assert host.files("prefix") == []


def test_says_what_is_missing(host):
    assert_fails(host.run(ASCEND_HOME_PATH=""), "ASCEND_HOME_PATH is not set", "set_env.sh")
    assert_fails(host.run(ASCEND_HOME_PATH="nowhere"), "'nowhere', which is not a folder")
    assert_fails(host.run(CXX="no-such-compiler"), "'no-such-compiler' is missing")
    parts = BISHENG, "lib64/libnnopbase.so", "include/acl/acl.h"
    for part in parts:
        (host.toolkit / part).unlink()
    assert_fails(host.run(), *parts)
    shutil.rmtree(host.toolkit / "tools")
    assert_fails(host.run("--check"), "tikicpulib.h")
    assert not (host.folder / "home").exists()


def test_refuses_bad_arguments(host):
    assert_fails(host.run("--chek"), "unknown argument '--chek'")
    assert_fails(host.run("--prefix"), "--prefix needs a folder")
    assert_fails(host.run("--prefix", "cxx"), "cannot write to")
    assert "--check" in host.run("--help", ASCEND_HOME_PATH="").stdout


def test_check_needs_only_headers_and_covers_every_source(host):
    shutil.rmtree(host.toolkit / "lib64")
    (host.toolkit / BISHENG).unlink()
    result = host.run("--check")
    assert result.returncode == 0, result.stderr
    calls, device_calls = ("\n".join(host.calls(name)) for name in ("cxx -fsyntax-only", "clang++"))
    for path in (path for path in host.files("site packages") if path.suffix == ".cpp"):
        name = f"{path.parent.name}/{path.name}"
        assert name in calls
        assert (name in device_calls) == (path.parent.name == "kernels")
    assert not (host.folder / "home").exists()
    assert_fails(host.run("--check", FAIL_ON="kernels/statistics.cpp"), "do not fit")


def test_the_check_of_device_code_fails_on_our_errors_or_if_it_sees_none(host):
    assert_fails(host.run("--check", HOST_CODE_IN="kernels/copy.cpp"), "host code", "do not fit")
    assert_fails(host.run("--check", BLIND="1"), "cannot read this toolkit's headers")


@pytest.mark.parametrize(
    ("header", "ours", "theirs", "name"),
    [
        ("acl/acl.h", "ACL_BF16 = 27", "ACL_BF16 = 28", "ACL_BF16"),
        ("acl/acl.h", "aclrtSetDevice(int32_t", "aclrtSetDevice(int64_t", "aclrtSetDevice"),
        ("acl/acl.h", "void* aclrtEvent", "long aclrtEvent", "aclrtEvent"),
        ("aclnn/opdev/op_errno.h", "= 161002", "= 161003", "ACLNN_ERR_PARAM_INVALID"),
    ],
)
def test_check_finds_a_declaration_that_differs(host, header, ours, theirs, name):
    path = host.toolkit / "include" / header
    path.write_text(path.read_text().replace(ours, theirs))
    assert_fails(host.run("--check"), name)


def test_check_compares_the_operators_that_the_toolkit_has(host):
    result = host.run("--check")
    assert result.returncode == 0
    assert "aclnnGather" in result.stdout.split()
    host.write(host.toolkit / "include/aclnnop/aclnn_gather.h", 'extern "C" int aclnnGather(int);')
    assert_fails(host.run("--check"), "aclnnGather")
