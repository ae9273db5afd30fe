"""Running statistics that merge across batches, workers and devices."""

import math
from typing import Any, NoReturn

import numpy as np

from aclnn_ops._binding.dtypes import FLOAT32, FLOAT64, native
from aclnn_ops._binding.families import STATISTICS
from aclnn_ops._binding.operators import AXES, IN, OUT
from aclnn_ops._calls.function import Function
from aclnn_ops._calls.run import run
from aclnn_ops._calls.vendor import statistics
from aclnn_ops._operators.arguments import (
    DEFAULT_CORRECTION,
    as_array,
    as_correction,
    as_dims,
    as_eps,
    pick,
)
from aclnn_ops._operators.numbers import round_numbers
from aclnn_ops._operators.reductions import Dims, check_statistic, declare_std_mean, reduction
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.checks import as_integer
from aclnn_ops._runtime.device import Device
from aclnn_ops._runtime.host import NumpyArray
from aclnn_ops._runtime.stream import Stream

# The results are the std, the mean and, unless that is float64, what rounding took from it.
_IN_FLOAT64 = declare_std_mean("Moments.of")
_WITH_RESIDUAL = Function(
    "Moments.of",
    lambda name, x, dims, dtype: check_statistic(name, x, dtype),
    statistics.moments,
    STATISTICS,
    "aclnnOpsMoments",
    "x dims std mean residual",
    "STATISTICS",
    x=IN,
    std=OUT,
    mean=OUT,
    residual=OUT,
    dims=AXES,
)


def _frozen(values: Any) -> NumpyArray:
    """Return a copy that, since it lies in bytes, cannot be made writable again."""
    return np.ndarray(values.shape, np.float64, values.tobytes())


class Moments:
    """The count, mean and spread of the data seen so far: an immutable value, in float64.

    `of` measures a batch. ``a + b`` and ``sum(...)`` merge batches in any grouping, within the
    precision rule of float32, and an empty batch changes nothing. A pickle is a call of this
    constructor, so later versions will load it.

    Parameters
    ----------
    count : int
        The number of elements behind each mean.
    mean, squares : array_like
        Of one shape. ``squares`` is ``sum((x - mean)**2)``.

    Examples
    --------
    >>> batches = np.float32([[1, 10], [3, 10]]), np.float32([[5, 10]])
    >>> total = sum(aclnn_ops.Moments.of(batch, dim=0) for batch in batches)
    >>> total.count, total.mean, total.std()
    (3, array([ 3., 10.]), array([2., 0.]))
    """

    __slots__ = ("count", "mean", "squares")
    __array_ufunc__ = None  # An array plus Moments is an error, not an array of objects.

    count: int
    mean: NumpyArray
    squares: NumpyArray

    def __new__(cls, count: int, mean: Any, squares: Any) -> "Moments":
        count = as_integer(count, "Moments: count")
        if count < 0:
            raise ValueError(f"Moments: count is {count}; it must be 0 or more")
        mean = round_numbers(mean, FLOAT64, "Moments: mean")
        squares = round_numbers(squares, FLOAT64, "Moments: squares")
        if mean.shape != squares.shape:
            raise ValueError(
                f"Moments: mean has shape {mean.shape}, but squares has shape {squares.shape}"
            )
        if (squares < 0).any():
            raise ValueError(f"Moments: squares holds {np.nanmin(squares)}; it must be 0 or more")
        return cls._from_float64(count, mean, squares)

    @classmethod
    def _from_float64(cls, count: int, mean: Any, squares: Any) -> "Moments":
        if not count:
            mean, squares = np.full(mean.shape, np.nan), np.zeros(mean.shape)
        self = object.__new__(cls)
        object.__setattr__(self, "count", count)
        object.__setattr__(self, "mean", _frozen(mean))
        object.__setattr__(self, "squares", _frozen(squares))
        return self

    @classmethod
    def of(
        cls,
        x: Any,
        dim: Dims = None,
        *,
        device: str | Device | None = None,
        stream: Stream | None = None,
        axis: Dims = None,
    ) -> "Moments":
        """Measure a batch on its device, in one pass, and wait for the result.

        ``x``, ``dim`` and the rest are as in `std_mean_correction`. The reduced axes are dropped.
        """
        name = "Moments.of"
        dims = as_dims(pick(f"{name}: dim", dim, dim is not None, axis=axis), name)
        x = as_array(x, f"{name}: x")
        axes, shape = reduction(name, x.shape, dims, False)
        if native(x.dtype) == FLOAT64:
            results = run(_IN_FLOAT64, (x,), (axes, 0, False), shape, FLOAT64, None, device, stream)
        else:
            results = run(_WITH_RESIDUAL, (x,), (axes,), shape, FLOAT32, None, device, stream)
        std, mean, *residual = [
            (array.numpy() if isinstance(array, DeviceArray) else array).astype(np.float64)
            for array in results
        ]
        count = math.prod(x.shape if dims is None else [x.shape[i] for i in dims])
        if residual:
            np.add(mean, residual[0], out=mean, where=np.isfinite(mean))
        with np.errstate(all="ignore"):
            return cls._from_float64(count, mean, std * std * count)

    def var(self, correction: int = DEFAULT_CORRECTION, *, ddof: int | None = None) -> NumpyArray:
        """Return ``squares / (count - correction)``.

        As in `std_mean_correction`, it is 0 if ``correction >= count > 0``, and NaN without data.
        """
        freedom = self.count - as_correction(correction, ddof, "Moments")
        with np.errstate(all="ignore"):
            if freedom > 0:
                return np.asarray(self.squares / freedom)
            return np.asarray(self.squares * (0 if self.count else np.nan))

    def std(self, correction: int = DEFAULT_CORRECTION, *, ddof: int | None = None) -> NumpyArray:
        """Return the square root of `var`."""
        return np.asarray(np.sqrt(self.var(correction, ddof=ddof)))

    def invstd(self, eps: float = 1e-5) -> NumpyArray:
        """Return ``1 / sqrt(var + eps)``, with the population's var, like `batch_norm_stats`."""
        eps = as_eps(eps, "Moments.invstd")
        with np.errstate(all="ignore"):
            return np.asarray(1 / np.sqrt(self.var(0) + eps))

    def __add__(self, other: "Moments") -> "Moments":
        if not isinstance(other, Moments):
            return NotImplemented
        # Moments(0, 0, 0) can start a sum of any shape.
        shapes = {m.mean.shape for m in (self, other) if m.count or m.mean.ndim}
        if len(shapes) > 1:
            raise ValueError(
                f"Moments: cannot merge the shapes {self.mean.shape} and {other.mean.shape}; "
                "measure every batch along the same dims"
            )
        if not (self.count and other.count):
            return max(self, other, key=lambda m: (m.count, m.mean.ndim))
        # Stepping from the larger batch keeps a constant exact, and rounds least.
        large, small = (self, other) if self.count >= other.count else (other, self)
        count = large.count + small.count
        share = small.count / count
        with np.errstate(all="ignore"):
            step = small.mean - large.mean
            mean = large.mean + step * share
            if not np.isfinite(step).all():  # inf and NaN combine as in a plain sum.
                weighted = large.mean * (1 - share) + small.mean * share
                mean = np.where(np.isfinite(step), mean, weighted)
            squares = large.squares + small.squares + step * step * (share * large.count)
        return self._from_float64(count, mean, squares)

    def __radd__(self, other: int) -> "Moments":
        """Take the 0 that `sum` starts with."""
        return self if type(other) is int and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Moments):
            return NotImplemented
        return (
            self.count == other.count
            and np.array_equal(self.mean, other.mean, equal_nan=True)
            and np.array_equal(self.squares, other.squares, equal_nan=True)
        )

    def __hash__(self) -> int:
        return hash((self.count, self.mean.shape))

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("Moments cannot be changed; add another to it, or make a new one")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.count, self.mean, self.squares)

    def __repr__(self) -> str:
        return f"Moments(count={self.count}, mean={self.mean!r}, squares={self.squares!r})"


Moments.__module__ = "aclnn_ops"  # Pickles name it there.
