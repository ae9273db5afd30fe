"""Draws calls of normalize and standardize."""

from typing import Any

import numpy as np
from hypothesis import strategies as st

from aclnn_ops.testing._arrays import FLOATS, dims
from aclnn_ops.testing._call import Call
from aclnn_ops.testing._draw import Draw


def normalize(draw: Draw) -> Call:
    x = draw.numbers(draw.shape(), dtype := draw.number_type())
    dim = draw.option("dim", [None, *range(-x.ndim, x.ndim)])

    def parameter(name: str) -> Any:
        if name in draw.fixed:
            return draw.fixed[name]
        form = draw.one_of(["broadcast", "along dim", "broadcast", "number"])
        if form == "number":
            return draw.one_of([0.5, -3, 1000.1, 1, 0])
        is_along_dim = form == "along dim" and dim is not None
        shape = (x.shape[dim],) if is_along_dim else tuple(draw.one_of([1, n]) for n in x.shape)
        return draw.numbers(shape, draw.one_of([dtype, FLOATS[0]]))

    mean = parameter("mean")
    needs_std = draw.fixed.get("std") is not None or draw.fixed.get("eps")
    is_std = needs_std or ("invstd" not in draw.fixed and draw.one_of([False, True]))
    options = {"std": parameter("std"), "eps": draw.option("eps", [0.0, 1e-5])} if is_std else {}
    scale = [] if is_std else [parameter("invstd")]
    for name in ("weight", "bias"):
        if name in draw.fixed or draw.one_of([True, False]):
            options[name] = parameter(name)
    result_type = draw.option("dtype", [None, None, *FLOATS])
    return Call("normalize", x, mean, *scale, **options, dim=dim, dtype=result_type)


def standardize(draw: Draw) -> Call:
    x = draw.numbers(draw.shape(), dtype := draw.number_type())
    dim = draw.option("dim", st.just(-1) | dims(x.ndim))
    axes = sorted(np.arange(x.ndim) if dim is None else np.ravel(dim) % x.ndim)
    options = {
        "eps": draw.option("eps", [None, 1e-3, 4.0]),
        "dtype": draw.option("dtype", [None, None, *FLOATS]),
    }
    for name in ("weight", "bias"):
        form = draw.one_of(["reduced axes", "absent", "broadcast", "number"])
        if name in draw.fixed or form == "number":
            options[name] = draw.option(name, [0.5, -3, 1000.1, 1, 0])
        elif form != "absent":
            shape = tuple(x.shape[axis] for axis in axes)
            if form == "broadcast":
                shape = tuple(draw.one_of([1, n]) for n in x.shape)
            options[name] = draw.numbers(shape, draw.one_of([dtype, FLOATS[0]]))
    return Call("standardize", x, dim, draw.option("mode", ["standard", "rms", "l2"]), **options)
