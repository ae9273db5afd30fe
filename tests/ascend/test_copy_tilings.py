"""The Ascend copy between views: each kernel and variant, and any two layouts."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import simulator
from tests.benchmarks.sim_copy import S, copying, noise, part, turned, whole


def run(size, source, target, cores):
    """Check a copy, and return its launches. Each side is an array's shape, and a view of that."""
    rng = np.random.default_rng(0)
    (from_shape, read), (to_shape, write) = source, target
    job = copying(noise(rng, from_shape, size), read, noise(rng, to_shape, size), write)
    with simulator.cores(cores), simulator.timeline() as launches:
        job.check(job.run())
    return [(launch.kernel, launch.variant) for launch in launches]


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
def views(draw, shape):
    """Lay the axes out in any order, with gaps. Without one at the end, the model refuses any
    access beyond the view's last element."""
    axes = range(len(shape))
    order = draw(st.just(list(axes)) | st.permutations(axes))
    sizes, subscript, room = [], [], 8  # The array may be about this many times the view.
    for axis in reversed(order):
        gaps = st.sampled_from([0, 0, 0, 1, 5, 70] if room * shape[axis] > 150 else [0, 0, 0, 1])
        before, after, step = draw(st.tuples(gaps, gaps, st.sampled_from([1, 1, 1, 2, 3])))
        end = before + (shape[axis] - 1) * step + 1
        if end + after > room * shape[axis]:
            before, after, step, end = 0, 0, 1, shape[axis]
        room *= shape[axis] / (end + after)
        sizes.insert(0, end + after)
        subscript.insert(0, slice(before, end, step))
    return sizes, lambda x: x[tuple(subscript)].transpose(np.argsort(order).tolist())


@settings(max_examples=3 * settings().max_examples)
@given(st.data(), shapes(), st.sampled_from([1, 2, 4, 8]), st.sampled_from([1, 2, 7, 40, 48]))
def test_any_two_layouts(data, shape, size, cores):
    repeated = [data.draw(st.sampled_from([extent] * 5 + [1])) for extent in shape]
    assert len(run(size, data.draw(views(repeated)), data.draw(views(shape)), cores)) <= 1


def dense(*shape):
    return shape, whole


def cropped(*shape):
    """A view whose rows start at odd places."""
    return (*shape[:-1], shape[-1] + 3), part(S[..., 1:-2])


def swapped(*shape):
    """The same, with the last two axes in the other order in memory."""
    axes = (*range(len(shape) - 2), -1, -2)
    return (*shape[:-2], shape[-1], shape[-2] + 3), lambda x: x[..., 3:].transpose(axes)


ROWS, GATHERED, TRANSPOSE = "copy_rows", "copy_gathered", "transpose_operands"

# The kernel and its variant; the element's size, the source and the output.
CASES = [
    (ROWS, "strided", 2, cropped(700, 301), dense(700, 301)),
    (ROWS, "strided", 4, dense(3, 50_001), cropped(3, 50_001)),  # Rows of several tiles.
    (ROWS, "strided", 2, ((3, 9, 70, 128), turned(0, 2, 1, 3)), dense(3, 70, 9, 128)),
    (GATHERED, "8 bits", 1, ((50_003, 3), turned()), dense(3, 50_003)),
    (GATHERED, "8 bits", 1, ((3, 50_003), turned()), dense(50_003, 3)),
    (GATHERED, "16 bits", 2, ((140_001,), part(S[::2])), dense(70_001)),
    (GATHERED, "32 bits", 4, ((9001, 100), part(S[:, -1])), dense(9001)),
    (GATHERED, "32 bits", 8, ((3, 9001), turned()), dense(9001, 3)),
    (GATHERED, "repeated", 1, dense(1), cropped(3001, 99)),
    (GATHERED, "repeated", 8, dense(5), dense(9001, 5)),
    (TRANSPOSE, "8 bits", 1, swapped(601, 515), cropped(601, 515)),
    (TRANSPOSE, "16 bits", 2, swapped(3, 301, 259), cropped(3, 301, 259)),
    (TRANSPOSE, "32 bits", 4, swapped(301, 259), cropped(301, 259)),
    (TRANSPOSE, "32 bits", 2, ((259, 301, 2), turned(1, 0, 2)), dense(301, 259, 2)),  # In pairs.
    (TRANSPOSE, "64 bits", 8, swapped(301, 259), cropped(301, 259)),
]


@pytest.mark.parametrize("cores", [1, 5])
@pytest.mark.parametrize("case", CASES, ids=lambda case: str(case[:3]))
def test_each_variant(case, cores):
    kernel, variant, size, source, target = case
    assert run(size, source, target, cores) == [(kernel, variant)]
