"""Where an array's elements lie, counted from the first of them."""

import functools
import math

import numpy as np

from aclnn_ops._binding.dtypes import DType

Shape = tuple[int, ...]

MAX_RANK = 8


def dense_strides(shape: Shape) -> Shape:
    """Return the strides of C order, in elements."""
    strides: Shape = ()
    step = 1
    for size in shape[::-1]:
        strides = (step, *strides)
        step *= size or 1
    return strides


class Layout:
    """A shape, strides in elements, and a dtype. It never changes; `dense` and `strided` make one.

    Those two return the same object for the same layout while it is in use, so a layout is hashed
    by identity, which makes the look-up of a program cheap.
    """

    __slots__ = ("dtype", "high", "is_dense", "low", "nbytes", "shape", "size", "strides")

    def __init__(self, shape: Shape, strides: Shape | None, dtype: DType) -> None:
        self.shape = shape
        self.strides = dense_strides(shape) if strides is None else strides
        # Dtypes that differ only in metadata are equal, so one call's would reach another's result.
        self.dtype: DType = dtype if dtype.metadata is None else np.dtype(dtype.type)
        self.is_dense = strides is None
        self.size = math.prod(shape)
        self.nbytes = self.size * dtype.itemsize
        self.low, self.high = 0, self.nbytes  # The lowest byte, and the one after the highest.
        if strides is not None:
            reaches = [stride * (size - 1) for size, stride in zip(shape, strides, strict=True)]
            self.low = sum(reach for reach in reaches if reach < 0) * dtype.itemsize
            self.high = (sum(reach for reach in reaches if reach > 0) + 1) * dtype.itemsize

    def __repr__(self) -> str:
        return f"Layout({self.shape}, {self.strides}, {self.dtype})"

    @property
    def has_distinct_elements(self) -> bool:
        """Whether each axis steps over all that the axes with smaller steps cover."""
        covered = 0
        for step, size in sorted(zip(map(abs, self.strides), self.shape, strict=True)):
            if size > 1 and step <= covered:
                return False
            covered += step * max(size - 1, 0)
        return True

    def with_dtype(self, dtype: DType) -> "Layout":
        """Return the same elements as another dtype of their size."""
        return strided(self.shape, self.strides, dtype)

    def repeated(self, shape: Shape) -> "Layout":
        """Return a view in which axes of size 1, and missing leading axes, fill `shape`."""
        if shape == self.shape:
            return self
        strides = [0] * (len(shape) - len(self.shape))
        strides += [0 if n == 1 else s for n, s in zip(self.shape, self.strides, strict=True)]
        return strided(shape, tuple(strides), self.dtype)

    def reshaped(self, shape: Shape) -> "Layout | None":
        """Return a view of the elements in another shape, or None if that takes a copy."""
        if self.is_dense:
            return dense(shape, self.dtype)
        old = [(n, s) for n, s in zip(self.shape, self.strides, strict=True) if n != 1]
        strides = []
        left, step = 1, 0  # Evenly spaced elements that no new axis has taken yet.
        for size in shape[::-1]:
            while left % size:
                count, stride = old.pop()
                if left > 1 and stride != left * step:
                    return None
                left, step = left * count, step if left > 1 else stride
            strides.append(step)
            left, step = left // size, step * size
        return strided(shape, tuple(strides[::-1]), self.dtype)


@functools.lru_cache(4096)
def dense(shape: Shape, dtype: DType) -> Layout:
    """Return the layout of C order."""
    return Layout(shape, None, dtype)


@functools.lru_cache(1024)
def strided(shape: Shape, strides: Shape, dtype: DType) -> Layout:
    """Return any layout. Strides that are never used get the value that they have in C order."""
    plain = dense(shape, dtype)
    if strides == plain.strides or plain.size == 0:
        return plain
    used = tuple(
        [d if n == 1 else s for n, s, d in zip(shape, strides, plain.strides, strict=True)]
    )
    return plain if used == plain.strides else Layout(shape, used, dtype)
