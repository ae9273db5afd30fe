"""Valid calls of the operators, with their right answers, for tests that use Hypothesis.

Use them to test your own kernel, or your own code around ours:

>>> from hypothesis import given
>>> from aclnn_ops import testing
>>> @given(testing.calls("scatter", reduce="add", dtypes=["float16"], max_size=1000))
... def test_scatter_add(call):
...     call.check(aclnn_ops.scatter(*call.args, **call.kwargs))
>>> test_scatter_add()

Only `calls` needs Hypothesis.
"""

import importlib.util
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from aclnn_ops.testing._call import Call

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

__all__ = ["Call", "calls"]


def calls(
    operator: str,
    *,
    dtypes: Iterable[Any] | None = None,
    max_size: int = 60_000,
    any_order: bool = False,
    **options: Any,
) -> "SearchStrategy[Call]":
    """Return a Hypothesis strategy of valid calls of an operator.

    The operands are NumPy arrays of rank 1 to 8, with sizes around the widths of vectors and
    blocks. They may be empty, strided, reversed, broadcast, unaligned or byte-swapped, and hold
    large means, constants, inf, NaN and duplicate indices.

    Parameters
    ----------
    operator : str
        The name of one of our operators, such as ``"scatter"``.
    dtypes : list of dtypes, optional
        What the data may be. By default, all that every device takes; so float64 arithmetic,
        which only ``cpu`` has, must be asked for.
    max_size : int
        Roughly the most elements that an operand has.
    any_order : bool
        Draw only scatters whose result is the same in whatever order duplicates are applied. Use
        it for a kernel that does not keep index order, such as CANN's own.
    **options
        Those of the operator's own options that should not be drawn freely. Each is a value or a
        strategy: ``reduce="add"``, ``dim=0``, ``negative=st.sampled_from(["raise", "skip"])``.
    """
    if importlib.util.find_spec("hypothesis") is None:
        raise ImportError("testing.calls needs Hypothesis; run `pip install hypothesis`")
    from aclnn_ops.testing._strategy import strategy_of_calls

    return strategy_of_calls(operator, dtypes, max_size, any_order, options)
