"""What sim, like an NPU, does not forgive: saturation mode, and memory that nothing has written."""

import numpy as np
import pytest

import aclnn_ops
from tests import simulator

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
def test_saturation_mode_is_refused_only_for_half_types(name):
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


def unwritten(shape, dtype=np.float32):
    aclnn_ops.Device("sim").empty_cache()  # A block that is used again counts as written.
    return aclnn_ops.empty(shape, dtype, device="sim")


def test_computing_with_unwritten_memory_is_rejected():
    with pytest.raises(aclnn_ops.AclError, match="which nothing has written"):
        aclnn_ops.std_mean_correction(unwritten((5, 300_001))).mean.numpy()


def test_an_unwritten_array_may_be_read_back_and_filled_by_a_scatter():
    order = np.random.default_rng(0).permutation(300_001)
    target = unwritten(order.shape, order.dtype)
    assert target.numpy().shape == order.shape
    inverse = aclnn_ops.scatter(target, 0, order, np.arange(order.size))
    np.testing.assert_array_equal(inverse.numpy(), np.argsort(order))
