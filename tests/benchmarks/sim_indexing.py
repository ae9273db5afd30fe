"""The gathers and scatters of services, for `make bench-sim`: look-ups, writes and histograms."""

import numpy as np

import aclnn_ops
from aclnn_ops import _reference
from tests.benchmarks.modelled import Case, Job
from tests.benchmarks.workloads import uniform


def numbers(rng, shape, dtype):
    return uniform(rng, shape, dtype, (-1, 1))


def zipf(rng, slots, count, exponent):
    """Return slots of which the k-th most common has the weight k^-exponent, and lies anywhere."""
    cumulative = np.cumsum(np.arange(1.0, slots + 1) ** -exponent)
    return rng.permutation(slots)[np.searchsorted(cumulative, rng.random(count) * cumulative[-1])]


def job(name, arguments, compulsory, *, in_place=False, **options):
    def run():
        data = aclnn_ops.to_device(arguments[0], "sim")
        out = data if in_place else None
        return getattr(aclnn_ops, name)(data, *arguments[1:], out=out, **options).numpy()

    def check(result):
        _reference.check(result, getattr(_reference, name)(*arguments, **options))

    return Job(run, check, compulsory)


def look_up(rng, count, width):
    table, index = numbers(rng, (20_000, width), "float16"), rng.integers(0, 20_000, count)
    return job("gather_slices", (table, index), index.nbytes + 2 * count * table[0].nbytes)


def cache_write(rng, count, width):
    cache, slots = np.zeros((2 * count, width), np.float16), rng.permutation(2 * count)[:count]
    rows = numbers(rng, (count, width), "float16")
    arguments = cache, 0, slots, rows
    return job("scatter_slices", arguments, slots.nbytes + 2 * rows.nbytes, in_place=True)


def messages(rng, edges, width, exponent):
    nodes = np.zeros((edges // 10, width), np.float32)
    targets, rows = zipf(rng, len(nodes), edges, exponent), numbers(rng, (edges, width), "float32")
    compulsory = targets.nbytes + rows.nbytes + 2 * nodes.nbytes
    return job("scatter_slices", (nodes, 0, targets, rows, "add"), compulsory)


def histogram(rng, exponent):
    counts = np.zeros(100_000, np.float32)
    index, weights = zipf(rng, counts.size, 4_000_000, exponent), numbers(rng, 4_000_000, "float32")
    compulsory = index.nbytes + weights.nbytes + 2 * counts.nbytes
    return job("scatter", (counts, 0, index, weights, "add"), compulsory)


def padded(rng, name, negative):
    """A dense call on the last axis, where the vector unit's share of the time is largest."""
    data, index = numbers(rng, (1000, 256), "float16"), rng.integers(0, 256, (1000, 1024), "int32")
    if negative != "raise":
        index[rng.random(index.shape) < 0.3] -= 256
    other = numbers(rng, index.shape, "float16")
    arguments = (data, index, 1) if name == "gather" else (data, 1, index, other)
    compulsory = index.nbytes + other.nbytes + data.nbytes * (1 if name == "gather" else 2)
    return job(name, arguments, compulsory, negative=negative)


def case(name, family, make, *arguments, small=False):
    def prepare():
        return make(np.random.default_rng(0), *arguments)

    return Case(name, family, prepare, small)


CASES = [
    case("look-up-256B", "rows", look_up, 32_768, 128, small=True),
    case("look-up-4KiB", "rows", look_up, 4096, 2048),
    case("cache-write-256B", "rows", cache_write, 32_768, 128, small=True),
    case("cache-write-2KiB", "rows", cache_write, 8192, 1024),
    case("messages-256B", "rows", messages, 400_000, 64, 0),
    case("messages-512B", "rows", messages, 200_000, 128, 0),
    case("messages-512B-power-law", "rows", messages, 200_000, 128, 0.6),
    case("messages-512B-hub", "rows", messages, 200_000, 128, 1),
    case("histogram-uniform", "histogram", histogram, 0),
    case("histogram-zipf", "histogram", histogram, 1.1),
    *(
        case(f"negative-{name}-{negative}", "negative", padded, name, negative, small=True)
        for name in ("gather", "scatter")
        for negative in ("raise", "wrap", "skip")
    ),
]
