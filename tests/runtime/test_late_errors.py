"""A bad index that lives on the device belongs to its result."""

import asyncio
import contextlib
import pickle

import numpy as np
import pytest

import aclnn_ops
from aclnn_ops import Stream, gather, scatter, to_device
from tests import simulator

X = np.float32([1, 2, 3])


def raises_for(value):
    return pytest.raises(aclnn_ops.BadIndexError, match=f"index {value} at position")


def test_the_result_and_what_comes_from_it_raise_and_nothing_else(device):
    x = to_device(X)
    before, bad, after = (gather(x, to_device(index)) for index in ([1], [0, 7], [2]))
    derived = [
        aclnn_ops.std_mean_correction(bad, stream=Stream()).std,
        to_device(bad.reshape(1, 2)),
        scatter(x, 0, [0, 1], bad),
    ]
    assert (before.numpy(), after.numpy()) == (2, 3)
    out = X[:2].copy()
    for read in (
        bad.numpy,
        bad.numpy,
        lambda: bad.numpy(out),
        lambda: gather(bad, [0, 0], out=out),
        *(array.numpy for array in derived),
    ):
        with raises_for(7):
            read()
    assert out.tolist() == [1, 2]
    device.synchronize()  # A read has raised it.


def test_the_root_cause_is_named_when_a_bad_result_is_used_as_an_index(device):
    index = gather(to_device([9, 9]), to_device([0, 5]))
    with raises_for(5):
        gather(X, index).numpy()
    device.synchronize()


def test_a_target_in_place_raises_once_and_keeps_its_values(device):
    x = to_device(X)
    scatter(x, 0, to_device([0, 3]), 9, out=x)
    copy = to_device(x)
    scatter(x, 0, to_device([1]), 5, out=x)
    with raises_for(3):
        x.numpy()
    assert x.numpy().tolist() == [1, 5, 3]
    with raises_for(3):
        copy.numpy()


def test_overwriting_a_bad_result_clears_it(device):
    out = gather(X, to_device([-1]))
    assert gather(X, to_device([1]), out=out).numpy() == 2
    with raises_for(-1):
        device.synchronize()


@pytest.mark.parametrize("wait", [Stream.synchronize, lambda s: asyncio.run(s.synchronize_async())])
def test_its_own_stream_raises_an_unread_error_once(device, wait):
    stream, other = Stream(), Stream()
    bad = gather(X, to_device([4]), stream=stream)
    wait(other)
    assert gather(X, [0], stream=stream) == 1
    with raises_for(4):
        wait(stream)
    wait(stream)
    with raises_for(4):
        bad.numpy()


def test_a_result_outlives_its_stream_with_its_error(device):
    stream = Stream()
    bad = gather(X, to_device([4]), stream=stream)
    stream.close()
    device.empty_cache()
    with raises_for(4):
        bad.numpy()


def test_a_long_chain_stays_small_and_forgets_nothing(sim):
    x, good = to_device(X), to_device([2, 0, 1])
    bad = gather(x, to_device([0, 1, 8]))
    before = simulator.usage().deviceBytes
    for _ in range(4500):
        x, bad = gather(x, good), gather(bad, good)
    assert simulator.usage().deviceBytes - before < 5 << 20  # 9,000 reports would take 9 MiB.
    assert x.numpy().tolist() == X.tolist()
    with raises_for(8):
        bad.numpy()


def test_errors_that_reads_raised_do_not_crowd_out_an_unread_one(device):
    gather(X, to_device([4]))
    for _ in range(40):
        with raises_for(5):
            gather(X, to_device([5])).numpy()
    with raises_for(4):
        device.synchronize()


@pytest.mark.parametrize("nth", range(1, 13))
def test_a_wait_that_breaks_off_between_reports_loses_no_error(sim, nth):
    """Another thread can read at the same point, since the reports are copied without the lock."""
    x, good, errors = to_device(X), to_device([0]), (aclnn_ops.AclError, aclnn_ops.BadIndexError)
    sim.synchronize()
    spoiled = gather(x, to_device([7]))
    for _ in range(20):  # Enough for several batches.
        gather(x, good)
    fail_call = simulator.books().acl.runtime.aclnnOpsSimFailCall
    fail_call(nth, 507011)
    with pytest.raises(errors):
        sim.synchronize()
    fail_call(0, 0)
    with pytest.raises(errors):
        spoiled.numpy()
    sim.synchronize()


def test_the_memory_for_reports_is_reused(sim):
    x, index = to_device(X), to_device([1])
    gather(x, index).numpy()
    before = simulator.usage().deviceMallocs
    for _ in range(600):
        gather(x, index).numpy()
    assert simulator.usage().deviceMallocs == before


def test_a_table_serves_again_once_its_failed_update_has_been_seen(device):
    table = to_device(X)
    scatter(table, 0, to_device([7]), 9, out=table)
    with raises_for(7):
        gather(table, [0]).numpy()
    assert gather(table, [0]).numpy() == 1


@pytest.mark.parametrize("place", [np.asarray, to_device])
def test_the_error_holds_the_value_the_position_and_the_size(device, place):
    with pytest.raises(aclnn_ops.BadIndexError) as caught:
        to_device(aclnn_ops.gather_slices(X, place([[0, 1], [2**40, 3]]))).numpy()
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.value, error.position, error.size) == (2**40, (1, 0), 3)
    assert (type(error), str(error)) == (aclnn_ops.BadIndexError, str(caught.value))


FED_BY_A_BAD_INDEX = {
    "updates": lambda: ([0, 1], gather(X, to_device([0, 7]))),
    "index": lambda: (gather(to_device([0, 1]), to_device([0, 7])), 9),
    "through a cast": lambda: (
        to_device([0, 1]),
        gather(X.astype("f2"), to_device([7, 0])).astype("f4"),
    ),
    "on another stream": lambda: ([0, 1], gather(X, to_device([0, 7]), stream=Stream())),
}


@pytest.mark.parametrize("is_known", [False, True])
@pytest.mark.parametrize("case", FED_BY_A_BAD_INDEX)
def test_a_scatter_in_place_that_is_fed_by_a_bad_index_is_not_applied(device, case, is_known):
    cache, operands = to_device(X), FED_BY_A_BAD_INDEX[case]()
    if is_known:
        device.empty_cache()
    scatter(cache, 0, *operands, "add", out=cache)
    scatter(cache, 0, to_device([2]), 5, out=cache)
    with raises_for(7):
        cache.numpy()
    assert cache.numpy().tolist() == [1, 2, 5]
    device.synchronize()


def test_a_target_tells_of_a_lost_update_even_if_the_cause_was_raised(device):
    cache, bad = to_device(X), gather(X, to_device([7]))
    with raises_for(7):
        bad.numpy()
    scatter(cache, 0, [0], bad, out=cache)
    assert gather(cache, [0]).numpy() == 1
    with raises_for(7):
        cache.numpy()
    assert cache.numpy().tolist() == X.tolist()
    device.synchronize()


@pytest.mark.parametrize("is_raised_first", [False, True])
@pytest.mark.parametrize("is_captured", [False, True])
def test_a_raised_cause_is_not_passed_on_while_its_update_is_still_queued(
    device, is_raised_first, is_captured
):
    cache, slot, updating = to_device(X), to_device([0]), Stream()
    bad = gather(X, to_device([7]))
    if is_raised_first:
        with raises_for(7):
            bad.numpy()
    with aclnn_ops.Graph() if is_captured else updating as block:
        scatter(cache, 0, slot, gather(bad, slot), out=cache)  # A second check, which is good.
    if is_captured:
        block.replay(stream=updating)
    if not is_raised_first:
        with raises_for(7):
            bad.numpy()
    assert cache.copy(stream=updating).numpy().tolist() == X.tolist()
    with raises_for(7):
        cache.numpy()


@pytest.mark.parametrize(("length", "waits"), [(3, 0), (40, 0), (100, 1)])
def test_any_of_many_pending_checks_stops_a_scatter(sim, length, waits):
    cache, good = to_device(X), to_device([2, 0, 1])
    updates = gather(X, to_device([0, 7, 0]))
    for _ in range(length):
        updates = gather(updates, good)
    before = simulator.waits()
    scatter(cache, 0, good, updates, out=cache)
    assert simulator.waits() - before == waits
    with raises_for(7):
        cache.numpy()
    assert cache.numpy().tolist() == X.tolist()


def test_a_cache_that_feeds_itself_never_makes_the_host_wait(sim):
    cache, order, before = to_device(X), to_device([1, 2, 0]), simulator.waits()
    straight = to_device([0, 1, 2])
    for _ in range(150):
        scatter(cache, 0, straight, gather(cache, order), out=cache)
    assert simulator.waits() == before
    assert cache.numpy().tolist() == X.tolist()


def test_one_bad_request_does_not_stop_a_loop_of_reads_and_updates(device):
    def step():
        old = gather(state, slot)
        scatter(state, 0, slot, old, "add", out=state)
        return old.numpy()

    state, slot = to_device(X), to_device([0])
    scatter(state, 0, to_device([7]), 1, out=state)
    with raises_for(7):
        step()
    assert [step() for _ in range(3)] == [2, 4, 8]  # The step that raised was applied too.


def test_a_bad_request_does_not_stop_a_good_one_on_the_same_cache(device):
    cache, bad, good = to_device(X), Stream(), Stream()
    scatter(cache, 0, to_device([7]), 0, out=cache, stream=bad)
    with good:
        scatter(cache, 0, [1], gather(cache, [0]), out=cache)
    good.synchronize()
    with raises_for(7):
        bad.synchronize()
    assert gather(cache, [1]).numpy() == X[0]


@pytest.mark.parametrize("is_captured", [False, True])
def test_a_feedback_loop_raises_in_the_step_of_a_bad_slot_only(device, is_captured):
    def step():
        scatter(cache, 0, slot, state, out=cache)
        gather(cache, first, out=state)

    cache, state, slot, first = map(to_device, (X, X[:1], [1], [0]))
    if is_captured:
        with aclnn_ops.Graph() as graph:
            step()
        step = graph.replay
    for position in (1, 7, 1, 1):
        to_device([position], out=slot)
        step()
        with raises_for(7) if position == 7 else contextlib.nullcontext():
            state.numpy()
        assert state.numpy() == X[0]


def test_a_reordered_copy_of_a_spared_target_raises_once(device):
    cache = to_device(X)
    scatter(cache, 0, to_device([7]), 0, out=cache)
    cache = gather(cache, [1, 0])
    with raises_for(7):
        cache.numpy()
    assert cache.numpy().tolist() == [X[1], X[0]]


def test_a_scatter_into_an_empty_view_raises_once(device):
    cache = to_device(X)
    used = cache[:0]
    scatter(used, 0, to_device([7]), 0, out=used)
    with raises_for(7):
        cache.numpy()
    assert cache.numpy().tolist() == X.tolist()


def test_an_empty_batch_can_be_captured(device):
    table, ids = to_device(X), to_device([0])[:0]
    with aclnn_ops.Graph() as graph:
        rows = gather(table, ids)
    graph.replay()
    assert rows.numpy().shape == (0,)
    device.synchronize()


@pytest.mark.parametrize("is_captured", [False, True])
@pytest.mark.parametrize("rows", [2, 1])
def test_a_target_that_is_overwritten_from_itself_still_raises_just_once(device, rows, is_captured):
    cache, order = to_device(np.float32([X, X])), to_device([2, 1, 0])
    scatter(cache[0], 0, to_device([7]), 1, out=cache[0])
    with aclnn_ops.Graph() if is_captured else contextlib.nullcontext() as graph:
        aclnn_ops.gather_slices(cache[:rows], order, 1, out=cache[:rows])
    if is_captured:
        graph.replay()
    with raises_for(7):
        cache.numpy()
    assert cache.numpy()[0].tolist() == [3, 2, 1]


def test_many_unread_errors_leave_the_latest_for_the_synchronisation(device):
    results = [gather(X, to_device([3 + n])) for n in range(20)]
    for result in results[:-1]:
        with pytest.raises(IndexError):
            result.numpy()
    with raises_for(22):
        device.synchronize()


def test_a_bad_numpy_index_is_raised_at_once_even_beside_bad_updates(device):
    cache, bad = to_device(X), gather(X, to_device([7]))
    with raises_for(9):
        scatter(cache, 0, [9], bad, out=cache)
    with raises_for(7):
        device.synchronize()


@pytest.mark.parametrize("is_captured", [False, True])
def test_an_unapplied_update_is_raised_only_on_its_own_stream(device, is_captured):
    cache, slot, guilty, innocent = to_device(X), to_device([7]), Stream(), Stream()
    with aclnn_ops.Graph() if is_captured else guilty as block:
        scatter(cache, 0, slot, 9, out=cache)
    if is_captured:
        block.replay(stream=guilty)
    theirs, own = (to_device(cache, stream=stream) for stream in (innocent, guilty))
    assert theirs.numpy().tolist() == X.tolist()
    innocent.synchronize()
    with raises_for(7):
        own.numpy()
    assert own.numpy().tolist() == X.tolist()


@pytest.mark.parametrize("is_captured", [False, True])
@pytest.mark.parametrize("is_fed", [False, True])
@pytest.mark.parametrize("width", [None, 1, 300])
def test_a_gather_in_place_is_spared(device, width, is_fed, is_captured):
    host = X if width is None else np.tile(X[:, None], width)
    cache, order = to_device(host), to_device([2, 7, 0])
    order = gather(to_device([0, 1, 2]), order) if is_fed else order
    with aclnn_ops.Graph() if is_captured else contextlib.nullcontext() as graph:
        (gather if width is None else aclnn_ops.gather_slices)(cache, order, out=cache)
    if is_captured:
        graph.replay()
    with raises_for(7):
        cache.numpy()
    np.testing.assert_array_equal(cache.numpy(), host)


@pytest.mark.parametrize("is_captured", [False, True])
@pytest.mark.parametrize("width", [1, 100])
def test_a_gather_in_place_does_not_spread_a_spoiled_row(device, width, is_captured):
    host = np.float32(np.arange(3 * width).reshape(3, width))
    cache, order = to_device(host), to_device([0, 0, 1])
    aclnn_ops.gather_slices(host, to_device([7]), out=cache[:1])
    with aclnn_ops.Graph() if is_captured else contextlib.nullcontext() as graph:
        aclnn_ops.gather_slices(cache, order, out=cache)
    if is_captured:
        graph.replay()
    with raises_for(7):
        cache[1:].numpy()
    assert cache[1:].numpy().tolist() == host[1:].tolist()
    with raises_for(7):
        cache[0].numpy()


def test_a_stopped_scatter_in_a_graph_names_its_own_bad_index(device):
    cache, ids, slots = to_device(X), to_device([7]), to_device([9])
    with aclnn_ops.Graph() as graph:
        scatter(cache, 0, slots, gather(cache, ids), out=cache)
    graph.replay()
    with raises_for(9):
        cache.numpy()
    with raises_for(7):
        device.synchronize()


def test_a_graph_that_refills_a_lost_cache_view_by_view_mends_it(sim):
    cache, row, both = to_device(np.stack([X, X])), to_device(X + 1), to_device([0, 1])
    with Stream() as stream:
        simulator.fail_kernel(stream)
        aclnn_ops.normalize(cache, 0, 1, out=cache)
    with pytest.raises(aclnn_ops.AclError, match="507035"):
        cache.numpy()
    with aclnn_ops.Graph() as graph:
        for layer in cache:
            to_device(row, out=layer)
        rows = aclnn_ops.gather_slices(cache, both)
    graph.replay()
    assert rows.numpy().tolist() == cache.numpy().tolist() == [[2, 3, 4]] * 2
