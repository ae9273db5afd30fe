"""Runs a call whose operands the core cannot use as they are, or names what is wrong with it.

Each step here is an ordinary call on ordinary arrays, so order, late errors and graphs need no
further thought.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from aclnn_ops._binding.acl import BAD_ARGUMENT
from aclnn_ops._binding.core import APART, PEEK, SAME, STOPPED, TYPES
from aclnn_ops._binding.dtypes import INT32, INT64, UINT8, DType, name_of
from aclnn_ops._binding.layout import Layout, Shape
from aclnn_ops._binding.operators import OUT, TARGET
from aclnn_ops._calls import copies, vendor
from aclnn_ops._calls.function import Function, Needs, RefusedError, check_visits
from aclnn_ops._errors import AclError
from aclnn_ops._runtime import host
from aclnn_ops._runtime.array import DeviceArray, check_out, new_array, upload
from aclnn_ops._runtime.host import NumpyArray
from aclnn_ops._runtime.launch import encode, pass_on, try_launch
from aclnn_ops._runtime.open_device import Place
from aclnn_ops._runtime.results import new_result

_ARRAYS = (ndarray, DeviceArray)


def check(
    function: Function, operands: Sequence[Any], options: Sequence[Any], shape: Shape, dtype: DType
) -> Needs:
    """Raise the error of a bad argument."""
    layouts = [Layout(a.shape, TYPES[a.dtype][0]) if type(a) in _ARRAYS else None for a in operands]
    try:
        needs = function.check(function.name, *layouts, *options, dtype)
        check_visits(function.name, math.prod(shape))
    except (TypeError, ValueError) as error:
        error.__suppress_context__ = True  # Whatever the mistake has led to only distracts.
        raise
    return needs


def check_outs(name: str, outs: Sequence[Any], shape: Shape, dtype: DType) -> None:
    for position, out in enumerate(outs):
        if out is None:
            continue
        check_out(
            out, shape, dtype, f"{name}: out[{position}]" if len(outs) > 1 else f"{name}: out"
        )
        if type(out) is DeviceArray:
            layout, strides = out._layout, out._strides
        else:
            layout = Layout((*out.shape, out.itemsize), UINT8, (*out.strides, 1))
            strides = out.strides
        if not layout.is_dense and not layout.has_distinct_elements:
            raise ValueError(f"{name}: out overlaps itself, with strides {strides}")


def _on_host(array: Any) -> Any:
    is_seen = type(array) is DeviceArray and array._opened.is_host
    return array._host_view() if is_seen else array


def _check_apart(name: str, place: Place, outs: Sequence[Any]) -> None:
    """Refuse two outs that share an element. Those that only interleave are fine."""
    if len(outs) != 2 or outs[0] is None or outs[1] is None:
        return
    first, second = map(_on_host, outs)
    if type(first) is type(second) and (
        np.shares_memory(first, second)
        if type(first) is ndarray
        else copies.overlap(place.opened, first, second) != APART
    ):
        raise ValueError(f"{name}: the two arrays of out overlap")


def _refuse_numpy_in_graph(name: str, needs: Needs, arrays: Sequence[Any]) -> None:
    for position, array in enumerate(arrays):
        if type(array) is ndarray and (array.ndim or position not in needs.indices):
            raise RuntimeError(
                f"{name}: in a Graph block nothing runs, and a NumPy operand or a list needs the "
                "host; make it a device array beforehand"
            )


def run(
    function: Function,
    needs: Needs,
    place: Place,
    operands: Sequence[Any],
    options: Sequence[Any],
    shape: Shape,
    dtype: DType,
    outs: Sequence[Any],
) -> Sequence[Any]:
    """Return the results of a call that has passed its check. `outs` may hold None."""
    name, opened, arrays = function.name, place.opened, [*operands, *outs]
    check_outs(name, outs, shape, dtype)
    _check_apart(name, place, outs)
    if needs.float64 and not opened.is_host:
        problem = f"{opened.name} has no float64 arithmetic; cast to float32, or use device='cpu'"
        raise RefusedError(TypeError(f"{name}: {problem}"))
    if not opened.has_our_kernels:
        vendor.check(function, opened, operands, options)
    if place.is_graph:
        _refuse_numpy_in_graph(name, needs, arrays)
    for position, allowed in needs.indices.items():
        index = operands[position]
        if type(index) is ndarray and (at := allowed.find_bad(index)) is not None:
            raise allowed.explain(at, int(index.flat[at]))

    def rerun(other_operands: Sequence[Any], other_outs: Sequence[Any]) -> Sequence[Any]:
        result = other_outs[0].shape if other_outs[0] is not None else shape
        anew = check(function, other_operands, options, result, dtype)
        return run(function, anew, place, other_operands, options, result, dtype, other_outs)

    is_numpy = needs.on_few_rows and type(operands[0]) is type(operands[1]) is ndarray
    if needs.on_few_rows and is_numpy and host.layout_of(operands[0]) is None:
        return needs.on_few_rows(rerun, operands, outs)

    on_device = DeviceArray in map(type, arrays)
    results = [
        out
        if out is not None
        else new_array(opened, shape, dtype)
        if on_device
        else new_result(shape, dtype)
        for out in outs
    ]
    if needs.without_kernel and not on_device:
        needs.without_kernel(None, *operands, *results)
        return results
    staging = _Staging(function, needs, place, options)
    try:
        # cpu uses NumPy arrays where they are, unless a late error may have to be raised first.
        if opened.is_host and not (place.is_graph or needs.without_kernel):
            try:
                if staging.run(operands, results, uses_numpy=True):
                    return results
            except AclError as error:
                if not on_device or error.code != BAD_ARGUMENT:
                    raise
        if not staging.run(operands, results, uses_numpy=False):
            raise RuntimeError(f"{name}: the core has refused operands that were staged for it")
        return results
    except BaseException:
        staging.inputs.clear()  # A traceback would keep the temporaries alive.
        staging.outputs.clear()
        results.clear()
        raise


class _Staging:
    def __init__(
        self, function: Function, needs: Needs, place: Place, options: Sequence[Any]
    ) -> None:
        self.function, self.needs, self.place, self.options = function, needs, place, options
        self.opened = place.opened
        # What the kernel gets.
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        self.is_in_place = False

    def run(self, operands: Sequence[Any], results: list[Any], *, uses_numpy: bool) -> bool:
        """Return False, with the results untouched, if the core refuses."""
        self.inputs = [self._stage_input(*each, uses_numpy) for each in enumerate(operands)]
        self.outputs, self.is_in_place = [], False
        for result in results:
            self.outputs.append(self._stage_output(result, uses_numpy))
        if self.opened.has_our_kernels and not self.needs.without_kernel:
            if not self._launch() and not self._launch_beside_target():
                return False
        else:
            self._compose(operands)
        for output, result in zip(self.outputs, results, strict=True):
            if output is not result:
                self._deliver(output, result)
        return True

    def _stage_input(self, position: int, array: Any, uses_numpy: bool) -> Any:
        if type(array) not in _ARRAYS:
            return array
        is_index = position in self.needs.indices
        if (shape := self.needs.dense.get(position)) is not None:
            is_dense = array.flags.c_contiguous if type(array) is ndarray else not array._strides
            if array.shape != shape or not is_dense:
                array = copies.dense_copy(self.place, array, shape)
        if type(array) is DeviceArray:
            return copies.widened_index(self.place, array) if is_index else array
        if is_index and array.itemsize < 8 and name_of(array.dtype) != "int32":
            array = array.astype(INT32 if array.itemsize < 4 else INT64, order="C")
        if not uses_numpy:
            return upload(self.opened, array)
        return array if host.layout_of(array) else copies.dense_copy(self.place, array)

    def _stage_output(self, result: Any, uses_numpy: bool) -> Any:
        """Return the result itself if the kernel can write there, and else a temporary."""
        opened, inputs = self.opened, self.inputs
        if type(result) is DeviceArray:
            layout: Layout | None = result._layout
        else:
            layout = host.layout_of(result) if uses_numpy else None
        is_usable = layout is not None and (
            layout.is_dense or len(inputs) + len(self.outputs) not in self.needs.dense
        )
        if is_usable and all(copies.overlap(opened, result, o) == APART for o in self.outputs):
            shared = {
                i: how for i, a in enumerate(inputs) if (how := copies.overlap(opened, result, a))
            }
            if shared.get(0) == SAME and self.function.operand_roles[-1] != OUT:
                self.is_in_place = True
                del shared[0]
            # Either the inputs that it overlaps are copied beforehand, or the result afterwards.
            if self.is_in_place or sum(inputs[i].nbytes for i in shared) <= result.nbytes:
                for i in shared:
                    inputs[i] = copies.dense_copy(self.place, inputs[i])
                return result
        return self._temporary(result, on_device=not uses_numpy)

    def _temporary(self, like: Any, *, on_device: bool) -> Any:
        if on_device or type(like) is DeviceArray:
            return new_array(self.opened, like.shape, like.dtype)
        return new_result(like.shape, TYPES[like.dtype][0])

    def _launch(self) -> bool:
        return try_launch(self.function, self.place, self.inputs + self.outputs, self.options, True)

    def _launch_beside_target(self) -> bool:
        """Run a call in place that has no such kernel, through a temporary."""
        if not (self.is_in_place and self.needs.write_back):
            return False
        target = self.outputs[0]
        self.outputs[0] = temporary = self._temporary(target, on_device=False)
        if not self._launch():
            return False
        self.needs.write_back(self.place, temporary, target)
        self.outputs[0] = target
        return True

    def _compose(self, operands: Sequence[Any]) -> None:
        """Do without our kernel. Nothing else checks an index on the device, so the host does."""
        on_host, first = {}, 0
        for position, allowed in self.needs.indices.items():
            on_host[position] = index = self._peek(operands[position])
            if index is not operands[position] and (at := allowed.find_bad(index)) is not None:
                return self._blame(first + at, (int(index.flat[at]) + 2**63) % 2**64 - 2**63)
            first += index.size
        is_target = self.is_in_place and self.function.operand_roles[-1] == TARGET
        if is_target and not self.place.is_graph and any(map(self._is_spoiled, self.inputs[1:])):
            return self._blame(STOPPED, 0)
        if self.needs.without_kernel is None:
            arguments = (*self.inputs, *self.outputs, *self.options)
            return vendor.run(self.function, self.place, arguments, on_host, self.is_in_place)
        if not self.is_in_place:
            self.needs.without_kernel(self.place, *self.inputs, *self.outputs)
            for output in self.outputs:
                pass_on(self.place, self.inputs, output)
        return None

    def _peek(self, index: Any) -> NumpyArray:
        if type(index) is ndarray:
            return index
        copy = np.empty(index.shape, index.dtype)
        if copy.size and self.place.is_graph:
            raise RuntimeError(
                f"{self.function.name}: in a Graph block nothing runs, and on {self.opened.name} "
                "this call needs the host, to check its index"
            )
        return index._copy_to(copy, PEEK) if copy.size else copy

    def _is_spoiled(self, array: Any) -> bool:
        is_spoiled = self.opened.core.aclnnCoreIsSpoiled
        return type(array) is DeviceArray and bool(self.opened.call(is_spoiled, array._record))

    def _blame(self, position: int, value: int) -> None:
        operands = self.inputs + self.outputs
        words, _ = encode(self.function, self.place, operands, self.options, False)
        self.opened.call(self.opened.core.aclnnCoreBlame, words, position, value)

    def _deliver(self, temporary: Any, result: Any) -> None:
        if type(result) is DeviceArray:
            copies.copy(self.place, temporary, result)
        elif type(temporary) is DeviceArray:
            temporary._copy_to(result)
        else:
            np.copyto(result, temporary)
