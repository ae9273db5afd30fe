"""Shapes that reach each layout of the CPU gather and scatter, and a check that they did."""

import numpy as np

import aclnn_ops
from aclnn_ops import _reference
from tests.cpu.layouts import last_layout

VECTOR_BYTES = {"avx512": 64, "avx2": 32, "baseline": 16, "neon": 16}

# The data's shape, dim, and the index's extent along it.
LAYOUTS = {
    "cache": [
        *(((9, 100), 1, count) for count in (15, 16, 33, 1025)),
        *(((n, 5), 1, count) for n, count in ((2, 3), (15, 3))),
        *(((n, 33), 1, count) for n, count in ((80, 5), (81, 31))),
        *(((70, width), 0, 45) for width in (3, 16, 33, 255, 1025)),
    ],
    "tile": [((65, 256), 0, 45), ((300, 512), 0, 77)],
    "selection": [((n, 1100), 0, 9) for n in (1, 2, 4, 5, 8, 9, 16, 17, 32, 33, 64)],
    "permutation": [
        ((n, slots), 1, count)
        for n, slots, count in ((16, 2, 1), (80, 3, 3), (81, 4, 2), (5000, 4, 4), (99, 16, 37))
    ],
    "memory": [((40_000, 5), 0, 30), ((3, 300_000), 1, 300)],
    "windows": [((300_000,), 0, 1), ((300_000,), 0, 280)],
    "one lane": [((50,), 0, 40_000)],
}


def expected_layout(layout, isa, x, dim, reduce="gather"):
    """Return the layout that one of LAYOUTS[layout] has for this type and operation."""
    if reduce == "mean" or (reduce in ("add", "multiply") and x.dtype.name.endswith("float16")):
        return "slot table" if layout in ("memory", "windows") else "tile"
    if layout == "selection" and x.shape[dim] * x.itemsize > VECTOR_BYTES[isa]:
        return "tile"
    permutes = reduce == "gather" and isa.startswith("avx") and x.itemsize in (2, 4)
    if layout == "permutation" and not permutes:
        return "cache"
    if layout == "one lane" or (layout, reduce) == ("windows", "gather"):
        return "memory"
    return layout


def values(shape, dtype):
    return np.random.default_rng(shape).uniform(-9, 9, shape).astype(dtype)


def indices(shape, dim, count, dtype=np.int64):
    index_shape = (*shape[:dim], count, *shape[dim + 1 :])
    return np.random.default_rng(0).integers(0, shape[dim], index_shape, dtype)


def check(operator, *arguments, layout=None, **options):
    """Compare with the reference, a scatter in place too. Unless it is None, `layout` must run."""
    expected = getattr(_reference, operator)(*arguments, **options)
    _reference.check(getattr(aclnn_ops, operator)(*arguments, **options), expected)
    assert layout in (None, last_layout()), f"{last_layout()} ran"
    if operator.startswith("scatter"):
        data = arguments[0].copy("K")
        getattr(aclnn_ops, operator)(data, *arguments[1:], **options, out=data)
        _reference.check(data, expected)
