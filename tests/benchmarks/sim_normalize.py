"""The cases of normalize and astype in `make bench-sim`."""

import numpy as np

import aclnn_ops
from aclnn_ops import _reference
from tests.benchmarks import modelled, normalize_cases

LARGE, SMALL = 32 << 20, 2 << 20  # The bytes of x.


def normalization(case, nbytes):
    def prepare():
        x, given = case.operands(nbytes)
        return modelled.Job(
            lambda: aclnn_ops.normalize(x, **given, device="sim"),
            lambda result: normalize_cases.check(result, x, given),
            2 * x.nbytes + sum(parameter.nbytes for parameter in given.values()),
        )

    name = f"normalize-{case.name}" + "-small" * (nbytes == SMALL)
    return modelled.Case(name, "normalize", prepare, nbytes == SMALL)


def cast(source, target, nbytes):
    def prepare():
        x = normalize_cases.noise(nbytes // np.dtype(source).itemsize, source)
        expected = x.astype(np.float32).astype(target)
        return modelled.Job(
            lambda: aclnn_ops.to_device(x, "sim").astype(target).numpy(),
            lambda result: _reference.check(result, _reference.Expected(expected, expected.dtype)),
            x.nbytes + expected.nbytes,
        )

    name = f"astype-{source}-{target}" + "-small" * (nbytes == SMALL)
    return modelled.Case(name, "astype", prepare, nbytes == SMALL)


CASES = [
    *(normalization(case, LARGE) for case in normalize_cases.CASES),
    *(normalization(normalize_cases.CASES[i], SMALL) for i in (0, -2)),
    cast("float32", "float16", LARGE),
    cast("bfloat16", "float32", LARGE),
    cast("float16", "bfloat16", SMALL),
]
