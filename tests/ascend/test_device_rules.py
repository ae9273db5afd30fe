"""What sim, like an NPU, does not forgive: saturation mode, and memory that nothing has written."""

import numpy as np
import pytest

import aclnn_ops
from tests import simulator
from tests.ascend import test_copy_tilings as copies
from tests.ascend import test_gather_tilings as gathers
from tests.ascend import test_scatter_tilings as tilings
from tests.ascend.indexing import check_reported, run, values, watched

SATURATION, INF_AND_NAN = 0, 1


@pytest.fixture
def saturating():
    simulator.books().acl.call("aclrtSetDeviceSatMode", SATURATION)
    yield
    simulator.books().acl.call("aclrtSetDeviceSatMode", INF_AND_NAN)


def special(dtype):
    return np.resize(np.array([np.inf, np.nan, 1], dtype), (3, 1237))


INDEX = np.zeros((1, 1237), np.int32)
CONVERTING = {
    "statistics": lambda x: aclnn_ops.std_mean_correction(x, 0, device="sim").mean,
    "scatter": lambda x: aclnn_ops.scatter(x, 0, INDEX, x[:1], "add", device="sim"),
    "segments": lambda x: aclnn_ops.segment_reduce(x, np.array([0, 3]), device="sim"),
    "cast": lambda x: aclnn_ops.to_device(x.astype(np.float32), "sim").astype(x.dtype).numpy(),
}


@pytest.mark.usefixtures("saturating")
@pytest.mark.parametrize("name", CONVERTING)
def test_saturation_mode_is_refused_for_half_types_but_not_for_float32(name):
    with pytest.raises(aclnn_ops.AclError, match="saturation mode"):
        CONVERTING[name](special(np.float16))
    assert np.isnan(CONVERTING[name](special(np.float32))).any()


def test_saturation_mode_is_noticed_by_a_call_that_has_run_before(request):
    x = aclnn_ops.to_device(np.float32([np.nan, np.inf]), "sim")
    x.astype(np.float16).numpy()
    request.getfixturevalue("saturating")
    with pytest.raises(aclnn_ops.AclError, match="saturation mode"):
        x.astype(np.float16)


@pytest.mark.usefixtures("saturating")
def test_moving_bits_works_in_saturation_mode():
    x = special(np.float16)
    np.testing.assert_array_equal(aclnn_ops.gather(x, INDEX, 0, device="sim"), x[:1])
    np.testing.assert_array_equal(aclnn_ops.scatter(x, 0, INDEX, x[:1], device="sim"), x)


@pytest.mark.usefixtures("saturating")
@pytest.mark.parametrize("name", tilings.SCATTERS)
def test_no_scatter_needs_its_slots_to_wrap(name):
    tiling, rng = tilings.SCATTERS[name], np.random.default_rng(0)
    dtype, reduce, include_self = next(mode for mode in tiling.modes if mode[0] == "float32")
    data, updates = values(rng, tiling.shape, dtype), values(rng, tiling.visited, dtype)
    index, negative = tiling.draw_index(rng, len(name))
    options = {"include_self": include_self, "negative": negative}
    tiling.check_ran(tilings.scatter(tiling, data, index, updates, reduce, **options))


@pytest.mark.usefixtures("saturating")
@pytest.mark.parametrize("name", gathers.GATHERS)
def test_no_gather_needs_its_offsets_to_wrap(rng, name):
    tiling = gathers.GATHERS[name]
    for number, dtype in enumerate(["uint8", "int64"], len(name)):
        index, negative = tiling.draw_index(rng, number)
        data, options = values(rng, tiling.shape, dtype), {"negative": negative}
        seen = run("gather" + tiling.suffix, data, index, tiling.dim, cores=tiling.cores, **options)
        tiling.check_ran(seen)


@pytest.mark.usefixtures("saturating")
@pytest.mark.parametrize("negative", ["raise", "wrap"])
@pytest.mark.parametrize("bad", [-(2**31), 2**31 - 1])
def test_an_index_at_the_limit_of_int32_is_reported_in_saturation_mode(bad, negative):
    data, index = np.zeros((3, 500), np.float32), np.zeros((3, 500), np.int32)
    index[1, 7] = bad
    with watched():
        index = aclnn_ops.to_device(index)
        check_reported(lambda: aclnn_ops.gather(data, index, 1, negative=negative), (bad, (1, 7)))


@pytest.mark.usefixtures("saturating")
def test_bytes_are_rearranged_in_saturation_mode():
    launches = copies.run(1, copies.swapped(3, 5003), copies.dense(3, 5003), cores=2)
    assert launches == [("copy_gathered", "8 bits")]


@pytest.mark.usefixtures("saturating")
@pytest.mark.parametrize(("slots", "count"), [(50_000, 20_000), (300_000, 1000)])
@pytest.mark.parametrize("reduce", [None, "add"])
def test_rows_of_a_large_table_are_found_in_saturation_mode(slots, count, reduce):
    rng = np.random.default_rng(0)
    data, updates = values(rng, (slots, 8), "float32"), values(rng, (count, 8), "float32")
    index = rng.integers(-slots // 9, slots, count)
    run("scatter_slices", data, 0, index, updates, reduce, negative="skip", in_place=True)


@pytest.mark.usefixtures("saturating")
@pytest.mark.parametrize("dtype", ["int16", "int32"])
def test_saturation_mode_is_refused_for_integers_that_must_wrap(dtype):
    x = np.full((3, 1237), np.iinfo(dtype).max, dtype)
    for reduce in ("add", "multiply"):
        with pytest.raises(aclnn_ops.AclError, match="saturation mode"):
            aclnn_ops.scatter(x, 0, INDEX, x[:1], reduce, device="sim")
    run("scatter", x, 0, INDEX, x[:1], "amin")


def unwritten(shape, dtype=np.float32):
    aclnn_ops.Device("sim").empty_cache()  # A block that is used again counts as written.
    return aclnn_ops.empty(shape, dtype, device="sim")


COMPUTING = {
    "statistics": lambda x: aclnn_ops.std_mean_correction(x).mean,
    "standardize": aclnn_ops.standardize,
    "normalize": lambda x: aclnn_ops.normalize(x, 1.0, 2.0),
    "bags": lambda x: aclnn_ops.segment_reduce(x, index=[[1, 2]]),
}


@pytest.mark.parametrize("name", COMPUTING)
def test_computing_with_unwritten_memory_is_rejected(name):
    with pytest.raises(aclnn_ops.AclError, match="which nothing has written"):
        COMPUTING[name](unwritten((5, 300_001))).numpy()


@pytest.mark.parametrize("dim", [1, 2])
def test_the_padding_of_a_batch_may_be_unwritten(dim):
    x = unwritten((5, 300, 300))
    x.transpose(dim, 0, 3 - dim)[:200] = 1
    assert (aclnn_ops.segment_reduce(x, lengths=[200] * 5, dim=dim).numpy() == 200).all()


def test_an_unwritten_array_may_be_read_back_and_filled_by_a_scatter():
    order = np.random.default_rng(0).permutation(300_001)
    target = unwritten(order.shape, order.dtype)
    assert target.numpy().shape == order.shape
    inverse = aclnn_ops.scatter(target, 0, order, np.arange(order.size))
    np.testing.assert_array_equal(inverse.numpy(), np.argsort(order))
