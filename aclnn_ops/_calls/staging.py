"""Runs a call whose operands the core cannot use as they are, or names what is wrong with it.

Each step here is an ordinary call on ordinary arrays, so order, late errors and graphs need no
further thought.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from aclnn_ops._binding.acl import BAD_ARGUMENT
from aclnn_ops._binding.core import APART, SAME, TYPES
from aclnn_ops._binding.dtypes import INT32, INT64, UINT8, DType, name_of
from aclnn_ops._binding.layout import Layout, Shape
from aclnn_ops._binding.operators import OUT
from aclnn_ops._calls import copies, vendor
from aclnn_ops._calls.composing import compose
from aclnn_ops._calls.function import Function, Needs, RefusedError, check_visits
from aclnn_ops._calls.vendor.context import Context
from aclnn_ops._errors import AclError
from aclnn_ops._runtime import host
from aclnn_ops._runtime.array import DeviceArray, check_out, new_array, upload
from aclnn_ops._runtime.launch import try_launch
from aclnn_ops._runtime.open_device import Place
from aclnn_ops._runtime.results import new_result


def check(
    function: Function, operands: Sequence[Any], options: Sequence[Any], shape: Shape, dtype: DType
) -> Needs:
    """Raise the error of a bad argument."""
    layouts: list[Layout | None] = []
    for array in operands:
        if type(array) is DeviceArray:
            layouts.append(Layout(array._shape, array._dtype))
        else:
            is_array = type(array) is ndarray
            layouts.append(Layout(array.shape, TYPES[array.dtype][0]) if is_array else None)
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
            layout, strides = out._strides and out._layout, out._strides
        else:
            layout = Layout((*out.shape, out.itemsize), UINT8, (*out.strides, 1))
            strides = out.strides
        if layout and not layout.is_dense and not layout.has_distinct_elements:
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
    outs: Sequence[Any] | None,
) -> Sequence[Any]:
    """Return the results of a call that has passed its check. `outs` may also hold None."""
    name, opened, arrays = function.name, place.opened, operands
    if outs is not None:
        arrays = [*operands, *outs]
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
    is_numpy = needs.on_few_rows and type(operands[0]) is type(operands[1]) is ndarray
    if needs.on_few_rows and is_numpy and host.layout_of(operands[0]) is None:
        rerun = functools.partial(_rerun, function, place, options, shape, dtype)
        return needs.on_few_rows(rerun, operands, outs or function.no_outs)

    on_device, results = DeviceArray in map(type, arrays), []
    for out in outs or function.no_outs:
        if out is None:
            out = new_array(opened, shape, dtype) if on_device else new_result(shape, dtype)
        results.append(out)
    if needs.without_kernel and not on_device:
        needs.without_kernel(None, *operands, *results)
        return results
    staging = _Staging(function, needs, place, options, outs is None)
    try:
        # cpu uses NumPy arrays where they are, unless a late error may have to be raised first.
        if opened.is_host and not (place.is_graph or needs.without_kernel):
            try:
                if staging.run(operands, results, True):
                    return results
            except AclError as error:
                if not on_device or error.code != BAD_ARGUMENT:
                    raise
        if not staging.run(operands, results, False):
            raise RuntimeError(f"{name}: the core has refused operands that were staged for it")
        return results
    except BaseException:
        staging.staged.clear()  # A traceback would keep the temporaries alive.
        results.clear()
        out = None
        raise


def _rerun(
    function: Function,
    place: Place,
    options: Sequence[Any],
    shape: Shape,
    dtype: DType,
    operands: Sequence[Any],
    outs: Sequence[Any],
) -> Sequence[Any]:
    shape = shape if outs[0] is None else outs[0].shape
    needs = check(function, operands, options, shape, dtype)
    return run(function, needs, place, operands, options, shape, dtype, outs)


class _Staging:
    __slots__ = ("are_new", "function", "is_in_place", "needs", "options", "place", "staged")

    def __init__(
        self, function: Function, needs: Needs, place: Place, options: Sequence[Any], are_new: bool
    ) -> None:
        self.function, self.needs, self.place, self.options = function, needs, place, options
        self.are_new = are_new  # The results are, so they overlap nothing.
        self.staged: list[Any] = []  # What the kernel gets: the inputs, and then the outputs.
        self.is_in_place = False

    def run(self, operands: Sequence[Any], results: list[Any], uses_numpy: bool) -> bool:
        """Return False, with the results untouched, if the core refuses."""
        self.staged = staged = []
        self.is_in_place, needs = False, self.needs
        for position, array in enumerate(operands):
            if type(array) is ndarray or (type(array) is DeviceArray and needs.indices):
                array = self._stage_input(position, array, uses_numpy)
            staged.append(array)
        for array in results:
            if not self.are_new or (type(array) is ndarray and not uses_numpy):
                array = self._stage_output(array, len(operands), uses_numpy)
            staged.append(array)
        del array
        if needs.without_kernel or not self.place.opened.has_our_kernels:
            on = Context(self.function, self.place, self.is_in_place)
            compose(on, needs, operands, staged, self.options)
        elif not self._launch() and not self._launch_beside_target():
            return False
        for position, result in enumerate(results, len(operands)):
            if staged[position] is not result:
                self._deliver(staged[position], result)
        return True

    def _stage_input(self, position: int, array: Any, uses_numpy: bool) -> Any:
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
            return upload(self.place.opened, array)
        return array if host.layout_of(array) else copies.dense_copy(self.place, array)

    def _stage_output(self, result: Any, input_count: int, uses_numpy: bool) -> Any:
        """Return the result itself if the kernel can write there, and else a temporary."""
        opened, staged = self.place.opened, self.staged
        if type(result) is DeviceArray:
            is_usable, is_dense = True, result._strides is None
        else:
            is_usable = uses_numpy and host.layout_of(result) is not None
            is_dense = result.flags.c_contiguous
        if not is_usable or (not is_dense and len(staged) in self.needs.dense):
            return self._temporary(result, on_device=not uses_numpy)
        shared, is_in_place = [], False
        for position, other in enumerate(staged):
            how = copies.overlap(opened, result, other)
            if how == SAME and position == 0 and self.function.operand_roles[-1] != OUT:
                is_in_place = True
            elif how != APART:
                shared.append(position)
        # Either the inputs that it overlaps are copied beforehand, or the result afterwards.
        if shared and not is_in_place:
            is_cheaper = sum(staged[position].nbytes for position in shared) <= result.nbytes
            if shared[-1] >= input_count or not is_cheaper:
                return self._temporary(result, on_device=not uses_numpy)
        for position in shared:
            staged[position] = copies.dense_copy(self.place, staged[position])
        self.is_in_place = is_in_place
        return result

    def _temporary(self, like: Any, *, on_device: bool) -> Any:
        if on_device or type(like) is DeviceArray:
            return new_array(self.place.opened, like.shape, like.dtype)
        return new_result(like.shape, TYPES[like.dtype][0])

    def _launch(self) -> bool:
        return try_launch(self.function, self.place, self.staged, self.options, True)

    def _launch_beside_target(self) -> bool:
        """Run a call in place that has no such kernel, through a temporary."""
        if not (self.is_in_place and self.needs.write_back):
            return False
        target = self.staged[-1]
        self.staged[-1] = temporary = self._temporary(target, on_device=False)
        if not self._launch():
            return False
        self.needs.write_back(self.place, temporary, target)
        self.staged[-1] = target
        return True

    def _deliver(self, temporary: Any, result: Any) -> None:
        if type(result) is DeviceArray:
            copies.copy(self.place, temporary, result)
        elif type(temporary) is DeviceArray:
            temporary._copy_to(result)
        else:
            np.copyto(result, temporary)
