"""Each layout of the CPU statistics, on both sides of the sizes at which its loops change."""

import ml_dtypes
import numpy as np
import pytest

import aclnn_ops
from aclnn_ops import _reference
from tests.cpu.layouts import last_layout

pytestmark = pytest.mark.usefixtures("isa")

FLOATS = [np.float32, np.float16, ml_dtypes.bfloat16, np.float64]
LAYOUTS = {
    "runs": [((5, n), 1) for n in (17, 63, 64, 65, 255, 256, 2048, 2049, 32769)]
    + [((35, 40), 1), ((7, 3, 40), (0, 2))],
    "runs in parts": [((300_001,), 0), ((130, 2, 600), (0, 2))],
    "columns": [((rows, 515), 0) for rows in (17, 128, 129)] + [((20, n), 0) for n in (2048, 2049)],
    "narrow columns": [((n, 3), 0) for n in (17, 255, 256, 40_001)]
    + [((20, 2, 9, 5), (0, 2)), ((999, 3, 4), (0, 2)), ((18, 2, 3300, 3), (0, 2))],
    "folded columns": [((8, 300, 7), (0, 2)), ((64, 5, 511), (0, 2)), ((64, 57, 100), (0, 2))],
    "few in a run": [((35, n), 1) for n in range(2, 17)] + [((257, 3), 1)],
    "few in rows": [((n, 35), 0) for n in range(2, 17)] + [((3, 257), 0)],
    "few, staged": [((40, 4, 3), 1), ((2, 40, 3), (0, 2))],
}
layouts = pytest.mark.parametrize("layout", LAYOUTS)


def check(x, dim):
    return _reference.check(
        aclnn_ops.std_mean_correction(x, dim), _reference.std_mean_correction(x, dim)
    )


def noise(shape):
    return np.random.default_rng(0).standard_normal(shape)


@layouts
def test_each_shape_takes_the_layout_that_it_is_listed_under(layout):
    for shape, dim in LAYOUTS[layout]:
        x = noise(shape).astype(np.float32)
        check(x, dim)
        assert last_layout() == layout, shape
        check(np.repeat(x, 2, -1)[..., ::-2], dim)
        assert last_layout().endswith("staged"), shape


@pytest.mark.parametrize("dtype", [*FLOATS, np.uint8])
@pytest.mark.parametrize(("channels", "pixels"), [(2, 32), (3, 300), (4, 40), (5, 40), (3, 31)])
def test_few_channels_that_do_not_merge_with_their_pixels(channels, pixels, dtype):
    frames = (noise((150, pixels, channels + 1)) * 9 + 100).astype(dtype)
    cropped = frames[..., :channels]
    for x in (cropped, cropped.copy().transpose(0, 2, 1)):
        check(x, 0)
        assert (last_layout() == "columns, staged") == (channels <= 4 and pixels >= 32)


@layouts
@pytest.mark.parametrize("dtype", FLOATS)
def test_one_pass_and_two(layout, dtype):
    for shape, dim in LAYOUTS[layout]:
        for centre in (0, 3.9, 100):  # About 3.9 deviations out, some outputs take each way.
            x = (noise(shape) + centre).astype(dtype)
            error = check(x, dim)
            assert dtype != np.float32 or error < 1e-5
        check(np.repeat(x, 2, -1)[..., ::-2], dim)


@layouts
def test_a_large_mean_with_a_poor_pivot(layout):
    """The pivot, a block's first element, is an outlier, or so small that squares are subnormal."""
    for shape, dim in LAYOUTS[layout]:
        x = (noise(shape) + 1e6).astype(np.float32)
        x.flat[0] += 3e4
        assert check(x, dim) < 2e-6
        small = (1 + noise(shape) * 2.0**-22).astype(np.float32)
        std = aclnn_ops.std_mean_correction(small * np.float32(2.0**-50), dim).std
        np.testing.assert_allclose(std * 2.0**50, small.std(dim, np.float64, ddof=1), 2e-6)


@layouts
def test_samples_that_wrongly_suggest_a_large_mean(layout):
    """The first elements agree, but the mean is tiny, and must not drown in their rounding."""
    for shape, dim in LAYOUTS[layout]:
        axis = np.max(dim)
        size = shape[axis]
        signs = np.where(np.arange(size) < size // 2, 1, -1) * (np.arange(size) < size // 2 * 2)
        wave = np.moveaxis(np.moveaxis(np.ones(shape), axis, -1) * signs, -1, axis)
        check((wave * 1000.1 + noise(shape) * 1e-3).astype(np.float32, order="C"), dim)


@layouts
@pytest.mark.parametrize(("dtype", "tiny"), [(np.float32, 2.0**-100), (np.float64, 2.0**-900)])
def test_zeros_are_told_from_squares_that_underflow(layout, dtype, tiny):
    for shape, dim in LAYOUTS[layout]:
        for values in ([1], [1, -1]):
            x = np.zeros(shape)
            x.flat[-len(values) :] = values
            std = aclnn_ops.std_mean_correction((x * tiny).astype(dtype), dim).std
            np.testing.assert_allclose(std / tiny, x.std(dim, ddof=1), 1e-6)
            assert not np.signbit(std).any()


@layouts
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sums_that_overflow_both_ways_are_not_taken_for_nan(layout, dtype):
    scale = np.finfo(dtype).max / 2
    for shape, dim in LAYOUTS[layout]:
        x = np.sign(noise(shape))
        std, mean = aclnn_ops.std_mean_correction((x * scale).astype(dtype), dim)
        np.testing.assert_allclose(std / scale, x.std(dim, ddof=1), 1e-6)
        np.testing.assert_allclose(mean / scale, x.mean(dim), 1e-6, 1e-6)


@layouts
def test_squares_beyond_float32(layout):
    for shape, dim in LAYOUTS[layout]:
        x = noise(shape).astype(np.float32)
        expected = x.std(dim, np.float64, ddof=1)
        for scale in (2.0**100, 2.0**-100, 2.0**-70):
            std = aclnn_ops.std_mean_correction(x * np.float32(scale), dim).std
            np.testing.assert_allclose(std.astype(np.float64) / scale, expected, 1e-6)


@layouts
def test_squares_beyond_float64(layout):
    shape, dim = LAYOUTS[layout][-1]
    x = noise(shape)[::-1] + 1
    for scale in (2.0**1020, 2.0**-900):
        std, mean = aclnn_ops.std_mean_correction((x[::-1] * scale)[::-1], dim)
        np.testing.assert_allclose(std / scale, x.std(dim, ddof=1), 1e-12)
        np.testing.assert_allclose(mean / scale, x.mean(dim), 1e-12, 1e-15)


@layouts
@pytest.mark.parametrize(
    "value", [*np.float32([0, 1000.1, 3e38, 1e-42]), *np.float64([0.1, 1e308])]
)
def test_constants_are_exact(layout, value):
    for shape, dim in LAYOUTS[layout]:
        std, mean = aclnn_ops.std_mean_correction(np.full(shape, value), dim)
        assert (std == 0).all()
        assert (mean == value).all()


@layouts
@pytest.mark.parametrize("intruder", [np.nan, np.inf, 1e30])
def test_a_second_pass_leaves_its_neighbours_bits_alone(layout, intruder):
    for shape, dim in LAYOUTS[layout]:
        x = noise(shape).astype(np.float32)
        before = aclnn_ops.std_mean_correction(x, dim)
        x.flat[0] = x.flat[-1] = intruder
        check(x, dim)
        for old, new in zip(before, aclnn_ops.std_mean_correction(x, dim), strict=True):
            np.testing.assert_array_equal(old.ravel()[1:-1], new.ravel()[1:-1])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_every_half_converts_exactly(dtype):
    x = np.arange(2**16, dtype=np.uint16).view(dtype)
    with np.errstate(all="ignore"):
        wide = x.astype(np.float32)
        x, wide = x[np.isfinite(wide)], wide[np.isfinite(wide)]
        mean = aclnn_ops.std_mean_correction(x[None], 0, dtype=np.float32).mean
    np.testing.assert_array_equal(mean, wide)


@pytest.mark.parametrize("eps", [1e-50, 1e-5, 1e40])
def test_few_elements_with_an_eps_beyond_float32(eps):
    x = np.float32([[5, 1], [5, 2]])
    _reference.check(aclnn_ops.batch_norm_stats(x, eps), _reference.batch_norm_stats(x, eps))


@layouts
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_bytes_are_summed_exactly(layout, dtype):
    limits, rng = np.iinfo(dtype), np.random.default_rng(0)
    more = {"narrow columns": [((150_000 // n, n), 0) for n in (2, 4, 7, 48, 101)]}
    for shape, dim in LAYOUTS[layout] + more.get(layout, []):
        nearly_full = np.full(shape, limits.max, dtype)
        nearly_full.flat[::7] -= 1
        for x in (rng.integers(limits.min, limits.max, shape, dtype, True), nearly_full):
            for view in (x, x[::-1], x[1:, ..., :-1] if x.ndim > 1 and min(shape) > 2 else x[::2]):
                assert check(view, dim) < 3e-7, shape
            centre = np.full([1] * x.ndim, 7.5, np.float32)
            _reference.check(
                aclnn_ops.reduce_std_with_mean(x, centre, dim),
                _reference.reduce_std_with_mean(x, centre, dim),
            )


@pytest.mark.parametrize("dtype", [*FLOATS, np.uint8, np.int16])
def test_a_row_has_the_same_bits_in_any_batch(dtype):
    for length in (3, 16, 17, 100, 255, 256, 4097, 16384):
        x = np.abs(noise((37, length)) + np.arange(37)[:, None] % 9).astype(dtype)
        x[5] = 3
        together = np.stack(aclnn_ops.std_mean_correction(x, -1), -1)
        apart = [aclnn_ops.std_mean_correction(part, -1) for part in np.split(x, [1, 3, 20])]
        assert np.concatenate(apart, -1).T.tobytes() == together.tobytes(), length
