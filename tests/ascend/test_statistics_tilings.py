"""Each tiling of the Ascend statistics, at its boundaries, and what it costs on the model."""

import math
import os

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aclnn_ops
from aclnn_ops import _reference
from tests import simulator

DTYPES = [np.float32, np.float16, ml_dtypes.bfloat16]

# Shape and dims, and the launches on 48 cores. Only half types take "long rows".
LAYOUTS = {
    ((300, 128), (1,)): ["rows"],  # Many to a copy.
    ((300, 129), (1,)): ["rows"],  # Padded.
    ((9001, 41), (1,)): ["short rows"],  # The last eight are not all there.
    ((97, 2041), (1,)): ["long rows"],  # The last tile of a row is shorter.
    ((2, 100_003), (1,)): ["long rows", "merge_parts"],  # Too long for a repeat stride.
    ((5, 7, 3001), (0, 2)): ["long rows"],  # Planes, as in a batch norm.
    ((1_000_003,), (0,)): ["long rows", "merge_parts"],  # Too many tiles for one part.
    ((3001, 64), (0,)): ["columns", "merge_parts"],
    ((1500, 129), (0,)): ["columns", "merge_parts"],  # The last strip is short.
    ((1501, 33), (0,)): ["few columns", "merge_parts"],
    ((3, 5, 2500), (1,)): ["columns"],  # More than a tile has.
    ((5003, 16), (1,)): ["transposed"],  # The last 16 rows are not all there.
    ((2, 9001, 16), (0, 2)): ["transposed"],  # Several tiles to an output.
    ((20_001, 23), (1,)): ["transposed"],  # Padded rows.
    ((5000, 3), (1,)): ["gathered columns"],
    ((70_001, 3), (0,)): ["gathered rows", "merge_parts"],
    ((67, 211, 7), (0, 2)): ["gathered rows"],  # Both kinds of axis end in a shorter tile.
    ((3, 5, 7, 3, 5, 7, 3, 5), (0, 2, 4, 6)): ["gathered rows"],  # Eight axes that do not merge.
    ((3, 5, 7, 3, 5, 7, 3, 5), (1, 3, 5, 7)): ["gathered rows"],
    ((3000, 1), (1,)): ["columns"],  # Nothing to reduce.
    ((1,), (0,)): ["columns"],
}
each_layout = pytest.mark.parametrize(("shape", "dim"), list(LAYOUTS), ids=str)


@pytest.fixture(params=[1, 40, 48])
def cores(request):
    with simulator.cores(request.param):
        yield request.param


def noise(shape, dtype=np.float32, centre=2.0):
    return (np.random.default_rng(0).standard_normal(shape, np.float32) + centre).astype(dtype)


def check(operator, *arguments, **options):
    """Return the largest error, which has to meet the precision rule."""
    result = getattr(aclnn_ops, operator)(*arguments, **options, device="sim")
    return _reference.check(result, getattr(_reference, operator)(*arguments, **options))


@each_layout
@pytest.mark.parametrize("dtype", DTYPES)
def test_layout(shape, dim, dtype, cores):
    with simulator.timeline() as launches:
        # In float32, one missing or doubled element shows.
        assert check("std_mean_correction", noise(shape, dtype), dim, dtype=np.float32) < 1e-6
    if cores == 48:
        expected = LAYOUTS[shape, dim]
        if dtype == np.float32:
            expected = [name.removeprefix("long ") for name in expected]
        assert [launch.variant or launch.kernel for launch in launches] == expected


@each_layout
def test_given_mean_along_any_axes(shape, dim, cores):
    rng = np.random.default_rng(0)
    axes = range(len(shape))
    choices = [axes, (), dim, [i for i in axes if i not in dim], axes[:1], axes[-1:]]
    for varying, dtype in zip(choices, DTYPES * 2, strict=True):
        mean = rng.standard_normal([shape[i] if i in varying else 1 for i in axes], np.float32)
        arguments = noise(shape, dtype), mean.astype(rng.choice([dtype, np.float32])), dim
        assert check("reduce_std_with_mean", *arguments, dtype=np.float32) < 1e-6


@each_layout
@pytest.mark.parametrize("value", [1000.1, -3e38, 1e-44])
def test_a_constant_is_exact(shape, dim, value, cores):
    x = np.full(shape, value, np.float32)
    std, mean = aclnn_ops.std_mean_correction(x, dim, device="sim")
    assert (std == 0).all()
    assert (mean == np.float32(value)).all()


def hard_data(shape):
    size = math.prod(shape)
    ramp = np.linspace(-1, 1, size, dtype=np.float32).reshape(shape)
    yield noise(shape, centre=1e6)
    yield ramp  # The terms of the mean cancel, and no tile is like the next.
    yield np.sign(ramp) * np.float32(0.1)
    for position in (0, size - 1):
        for rest, outlier in [(1e-3, 1e6), (1000.1, np.nextafter(np.float32(1000.1), np.inf))]:
            x = np.full(shape, rest, np.float32)
            x.flat[position] = outlier
            yield x


@each_layout
def test_hard_data(shape, dim, cores):
    for x in hard_data(shape):
        std, mean = aclnn_ops.std_mean_correction(x, dim, device="sim")
        expected = _reference.std_mean_correction(x, dim)
        _reference.check((std, mean), expected)
        np.testing.assert_allclose(std, expected[0].value, rtol=1e-5)


@each_layout
def test_inf_and_nan_stay_in_their_slice(shape, dim, cores):
    inf = np.inf
    for first, middle, last in [(inf, 1, 1), (1, -inf, 1), (inf, 1, -inf), (1, inf, np.nan)]:
        x = noise(shape, np.float16 if cores == 40 else np.float32)
        x.flat[[0, x.size // 2, -1]] = first, middle, last
        check("std_mean_correction", x, dim)
        check("reduce_std_with_mean", x, np.ones([1] * x.ndim, np.float32), dim)


@pytest.mark.parametrize("count", [2, 1000, 1_000_000])
def test_the_ends_of_the_documented_range(count):
    unit = noise(count, np.float64)
    unit = (unit - unit.mean()) / unit.std(ddof=1)
    for std in (2**62.99 / math.sqrt(count), 2**-60):
        x = (unit * std).astype(np.float32)
        result = aclnn_ops.std_mean_correction(x, device="sim")
        np.testing.assert_allclose(result.std, std, rtol=1e-6)
    x = (np.sign(unit) * 2**125.99 / count).astype(np.float32)
    mean = aclnn_ops.std_mean_correction(x, device="sim").mean
    _reference.check(mean, _reference.std_mean_correction(x)[1])


def test_squares_beyond_float32_give_nan_not_a_wrong_number():
    x = np.array([[-1], [0], [1]], np.float32) * 2.0**100
    mean, invstd = aclnn_ops.batch_norm_stats(x, device="sim")
    assert mean == 0
    assert np.isnan(invstd)


@pytest.mark.parametrize("outputs", [1, 33, 5000])
def test_an_empty_reduction_is_nan(outputs, cores):
    result = aclnn_ops.std_mean_correction(np.zeros((0, outputs), np.float16), 0, device="sim")
    assert np.isnan(result).all()


@st.composite
def large_problems(draw):
    """Draw a shape of one to two million elements, and dims."""
    weights = draw(st.lists(st.integers(1, 12), min_size=1, max_size=6))
    total = draw(st.integers(1_000_001, 2_000_000))
    shape = [round(total ** (weight / sum(weights))) for weight in weights]
    longest = shape.index(max(shape))
    shape[longest] = -(-total * shape[longest] // math.prod(shape))
    return tuple(shape), tuple(draw(st.sets(st.sampled_from(range(len(shape))), min_size=1)))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(large_problems(), st.sampled_from(DTYPES), st.sampled_from([40, 48]))
def test_a_large_input_is_read_once_by_evenly_loaded_cores(problem, dtype, count):
    shape, dim = problem
    x = np.zeros(shape, dtype)
    with simulator.cores(count):
        simulator.take_counters()
        std, mean = aclnn_ops.std_mean_correction(x, dim, device="sim")
        counted = simulator.take_counters()
    assert counted.launches <= 2
    assert counted.bytesRead + counted.bytesWritten <= 1.1 * (x.nbytes + std.nbytes + mean.nbytes)
    assert counted.busiestCoreWork <= 1.5 * counted.work / count
    assert counted.scalarAccesses < x.size / 100


def check_long_input(rows, columns):
    """Rows alternate between two values, but the last one stands out."""
    x = np.ones((rows, columns), np.float16)
    x[::2] = 3
    x[-1] = 4096 + 4 * (np.arange(columns) % 7)
    on_device = aclnn_ops.to_device(x, "sim")
    sample = x[:, :7].astype(np.float64)
    del x
    for dim, copies in [(0, columns // 7), (None, 1)]:
        std, mean = aclnn_ops.std_mean_correction(on_device, dim, 0, dtype=np.float32)
        np.testing.assert_allclose(std.numpy(), np.tile(sample.std(dim), copies), rtol=1e-6)
        np.testing.assert_allclose(mean.numpy(), np.tile(sample.mean(dim), copies), rtol=1e-6)
    del on_device
    aclnn_ops.Device("sim").empty_cache()


def test_more_parts_than_the_merge_takes_at_once():
    x = np.ones(65 * 64 * 16_320, np.float16)  # A merge takes 64 parts, each of 64 tiles at most.
    x[::2] = 3
    x[-1] = 4096
    simulator.take_counters()
    std, mean = aclnn_ops.std_mean_correction(x, correction=0, dtype=np.float32, device="sim")
    bytes_per_part = 4 * 32
    assert simulator.take_counters().bytesWritten > 65 * bytes_per_part
    np.testing.assert_allclose(mean, 2 + 4095 / x.size, rtol=1e-6)
    np.testing.assert_allclose(std, math.sqrt(1 + (4094**2 - 1) / x.size), rtol=1e-6)


def test_a_long_input_on_the_device():
    check_long_input(3001, 7 * 512)


@pytest.mark.skipif(not os.environ.get("LARGE_TESTS"), reason="needs 9 GiB: set LARGE_TESTS=1")
def test_offsets_past_2_to_the_31():
    check_long_input(2**19 + 1, 7 * 600)
