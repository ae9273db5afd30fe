"""Adds temporaries, copies and launches to a program."""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from aclnn_ops._binding.dtypes import CARRIERS, INT32, UINT8, DType
from aclnn_ops._binding.layout import MAX_RANK, Shape, dense, strided
from aclnn_ops._binding.two_stage import Operator
from aclnn_ops._programs import launches
from aclnn_ops._programs.launches import Slot
from aclnn_ops._programs.program import Program, RefusedError, Target
from aclnn_ops._runtime.device_books import DeviceBooks


class Builder:
    def __init__(
        self, name: str, books: DeviceBooks, target: Target, slots: int, same: Mapping[int, int]
    ) -> None:
        """`same` leads from a slot to another that is the same array."""
        self.name, self.books, self.target = name, books, target
        self.program = Program(is_immediate=not target.asynchronous)
        self.work = self.program.work
        self._slots, self._same = slots, same

    def refuse_in_graph(self, reason: str) -> NoReturn:
        raise RuntimeError(f"{self.name}: in a Graph block nothing runs, and {reason}")

    def launch(self, entry: str | Operator, *arguments: Any, keeps: bool = True) -> None:
        """Add an operator. Its executor is kept if it is ours, unless `keeps` forbids that."""
        operator = self.books.provider.find(entry) if isinstance(entry, str) else entry
        if operator.extensions is None or not keeps:
            self.work.launches.append(launches.BothStages(self.books, operator, arguments))
        else:
            self.keep(operator, arguments, False)

    def keep(
        self, operator: Operator, arguments: Sequence[Any], checks_first: bool
    ) -> launches.KeptExecutor:
        launch = launches.KeptExecutor(self.books, operator, arguments, self._same, checks_first)
        if self.target.asynchronous and (size := launch.workspace_size) > self.work.workspace_size:
            self.work.workspace_size = size
            self.work.workspace_class = self.books.pool.size_class(size)
        self.work.launches.append(launch)
        return launch

    def refuse(self, what: str) -> NoReturn:
        """Say that CANN's own operators lack something."""
        raise RefusedError(
            NotImplementedError,
            f"{self.name}: CANN's {self.books.provider.name} operators on {self.books.name} have "
            f"no {what}; install our kernels with `aclnn-ops build`, or use device='cpu'",
        )

    def temporary(self, shape: Shape, dtype: DType) -> Slot:
        slot = Slot(self._new_slot(), dense(shape, dtype))
        self._allocate(slot, on_device=self.target.asynchronous)
        return slot

    def fill_bytes(self, target: Slot, byte: int) -> None:
        """Set every byte of a dense array."""
        self.work.launches.append(launches.FillBytes(self.books, target, byte))

    def copy(self, source: Slot, target: Slot) -> None:
        """Copy between two views of one shape and dtype. Off the host, the target is dense."""
        layout = target.layout
        if not layout.size:
            return
        is_dense = source.layout.is_dense and layout.is_dense
        if not self.target.host_memory:
            if is_dense:
                self.work.launches.append(launches.CopyBytes(self.books, source, target))
            else:
                self._copy_repeated(source, target)
        elif is_dense:
            flat = dense((layout.nbytes,), UINT8)
            self.launch("aclnnOpsCast", Slot(source.number, flat), Slot(target.number, flat))
        elif len(layout.shape) <= MAX_RANK and layout.dtype.itemsize <= 8:
            self.launch("aclnnOpsCast", source, target)
        elif self.target.capturing:
            self.refuse_in_graph("copying this strided array needs the host")
        else:
            self.work.launches.append(launches.CopyWithNumpy(self.books, source, target))

    def _copy_repeated(self, source: Slot, target: Slot) -> None:
        """Spell out the repeated axes of a view, by gathering position 0 along one of them."""
        axes = [
            (n, s) for n, s in zip(source.layout.shape, source.layout.strides, strict=True) if n > 1
        ]
        shape, strides = tuple([n for n, _ in axes]), tuple([s for _, s in axes])
        if len(shape) > MAX_RANK:
            raise RefusedError(
                ValueError, f"{self.name}: repeat the axes of size 1 yourself, or merge axes"
            )
        zero, dim = self.temporary((1,), INT32), strides.index(0)
        self.fill_bytes(zero, 0)
        dtype = CARRIERS[source.layout.dtype.itemsize]
        data = strided((*shape[:dim], 1, *shape[dim + 1 :]), strides, dtype)
        index = Slot(zero.number, zero.layout.repeated(shape))
        self.launch(
            "aclnnGather",
            Slot(source.number, data),
            dim,
            index,
            Slot(target.number, dense(shape, dtype)),
        )

    def dense_copy(self, source: Slot) -> Slot:
        copy = self.temporary(source.layout.shape, source.layout.dtype)
        self.copy(source, copy)
        return copy

    def _new_slot(self) -> int:
        self._slots += 1
        return self._slots - 1

    def _allocate(self, slot: Slot, *, on_device: bool) -> None:
        if on_device:
            self.work.new_arrays.append((*slot, self.books.pool.size_class(slot.layout.nbytes)))
        else:
            self.program.numpy_arrays.append(slot)
