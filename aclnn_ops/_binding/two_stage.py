"""The two stages of an aclnn operator: run back to back, or stage one alone, to be kept."""

import ctypes
from collections.abc import Callable, Sequence
from itertools import starmap
from typing import Any, NamedTuple

from aclnn_ops._binding.acl import Acl
from aclnn_ops._binding.dtypes import DType, type_code
from aclnn_ops._binding.layout import Layout
from aclnn_ops._binding.owned import Handle, Owned
from aclnn_ops._errors import AclError

_STORAGE_ALIGNMENT = 32
_FORMAT_ND = 2
_FORMATS_BY_RANK = {3: 47, 4: 0, 5: 30}  # NCL, NCHW and NCDHW.

_PLAIN = (int, bool, float)

_Cell = Sequence[Handle]  # It holds one handle, or None.
_NO_LIST: _Cell = (None,)


class Operator(NamedTuple):
    """An operator's name, and the library that holds both of its stages."""

    name: str
    library: Any
    extensions: Any  # If it is ours, the library with the functions of aclnn_ops/extensions.h.
    # Convolution and pooling refuse the plain format. As torch_npu does, we then choose by rank.
    takes_formats: bool = False

    def error(self, acl: Acl, status: int, call: str) -> AclError:
        ours = "" if self.extensions is None else acl.text(self.extensions.aclnnOpsGetLastError())
        return acl.error(status, call, ours)


class Tensor(NamedTuple):
    """An argument that goes as an aclTensor."""

    address: int  # Of the first element.
    layout: Layout


class Scalar(NamedTuple):
    """An argument that goes as an aclScalar."""

    data: bytes
    dtype: DType


class Items(NamedTuple):
    """An argument that goes as one of CANN's arrays or lists."""

    kind: str  # Such as "FloatArray" or "TensorList".
    items: tuple[Any, ...]


class _Stages:
    """Owns the descriptors of one call, and its executor until that is run or kept.

    A Tensor, a Scalar, Items and a tuple of ints go as descriptors, None as a null pointer, and
    anything else as it is.
    """

    def __init__(self, acl: Acl, operator: Operator) -> None:
        self.acl = acl
        self.operator = operator
        self.executor = Owned(acl.new(acl.executor_cell))
        # Even a stage one that fails may hand out an executor.
        self._owned = [("aclDestroyAclOpExecutor", self.executor, _NO_LIST)]
        # Most descriptors are plain tensors, which are made and destroyed all at once.
        self._tensors: list[Handle] = []
        self._tensors_once = iter(self._tensors)

    def stage_one(self, arguments: Sequence[Any]) -> int:
        """Return the size of the workspace."""
        acl, tensors = self.acl, self._tensors
        fields = [self._tensor_fields(*each) for each in arguments if type(each) is Tensor]
        tensors += starmap(acl.descriptors.aclCreateTensor, fields)
        if not all(tensors):
            raise acl.error(acl.runtime.ACLNN_ERR_INNER_NULLPTR, "aclCreateTensor")
        created, size = iter(tensors), acl.new(acl.size_cell)
        described = [
            next(created)
            if type(each) is Tensor
            else each
            if type(each) in _PLAIN
            else self._describe(each)
            for each in arguments
        ]
        self.call(self.operator.name + "GetWorkspaceSize", *described, size, self.executor.cell)
        return int(size[0])

    def call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self.operator.library, name)(*arguments):
            raise self.operator.error(self.acl, status, name)

    def close(self) -> AclError | None:
        """Destroy all that is left, and return the first failure in that. It may be repeated."""
        error = None
        for destroy, owned, holder in self._owned:
            if holder[0]:  # A list destroys its items.
                continue
            if status := owned.give_to(getattr(self.acl.descriptors, destroy)):
                error = error or self.acl.error(status, destroy)
        if status := max(map(self.acl.descriptors.aclDestroyTensor, self._tensors_once), default=0):
            error = error or self.acl.error(status, "aclDestroyTensor")
        return error

    def _describe(self, argument: Any, holder: _Cell = _NO_LIST) -> Any:
        """`holder` is where the list that takes this descriptor over will be put."""
        kind = type(argument)
        if kind is Tensor:
            return self._create("Tensor", self._tensor_fields(*argument), holder)
        if kind is Scalar:
            value = self.acl.ffi.from_buffer(argument.data)
            return self._create("Scalar", (value, type_code(argument.dtype)), holder)
        if kind is tuple:
            return self._create("IntArray", (argument, len(argument)))
        if kind is Items:
            cell: list[Handle] = [None]
            items = [self._describe(item, cell) for item in argument.items]
            return self._create(argument.kind, (items, len(items)), cell=cell)
        return self.acl.null if argument is None else argument

    def _tensor_fields(self, address: int, layout: Layout) -> tuple[Any, ...]:
        shape, size, rank = layout.shape, layout.dtype.itemsize, len(layout.shape)
        low = address + layout.low
        base = low - low % _STORAGE_ALIGNMENT  # CANN wants a slice as an offset from such a base.
        offset = (address - base) // size
        # Two dimensions, because one sends a broadcast index down a special path of CANN's.
        storage = shape if layout.is_dense and not offset else (1, offset + layout.high // size)
        form = _FORMATS_BY_RANK.get(rank, _FORMAT_ND) if self.operator.takes_formats else _FORMAT_ND
        code, pointer = type_code(layout.dtype), self.acl.pointer(base)
        return shape, rank, code, layout.strides, offset, form, storage, len(storage), pointer

    def _create(
        self,
        kind: str,
        fields: tuple[Any, ...],
        holder: _Cell = _NO_LIST,
        cell: list[Handle] | None = None,
    ) -> Handle:
        cell = cell or [None]
        self._owned.append(("aclDestroy" + kind, Owned(cell), holder))
        cell[:] = starmap(getattr(self.acl.descriptors, "aclCreate" + kind), (fields,))
        if not cell[0]:
            raise self.acl.error(self.acl.runtime.ACLNN_ERR_INNER_NULLPTR, "aclCreate" + kind)
        return cell[0]


def call_operator(
    acl: Acl,
    operator: Operator,
    arguments: Sequence[Any],
    stream: Handle,
    get_workspace: Callable[[int], int],
) -> None:
    """Enqueue an operator. The stages run back to back: CANN keeps state between them."""
    stages = _Stages(acl, operator)
    try:
        size = stages.stage_one(arguments)
        workspace = acl.pointer(get_workspace(size) if size else 0)
        # Stage two frees the executor, even when it fails.
        stage_two = getattr(operator.library, operator.name)
        if status := next(map(stage_two, [workspace], [size], stages.executor.once, [stream]), 0):
            raise operator.error(acl, status, operator.name)
        if error := stages.close():
            raise error
    except BaseException:
        stages.close()
        raise


def keep_executor(
    acl: Acl, operator: Operator, arguments: Sequence[Any], checks_first: bool = False
) -> tuple[Handle, int]:
    """Run stage one of an operator of ours; return an executor for aclnnOpsRun, and its workspace.

    The executor is destroyed, by C code alone, when the last reference to it goes. With
    `checks_first` it writes nothing if an index is bad.
    """
    stages = _Stages(acl, operator)
    try:
        size = stages.stage_one(arguments)
        if checks_first:
            stages.call("aclnnOpsSetIndexCheck", stages.executor.cell[0], acl.null, True)
        destroy = acl.descriptors.aclDestroyAclOpExecutor
        executor = next(map(acl.with_destructor, stages.executor.once, [destroy]))
        if error := stages.close():
            raise error
    except BaseException:
        stages.close()
        raise
    return executor, size


def never_destroy(holder: object) -> None:
    """Keep an object, and the executors in it, past the end of a runtime that they need."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(holder))
