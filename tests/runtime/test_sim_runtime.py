"""sim's runtime is as unforgiving as CANN's. These tests make the mistakes that we must not."""

import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import aclnn_ops
from tests import simulator
from tests.processes import run
from tests.simulator import pointer

HUGE_FIRST, DEVICE_TO_HOST = 0, 2


@pytest.fixture
def acl(sim):
    books = simulator.books()
    books.acl.call("aclrtSetCurrentContext", books.context)
    return books.acl


def create(acl, name, *arguments):
    cell = acl.ffi.new("void**")
    acl.call(name, cell, *arguments)
    return cell[0]


def malloc(acl, size):
    return int(acl.ffi.cast("uintptr_t", create(acl, "aclrtMalloc", size, HUGE_FIRST)))


def clear(acl, address, stream):
    acl.call("aclrtMemsetAsync", pointer(address), 4, 0, 4, stream)


def download(acl, target, source):
    acl.call("aclrtMemcpy", pointer(target), 4, pointer(source), 4, DEVICE_TO_HOST)


def free(acl, address):
    acl.call("aclrtFree", pointer(address))


@pytest.fixture
def stream(acl):
    stream = create(acl, "aclrtCreateStream")
    yield stream
    acl.call("aclrtSynchronizeStream", stream)
    acl.call("aclrtDestroyStream", stream)


@pytest.fixture
def block(acl):
    address = malloc(acl, 4)
    yield address
    free(acl, address)


def read(acl, address):
    value = np.zeros(1, np.int32)
    download(acl, value.ctypes.data, address)
    return value[0]


def has_happened(acl, event):
    status = acl.ffi.new("aclrtEventRecordedStatus*")
    acl.call("aclrtQueryEventStatus", event, status)
    return status[0] == acl.runtime.ACL_EVENT_RECORDED_STATUS_COMPLETE


def fails_with(code):
    return pytest.raises(aclnn_ops.AclError, match=f"failed with {code} ")


def test_the_host_cannot_read_a_device_pointer():
    script = (
        "import ctypes, aclnn_ops; ctypes.string_at(aclnn_ops.empty(1, 'i4', device='sim').ptr, 4)"
    )
    assert run("-c", script).returncode in (-signal.SIGSEGV, -signal.SIGBUS)


def test_memory_is_poisoned_and_a_copy_waits_for_no_stream(acl, block, stream):
    clear(acl, block, stream)
    assert read(acl, block) == -1
    acl.call("aclrtSynchronizeStream", stream)
    assert read(acl, block) == 0


def test_a_free_waits_for_no_stream_and_use_after_it_is_caught(acl, stream):
    address = malloc(acl, 4)
    clear(acl, address, stream)
    free(acl, address)
    with fails_with(507035):
        acl.call("aclrtSynchronizeStream", stream)
    with fails_with(107000):
        read(acl, address)
    with fails_with(207002):
        free(acl, address)


def test_a_thread_has_no_context_of_its_own(acl, block, stream):
    calls = [
        lambda: malloc(acl, 4),
        lambda: create(acl, "aclrtMallocHost", 4),
        lambda: read(acl, block),
        lambda: acl.call("aclrtSynchronizeStream", stream),
    ]
    with ThreadPoolExecutor(1) as pool:
        assert [pool.submit(call).exception().code for call in calls] == [107002] * 4


def test_a_stream_belongs_to_its_context(acl, stream):
    with simulator.in_context("sim:1"), fails_with(107003):
        acl.call("aclrtSynchronizeStream", stream)


def test_a_busy_stream_cannot_be_destroyed(acl, block, stream):
    clear(acl, block, stream)
    with fails_with(107000):
        acl.call("aclrtDestroyStream", stream)
    acl.call("aclrtSynchronizeStream", stream)


def test_zero_sizes_and_overruns_fail(acl, block):
    with fails_with(100000):
        malloc(acl, 0)
    for room, count in ((4, 0), (2, 4), (8, 8)):
        with fails_with(107000):
            acl.call("aclrtMemset", pointer(block), room, 0, count)
    with fails_with(107000):
        download(acl, block, block)


def test_stage_two_consumes_the_executor(acl, block, stream):
    library, ffi = simulator.books().provider.library, acl.ffi
    out = malloc(acl, 8)
    clear(acl, block, stream)
    tensors = [
        acl.descriptors.aclCreateTensor([1], 1, code, ffi.NULL, 0, 2, [1], 1, pointer(address))
        for code, address in ((2, block), (9, out))
    ]
    size, executor = ffi.new("uint64_t*"), ffi.new("aclOpExecutor**")
    assert library.aclnnOpsWidenIndexGetWorkspaceSize(*tensors, size, executor) == 0
    assert library.aclnnOpsWidenIndex(ffi.NULL, 0, executor[0], stream) == 0
    assert acl.descriptors.aclDestroyAclOpExecutor(executor[0]) == 561000
    assert [acl.descriptors.aclDestroyTensor(tensor) for tensor in tensors * 2] == [
        0,
        0,
        107017,
        107017,
    ]
    acl.call("aclrtSynchronizeStream", stream)
    free(acl, out)


def test_a_kernel_cannot_reach_the_other_device(sim):
    elsewhere = aclnn_ops.to_device(np.float32([1, 2]), "sim:1")
    with fails_with(507035):
        aclnn_ops.std_mean_correction(
            aclnn_ops.from_pointer(elsewhere.ptr, 2, "f4", sim)
        ).std.numpy()


def test_a_failed_kernel_stops_its_queue_until_the_stream_is_synchronised(acl, stream):
    event = create(acl, "aclrtCreateEvent")
    acl.call("aclnnOpsSimFailKernel", stream, 507036)
    acl.call("aclrtRecordEvent", event, stream)
    with fails_with(507047):
        acl.call("aclrtSynchronizeEventWithTimeout", event, 20)
    assert not has_happened(acl, event)
    with fails_with(507036):
        acl.call("aclrtSynchronizeStream", stream)
    assert has_happened(acl, event)
    acl.call("aclrtDestroyEvent", event)


def test_a_destroyed_context_can_be_made_current_but_not_used(acl):
    context = create(acl, "aclrtCreateContext", 0)
    acl.call("aclrtDestroyContext", context)
    acl.call("aclrtSetCurrentContext", context)
    with fails_with(107002):
        acl.call("aclrtGetDevice", acl.ffi.new("int32_t*"))


def test_a_block_of_whole_huge_pages_takes_one_more(acl):
    before = simulator.usage().deviceBytes
    address = malloc(acl, 2 << 20)
    assert simulator.usage().deviceBytes - before == 4 << 20
    free(acl, address)


FORBIDDEN = {
    "a stream's synchronisation": (
        2,
        107027,
        lambda acl, _: acl.call("aclrtSynchronizeStream", acl.ffi.NULL),
    ),
    "a device's": (2, 107027, lambda acl, _: acl.call("aclrtSynchronizeDevice")),
    "an event's query": (2, 107027, lambda acl, _: has_happened(acl, pointer(64))),
    "a copy in the global mode": (0, 107030, read),
    "a copy in the thread's mode": (1, 107030, read),
}


@pytest.mark.parametrize("case", FORBIDDEN)
def test_a_forbidden_call_spoils_a_capture(acl, block, stream, case):
    mode, status, call = FORBIDDEN[case]
    acl.call("aclmdlRICaptureBegin", stream, mode)
    with fails_with(status):
        call(acl, block)
    with fails_with(507903):
        acl.call("aclmdlRICaptureEnd", stream, acl.ffi.new("void**"))


def test_a_graph_runs_only_when_replayed_and_needs_its_memory(acl, stream):
    with fails_with(207000):
        acl.call("aclmdlRICaptureBegin", acl.ffi.NULL, 2)
    address, graph, pageable = malloc(acl, 4), acl.ffi.new("void**"), np.zeros(1, np.int32)
    acl.call("aclmdlRICaptureBegin", stream, 2)
    clear(acl, address, stream)
    assert read(acl, address) == -1  # The relaxed mode allows it.
    with fails_with(107027):
        source = pointer(pageable.ctypes.data)
        acl.call("aclrtMemcpyAsync", pointer(address), 4, source, 4, 1, stream)
    acl.call("aclmdlRICaptureEnd", stream, graph)
    acl.call("aclmdlRIExecuteAsync", graph[0], stream)
    with fails_with(107037):
        acl.call("aclmdlRIDestroy", graph[0])
    acl.call("aclrtSynchronizeStream", stream)
    assert read(acl, address) == 0
    free(acl, address)
    acl.call("aclmdlRIExecuteAsync", graph[0], stream)
    with fails_with(507035):
        acl.call("aclrtSynchronizeStream", stream)
    acl.call("aclmdlRIDestroy", graph[0])
