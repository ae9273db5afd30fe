"""What must hold for the package wherever it has been installed."""

import re
import shlex
import subprocess

from tests.processes import ROOT

MAIN_JOB = """
import numpy as np, aclnn_ops
x = np.random.default_rng(0).normal(size=(8, 64, 256)).astype(np.float32)
std, mean = aclnn_ops.std_mean_correction(x, dim=(0, 2), correction=1)
np.testing.assert_allclose(std, x.std((0, 2), ddof=1), rtol=1e-5)
assert "site-packages" in aclnn_ops.__file__
"""


def check_search_paths(folder):
    """An empty or relative entry would load libraries from the working folder."""
    libraries = sorted(folder.rglob("*.so"))
    assert libraries
    for library in libraries:
        dynamic = subprocess.check_output(["readelf", "-d", library], text=True)
        for path in re.findall(r"\((?:RPATH|RUNPATH)\).*?\[(.*)\]", dynamic):
            for entry in path.split(":"):
                assert entry.partition("/")[0] == "$ORIGIN", (library, path)
        assert "not found" not in subprocess.check_output(["ldd", library], text=True), library


def check_environment(folder):
    """Use the package in a virtual environment, from Python, from the command line and from C."""

    def run(*command):
        return subprocess.check_output(
            command, cwd=folder, env={"PATH": "/usr/bin:/bin"}, text=True
        )

    (libraries,) = folder.glob("lib/*/site-packages/aclnn_ops/_lib")
    check_search_paths(libraries)
    run("bin/python", "-c", MAIN_JOB)
    for device in ("cpu", "sim"):
        flags = shlex.split(run("bin/aclnn-ops", "config", "--device", device))
        run("cc", ROOT / "tests/native/interface/cann_program.c", *flags, "-o", "program")
        run("./program")
        report = run("bin/aclnn-ops", "selftest", "--device", device)
        assert report.endswith(" 0 skipped, 0 failed\n")
