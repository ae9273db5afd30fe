"""Operands that lie side by side in one allocation, so that they share blocks and cache lines."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import aclnn_ops
from aclnn_ops import _reference
from tests.operators import strategies as some

pytestmark = pytest.mark.once_per_device

STATISTICS = ["std_mean_correction", "batch_norm_stats", "reduce_std_with_mean"]
ELEMENTWISE = ["normalize", "standardize"]
INDEXING = ["gather", "gather_slices", "scatter", "scatter_slices"]
SEGMENTS = ["segment_reduce", "segment_std_mean"]
few = settings(max_examples=settings().max_examples // 3)


def side_by_side(arrays, order):
    """Return device copies that touch, but for the gaps that their elements' alignment needs."""
    memory = aclnn_ops.zeros(sum(array.nbytes + 8 for array in arrays), np.uint8)
    views, offset = [None] * len(arrays), 0
    for i in order:
        array = arrays[i]
        offset += -offset % array.itemsize
        dtype = array.dtype.newbyteorder("=") if array.dtype.byteorder in "<>" else array.dtype
        views[i] = aclnn_ops.from_pointer(
            memory.ptr + offset, array.shape, dtype, memory.device, owner=memory
        )
        aclnn_ops.to_device(array, out=views[i])
        offset += array.nbytes
    return views


def place(call, data):
    """Return the call's arguments and options, `out` included, and a view of each array by id."""
    result = getattr(aclnn_ops, call.operator)(*call.args, **call.kwargs)
    outs = [np.zeros_like(part) for part in (result if isinstance(result, tuple) else [result])]
    arrays = [a for a in (*call.args, *call.kwargs.values(), *outs) if isinstance(a, np.ndarray)]
    order = data.draw(st.permutations(range(len(arrays))))
    views = dict(zip(map(id, arrays), side_by_side(arrays, order), strict=True))
    options = {name: views.get(id(value), value) for name, value in call.kwargs.items()}
    options["out"] = tuple(views[id(out)] for out in outs) if outs[1:] else views[id(outs[0])]
    return [views.get(id(value), value) for value in call.args], options, views


@pytest.mark.parametrize("operator", STATISTICS + ELEMENTWISE + INDEXING + SEGMENTS)
@few
@given(data=st.data())
def test_neighbours_are_left_alone(target, operator, data):
    call = data.draw(some.supported_calls(operator, target, max_size=3000))
    arguments, options, views = place(call, data)
    call.check(getattr(aclnn_ops, operator)(*arguments, **options))
    for array in (*call.args, *call.kwargs.values()):
        if id(array) in views:
            kept = views[id(array)].numpy()
            assert kept.tobytes() == array.astype(kept.dtype).tobytes()


@pytest.mark.parametrize("operator", INDEXING)
@few
@given(data=st.data())
def test_a_bad_index_beside_the_result_is_reported(target, operator, data):
    call = data.draw(some.supported_calls(operator, target, max_size=3000))
    arguments, options, _ = place(call, data)
    at = 1 if operator.startswith("gather") else 2
    index = np.array(call.args[at])
    assume(isinstance(arguments[at], aclnn_ops.DeviceArray) and index.size > 0)
    assume(index.itemsize >= 4 and options["out"].numpy().size > 0)
    index.flat[data.draw(st.integers(0, index.size - 1))] = 10**9
    aclnn_ops.to_device(index, out=arguments[at])
    with pytest.raises(aclnn_ops.BadIndexError, match=str(10**9)):
        getattr(aclnn_ops, operator)(*arguments, **options).numpy()


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1)])
def test_offsets_beside_the_result(target, order):
    x, offsets = np.float32(np.arange(42).reshape(6, 7)), np.int32([0, 2, 2, 6])
    *operands, out = side_by_side([x, offsets, np.zeros((3, 7), np.float32)], order)
    result = aclnn_ops.segment_reduce(*operands, out=out)
    _reference.check(result.numpy(), _reference.segment_reduce(x, offsets))
