"""Each way in which the CPU normalize cuts its work, around the sizes at which that changes."""

import numpy as np
import pytest

import aclnn_ops
from aclnn_ops import _reference
from tests.cpu.layouts import last_layout
from tests.operators.strategies import FLOATS

pytestmark = pytest.mark.usefixtures("isa")

# The shape, the axes along which the statistics vary, and those of the weight and bias.
LAYOUTS = {
    "rows": [((700, n), (0,), (1,)) for n in (4, 7, 8, 9, 16, 17, 49)]
    + [((3, n), (1,), (0,)) for n in (511, 512, 513, 1025, 16385)]
    + [((5, 67, 49), (1,), (1,)), ((900, 3, 9), (0, 2), (1,)), ((40, 3, 300), (0, 1, 2), ())],
    "one row": [((4801, n), (0,), (1,)) for n in (2, 3)] + [((900, 8, 3), (0, 2), (1,))],
    "periods": [((n, 3), (1,), (1,)) for n in (342, 6001)]
    + [((9, 130, 9), (1,), (1,)), ((3, 500, 4, 5), (0, 2), (2, 3)), ((9, 900, 4), (1,), ())],
}


def parameters(shape, statistics, affine, dtype):
    rng = np.random.default_rng(0)
    mean, std, weight, bias = (
        rng.uniform(1, 2, [n if i in axes else 1 for i, n in enumerate(shape)]).astype(kind)
        for axes, kind in [(statistics, "f4"), (statistics, dtype), (affine, dtype), (affine, "f4")]
    )
    return {"mean": mean, "std": std, "eps": 0.5, "weight": weight, "bias": bias}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [*FLOATS, np.dtype("f8")], ids=str)
def test_the_same_bits_in_any_memory_order_and_in_place(layout, dtype):
    for shape, *axes in LAYOUTS[layout]:
        x = np.random.default_rng(1).normal(size=shape).astype(dtype)
        given = parameters(shape, *axes, dtype)
        result = aclnn_ops.normalize(x, **given)
        assert last_layout() == layout, shape
        _reference.check(result, _reference.normalize(x, **given))
        spaced = np.zeros((*shape, 2), dtype)[::-1, ..., 1]
        others = [
            aclnn_ops.normalize(np.asfortranarray(x), **given),
            aclnn_ops.normalize(x, **given, out=spaced),
            aclnn_ops.normalize(x, **given, out=np.empty(shape, dtype, "F")),
            aclnn_ops.normalize(x, **given, out=x),
        ]
        assert all(other.tobytes() == result.tobytes() for other in others), shape


def test_an_output_that_is_streamed_from_an_odd_address():
    row = np.arange(49, dtype=np.float16)
    x = np.broadcast_to(row, (120_000, 49))
    memory = np.zeros(x.size + 2, np.float32)
    out = memory[1:-1].reshape(x.shape)
    mean = np.arange(len(x), dtype=np.float32)
    aclnn_ops.normalize(x, mean, 2, dim=0, dtype=np.float32, out=out)
    assert np.array_equal(out, (row.astype(np.float32) - mean[:, None]) * 2)
    assert memory[0] == memory[-1] == 0
