"""Finds the function that draws an operator's calls, and makes a strategy of it."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from hypothesis import strategies as st

from aclnn_ops import _reference
from aclnn_ops._binding.dtypes import as_dtype
from aclnn_ops.testing import _indexing, _normalize, _segments, _statistics
from aclnn_ops.testing._call import Call
from aclnn_ops.testing._draw import Draw

_OPERATORS: dict[str, Callable[[Draw], Call]] = {
    "std_mean_correction": _statistics.std_mean_correction,
    "batch_norm_stats": _statistics.batch_norm_stats,
    "reduce_std_with_mean": _statistics.reduce_std_with_mean,
    "normalize": _normalize.normalize,
    "standardize": _normalize.standardize,
    "gather": _indexing.gather,
    "gather_slices": _indexing.gather_slices,
    "scatter": _indexing.scatter,
    "scatter_slices": _indexing.scatter_slices,
    "segment_reduce": _segments.segment_reduce,
    "segment_std_mean": _segments.segment_std_mean,
}


def _check_options(operator: str, options: dict[str, Any]) -> None:
    parameters = inspect.signature(getattr(_reference, operator)).parameters.values()
    known = [p.name for p in parameters if p.default is not p.empty or p.name == "dim"]
    for name in options:
        if name not in known:
            raise TypeError(
                f"calls: {operator} has no option {name!r}; give dtypes, max_size, any_order "
                f"or any of {', '.join(known)}"
            )


def strategy_of_calls(
    operator: str,
    dtypes: Iterable[Any] | None,
    max_size: int,
    any_order: bool,
    options: dict[str, Any],
) -> st.SearchStrategy[Call]:
    if not isinstance(operator, str) or operator not in _OPERATORS:
        raise ValueError(f"calls: operator is {operator!r}; it must be one of {list(_OPERATORS)}")
    _check_options(operator, options)
    if not isinstance(max_size, int) or max_size < 1:
        raise ValueError(f"calls: max_size is {max_size!r}; it must be an integer, 1 or more")
    if isinstance(dtypes, str) or not isinstance(dtypes, Iterable | None):
        raise TypeError(f"calls: dtypes is {dtypes!r}; it must be a list of dtypes")
    wanted = None if dtypes is None else [as_dtype(dtype, "calls: dtypes") for dtype in dtypes]

    @st.composite
    def calls(draw: st.DrawFn) -> Call:
        return _OPERATORS[operator](Draw(draw, wanted, max_size, any_order, options))

    return calls()
