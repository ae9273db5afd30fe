"""The precision rule: how a result is compared with its reference."""

from typing import Any, NamedTuple

import numpy as np

from aclnn_ops._binding.dtypes import as_dtype

Array = np.ndarray[Any, Any]

# The mean relative error must stay below this, and the largest below ten times this.
TOLERANCES = {"float64": 2.0**-40, "float32": 2.0**-13, "float16": 2.0**-10, "bfloat16": 2.0**-7}


class Expected(NamedTuple):
    """A result's value. With a slack it is in float64; without one it must match exactly."""

    value: Array
    dtype: np.dtype[Any]
    slack: Array | float | None = None
    any_nan: bool = False  # Arithmetic need not keep a NaN's payload.
    any_zero: bool = False  # Nor need amax and amin rank the two zeros.


def cancellation(dtype: np.dtype[Any]) -> float:
    """Return the share of its terms' magnitude that a sum in this dtype may lose if they cancel."""
    return 2.0**-40 if dtype.name == "float64" else 2.0**-20


def result_type(x: Array, dtype: Any) -> np.dtype[Any]:
    """Return the option `dtype`, or by default x's, which is float32 for integers."""
    default = np.dtype("f4") if x.dtype.kind in "iu" else x.dtype.newbyteorder("=")
    return as_dtype(default if dtype is None else dtype)


def _bits(array: Array) -> Array:
    return array.astype(array.dtype.newbyteorder("="), copy=False).view(f"u{array.itemsize}")


def _errors(got: Array, exact: Array, slack: Array | float) -> Array:
    """Return each element's relative error beyond the slack; inf where a special value is wrong."""
    with np.errstate(all="ignore"):
        wide, rounded = got.astype(np.float64), exact.astype(got.dtype).astype(np.float64)
        step = float(np.ones(1, f"u{got.itemsize}").view(got.dtype)[0])  # The least subnormal.
        errors = np.maximum(np.abs(wide - exact) - step - slack, 0) / (np.abs(exact) + 1e-7)
    is_same = (wide == rounded) | (np.isnan(wide) & np.isnan(exact))
    return np.where(np.isfinite(errors), errors, np.where(is_same, 0, np.inf))


def check(got: Any, expected: Any) -> float:
    """Return the largest relative error of a result or a pair; raise if it breaks the rule."""
    if not isinstance(expected, Expected):
        if getattr(got, "ndim", 1) == 0 or len(got) != len(expected):
            raise AssertionError(f"expected {len(expected)} results")
        return max(check(*pair) for pair in zip(got, expected, strict=True))
    value, dtype = expected.value, expected.dtype
    if got.shape != value.shape or got.dtype.newbyteorder("=") != dtype:
        raise AssertionError(f"got {got.dtype} {got.shape}, expected {dtype} {value.shape}")
    if got.size == 0:
        return 0.0
    if expected.slack is None:
        is_wrong = _bits(got) != _bits(value)
        if is_wrong.any() and expected.any_nan:
            with np.errstate(all="ignore"):
                is_wrong &= ~(np.isnan(got) & np.isnan(value))
                is_wrong &= ~(expected.any_zero & (got == value))
        errors, limit = is_wrong, 0.0
        if not is_wrong.any():
            return 0.0
    else:
        errors, limit = _errors(got.astype(dtype), value, expected.slack), TOLERANCES[dtype.name]
        if errors.mean() < limit and errors.max() < 10 * limit:
            return float(errors.max())
    worst = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
    summary = (
        f"mean error {errors.mean():.3g}, limit {limit:.3g}" if limit else f"{errors.sum()} differ"
    )
    raise AssertionError(f"got {got[worst]} at {worst}, expected {value[worst]} ({summary})")
