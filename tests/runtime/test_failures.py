"""Each C call of each operation fails in turn: an AclError, no leak, and the next call works."""

import asyncio
import itertools
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import aclnn_ops
from aclnn_ops import Stream, to_device
from tests import simulator

X = np.random.default_rng(0).random((9000, 4), np.float32)
INDEX = np.int16([[0, 1, 2, 3]] * 2)


def across_streams(x):
    first, second = Stream(), Stream()
    rows = aclnn_ops.gather_slices(to_device(x), [1, 0], stream=first)
    second.wait(first.record())
    mean = aclnn_ops.std_mean_correction(rows, stream=second).mean
    second.synchronize()
    first.close()
    return mean.numpy(aclnn_ops.empty_pinned((), np.float32)).copy()


def in_place(x):
    target = to_device(to_device(x))
    return aclnn_ops.scatter(target, 0, to_device(INDEX), aclnn_ops.zeros((2, 4), "f4"), out=target)


def replayed(x):
    table, index = to_device(x), to_device(INDEX)
    with aclnn_ops.Graph() as graph:
        aclnn_ops.scatter(table, 0, index, aclnn_ops.gather(table, index), "add", out=table)
    graph.replay()
    graph.replay()
    return table


OPERATIONS = {
    "replayed": replayed,
    "std_mean_correction": lambda x: aclnn_ops.std_mean_correction(x, 0).std,
    "batch_norm_stats": lambda x: aclnn_ops.batch_norm_stats(x).invstd,
    "reduce_std_with_mean": lambda x: aclnn_ops.reduce_std_with_mean(x, X[:1], 0),
    "gather": lambda x: aclnn_ops.gather(x, to_device(INDEX)),
    "gather_slices": lambda x: aclnn_ops.gather_slices(x, INDEX),
    "scatter": lambda x: aclnn_ops.scatter(x, 0, INDEX, 2, "amax"),
    "scatter_slices": lambda x: aclnn_ops.scatter_slices(x, 0, [5, 5], X[:2], "add"),
    "in place": in_place,
    "across streams": across_streams,
}


def attempt(operation, nth, status):
    """Return the result or the error, and whether the nth call was reached."""
    runtime = simulator.books().acl.runtime
    before = simulator.usage().calls
    runtime.aclnnOpsSimFailCall(nth, status)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            result = operation(X)
            result = result if isinstance(result, np.ndarray) else result.numpy()
            aclnn_ops.current_device().memory_stats()  # It runs the clean-ups that are due.
        outcome = caught[0].message if caught else result
    except aclnn_ops.AclError as error:
        outcome = error.with_traceback(None)
    finally:
        runtime.aclnnOpsSimFailCall(0, 0)
    return outcome, simulator.usage().calls - before >= nth


@pytest.mark.parametrize("status", [507899, 207001])
@pytest.mark.parametrize("name", OPERATIONS)
def test_each_call_fails_in_turn(sim, name, status):
    operation = OPERATIONS[name]
    expected, _ = attempt(operation, 0, 0)
    failed_calls = set()
    for nth in itertools.count(1):
        sim.empty_cache()
        # Start from the other device's context, so that binding and restoring are calls too.
        other = simulator.books("sim:1")
        other.acl.call("aclrtSetCurrentContext", other.context)
        outcome, was_reached = attempt(operation, nth, status)
        if not was_reached:
            break
        if isinstance(outcome, aclnn_ops.AclError):
            failed_calls.add(outcome.call)
            # A descriptor has no status, just a null pointer.
            assert outcome.code == (561103 if outcome.call.startswith("aclCreate") else status)
            assert isinstance(outcome, MemoryError) == (outcome.code == 207001)
            assert "injected failure" in str(outcome)
        elif isinstance(outcome, ResourceWarning):  # A deferred clean-up; it is tried again.
            assert "injected failure" in str(outcome)
        else:
            # A malloc is tried again after trimming. And the synchronisation of a stream that is
            # being destroyed blames that stream's work, which may not be what was read.
            assert status == 207001 or name in ("across streams", "replayed")
            np.testing.assert_array_equal(outcome, expected)
        np.testing.assert_array_equal(attempt(operation, 0, 0)[0], expected)
    assert failed_calls >= {
        "aclrtSetCurrentContext",
        "aclrtMemcpy",
        "aclCreateTensor",
        "aclDestroyTensor",
        "aclrtSynchronizeStream",
    }
    assert any(call.endswith("GetWorkspaceSize") for call in failed_calls)


def test_a_failed_kernel_is_an_error_and_the_stream_goes_on(sim):
    x = to_device(X[0])
    stale = aclnn_ops.from_pointer(x.ptr + 4096, 4, np.float32, sim)
    with pytest.raises(aclnn_ops.AclError, match="ACL_ERROR_RT_VECTOR_CORE_EXCEPTION"):
        aclnn_ops.std_mean_correction(stale).std.numpy()
    assert aclnn_ops.gather(x, [2]).numpy() == X[0, 2]


@pytest.mark.parametrize("is_borrowed", [False, True])
def test_the_result_of_a_failed_kernel_is_never_data(sim, is_borrowed):
    owner = Stream()
    stream = Stream.from_handle(owner.handle, sim) if is_borrowed else owner
    x = to_device(X[0])
    stale = aclnn_ops.from_pointer(x.ptr + 4096, 4, np.float32, sim)
    result = aclnn_ops.std_mean_correction(stale, stream=stream).std
    sim.empty_cache()  # It synchronises first.
    for read in (stream.synchronize, result.numpy, result.numpy):
        with pytest.raises(aclnn_ops.AclError, match="507035"):
            read()
    assert aclnn_ops.gather(x, [2], stream=stream).numpy() == X[0, 2]


@pytest.mark.parametrize("status", [107020, 107035, 507013, 507016, 507036, 507042, 507045, 507899])
def test_every_failure_of_the_device_is_kept_for_every_read(sim, status):
    stream, x = Stream(), to_device(X[0])
    simulator.fail_kernel(stream, status)
    result = aclnn_ops.gather(x, [1], stream=stream)
    for _ in range(2):
        with pytest.raises(aclnn_ops.AclError, match=f"failed with {status} .*injected failure"):
            result.numpy()
    stream.synchronize()


def failed_result(stream):
    simulator.fail_kernel(stream)
    return aclnn_ops.gather(to_device(X[0]), [0, 1], stream=stream)


def fails():
    return pytest.raises(aclnn_ops.AclError, match="507035")


def test_a_failure_is_found_behind_later_work_and_after_an_event(sim):
    stream = Stream()
    result = failed_result(stream)
    stream.record().synchronize()  # It tells nothing, as in CANN.
    simulator.delay(stream, 5)
    with fails():
        result.numpy()


def test_a_failure_reaches_what_is_computed_from_it_and_nothing_else(sim):
    x, earlier = to_device(X[0]), aclnn_ops.gather(to_device(X[0]), [2])
    result = failed_result(Stream())
    before = aclnn_ops.gather(result, [0], stream=Stream())
    with fails():
        result.numpy()
    for derived in (before, result[:1].astype(np.float16), to_device(result)):
        with fails():
            derived.numpy()
    assert (earlier.numpy(), aclnn_ops.gather(x, [2]).numpy()) == (X[0, 2], X[0, 2])
    sim.synchronize()


def test_a_target_is_lost_after_a_failure_until_it_is_wholly_overwritten(sim):
    target = aclnn_ops.zeros(4, np.float32)
    aclnn_ops.scatter(target, 0, [0, 1], failed_result(Stream()), out=target)
    for refilled in (target[:0], target[:2]):
        to_device(X[0, : len(refilled)], out=refilled)
        with fails():
            target.numpy()
    to_device(X[0, 2:], out=target[2:])
    np.testing.assert_array_equal(target.numpy(), X[0])


def test_an_unread_failure_is_raised_by_one_synchronisation(sim):
    stream = Stream()
    failed_result(stream)
    with fails():
        stream.synchronize()
    stream.synchronize()


@pytest.mark.parametrize("end", [Stream.synchronize, Stream.close])
def test_the_owner_of_a_borrowed_stream_cannot_hide_a_failure(sim, end):
    owner, x = Stream(), to_device(X[0])
    stale = aclnn_ops.from_pointer(x.ptr + 4096, 4, np.float32, sim)
    result = aclnn_ops.gather(stale, [0], stream=Stream.from_handle(owner.handle, sim))
    end(owner)
    with fails():
        result.numpy()


def test_of_threads_that_read_at_once_none_gets_the_garbage(sim):
    stream = Stream()
    with ThreadPoolExecutor(4) as pool:
        for _ in range(10):
            simulator.delay(stream, 2)
            result = failed_result(stream)
            reads = [pool.submit(result.numpy) for _ in range(4)]
            assert [read.exception().code for read in reads] == [507035] * 4


def test_a_failed_call_is_not_run_again(sim):
    x, index = to_device([0, 0]), to_device([1])
    applied, refused = 0, set()
    for nth in range(1, 20):
        simulator.books().acl.call("aclnnOpsSimFailCall", nth, 207001)
        try:
            aclnn_ops.scatter(x, 0, index, 1, "add", out=x)
            applied += 1
        except aclnn_ops.AclError as error:
            refused.add(error.call)
            applied += error.call.startswith("aclDestroy")  # That comes after the launch.
            if error.call == "aclnnOpsScatter":
                break
        finally:
            simulator.books().acl.call("aclnnOpsSimFailCall", 0, 0)
    assert "aclnnOpsScatter" in refused
    assert x.numpy().tolist() == [0, applied]


def test_the_stale_report_of_a_failed_kernel_wedges_no_other_stream(sim):
    first, second, cache = Stream(), Stream(), to_device(X[0])
    with pytest.raises(IndexError):  # Its report stays in the page that the next call gets.
        aclnn_ops.gather(X[0], to_device([0] * 200 + [9]), stream=first).numpy()
    stale = aclnn_ops.from_pointer(cache.ptr + 4096, 4, np.float32, sim)
    failed = aclnn_ops.gather(stale, to_device([1]), stream=first)
    aclnn_ops.scatter(cache, 0, to_device([1]), failed, out=cache, stream=second)
    with pytest.raises(RuntimeError, match="a kernel failed") as caught:
        second.synchronize()
    assert "index" not in str(caught.value)
    del caught
    second.synchronize()
    with fails():
        cache.numpy()


def test_borrowing_one_of_our_own_streams_does_not_hide_its_failure(sim):
    own = Stream()
    result = failed_result(own)
    for read in (Stream.from_handle(own.handle, sim).synchronize, result.numpy):
        with fails():
            read()


def poll(event):
    while not event.done:
        pass


WAITS = {
    "an event": lambda stream, later: stream.record().synchronize(),
    "polling": lambda stream, later: poll(stream.record()),
    "a stream that follows": lambda stream, later: later.synchronize(),
    "its event": lambda stream, later: later.record().synchronize(),
    "its closing": lambda stream, later: later.close(),
    "a task": lambda stream, later: asyncio.run(later.synchronize_async()),
    "running ahead": lambda stream, later: [
        aclnn_ops.full(1, 1, np.int8, stream=later) for _ in range(1100)
    ],
}


@pytest.mark.parametrize("wait", WAITS)
def test_no_wait_hangs_behind_the_stopped_queue_of_a_failed_kernel(sim, wait):
    stream, later = Stream(), Stream()
    result = failed_result(stream)
    later.wait(stream.record())
    WAITS[wait](stream, later)
    with fails():
        result.numpy()
