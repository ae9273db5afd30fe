"""The C calls that put work on a stream. Each is a `submit.Launch`."""

from collections.abc import Mapping, Sequence
from itertools import starmap
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from aclnn_ops._binding.dtypes import UINT8, DType
from aclnn_ops._binding.layout import Layout, dense
from aclnn_ops._binding.owned import Handle
from aclnn_ops._binding.two_stage import (
    Items,
    Operator,
    Scalar,
    Tensor,
    call_operator,
    keep_executor,
)
from aclnn_ops._runtime import host, results
from aclnn_ops._runtime.device_books import DeviceBooks
from aclnn_ops._runtime.stream_books import StreamBooks
from aclnn_ops._runtime.submit import Launch, find_workspace

_ALIGNMENT = 64
_new = tuple.__new__  # Twice as fast as a named tuple's own constructor.


class Slot(NamedTuple):
    """A view of the array that has this number among a running program's values."""

    number: int
    layout: Layout

    def as_type(self, dtype: DType) -> "Slot":
        return Slot(self.number, self.layout.with_dtype(dtype))


class NumberSlot(NamedTuple):
    """A `Number` among those values."""

    number: int
    dtype: DType


def _bind(argument: Any, words: Sequence[int]) -> Any:
    kind = type(argument)
    if kind is Slot:
        return Tensor(words[argument.number], argument.layout)
    if kind is NumberSlot:
        return Scalar(words[argument.number].to_bytes(8, "little"), argument.dtype)
    if kind is Items:
        return Items(argument.kind, tuple([_bind(item, words) for item in argument.items]))
    return argument


class KeptExecutor:
    """An operator of ours. Stage one runs here, once, and each launch is one C call."""

    __slots__ = (
        "_acl",
        "_count",
        "_executor",
        "_null",
        "_operator",
        "_pick",
        "_run",
        "is_checked",
        "workspace_size",
    )

    def __init__(
        self,
        books: DeviceBooks,
        operator: Operator,
        arguments: Sequence[Any],
        same: Mapping[int, int],
        checks_first: bool,
    ) -> None:
        """`same` leads from a slot to another that is the same array."""
        self._acl, self._operator, self._null = books.acl, operator, books.acl.null
        self._run = operator.extensions.aclnnOpsRun
        self.is_checked = False  # Whether it is the launch that writes the call's report.
        slots, bound = [], []
        for argument in arguments:
            if type(argument) is Slot:
                slots.append(number := argument[0])
                # Stage one only compares addresses, to see what is in place.
                argument = _new(Tensor, (same.get(number, number) + 1 << 44, argument[1]))
            elif type(argument) is NumberSlot:
                slots.append(argument.number)
                argument = Scalar(bytes(8), argument.dtype)
            bound.append(argument)
        self._count = len(slots)
        self._pick = itemgetter(*slots) if len(slots) > 1 else itemgetter(*slots, 0)
        self._executor: Handle
        self._executor, self.workspace_size = books.context.run(
            keep_executor, books.acl, operator, bound, checks_first
        )

    def start(
        self,
        stream: StreamBooks,
        words: list[int],
        workspace: int,
        report: int,
        earlier: list[int] | None,
        statuses: Any,
    ) -> None:
        if self.is_checked:
            arguments = (
                self._executor,
                self._pick(words),
                self._count,
                workspace,
                report,
                earlier or self._null,
                len(earlier) if earlier else 0,
                stream.context.handle,
                stream.handle,
            )
            statuses += starmap(self._run, (arguments,))  # In one step: see _binding/owned.py.
            status = statuses[-1]
        else:
            context, operands = stream.context.handle, self._pick(words)
            status = self._run(
                self._executor,
                operands,
                self._count,
                workspace,
                0,
                self._null,
                0,
                context,
                stream.handle,
            )
        if status:
            raise self._operator.error(self._acl, status, self._operator.name)

    def run_now(self, words: list[int]) -> None:
        workspace, null = 0, self._null
        if self.workspace_size:
            scratch = results.new_result(dense((self.workspace_size + _ALIGNMENT,), UINT8))
            workspace = host.address_of(scratch) + _ALIGNMENT - 1 & -_ALIGNMENT
        operands = self._pick(words)
        if status := self._run(
            self._executor, operands, self._count, workspace, 0, null, 0, null, null
        ):
            raise self._operator.error(self._acl, status, self._operator.name)


class _RuntimeCall:
    """A launch that needs its stream's context around it, and never writes a report."""

    def __init__(self, books: DeviceBooks) -> None:
        self._books = books

    def start(self, stream: StreamBooks, words: list[int], *unused: Any) -> None:
        stream.context.run(self._enqueue, stream, words)

    def run_now(self, words: list[int]) -> None:
        self._enqueue(None, words)

    def _enqueue(self, stream: StreamBooks | None, words: list[int]) -> None:
        raise NotImplementedError

    def _handle(self, stream: StreamBooks | None) -> Handle:
        return self._books.acl.null if stream is None else stream.handle


class BothStages(_RuntimeCall):
    """Any other operator. CANN may refuse to keep an executor, so both stages run every time."""

    def __init__(self, books: DeviceBooks, operator: Operator, arguments: Sequence[Any]) -> None:
        super().__init__(books)
        self._operator, self._arguments = operator, arguments

    def _enqueue(self, stream: StreamBooks | None, words: list[int]) -> None:
        books, scratch = self._books, []

        def get_workspace(size: int) -> int:
            if stream is not None:
                return find_workspace(books, stream, books.pool.size_class(size), size)
            scratch.append(np.empty(size + _ALIGNMENT, np.uint8))
            return host.address_of(scratch[0]) + _ALIGNMENT - 1 & -_ALIGNMENT

        arguments = [_bind(argument, words) for argument in self._arguments]
        call_operator(books.acl, self._operator, arguments, self._handle(stream), get_workspace)


class CopyBytes(_RuntimeCall):
    def __init__(self, books: DeviceBooks, source: Slot, target: Slot) -> None:
        super().__init__(books)
        self._source, self._target = source, target

    def _enqueue(self, stream: StreamBooks | None, words: list[int]) -> None:
        addresses = words[self._target.number], words[self._source.number]
        self._books.acl.copy_async(*addresses, self._target.layout.nbytes, self._handle(stream))


class FillBytes(_RuntimeCall):
    def __init__(self, books: DeviceBooks, target: Slot, byte: int) -> None:
        super().__init__(books)
        self._target, self._byte = target, byte

    def _enqueue(self, stream: StreamBooks | None, words: list[int]) -> None:
        address, size = words[self._target.number], self._target.layout.nbytes
        self._books.acl.fill_async(address, self._byte, size, self._handle(stream))


class CopyWithNumpy(CopyBytes):
    """On cpu, for the strided arrays that the kernels do not take. It cannot be captured."""

    def _enqueue(self, stream: StreamBooks | None, words: list[int]) -> None:
        target, source = (
            host.view(words[n], layout, None) for n, layout in (self._target, self._source)
        )
        np.copyto(target, source)


class OnlyIf:
    """A launch that is left out when a slot holds no array."""

    def __init__(self, slot: int, launch: Launch) -> None:
        self._slot, self._launch = slot, launch

    def start(self, stream: StreamBooks, words: list[int], *others: Any) -> None:
        if words[self._slot]:
            self._launch.start(stream, words, *others)

    def run_now(self, words: list[int]) -> None:
        if words[self._slot]:
            self._launch.run_now(words)
