"""uint8 images: normalised into float16 planes, and measured by channel."""

import functools

import numpy as np

import aclnn_ops
from aclnn_ops import _reference
from tests.benchmarks.race import Race, label

FRAMES = [(1, 150, 150, 3), (1, 224, 224, 3), (1, 480, 640, 3), (1, 1080, 1920, 3)]
FRAMES += [(32, 224, 224, 3), (6, 720, 1280, 3)]
MEAN, STD = np.float32([123.675, 116.28, 103.53]), np.float32([58.395, 57.12, 57.375])


def _images(shape):
    """Return smooth images with some noise, as a photograph is."""
    rng = np.random.default_rng(0)
    waves = np.add.outer(np.sin(np.arange(shape[1]) / 90), np.sin(np.arange(shape[2]) / 70))
    return (110 + 45 * waves[..., None]).astype(np.uint8) + rng.integers(0, 30, shape, np.uint8)


def frame_peers(frames):
    import cv2
    import torch

    cv2.setNumThreads(aclnn_ops.get_num_threads())
    mean, scale = MEAN[:, None, None], 1 / STD[:, None, None]
    tensors = [torch.from_numpy(array) for array in (frames.transpose(0, 3, 1, 2), mean, scale)]
    options = cv2.dnn.Image2BlobParams()
    options.mean, options.scalefactor = MEAN.tolist(), (1 / STD).tolist()

    def with_torch():
        planes = tensors[0].to(torch.float32, memory_format=torch.contiguous_format)
        return planes.sub_(tensors[1]).mul_(tensors[2]).half()

    def with_opencv():  # Its blobs cannot be float16, and PyTorch converts fastest.
        return torch.from_numpy(cv2.dnn.blobFromImagesWithParams(list(frames), options)).half()

    def with_numpy():
        planes = frames.transpose(0, 3, 1, 2).astype(np.float32, order="C")
        planes -= mean
        planes *= scale
        return planes.astype(np.float16)

    return {"PyTorch": with_torch, "OpenCV": with_opencv, "NumPy": with_numpy}


def frames(run):
    about = "uint8 NHWC frames to normalised float16 NCHW, in one `normalize` of a transposed view."
    race = Race("Frames", about)
    for shape in FRAMES:
        if run.wants(name := f"frames {label(shape)}"):
            images = _images(shape)
            planes, options = images.transpose(0, 3, 1, 2), {"std": STD, "dim": 1, "dtype": "f2"}
            ours = functools.partial(aclnn_ops.normalize, planes, MEAN, **options)
            _reference.check(ours()[-1:], _reference.normalize(planes[-1:], MEAN, **options))
            race.run(name, ours, frame_peers(images) if run.peers else {})
    yield from race.mean("Frames to float16 planes", 3)
    yield from race.worst("Frames to float16 planes", 1.3)


def channel_peers(image):
    import cv2

    return {
        "OpenCV": lambda: cv2.meanStdDev(image)[::-1],
        "NumPy": lambda: (image.std((0, 1), np.float32), image.mean((0, 1), np.float32)),
    }


def channels(run):
    about = "The std and mean of each channel of a uint8 HWC image. OpenCV runs `meanStdDev`."
    race = Race("Channels", about)
    shapes = [(n * h, w, c) for n, h, w, c in FRAMES] + [(512, 512, 4)]
    for shape in [*shapes, (512, 512, 1), (2160, 3840, 1)]:
        if run.wants(name := f"channels {label(shape)}"):
            image = _images((1, *shape))[0]
            ours = functools.partial(aclnn_ops.std_mean_correction, image, (0, 1), 0)
            _reference.check(ours(), _reference.std_mean_correction(image, (0, 1), 0))
            race.run(name, ours, channel_peers(image) if run.peers else {})
    yield from race.mean("Channels of uint8 images", 1.5)
    yield from race.worst("Channels of uint8 images", 1.5)
