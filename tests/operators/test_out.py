"""`out=`, and operands that are not plain arrays."""

import numpy as np
import pytest

import aclnn_ops
from aclnn_ops import _reference
from tests.operators.strategies import LAYOUTS, check_call

pytestmark = pytest.mark.once_per_device
RNG = np.random.default_rng(0)
X = np.float32(RNG.integers(-999, 999, (6, 6)) / 256)  # So that sums are exact in any order.
INDEX = RNG.integers(0, 6, (6, 6))
UNIQUE = RNG.random((6, 6)).argsort(1)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("place", [np.asarray, aclnn_ops.to_device])
def test_numpy_out_in_any_layout_is_filled(target, layout, place):
    out = layout(np.zeros((6, 6), np.float32))
    assert aclnn_ops.gather(place(X), INDEX, 1, out=out) is out
    _reference.check(out, _reference.gather(X, INDEX, 1))

    out = layout(np.zeros((2, 3, 6), np.float32))
    aclnn_ops.gather_slices(place(X), layout(INDEX[:2, :3]), out=out)
    _reference.check(out, _reference.gather_slices(X, INDEX[:2, :3]))

    pair = layout(np.zeros(6, np.float32)), layout(np.zeros(6, np.float32))
    result = aclnn_ops.batch_norm_stats(place(X), out=pair)
    assert result.mean is pair[0]
    assert result.invstd is pair[1]
    _reference.check(pair, _reference.batch_norm_stats(X))


def test_the_two_outs_may_interleave_or_be_left_out(target):
    table = np.zeros((6, 2), np.float32)
    aclnn_ops.std_mean_correction(X, 0, out=(table[:, 0], table[:, 1]))
    _reference.check(table.T, _reference.std_mean_correction(X, 0))
    result = aclnn_ops.std_mean_correction(X, 1, out=(None, table[:, 0]))
    _reference.check((result.std, table[:, 0]), _reference.std_mean_correction(X, 1))


def test_a_device_out_makes_numpy_operands_go_there(target):
    out = aclnn_ops.empty((6, 6), np.float32)
    assert aclnn_ops.scatter(X, 0, INDEX, X, "add", out=out) is out
    _reference.check(out.numpy(), _reference.scatter(X, 0, INDEX, X, "add"))


@pytest.mark.parametrize("place", [np.copy, aclnn_ops.to_device])
def test_inputs_are_read_before_an_overlapping_out_is_written(target, place):
    def read(array):
        return array if isinstance(array, np.ndarray) else array.numpy()

    x = place(X)
    _reference.check(read(aclnn_ops.gather(x, INDEX, out=x)), _reference.gather(X, INDEX))
    index = place(INDEX)
    _reference.check(
        read(aclnn_ops.gather(INDEX.T, index, out=index)), _reference.gather(INDEX.T, INDEX)
    )
    x = place(X)
    result = aclnn_ops.scatter(x, 0, INDEX, x, "add", out=x)
    _reference.check(read(result), _reference.scatter(X, 0, INDEX, X, "add"))
    x = place(X)
    result = aclnn_ops.scatter(X * 2, 1, UNIQUE, x, out=x)
    _reference.check(read(result), _reference.scatter(X * 2, 1, UNIQUE, X))


def test_out_may_be_a_shifted_or_transposed_view_of_an_input(target):
    x = X.copy()
    aclnn_ops.scatter(x, 0, INDEX[:1], 7, out=x.T)
    _reference.check(x.T, _reference.scatter(X, 0, INDEX[:1], 7))
    x = X.copy()
    aclnn_ops.scatter(x[:-1], 1, INDEX[:5], 7, out=x[1:])
    _reference.check(x[1:], _reference.scatter(X[:-1], 1, INDEX[:5], 7))
    x = X.copy()
    aclnn_ops.std_mean_correction(x, 0, out=(x[0], x[1]))
    _reference.check(x[:2], _reference.std_mean_correction(X, 0))


def test_memory_mapped_and_read_only_arrays(target, tmp_path):
    np.save(tmp_path / "x.npy", X)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    check_call("std_mean_correction", mapped, 1)
    check_call("gather", mapped, INDEX)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r+")
    assert aclnn_ops.scatter(mapped, 0, INDEX, 1.5, out=mapped) is mapped
    _reference.check(np.asarray(mapped), _reference.scatter(X, 0, INDEX, 1.5))


def test_a_field_of_a_record_array(target):
    records = np.zeros(6, [("flag", "u1"), ("value", "f4")])
    records["value"] = X[0]
    check_call("std_mean_correction", records["value"])


def test_large_results_never_share_memory_while_a_view_lives(target):
    x, index = np.arange(100_000, dtype=np.int32), np.arange(100_000)
    view = aclnn_ops.gather(x, index)[::2][1:]
    others = [aclnn_ops.gather(-x, index) for _ in range(3)]
    np.testing.assert_array_equal(view, x[2::2])
    assert not np.may_share_memory(*others[:2])
