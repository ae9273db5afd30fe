import gc

import pytest

import aclnn_ops
from tests import simulator


def _holdings():
    """What is alive once everything that was dropped has been cleaned up."""
    gc.collect(1)
    held = {}
    for name in ("sim:0", "sim:1", "cpu"):
        device = aclnn_ops.Device(name)
        device._open().default_stream()  # This thread's own stays.
        device.empty_cache()
        held[name] = device.memory_stats().in_use
    usage = simulator.usage()
    fields = ("descriptors", "executors", "streams", "events", "deviceBytes", "pinnedBytes")
    held["graphs"] = simulator.books().acl.runtime.aclnnOpsCountGraphs()
    return held | {field: getattr(usage, field) for field in fields}


@pytest.fixture
def no_leaks():
    before = _holdings()
    yield
    if _holdings() != before:
        gc.collect()
    assert _holdings() == before


def pytest_generate_tests(metafunc):
    marked = [mark.args[0] for mark in metafunc.definition.iter_markers("parametrize")]
    if "device" in metafunc.fixturenames and not any("device" in names for names in marked):
        chosen = metafunc.config.getoption("--device")
        metafunc.parametrize("device", [chosen] if chosen else ["sim", "cpu"], indirect=True)


@pytest.fixture
def device(request, no_leaks):
    with aclnn_ops.Device(request.param) as device:
        yield device


@pytest.fixture
def sim(no_leaks):
    with aclnn_ops.Device("sim") as device:
        yield device
