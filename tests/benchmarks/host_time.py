"""What a small call costs the host: repeated, for the first time, and replayed in a graph."""

import itertools
import statistics
import time

import numpy as np

import aclnn_ops
from aclnn_ops import _reference
from tests.benchmarks.report import duration, row, table, times
from tests.benchmarks.section import at_most

_RNG = np.random.default_rng(0)
X = _RNG.random((8, 64), np.float32)
INDEX = _RNG.integers(0, 64, (8, 64))
GRAPH_CALLS = 32
ROUNDS = 32
NEW_SHAPE = "std_mean_correction, of a new shape"


def in_turns(calls):
    """Return each call's median time. They take turns, so a slow spell of the host hits all.

    Each value is a call, its device or None, and how often a round makes it. The work that a round
    enqueues runs outside the timing.
    """
    samples = {key: [] for key in calls}
    for _ in range(ROUNDS):
        for key, (call, device, count) in calls.items():
            start = time.perf_counter()
            for _ in range(count):
                call()
            samples[key].append((time.perf_counter() - start) / count)
            if device is not None:
                aclnn_ops.Device(device).synchronize()
    return {key: statistics.median(seconds[1:]) for key, seconds in samples.items()}


def small_calls(place, **options):
    """Return each call by name, once its result has been checked."""
    x, index, target = place(X), place(INDEX), place(X.copy())
    calls = {
        "std_mean_correction": lambda: aclnn_ops.std_mean_correction(x, 1, **options),
        "gather": lambda: aclnn_ops.gather(x, index, 1, **options),
        "scatter in place": lambda: aclnn_ops.scatter(target, 1, index, x, out=target, **options),
        "scatter of a number": lambda: aclnn_ops.scatter(
            target, 1, index, 2, out=target, **options
        ),
    }
    expected = [
        _reference.std_mean_correction(X, 1)[0],
        _reference.gather(X, INDEX, 1),
        _reference.scatter(X, 1, INDEX, X),
        _reference.scatter(X, 1, INDEX, 2),
    ]
    for call, right in zip(calls.values(), expected, strict=True):
        result = call()
        result = result.std if isinstance(result, tuple) else result
        _reference.check(result if isinstance(result, np.ndarray) else result.numpy(), right)
    return calls


def on(device):
    return lambda array: aclnn_ops.to_device(array, device)


def pytorch_calls():
    """Return `std_mean` on a tensor, and from NumPy to NumPy."""
    import torch

    def through_numpy():
        std, mean = torch.std_mean(torch.from_numpy(X), 1)
        return std.numpy(), mean.numpy()

    tensor = torch.from_numpy(X)
    return lambda: torch.std_mean(tensor, 1), through_numpy


def first_call(device):
    """Return a statistic whose shape is new each time, for 32 calls a round."""
    shapes = itertools.product(range(4, 4 + ROUNDS), range(48, 80))
    arrays = [np.ones(shape, np.float32) for shape in shapes]
    arrays = iter(arrays if device is None else list(map(on(device), arrays)))
    options = {} if device else {"device": "cpu"}
    return lambda: aclnn_ops.std_mean_correction(next(arrays), 1, **options)


def replay_and_calls(device):
    calls = list(small_calls(on(device)).values()) * (GRAPH_CALLS // 4)
    with aclnn_ops.Graph(device) as graph:
        for call in calls:
            call()
    timed = {
        "replay": (graph.replay, device, 8),
        "calls": (lambda: [c() for c in calls], device, 4),
    }
    return in_turns(timed).values()


def host_time(run):
    if not (run.peers and run.wants("host")):
        return
    columns = {"NumPy on cpu": (None, small_calls(np.asarray, device="cpu"))}
    for device in ("cpu", "sim"):
        columns[f"Device arrays on {device}"] = device, small_calls(on(device))
        with_stream = small_calls(on(device), stream=aclnn_ops.Stream(device))
        columns[f"On {device}, with `stream=`"] = device, with_stream
    timed = {call: (call, None, 100) for call in pytorch_calls()}
    for column, (device, calls) in columns.items():
        timed |= {(column, name): (call, device, 100) for name, call in calls.items()}
    timed |= {
        (NEW_SHAPE, device): (first_call(device), device, 32) for device in (None, "cpu", "sim")
    }
    medians = in_turns(timed)
    on_tensor, through_numpy, *_ = medians.values()
    seconds = {
        column: {name: medians[column, name] for name in calls}
        for column, (_, calls) in columns.items()
    }
    about = (
        "On `cpu` this is the whole call, and on `sim` the enqueuing, without CANN's own cost of a "
        f"launch. `torch.std_mean` takes {duration(on_tensor)} on a tensor, and "
        f"{duration(through_numpy)} from NumPy to NumPy."
    )
    table("Host time of a call on float32 (8, 64)", "Call", *columns, about=about)
    for name in seconds["NumPy on cpu"]:
        row(name, *(duration(column[name]) for column in seconds.values()))
    first = [medians[NEW_SHAPE, device] for device in (None, "cpu", "sim")]
    row(NEW_SHAPE, *map(duration, first[:2]), "", duration(first[2]), "")
    from_numpy = max(seconds.pop("NumPy on cpu").values())
    slowest = max(max(column.values()) for column in seconds.values())
    yield at_most("Slowest call on device arrays, over torch.std_mean", 1, slowest / on_tensor)
    yield at_most("Slowest call on NumPy arrays, over PyTorch's", 0.5, from_numpy / through_numpy)
    yield at_most(
        "First call of a shape on cpu, over torch.std_mean", 5, max(first[:2]) / on_tensor
    )

    table(f"A graph of {GRAPH_CALLS} of those calls", "Device", "Replay", "One by one", "Ratio")
    for device in ("cpu", "sim"):
        replay, calls = replay_and_calls(device)
        row(device, duration(replay), duration(calls), times(replay / calls))
        yield at_most(f"A replay on {device}, over its calls", 0.2, replay / calls)
