"""Copies on the CPU whose elements come a few at a time, as the channels of pixels do."""

import numpy as np
import pytest

import aclnn_ops

pytestmark = pytest.mark.usefixtures("isa")

# Each takes an array of pixels by channels.
VIEWS = {
    "planes": lambda x: x.T,
    "reversed planes": lambda x: x[::-1, ::-1].T,
    "interleaved": lambda x: x.reshape(x.shape[::-1]).T,
    "last channel": lambda x: x[:, -1],
    "fewer channels": lambda x: x[:, 1:],
    "reversed channels": lambda x: x[:, ::-1],
    "mirrored": lambda x: x[::-1],
    "every other pixel": lambda x: x[::2],
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8"])
def test_a_copy_is_numpys_and_writes_nothing_else(view, dtype):
    rng = np.random.default_rng(0)
    for channels in [*range(2, 10), 15, 17, 18, 33, 34, 65, 66, 129, 130, 257, 258]:
        for pixels in (257, 272, 17_001) if channels < 5 else (270,):
            base = np.frombuffer(rng.bytes(pixels * channels * int(dtype[1])), dtype)
            x = VIEWS[view](base.reshape(pixels, channels))
            memory = np.zeros(x.size + 32, dtype)
            out = memory[16:-16].reshape(x.shape)
            aclnn_ops.to_device(x, out=aclnn_ops.from_dlpack(out))
            assert np.array_equal(out, x), (channels, pixels)
            assert not memory[:16].any()
            assert not memory[-16:].any()


@pytest.mark.parametrize("channels", [2, 3, 4])
def test_frames_become_planes(channels):
    frames = np.random.default_rng(0).integers(0, 256, (2, 131, 257, channels), np.uint8)
    planes, mean = frames.transpose(0, 3, 1, 2), np.arange(channels, dtype=np.float32)
    result = aclnn_ops.normalize(planes, mean, 0.5, dim=1, dtype=np.float16)
    assert np.array_equal(result, (planes - mean[:, None, None]) / 2)
