"""What a user's type checker makes of our functions."""

import ast
import inspect
import re

import aclnn_ops
from tests.processes import ROOT, run

PROGRAM = """
from typing import Any
import numpy as np
from numpy.typing import NDArray
from typing_extensions import assert_type
import aclnn_ops as ao
from aclnn_ops import DeviceArray

Numpy = np.ndarray[Any, Any]

def step(x: NDArray[np.float32], ids: NDArray[Any], cache: DeviceArray) -> ao.StdMean:
    assert_type(ao.gather(x, ids, dim=1, negative="skip", fill_value=1.5), Numpy)
    assert_type(ao.gather_slices([[1, 2]], [0]), Numpy)
    assert_type(ao.gather_slices(cache, ids, axis=0), DeviceArray)
    assert_type(ao.gather_slices(x, cache[0]), DeviceArray)
    assert_type(ao.gather(cache, ids, out=x), NDArray[np.float32])
    assert_type(ao.scatter(x, 0, ids, 1, "max", include_self=False), Numpy)
    assert_type(ao.scatter(x, axis=0, indices=ids, updates=cache), DeviceArray)
    assert_type(ao.scatter_slices(cache, 0, ids, x, out=cache), DeviceArray)
    assert_type(ao.std_mean_correction(x, (0, 1), keepdims=True).std, Numpy)
    assert_type(ao.reduce_std_with_mean(x, x, dtype=np.float32), Numpy)
    assert_type(ao.normalize(x, 0.5, std=x, dim=1), Numpy)
    assert_type(ao.normalize(x, 0.5, 2, bias=cache), DeviceArray)
    assert_type(ao.normalize(cache, *ao.batch_norm_stats(cache), dim=1), DeviceArray)
    assert_type(ao.segment_reduce(x, [0, 1], "mean", index=ids), Numpy)
    assert_type(ao.segment_std_mean(x, index=cache).mean, DeviceArray)
    ao.scatter(x, 0, ids, x, "average")  # wrong
    ao.gather(x, ids, negative="clip")  # wrong
    ao.segment_reduce(x, ids, "multiply")  # wrong
    ao.gather_slices(x, ids, batch_dims=1)  # wrong
    ao.gather(x, ids).numpy()  # wrong
    return ao.std_mean_correction(cache)
"""


def test_a_users_program_is_checked():
    options = "--strict", "--follow-imports=silent", "--config-file=", "--cache-dir=build/mypy"
    report = run("-m", "mypy", *options, "-c", PROGRAM).stdout
    wrong = {n for n, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r"<string>:(\d+): error", report))) == wrong, report


def test_each_overload_has_the_parameters_of_its_function():
    stub = ast.parse((ROOT / "aclnn_ops/_operators/signatures.pyi").read_text()).body
    classes = {node.name: node for node in stub if isinstance(node, ast.ClassDef)}

    def keys(name):
        bases = [base.id for base in classes[name].bases if base.id in classes]
        return {field.target.id for field in classes[name].body}.union(*map(keys, bases))

    overloads = [node for node in stub if isinstance(node, ast.FunctionDef)]
    assert len(overloads) > 40
    for overload in overloads:
        real, declared = inspect.getfullargspec(getattr(aclnn_ops, overload.name)), overload.args
        assert [argument.arg for argument in declared.args] == real.args
        options = keys(declared.kwarg.annotation.slice.id)
        assert {argument.arg for argument in declared.kwonlyargs} | options == {*real.kwonlyargs}
