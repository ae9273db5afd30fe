"""Operands as people hold them: nothing is dropped, and nothing large is loaded in silence."""

import collections
import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import aclnn_ops
from aclnn_ops import testing
from aclnn_ops._binding.layout import Layout
from aclnn_ops._runtime import dlpack
from tests.operators.strategies import BFLOAT16, LAYOUTS

VALUES = np.float32([1, 2, 3])
MASKED = np.ma.masked_equal(np.float32([1, 2, -999]), -999)


class Converts:
    """Like a netCDF variable, whose array is masked."""

    def __init__(self, make):
        self._make = make

    def __array__(self, dtype=None, copy=None):
        return self._make()


class Holds:
    """Like a quantity with a unit, which gives out the bare data of what it holds."""

    def __init__(self, magnitude):
        self._magnitude = magnitude

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self._magnitude)


class OffersDlpack:
    def __init__(self, array):
        self._array = array

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


class LikeTorch(OffersDlpack):
    def __array__(self, dtype=None, copy=None):
        raise TypeError("Got unsupported ScalarType BFloat16")


class OnAnNpu:
    def __dlpack__(self, max_version):
        return dlpack.export(
            1 << 40, Layout((3,), VALUES.dtype), None, (dlpack.NPU, 0), max_version
        )


class Dataset(Converts):
    __module__ = "h5py._hl.dataset"
    shape = (3,)


class ArrowArray(Holds):
    null_count = 1


def never(*arguments):
    pytest.fail("the lazy data was loaded")


LAZY = da.from_array(VALUES).map_blocks(never, meta=VALUES[:0])
USES = {
    "std_mean_correction: x": lambda x: aclnn_ops.std_mean_correction(x),
    "gather_slices: x": lambda x: aclnn_ops.gather_slices(x, [0]),
    "gather_slices: index": lambda x: aclnn_ops.gather_slices(VALUES, x),
    "scatter: updates": lambda x: aclnn_ops.scatter(VALUES, 0, [0], x),
    "to_device: array": lambda x: aclnn_ops.to_device(x, "cpu"),
}


def assert_refused(value, text):
    for subject, use in USES.items():
        with pytest.raises(TypeError, match=f"^{subject} {text}"):
            use(value)


@pytest.mark.parametrize(
    "value",
    [
        MASKED,
        [[MASKED]],
        [[1.0, 2.0], [3.0, np.ma.masked]],
        (VALUES, MASKED),
        collections.deque([MASKED]),
        Converts(lambda: MASKED),
        [[Converts(lambda: MASKED)]],
        Holds(MASKED),
        memoryview(MASKED),
    ],
)
def test_a_mask_is_refused_however_it_arrives(value):
    assert_refused(value, "is a masked array")


@pytest.mark.parametrize("value", [[LAZY], [(LAZY, LAZY)], Holds(LAZY), [Dataset(never)]])
def test_lazy_data_inside_a_container_is_not_loaded(value):
    assert_refused(value, "is lazy data")


@pytest.mark.parametrize("value", [Dataset(lambda: VALUES), da.from_array(VALUES)])
def test_bare_lazy_data_is_loaded_with_a_warning(value):
    with pytest.warns(RuntimeWarning, match="to_device: array is lazy data.*loaded whole"):
        assert aclnn_ops.to_device(value, "cpu").numpy().tolist() == VALUES.tolist()


@pytest.mark.parametrize(
    "value",
    [
        pd.Series([1, None], dtype="Float32"),
        pd.array([1, None], dtype="Int64"),
        pd.DataFrame({"a": [1.0, 2.0], "b": pd.array([1, None], dtype="Float32")}),
        pd.Categorical([1.0, None]),
        [pd.Series([1, None], dtype="Float32")],
        ArrowArray(VALUES),
    ],
)
def test_gaps_are_refused(value):
    assert_refused(value, "has missing values")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (pd.Series([1, 2], dtype="Float32"), np.float32([1, 2])),
        (pd.Index([1, 2], dtype="Int16"), np.int16([1, 2])),
        (pd.DataFrame({"a": [1], "b": [2]}, dtype="Float32"), np.float32([[1, 2]])),
        (
            pd.DataFrame({"mask": np.float32([np.nan]), "b": pd.array([2], dtype="Int8")}),
            np.float32([[np.nan, 2]]),
        ),
        (OffersDlpack(VALUES[::-1]), VALUES[::-1]),
        (collections.deque([VALUES, Holds(VALUES)]), np.stack([VALUES, VALUES])),
        ([range(2), (2, 3)], np.arange(4).reshape(2, 2)),
        (Converts(lambda: MASKED.filled(0)), np.float32([1, 2, 0])),
    ],
)
def test_other_containers_keep_their_values_and_dtype(value, expected):
    result = aclnn_ops.gather_slices(value, range(len(expected)), device="cpu")
    np.testing.assert_array_equal(result, expected, strict=True)


def test_a_host_tensor_of_bfloat16():
    tensor = LikeTorch(aclnn_ops.to_device(VALUES.astype(BFLOAT16), "cpu"))
    std, mean = aclnn_ops.std_mean_correction(tensor, device="cpu")
    assert (type(std), std.dtype, std, mean) == (np.ndarray, BFLOAT16, 1, 2)


def test_a_tensor_that_cannot_be_read_is_refused_with_the_reason():
    def needs_grad():
        raise RuntimeError("Use tensor.detach() instead")

    assert_refused(Converts(needs_grad), "cannot be read as an array: Use tensor.detach")
    assert_refused(OnAnNpu(), "is not in host memory; use from_dlpack")


def test_a_list_that_holds_itself_is_refused():
    knot = []
    knot += [knot, knot]
    with pytest.raises(ValueError, match="nested too deeply"):
        aclnn_ops.std_mean_correction(knot)


def peak_bytes(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


UNALIGNED, BYTE_SWAPPED = LAYOUTS[-2:]
ROWS = np.array([[900, -1], [7, 900]])


@pytest.mark.parametrize("layout", [UNALIGNED, BYTE_SWAPPED])
@pytest.mark.parametrize("device", ["cpu", "sim"])
@pytest.mark.parametrize(
    ("operator", "arguments", "options"),
    [
        ("gather_slices", (ROWS,), {"negative": "wrap"}),
        ("gather_slices", (ROWS, 1), {"negative": "skip", "fill_value": 5}),
        ("gather", (ROWS.clip(0), 1), {}),
        ("scatter_slices", (0, ROWS, 3, "add"), {"negative": "skip"}),
        ("scatter_slices", (1, ROWS[0], np.ones((1000, 2), "f4")), {"negative": "wrap"}),
        ("scatter", (0, ROWS.clip(0), ROWS.astype("f4"), "mean"), {"include_self": False}),
    ],
)
def test_a_few_rows_of_an_awkward_table_cost_those_rows(
    layout, device, operator, arguments, options
):
    table = layout(np.arange(1e6, dtype=np.float32).reshape(1000, 1000))
    call = testing.Call(operator, table, *arguments, **options)
    options = options | {"device": device, "out": table if "scatter" in operator else None}
    aclnn_ops.gather([0], [0], device=device)  # Loading the device takes memory too.
    result, peak = peak_bytes(lambda: getattr(aclnn_ops, operator)(*call.args, **options))
    call.check(result)
    assert peak < table.nbytes / 10


@pytest.mark.parametrize("layout", [UNALIGNED, BYTE_SWAPPED])
def test_a_bad_index_into_an_awkward_table_is_named_and_changes_nothing(layout):
    table = layout(np.ones((1000, 1000), np.float32))
    with pytest.raises(aclnn_ops.BadIndexError) as caught:
        aclnn_ops.scatter_slices(table, 0, [[3], [1000]], 0, out=table, device="cpu")
    assert (caught.value.value, caught.value.position, caught.value.size) == (1000, (1, 0), 1000)
    assert table.all()
