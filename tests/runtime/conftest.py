import gc

import pytest

import aclnn_ops
from tests import simulator


def _holdings(names):
    """What is alive once everything that was dropped has been cleaned up."""
    gc.collect(1)
    held = {}
    for name in names:
        device = aclnn_ops.Device(name)
        device._open().default_stream()  # This thread's own stays.
        device.empty_cache()
        held[name] = device.memory_stats().in_use
    usage = simulator.usage(names[0])
    fields = ("descriptors", "executors", "streams", "events", "deviceBytes", "pinnedBytes")
    held["graphs"] = simulator.books(names[0]).acl.runtime.aclnnOpsCountGraphs()
    return held | {field: getattr(usage, field) for field in fields}


@pytest.fixture(scope="module")
def no_garbage():
    """Arrays that other modules' tests have left in cycles must not count as held."""
    gc.collect()


@pytest.fixture
def no_leaks(request, no_garbage):
    """A fake install's runtime is a copy of sim's, and one process cannot hold both."""
    chosen = request.config.getoption("--device")
    names = [chosen] if chosen else ["sim:0", "sim:1", "cpu"]
    before = _holdings(names)
    yield
    if _holdings(names) != before:
        gc.collect()
    assert _holdings(names) == before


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
