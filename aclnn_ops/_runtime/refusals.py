"""What NumPy's and CuPy's users try on a device array, and what each is told to use instead."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

_READ = "call .numpy() first"
_COMPUTE = f"use one of CANN's operators through load_operator, or {_READ}"
_COMPARED = f"a DeviceArray cannot be compared by value; {_READ}"

_BINARY = "add sub mul matmul truediv floordiv mod pow and or xor lshift rshift".split()  # noqa: SIM905
_METHODS = {
    f"a DeviceArray has no arithmetic; {_COMPUTE}": [
        *_BINARY,
        *(f"r{name}" for name in _BINARY),
        *("neg", "pos", "abs", "invert"),
    ],
    f"ordering is not supported for a DeviceArray; {_COMPUTE}": ["lt", "le", "gt", "ge"],
    f"a DeviceArray has no truth value; {_READ}, or .item()": ["bool"],
    "a DeviceArray is never read as a number silently; call .item()": ["int", "float", "complex"],
    "a DeviceArray cannot be copied or pickled so; use .copy(), to_device or .numpy()": ["reduce"],
    f"a DeviceArray is never copied to the host silently; {_READ}": ["array"],
}
_ATTRIBUTES = {
    "use .numpy()": "get cpu tolist",
    "use to_device or .astype()": "to",
    "use .copy()": "clone contiguous",
    "use .reshape(-1)": "flatten ravel",
    "use .transpose()": "permute swapaxes mT",
    "use .dtype.itemsize": "itemsize",
    "use std_mean_correction": "mean std var",
    _COMPUTE: "argmin argmax",
}
# Without these methods `np.sum` and its kin go on to `ufunc.reduce`, which leaks what it refuses.
_REDUCTIONS = "sum", "prod", "min", "max", "any", "all"


class Refusals:
    """The base of `DeviceArray`. Type checkers see few of its members, and so warn of their use."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int | float | complex | list | np.generic | np.ndarray):
            raise TypeError(_COMPARED)
        return NotImplemented

    __hash__ = object.__hash__

    def __array_ufunc__(self, ufunc: np.ufunc, *arguments: Any, **options: Any) -> NoReturn:
        if ufunc in (np.equal, np.not_equal):
            raise TypeError(_COMPARED)
        raise TypeError(f"NumPy's {ufunc.__name__} cannot take a DeviceArray; {_COMPUTE}")


def _raising(kind: type[Exception], message: str) -> Callable[..., NoReturn]:
    def refuse(*arguments: Any, **options: Any) -> NoReturn:
        raise kind(message)

    return refuse


for _message, _names in _METHODS.items():
    for _name in _names:
        setattr(Refusals, f"__{_name}__", _raising(TypeError, _message))
for _name in _REDUCTIONS:
    setattr(Refusals, _name, _raising(TypeError, f"a DeviceArray has no {_name}; {_COMPUTE}"))
# A `__getattr__` would slow down the reading of every other attribute.
for _remedy, _words in _ATTRIBUTES.items():
    for _name in _words.split():
        _getter = _raising(AttributeError, f"a DeviceArray has no .{_name}; {_remedy}")
        setattr(Refusals, _name, property(_getter))
