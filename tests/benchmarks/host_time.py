"""What a small call costs the host when its shape is new, in a graph, and at worst."""

import gc
import itertools
import json
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

import aclnn_ops
from aclnn_ops import _reference
from tests.benchmarks.report import duration, paragraph, row, table, times
from tests.benchmarks.section import Target, at_most
from tests.processes import run_script
from tests.runtime import installs

ROUNDS = 41
SHAPES = list(itertools.product(range(6, 11), range(54, 75)))  # Around (8, 64).
GRAPH_CALLS = 32
VIEWS = 1024
LONG_RUN = 100_000

CALLS = {
    "std_mean_correction": lambda x, index, out, stream: aclnn_ops.std_mean_correction(
        x, 1, stream=stream
    ),
    "gather": lambda x, index, out, stream: aclnn_ops.gather(x, index, 1, stream=stream),
    "scatter in place": lambda x, index, out, stream: aclnn_ops.scatter(
        out, 1, index, x, out=out, stream=stream
    ),
    "scatter of a number": lambda x, index, out, stream: aclnn_ops.scatter(
        out, 1, index, 2, out=out, stream=stream
    ),
}


def operands(place, stream=None):
    """Return the arguments of a call for each shape, once the calls' results have been checked."""
    rng, all_operands = np.random.default_rng(0), []
    for shape in SHAPES:
        x, index = rng.random(shape, np.float32), rng.random(shape).argsort(1)
        all_operands.append((place(x), place(index), place(x.copy()), stream))
    expected = [
        _reference.std_mean_correction(x, 1)[0],
        _reference.gather(x, index, 1),
        _reference.scatter(x, 1, index, x),
        _reference.scatter(x, 1, index, 2),
    ]
    for call, right in zip(CALLS.values(), expected, strict=True):
        result = call(*all_operands[-1])
        result = result.std if isinstance(result, tuple) else result
        _reference.check(result if isinstance(result, np.ndarray) else result.numpy(), right)
    return all_operands


def on(device):
    return lambda array: aclnn_ops.to_device(array, device)


def in_turns(timed):
    """Return each call's median time. They take turns, so a slow spell of the host hits all.

    Each value is a call, a round's arguments for it, and its device or None. The work that a round
    enqueues runs outside the timing.
    """
    samples = {key: [] for key in timed}
    for _ in range(ROUNDS):
        for key, (call, all_arguments, device) in timed.items():
            start = time.perf_counter()
            for arguments in all_arguments:
                call(*arguments)
            samples[key].append((time.perf_counter() - start) / len(all_arguments))
            if device is not None:
                aclnn_ops.Device(device).synchronize()
    return {key: statistics.median(seconds[1:]) for key, seconds in samples.items()}


def std_mean_of_tensors():
    """Return the yardstick, as `in_turns` takes it."""
    import torch

    tensors = [(torch.rand(shape), None, None, None) for shape in SHAPES]
    return lambda x, index, out, stream: torch.std_mean(x, 1), tensors, None


def time_cann_operators():
    """Run this in a process whose npu is a fake install."""
    # A longer round would fill the queue, and run the doubles.
    arguments = operands(on("npu"))[::5]
    timed = {name: (call, arguments, "npu") for name, call in CALLS.items()}
    print(json.dumps(in_turns(timed | {"tensor": std_mean_of_tensors()})))


def through_cann_operators():
    script = "from tests.benchmarks.host_time import time_cann_operators; time_cann_operators()"
    with tempfile.TemporaryDirectory() as root:
        return json.loads(run_script(script, **installs.cann_8_5(Path(root))))


def replay_of_scatters(device):
    """Return a replay of scatters into the layers of one cache."""
    cache = aclnn_ops.zeros((GRAPH_CALLS, 64, 64), np.float32, device=device)
    slots, rows = on(device)([3, 9]), on(device)(np.ones((2, 64), np.float32))
    with aclnn_ops.Graph(device) as graph:
        for layer in cache:
            aclnn_ops.scatter_slices(layer, 0, slots, rows, out=layer)
    graph.replay()
    assert cache.numpy().sum() == GRAPH_CALLS * rows.size
    return graph.replay


def replay_of_gathers(outs):
    """Return a replay of a gather into each of these arrays."""
    table, ids = on("sim")(np.ones((4, 2), np.float32)), on("sim")([0, 3])
    with aclnn_ops.Graph("sim") as graph:
        for out in outs:
            aclnn_ops.gather_slices(table, ids, out=out)
    graph.replay()
    assert outs[0].numpy().sum() == outs[0].size
    return graph.replay


def many_views():
    """Keeping each view's late errors apart must not cost more with every view."""
    rows = aclnn_ops.zeros((VIEWS, 2, 2), np.float32, device="sim")
    columns = aclnn_ops.zeros((2, VIEWS, 2), np.float32, device="sim")
    kinds = {
        "Separate arrays": [each.copy() for each in rows],
        "Rows": list(rows),
        "Columns, shuffled": [columns[:, i] for i in np.random.default_rng(0).permutation(VIEWS)],
    }
    seconds = in_turns(
        {kind: (replay_of_gathers(outs), [()], "sim") for kind, outs in kinds.items()}
    )
    table(f"A replay of {VIEWS:,} gathers on `sim`", "Into", "Host time for each")
    for kind in kinds:
        row(kind, duration(seconds[kind] / VIEWS))
    ratio = max(seconds.values()) / seconds["Separate arrays"]
    return at_most("A replay into views, over one into separate arrays", 4, ratio)


def longest_call(all_operands):
    """Return the longest call of a long run, and how often the collector ran during it."""
    calls = itertools.cycle([(call, each) for each in all_operands for call in CALLS.values()])
    longest = 0
    gc.collect()
    before = sum(generation["collections"] for generation in gc.get_stats())
    for call, arguments in itertools.islice(calls, LONG_RUN):
        start = time.thread_time()  # What the scheduler takes away is not of our making.
        call(*arguments)
        longest = max(longest, time.thread_time() - start)
    return longest, sum(generation["collections"] for generation in gc.get_stats()) - before


def host_time(run):
    if not (run.peers and run.wants("host")):
        return
    import torch

    def through_numpy(x, *_):
        std, mean = torch.std_mean(torch.from_numpy(x), 1)
        return std.numpy(), mean.numpy()

    columns = {"NumPy on cpu": (operands(np.asarray), None)}
    for device in ("cpu", "sim"):
        columns[f"Device arrays on {device}"] = operands(on(device)), device
        stream = aclnn_ops.Stream(device)
        columns[f"On {device}, with `stream=`"] = operands(on(device), stream), device
    timed = {"tensor": std_mean_of_tensors(), "numpy": (through_numpy, *columns["NumPy on cpu"])}
    for column, (name, call) in itertools.product(columns, CALLS.items()):
        timed[column, name] = call, *columns[column]
    timed |= {device: (replay_of_scatters(device), [()] * 8, device) for device in ("cpu", "sim")}
    seconds, through_cann = in_turns(timed), through_cann_operators()

    on_tensor = seconds["tensor"]
    scale = on_tensor / through_cann.pop("tensor")  # The host's speed changes by the minute.
    through_cann = {name: scale * time for name, time in through_cann.items()}
    about = (
        "Each call has another shape. On `cpu` this is the whole call, and on `sim` the enqueuing, "
        "without CANN's own cost of a launch. The last column is our side of a call of CANN's "
        "operators, on stand-ins for them, from another process and scaled by the same yardstick. "
        f"That is `torch.std_mean`, which takes {duration(on_tensor)} on a "
        f"tensor, and {duration(seconds['numpy'])} from NumPy to NumPy."
    )
    title = "Host time of a call on about (8, 64) float32"
    table(title, "Call", *columns, "CANN's operators", about=about)
    for name in CALLS:
        cells = [*(seconds[column, name] for column in columns), through_cann[name]]
        row(name, *map(duration, cells))
    from_numpy, *others = (max(seconds[column, name] for name in CALLS) for column in columns)
    yield at_most("Slowest call on device arrays, over torch.std_mean", 1, max(others) / on_tensor)
    yield at_most(
        "Slowest call on NumPy arrays, over PyTorch's", 0.5, from_numpy / seconds["numpy"]
    )
    slowest = max(through_cann.values()) / on_tensor
    yield at_most("Slowest call of CANN's operators, over torch.std_mean", 6.5, slowest)

    title = f"A replay of {GRAPH_CALLS} scatters into views of one cache"
    table(title, "Device", "Replay", "In calls of `torch.std_mean`")
    for device in ("cpu", "sim"):
        row(device, duration(seconds[device]), times(seconds[device] / on_tensor))
        yield at_most(f"A replay on {device}, over torch.std_mean", 6, seconds[device] / on_tensor)

    runs = [longest_call(columns[name][0]) for name in ("NumPy on cpu", "Device arrays on cpu")]
    longest, collections = max(run[0] for run in runs), sum(run[1] for run in runs)
    paragraph(
        f"The longest of {2 * LONG_RUN:,} of those calls on `cpu` took {duration(longest)} of its "
        f"thread's time. Python's collector was on, and ran {collections} times."
    )
    yield Target("Collections that our calls cause", "none", str(collections), not collections)
    yield many_views()
