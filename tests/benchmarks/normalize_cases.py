"""Calls of normalize, for `make bench` and `make bench-sim` alike."""

import math
from dataclasses import dataclass

import ml_dtypes  # noqa: F401 (it gives NumPy the name bfloat16)
import numpy as np

from aclnn_ops import _reference


def noise(shape, dtype):
    """Return standard normal numbers. A large array repeats them, which is far quicker."""
    return np.resize(np.random.default_rng(0).standard_normal(1_000_003).astype(dtype), shape)


@dataclass(frozen=True)
class Normalization:
    name: str
    inner: tuple  # The shape, but for the first axis.
    statistics: tuple  # The axes along which the mean and invstd vary.
    affine: tuple | None  # The same for the weight and bias, if there are any.
    dtype: str = "float32"

    def operands(self, nbytes):
        """Return an x of about this size, and float32 parameters."""
        rows = nbytes // (math.prod(self.inner) * np.dtype(self.dtype).itemsize)
        x = noise((rows, *self.inner), self.dtype)

        def parameter(axes, centre):
            shape = [n if i in axes else 1 for i, n in enumerate(x.shape)]
            return noise(shape, "float32") / 8 + centre

        given = {"mean": parameter(self.statistics, 0), "invstd": parameter(self.statistics, 1)}
        if self.affine is not None:
            given |= {"weight": parameter(self.affine, 2), "bias": parameter(self.affine, -1)}
        return x, given


def check(result, x, given):
    """Check a few hundred thousand elements, evenly spread along the first axis."""
    rows = slice(None, None, -max(1, x.size // 200_000))
    sampled = {name: parameter[rows] for name, parameter in given.items()}
    _reference.check(result[rows], _reference.normalize(x[rows], **sampled))


CASES = [
    Normalization("layer-4096", (4096,), (0,), (1,)),
    Normalization("layer-768-f16", (768,), (0,), (1,), "float16"),
    Normalization("layer-768-bf16", (768,), (0,), (1,), "bfloat16"),
    Normalization("layer-16", (16,), (0,), (1,)),
    Normalization("rows-of-3", (3,), (0,), None),
    Normalization("pixels", (3,), (1,), None),
    Normalization("speech-80", (300, 80), (0, 2), None),
    Normalization("batch-56x56", (64, 56, 56), (1,), (1,)),
    Normalization("batch-7x7", (512, 7, 7), (1,), (1,)),
    Normalization("batch-7x7-f16", (512, 7, 7), (1,), (1,), "float16"),
    Normalization("instance-7x7", (512, 7, 7), (0, 1), (1,)),
]
