"""Runs every call, on every device: finds or makes its program, and executes that."""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from numpy import empty, ndarray

from aclnn_ops._binding.dtypes import UINT8, native
from aclnn_ops._binding.layout import Layout, dense
from aclnn_ops._errors import AclError
from aclnn_ops._programs import vendor
from aclnn_ops._programs.call import AsIs, Call, Number
from aclnn_ops._programs.lowering import (
    OVERLAP,
    SAME,
    Lowering,
    Operand,
    Program,
    RefusedError,
    target_of,
)
from aclnn_ops._programs.steps import LateIndexError
from aclnn_ops._runtime import host
from aclnn_ops._runtime.array import DeviceArray, as_numpy_out, check_out, take_from_pool
from aclnn_ops._runtime.defaults import default_device
from aclnn_ops._runtime.device import CPU, find_device
from aclnn_ops._runtime.device_books import DeviceBooks
from aclnn_ops._runtime.faults import NONE
from aclnn_ops._runtime.host import DATA_POINTERS
from aclnn_ops._runtime.locks import BlockedError, exclusive
from aclnn_ops._runtime.results import LARGE, new_result
from aclnn_ops._runtime.scopes import open_scopes, scoped_stream
from aclnn_ops._runtime.stream import Stream, current_stream, named_device
from aclnn_ops._runtime.submit import book_fault, inherited_by, pass_on, submit

MAX_CALLS = 512  # For each device.
_MAX_PROGRAMS = 8  # For each call.
_CPU_NAME = "cpu"  # Python has one object for all such literals.

# It gets the function's name, each operand's Layout (for a Number its dtype, and for None None),
# and the options. It checks them, and may depend on nothing else.
Describe = Callable[..., Call]


def run(
    name: str,
    describe: Describe,
    operands: tuple[Any, ...],
    options: tuple[Any, ...],
    outs: tuple[Any, ...] | None,
    device: Any,
    stream: Stream | None,
) -> Sequence[Any]:
    """Return a call's results.

    Operands are plain NumPy arrays, device arrays, Numbers or None. Options that are equal must
    mean the same, as 0.0 and -0.0 do not. `outs` has an entry for each result, which may be None.
    """
    values = [*operands] if outs is None else [*operands, *outs]
    key: list[Any] = [describe, name, options]
    words: list[int] = []
    books, first = None, values and values[0]
    for value in values:
        kind = type(value)
        if kind is DeviceArray:
            key.append(value._layout)
            words.append(value._address)
            if books is not value._books:
                books = (
                    value._books if books is None else _refuse_devices(name, value._books, books)
                )
        elif kind is ndarray:
            if value is first and words:  # As in a scatter in place.
                key.append(...)
                words.append(words[0])
                continue
            address = DATA_POINTERS[id(value) >> 3]
            key += value.shape, value.strides, value.dtype, address & 15
            words.append(address)
        elif kind is Number:
            key.append((value.dtype,))
            words.append(value.bits)
        elif value is None:
            key.append(None)
            words.append(0)
        else:
            return _run_with_other_outs(name, describe, operands, options, outs, device, stream)

    is_named = True
    if books is None and stream is None:
        if device is None:
            chosen, is_named = default_device()
        else:
            chosen = CPU if device is _CPU_NAME else find_device(device, f"{name}: device")
        books = chosen._opened or chosen._open()
    elif device is not None or (
        stream is not None and (type(stream) is not Stream or stream._books is not books)
    ):
        books = _agree(name, books, device, stream)
    assert books is not None
    if books.acl.lost is not None:
        books.acl.check_usable()
    capture = books.capture() if books.captures else None
    if capture is not None:
        capture.refuse_interruption(name)
        key.append(True)

    entry: _Entry | None = books.programs.get(signature := tuple(key))
    if entry is None:
        entry = _Entry(name, describe, options, values, len(operands), books, capture is not None)
        if len(books.programs) >= MAX_CALLS:
            _forget_oldest(books)
        books.programs[signature] = entry
    if outs is not None:
        for out in outs:
            if out is not None and not (
                out._writable if type(out) is DeviceArray else out.flags.writeable
            ):
                _check_outs(name, entry.call, outs)
    code = 0
    for written, other, nearest, farthest, overlap, same in entry.pairs:
        if nearest < (distance := words[other] - words[written]) < farthest:
            code += overlap if distance else same
    if (program := entry.programs.get(code)) is None:
        if entry.detour is not None:
            rerun = functools.partial(_rerun, name, describe, options, device, stream)
            return entry.detour(rerun, operands, outs)
        program = entry.lower(books, code)
    if program.refusal is not None:
        if is_named:
            raise program.refusal[0](program.refusal[1])
        return run(name, describe, operands, options, outs, CPU, None)

    values += program.blanks
    words += program.zeros
    work = program.work
    try:
        for step in program.before:
            step(books, values, words)
        for slot, layout in program.numpy_arrays:
            values[slot] = array = (
                empty(layout.shape, layout.dtype) if layout.nbytes < LARGE else new_result(layout)
            )
            words[slot] = DATA_POINTERS[id(array) >> 3]
        if program.is_immediate:
            if stream is not None:
                if stream._stream.is_closed:
                    named_device(name, None, stream)
            elif open_scopes.get():
                scoped_stream(books)  # Refuses one that is closed.
            _run_now(books, program, values, words)
        else:
            if capture is not None:
                queued_on = capture.stream
            else:
                queued_on = current_stream(books) if stream is None else stream._stream
            arguments: tuple[Any, ...] = books, queued_on, work, values, words, []
            try:  # As `books.change` does, with one call less.
                exclusive(books.lock, submit, arguments)
                obstacle = None
            except BlockedError as blocked:
                obstacle = blocked.detached()
            if obstacle is not None:
                books.resume(obstacle, submit, arguments)
        for step in program.after:
            step(books, values, words)
    except LateIndexError as late:
        if program.fills_numpy and late.error is not None:
            raise copy.copy(late.error) from None
        books.change(
            book_fault, books, current_stream(books, stream), work, values, words, late.error
        )
    except BaseException:
        values.clear()  # A traceback would keep the temporaries alive.
        raise
    return values[program.results]


def _rerun(
    name: str, describe: Describe, options: Any, device: Any, stream: Any, operands: Any, outs: Any
) -> Sequence[Any]:
    return run(name, describe, operands, options, outs, device, stream)


def _run_now(books: DeviceBooks, program: Program, values: list[Any], words: list[int]) -> None:
    """Compute on cpu, without the device's lock."""
    work, inherited, has_faults = program.work, NONE, False
    if program.uses_books:
        for slot, layout, size_class in work.new_arrays:
            values[slot] = array = take_from_pool(books, layout, size_class, None, False)
            words[slot] = array._address
        inherited = inherited_by(work.reads, values)
        if inherited and work.target is not None:
            _find_bad_index(books, program, values, words)
            raise LateIndexError(None)
        if inherited or (work.overwrites and _any_has_faults(work.overwrites, values)):
            has_faults = True
            books.change(pass_on, work, values, inherited, False)
    try:
        for launch in work.launches:
            launch.run_now(words)
    except AclError:
        _find_bad_index(books, program, values, words)
        raise
    if has_faults:
        books.change(pass_on, work, values, inherited)


def _any_has_faults(slots: list[int], values: list[Any]) -> bool:
    buffers = [values[slot]._buffer for slot in slots]
    return bool([buffer for buffer in buffers if buffer.faults or buffer.once or buffer.parts])


def _find_bad_index(
    books: DeviceBooks, program: Program, values: list[Any], words: list[int]
) -> None:
    for check in program.checks:
        try:
            check(books, values, words)
        except (IndexError, LateIndexError) as bad_index:
            raise bad_index from None  # The C call's own error would only repeat it.


class _Entry:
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
            _check_outs(name, call, values[count:])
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
        lowering.launch(lowering.call.entry, *staged.values(), is_main=True)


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


def _check_outs(name: str, call: Call, outs: Sequence[Any]) -> None:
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


def _run_with_other_outs(
    name: str, describe: Describe, operands: Any, options: Any, outs: Any, device: Any, stream: Any
) -> Sequence[Any]:
    """Write through plain views of outs that are memory maps, matrices or the like."""
    plain = [
        out if out is None or type(out) is DeviceArray else as_numpy_out(out, f"{name}: out")
        for out in outs
    ]
    results = run(name, describe, operands, options, tuple(plain), device, stream)
    return [result if out is None else out for out, result in zip(outs, results, strict=True)]


def _forget_oldest(books: DeviceBooks) -> None:
    try:  # noqa: SIM105
        books.programs.popitem(last=False)
    except KeyError:  # Another thread has emptied the cache.
        pass


def _refuse_devices(name: str, operands: DeviceBooks, calls: Any) -> NoReturn:
    raise ValueError(
        f"{name}: an operand is on {operands.name}, but the call is on {calls.name}; "
        "move it with to_device"
    )


def _agree(name: str, books: DeviceBooks | None, device: Any, stream: Any) -> DeviceBooks:
    """Return the books of the device that `device` or `stream` names, and the operands are on."""
    named = named_device(name, device, stream)
    assert named is not None
    if books is not None and books is not named._opened:
        _refuse_devices(name, books, named)
    return named._opened or named._open()
