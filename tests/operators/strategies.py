"""Runs a call of `aclnn_ops.testing`, or one written out, and checks what operators promise."""

import numpy as np
from hypothesis import strategies as st

import aclnn_ops
from aclnn_ops import testing
from aclnn_ops.testing._arrays import (  # noqa: F401
    BFLOAT16,
    FLOAT8S,
    FLOATS,
    HALVES,
    MOVABLE,
    SMALL_INTEGERS,
    dims,
    generators,
    laid_out,
    numbers,
    random_bits,
    shapes,
)
from aclnn_ops.testing._layouts import LAYOUTS  # noqa: F401

# The positions of the arguments that go to the device first.
placements = st.one_of(st.just(()), st.sets(st.integers(0, 3)))


def float_types(target):
    return [*FLOATS, np.dtype("f8")] if target.is_cpu else FLOATS


def number_types(target):
    return [*float_types(target) * 2, *SMALL_INTEGERS]


def supported_calls(operator, target, **options):
    """Return the strategy of the calls that a device can do, and whose result it specifies."""
    if not operator.startswith("scatter"):
        return testing.calls(operator, **options)
    if target.has_our_kernels:
        return testing.calls(
            operator, dtypes=MOVABLE + FLOAT8S if target.is_cpu else None, **options
        )
    reductions = st.sampled_from([None, "add", "multiply", "mean"])
    return testing.calls(operator, reduce=reductions, any_order=True, **options)


def to_numpy(result):
    if isinstance(result, tuple):
        return tuple(map(to_numpy, result))
    return result.numpy() if isinstance(result, aclnn_ops.DeviceArray) else result


def run_and_check(call, on_device=()):
    """Return the call's result in NumPy, having checked its values, its kind and the inputs."""
    arrays = [a for a in (*call.args, *call.kwargs.values()) if isinstance(a, np.ndarray)]
    before = [array.tobytes() for array in arrays]
    moved = [
        aclnn_ops.to_device(argument)
        if position in on_device and isinstance(argument, np.ndarray)
        else argument
        for position, argument in enumerate(call.args)
    ]
    result = getattr(aclnn_ops, call.operator)(*moved, **call.kwargs)
    for array in result if isinstance(result, tuple) else [result]:
        if any(isinstance(argument, aclnn_ops.DeviceArray) for argument in moved):
            assert isinstance(array, aclnn_ops.DeviceArray)
        else:
            assert type(array) is np.ndarray
            assert array.flags.writeable
            assert array.flags.c_contiguous
            assert not any(np.may_share_memory(array, operand) for operand in arrays)
    result = to_numpy(result)
    call.check(result)
    assert [array.tobytes() for array in arrays] == before
    return result


def check_call(name, *arguments, on_device=(), **options):
    return run_and_check(testing.Call(name, *arguments, **options), on_device)
