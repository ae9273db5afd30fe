"""Any other aclnn operator, from its C prototype."""

import numbers
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aclnn_ops._binding.declarations import get_ffi, open_library, parse
from aclnn_ops._binding.dtypes import as_supported_dtype, type_code
from aclnn_ops._binding.two_stage import Operator, Scalar
from aclnn_ops._operators.arguments import as_flag
from aclnn_ops._programs.call import AsIs, Call
from aclnn_ops._programs.lowering import Lowering
from aclnn_ops._programs.runner import run
from aclnn_ops._runtime import registry
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.checks import as_integer
from aclnn_ops._runtime.device import Device, find_device
from aclnn_ops._runtime.stream import Stream

_PROTOTYPE = re.compile(r"\b(aclnn\w+)GetWorkspaceSize\s*\(([^()]*)\)")
_PARAMETER = re.compile(r"\s*(const\s+)?(\w+)\s*(const\b)?\s*(\**)\s*(\w*)\s*")


def _to_tensor(value: Any, subject: str) -> Any:
    if not isinstance(value, DeviceArray):
        raise TypeError(f"{subject} must be a DeviceArray, not {type(value).__name__}")
    return value


def _to_integer(kind: str) -> Callable[[Any, str], int]:
    limits = np.iinfo(kind)

    def convert(value: Any, subject: str) -> int:
        number = as_integer(value, subject)
        if not limits.min <= number <= limits.max:
            raise ValueError(f"{subject} is {number}, which overflows {kind}")
        return number

    return convert


def _to_int_array(value: Any, subject: str) -> tuple[int, ...]:
    if np.ndim(value) != 1:
        raise TypeError(f"{subject} must be a sequence of integers, not {value!r}")
    return tuple(_to_integer("int64")(item, f"each item of {subject}") for item in value)


def _to_float(value: Any, subject: str) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{subject} must be a number, not {value!r}")
    return float(value)


def _to_scalar(value: Any, subject: str) -> Scalar:
    if not isinstance(value, numbers.Number | np.generic):
        raise TypeError(f"{subject} must be a number, not {value!r}")
    number = np.asarray(value)
    return Scalar(number.tobytes(), as_supported_dtype(number.dtype, subject))


def _to_text(value: Any, subject: str) -> bytes:
    if not isinstance(value, str):
        raise TypeError(f"{subject} must be a string, not {value!r}")
    return value.encode()


_CONVERTERS: dict[str, Callable[[Any, str], Any]] = {
    "aclTensor*": _to_tensor,
    "aclIntArray*": _to_int_array,
    "aclScalar*": _to_scalar,
    "char*": _to_text,
    "aclDataType": lambda value, subject: type_code(as_supported_dtype(value, subject)),
    "bool": as_flag,
    "float": _to_float,
    "double": _to_float,
    "int": _to_integer("int32"),
    **{
        f"{u}int{bits}_t": _to_integer(f"{u}int{bits}")
        for u in ("", "u")
        for bits in (8, 16, 32, 64)
    },
}


class _Parameter(NamedTuple):
    kind: str
    name: str
    is_const: bool


def _read_prototype(prototype: str) -> tuple[str, list[_Parameter]]:
    match = _PROTOTYPE.search(re.sub(r"/\*.*?\*/|//[^\n]*", " ", prototype, flags=re.DOTALL))
    if match is None:
        raise ValueError(f"load_operator: {prototype!r} declares no aclnn...GetWorkspaceSize(...)")
    parameters = []
    for position, text in enumerate(match[2].split(",")):
        if (part := _PARAMETER.fullmatch(text)) is None:
            raise ValueError(f"load_operator: cannot read the parameter {text.strip()!r}")
        name = part[5] or f"argument {position}"
        parameters.append(_Parameter(part[2] + part[4], name, bool(part[1] or part[3])))
    if [parameter.kind for parameter in parameters[-2:]] != ["uint64_t*", "aclOpExecutor**"]:
        raise ValueError("load_operator: the parameters must end with uint64_t*, aclOpExecutor**")
    for kind, name, _ in parameters[:-2]:
        if kind not in _CONVERTERS:
            raise TypeError(
                f"load_operator: {name} is {kind}; supported are {', '.join(_CONVERTERS)}"
            )
    return match[1], parameters[:-2]


class _ForeignOperator:
    def __init__(self, prototype: str, library: str | os.PathLike[str] | None) -> None:
        self._name, self._parameters = _read_prototype(prototype)
        self._library = library
        self._operators: dict[str, Operator] = {}
        kinds = "".join(f"{parameter.kind}, " for parameter in self._parameters)
        self._ffi = parse(
            f"aclnnStatus {self._name}GetWorkspaceSize({kinds}uint64_t*, aclOpExecutor**);"
            f"aclnnStatus {self._name}(void*, uint64_t, aclOpExecutor*, aclrtStream);",
            extending=get_ffi(),
        )

    def _find(self, device: Device) -> Operator:
        install, _, provider = registry.open_libraries(device._kind)
        paths = list(provider.libraries)
        if self._library is not None and device._kind != "npu":
            raise ValueError(
                f"{self._name}: {self._library} can run only on an npu, not on {device}"
            )
        if self._library is not None:  # A bare name is one of the install's libraries.
            paths = [install.library(os.fspath(self._library)) or Path(self._library).absolute()]
        elif device._kind == "npu":
            paths += install.operator_libraries()
        for path in paths:
            library = open_library(path, ffi=self._ffi)
            if hasattr(library, self._name):
                is_ours = provider.is_ours and path in provider.libraries
                return Operator(self._name, library, provider.library if is_ours else None)
        raise NotImplementedError(f"{self._name} is in none of {', '.join(map(str, paths))}")

    def __call__(self, *arguments: Any, stream: Stream | None = None) -> None:
        name, parameters = self._name, self._parameters
        if len(arguments) != len(parameters):
            names = ", ".join(parameter.name for parameter in parameters)
            raise TypeError(f"{name} takes ({names}), but got {len(arguments)} argument(s)")
        operands: list[DeviceArray] = []
        options: list[Any] = []
        for parameter, value in zip(parameters, arguments, strict=True):
            if value is not None or not parameter.kind.endswith("*"):
                value = _CONVERTERS[parameter.kind](value, f"{name}: {parameter.name}")
            if isinstance(value, DeviceArray):
                if not (parameter.is_const or value._writable):
                    raise ValueError(f"{name}: an output is read-only")
                options.append(AsIs(len(operands), is_read=True, is_written=not parameter.is_const))
                operands.append(value)
            else:
                options.append(value.hex() if type(value) is float else value)
        if len(devices := {array._books.name for array in operands}) != 1:
            raise ValueError(f"{name}: its arrays must be on one device, not {sorted(devices)}")
        run(name, self._describe, tuple(operands), (tuple(options),), None, None, stream)

    def _describe(self, name: str, *layouts_and_options: Any) -> Call:
        # Floats come as text, which tells the two zeros apart.
        options = [float.fromhex(o) if type(o) is str else o for o in layouts_and_options[-1]]
        return Call(
            name,
            dict(zip(map(str, range(len(options))), options, strict=True)),
            (),
            lower=self._lower,
        )

    def _lower(self, lowering: Lowering, staged: dict[str, Any]) -> None:
        device = find_device(lowering.books.name)
        if device._kind not in self._operators:
            self._operators[device._kind] = self._find(device)
        # A kept executor would expect some scalars again at each launch, and we cannot know which.
        keeps = not any(type(argument) is Scalar for argument in staged.values())
        lowering.launch(self._operators[device._kind], *staged.values(), keeps=keeps)

    def __repr__(self) -> str:
        return f"<{self._name}({', '.join(parameter.name for parameter in self._parameters)})>"


def load_operator(
    prototype: str, library: str | os.PathLike[str] | None = None
) -> Callable[..., None]:
    """Return a function that runs any two-stage aclnn operator on device arrays.

    The function takes stage one's arguments, outputs included, without the last two, and an
    optional ``stream=``. It sizes and borrows the workspace, orders the call after the work that
    its arrays need, and only enqueues. It checks types, but not values such as indices.

    Parameters
    ----------
    prototype : str
        The declaration of ``aclnn...GetWorkspaceSize``, as in CANN's header. An ``aclTensor*``
        takes a `DeviceArray`, an ``aclIntArray*`` a sequence of ints, an ``aclScalar*`` a number,
        an ``aclDataType`` a dtype, and any pointer None. Nothing can check that it is right.
    library : str or path, optional
        For an NPU: a path, or the name of one of CANN's libraries. By default the device's own
        operators are searched, and then CANN's.

    Examples
    --------
    >>> gather = aclnn_ops.load_operator(
    ...     "aclnnStatus aclnnGatherGetWorkspaceSize(const aclTensor* self, int64_t dim,"
    ...     " const aclTensor* index, aclTensor* out, uint64_t* size, aclOpExecutor** executor)"
    ... )
    >>> with aclnn_ops.Device("sim"):
    ...     out = aclnn_ops.empty(2, np.float32)
    ...     gather(aclnn_ops.to_device(np.float32([5, 6])), 0, aclnn_ops.to_device([1, 0]), out)
    >>> out.numpy()
    array([6., 5.], dtype=float32)
    """
    return _ForeignOperator(prototype, library)
