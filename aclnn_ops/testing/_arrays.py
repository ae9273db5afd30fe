"""Strategies of shapes and arrays.

Hypothesis draws a recipe and a seeded generator fills in the values, so large arrays are quick.
"""

import math
from typing import Any

import ml_dtypes
import numpy as np
from hypothesis import strategies as st

from aclnn_ops._binding.dtypes import DType
from aclnn_ops._reference.precision import Array
from aclnn_ops.testing._layouts import LAYOUTS

Shape = tuple[int, ...]


def _dtypes(*names: Any) -> list[DType]:
    return [np.dtype(name) for name in names]


BFLOAT16, FLOAT64 = _dtypes(ml_dtypes.bfloat16, "f8")
HALVES = _dtypes("f2", BFLOAT16)
FLOATS = _dtypes("f4", *HALVES)
SMALL_INTEGERS = _dtypes("u1", "i1", "i2", "u2")
NUMBERS = FLOATS + SMALL_INTEGERS  # What the statistics, normalize and the segments take.
INTEGERS = _dtypes("i1", "u1", "i2", "i4", "i8")  # Those that can be reduced.
MOVABLE = _dtypes(*FLOATS, *INTEGERS, "f8", "u2", "u4", "u8", "?", "c8")
FLOAT8S = _dtypes(ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2)
INDEX_TYPES = _dtypes("i4", "i8", "i1", "u1", "i2", "u2", "u4", "u8")

# Around vector widths, 32-byte blocks and repeats.
_SIZES = st.one_of(
    st.integers(1, 5),
    st.integers(1, 40),
    st.sampled_from([63, 64, 65, 127, 129, 255, 257, 1000, 4099, 20011]),
)
_MEANS_AND_SPREADS = st.sampled_from([(0, 1), (2, 3), (1000, 1), (-0.01, 1e-3), (7.1, 0)])
_SPECIALS: st.SearchStrategy[list[float]] = st.one_of(
    st.just([]), st.lists(st.sampled_from([np.inf, -np.inf, np.nan, -0.0]), max_size=3)
)
generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@st.composite
def shapes(draw: st.DrawFn, min_rank: int = 1, max_size: int = 60_000) -> Shape:
    shape: list[int] = []
    for _ in range(draw(st.integers(min_rank, max(min_rank, 4)) | st.integers(min_rank, 8))):
        shape.append(min(draw(_SIZES), max(max_size // math.prod(shape), 1)))
    shape = list(draw(st.permutations(shape)))
    if draw(st.integers(0, 19)) == 7:
        shape[draw(st.integers(0, len(shape) - 1))] = 0
    return tuple(shape)


def dims(rank: int) -> st.SearchStrategy[int | Shape | None]:
    one = st.integers(-rank, rank - 1)
    return one | st.lists(one, min_size=1, unique_by=lambda d: d % rank).map(tuple) | st.none()


def random_bits(rng: np.random.Generator, shape: Shape, dtype: DType) -> Array:
    if dtype.kind == "b":
        return np.asarray(rng.integers(0, 2, shape)).astype(dtype)
    return np.frombuffer(rng.bytes(math.prod(shape) * dtype.itemsize), dtype).reshape(shape).copy()


@st.composite
def numbers(draw: st.DrawFn, shape: Shape, dtype: DType) -> Array:
    """Integers of any size, or floats around some mean, now and then with inf and NaN."""
    rng = draw(generators)
    if dtype.kind in "iu":
        return random_bits(rng, shape, dtype)
    mean, spread = draw(_MEANS_AND_SPREADS)
    values = rng.normal(mean, spread, shape)
    for special in draw(_SPECIALS) if values.size else []:
        values.flat[rng.integers(values.size)] = special
    return values.astype(dtype)


@st.composite
def laid_out(draw: st.DrawFn, array: Array) -> Array:
    """The same values somewhere else in memory; or, broadcast, some of them repeated."""
    choice = draw(st.integers(-3, len(LAYOUTS)))
    if choice < len(LAYOUTS):
        return LAYOUTS[max(choice, 0)](array)
    kept = [slice(1) if draw(st.booleans()) else slice(None) for _ in array.shape]
    return np.broadcast_to(array[tuple(kept)], array.shape)
