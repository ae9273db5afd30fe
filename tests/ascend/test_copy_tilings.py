"""The Ascend copy between views: each kernel and variant, and any two layouts."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided

import aclnn_ops
from tests import simulator
from tests.ascend.views import check_copy, copy_on_sim, noise

GUARD = 40  # Elements behind a view. Those in front of it are drawn, and also misalign it.


def run(source, read, target, write, cores):
    """Check a copy, and return its one launch."""
    with simulator.cores(cores), simulator.timeline() as launches:
        result = copy_on_sim(source, read, target, write)
    check_copy(result, source, read, target, write)
    (launch,) = launches
    return launch


def extent(shape, strides):
    return 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))


def view_of(shape, strides, offset):
    return lambda flat: as_strided(flat[offset:], shape, [s * flat.itemsize for s in strides])


def run_layouts(shape, from_strides, to_strides, size, cores, offsets=(3, 5)):
    """The source ends with its last element, so that the model refuses any read beyond it."""
    rng = np.random.default_rng(0)
    source = noise(rng, offsets[0] + extent(shape, from_strides), size)
    target = noise(rng, offsets[1] + extent(shape, to_strides) + GUARD, size)
    read, write = view_of(shape, from_strides, offsets[0]), view_of(shape, to_strides, offsets[1])
    return run(source, read, target, write, cores)


@st.composite
def shapes(draw):
    rank, room = draw(st.integers(1, 8)), draw(st.sampled_from([300, 5000, 60_000]))
    sizes = []
    for left in range(rank, 0, -1):
        fair = max(2, round(room ** (1 / left)))
        size = draw(st.sampled_from([1, 2, 3, 16, 64]) | st.integers(fair // 2, 2 * fair))
        sizes.append(min(size, room))
        room //= sizes[-1]
    return draw(st.permutations(sizes))


@st.composite
def strides_for(draw, shape, *, may_overlap):
    """Lay the axes out in any order, with gaps. A source's may also repeat or overlap."""
    axes = range(len(shape))
    strides, covered = [0] * len(shape), 1
    for axis in draw(st.just(axes[::-1]) | st.permutations(axes)):
        gaps = [0, 0, 0, 0, 1, 5, 70, covered] if covered * 100 < math.prod(shape) + 500 else [0, 1]
        strides[axis] = covered + draw(st.sampled_from(gaps))
        if may_overlap:
            strides[axis] = draw(st.sampled_from([strides[axis]] * 5 + [0, covered // 2]))
        covered += (shape[axis] - 1) * strides[axis]
    return strides


@settings(max_examples=3 * settings().max_examples)
@given(st.data(), shapes(), st.sampled_from([1, 2, 4, 8]), st.sampled_from([1, 2, 7, 40, 48]))
def test_any_two_layouts(data, shape, size, cores):
    from_strides = data.draw(strides_for(shape, may_overlap=True), label="from")
    to_strides = data.draw(strides_for(shape, may_overlap=False), label="to")
    offsets = data.draw(st.tuples(st.integers(0, 33), st.integers(0, 33)), label="offsets")
    run_layouts(shape, from_strides, to_strides, size, cores, offsets)


ROWS, GATHERED, TRANSPOSE = "copy_rows", "copy_gathered", "transpose_operands"

# The kernel and its variant; the element's size, the shape, and the strides of source and output.
CASES = [
    (ROWS, "contiguous", 1, (300_001,), (1,), (1,)),
    (ROWS, "strided", 2, (700, 301), (333, 1), (310, 1)),
    (ROWS, "strided", 4, (3, 50_001), (50_003, 1), (50_002, 1)),  # Rows of several tiles.
    (ROWS, "strided", 2, (3, 70, 9, 128), (80_640, 1152, 128, 1), (80_640, 128, 8960, 1)),
    (ROWS, "strided", 4, (300, 200), (3, 1), (200, 1)),  # Windows that overlap.
    (GATHERED, "8 bits", 1, (3, 50_003), (1, 3), (50_003, 1)),
    (GATHERED, "8 bits", 1, (50_003, 3), (1, 50_003), (3, 1)),
    (GATHERED, "16 bits", 2, (70_001,), (2,), (1,)),
    (GATHERED, "32 bits", 4, (9001,), (100,), (1,)),
    (GATHERED, "32 bits", 8, (9001, 3), (1, 9001), (3, 1)),
    (GATHERED, "repeated", 1, (3001, 99), (0, 0), (101, 1)),
    (GATHERED, "repeated", 8, (9001, 5), (0, 1), (5, 1)),
    (TRANSPOSE, "8 bits", 1, (601, 515), (1, 603), (517, 1)),
    (TRANSPOSE, "16 bits", 2, (3, 301, 259), (80_000, 1, 303), (80_001, 260, 1)),
    (TRANSPOSE, "32 bits", 4, (301, 259), (1, 303), (260, 1)),
    (TRANSPOSE, "32 bits", 2, (301, 259, 2), (2, 602, 1), (518, 2, 1)),  # Pairs move as one.
    (TRANSPOSE, "64 bits", 8, (301, 259), (1, 303), (260, 1)),
]


@pytest.mark.parametrize("cores", [1, 5])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_each_variant(case, cores):
    kernel, variant, size, *layouts = case
    launch = run_layouts(*layouts, size, cores)
    assert (launch.kernel, launch.variant) == (kernel, variant)


def test_a_negative_stride_is_refused():
    x = np.arange(6, dtype=np.uint32)
    with pytest.raises(aclnn_ops.AclError, match="no negative stride"):
        copy_on_sim(x, lambda x: x[::-1], x, lambda x: x)
