"""Where an array's elements lie, counted from the first of them."""

import math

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
    """A shape, a dtype, and strides in elements, which by default are those of C order."""

    __slots__ = ("dtype", "own_strides", "shape", "size")

    def __init__(self, shape: Shape, dtype: DType, strides: Shape | None = None) -> None:
        self.shape, self.dtype, self.size = shape, dtype, math.prod(shape)
        self.own_strides = None  # Unless they differ from C order's where they are used.
        if strides is not None and self.size and strides != (plain := dense_strides(shape)):
            if 1 in shape:
                axes = zip(shape, strides, plain, strict=True)
                strides = tuple([usual if size == 1 else own for size, own, usual in axes])
            self.own_strides = None if strides == plain else strides

    def __repr__(self) -> str:
        return f"Layout({self.shape}, {self.dtype}, {self.strides})"

    @property
    def is_dense(self) -> bool:
        return self.own_strides is None

    @property
    def strides(self) -> Shape:
        return self.own_strides or dense_strides(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def span(self) -> tuple[int, int]:
        """The lowest byte, and the one after the highest."""
        if self.own_strides is None:
            return 0, self.nbytes
        reaches = [s * (n - 1) for n, s in zip(self.shape, self.own_strides, strict=True)]
        low, high = sum(r for r in reaches if r < 0), sum(r for r in reaches if r > 0) + 1
        return low * self.dtype.itemsize, high * self.dtype.itemsize

    @property
    def has_distinct_elements(self) -> bool:
        """Whether each axis steps over all that the axes with smaller steps cover."""
        covered = 0
        for step, size in sorted(zip(map(abs, self.strides), self.shape, strict=True)):
            if size > 1 and step <= covered:
                return False
            covered += step * max(size - 1, 0)
        return True

    def repeated(self, shape: Shape) -> "Layout":
        """Return a view in which axes of size 1, and missing leading axes, fill `shape`."""
        if shape == self.shape:
            return self
        strides = [0] * (len(shape) - len(self.shape))
        strides += [0 if n == 1 else s for n, s in zip(self.shape, self.strides, strict=True)]
        return Layout(shape, self.dtype, tuple(strides))

    def reshaped(self, shape: Shape) -> "Layout | None":
        """Return a view of the elements in another shape, or None if that takes a copy."""
        if self.is_dense:
            return Layout(shape, self.dtype)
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
        return Layout(shape, self.dtype, tuple(strides[::-1]))
