"""How much the time of the statistics and the segments depends on the values."""

import functools

import numpy as np

import aclnn_ops
from aclnn_ops import _reference
from tests.benchmarks.normalize_cases import noise
from tests.benchmarks.report import duration, row, table, times
from tests.benchmarks.section import at_most
from tests.benchmarks.timing import median, settle

CASES = {
    "rows": ((4096, 1024), 1, "float32"),
    "rows-f16": ((4096, 1024), 1, "float16"),
    "rows-of-40": ((100_000, 40), 1, "float32"),
    "columns": ((4096, 1024), 0, "float32"),
    "7x7-planes": ((64, 1024, 49), (0, 2), "float32"),
    "four-rows": ((4, 2_500_000), 0, "float32"),
    "columns-f64": ((4096, 512), 0, "float64"),
}


# The shape of x, and the rows of a segment.
SEGMENTS = [
    ((16_384, 64), 8),
    ((16_384, 64), 100),
    ((4096, 768), 500),
    ((300_000, 3), 30),
    ((300_000, 3), 100_000),
    ((1_000_000,), 20),
    ((1_000_000,), 1000),
    ((1_000_000,), 500_000),
]
SCALES = 1e25, 1e-25


def _kinds(plain):
    gaps = np.resize(np.random.default_rng(1).random(999_983) < 0.01, plain.shape)
    lost_row = plain.copy()
    lost_row[1] = np.nan
    return {
        "Zeros": np.zeros_like(plain),
        "Around 200": plain * 6 + 200,
        "1% NaN": np.where(gaps, plain.dtype.type(np.nan), plain),
        "A row of NaN": lost_row,
    }


def _time(x, values, call):
    """Time all values in the same memory, since where an array lies matters too."""
    x[...] = values
    return median(call, 0.02, 0.005)


def statistics(run):
    about = (
        "`std_mean_correction`'s time over that on standard normal data, each the best of three "
        "alternating rounds. The data around 200 has a spread of 6."
    )
    ratios = {}
    for name, (shape, dim, dtype) in CASES.items():
        if not run.wants(name):
            continue
        plain = noise(shape, dtype)
        kinds, x = _kinds(plain), plain.copy()
        for values in kinds.values():
            part = values[:5000, :5000]
            expected = _reference.std_mean_correction(part, dim)
            _reference.check(aclnn_ops.std_mean_correction(part, dim), expected)
        settle()
        call = functools.partial(aclnn_ops.std_mean_correction, x, dim)
        rounds = [[_time(x, values, call) for values in (plain, *kinds.values())] for _ in range(3)]
        usual, *others = np.min(rounds, 0)
        if not ratios:
            table("Statistics of awkward values", "Case", "Plain data", *kinds, about=about)
        row(f"{name}: {shape}, dim {dim}", duration(usual), *(times(t / usual) for t in others))
        ratios |= {f"{name}, {kind}": t / usual for kind, t in zip(kinds, others, strict=True)}
    if ratios:
        worst = max(ratios, key=ratios.get)
        yield at_most("Statistics of awkward values, over plain data", 1.5, ratios[worst], worst)


def segments(run):
    about = (
        "`segment_std_mean`'s time over that on standard normal float32 data, where the squares "
        "leave float32's range. A name has x's shape and the rows of a segment."
    )
    scales = (f"Times {scale}" for scale in SCALES)
    table("Segments of extreme values", "Case", "Plain data", *scales, about=about)
    ratios = {}
    for shape, length in SEGMENTS:
        if not run.wants(name := f"extremes {shape}, {length}"):
            continue
        plain, offsets = noise(shape, "float32"), np.arange(0, shape[0] + 1, length)
        kinds, x = [plain * np.float32(scale) for scale in (1, *SCALES)], plain.copy()
        for values in kinds:
            expected = _reference.segment_std_mean(values, offsets[:3])
            _reference.check(aclnn_ops.segment_std_mean(values, offsets[:3]), expected)
        settle()
        call = functools.partial(aclnn_ops.segment_std_mean, x, offsets)
        usual, *others = np.min([[_time(x, values, call) for values in kinds] for _ in range(3)], 0)
        row(name, duration(usual), *(times(time / usual) for time in others))
        ratios[name] = max(others) / usual
    if ratios:
        worst = max(ratios, key=ratios.get)
        yield at_most("Segments of extreme values, over plain data", 4, ratios[worst], worst)
