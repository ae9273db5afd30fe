"""Each way in which the CPU standardize cuts its work, around the sizes at which that changes."""

import numpy as np
import pytest

import aclnn_ops
from aclnn_ops import _reference
from tests.cpu.layouts import last_layout
from tests.operators.strategies import FLOATS

pytestmark = pytest.mark.usefixtures("isa")

modes = pytest.mark.parametrize("mode", ["standard", "rms", "l2"])
ROWS = [(131, n) for n in (16, 17, 31, 32, 48)] + [(9, n) for n in (128, 129, 256, 257, 513)]
ROWS += [(3, n) for n in (1023, 1025, 2049, 16385, 65536)]


def noise(shape, dtype=np.float32):
    return np.abs(np.random.default_rng(0).normal(0, 20, shape)).astype(dtype)


def check(x, *arguments, out=None, **options):
    expected = _reference.standardize(x, *arguments, **options)
    result = aclnn_ops.standardize(x, *arguments, **options, out=out)
    _reference.check(result, expected)
    return result


@modes
@pytest.mark.parametrize("dtype", [*FLOATS, np.dtype("u1")], ids=str)
def test_rows_have_the_same_bits_alone_with_gaps_and_in_place(mode, dtype):
    for shape in ROWS:
        x = noise(shape, dtype)
        given = {"mode": mode, "weight": noise(shape[1]), "bias": -noise(shape[1])}
        result = check(x, **given)
        assert last_layout() == "measured rows", shape
        wide = np.zeros((shape[0], shape[1] + 3), result.dtype)
        others = [
            aclnn_ops.standardize(np.pad(x, [(0, 0), (0, 1)])[::-1, :-1], **given)[::-1],
            aclnn_ops.standardize(x, **given, out=wide[:, 1:-2]),
            np.concatenate([aclnn_ops.standardize(part, **given) for part in np.split(x, [1, 2])]),
        ]
        if result.dtype == dtype:
            others.append(aclnn_ops.standardize(x, **given, out=x))
        assert all(other.tobytes() == result.tobytes() for other in others), shape
        assert not wide[:, [0, -2, -1]].any()


@pytest.mark.parametrize("dtype", ["f4", "f2"])
def test_rows_take_parameters_along_any_axes(dtype):
    x = noise((3, 150, 40), dtype)
    shapes = [(1, 1, 1), (1, 1, 40), (1, 150, 1), (3, 1, 40), (1, 150, 40)]
    for weight in shapes:
        for bias in shapes:
            check(x, weight=noise(weight, dtype), bias=noise(bias)[..., ::-1] + 1)
            check(x, weight=noise(weight, dtype)[..., ::-1], bias=noise(bias)[..., ::-1])
            assert last_layout() == "measured rows"


@modes
@pytest.mark.parametrize("length", [3, 16, 40, 1100])
def test_each_hard_row_has_the_bits_that_it_has_alone(mode, length):
    x = noise((21, length))
    x[1] += 1e6
    x[2] += 60
    x[3], x[4], x[5] = 0, 1000.1, 1e-30
    x[6:9] *= np.float32([[2.0**100], [2.0**-100], [2.0**-70]])
    x[9, :2], x[10, 1], x[20, -1] = (np.inf, -np.inf), np.inf, np.nan
    for eps in (None, 1e-35 if mode == "l2" else 0.0):
        result = check(x, -1, mode, eps=eps)
        alone = [aclnn_ops.standardize(row, -1, mode, eps=eps) for row in x]
        np.testing.assert_array_equal(result, alone)
    if mode == "standard":
        assert not aclnn_ops.standardize(x)[3:6].any()


@pytest.mark.parametrize("dtype", ["f4", "f2"])
def test_rows_that_are_streamed_from_an_odd_address(dtype):
    few = noise((7, 301))
    x = np.tile(few, (2700, 1))
    memory = np.zeros(x.size + 2, dtype)
    out = aclnn_ops.standardize(x, dtype=dtype, out=memory[1:-1].reshape(x.shape))
    assert (out.reshape(-1, *few.shape) == check(few, dtype=dtype)).all()
    assert memory[0] == memory[-1] == 0


@pytest.mark.parametrize(
    ("shape", "dim", "layout"),
    [((40, 50), 0, "one slab"), ((5, 70, 3100), 1, "slabs"), ((17, 65537), 1, "slabs")],
)
def test_slabs(shape, dim, layout):
    kept = [1 if axis == dim else size for axis, size in enumerate(shape)]
    check(noise(shape), dim, weight=noise(kept), bias=noise(shape[dim]))
    assert last_layout() == layout
