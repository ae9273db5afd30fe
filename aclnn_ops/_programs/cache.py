"""What the cache of a device holds for each call: its description, and its programs."""

from collections.abc import Callable, Sequence
from typing import Any

from numpy import ndarray

from aclnn_ops._binding.dtypes import UINT8, native
from aclnn_ops._binding.layout import Layout, dense
from aclnn_ops._programs import vendor
from aclnn_ops._programs.call import AsIs, Call
from aclnn_ops._programs.lowering import Lowering
from aclnn_ops._programs.program import OVERLAP, SAME, Operand, Program, RefusedError, target_of
from aclnn_ops._runtime import host
from aclnn_ops._runtime.array import DeviceArray, check_out
from aclnn_ops._runtime.device_books import DeviceBooks

_MAX_PROGRAMS = 8  # For each call.

# It gets the function's name, each operand's Layout (for a Number its dtype, and for None None),
# and the options. It checks them, and may depend on nothing else.
Describe = Callable[..., Call]


class CachedCall:
    """A described call, and its program for each way in which its arrays have shared memory."""

    __slots__ = ("_arguments", "call", "detour", "pairs", "programs")

    def __init__(
        self,
        name: str,
        describe: Describe,
        options: tuple[Any, ...],
        values: list[Any],
        count: int,
        books: DeviceBooks,
        capturing: bool,
    ) -> None:
        known = [_read_operand(value, books.is_host) for value in values]
        operands, outs = known[:count], known[count:]
        layouts = [operand.layout if type(operand) is Operand else operand for operand in operands]
        self.call = call = describe(name, *layouts, *options)
        written = []
        if outs:
            check_outs(name, call, values[count:])
            written = list(range(count, len(values)))
        elif not call.results:
            written = [
                r.operand for r in call.arguments.values() if type(r) is AsIs and r.is_written
            ]
        self._arguments = name, target_of(books, capturing), operands, outs
        self.pairs = _pairs_that_may_overlap(known, written) if written else ()
        self.programs: dict[int, Program] = {}  # By two bits for each pair.
        is_taken = call.detour is not None and not capturing and _is_awkward(*values[:2])
        self.detour = call.detour if is_taken else None

    def lower(self, books: DeviceBooks, code: int) -> Program:
        name, target, operands, outs = self._arguments
        sharing = {}
        for position, pair in enumerate(self.pairs):
            if how := code >> 2 * position & 3:
                sharing[pair[:2]] = how
        lowering = Lowering(name, self.call, books, target, operands, outs, sharing)
        try:
            (self.call.lower or launch_entry)(lowering, lowering.stage_arguments())
            program = lowering.finish(len(operands) + len(outs))
        except RefusedError as refused:
            program = Program(is_immediate=True)
            program.refusal = refused.args
        if len(self.programs) >= _MAX_PROGRAMS:
            self.programs = {}
        self.programs[code] = program
        return program


def launch_entry(lowering: Lowering, staged: dict[str, Any]) -> None:
    """Add a call's own operator to its program, or whatever CANN's operators need in its place."""
    if not lowering.target.our_kernels:
        vendor.lower(lowering, staged)
    elif lowering.call.results[0].size:
        lowering.launch_main(*staged.values())


def _is_awkward(table: Any, index: Any) -> bool:
    return type(table) is ndarray and type(index) is ndarray and host.layout_of(table) is None


def _read_operand(value: Any, is_host: bool) -> Any:
    if type(value) is DeviceArray:
        return Operand(value._layout, True, True)
    if type(value) is not ndarray:
        return None if value is None else value.dtype
    if is_host and (layout := host.layout_of(value)) is not None:
        return Operand(layout, False, True)
    return Operand(dense(value.shape, native(value.dtype)), False, False)


def _pairs_that_may_overlap(known: list[Any], written: list[int]) -> list[tuple[Any, ...]]:
    """Return, for each pair, its slots, the distances between which it overlaps, and its codes."""
    layouts = {
        slot: operand.layout
        for slot, operand in enumerate(known)
        if type(operand) is Operand and operand.is_usable and operand.layout.size
    }
    pairs: list[tuple[Any, ...]] = []
    for slot, a in layouts.items():
        for other, b in layouts.items() if slot in written else ():
            if other < slot or other not in written:
                unit = 1 << 2 * len(pairs)
                at_one_address = (SAME if _is_alike(a, b) else OVERLAP) * unit
                pairs.append(
                    (slot, other, a.low - b.high, a.high - b.low, OVERLAP * unit, at_one_address)
                )
    return pairs


def _is_alike(a: Layout, b: Layout) -> bool:
    return (a.shape, a.strides, a.dtype) == (b.shape, b.strides, b.dtype)


def check_outs(name: str, call: Call, outs: Sequence[Any]) -> None:
    for position, (out, result) in enumerate(zip(outs, call.results, strict=True)):
        if out is None:
            continue
        check_out(out, result, f"{name}: out[{position}]" if len(outs) > 1 else f"{name}: out")
        if type(out) is DeviceArray:
            in_bytes, strides = out._layout, out._layout.strides
        else:
            in_bytes, strides = (
                Layout((*out.shape, out.itemsize), (*out.strides, 1), UINT8),
                out.strides,
            )
        if out.size and not in_bytes.is_dense and not in_bytes.has_distinct_elements:
            raise ValueError(f"{name}: out overlaps itself, with strides {strides}")
