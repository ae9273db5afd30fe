"""Runs each test that takes `target` on every instruction set and on three sizes of sim."""

import contextlib
import os
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

import aclnn_ops
from aclnn_ops._runtime.device import use_isa
from aclnn_ops._runtime.settings import get_isa, list_isas
from tests import simulator

# `target` sets up the same state for every example, so sharing it between them is harmless.
_PATIENT = [HealthCheck.function_scoped_fixture, HealthCheck.too_slow]
settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=_PATIENT,
)
settings.register_profile(
    "thorough", settings.get_profile("quick"), max_examples=1500, derandomize=False
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@dataclass(frozen=True)
class Target:
    device: aclnn_ops.Device

    @property
    def is_cpu(self):
        return self.device == "cpu"

    @property
    def has_our_kernels(self):
        """If not, the differences of CANN's operators that docs/ascend-host.md lists apply."""
        return self.device._open().provider.is_ours

    @property
    def lacks(self):
        return self.device._open().lacks

    def needs(self, *features):
        """Skip the test on a device that lacks any of these, in the words of the manual's table."""
        for feature in set(features).intersection(self.lacks):
            pytest.skip(f"lacks {feature}")


def pytest_addoption(parser):
    parser.addoption("--device", help="run the operator suite on this device alone, such as npu")


def pytest_generate_tests(metafunc):
    if "target" not in metafunc.fixturenames:
        return
    isas = list_isas(simulator.books("cpu").provider.library)
    names = [*(f"cpu-{isa}" for isa in isas), "sim-48", "sim-40", "sim-1"]
    if metafunc.definition.get_closest_marker("once_per_device"):
        names = [names[0], "sim-48"]
    chosen = metafunc.config.getoption("--device")
    metafunc.parametrize("target", [chosen] if chosen else names, indirect=True)


@pytest.fixture
def target(request):
    """Make a device the default, as a named one: nothing falls back from it."""
    name, _, variant = request.param.partition("-")
    with contextlib.ExitStack() as stack:
        device = stack.enter_context(aclnn_ops.Device(name))
        if name == "cpu" and variant:
            stack.callback(use_isa, get_isa(device._open().provider.library))
            use_isa(variant)
        elif variant:
            stack.enter_context(simulator.cores(int(variant)))
        yield Target(device)
        device.synchronize()  # Raises what a test left behind.
