"""What an operator says about one call: an entry point, and arguments that each have a role.

A call's operands are numbered in the order in which they go to `runner.run`. Everything else, such
as uploads, copies, ordering and late errors, follows from the roles.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from aclnn_ops._binding.dtypes import DType
from aclnn_ops._binding.layout import Layout, Shape
from aclnn_ops._errors import BadIndexError
from aclnn_ops._runtime.faults import Explain
from aclnn_ops._runtime.host import NumpyArray

MAX_VISITS = 1 << 40

FindBad = Callable[[NumpyArray], BadIndexError | None]  # Checks an index on the host.
# Runs the same operator again, on other operands and outs.
Rerun = Callable[[tuple[Any, ...], Any], Sequence[Any]]
Detour = Callable[[Rerun, Sequence[Any], Any], Sequence[Any]]
AnyRole = TypeVar("AnyRole", bound="Role")


class Number(NamedTuple):
    """An operand that is one number. It goes by value, so another number is the same program."""

    bits: int
    dtype: DType


class Role:
    """An array argument. `reshaped` and `repeated` say how the kernel sees it, and chain."""

    views: tuple[tuple[bool, Shape], ...] = ()  # Whether it is a reshape, and the new shape.
    is_sparse = False

    def __init__(self, operand: int) -> None:
        self.operand = operand

    def reshaped(self: AnyRole, shape: Shape) -> AnyRole:
        self.views += ((True, shape),)
        return self

    def repeated(self: AnyRole, shape: Shape) -> AnyRole:
        """Repeat axes of size 1, with strides of 0."""
        self.views += ((False, shape),)
        return self


class In(Role):
    """An array that is read. All of it, unless `is_sparse` says that an index picks from it."""

    def __init__(self, operand: int, *, is_sparse: bool = False) -> None:
        self.operand = operand
        self.is_sparse = is_sparse


class Index(Role):
    """Integers that must be in range. Of whatever type, the kernel gets int32 or int64."""

    def __init__(self, operand: int, find_bad: FindBad) -> None:
        self.operand = operand
        self.find_bad = find_bad


class Out(Role):
    """A result, by its number. All of it is written.

    If `out=` is the very operand that `may_alias` names, the kernel works in place. With `updates`
    it then keeps what it does not hit, and writes nothing at all after a bad index. With
    `only_on_host`, other devices have no kernel that works in place.
    """

    def __init__(
        self,
        result: int,
        may_alias: int | None = None,
        *,
        updates: bool = False,
        only_on_host: bool = False,
    ) -> None:
        self.operand = result
        self.may_alias = may_alias
        self.updates = updates
        self.only_on_host = only_on_host


class Value(NamedTuple):
    """An operand that is a `Number`. Ours take it as the scalar named `value`."""

    operand: int


class AsIs(NamedTuple):
    """A device array of an operator that we know only by its prototype. It is never copied."""

    operand: int
    is_read: bool
    is_written: bool


class Call(NamedTuple):
    entry: str  # The aclnn operator.
    # Stage one's, in order. Beside the roles: None, numbers, tuples of ints, and Scalars.
    arguments: dict[str, Any]
    results: tuple[Layout, ...]  # Dense.
    # With an Index: explains the kernel's report. None if no kernel would look at the index.
    explain: Explain | None = None
    needs_float64: bool = False
    # Takes the place of launching `entry`. It gets the Lowering and the staged arguments.
    lower: Callable[[Any, dict[str, Any]], None] | None = None
    # Takes the place of the whole program if the first two operands are NumPy arrays, and the
    # first is byte-swapped or unaligned.
    detour: Detour | None = None


def check_visits(name: str, count: int) -> None:
    """Refuse a call that would take for ever, as a broadcast array easily can."""
    if count >= MAX_VISITS:
        raise ValueError(f"{name}: the call would visit {count} elements; split it below 2**40")
