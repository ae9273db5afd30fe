"""Cases beyond the 60 workloads, so that the kernels are tuned by layout and not by shape."""

from dataclasses import dataclass

import numpy as np

from tests.benchmarks.workloads import WORKLOADS, Workload, uniform


@dataclass(frozen=True)
class Reordered(Workload):
    """A workload whose arrays lie in memory with their axes in `order`, outermost first."""

    order: tuple = ()

    def describe(self):
        return f"{super().describe()}, axes in memory {self.order}"

    def arguments(self):
        def reorder(array):
            stored = np.ascontiguousarray(array.transpose(self.order))
            return stored.transpose(np.argsort(self.order))

        return tuple(reorder(a) if isinstance(a, np.ndarray) else a for a in super().arguments())


@dataclass(frozen=True)
class Slices(Workload):
    """Whole rows of a table; `index_shape` is one-dimensional."""

    distribution: str = "uniform"  # Or "sorted", or "zipf": row k is hit in proportion to 1 / k.

    @property
    def family(self):
        return "slices"

    def arguments(self):
        rng = np.random.default_rng(0)
        table = uniform(rng, self.shape, self.dtype, self.values)
        index = rng.integers(0, self.shape[0], self.index_shape, self.index_dtype)
        if self.distribution == "sorted":
            index.sort()
        elif self.distribution == "zipf":
            index[:] = self.shape[0] ** rng.random(self.index_shape) - 1
        if self.op == "gather_slices":
            return table, index, 0
        updates = uniform(rng, self.index_shape + self.shape[1:], self.dtype, self.update_values)
        return table, 0, index, updates, self.reduce


def _kind(options):
    return Reordered if "order" in options else Workload


def std(name, shape, dim, dtype="float32", **options):
    return _kind(options)(f"std-{name}", "std_mean_correction", shape, dtype, dim=dim, **options)


def batch_norm(name, shape, dtype="float32", **options):
    return _kind(options)(f"bn-{name}", "batch_norm_stats", shape, dtype, **options)


def _indexed(op, name, shape, dim, count, dtype, options):
    index_shape = (*shape[:dim], count, *shape[dim + 1 :])
    return _kind(options)(
        f"{op}-{name}", op, shape, dtype, dim=dim, index_shape=index_shape, **options
    )


def gather(name, shape, dim, count, dtype="float32", **options):
    """`count` is the index's extent along `dim`."""
    return _indexed("gather", name, shape, dim, count, dtype, options)


def scatter(name, shape, dim, count, reduce=None, dtype="float32", **options):
    return _indexed("scatter", name, shape, dim, count, dtype, {"reduce": reduce, **options})


def slices(name, op, shape, count, reduce=None, dtype="float32", **options):
    options |= {"dim": 0, "index_shape": (count,), "reduce": reduce}
    return Slices(f"slices-{name}", op, shape, dtype, **options)


FORTRAN, CHANNELS_LAST = (1, 0), (0, 2, 3, 1)

OTHER_SHAPES = [
    std("rows-of-3", (1_000_000, 3), (1,)),
    std("rows-of-8", (500_000, 8), (1,), "float16"),
    std("rows-of-13", (300_000, 13), (1,)),
    std("rows-of-40", (100_000, 40), (1,), "bfloat16"),
    std("four-rows", (4, 1_000_000), (0,)),
    std("7x7-planes", (64, 1024, 7, 7), (2, 3)),
    std("points", (64, 8192, 3), (1,)),
    std("vocabulary", (64, 151_936), (1,), "bfloat16"),
    std("fortran", (3000, 2000), (1,), order=FORTRAN),
    std("large-mean", (4096, 1024), (1,), values=(999, 1001)),
    std("float64", (2048, 2048), (0,), "float64"),
    batch_norm("5x5-planes", (128, 1024, 5, 5)),
    batch_norm("batch-of-2", (2, 2048, 14, 14), "float16"),
    batch_norm("channels-last", (32, 96, 56, 56), order=CHANNELS_LAST),
    batch_norm("large-mean", (16384, 300), values=(999, 1001)),
    gather("rows-of-4", (500_000, 4), 1, 4),
    gather("rows-of-16", (200_000, 16), 1, 5, "float16"),
    gather("top-k", (256, 50_257), 1, 50),
    gather("vocabulary", (32, 151_936), 1, 151_936, "bfloat16"),
    gather("points", (16, 20_000, 3), 1, 20_000),
    gather("long-1d", (4_000_000,), 0, 2_000_000),
    gather("tall", (200_000, 32), 0, 100_000),
    gather("more-than-slots", (64, 2048), 0, 2048, index_dtype="int32"),
    gather("fortran", (1500, 1100), 0, 750, order=FORTRAN),
    gather("channels-last", (8, 64, 56, 56), 1, 32, order=CHANNELS_LAST),
    scatter("rows-of-4", (500_000, 4), 1, 2),
    scatter("rows-of-16", (200_000, 16), 1, 5, "add", "float16"),
    scatter("top-k", (128, 50_257), 1, 50),
    scatter("vocabulary", (32, 151_936), 1, 151_936, dtype="bfloat16"),
    scatter("points", (16, 20_000, 3), 1, 20_000, "add"),
    scatter("long-1d", (100_000,), 0, 4_000_000, "add"),
    scatter("sparse-1d", (8_000_000,), 0, 500_000, "add", "float16"),
    scatter("tall", (200_000, 32), 0, 100_000, "add"),
    scatter("more-than-slots", (64, 2048), 0, 2048, "amax", index_dtype="int32"),
    scatter("mean", (1000, 1000), 0, 1000, "mean"),
    scatter("fortran", (1500, 1100), 0, 750, order=FORTRAN),
    scatter("channels-last", (8, 64, 56, 56), 1, 32, "add", order=CHANNELS_LAST),
]

EMBEDDING = slices("embedding", "gather_slices", (30_522, 384), 16_384)
MESSAGES = slices("messages", "scatter_slices", (20_000, 64), 200_000, "add")
SLICES = [
    EMBEDDING,
    MESSAGES,
    slices("points", "gather_slices", (100_000, 3), 500_000),
    slices("half-messages", "scatter_slices", (20_000, 64), 200_000, "add", "float16"),
]

ROW_ADDS = [
    slices(
        f"add-{width}-{distribution}",
        "scatter_slices",
        (400_000 // width, width),
        4_000_000 // width,
        "add",
        distribution=distribution,
    )
    for width in (3, 16, 64, 256, 1024)
    for distribution in ("uniform", "sorted", "zipf")
]

SPARSE = [
    scatter("few-in-1-MiB", (262_144,), 0, 256),
    scatter("few-in-16-MiB", (4 << 20,), 0, 4096),
    scatter("few-in-columns", (1024, 1024), 0, 16),
    scatter("few-in-rows", (1024, 1024), 1, 16),
    scatter("few-half-adds", (1024, 1024), 0, 1, "add", "float16"),
    scatter("one-hot", (4096, 1000), 1, 1),
]

# The shape of a cache of keys, and the axis of its beams.
BEAMS = {
    "beam-one-layer": ((4, 16, 128, 64), 0),
    "beam-long": ((8, 32, 512, 128), 0),
    "beam-all-layers": ((24, 5, 16, 200, 64), 1),
    "beam-batch": ((256, 8, 64, 64), 0),
}

# One for each layout of the kernels.
_NAMES = (
    *("gather-01", "gather-08", "gather-12", "gather-20", "gather-rows-of-4", "gather-top-k"),
    *("scatter-01", "scatter-09", "scatter-12", "scatter-17", "scatter-mean"),
    *("slices-embedding", "slices-add-16-uniform"),
)
NEGATIVE = [case for case in WORKLOADS + OTHER_SHAPES + SLICES + ROW_ADDS if case.name in _NAMES]

SMALL = [
    std("small", (8, 64), 1),
    gather("small", (8, 64), 1, 16),
    scatter("small", (8, 64), 1, 16),
]

PACED = [
    std("1-MiB", (256, 1024), (1,)),
    gather("1-MiB", (256, 1024), 1, 1024),
    slices("look-up-1-MiB", "gather_slices", (4096, 256), 1024),
    slices("add-1-MiB", "scatter_slices", (1024, 256), 1024, "add"),
]


def growing(scale):
    """Cases that are out of cache at a scale of 1, and grow in proportion to it."""
    return [
        std("rows", (8192 * scale, 4096), (1,)),
        std("columns", (8192 * scale, 4096), (0,)),
        gather("columns", (2048, 4096 * scale), 0, 1024),
        scatter("columns", (2048, 4096 * scale), 0, 1024, "add"),
        slices("rows", "scatter_slices", (200_000 * scale, 64), 200_000 * scale, "add"),
    ]


# What needs the most memory beside its operands.
HUNGRY = [
    std("columns", (8192, 4096), (0,)),
    std("rows-of-3", (4_000_000, 3), (1,), "float16"),
    gather("tall", (65_536, 512), 0, 32_768, "int16"),
    scatter("columns", (8192, 4096), 0, 4096),
    scatter("half-add", (4_000_000,), 0, 4_000_000, "add", "float16"),
    scatter("sparse-half-add", (32_000_000,), 0, 4_000_000, "add", "float16"),
    scatter("sparse-mean", (16_000_000,), 0, 4_000_000, "mean"),
    slices("mean", "scatter_slices", (200_000, 64), 200_000, "mean"),
]
