"""`aclnn-ops demo`: every operator on data of a realistic size, beside NumPy."""

import functools
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import aclnn_ops
from aclnn_ops import _reference
from aclnn_ops._binding.families import SCATTER
from aclnn_ops._reference.any_order import for_any_order
from aclnn_ops._runtime import settings


class Example(NamedTuple):
    operator: str
    data: str
    arguments: tuple[Any, ...]
    in_numpy: Callable[[], object]
    options: dict[str, Any] = {}  # noqa: RUF012


def _examples() -> Iterator[Example]:
    rng = np.random.default_rng(0)
    x = rng.normal(2, 3, (32, 256, 1024)).astype(np.float32)
    mean = x.mean(2, keepdims=True)
    yield Example(
        "std_mean_correction",
        "(32, 256, 1024), dim (0, 2)",
        (x, (0, 2)),
        lambda: (x.std((0, 2), ddof=1), x.mean((0, 2))),
    )
    yield Example(
        "batch_norm_stats",
        "(32, 256, 1024)",
        (x,),
        lambda: (x.mean((0, 2)), 1 / np.sqrt(x.var((0, 2)) + 1e-5)),
    )
    yield Example(
        "reduce_std_with_mean",
        "(32, 256, 1024), dim 2",
        (x, mean, 2),
        lambda: np.sqrt(np.square(x - mean).sum(2) / 1023),
    )

    part, centre = x[:8], mean[:8]
    invstd = 1 / part.std(2, keepdims=True)
    yield Example(
        "normalize",
        "(8, 256, 1024), by rows",
        (part, centre, invstd),
        lambda: (part - centre) * invstd,
    )
    yield Example(
        "standardize",
        "(8, 256, 1024), dim 2",
        (part,),
        lambda: (part - part.mean(2, keepdims=True)) / np.sqrt(part.var(2, keepdims=True) + 1e-5),
    )

    table = x.reshape(-1, 2048)[:2048]
    index = rng.integers(0, 2048, (1024, 2048))
    updates = table[:1024]
    yield Example(
        "gather",
        "(1024, 2048) of (2048, 2048)",
        (table, index, 0),
        lambda: np.take_along_axis(table, index, 0),
    )
    yield Example(
        "scatter",
        "(1024, 2048) into (2048, 2048)",
        (table, 0, index, updates),
        lambda: np.put_along_axis(table.copy(), index, updates, 0),
    )

    rows, ids = x.reshape(-1, 256), rng.integers(0, 32768, 16384)
    messages = rows[:16384]
    yield Example(
        "gather_slices", "16384 rows of (32768, 256)", (rows, ids, 0), lambda: np.take(rows, ids, 0)
    )
    yield Example(
        "scatter_slices",
        "16384 rows added to those",
        (rows, 0, ids, messages),
        lambda: np.add.at(rows.copy(), ids, messages),
        {"reduce": "add"},
    )

    bags = ids.reshape(-1, 32)
    yield Example(
        "segment_reduce",
        "512 bags of 32 of those rows",
        (rows,),
        lambda: rows[bags].sum(1),
        {"index": bags},
    )
    offsets = np.r_[0, rng.integers(2, 63, 500).cumsum()]
    yield Example(
        "segment_std_mean",
        "500 runs of 2 to 62 such rows",
        (rows, offsets),
        lambda: [(run.std(0, ddof=1), run.mean(0)) for run in np.split(rows, offsets)[1:-1]],
    )


def _median_ms(call: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def _describe(device: aclnn_ops.Device) -> str:
    provider = device._open().provider
    if device == "cpu":
        return f"{settings.get_isa(provider.library)}, {aclnn_ops.get_num_threads()} thread(s)"
    if device.name.startswith("sim"):
        return "a model on the host: its times say nothing about an NPU"
    return f"{device._open().acl.soc_name()}, {provider.name} operators; times include transfers"


def run(device: aclnn_ops.Device) -> int:
    print(f"Device: {device} ({_describe(device)})")
    print("float32 data; the error is the largest relative one, against float64 or a plain loop\n")
    print(f"{'operator':<22}{'data':<32}{'error':>8}{'ours, ms':>10}{'NumPy, ms':>11}{'ratio':>8}")
    failures = 0
    for operator, data, arguments, in_numpy, options in _examples():
        print(f"{operator:<22}{data:<32}", end="", flush=True)
        if operator.startswith("scatter") and SCATTER not in device._open().families:
            arguments = for_any_order(operator, arguments, **options)
        call = functools.partial(getattr(aclnn_ops, operator), *arguments, **options, device=device)
        try:
            error = _reference.check(call(), getattr(_reference, operator)(*arguments, **options))
        except NotImplementedError as refusal:
            print(f"skipped: {refusal}")
        except AssertionError as wrong:
            failures += 1
            print(f"WRONG: {wrong}")
        else:
            ours, theirs = (
                _median_ms(call, 1 if device.name.startswith("sim") else 9),
                _median_ms(in_numpy, 3),
            )
            print(f"{error:>8.1g}{ours:>10.2f}{theirs:>11.2f}{theirs / ours:>7.1f}x")
    return 1 if failures else 0
