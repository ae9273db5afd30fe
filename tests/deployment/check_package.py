"""The wheel and an install from git, used outside the checkout. `make test-package` runs this.

PYTHONS may list interpreters to try the one wheel on; the first gets the oldest dependencies.
"""

import os
import statistics
import subprocess
import sys
import zipfile

import pytest

from tests.deployment import installed
from tests.processes import ROOT

pytestmark = pytest.mark.timeout(1500)
PYTHONS = os.environ.get("PYTHONS", sys.executable).split()
OLDEST = ["numpy==1.26.*", "ml_dtypes==0.4.*", "cffi==1.15.*"]
IMPORT_TIME = (
    "import numpy, time; t = time.perf_counter(); import aclnn_ops; print(time.perf_counter() - t)"
)


def install_and_use(folder, python, *requirements):
    subprocess.check_call([python, "-m", "venv", folder])
    tools = folder / "bin"
    subprocess.check_call([tools / "pip", "install", "-q", *requirements])
    installed.check_environment(folder)
    times = [
        float(subprocess.check_output([tools / "python", "-c", IMPORT_TIME], cwd=folder))
        for _ in range(9)
    ]
    print(f"\n{python}: the import adds {statistics.median(times) * 1e3:.0f} ms to NumPy's")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    # With no other argument, this builds the sdist, and the wheel from that.
    subprocess.check_output([sys.executable, "-m", "build", "--outdir", folder, ROOT])
    (path,) = folder.glob("*.whl")
    return path


def test_one_small_typed_wheel_with_the_ascend_sources(wheel):
    print(f"\n{wheel.name}: {wheel.stat().st_size / 2**20:.2f} MiB")
    assert "-py3-none-linux_" in wheel.name
    assert wheel.stat().st_size < 5 * 2**20
    with zipfile.ZipFile(wheel) as archive:
        assert {"aclnn_ops/py.typed", "aclnn_ops/_lib/source/native/build.sh"} <= set(
            archive.namelist()
        )


@pytest.mark.parametrize("python", PYTHONS)
def test_the_wheel_works(wheel, python, tmp_path):
    install_and_use(tmp_path, python, wheel, *(OLDEST if python == PYTHONS[0] else []))


def test_an_install_from_git_works(tmp_path):
    install_and_use(tmp_path, sys.executable, f"git+file://{ROOT}")
