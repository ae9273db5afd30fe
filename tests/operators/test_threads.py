"""Results on cpu are the same bits for any number of threads."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aclnn_ops
from tests.operators import strategies as some
from tests.processes import run_script


@settings(max_examples=settings().max_examples // 2)
@given(st.data(), some.generators, st.sampled_from(some.FLOATS))
def test_results_do_not_depend_on_the_thread_count(data, rng, dtype):
    small = data.draw(some.shapes().filter(all))
    axis = data.draw(st.integers(0, len(small) - 1))
    shape = (*small[:axis], small[axis] * (500_000 // np.prod(small)), *small[axis + 1 :])
    x = rng.normal(3, 2, shape).astype(dtype)
    dims, dim = data.draw(some.dims(x.ndim)), data.draw(st.integers(0, x.ndim - 1))
    index = rng.integers(0, shape[dim], shape)

    def results(threads):
        aclnn_ops.set_num_threads(threads)
        with aclnn_ops.Device("cpu"):
            arrays = [
                *aclnn_ops.std_mean_correction(x, dims),
                aclnn_ops.gather(x, index, dim),
                aclnn_ops.scatter(x, dim, index, x),
                aclnn_ops.scatter(x, dim, index, x, "add"),
            ]
        return [array.tobytes() for array in arrays]

    before = aclnn_ops.get_num_threads()
    try:
        assert results(1) == results(2) == results(7)
    finally:
        aclnn_ops.set_num_threads(before)


@pytest.mark.parametrize(
    ("count", "kind"), [(0, ValueError), (-(2**40), ValueError), (1.5, TypeError)]
)
def test_a_bad_thread_count_changes_nothing(count, kind):
    before = aclnn_ops.get_num_threads()
    with pytest.raises(kind, match="set_num_threads: n"):
        aclnn_ops.set_num_threads(count)
    assert aclnn_ops.get_num_threads() == before


def test_more_threads_than_we_support_are_clamped():
    before = aclnn_ops.get_num_threads()
    try:
        aclnn_ops.set_num_threads(2**40)
        assert aclnn_ops.get_num_threads() == 256
    finally:
        aclnn_ops.set_num_threads(before)


@pytest.mark.parametrize(
    ("ours", "openmp", "count"), [("", "7", 7), ("", " 3,2", 3), ("5", "1", 5), ("999", "", 256)]
)
def test_openmps_variable_is_the_default_limit(ours, openmp, count):
    script = "print(aclnn_ops.get_num_threads())"
    assert run_script(script, ACLNN_OPS_NUM_THREADS=ours, OMP_NUM_THREADS=openmp) == str(count)


def test_a_senseless_openmp_variable_is_ignored():
    script = "print(aclnn_ops.get_num_threads())"
    assert len({run_script(script, OMP_NUM_THREADS=value) for value in ("", "0", "auto")}) == 1
