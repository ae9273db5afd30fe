"""The same work in NumPy, PyTorch, ONNX Runtime and JAX.

Each function takes a workload and its arguments, converts them outside the timing, and returns a
call to time, or None if that library has no such operator.
"""

import jax
import jax.numpy as jnp
import ml_dtypes
import numba
import numpy as np
import onnx
import onnxruntime
import torch

jax.config.update("jax_enable_x64", True)
onnxruntime.set_default_logger_severity(4)

EPS = 1e-5


def reduced_axes(case):
    if case.op == "batch_norm_stats":
        return (0, *range(2, len(case.shape)))
    return case.dim


def _statistics(library, case, x):
    axes, wide = reduced_axes(case), x.astype("float32") if x.dtype.itemsize < 4 else x
    mean = wide.mean(axes).astype(x.dtype)
    if case.op == "batch_norm_stats":
        return mean, (1 / library.sqrt(wide.var(axes) + EPS)).astype(x.dtype)
    return wide.std(axes, ddof=1).astype(x.dtype), mean


def indexed_part(data, index, dim):
    """Cut the data to the index's extent, which take_along_axis would otherwise refuse."""
    extents = [slice(size) for size in index.shape]
    extents[dim] = slice(None)
    return data[tuple(extents)]


def with_numpy(case, arguments):
    if case.family != "slices" and case.elements >= 1 << 24:  # It takes seconds, and never wins.
        return None
    if case.family == "statistics":
        return lambda: _statistics(np, case, arguments[0])
    if case.op == "gather_slices":
        return lambda: np.take(*arguments)
    if case.op == "gather":
        x, index, dim = arguments
        return lambda: np.take_along_axis(indexed_part(x, index, dim), index, dim)
    data, dim, index, updates, reduce = arguments
    ufuncs = {"add": np.add, "multiply": np.multiply, "amax": np.maximum, "amin": np.minimum}
    if reduce is not None and reduce not in ufuncs:
        return None
    slots = list(np.indices(index.shape, sparse=True))
    slots[dim] = index

    def scatter():
        result = data.copy()
        if reduce is None:
            result[tuple(slots)] = updates
        else:
            with np.errstate(all="ignore"):
                ufuncs[reduce].at(result, tuple(slots), updates)
        return result

    return scatter


def _tensor(array):
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def with_torch(case, arguments):
    x = _tensor(arguments[0])
    if case.op == "batch_norm_stats":
        return lambda: torch.batch_norm_update_stats(x, None, None, 0.0)
    if case.op == "std_mean_correction":
        return lambda: torch.std_mean(x, case.dim)
    dim, is_gather = case.dim, case.op.startswith("gather")
    index = _tensor(arguments[1 if is_gather else 2]).long()
    if is_gather:
        operator = torch.gather if case.op == "gather" else torch.index_select
        return lambda: operator(x, dim, index)
    updates = _tensor(arguments[3])
    if case.op == "scatter_slices":
        return lambda: torch.index_add(x, dim, index, updates)
    if case.reduce in (None, "add"):
        operator = torch.scatter_add if case.reduce else torch.scatter
        return lambda: operator(x, dim, index, updates)
    reduce = {"multiply": "prod"}.get(case.reduce, case.reduce)
    return lambda: torch.scatter_reduce(x, dim, index, updates, reduce)


def with_torch_expanded(case, arguments):
    """PyTorch has a second way to add rows, which is sometimes the faster."""
    if case.op != "scatter_slices":
        return None
    x, index, updates = (_tensor(arguments[position]) for position in (0, 2, 3))
    index = index.long()[:, None].expand(updates.shape)
    return lambda: torch.scatter_add(x, 0, index, updates)


def with_onnxruntime(case, arguments):
    reductions = {None: "none", "add": "add", "multiply": "mul", "amax": "max", "amin": "min"}
    if case.op not in ("gather", "scatter") or case.reduce not in reductions:
        return None
    arrays = [np.ascontiguousarray(a) for a in arguments if isinstance(a, np.ndarray)]
    if case.reduce and case.dtype in ("float16", "bfloat16"):
        return None
    if case.dtype == "bfloat16":  # Its Python interface has none, but it can move the bits.
        arrays = [a.view(np.int16) if a.dtype == ml_dtypes.bfloat16 else a for a in arrays]
    feed = dict(zip(("data", "index", "updates"), arrays, strict=False))
    options = {"reduction": reductions[case.reduce]} if case.op == "scatter" else {}

    def describe(name, array, shape):
        kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        return onnx.helper.make_tensor_value_info(name, kind, shape)

    node = onnx.helper.make_node(
        f"{case.op.title()}Elements", list(feed), ["out"], axis=case.dim, **options
    )
    inputs = [describe(name, array, array.shape) for name, array in feed.items()]
    graph = onnx.helper.make_graph([node], case.name, inputs, [describe("out", arrays[0], None)])
    model = onnx.helper.make_model(
        graph, opset_imports=[onnx.helper.make_opsetid("", 18)], ir_version=8
    )
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(model.SerializeToString(), settings)
    return lambda: session.run(None, feed)[0]


def with_jax(case, arguments):
    def gather(x, index):
        return jnp.take_along_axis(indexed_part(x, index, case.dim), index, case.dim, mode="clip")

    if case.family not in ("statistics", "gather"):
        return None
    arrays = [jnp.asarray(a) for a in arguments if isinstance(a, np.ndarray)]
    function = gather if case.op == "gather" else lambda x: _statistics(jnp, case, x)
    compiled = jax.jit(function).lower(*arrays).compile()
    return lambda: jax.block_until_ready(compiled(*arrays))


PEERS = {
    "PyTorch": with_torch,
    "PyTorch scatter_add": with_torch_expanded,
    "ONNX Runtime": with_onnxruntime,
    "JAX": with_jax,
    "NumPy": with_numpy,
}


def use_threads(count):
    torch.set_num_threads(count)
    numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))


def versions():
    libraries = {
        "NumPy": np,
        "PyTorch": torch,
        "ONNX Runtime": onnxruntime,
        "JAX": jax,
        "Numba": numba,
    }
    return ", ".join(f"{name} {library.__version__}" for name, library in libraries.items())


def small_call(x):
    """The yardstick of small calls: PyTorch's std_mean, from NumPy to NumPy."""

    def call():
        std, mean = torch.std_mean(torch.from_numpy(x), 1)
        return std.numpy(), mean.numpy()

    return call
