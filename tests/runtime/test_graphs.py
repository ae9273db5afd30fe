"""Calls that are captured once and replayed."""

import asyncio
import gc
import signal
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import aclnn_ops
from aclnn_ops import Graph, Stream, gather, scatter, to_device
from tests import simulator
from tests.processes import run_script
from tests.runtime import installs

X = np.float32([1, 2, 3])


def raises_for(value):
    return pytest.raises(aclnn_ops.BadIndexError, match=f"index {value} at position")


def test_nothing_runs_in_the_block_and_each_replay_runs_it_all(device):
    total, index = to_device(X), to_device(np.int16([2]))
    with Graph() as graph:
        with Stream():
            scatter(total, 0, index, 10, "add", out=total)
        half, filled = total.astype(np.float16), aclnn_ops.full(2, 7, np.int8)
        mean = aclnn_ops.std_mean_correction(total).mean
    assert total.numpy().tolist() == [1, 2, 3]
    with pytest.raises(RuntimeError, match="has not been replayed"):
        mean.numpy()
    graph.replay()
    to_device([0], out=index)
    graph.replay(stream=Stream())
    graph.close()
    assert (half.numpy().tolist(), filled.numpy().tolist()) == ([11, 2, 13], [7, 7])
    assert mean.numpy() == pytest.approx(26 / 3)


NEEDS_THE_HOST = {
    "a NumPy operand": lambda x, stream, event: gather(x, np.array([0])),
    "a list": lambda x, stream, event: gather(x, [0]),
    "only NumPy": lambda x, stream, event: aclnn_ops.std_mean_correction(X),
    "a NumPy out": lambda x, stream, event: aclnn_ops.std_mean_correction(
        x, out=(np.zeros((), "f4"), None)
    ),
    "an upload": lambda x, stream, event: to_device(X),
    "a refill": lambda x, stream, event: to_device(X, out=x),
    "a read": lambda x, stream, event: x.numpy(),
    "a copy to another device": lambda x, stream, event: to_device(x, "sim:1"),
    "the stream": lambda x, stream, event: stream.synchronize(),
    "the device": lambda x, stream, event: x.device.synchronize(),
    "the cache": lambda x, stream, event: x.device.empty_cache(),
    "a record": lambda x, stream, event: stream.record(),
    "an event": lambda x, stream, event: event.synchronize(),
}


@pytest.mark.parametrize("case", NEEDS_THE_HOST)
def test_what_needs_the_host_is_refused_and_the_capture_goes_on(device, case):
    x, stream = to_device(X), Stream()
    event = stream.record()
    with Graph() as graph:
        with pytest.raises(RuntimeError, match="in a Graph block nothing runs"):
            NEEDS_THE_HOST[case](x, stream, event)
        copy = to_device(x)
    graph.replay()
    assert copy.numpy().tolist() == [1, 2, 3]


def test_a_block_that_raises_leaves_the_device_usable(device):
    x, graph = to_device(X), Graph()
    with pytest.raises(RuntimeError, match="nothing runs"), graph:
        scatter(x, 0, aclnn_ops.zeros(1, np.int32), 9, out=x).numpy()
    assert gather(x, [0]).numpy() == 1
    with pytest.raises(ValueError, match="closed, or its block raised"):
        graph.replay()


def test_misuse_is_refused(device):
    graph = Graph()
    with pytest.raises(RuntimeError, match="nothing has been captured"):
        graph.replay()
    with graph:
        with pytest.raises(RuntimeError, match="already in a Graph block"):
            Graph().__enter__()
        with pytest.raises(RuntimeError, match="has not ended"):
            graph.close()
    with pytest.raises(RuntimeError, match="only one block"):
        graph.__enter__()
    with pytest.raises(ValueError, match="the stream is on sim:1"):
        graph.replay(stream=Stream("sim:1"))
    with Graph(), pytest.raises(RuntimeError, match="a replay needs"):
        graph.replay()
    graph.close()
    graph.close()
    with pytest.raises(ValueError, match="closed"):
        graph.replay()


def test_pending_work_and_clean_ups_make_no_query_during_a_capture(sim):
    x, busy = to_device(X), Stream()
    for _ in range(20):
        to_device(x, stream=Stream())
    with Graph() as graph:
        busy.close()
        sim.memory_stats()
        copies = [to_device(x) for _ in range(20)]
    graph.replay()
    assert copies[-1].numpy().tolist() == [1, 2, 3]


def test_other_threads_and_devices_go_on_during_a_capture(device):
    def work():
        device.synchronize()
        return gather(x, [1]).numpy()

    x = to_device(X)
    with ThreadPoolExecutor(1) as pool, Graph():
        assert pool.submit(work).result() == 2
        assert gather(X, [2], device="sim:1") == 3


def test_the_graph_keeps_its_memory_until_it_is_closed(device):
    before = device.memory_stats().in_use
    memory = to_device(X)
    borrowed = aclnn_ops.from_pointer(memory.ptr, 3, np.float32, device, owner=memory)
    alive, index = weakref.ref(memory), to_device([2])
    with Graph() as graph:
        result = gather(to_device(borrowed), index)
    del memory, borrowed, index
    gc.collect(1)
    device.empty_cache()
    others = [aclnn_ops.zeros(3, np.float32) for _ in range(9)]
    graph.replay()
    graph.close()
    del others
    assert (result.numpy(), alive()) == (3, None)
    assert device.memory_stats().in_use == before + 512


def test_a_bad_index_is_never_lost_to_a_later_replay(device):
    x, index, cache = to_device(X), to_device([0]), aclnn_ops.zeros(1, np.float32)
    with Graph() as graph:
        picked = gather(x, index)
        scatter(cache, 0, aclnn_ops.zeros(1, np.int32), picked, "add", out=cache)
    for value in [0, 7, *[1] * 150]:  # Their reports fill more than a page.
        to_device([value], out=index)
        graph.replay()
    assert picked.numpy() == 2
    with raises_for(7):
        device.synchronize()
    with raises_for(7):
        cache.numpy()
    assert cache.numpy() == 301


@pytest.mark.parametrize("is_known", [False, True])
def test_a_bad_input_stops_a_captured_scatter(device, is_known):
    cache, updates, index = to_device(X), to_device(X[:1]), to_device([2])
    with Graph() as graph:
        scatter(cache, 0, index, updates, "add", out=cache)
        copy = to_device(updates)
    gather(X, to_device([7]), out=updates)
    if is_known:
        device.empty_cache()
    before = simulator.waits(device)
    graph.replay()
    assert simulator.waits(device) == before
    for array in (cache, copy):
        with raises_for(7):
            array.numpy()
    assert cache.numpy().tolist() == [1, 2, 3]
    to_device([5], out=updates)
    graph.replay()
    assert (cache.numpy().tolist(), copy.numpy()) == ([1, 2, 8], 5)


def test_a_replay_mends_the_view_that_an_earlier_one_spoiled(device):
    x, index, batch = to_device(X), to_device([7]), aclnn_ops.zeros((2, 1), np.float32)
    with Graph() as graph:
        gather(x, index, out=batch[0])
        copy = to_device(batch[0])
    graph.replay()
    with raises_for(7):
        batch.numpy()
    to_device([1], out=index)
    graph.replay()
    assert (batch.numpy().tolist(), copy.numpy()) == ([[2], [0]], 2)


def test_a_failed_kernel_reaches_a_replays_results(sim):
    x, stream = to_device(X), Stream()
    with Graph() as graph:
        copy = to_device(x)
    simulator.fail_kernel(stream)
    to_device(X, out=x, stream=stream)
    graph.replay()
    with pytest.raises(aclnn_ops.AclError, match="507035"):
        copy.numpy()
    to_device(X, out=x)
    graph.replay()
    assert copy.numpy().tolist() == [1, 2, 3]


def test_canns_operators_and_loaded_ones_are_captured(tmp_path):
    script = """
    muls = aclnn_ops.load_operator(
        "aclnnMulsGetWorkspaceSize(const aclTensor*, const aclScalar*, aclTensor* out,"
        " uint64_t*, aclOpExecutor**)"
    )
    x, index = aclnn_ops.to_device(np.float16([1, 2, 3])), aclnn_ops.to_device([0])
    with aclnn_ops.Graph() as graph:
        wide = aclnn_ops.std_mean_correction(x, keepdim=True).mean.astype(np.float32)
        muls(wide, 3.0, wide)
        first = aclnn_ops.gather(x, index)
    for values in ([1, 2, 3], [4, 5, 6]):
        aclnn_ops.to_device(values, out=x)
        graph.replay()
        assert (wide.item(), first.item()) == (sum(values), values[0])
    """
    run_script(script, **installs.cann_8_5(tmp_path))


def test_a_runtime_that_cannot_capture_says_so(tmp_path):
    variables, runtime = installs.cann_8_5(tmp_path), tmp_path / "lib64/libacl_rt.so"
    runtime.write_bytes(runtime.read_bytes().replace(b"aclmdlRIExecute", b"absentRIExecute"))
    script = """
    with pytest.raises(RuntimeError, match="has no aclmdlRIExecuteAsync"):
        aclnn_ops.Graph("npu")
    """
    run_script(script, **variables)


def test_a_finalizer_or_a_signal_handler_is_not_recorded(device):
    x, index, refusals = to_device(X), to_device([0]), []

    def clear(*_):
        try:
            scatter(x, 0, index, 0, out=x)
        except RuntimeError as error:
            refusals.append("finalizer or a signal handler" in str(error))

    class Request:
        def __del__(self):
            clear()

    previous = signal.signal(signal.SIGUSR1, clear)
    try:
        with Graph() as graph:
            Request()
            weakref.finalize(Request(), clear)
            signal.raise_signal(signal.SIGUSR1)
    finally:
        signal.signal(signal.SIGUSR1, previous)
    graph.replay()
    assert (refusals, x.numpy()[0]) == ([True] * 4, 1)


def test_an_owner_that_holds_its_graph_is_collected(device):
    class Model:
        pass

    model = Model()
    model.memory = to_device(X)
    model.input = aclnn_ops.from_pointer(model.memory.ptr, 3, np.float32, device, owner=model)
    with Graph() as model.graph:
        copy = to_device(model.input)
    model.graph.replay()
    alive = weakref.ref(model)
    del model
    assert copy.numpy().tolist() == [1, 2, 3]
    gc.collect()
    assert alive() is None


def test_a_limit_is_met_by_waiting_for_warm_up_calls_and_dropped_graphs(sim):
    x = aclnn_ops.zeros(1 << 16, np.float32)
    sim.set_memory_limit(sim.memory_stats().in_use + x.nbytes)
    try:
        for _ in range(2):
            to_device(x)
            with Graph() as graph:
                to_device(x)
            graph.replay()
            del graph
        assert not to_device(x).numpy().any()
    finally:
        sim.set_memory_limit(None)


def test_dropped_results_give_their_memory_to_later_ones_and_kept_ones_do_not(device):
    hidden = aclnn_ops.full((64, 256), 40, np.float32)
    before, kept = device.memory_stats().in_use, []
    with Graph() as graph:
        for layer in range(32):
            hidden = aclnn_ops.normalize(hidden, 1.0, 1.0)
            kept += [hidden[0]] if layer == 9 else []
    assert device.memory_stats().in_use - before <= 4 * hidden.nbytes
    for _ in range(2):
        graph.replay()
        assert (kept[0].numpy()[0], hidden.numpy()[0, 0]) == (30, 8)


def test_a_reused_block_carries_no_error_over(device):
    x, bad, good = to_device(X), to_device([7]), to_device([1])
    with Graph() as graph:
        gather(x, bad)
        picked = gather(x, good)
    graph.replay()
    assert picked.numpy() == 2
    with raises_for(7):
        device.synchronize()


def test_a_number_is_an_index(device):
    table = to_device(np.stack([X, X + 3]))
    with Graph() as graph:
        last = aclnn_ops.gather_slices(table, -1, 1, negative="wrap")
        aclnn_ops.scatter_slices(table, 1, 0, last, out=table)
        with raises_for(3):
            aclnn_ops.gather_slices(table, 3, 1)
    graph.replay()
    assert table.numpy().tolist() == [[3, 2, 3], [6, 5, 6]]


def test_updates_that_go_bad_after_the_capture_stop_a_write_at_a_number(device):
    cache, row = to_device(np.stack([X, X])), to_device(X + 3)
    with Graph() as graph:
        aclnn_ops.scatter_slices(cache, 0, 1, row, out=cache)
    gather(to_device(X), to_device([2, 7, 0]), out=row)
    graph.replay()
    with raises_for(7):
        cache.numpy()
    assert cache.numpy().tolist() == [X.tolist()] * 2


@pytest.mark.parametrize("starts_inside", [False, True])
def test_another_task_of_the_thread_is_not_captured(device, starts_inside):
    counts, ids = to_device([0]), to_device([0])

    async def other():
        return scatter(counts, 0, ids, 1, "add", out=counts).numpy()

    async def main():
        task = None if starts_inside else asyncio.create_task(other())
        with Graph() as graph:
            assert await (task or asyncio.create_task(other())) == 1
        return graph

    asyncio.run(main()).replay()
    assert counts.numpy() == 1


def test_a_graph_takes_one_of_the_devices_streams(sim):
    streams = [Stream() for _ in range(1984 - simulator.usage().streams - 5)]
    graphs = []

    def capture():
        with Graph() as graph:
            aclnn_ops.zeros(1, np.int8)
        graphs.append(graph)

    with pytest.raises(aclnn_ops.AclError, match=r"207008.*each open Stream and Graph"):
        [capture() for _ in range(10)]
    graphs.pop().close()
    capture()
    streams.clear()
