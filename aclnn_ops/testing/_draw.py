"""Draws the parts of one call."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from hypothesis import strategies as st

from aclnn_ops._binding.dtypes import DType
from aclnn_ops._reference.precision import Array
from aclnn_ops.testing import _arrays
from aclnn_ops.testing._arrays import FLOAT64, FLOATS, INDEX_TYPES, NUMBERS, Shape

T = TypeVar("T")


class Draw:
    """Hypothesis's `draw`, kept within what the caller of `calls` asked for."""

    def __init__(
        self,
        draw: st.DrawFn,
        dtypes: list[DType] | None,
        max_size: int,
        any_order: bool,
        options: dict[str, Any],
    ) -> None:
        self._draw, self._dtypes = draw, dtypes
        self.max_size, self.any_order = max_size, any_order
        self.fixed = {
            name: draw(value) if isinstance(value, st.SearchStrategy) else value
            for name, value in options.items()
        }

    def __call__(self, strategy: st.SearchStrategy[T]) -> T:
        return self._draw(strategy)

    def one_of(self, choices: Sequence[T]) -> T:
        return self(st.sampled_from(choices))

    def option(self, name: str, choices: Sequence[Any] | st.SearchStrategy[Any]) -> Any:
        """Return the caller's value for an option, or else one of the choices."""
        if name in self.fixed:
            return self.fixed[name]
        return self(choices) if isinstance(choices, st.SearchStrategy) else self.one_of(choices)

    def allowed(self, dtypes: Sequence[DType]) -> list[DType]:
        """Narrow what every device takes to what the caller wants, who may add float64."""
        if self._dtypes is None:
            return list(dtypes)
        return [d for d in self._dtypes if d in dtypes or (d == FLOAT64 and FLOATS[0] in dtypes)]

    def dtype(self, dtypes: Sequence[DType] = FLOATS) -> DType:
        if not self.allowed(dtypes):
            raise ValueError(
                f"calls: no valid call has dtypes {list(map(str, self._dtypes or []))} and the "
                f"options {self.fixed}; choose among {list(map(str, dtypes))}"
            )
        return self.one_of(self.allowed(dtypes))

    def number_type(self) -> DType:
        """Return a type for the statistics, normalize or the segments: most often a float."""
        return self.dtype(FLOATS + NUMBERS)

    def float_types(self) -> tuple[DType, Any]:
        """Return the data's dtype and the option `dtype`, which widens a half type's results."""
        if self.fixed.get("dtype") is not None:
            result = np.dtype(self.fixed["dtype"])
            return self.dtype(NUMBERS if result == FLOATS[0] else [result]), result
        dtype = self.number_type()
        return dtype, self.option("dtype", [None, FLOATS[0]] if dtype.itemsize == 2 else [None])

    def shape(self, min_rank: int = 1) -> Shape:
        """Return a shape that has the caller's `dim`, if there is one."""
        dims = [] if self.fixed.get("dim") is None else np.ravel(self.fixed["dim"]).tolist()
        needed = max([-1, *dims]) + 1 - min([0, *dims])
        return self(_arrays.shapes(min(max(min_rank, needed), 8), self.max_size))

    def laid_out(self, array: Array) -> Array:
        return self(_arrays.laid_out(array)) if array.ndim else array

    def numbers(self, shape: Shape, dtype: DType) -> Array:
        """Return an operand to compute with, in any layout."""
        return self.laid_out(self(_arrays.numbers(shape, dtype)))

    def bits(self, shape: Shape, dtype: DType) -> Array:
        """Return an operand that is only moved, in any layout."""
        return self.laid_out(_arrays.random_bits(self(_arrays.generators), shape, dtype))

    def index(self, shape: Shape, size: int, negative: str = "raise") -> Array:
        """Return a valid index into an axis of this size, in any layout and integer type."""
        dtype = self.one_of(INDEX_TYPES[:2] * 3 + INDEX_TYPES)
        limits, rng = np.iinfo(dtype), self(_arrays.generators)
        top = max(min(self.one_of([size, size, 3]), size, limits.max), 1)
        bottom = max(-top, limits.min) if negative == "wrap" else 0
        index = np.asarray(rng.integers(bottom, top, shape, dtype))
        if negative == "skip" and limits.min:
            is_padding = rng.random(shape) < self.one_of([0.3, 0.9, 0.01, 1, 0])
            index[is_padding] = self.one_of([-1, -100, limits.min])
        return self.laid_out(index)
