"""What a public function tells the layers below about itself."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from aclnn_ops._binding.core import VISIT_BITS
from aclnn_ops._binding.layout import Layout, Shape
from aclnn_ops._binding.operators import INDEX, OUT, OUT_OR_SELF, TARGET, Operator, Role
from aclnn_ops._errors import BadIndexError
from aclnn_ops._runtime.host import NumpyArray


class Allowed(Protocol):
    """The values that an index, or a list of offsets, may hold."""

    @property
    def layout(self) -> Layout: ...

    def find_bad(self, index: NumpyArray) -> int | None:
        """Return the position, in C order, of the first value that is not allowed."""

    def explain(self, position: int, value: int) -> BadIndexError: ...


class Needs(NamedTuple):
    """What staging must know of a call that has passed its check."""

    float64: bool = False
    # By operand, in the order in which a kernel counts their positions.
    indices: dict[int, Allowed] = {}  # noqa: RUF012
    # The operands that the kernel takes only in C order, and the shape to repeat each to.
    dense: dict[int, Shape] = {}  # noqa: RUF012
    # The operands that our Ascend kernels take with any strides, as they do a target in place.
    views: tuple[int, ...] = ()
    only_moves: bool = False  # It does no arithmetic, so any chip has its types.
    feature: str = ""  # What else in `chips` it needs of CANN's operators.
    # If there is nothing for a kernel to visit: fills the outs. It gets the place and the operands.
    without_kernel: Callable[..., None] | None = None
    # If the kernel may be unable to work in place: copies its result over the first operand.
    write_back: Callable[..., None] | None = None
    # If it hits few rows of a large table: runs the call on those, for a table that is byte-swapped
    # or unaligned. It gets a function that runs the call, the operands and the outs.
    on_few_rows: Callable[..., Sequence[Any]] | None = None


class Kernel(Operator):
    """An operator of ours."""

    def __init__(
        self, family: str, entry: str, parameters: str, form: str = "AS_IS", /, **roles: Role
    ) -> None:
        super().__init__(entry, parameters, form, **roles)
        self.family = family


class Function(Kernel):
    """An operator of ours, as one public function uses it.

    `check` states the function's rules in words, and so runs only where the core has refused, or
    CANN's own operators are to do the work. It gets the name, each input's Layout or None, the
    options and the results' dtype. `compose` does that work: see `vendor`.
    """

    def __init__(
        self,
        name: str,
        check: Callable[..., Needs],
        compose: Callable[..., None],
        family: str,
        entry: str,
        parameters: str,
        form: str = "PLAIN",
        /,
        **roles: Role,
    ) -> None:
        super().__init__(family, entry, parameters, form, **roles)
        self.name, self.check, self.compose = name, check, compose
        self.index_positions = [i for i, role in enumerate(self.operand_roles) if role is INDEX]
        # A None for each result.
        self.no_outs = tuple(
            [None for role in roles.values() if role in (OUT, OUT_OR_SELF, TARGET)]
        )

    def explain(
        self, operands: Sequence[Any], options: list[int], at: int, value: int
    ) -> Exception:
        needs = self.check(self.name, *operands[: -len(self.no_outs)], *options, operands[-1].dtype)
        for allowed in needs.indices.values():
            if at < allowed.layout.size:
                return allowed.explain(at, value)
            at -= allowed.layout.size
        return RuntimeError(f"{self.name}: the report of its index has been overwritten")


class RefusedError(Exception):
    """This device cannot do the call. Under the automatic choice, cpu gets it instead.

    Its argument is the error to raise otherwise.
    """


def check_visits(name: str, count: int) -> None:
    """Refuse a call that would take for ever, as a broadcast array easily can."""
    if count >> VISIT_BITS:
        raise ValueError(
            f"{name}: the call would visit {count} elements; split it below 2**{VISIT_BITS}"
        )
