"""Random programs of arrays, views, operators, streams, graphs and limits agree with a model."""

import contextlib
import gc
import weakref
from dataclasses import dataclass, field

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    Bundle,
    RuleBasedStateMachine,
    consumes,
    initialize,
    invariant,
    multiple,
    rule,
    run_state_machine_as_test,
)

import aclnn_ops
from tests import simulator

SIZE = 300
GATHER = aclnn_ops.load_operator(
    "aclnnGatherGetWorkspaceSize(const aclTensor* self, int64_t dim, const aclTensor* index,"
    " const aclTensor* out, uint64_t*, aclOpExecutor**)"
)
REVERSE = aclnn_ops.load_operator("aclnnReverse", fallback=lambda self, out: self[::-1])
seeds = st.integers(0, 99)

sometimes = st.sampled_from([False] * 5 + [True])


@dataclass(eq=False)
class BadCall:
    stream: object
    roots: frozenset = frozenset()  # For a scatter that was stopped: what stopped it.
    was_raised: bool = False
    was_read: bool = False  # Raised by a read, which speaks for every stream.

    @property
    def known_roots(self):
        return {r for r in self.roots if r.was_read or (r.was_raised and r.stream is self.stream)}

    @property
    def is_news(self):
        return not (self.was_raised or (self.roots and self.known_roots == self.roots))


@dataclass(repr=False)
class Pair:
    """A device array, what it should hold, and the bad calls behind it."""

    array: object
    model: np.ndarray
    taints: set = field(default_factory=set)  # Every read raises these.
    notices: set = field(default_factory=set)  # One read does.
    twin: object = None  # Another view of the same base.

    def news(self, stream):
        """What a result that a stream computes from this raises once."""
        own = [call for call in self.notices if call.stream is stream]
        return {call for call in own if not (call.was_raised or call.known_roots)}

    def overwrite(self, values, taints, notices=frozenset()):
        self.model, self.taints, self.notices = values, set(taints), set(notices)


@dataclass(repr=False)
class Captured:
    """A graph that gathers from x, and adds the result to a target in place."""

    graph: object
    index: object
    x: Pair
    gathered: Pair
    target: Pair
    is_new: bool = True


class Machine(RuleBasedStateMachine):
    arrays, streams, events = Bundle("arrays"), Bundle("streams"), Bundle("events")
    graphs = Bundle("graphs")
    some_stream = st.one_of(st.none(), streams)

    def __init__(self, device):
        super().__init__()
        self.device = device
        self.alive = {}
        self.opened = weakref.WeakSet()
        self.captured = []
        self.limit = None
        self.bad_calls = []

    def add(self, pair):
        self.alive[id(pair)] = pair
        return pair

    def new(self, array, values, taints=(), notices=()):
        return self.add(Pair(array, values, set(taints), set(notices)))

    def twins(self, base, value):
        first, second = (self.new(view, np.full(SIZE, value)) for view in base)
        first.twin, second.twin = second, first
        return multiple(first, second)

    def with_room(self, call):
        """Under a limit a call may be refused, and must then have changed nothing."""
        try:
            return call()
        except aclnn_ops.OutOfMemoryError:
            assert self.limit is not None
            self.set_limit(None)
            return call()

    def index(self, seed, is_bad, **options):
        index = np.random.default_rng(seed).integers(0, SIZE, SIZE)
        values = np.where(np.arange(SIZE) == seed, SIZE, index) if is_bad else index
        return index, self.with_room(lambda: aclnn_ops.to_device(values, **options))

    def outcome(self, is_bad, stream, causes=()):
        roots = frozenset().union(*(cause.roots or {cause} for cause in causes))
        calls = [BadCall(stream, roots)] if is_bad or causes else []
        self.bad_calls += calls
        return set(calls)

    def expect(self, calls, is_read=False):
        for call in calls:
            for each in (call, *call.roots) if is_read else [call]:
                each.was_raised = True
                each.was_read |= is_read
        return pytest.raises(aclnn_ops.BadIndexError) if calls else contextlib.nullcontext()

    def as_only_reason(self, is_bad, source):
        """With several reasons to stop, a call names those that the host happens to know."""
        if len(source.taints) > 1:
            self.device.empty_cache()
        return is_bad and not source.taints

    def model_add(self, x, index, updates, is_bad, stream):
        stopped = self.outcome(is_bad, stream, updates.taints)
        x.notices |= stopped
        if not stopped:
            x.model = x.model.copy()
            np.add.at(x.model, index, updates.model)

    @initialize(target=arrays)
    def first_array(self):
        return self.upload(0)

    @initialize(target=streams)
    def first_stream(self):
        return self.new_stream()

    @rule(target=arrays, seed=seeds)
    def upload(self, seed):
        model = np.random.default_rng(seed).integers(0, 1000, SIZE)
        return self.new(self.with_room(lambda: aclnn_ops.to_device(model)), model)

    @rule(target=arrays, stream=streams, value=seeds)
    def two_views(self, stream, value):
        with stream:
            base = self.with_room(lambda: aclnn_ops.full((2, SIZE), value, np.int64))
        return self.twins(base, value)

    @rule(target=arrays, stream=streams, value=seeds)
    def two_columns(self, stream, value):
        with stream:
            base = self.with_room(lambda: aclnn_ops.full((SIZE, 2), value, np.int64))
        return self.twins(base.T, value)

    @rule(x=arrays, out=arrays, stream=some_stream)
    def foreign_gather(self, x, out, stream):
        if x.array.ptr // 16 == out.array.ptr // 16:  # An operator's operands must be apart.
            return
        index, on_device = self.index(2, False)
        self.with_room(lambda: GATHER(x.array, 0, on_device, out.array, stream=stream))
        out.overwrite(x.model[index], x.taints, x.news(stream))

    @rule(x=arrays, out=arrays, stream=some_stream)
    def fallback(self, x, out, stream):
        if self.device in ("cpu", "sim"):
            self.with_room(lambda: REVERSE(x.array, out.array, stream=stream))
            out.overwrite(x.model[::-1], x.taints, x.news(stream))

    @rule(target=arrays, stream=streams)
    def zeros(self, stream):
        with stream:
            array = self.with_room(lambda: aclnn_ops.zeros(SIZE, np.int64))
        return self.new(array, np.zeros(SIZE, np.int64))

    @rule(target=arrays, x=arrays, stream=some_stream)
    def copy(self, x, stream):
        array = self.with_room(lambda: aclnn_ops.to_device(x.array, stream=stream))
        return self.new(array, x.model, x.taints, x.news(stream))

    @rule(out=arrays, seed=seeds, stream=some_stream)
    def refill(self, out, seed, stream):
        out.overwrite(self.index(seed, False, out=out.array, stream=stream)[0], set())

    @rule(target=arrays, x=arrays, seed=seeds, is_bad=sometimes, stream=some_stream)
    def gather(self, x, seed, is_bad, stream):
        index, on_device = self.index(seed, is_bad)
        array = self.with_room(lambda: aclnn_ops.gather(x.array, on_device, stream=stream))
        return self.new(
            array, x.model[index], x.taints | self.outcome(is_bad, stream), x.news(stream)
        )

    @rule(x=arrays, out=arrays, seed=seeds, is_bad=sometimes, stream=some_stream)
    def gather_into(self, x, out, seed, is_bad, stream):
        is_bad = self.as_only_reason(is_bad, x) if out is x else is_bad
        index, on_device = self.index(seed, is_bad)
        self.with_room(lambda: aclnn_ops.gather(x.array, on_device, out=out.array, stream=stream))
        if out is x:  # In place, so a bad index spares it.
            stopped = self.outcome(is_bad, stream, x.taints)
            x.model, x.notices = x.model if stopped else x.model[index], x.notices | stopped
        else:
            out.overwrite(x.model[index], x.taints | self.outcome(is_bad, stream), x.news(stream))

    @rule(x=arrays, updates=arrays, seed=seeds, is_bad=sometimes, stream=some_stream)
    def add_in_place(self, x, updates, seed, is_bad, stream):
        is_bad = self.as_only_reason(is_bad, updates)
        index, on_device = self.index(seed, is_bad)
        arguments = x.array, 0, on_device, updates.array, "add"
        self.with_room(lambda: aclnn_ops.scatter(*arguments, out=x.array, stream=stream))
        self.model_add(x, index, updates, is_bad, stream)

    @rule(target=graphs, x=arrays, total=arrays)
    def capture(self, x, total):
        def record():
            with aclnn_ops.Graph() as graph:
                gathered = aclnn_ops.gather(x.array, index)
                aclnn_ops.scatter(total.array, 0, positions, gathered, "add", out=total.array)
            return graph, gathered

        index, positions = self.index(0, False)[1], self.index(1, False)[1]
        graph, gathered = self.with_room(record)
        self.captured.append(Captured(graph, index, x, Pair(gathered, None), total))
        return self.captured[-1]

    @rule(target=arrays, it=graphs, seed=seeds, is_bad=sometimes, stream=some_stream)
    def replay(self, it, seed, is_bad, stream):
        index, _ = self.index(seed, is_bad, out=it.index)
        self.with_room(lambda: it.graph.replay(stream=stream))
        it.gathered.overwrite(
            it.x.model[index], it.x.taints | self.outcome(is_bad, stream), it.x.news(stream)
        )
        positions = np.random.default_rng(1).integers(0, SIZE, SIZE)
        self.model_add(it.target, positions, it.gathered, False, stream)
        was_new, it.is_new = it.is_new, False
        return self.add(it.gathered) if was_new else multiple()

    @rule(it=consumes(graphs))
    def close_graph(self, it):
        it.graph.close()
        it.index = None
        if it.is_new:
            it.gathered.array = None

    @rule(x=arrays)
    def read(self, x):
        with self.expect(x.taints | x.notices, is_read=True):
            np.testing.assert_array_equal(x.array.numpy(), x.model)
        if x.twin:  # Where both have the same notice, one read serves for both.
            x.twin.notices -= x.notices
        x.notices = set()

    @rule(x=consumes(arrays))
    def drop(self, x):
        del self.alive[id(x)]
        x.array = None

    @rule(target=streams)
    def new_stream(self):
        stream = aclnn_ops.Stream()
        self.opened.add(stream)
        return stream

    @rule(stream=consumes(streams))
    def close(self, stream):
        stream.close()
        self.bad_calls = [call for call in self.bad_calls if call.stream is not stream]

    @rule(stream=streams)
    def delay(self, stream):
        if self.device != "cpu":
            simulator.delay(stream, 1)

    @rule(target=events, stream=streams)
    def record(self, stream):
        return stream.record()

    @rule(stream=streams, event=events)
    def wait(self, stream, event):
        stream.wait(event)

    @rule(event=consumes(events))
    def finish(self, event):
        event.synchronize()
        assert event.done

    @rule(stream=some_stream)
    def synchronize(self, stream):
        unseen = [call for call in self.bad_calls if call.is_news]
        with self.expect([call for call in unseen if stream in (None, call.stream)]):
            (stream or self.device).synchronize()
        (stream or self.device).synchronize()

    @rule(blocks=st.one_of(st.none(), st.integers(0, 3)))
    def set_limit(self, blocks):
        in_use = self.device.memory_stats().in_use
        self.limit = None if blocks is None else in_use + blocks * 2560
        self.device.set_memory_limit(self.limit)

    @rule()
    def empty_cache(self):
        gc.disable()  # The tracebacks of expected errors hold arrays, which it might free now.
        try:
            self.device.empty_cache()
            assert self.device.memory_stats().cached == 0
        finally:
            gc.enable()

    @invariant()
    def the_books_balance(self):
        stats = self.device.memory_stats()
        assert len(self.alive) * SIZE * 8 <= stats.in_use <= stats.peak
        assert self.limit is None or stats.in_use <= self.limit

    def teardown(self):
        self.device.set_memory_limit(None)
        for it in self.captured:
            self.close_graph(it)
        for pair in list(self.alive.values()):  # Hypothesis keeps the machine for a while.
            self.read(pair)
            self.drop(pair)
        for stream in self.opened:
            self.close(stream)
        self.synchronize(None)


def test_random_programs(device):
    run_state_machine_as_test(lambda: Machine(device), settings=settings(stateful_step_count=60))
