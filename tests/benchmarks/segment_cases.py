"""Bags, graphs and ragged sequences, for `make bench` and `make bench-sim`."""

from dataclasses import dataclass

import numpy as np

import aclnn_ops
from aclnn_ops import _reference


def bags(shortest, longest):
    def lengths(rng, members):
        return rng.integers(shortest, longest + 1, 2 * members // (shortest + longest))

    return lengths


def power_law(rng, members):
    """Return the degrees of a graph with ten edges to a node, whose k-th largest falls as 1 / k."""
    shares = 1 / rng.permutation(np.arange(1, members // 10 + 1))
    return rng.multinomial(members, shares / shares.sum())


def one_hub(rng, members):
    """Return bags of which one holds nine rows in ten."""
    lengths = bags(0, 20)(rng, members // 10)
    lengths[len(lengths) // 3] = members - members // 10
    return lengths


@dataclass(frozen=True)
class Segments:
    name: str
    table_rows: int  # 0 if there is no index.
    width: int
    members: int  # Roughly.
    lengths: object
    dtype: str = "float32"

    def describe(self):
        return f"{self.members:,} rows of ({self.table_rows}, {self.width})"

    def operands(self):
        """Return the table, the offsets, the index and weights."""
        rng = np.random.default_rng(0)
        offsets = np.concatenate([[0], self.lengths(rng, self.members).cumsum()])
        x = np.empty((self.table_rows or offsets[-1], self.width), self.dtype)
        # Drawing a large table would take longer than timing it.
        noise, flat = rng.standard_normal(1_000_003, np.float32).astype(self.dtype), x.reshape(-1)
        for start in range(0, flat.size, noise.size):
            flat[start : start + noise.size] = noise[: flat.size - start]
        index = rng.integers(0, self.table_rows, offsets[-1]) if self.table_rows else None
        return x, offsets, index, rng.random(offsets[-1], np.float32)


def call(library, work, x, offsets, index, weights, **options):
    """Do "sum", "weighted", "mean", "amax" or "std_mean" with aclnn_ops or its references."""
    if work == "std_mean":
        return library.segment_std_mean(x, offsets, index=index, **options)
    if work == "weighted":
        return library.segment_reduce(x, offsets, index=index, weights=weights, **options)
    return library.segment_reduce(x, offsets, work, index=index, **options)


def run(work, operands, **options):
    return call(aclnn_ops, work, *operands, **options)


def check(work, operands, result, elements=2**18):
    """Compare runs of segments at both ends and around the longest with the reference.

    The reference would need gigabytes for all of them, so a long run is checked on fewer columns.
    """
    x, offsets, index, weights = operands
    segments = len(offsets) - 1
    count = min(max(elements * segments // (offsets[-1] * x.shape[1]), 3), segments)
    longest = int(np.diff(offsets).argmax())
    for first in {0, min(max(longest - 1, 0), segments - count), segments - count}:
        members = slice(offsets[first], offsets[first + count])
        step = max((members.stop - members.start) * x.shape[1] // (4 * elements), 1)
        rows = x[:, ::step][members if index is None else index[members]]
        bounds = offsets[first : first + count + 1] - offsets[first]
        expected = call(_reference, work, rows, bounds, None, weights[members])
        part = np.asarray(result)[..., first : first + count, ::step]
        _reference.check(part, expected)
