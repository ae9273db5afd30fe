"""Random shapes, layouts, axes and dtypes beside NumPy, to find cliffs between the listed cases.

A family is a function of a generator, an array and a dim. It returns our call and NumPy's.
"""

from statistics import geometric_mean

import numpy as np

import aclnn_ops
from tests.benchmarks.contest import threads
from tests.benchmarks.race import label
from tests.benchmarks.report import row, table, times
from tests.benchmarks.section import at_least
from tests.benchmarks.timing import median

DRAWS = 100
LAYOUTS = {
    "C order": lambda x: x,
    "Fortran order": np.asfortranarray,
    "every other": lambda x: x.repeat(2, -1)[..., ::2],
    "cropped": lambda x: np.concatenate([x, x[..., :2]], -1)[..., :-2],
    "reversed": lambda x: x[::-1],
}


def statistics(rng, x, dim):
    return lambda: aclnn_ops.std_mean_correction(x, dim, 0), lambda: (x.std(dim), x.mean(dim))


def normalize(rng, x, dim):
    mean = x.mean(dim, keepdims=True)
    return lambda: aclnn_ops.normalize(x, mean, mean), lambda: (x - mean) * mean


def gather(rng, x, dim):
    index = rng.integers(0, x.shape[dim], x.shape)
    return lambda: aclnn_ops.gather(x, index, dim), lambda: np.take_along_axis(x, index, dim)


def _take(x, index, dim):
    """Return a result in C order, as ours is. `take` would first copy any other array whole."""
    if x.flags.c_contiguous:
        return x.take(index, dim)
    return np.ascontiguousarray(x[(slice(None),) * dim + (index,)])


def gather_slices(rng, x, dim):
    index = rng.integers(0, x.shape[dim], x.shape[dim])
    return lambda: aclnn_ops.gather_slices(x, index, dim), lambda: _take(x, index, dim)


def slice_writes(rng, x, dim):
    index, updates = rng.permutation(x.shape[dim]), x.copy()

    def with_numpy():
        x[(slice(None),) * dim + (index,)] = updates
        return x

    return lambda: aclnn_ops.scatter_slices(x, dim, index, updates, out=x), with_numpy


def _segments(rng, x, dim, reduce, with_numpy, **options):
    size = x.shape[dim]
    ends = np.append(np.arange(0, size, round(size ** rng.random())), size)
    return (
        lambda: aclnn_ops.segment_reduce(x, ends, reduce, dim=dim, **options),
        lambda: with_numpy(ends[:-1]),
    )


def sums(rng, x, dim):
    return _segments(rng, x, dim, "add", lambda starts: np.add.reduceat(x, starts, dim))


def maxima(rng, x, dim):
    return _segments(rng, x, dim, "amax", lambda starts: np.maximum.reduceat(x, starts, dim))


def weighted_sums(rng, x, dim):
    weights = rng.random(x.shape[dim], x.dtype)
    along = weights.reshape(-1, *[1] * (x.ndim - dim - 1))
    return _segments(
        rng, x, dim, "add", lambda starts: np.add.reduceat(x * along, starts, dim), weights=weights
    )


def bags(rng, x, dim):
    index = rng.integers(0, x.shape[dim], x.shape[dim])

    def with_numpy(starts):
        return np.add.reduceat(_take(x, index, dim), starts, dim)

    return _segments(rng, x, dim, "add", with_numpy, index=index)


FAMILIES = statistics, normalize, gather, gather_slices, slice_writes
FAMILIES += sums, maxima, weighted_sums, bags


def _draw(rng):
    """Return an array, a dim, and their name."""
    shares = rng.dirichlet([0.7] * rng.integers(1, 4))
    shape = np.maximum(2 ** (rng.uniform(17, 21) * shares), 2).astype(int)
    dtype, layout = rng.choice(["float32", "float32", "float64"]), rng.choice(list(LAYOUTS))
    dim = int(rng.integers(len(shape)))
    name = f"{dtype} {label(shape)}, {layout}, dim {dim}"
    return LAYOUTS[layout](rng.random(shape, dtype)), dim, name


def _speedup(ours, with_numpy):
    np.testing.assert_allclose(np.array(ours()), np.array(with_numpy()), 5e-3, 1e-4)
    return median(with_numpy, 0.005, 0) / median(ours, 0.005, 0)


def speed(run):
    about = (
        f"{DRAWS} draws for each family, over NumPy and on one thread: one to three axes, 130,000 "
        "to 2 million elements, float32 or float64, any dim and any length of segment, in C or "
        "Fortran order, strided, cropped or reversed."
    )
    table("Random layouts", "Family", "Geometric mean", "Under 0.75x", "Worst", about=about)
    for family in FAMILIES:
        if not run.wants(name := family.__name__.replace("_", " ")):
            continue
        rng, speedups = np.random.default_rng(0), {}
        with threads(1):
            for x, dim, case in (_draw(rng) for _ in range(DRAWS)):
                speedups[case] = _speedup(*family(rng, x, dim))
        worst, losses = min(speedups, key=speedups.get), sum(s < 0.75 for s in speedups.values())
        mean = times(geometric_mean(speedups.values()))
        row(name, mean, str(losses), f"{times(speedups[worst])}: {worst}")
        yield at_least(f"Random layouts of {name}, worst case", 0.75, speedups[worst], worst)
