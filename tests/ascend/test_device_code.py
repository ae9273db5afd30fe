"""Kernels call only device functions, and their launches parse. The model cannot tell, since
`__aicore__` means nothing to g++, and `build.sh --check` needs a toolkit."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COMMAND = [
    *("clang++", "-std=c++17", "-fsyntax-only", "-w", "-x", "cuda", "--cuda-host-only"),
    *("-nocudainc", "-nocudalib", "--cuda-path=/nonexistent"),
    *("-Xclang", "-fno-cuda-host-device-constexpr", "-include", "tests/ascend/device_code.h"),
    *(f"-I{path}" for path in ("native", "headers", "src", "src/model/include")),
]

pytestmark = pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang++")


def errors(source):
    result = subprocess.run([*COMMAND, source], cwd=ROOT, capture_output=True, text=True)
    return result.stderr if result.returncode else ""


@pytest.mark.parametrize("source", sorted(ROOT.glob("native/kernels/*.cpp")), ids=lambda p: p.name)
def test_kernel(source):
    assert errors(source) == ""


def test_a_call_of_host_code_is_found(tmp_path):
    source = tmp_path / "wrong.cpp"
    source.write_text("inline void unmarked() {}\n__global__ void kernel() { unmarked(); }\n")
    assert "call to __host__ function from __global__ function" in errors(source)
