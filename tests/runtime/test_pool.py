import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import aclnn_ops
from aclnn_ops._runtime import results
from tests import simulator

MIB = 1 << 20


def new_result(size):
    return results.new_result((size,), np.dtype("u1"))


@pytest.fixture
def limited(device):
    device.set_memory_limit(device.memory_stats().in_use + 4 * MIB)
    yield device
    device.set_memory_limit(None)


def test_the_statistics_follow_arrays(device):
    base = device.memory_stats().in_use
    array = aclnn_ops.empty(MIB, np.uint8)
    assert device.memory_stats()[:2] == (base + MIB, 0)
    del array
    assert device.memory_stats()[:2] == (base, MIB)
    device.empty_cache()
    assert device.memory_stats().cached == 0
    assert device.memory_stats().peak >= base + MIB


@pytest.mark.parametrize("place", [np.asarray, aclnn_ops.to_device])
def test_a_repeated_call_makes_no_malloc(device, place):
    x, index = place(np.ones((3000, 7), np.float32)), place(np.zeros((5, 7), np.int32))

    def step():
        aclnn_ops.std_mean_correction(aclnn_ops.scatter(x, 0, index, aclnn_ops.gather(x, index)), 0)

    for _ in range(50):
        step()
    device.synchronize()
    before = simulator.usage(device).deviceMallocs
    for _ in range(50):
        step()
    assert simulator.usage(device).deviceMallocs == before


def test_the_cache_is_trimmed_before_the_limit_refuses(limited):
    aclnn_ops.zeros(3 * MIB, np.uint8)  # Dropped, with its fill still queued.
    kept = aclnn_ops.empty(2 * MIB + 1, np.uint8)
    with pytest.raises(
        MemoryError, match=r"2 MiB requested; .* in use, 0 B cached, limit"
    ) as caught:
        aclnn_ops.empty(2 * MIB, np.uint8)
    assert (type(caught.value), caught.value.code) == (aclnn_ops.OutOfMemoryError, 207001)
    del kept
    assert not aclnn_ops.zeros(4 * MIB, np.uint8).numpy().any()


def test_rounding_up_never_costs_an_allocation_that_fits(limited):
    limited.set_memory_limit(limited.memory_stats().in_use + 1_024_000)
    assert aclnn_ops.empty(1_024_000, np.uint8).nbytes == 1_024_000


def test_arrays_in_reference_cycles_are_collected_before_giving_up(limited):
    cycle = [aclnn_ops.empty(3 * MIB, np.uint8)]
    cycle.append(cycle)
    del cycle
    assert aclnn_ops.empty(3 * MIB, np.uint8).size == 3 * MIB


def test_a_full_device_is_trimmed_too(sim):
    acl = simulator.books().acl
    acl.call("aclnnOpsSimSetMemoryCapacity", simulator.usage().deviceBytes + 4 * MIB)
    try:
        aclnn_ops.zeros(3 * MIB, np.uint8)
        aclnn_ops.zeros(2 * MIB, np.uint8)
        with pytest.raises(aclnn_ops.OutOfMemoryError, match="5 MiB requested"):
            aclnn_ops.std_mean_correction(np.zeros(5 * MIB // 4, np.float32))
    finally:
        acl.call("aclnnOpsSimSetMemoryCapacity", 0)


def test_changing_sizes_do_not_grow_the_cache_without_bound(no_leaks):
    cpu = aclnn_ops.Device("cpu")
    for size in range(16, 128, 3):  # Never touched, so they cost no real memory.
        aclnn_ops.empty(size * MIB, np.uint8, device=cpu)
    stats = cpu.memory_stats()
    assert stats.cached <= max(256 * MIB, stats.peak) + 128 * MIB


def test_a_size_that_is_no_longer_used_is_given_back(device):
    aclnn_ops.empty(MIB, np.uint8)
    for _ in range(4096):
        aclnn_ops.empty(1, np.uint8)
    assert device.memory_stats().cached > MIB
    aclnn_ops.empty(5000, np.uint8)
    assert device.memory_stats().cached < MIB


def test_result_buffers_are_recycled_and_bounded(no_leaks):
    cpu = aclnn_ops.Device("cpu")
    address = new_result(MIB).ctypes.data
    assert new_result(MIB).ctypes.data == address
    [new_result(50 * MIB) for _ in range(9)]
    assert 200 * MIB < cpu.memory_stats().cached <= 256 * MIB
    cpu.empty_cache()
    assert cpu.memory_stats().cached == 0


def test_nothing_is_kept_for_a_shape(device):
    x = aclnn_ops.zeros(300, np.float32)
    for size in range(1, x.size):
        aclnn_ops.std_mean_correction(x[:size])
    usage = simulator.usage(device)
    assert (usage.executors, usage.descriptors) == (0, 0)


def test_a_number_is_no_copy(sim):
    x, index = aclnn_ops.zeros(9, np.float32), aclnn_ops.to_device([4])
    before = simulator.usage().hostCopies
    for number in (1, 2.5, np.float32(4)):
        aclnn_ops.scatter(x, 0, index, number, "add", out=x)
    assert simulator.usage().hostCopies == before
    assert x.numpy()[4] == 7.5


@pytest.mark.parametrize("size", [MIB + 1, 2 * MIB, 4 * MIB - 32, 15 * MIB, 16 * MIB, 65 * MIB])
@pytest.mark.parametrize("limit", [None, 1 << 30])
def test_a_block_takes_what_the_statistics_say(sim, size, limit, request):
    request.addfinalizer(lambda: sim.set_memory_limit(None))
    sim.set_memory_limit(limit)
    before = simulator.usage().deviceBytes - sim.memory_stats().in_use
    array = aclnn_ops.empty(size, np.uint8)
    in_use = sim.memory_stats().in_use
    assert array.nbytes <= in_use <= size + max(size // 8, 0 if limit else 2 * MIB)
    assert limit or (in_use + 32) % (2 * MIB) == 0  # Whole huge pages.
    assert 0 <= simulator.usage().deviceBytes - before - in_use <= 32


def test_a_finalizer_may_still_use_the_arrays_of_its_cycle(device):
    seen = []

    class Request:
        def __del__(self):
            others = [aclnn_ops.full(4, 9, np.int32) for _ in range(20)]
            seen.append((self.array.numpy().tolist(), len(others)))

    request = Request()
    request.cycle, request.array = request, aclnn_ops.full(4, 1, np.int32)
    device.memory_stats()
    del request
    gc.collect(1)
    assert seen == [([1] * 4, 20)]


def test_a_cached_block_does_not_get_round_the_limit(limited):
    limited.set_memory_limit(None)
    array = aclnn_ops.empty(8 * MIB, np.uint8)
    limited.set_memory_limit(MIB)
    del array
    with pytest.raises(aclnn_ops.OutOfMemoryError):
        aclnn_ops.empty(8 * MIB, np.uint8)
    assert limited.memory_stats().cached == 0


def test_a_block_that_fits_only_unrounded_is_reused(limited):
    limited.set_memory_limit(limited.memory_stats().in_use + 1_024_000)
    aclnn_ops.empty(1_024_000, np.uint8)
    before = simulator.usage(limited).deviceMallocs
    aclnn_ops.empty(1_024_000, np.uint8)
    assert simulator.usage(limited).deviceMallocs == before


def test_threads_fail_only_if_live_data_leaves_no_room(device):
    x = np.ones(MIB // 64, np.float32)
    device.set_memory_limit(device.memory_stats().in_use + 8 * 2 * x.nbytes)

    def work(_):
        for _ in range(30):
            aclnn_ops.normalize(aclnn_ops.to_device(x, device), 0.0, 1.0)

    try:
        with ThreadPoolExecutor(8) as pool:
            assert len(list(pool.map(work, range(8)))) == 8
    finally:
        device.set_memory_limit(None)


def test_the_cache_keeps_its_bound_when_the_host_runs_ahead(sim):
    x, stream, most = np.ones(4 * MIB, np.float32), aclnn_ops.Stream(), 0
    simulator.delay(stream, 1500)
    for _ in range(max(256 * MIB, sim.memory_stats().peak) // x.nbytes + 6):
        aclnn_ops.gather(aclnn_ops.to_device(x), [0], stream=stream)
        most = max(most, sim.memory_stats().cached)
    assert most <= max(256 * MIB, sim.memory_stats().peak) + 2 * x.nbytes


def test_a_short_request_takes_little_memory_for_its_reports(sim):
    x, before = aclnn_ops.to_device([0]), simulator.usage().deviceBytes
    streams = [aclnn_ops.Stream() for _ in range(20)]
    results = [aclnn_ops.gather(x, x, stream=stream) for stream in streams]
    assert simulator.usage().deviceBytes - before < len(results) * 8192


def test_on_sim_a_reused_block_hides_no_unwritten_bytes(sim):
    assert aclnn_ops.full(512, 7, np.int8).numpy().all()
    short = aclnn_ops.full(8, 1, np.int8)
    beyond = aclnn_ops.from_pointer(short.ptr + 256, 16, np.float32, sim)
    sim.synchronize()
    assert np.isnan(beyond.numpy()).all()
    with pytest.raises(aclnn_ops.AclError, match="written"):
        aclnn_ops.std_mean_correction(beyond).mean.numpy()
