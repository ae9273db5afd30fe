"""What an index may hold, and the error when it does not."""

import math
import numbers
from typing import Any, Literal, NamedTuple

import numpy as np

from aclnn_ops._binding.layout import Layout, Shape
from aclnn_ops._binding.operators import RAISE, SKIP, WRAP
from aclnn_ops._errors import BadIndexError
from aclnn_ops._operators.arguments import Array, as_array
from aclnn_ops._runtime.host import NumpyArray

Negative = Literal["raise", "wrap", "skip"]

NEGATIVES = {"raise": RAISE, "wrap": WRAP, "skip": SKIP}


def as_negative(negative: Any, index: Array | None, name: str) -> int:
    try:
        code = NEGATIVES[negative]
    except (KeyError, TypeError):
        known = ", ".join(map(repr, NEGATIVES))
        raise ValueError(f"{name}: negative is {negative!r}; it must be one of {known}") from None
    # A kernel sees uint64 as int64, and must not take a huge value for a negative one.
    return RAISE if index is None or index.dtype.kind == "u" else code


def as_index(value: Any, subject: str, data: Array, dim: int) -> Array:
    """Return an index into `data` along `dim` as an array. Its values are checked later."""
    index = as_array(value, subject)
    if isinstance(value, list | tuple | range | int) and index.dtype.kind in "fO":
        # NumPy finds no integer type for an empty list, nor for ints beyond 64 bits.
        exact = np.array(value, dtype=object)
        if all(isinstance(item, numbers.Integral) for item in exact.flat):
            for position, item in np.ndenumerate(exact):
                if not -(2**63) <= item < 2**63:
                    size = data.shape[dim] if -data.ndim <= dim < data.ndim else 0
                    message = f"{subject} holds {item} at {position}, beyond any size"
                    raise BadIndexError(message, int(item), position, size)
            return exact.astype(np.int64)
    return index


def without_repeats(array: NumpyArray) -> NumpyArray:
    """Return a view in which each broadcast axis has a size of 1, so that a search is quick."""
    if 0 not in array.strides:
        return array
    return array[tuple(slice(None if stride else 1) for stride in array.strides)]


class IndexRange(NamedTuple):
    """The values that an index may hold. `IndexRange.of` makes one."""

    name: str
    layout: Layout  # As the caller gave it.
    dim: int
    size: int
    negative: int

    @classmethod
    def of(cls, name: str, index: Layout, dim: int, size: int, negative: int) -> "IndexRange":
        if index.dtype.kind not in "iu":
            raise TypeError(
                f"{name}: the index has dtype {index.dtype}; cast it to an integer type"
            )
        return cls(name, index, dim, size, negative)

    @property
    def lowest(self) -> float:
        return 0 if self.negative == RAISE else -self.size if self.negative == WRAP else -math.inf

    def is_bad(self, index: NumpyArray) -> NumpyArray:
        return (index >= self.size) | (index < self.lowest)

    def find_bad(self, index: NumpyArray) -> int | None:
        stored = without_repeats(index)
        # On a short index, argmax takes a fifth of the time of max.
        if not stored.size or (
            stored.item(stored.argmax()) < self.size and stored.item(stored.argmin()) >= self.lowest
        ):
            return None
        position = 0
        where = np.unravel_index(self.is_bad(stored).argmax(), stored.shape)
        for coordinate, size in zip(where, index.shape, strict=True):
            position = position * size + int(coordinate)
        return position

    def explain(self, position: int, value: int) -> BadIndexError:
        """Describe a bad value, from its position in C order."""
        where: Shape = tuple(map(int, np.unravel_index(position, self.layout.shape)))
        value = value % 2**64 if self.layout.dtype.kind == "u" else value
        lowest = -self.size if self.negative == WRAP else 0
        hint = ""
        if value < 0 and self.negative == RAISE:
            hint = "; negative indices do not wrap unless negative='wrap'"
        message = (
            f"{self.name}: index {value} at position {where} is outside [{lowest}, {self.size}), "
            f"as dim {self.dim} has size {self.size}{hint}"
        )
        return BadIndexError(message, value, where, self.size)
