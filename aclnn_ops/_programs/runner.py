"""Runs every call, on every device: finds or makes its program, and executes that."""

import copy
import functools
from collections.abc import Sequence
from typing import Any, NoReturn

from numpy import empty, ndarray

from aclnn_ops._errors import AclError
from aclnn_ops._programs.cache import CachedCall, Describe, check_outs
from aclnn_ops._programs.call import Number
from aclnn_ops._programs.program import Program
from aclnn_ops._programs.steps import LateIndexError
from aclnn_ops._runtime.array import DeviceArray, as_numpy_out, take_from_pool
from aclnn_ops._runtime.defaults import default_device
from aclnn_ops._runtime.device import CPU, find_device
from aclnn_ops._runtime.device_books import DeviceBooks
from aclnn_ops._runtime.host import DATA_POINTERS
from aclnn_ops._runtime.locks import BlockedError, exclusive
from aclnn_ops._runtime.results import LARGE, new_result
from aclnn_ops._runtime.scopes import open_scopes, scoped_stream
from aclnn_ops._runtime.stream import Stream, current_stream, named_device
from aclnn_ops._runtime.submit import book_fault, inherited_by, once_from, pass_on, submit

MAX_CALLS = 512  # For each device.
_CPU_NAME = "cpu"  # Python has one object for all such literals.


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

    cached: CachedCall | None = books.programs.get(signature := tuple(key))
    if cached is None:
        cached = CachedCall(
            name, describe, options, values, len(operands), books, capture is not None
        )
        if len(books.programs) >= MAX_CALLS:
            _forget_oldest(books)
        books.programs[signature] = cached
    if outs is not None:
        for out in outs:
            if out is not None and not (
                out._writable if type(out) is DeviceArray else out.flags.writeable
            ):
                check_outs(name, cached.call, outs)
    code = 0  # Two bits for each pair of arrays: apart, overlapping, or the very same.
    for written, other, nearest, farthest, overlap, same in cached.pairs:
        if nearest < (distance := words[other] - words[written]) < farthest:
            code += overlap if distance else same
    if (program := cached.programs.get(code)) is None:
        if cached.detour is not None:
            rerun = functools.partial(_rerun, name, describe, options, device, stream)
            return cached.detour(rerun, operands, outs)
        program = cached.lower(books, code)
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
    work, has_faults = program.work, False
    if program.uses_books:
        for slot, layout, size_class in work.new_arrays:
            values[slot] = array = take_from_pool(books, layout, size_class, None, False)
            words[slot] = array._address
        for slot in work.reads + work.overwrites:
            buffer = values[slot]._buffer
            if buffer.faults or buffer.once or buffer.parts:
                has_faults = True
    if has_faults:
        inherited, once = inherited_by(work.reads, values), once_from(work.reads, values)
        if inherited and work.target is not None:
            _find_bad_index(books, program, values, words)
            raise LateIndexError(None)
        books.change(pass_on, work, values, inherited, once, False)
    try:
        for launch in work.launches:
            launch.run_now(words)
    except AclError:
        _find_bad_index(books, program, values, words)
        raise
    if has_faults:
        books.change(pass_on, work, values, inherited, once)


def _find_bad_index(
    books: DeviceBooks, program: Program, values: list[Any], words: list[int]
) -> None:
    for check in program.checks:
        try:
            check(books, values, words)
        except (IndexError, LateIndexError) as bad_index:
            raise bad_index from None  # The C call's own error would only repeat it.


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
