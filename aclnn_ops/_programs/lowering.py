"""Turns a call into a program: the steps that run it on one device, for arrays of given layouts."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from aclnn_ops._binding.dtypes import INT32, INT64, DType, name_of, type_code
from aclnn_ops._binding.layout import Layout, Shape, dense
from aclnn_ops._programs import launches, steps
from aclnn_ops._programs.builder import Builder
from aclnn_ops._programs.call import AsIs, Call, In, Index, Out, Role, Value, check_visits
from aclnn_ops._programs.launches import NumberSlot, Slot
from aclnn_ops._programs.program import (
    SAME,
    Operand,
    Program,
    RefusedError,
    Target,
)
from aclnn_ops._runtime.device_books import DeviceBooks


class Lowering(Builder):
    """Stages a call's arguments by their roles.

    The program's slots are the operands, then the results, then temporaries.
    """

    def __init__(
        self,
        name: str,
        call: Call,
        books: DeviceBooks,
        target: Target,
        operands: list[Any],
        outs: list[Operand | None],
        sharing: Mapping[tuple[int, int], int],
    ) -> None:
        """`sharing` says how an array that is written overlaps another, by their slots."""
        same = dict([pair for pair, how in sharing.items() if how == SAME]) if sharing else {}
        super().__init__(name, books, target, len(operands) + len(call.results), same)
        self.call = call
        self._operands, self._outs, self._sharing = operands, outs, sharing
        self._first_result = len(operands)
        places = [array.on_device for array in operands + outs if type(array) is Operand]
        self._on_device = True in places or not places  # Where new results go.
        self._has_numpy = False in places
        self._in_place: dict[int, int] = {}  # From a result's slot to its operand's.
        self._direct: list[int] = []  # The outs that the kernel writes itself.
        self._copies_back: list[tuple[Slot, Slot]] = []
        self._must_report = False
        self._host_index = 0  # The slot of the index's copy on the host, if it is checked there.

    def stage_arguments(self) -> dict[str, Any]:
        """Return the call's arguments with a slot for each role."""
        if self.call.needs_float64 and not self.target.float64:
            problem = f"{self.books.name} has no float64 arithmetic"
            raise RefusedError(
                TypeError, f"{self.name}: {problem}; cast to float32, or use device='cpu'"
            )
        staged = dict(self.call.arguments)
        for key, role in staged.items():  # Outs first: they decide which inputs must be copied.
            if type(role) is Out:
                staged[key] = self._stage_out(role)
        for key, role in staged.items():
            kind = type(role)
            if kind is In or kind is Index:
                staged[key] = self._stage_in(role)
            elif kind is Value:
                staged[key] = NumberSlot(role.operand, self._operands[role.operand])
            elif kind is AsIs:
                staged[key] = self.stage_as_is(role)
        return staged

    def finish(self, given: int) -> Program:
        """Return the program. `given` counts the values that its caller brings."""
        program, work = self.program, self.work
        for source, target in self._copies_back:
            self.copy(source, target)
        work.writes = work.overwrites + work.touches if work.target is None else [work.target]
        program.uses_books = self._on_device or self.target.asynchronous
        if program.fills_numpy and self.target.host_memory:  # The kernel writes there at once.
            program.before[:0] = map(steps.raise_faults_of, work.reads)
        if self.target.capturing and self._has_numpy:
            self.refuse_in_graph(
                "a NumPy operand or a list needs the host; make it a device array beforehand"
            )
        if self.target.capturing and (program.before or program.after):
            self.refuse_in_graph(
                f"on {self.books.name} this call needs the host, to check its index"
            )
        program.results = slice(self._first_result, self._first_result + len(self.call.results))
        program.blanks, program.zeros = [None] * (self._slots - given), [0] * (self._slots - given)
        return program

    def launch_main(self, *arguments: Any) -> None:
        """Add the call's own operator, which checks its index."""
        # On cpu a NumPy out must stay unchanged after a bad index.
        checks_first = bool(self.program.checks and self._direct)
        launch = self.keep(self.books.provider.find(self.call.entry), arguments, checks_first)
        if self._must_report and self.target.asynchronous:
            launch.is_checked, self.work.explain = True, self.call.explain

    @contextlib.contextmanager
    def derived_from_index(self, derive: steps.Derive, *shapes: Shape) -> Iterator[list[Slot]]:
        """Yield int64 arrays that the host works out from the index, after checking it.

        The launches of the block are left out of a run in which `derive` returns None.
        """
        slots = [Slot(self._new_slot(), dense(shape, INT64)) for shape in shapes]
        numbers = [slot.number for slot in slots]
        self.program.before.append(steps.derive_from(self._host_index, numbers, derive))
        self.work.reads += numbers
        first = len(self.work.launches)
        yield slots
        added = self.work.launches[first:]
        self.work.launches[first:] = [launches.OnlyIf(numbers[0], launch) for launch in added]

    def stage_as_is(self, role: AsIs) -> Slot:
        if role.is_read:
            self.work.reads.append(role.operand)
        # Some of CANN's prototypes call an output const, so every array is ordered as if written.
        (self.work.overwrites if role.is_written else self.work.touches).append(role.operand)
        return Slot(role.operand, self._operands[role.operand].layout)

    def _stage_out(self, role: Out) -> Slot:
        layout, number = self.call.results[role.operand], self._first_result + role.operand
        out = self._outs[role.operand] if self._outs else None
        if out is None:
            check_visits(self.name, layout.size)
            on_device = self._on_device
            self._allocate(slot := Slot(number, layout), on_device=on_device)
            if on_device or self.target.host_memory:
                return Slot(number, _seen_as(role, layout) or layout) if role.views else slot
        else:
            on_device = out.on_device
            self._check_apart(number, out)
            if on_device:
                self.work.overwrites.append(number)
            if (seen := self._view_of_out(role, number, out)) is not None:
                self._direct.append(number)
                self.program.fills_numpy |= not on_device
                return Slot(self._in_place.get(number, number), seen)
        self.program.fills_numpy |= not on_device
        temporary = self.temporary(layout.shape, layout.dtype)
        if out is not None and out.is_usable:
            self._copies_back.append((temporary, Slot(number, out.layout)))
        else:
            self.program.after.append(steps.deliver(temporary.number, number))
        return Slot(temporary.number, _seen_as(role, layout) or layout)

    def _check_apart(self, number: int, out: Operand) -> None:
        for other in range(self._first_result, number):
            earlier = self._outs[other - self._first_result]
            if earlier is None or (
                earlier.on_device != out.on_device and not self.target.host_memory
            ):
                continue
            if (number, other) in self._sharing or not (out.is_usable and earlier.is_usable):
                self.program.before.append(steps.check_apart(self.name, other, number))

    def _view_of_out(self, role: Out, number: int, out: Operand) -> Layout | None:
        """Return how the kernel sees an out, or None if it is better off with a temporary."""
        seen = _seen_as(role, out.layout) if out.is_usable else None
        shared = {other: how for (slot, other), how in self._sharing.items() if slot == number}
        if seen is None or any(other >= self._first_result for other in shared):
            return None
        has_kernel = self.target.host_memory or not role.only_on_host
        if has_kernel and role.may_alias is not None and shared.get(role.may_alias) == SAME:
            self._in_place[number] = role.may_alias
            if role.updates and out.on_device:
                self.work.overwrites.remove(number)
                self.work.target = number
            return seen
        # Either the inputs that it overlaps are copied beforehand, or the result afterwards.
        overlapped = sum(self._operands[other].layout.nbytes for other in shared)
        return seen if overlapped <= out.layout.nbytes else None

    def _stage_in(self, role: Role) -> Slot:
        number, operand = role.operand, self._operands[role.operand]
        layout, is_target = operand.layout, number in self._in_place.values()
        is_index = type(role) is Index
        if is_index:
            self._check_index(role, operand)  # type: ignore[arg-type]
        if not role.is_sparse:
            check_visits(self.name, layout.size)
        if not operand.on_device:
            dtype = _index_type(layout.dtype) if is_index else layout.dtype
            slot = self._stage_numpy(number, operand, dtype)
        else:
            slot = Slot(number, layout)
            if not (is_target and self.work.target is not None):
                self.work.reads.append(number)
            if is_index:
                self.work.indices.append(number)
                slot = self._widen(slot)
        is_overwritten = self._sharing and any(
            (out, number) in self._sharing for out in self._direct
        )
        if is_overwritten and slot.number == number and not is_target:
            slot = self.dense_copy(slot)
        for is_reshape, shape in role.views:
            seen = slot.layout.reshaped(shape) if is_reshape else slot.layout.repeated(shape)
            if seen is None:
                slot = self.dense_copy(slot)
            slot = Slot(slot.number, seen or dense(shape, slot.layout.dtype))
        return slot

    def _stage_numpy(self, number: int, operand: Operand, dtype: DType) -> Slot:
        if operand.is_usable and dtype.itemsize == operand.layout.dtype.itemsize:
            layout = operand.layout
            return Slot(number, layout if dtype == layout.dtype else layout.with_dtype(dtype))
        if self.target.host_memory or dtype != operand.layout.dtype:
            self.program.before.append(steps.convert(number, number := self._new_slot(), dtype))
        if not self.target.host_memory:
            self.program.before.append(steps.upload(number, number := self._new_slot()))
            self.work.reads.append(number)
        return Slot(number, dense(operand.layout.shape, dtype))

    def _check_index(self, role: Index, operand: Operand) -> None:
        """Let the kernel check an index if it can. But a NumPy one must raise at once."""
        kernel_can = self.target.our_kernels and self.call.explain is not None
        is_empty = self.target.our_kernels and not operand.layout.size
        if kernel_can and not self.target.asynchronous:
            self.program.checks.append(steps.check_index(role.operand, role.find_bad))
        elif not ((kernel_can and operand.on_device) or is_empty):
            self._host_index = self._new_slot()
            check = steps.check_index(role.operand, role.find_bad, self._host_index)
            self.program.before.append(check)
        self._must_report |= kernel_can and (operand.on_device or self.work.target is not None)

    def _widen(self, index: Slot) -> Slot:
        layout = index.layout
        if layout.dtype.itemsize == 8 or not layout.size:
            return (
                index.as_type(INT64)
                if layout.size
                else Slot(index.number, dense(layout.shape, INT64))
            )
        if layout.dtype == INT32:
            return index
        index = index if layout.is_dense else self.dense_copy(index)
        wide = self.temporary((layout.size,), INT64)
        flat = Slot(index.number, dense((layout.size,), layout.dtype))
        if self.target.our_kernels:
            self.launch("aclnnOpsWidenIndex", flat, wide)
        else:
            self.launch("aclnnCast", flat, type_code(INT64), wide)
        return Slot(wide.number, dense(layout.shape, INT64))


def _index_type(dtype: DType) -> DType:
    """uint64 goes as int64: the values that turn negative were out of range anyway."""
    return INT32 if dtype.itemsize < 4 or name_of(dtype) == "int32" else INT64


def _seen_as(role: Out, layout: Layout) -> Layout | None:
    seen: Layout | None = layout
    for _, shape in role.views:
        seen = seen and seen.reshaped(shape)
    return seen
