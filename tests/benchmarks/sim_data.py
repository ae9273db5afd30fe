"""Data as it arrives, for `make bench-sim`: standardize, integers, pixels and padded batches."""

import numpy as np

import aclnn_ops
from aclnn_ops import _reference
from tests.benchmarks.modelled import Case, Job
from tests.benchmarks.normalize_cases import noise


def samples(shape, dtype):
    if np.dtype(dtype).kind == "f":
        return noise(shape, dtype)
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)


def job(name, x, *arguments, needed_bytes=None, view=lambda x: x, **options):
    """Call an operator on a view of `x`, of which it has to read `needed_bytes`, by default all."""
    expected = getattr(_reference, name)(view(x), *arguments, **options)
    outputs = (expected,) if isinstance(expected, _reference.Expected) else expected

    def run():
        on_device = view(aclnn_ops.to_device(x, "sim"))
        results = getattr(aclnn_ops, name)(on_device, *arguments, **options)
        return [result.numpy() for result in (results if len(outputs) > 1 else [results])]

    def check(results):
        for result, output in zip(results, outputs, strict=True):
            _reference.check(result, output)

    written = sum(output.value.size * output.dtype.itemsize for output in outputs)
    return Job(run, check, (needed_bytes or x.nbytes) + written)


def standardized(shape, dtype, dim, mode):
    return job("standardize", samples(shape, dtype), dim, mode)


def measured(shape, dtype, dim):
    return job("std_mean_correction", samples(shape, dtype), dim)


def pixels(shape):
    """From uint8 HWC to normalised float16 CHW."""
    mean, invstd = np.float32([124, 116, 104]), 1 / np.float32([58, 57, 57])
    options = {"view": lambda x: x.transpose(0, 3, 1, 2), "dim": 1, "dtype": np.float16}
    return job("normalize", samples(shape, "uint8"), mean, invstd, **options)


def padded(name, shape, dtype, dim):
    """A batch that is about half full."""
    x, lengths = samples(shape, dtype), np.random.default_rng(0).integers(1, shape[dim], shape[0])
    needed = x.nbytes * int(lengths.sum()) // (shape[0] * shape[dim])
    return job(f"segment_{name}", x, needed_bytes=needed, lengths=lengths, dim=dim)


def case(family, name, make, *arguments, small=False):
    return Case(f"{family}-{name}", family, lambda: make(*arguments), small)


CASES = [
    case("standardize", "layer-768", standardized, (4096, 768), "float32", -1, "standard"),
    case("standardize", "layer-48", standardized, (65_536, 48), "float32", -1, "standard"),
    case("standardize", "rms-4096-f16", standardized, (1024, 4096), "float16", -1, "rms"),
    case("standardize", "l2-request", standardized, (32, 384), "float32", -1, "l2", small=True),
    case("standardize", "7x7-f16", standardized, (64, 1024, 7, 7), "float16", (2, 3), "standard"),
    case("standardize", "sound-i16", standardized, (64, 48_000), "int16", -1, "standard"),
    case("integers", "rows-i8", measured, (4096, 1024), "int8", 1),
    case("integers", "columns-u8", measured, (4096, 1024), "uint8", 0),
    case("integers", "columns-u16", measured, (4096, 1024), "uint16", 0),
    case("integers", "colours-u8", measured, (32, 224, 224, 3), "uint8", (0, 1, 2)),
    case("pixels", "32-of-224", pixels, (32, 224, 224, 3)),
    case("pixels", "1-of-224", pixels, (1, 224, 224, 3), small=True),
    case("padded", "tokens-sum", padded, "reduce", (64, 128, 384), "float32", 1),
    case("padded", "tokens-f16-std_mean", padded, "std_mean", (32, 512, 768), "float16", 1),
    case("padded", "channels-first-sum", padded, "reduce", (32, 256, 300), "float32", 2),
    case("padded", "channels-first-std_mean", padded, "std_mean", (32, 256, 300), "float32", 2),
    case("padded", "sound-i16-std_mean", padded, "std_mean", (64, 48_000), "int16", 1),
]
