"""An interrupt, a nested call and a shortage of memory, at every point of a request in turn."""

import contextlib
import dis
import functools
import itertools
import sys
from pathlib import Path

import numpy as np
import pytest

import aclnn_ops
from aclnn_ops import Graph, Stream, gather, gather_slices, scatter_slices, to_device
from tests import simulator
from tests.processes import run_script

PACKAGE = str(Path(aclnn_ops.__file__).parent)
TABLE = np.arange(32, dtype=np.float32).reshape(8, 4)


class World:
    """A service's long-lived state, and the requests that use it. Each checks its own results."""

    def __init__(self, device):
        self.device = device
        self.table, self.cache = to_device(TABLE), to_device(TABLE)
        self.good, self.bad, self.ids = to_device([1, 2]), to_device([1, 99]), to_device([1, 2])
        self.stream = Stream()
        with Graph() as self.graph:
            self.rows = gather_slices(self.table, self.ids)
            self.write(self.rows)

    def write(self, rows, **options):
        """With the rows that are there already, so the cache is right however often it lands."""
        scatter_slices(self.cache, 0, self.good, rows, out=self.cache, **options)

    def on_streams(self):
        with Stream() as stream:
            rows = gather_slices(self.table, [1, 2])
            self.stream.wait(stream.record())
        self.write(rows, stream=self.stream)
        assert gather(rows[1], [3]).numpy() == 11

    def with_a_bad_index(self):
        rows = gather_slices(self.table, self.bad)
        self.write(rows)
        with pytest.raises(aclnn_ops.BadIndexError):
            rows.numpy()

    def replaying(self):
        to_device(to_device([1, 99]), out=self.ids)
        self.graph.replay()

    def capturing(self):
        with Graph() as graph:
            rows = gather_slices(self.table, self.good)
        graph.replay()
        assert rows.numpy()[0, 0] == 4

    def verify(self):
        assert aclnn_ops.current_device() is self.device
        fresh = to_device(TABLE[:2])  # It must not get a block that queued work will write.
        with contextlib.suppress(aclnn_ops.BadIndexError):
            assert np.array_equal(self.rows.numpy(), TABLE[1:3])  # Garbage is never data.
        with contextlib.suppress(aclnn_ops.BadIndexError):
            self.device.synchronize()
        with contextlib.suppress(aclnn_ops.BadIndexError):
            self.cache.numpy()
        assert np.array_equal(self.cache.numpy(), TABLE)
        assert np.array_equal(fresh.numpy(), TABLE[:2])

    def reset(self):
        to_device(self.good, out=self.ids)
        self.graph.replay()


REQUESTS = [World.on_streams, World.with_a_bad_index, World.replaying, World.capturing]


@functools.cache
def signal_points(code):
    """Where CPython runs signal handlers: at a function's start, after calls, and in loops."""
    instructions = list(dis.get_instructions(code))
    points = {next(i.offset for i in instructions if i.opname not in PROLOGUE)}
    for one, following in itertools.pairwise(instructions):
        if one.opname.startswith("CALL"):
            points.add(following.offset)
        elif one.opname in ("JUMP_BACKWARD", "JUMP_ABSOLUTE"):
            points.add(one.offset)
    return points


PROLOGUE = ("RESUME", "MAKE_CELL", "COPY_FREE_VARS", "RETURN_GENERATOR", "POP_TOP", "GEN_START")


@contextlib.contextmanager
def tracing(wants, at_point):
    def trace(frame, event, argument):
        if event == "call":
            if not wants(frame.f_code):
                return None
            frame.f_trace = trace  # From Python 3.13 on, opcodes are traced only after this.
            frame.f_trace_opcodes, frame.f_trace_lines = True, False
        elif event == "opcode" and frame.f_lasti in signal_points(frame.f_code):
            at_point((frame.f_code, frame.f_lasti))
        return trace

    sys._getframe().f_trace_opcodes = True  # Python 3.12 needs this before `settrace`.
    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(None)


def sweep(world, request, action, expected):
    """Run the request once for each point, with the action there; return how often it was."""
    request(world)
    world.verify()
    world.reset()
    visits = []
    with tracing(lambda code: code.co_filename.startswith(PACKAGE), visits.append):
        request(world)
    acted = 0
    for point in dict.fromkeys(visits):
        world.verify()
        world.reset()
        # The first visit in one sweep, and a later one in the next, since the state differs.
        skipped = visits.count(point) // 2 if expected is None else 0

        def at_point(here, point=point):
            nonlocal skipped, acted
            if here == point and (skipped := skipped - 1) == -1:
                acted += 1
                action()

        with contextlib.suppress(*[expected] * bool(expected)), tracing(point[0].__eq__, at_point):
            request(world)
    world.verify()
    return acted


@pytest.fixture
def world(device):
    world = World(device)
    world.reset()
    yield world
    world.__dict__.clear()


@pytest.mark.parametrize("request_", REQUESTS)
def test_an_interrupt_at_every_point(world, request_):
    def interrupt():
        raise KeyboardInterrupt

    acl = simulator.books("sim:1").acl
    callers = simulator.books("sim:1").context
    acl.call("aclrtSetCurrentContext", callers)
    assert sweep(world, request_, interrupt, KeyboardInterrupt) > 50
    assert acl.current_context() == callers


@pytest.mark.parametrize("request_", REQUESTS[:3])
def test_a_nested_call_at_every_point(world, request_):
    outcomes = set()

    def nested():
        try:
            rows = gather_slices(world.table, world.good, stream=world.stream)
            world.write(rows)
            assert np.array_equal(rows.numpy(), TABLE[1:3])
            world.device.empty_cache()
            outcomes.add("right")
        except RuntimeError as error:
            outcomes.add("refused" if "finalizer or a signal handler" in str(error) else error)

    assert sweep(world, request_, nested, None) > 50
    assert outcomes - {"refused"} == {"right"}


@pytest.mark.parametrize("request_", REQUESTS)
@pytest.mark.parametrize("has_garbage", [False, True])
def test_memory_runs_out_at_every_allocation(world, request_, has_garbage, monkeypatch):
    monkeypatch.setattr("gc.collect", functools.partial(__import__("gc").collect, 1))  # Quicker.
    for room in itertools.count(-512 * has_garbage, 512):
        world.device.empty_cache()
        garbage = [aclnn_ops.empty(512 * has_garbage, np.uint8)]
        garbage.append(garbage)
        world.device.set_memory_limit(world.device.memory_stats().in_use + room)
        del garbage
        try:
            request_(world)
            assert room > -512 * has_garbage, "no allocation has failed"
            break
        except aclnn_ops.OutOfMemoryError:
            assert room < 1 << 16
        finally:
            world.device.set_memory_limit(None)
            world.verify()
            world.reset()


def test_no_real_interrupt_is_swallowed():
    run_script(
        """
    import random, signal, time
    table, ids = np.ones((2000, 64), np.float32), np.arange(1024)
    on_sim = aclnn_ops.to_device(table[:4], "sim")
    def churn():
        aclnn_ops.gather_slices(table, ids, device="cpu")
        with aclnn_ops.Stream("sim") as stream:
            stream.record(), aclnn_ops.empty_pinned(4, "f4"), aclnn_ops.from_dlpack(table)
            assert aclnn_ops.gather_slices(on_sim, [1]).numpy()[0, 0] == 1
    churn()
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for _ in range(200):
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 1e-4 + random.random() / 500)
            end = time.monotonic() + 20
            while time.monotonic() < end:
                churn()
        churn()
        assert aclnn_ops.current_device() == "cpu"
    """,
        ACLNN_OPS_DEVICE="cpu",
    )
