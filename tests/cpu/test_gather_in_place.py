"""`gather_slices(x, order, out=x)`, which cpu does without a temporary if the rows are long."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aclnn_ops
from aclnn_ops import _reference
from tests.cpu.index_cases import values
from tests.cpu.layouts import last_layout

IN_PLACE = "slices in place"


@given(data=st.data())
def test_any_order(isa, data):
    beams, negative = data.draw(st.integers(2, 9)), data.draw(st.sampled_from(["wrap", "skip"]))
    some = st.lists(st.integers(-beams, beams - 1), min_size=beams, max_size=beams)
    order = data.draw(some | st.permutations(range(beams)))
    layers, tokens = data.draw(st.integers(1, 3)), data.draw(st.sampled_from([4, 7, 300]))
    whole = values((layers, beams, 2, tokens + data.draw(st.integers(0, 1)), 33), np.float16)
    x, rest = whole[..., :tokens, :], whole[..., tokens:, :].copy()
    options = {"negative": negative} | ({"fill_value": 5} if negative == "skip" else {})

    expected = _reference.gather_slices(x, order, 1, **options)
    assert aclnn_ops.gather_slices(x, order, 1, **options, out=x) is x
    assert last_layout() == IN_PLACE
    _reference.check(x, expected)
    assert np.array_equal(whole[..., tokens:, :], rest)


def test_many_rows_need_no_temporary(isa):
    x, order = values((700, 1024), np.float32), np.random.default_rng(0).permutation(700)
    expected = x[order]
    aclnn_ops.Device("cpu").empty_cache()
    tracemalloc.start()
    aclnn_ops.gather_slices(x, order, out=x)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert np.array_equal(x, expected)
    assert peak < x.nbytes / 10


def test_a_bad_index_changes_nothing(isa):
    x = values((3, 40_000), np.float32)
    before = x.copy()
    with pytest.raises(aclnn_ops.BadIndexError, match="index 3 "):
        aclnn_ops.gather_slices(x, [1, 0, 3], out=x)
    assert np.array_equal(x, before)


def test_an_index_that_lies_in_the_array_is_read_first(isa):
    x = np.tile(np.arange(3), (3, 20))[:, ::-1] + np.arange(3)[:, None] * (np.arange(60) > 2)
    expected = x[x[0, :3]]
    aclnn_ops.gather_slices(x, x[0, :3], out=x)
    assert np.array_equal(x, expected)


@pytest.mark.parametrize("device", ["cpu", "sim"])
@pytest.mark.parametrize("width", [3, 300])
def test_device_arrays_and_graphs(device, width):
    x, order = values((4, width), np.float32), np.array([3, 0, 0, 2])
    cache, index = aclnn_ops.to_device(x, device), aclnn_ops.to_device(order, device)
    aclnn_ops.gather_slices(cache, index, out=cache)
    assert device == "sim" or (last_layout() == IN_PLACE) == (width == 300)
    with aclnn_ops.Graph(device) as graph:
        aclnn_ops.gather_slices(cache, index, out=cache)
    graph.replay()
    assert np.array_equal(cache.numpy(), x[order][order])
    graph.close()
