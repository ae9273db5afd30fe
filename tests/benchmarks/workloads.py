"""The 60 workloads for accuracy and speed. The gather and scatter shapes are those of CANN's
cann-bench, level 2.

Data is uniform over `values`, and indices over the whole axis, duplicates included. Bounds of
"inf" or "nan" mix those special values with ordinary ones.
"""

import json
import math
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import aclnn_ops
from aclnn_ops import _reference
from aclnn_ops._binding.dtypes import as_dtype


def uniform(rng, shape, dtype, bounds):
    dtype = as_dtype(dtype)
    low, high = bounds
    if dtype.kind in "iu":
        return rng.integers(low, high, shape, dtype, endpoint=True)
    values = rng.random(shape, np.float32)
    if isinstance(low, str):
        values = np.where(values < 0.1, float(low), np.where(values > 0.9, float(high), values))
    else:
        values *= high - low
        values += low
    return values.astype(dtype, copy=False)


@dataclass(frozen=True)
class Workload:
    name: str
    op: str
    shape: tuple
    dtype: str
    values: tuple = (-2, 6)
    dim: object = None
    index_shape: tuple = ()
    index_dtype: str = "int64"
    reduce: object = None
    update_values: tuple = (-2, 6)

    @property
    def family(self):
        return self.op if self.op in ("gather", "scatter") else "statistics"

    @property
    def elements(self):
        """The size of its largest operand."""
        return max(math.prod(self.shape), math.prod(self.index_shape))

    def describe(self):
        """Return the types, shapes and options, for a table's cell."""
        parts = [f"{self.dtype} {self.shape}"]
        parts += [f"dim {self.dim}"] * (self.dim is not None)
        parts += [f"{self.index_dtype} index {self.index_shape}"] * bool(self.index_shape)
        return ", ".join(parts + [self.reduce] * bool(self.reduce))

    def arguments(self):
        """Return fresh positional arguments for the operator; they are the same every time."""
        rng = np.random.default_rng(zlib.crc32(self.name.encode()))
        x = uniform(rng, self.shape, self.dtype, self.values)
        if self.family == "statistics":
            return (x,) if self.op == "batch_norm_stats" else (x, self.dim)
        index = rng.integers(0, self.shape[self.dim], self.index_shape, self.index_dtype)
        if self.op == "gather":
            return x, index, self.dim
        updates = uniform(rng, self.index_shape, self.dtype, self.update_values)
        return x, self.dim, index, updates, self.reduce

    def run(self, arguments, **options):
        return getattr(aclnn_ops, self.op)(*arguments, **options)

    def check(self, result, arguments):
        """Return the largest error; raise AssertionError if the precision rule is broken."""
        return _reference.check(result, getattr(_reference, self.op)(*arguments))


def _read(line):
    fields = json.loads(line)
    return Workload(**{k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()})


WORKLOADS = [_read(line) for line in Path(__file__).with_suffix(".jsonl").read_text().splitlines()]
