"""Runs a call whose operands the core cannot use as they are, or names what is wrong with it.

Each step here is an ordinary call on ordinary arrays, so order, late errors and graphs need no
further thought.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from aclnn_ops._binding.acl import BAD_ARGUMENT
from aclnn_ops._binding.core import APART, SAME, TYPES
from aclnn_ops._binding.dtypes import INT32, INT64, UINT8, DType, name_of
from aclnn_ops._binding.layout import Layout, Shape
from aclnn_ops._binding.operators import OUT, TARGET
from aclnn_ops._calls import copies
from aclnn_ops._calls.empty import blame_bad_index
from aclnn_ops._calls.function import Function, Needs, RefusedError, check_visits
from aclnn_ops._calls.vendor import gaps
from aclnn_ops._calls.vendor.context import Context
from aclnn_ops._errors import AclError
from aclnn_ops._runtime import host
from aclnn_ops._runtime.array import DeviceArray, check_out, new_array, upload
from aclnn_ops._runtime.launch import pass_on, try_launch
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


def _as_addresses(array: Any) -> Any:
    """Return a NumPy array with the same addresses, which need not be the host's."""
    return array._host_view() if type(array) is DeviceArray else array


def _check_apart(name: str, place: Place, outs: Sequence[Any]) -> None:
    """Refuse two outs that share an element. Those that only interleave are fine."""
    if len(outs) != 2 or outs[0] is None or outs[1] is None:
        return
    first, second = outs
    if type(first) is type(second) is DeviceArray:
        if copies.overlap(place.opened, first, second) == APART:
            return
    elif type(first) is not type(second) and not place.opened.is_host:
        return
    if np.shares_memory(_as_addresses(first), _as_addresses(second)):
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
    if function.family not in opened.families:
        gaps.check(function, needs, opened, operands, dtype)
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
        dense = self._find_dense(operands, results)
        for position, array in enumerate(operands):
            if type(array) is ndarray or type(array) is DeviceArray:
                array = self._stage_input(position, array, dense.get(position), uses_numpy)
            staged.append(array)
        for array in results:
            if not self.are_new or (type(array) is ndarray and not uses_numpy):
                array = self._stage_output(array, len(operands), len(staged) in dense, uses_numpy)
            staged.append(array)
        del array
        if needs.without_kernel:
            self._run_without_kernel(needs.without_kernel, operands)
        elif self.function.family not in self.place.opened.families:
            on = Context(self.function, self.place, staged, self.options, self.is_in_place)
            on.on_host = {i: operands[i] for i in needs.indices if type(operands[i]) is ndarray}
            self.function.compose(on, *staged, *self.options)
        elif not self._launch() and not self._launch_beside_target():
            return False
        for position, result in enumerate(results, len(operands)):
            if staged[position] is not result:
                self._deliver(staged[position], result)
        return True

    def _find_dense(self, operands: Sequence[Any], results: list[Any]) -> dict[int, Shape]:
        """Return the operands that the kernel takes only in C order, and the shape of each."""
        opened, dense, arrays = self.place.opened, self.needs.dense, (*operands, *results)
        strided = [i for i, a in enumerate(arrays) if type(a) is DeviceArray and a._strides]
        if opened.is_host or not strided:
            return dense
        views = self.needs.views if self.function.family in opened.families else ()
        has_target = self.function.operand_roles[-1] == TARGET
        if has_target and copies.overlap(opened, arrays[0], arrays[-1]) == SAME:
            views += 0, len(operands)
        return {i: arrays[i]._shape for i in strided if i not in views} | dense

    def _stage_input(self, position: int, array: Any, shape: Shape | None, uses_numpy: bool) -> Any:
        is_index = position in self.needs.indices
        if shape is not None:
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

    def _stage_output(
        self, result: Any, input_count: int, needs_dense: bool, uses_numpy: bool
    ) -> Any:
        """Return the result itself if the kernel can write there, and else a temporary."""
        opened, staged = self.place.opened, self.staged
        if type(result) is DeviceArray:
            is_usable, is_dense = True, result._strides is None
        else:
            is_usable = uses_numpy and host.layout_of(result) is not None
            is_dense = result.flags.c_contiguous
        if not is_usable or (needs_dense and not is_dense):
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

    def _run_without_kernel(self, fill_outs: Callable[..., None], given: Sequence[Any]) -> None:
        place, staged = self.place, self.staged
        is_bad = blame_bad_index(self.function, self.needs, place, given, staged, self.options)
        if not (is_bad or self.is_in_place):
            fill_outs(place, *staged)
            for output in staged[len(given) :]:
                pass_on(place, staged[: len(given)], output)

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
