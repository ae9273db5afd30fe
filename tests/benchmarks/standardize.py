"""standardize beside PyTorch's own functions and jitted JAX."""

import functools
from statistics import geometric_mean

import numpy as np

import aclnn_ops
from aclnn_ops import _reference
from tests.benchmarks.race import Race, label
from tests.benchmarks.section import at_least

SIZES = (1 << 16, 1 << 20, 1 << 24)
EPS = 1e-5


def _rows(lengths):
    return [(-(-size // length), length) for size in SIZES for length in lengths]


# Each kind's mode and dim, and its shapes. `layer` has a weight and a bias, and `rms` a weight.
KINDS = {
    "layer": ("standard", -1, _rows([48, 200, 768, 8192])),
    "rms": ("rms", -1, _rows([64, 4096])),
    "l2": ("l2", -1, _rows([100, 1024])),
    "instance": ("standard", (2, 3), [(2, 42, 28, 28), (4, 84, 56, 56), (5, 64, 224, 224)]),
    "l2-channels": ("l2", 1, [(2, 42, 28, 28), (4, 84, 56, 56), (16, 256, 64, 64)]),
}


def with_torch(kind, dim, x, **parameters):
    import torch
    from torch.nn import functional

    x, *parameters = map(torch.from_numpy, (x, *parameters.values()))
    if kind in ("layer", "rms"):
        function = functional.layer_norm if kind == "layer" else functional.rms_norm
        return functools.partial(function, x, x.shape[-1:], *parameters, eps=EPS)
    if kind == "instance":
        return functools.partial(functional.instance_norm, x)
    return functools.partial(functional.normalize, x, dim=dim)


def with_jax(mode, dim, x, **parameters):
    import jax
    import jax.numpy as jnp

    @jax.jit
    def fused(x, weight=1, bias=0):
        if mode == "l2":
            return x / jnp.maximum(jnp.sqrt((x * x).sum(dim, keepdims=True)), 1e-12)
        if mode == "standard":
            x = x - x.mean(dim, keepdims=True)
        return x * jax.lax.rsqrt((x * x).mean(dim, keepdims=True) + EPS) * weight + bias

    arrays = [jax.device_put(array) for array in (x, *parameters.values())]
    fused(*arrays).block_until_ready()  # Compiles it.
    return lambda: fused(*arrays).block_until_ready()


def operands(kind, shape):
    rng = np.random.default_rng(0)
    names = {"layer": ["weight", "bias"], "rms": ["weight"]}.get(kind, [])
    parameters = {name: rng.standard_normal(shape[-1], np.float32) for name in names}
    return rng.standard_normal(shape, np.float32), parameters


def speed(run):
    about = (
        "float32, beside PyTorch's `layer_norm` (with a weight and a bias), `rms_norm` (with a "
        "weight), `normalize` and `instance_norm`, and one jitted JAX expression."
    )
    race, over_layer_norm = Race("standardize", about), []
    for kind, (mode, dim, shapes) in KINDS.items():
        for shape in shapes:
            if not run.wants(name := f"{kind} {label(shape)}"):
                continue
            x, parameters = operands(kind, shape)
            ours = functools.partial(aclnn_ops.standardize, x, dim, mode, **parameters)
            some = slice(None, None, max(x.size >> 18, 1))
            _reference.check(ours()[some], _reference.standardize(x[some], dim, mode, **parameters))
            peers = {}
            if run.peers:
                peers["PyTorch"] = with_torch(kind, dim, x, **parameters)
                peers["JAX"] = with_jax(mode, dim, x, **parameters)
            speedups = race.run(name, ours, peers)
            if speedups and kind == "layer":
                over_layer_norm.append(speedups["PyTorch"])
    if over_layer_norm:
        mean = geometric_mean(over_layer_norm)
        yield at_least("standardize over `layer_norm`, geometric mean", 2, mean)
    yield from race.worst("standardize", 1.1)
