import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import aclnn_ops
from aclnn_ops import Stream
from tests import simulator

X = np.arange(1000, dtype=np.float32)
REVERSE = np.arange(1000)[::-1].copy()


def test_a_chain_on_the_device_makes_no_copy_and_no_wait(sim):
    x, index = aclnn_ops.to_device(X.reshape(10, 100)), aclnn_ops.to_device(np.int16([3, 1, 3]))
    before = simulator.usage()
    simulator.take_counters()
    for _ in range(20):
        rows = aclnn_ops.gather_slices(x, index)
        total = aclnn_ops.scatter_slices(x, 0, index, rows, "add")
        mean, _ = aclnn_ops.batch_norm_stats(total)
    assert simulator.usage().hostCopies == before.hostCopies
    assert simulator.take_counters().launches == 0  # sim runs nothing until somebody asks.
    assert mean.numpy()[0] == 520


def test_numpy_operands_are_consumed_without_waiting_for_the_stream(sim):
    x, index = aclnn_ops.to_device(X), REVERSE.copy()
    with Stream() as stream:
        simulator.delay(stream, 300)
        busy = stream.record()
        result = aclnn_ops.gather(x, index)
        index[:] = 0
        assert not busy.done
    np.testing.assert_array_equal(result.numpy(), X[::-1])


def test_a_read_follows_a_write_on_another_stream(sim):
    first, second, index = Stream(), Stream(), aclnn_ops.to_device(REVERSE)
    simulator.delay(first, 20)
    once = aclnn_ops.gather(aclnn_ops.to_device(X), index, stream=first)
    np.testing.assert_array_equal(aclnn_ops.gather(once, index, stream=second).numpy(), X)


def test_a_write_follows_the_reads_on_other_streams(sim):
    first, second, x = Stream(), Stream(), aclnn_ops.to_device(X)
    simulator.delay(first, 20)
    before = aclnn_ops.gather(x, REVERSE, stream=first)
    assert not aclnn_ops.scatter(x, 0, REVERSE, 0, out=x, stream=second).numpy().any()
    np.testing.assert_array_equal(before.numpy(), X[::-1])


def test_dropped_memory_is_not_reused_under_queued_work(sim):
    first, second = Stream(), Stream()
    simulator.delay(first, 20)
    result = aclnn_ops.gather(aclnn_ops.to_device(X), REVERSE, stream=first)
    with second:
        others = [aclnn_ops.zeros(1000, np.float32), aclnn_ops.to_device(X * 0)]
    second.synchronize()
    np.testing.assert_array_equal(result.numpy(), X[::-1])
    assert not any(other.numpy().any() for other in others)


def test_events_order_and_time_streams(sim):
    first, second = Stream(), Stream()
    start = first.record()
    simulator.delay(first, 30)
    end = first.record()
    second.wait(end)
    assert not end.done
    second.synchronize()
    assert end.done
    assert start.elapsed_ms(end) >= 30
    with pytest.raises(ValueError, match="same stream"):
        start.elapsed_ms(second.record())


def test_waiting_for_an_event_of_another_device(sim):
    other = Stream("sim:1")
    simulator.delay(other, 10)
    event = other.record()
    Stream().wait(event)
    assert event.done


def test_a_closed_stream_refuses_work_and_its_arrays_live_on(device):
    with Stream() as stream:
        result = aclnn_ops.gather(aclnn_ops.to_device(X), aclnn_ops.to_device(REVERSE))
        event = stream.record()
        stream.close()
        stream.close()
        uses = [
            stream.synchronize,
            stream.record,
            lambda: stream.handle,
            lambda: aclnn_ops.zeros(1, "f4"),
            lambda: aclnn_ops.gather(result, REVERSE, stream=stream),
        ]
        for use in uses:
            with pytest.raises(ValueError, match="the stream is closed"):
                use()
    assert event.done
    np.testing.assert_array_equal(aclnn_ops.gather(result, REVERSE).numpy(), X)


def test_a_dropped_stream_finishes_its_work(sim):
    result = aclnn_ops.gather(aclnn_ops.to_device(X), REVERSE, stream=Stream())
    np.testing.assert_array_equal(result.numpy(), X[::-1])


def test_each_thread_has_a_default_stream_that_goes_with_it(sim):
    results, before = [], simulator.usage().streams
    counted = []
    barrier = threading.Barrier(5, lambda: counted.append(simulator.usage().streams))

    def work():
        results.append(aclnn_ops.zeros(3, "i4", device=sim))
        barrier.wait()

    threads = [threading.Thread(target=work) for _ in range(5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert counted == [before + 5]
    sim.synchronize()
    assert simulator.usage().streams == before


def test_a_borrowed_stream_is_never_touched_after_its_last_call(sim):
    owner = Stream()
    borrowed = Stream.from_handle(owner.handle, sim)
    assert borrowed.handle == owner.handle
    result = aclnn_ops.gather(aclnn_ops.to_device(X), aclnn_ops.to_device(REVERSE), stream=borrowed)
    owner.close()
    np.testing.assert_array_equal(aclnn_ops.gather(result, REVERSE).numpy(), X)


def test_the_callers_context_is_restored(sim):
    mine = simulator.books("sim:1")
    mine.acl.call("aclrtSetCurrentContext", mine.context)
    aclnn_ops.gather(X, REVERSE)
    with pytest.raises(IndexError):
        aclnn_ops.gather(aclnn_ops.to_device(X), aclnn_ops.to_device([-1])).numpy()
    assert mine.acl.current_context() == mine.context


def test_the_event_loop_runs_during_a_wait_and_cancelling_is_safe(sim):
    async def main():
        stream = Stream()
        simulator.delay(stream, 300)
        result = aclnn_ops.gather(aclnn_ops.to_device(X), REVERSE, stream=stream)
        done = stream.record()
        waiting = asyncio.create_task(stream.synchronize_async())
        for _ in range(5):
            await asyncio.sleep(0.001)
        assert not done.done
        waiting.cancel()
        with pytest.raises(asyncio.CancelledError):
            await waiting
        await asyncio.gather(stream.synchronize_async(), stream.synchronize_async())
        assert done.done
        return result.numpy()

    np.testing.assert_array_equal(asyncio.run(main()), X[::-1])


def test_reading_a_finished_result_does_not_wait_for_later_work(sim):
    stream = Stream()
    result = aclnn_ops.gather(aclnn_ops.to_device(X), REVERSE, stream=stream)
    asyncio.run(stream.synchronize_async())
    simulator.delay(stream, 300)
    later = stream.record()
    assert result.numpy()[0] == 999
    assert not later.done


def test_dropped_events_do_not_pile_up(device):
    stream, before = Stream(), simulator.usage(device).events
    for _ in range(100):
        stream.record()
    assert simulator.usage(device).events < before + 5


def test_updates_in_place_from_two_threads_all_count(device):
    total, stream = aclnn_ops.zeros(8, np.int32), Stream()
    count = 200_000 if device == "cpu" else 200
    index = aclnn_ops.to_device(np.arange(count) % 8)

    def add(_):
        aclnn_ops.scatter(total, 0, index, 1, "add", out=total, stream=stream)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(add, range(40)))
    assert total.numpy().sum() == 40 * count


def test_a_borrowed_stream_stays_in_step_with_our_calls(sim):
    owner, books = Stream(), simulator.books()
    borrowed = Stream.from_handle(owner.handle, sim)
    x, index = aclnn_ops.to_device(np.int8([0, 0])), aclnn_ops.to_device([1])
    simulator.enqueue(owner, "aclnnOpsSimDelay", 5)
    with simulator.in_context():
        target, stream = simulator.pointer(x.ptr), simulator.pointer(owner.handle)
        books.acl.call("aclrtMemsetAsync", target, 2, 7, 2, stream)
    result = aclnn_ops.gather(x, index, stream=borrowed)
    owner.synchronize()
    assert aclnn_ops.from_pointer(result.ptr, 1, np.int8, sim).numpy() == 7


def test_a_stale_handle_fails_alone(sim):
    x, theirs = aclnn_ops.to_device(X), Stream()
    for handle in (theirs.handle, 64):
        theirs.close()
        with pytest.raises((aclnn_ops.AclError, ValueError)):
            aclnn_ops.gather(x, [1], stream=Stream.from_handle(handle, sim))
    assert aclnn_ops.gather(x, [1]).numpy() == 1


def test_a_waiting_task_does_not_block_the_loop_on_later_work(sim):
    async def main():
        stream = Stream()
        result = aclnn_ops.gather(aclnn_ops.to_device(X), REVERSE, stream=stream)
        waiting = asyncio.create_task(stream.synchronize_async())
        await asyncio.sleep(0)
        simulator.delay(stream, 300)
        later = stream.record()
        await asyncio.sleep(0.02)
        assert not later.done
        await waiting
        return result.numpy()

    np.testing.assert_array_equal(asyncio.run(main()), X[::-1])


def test_a_full_queue_stops_no_other_stream(sim):
    x, slow, before = aclnn_ops.to_device(X), Stream(), sim.counters().launches
    simulator.delay(slow, 1500)
    busy = slow.record()
    with ThreadPoolExecutor(1) as pool:
        flood = pool.submit(
            lambda: [aclnn_ops.normalize(x, 0, 1, out=x, stream=slow) for _ in range(1100)]
        )
        while sim.counters().launches - before < 1020:
            time.sleep(0.01)
        time.sleep(0.05)
        other = aclnn_ops.full(1 << 18, 3, np.int8, stream=Stream())
        assert (busy.done, flood.done()) == (False, False)
    assert other.numpy()[0] == 3


def test_a_borrowed_stream_that_its_owner_is_capturing_is_refused(sim):
    owner, acl = Stream(), simulator.books().acl
    borrowed, x = Stream.from_handle(owner.handle, sim), aclnn_ops.to_device(X)
    handle, graph = simulator.pointer(owner.handle), acl.ffi.new("void**")
    with simulator.in_context():
        acl.call("aclmdlRICaptureBegin", handle, 2)
        with pytest.raises(RuntimeError, match="being captured by its owner"):
            aclnn_ops.gather(x, [1], stream=borrowed)
        acl.call("aclmdlRICaptureEnd", handle, graph)
        acl.call("aclmdlRIDestroy", graph[0])
    assert aclnn_ops.gather(x, [1], stream=borrowed).numpy() == 1
