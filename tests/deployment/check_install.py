"""`pip install .` with the system's CMake, and each generator. `make test-install` runs this."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.deployment import installed
from tests.processes import ROOT

pytestmark = pytest.mark.timeout(1500)
SYSTEM_CMAKE = "/usr/bin/cmake"
# Only the links matter for a search path, so every source becomes an empty object.
SKIP_COMPILING = """#!/bin/bash
while [[ $1 != -o ]]; do shift; done
cp "${0%/*}/empty.o" "$2"
"""


def test_an_install_from_a_clone_works_and_can_keep_numpy_1(tmp_path):
    subprocess.check_call([sys.executable, "-m", "venv", tmp_path])
    install = [tmp_path / "bin/pip", "install", "-q"]
    subprocess.check_call([*install, "numpy==1.26.3"])
    # The compiler's commands are then those of `make build`, so a compiler cache can serve them.
    shutil.rmtree(ROOT / "build/install", ignore_errors=True)
    variables = {"CXX": "c++", "SKBUILD_BUILD_DIR": "build/install"} | os.environ
    variables["CMAKE_EXECUTABLE"] = SYSTEM_CMAKE
    subprocess.check_call([*install, ".", "numpy<2"], cwd=ROOT, env=variables)
    assert b"numpy==1.26.3" in subprocess.check_output([tmp_path / "bin/pip", "freeze"])
    installed.check_environment(tmp_path)


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
@pytest.mark.parametrize("cmake", [SYSTEM_CMAKE, "cmake"], ids=["system", "newest"])
def test_every_cmake_and_generator_gives_good_search_paths(tmp_path, cmake, generator):
    launcher, build = tmp_path / "skip_compiling", tmp_path / "build"
    launcher.write_text(SKIP_COMPILING)
    launcher.chmod(0o755)
    subprocess.check_call(["cc", "-c", "-xc", os.devnull, "-o", tmp_path / "empty.o"])
    variables = {name: value for name, value in os.environ.items() if "LAUNCHER" not in name}
    configure = [cmake, "-S", ROOT, "-B", build, "-G", generator]
    for command in [
        configure,  # CMake's own trial of the compiler needs real objects.
        [*configure, f"-DCMAKE_CXX_COMPILER_LAUNCHER={launcher}"],
        [cmake, "--build", build],
        [cmake, "--install", build, "--prefix", tmp_path],
    ]:
        subprocess.check_output(command, env=variables)
    installed.check_search_paths(tmp_path / "aclnn_ops")
