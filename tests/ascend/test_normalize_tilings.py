"""Each kind of table of the Ascend normalize, and what a call costs on the model."""

import numpy as np
import pytest

import aclnn_ops
from aclnn_ops import _reference
from tests import simulator
from tests.cpu.test_normalize_layouts import parameters
from tests.operators.strategies import FLOATS

# How the mean's table is made; the shape, the axes along which the statistics vary, and those of
# the weight and bias.
CASES = [
    ("by row", (130, 768), (0,), (1,)),
    ("by row", (3000, 8), (0,), (1,)),  # More rows than one Brcb covers.
    ("by row", (40, 1001), (0,), (1,)),  # Padded rows.
    ("by row", (3, 20011), (0,), (1,)),  # Rows of several tiles.
    ("by row, gathered", (40, 4, 8, 64), (0, 1), (1, 2)),
    ("by column", (300, 256), (1,), (0,)),
    ("by column, gathered", (20011, 3), (1,), (1,)),  # One row, folded.
    ("by column, gathered", (400, 40, 25), (1,), (0,)),
    ("spread", (4001, 13), (0,), (1,)),
    ("by element", (40, 1001), (0, 1), (1,)),
    ("by element, gathered", (20011, 3), (0,), (1,)),
    ("by element, gathered", (2000, 8, 3), (0, 2), (1,)),
]


def run(cores, call):
    """Return the call's result, its one launch, and the bytes that it requested."""
    simulator.take_counters()
    with simulator.cores(cores), simulator.timeline() as launches:
        result = call()
    counted, (launch,) = simulator.take_counters(), launches
    return result, launch, counted.bytesRead + counted.bytesWritten


@pytest.mark.parametrize(("cores", "dtype"), [(1, FLOATS[0]), (48, FLOATS[1])], ids=str)
@pytest.mark.parametrize(("variant", "shape", "statistics", "affine"), CASES, ids=str)
def test_each_table(variant, shape, statistics, affine, cores, dtype):
    x = np.random.default_rng(1).normal(size=shape).astype(dtype)
    given = parameters(shape, statistics, affine, dtype)
    result, launch, requested = run(cores, lambda: aclnn_ops.normalize(x, **given, device="sim"))
    assert launch.variant == variant
    _reference.check(result, _reference.normalize(x, **given))
    assert requested <= 1.05 * (2 * x.nbytes + sum(getattr(p, "nbytes", 0) for p in given.values()))


def test_a_cast_moves_each_byte_once():
    x = aclnn_ops.to_device(np.ones(100_003, np.float32), "sim")
    _, launch, requested = run(48, lambda: x.astype(np.float16).numpy())
    assert (launch.variant, requested) == ("no table", 6 * x.size)
