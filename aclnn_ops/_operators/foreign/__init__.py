"""Any other aclnn operator, from its C prototype."""

import functools
import os
from collections.abc import Callable
from typing import Any

from aclnn_ops._binding.operators import IN, OUT, UPDATE, Operator, Role, Stages
from aclnn_ops._operators.foreign.arguments import PARAMETERS
from aclnn_ops._operators.foreign.fallback import run_fallback
from aclnn_ops._operators.foreign.prototype import find_outputs, read_prototype
from aclnn_ops._operators.foreign.search import find_stages
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.launch import Arrays, launch
from aclnn_ops._runtime.stream import Stream, current_place, named_device

Library = str | os.PathLike[str] | None


class _Loaded(Operator):
    def __init__(self, name: str, roles: tuple[Role, ...], stages: Stages) -> None:
        named = {f"p{position}": role for position, role in enumerate(roles)}
        super().__init__(name, " ".join(named), "AS_IS", **named)
        self._stages = stages

    def find_stages(self, provider: Any) -> Stages:
        return self._stages


# The core keeps every operator that it is told of, so one that is loaded again must be the same.
_declare = functools.cache(_Loaded)


class _ForeignOperator:
    def __init__(
        self, prototype: str, library: Library, fallback: Callable[..., Any] | None
    ) -> None:
        self._name, self._parameters = read_prototype(prototype)
        for kind, name, _ in self._parameters:
            if kind not in PARAMETERS:
                known = ", ".join(PARAMETERS)
                raise TypeError(f"load_operator: {name} is {kind}; supported are {known}")
        self._outputs = outputs = find_outputs(self._name, self._parameters)
        roles = []
        for kind, name, _ in self._parameters:
            role = PARAMETERS[kind][1]
            if role is IN and (name in outputs or not outputs):  # Without any, all are suspect.
                role = UPDATE if outputs.get(name, True) else OUT
            roles.append(role)
        self._roles = tuple(roles)
        self._library, self._fallback = library, fallback
        self._operators: dict[str, Operator | None] = {}  # None where the fallback stands in.

    def __call__(self, /, *given: Any, stream: Stream | None = None, **keywords: Any) -> None:
        name, arguments = self._name, self._bind(given, keywords)
        arrays: list[DeviceArray] = []
        outputs: list[DeviceArray] = []
        operands, options = list[Any](), list[Any]()
        for parameter, role, value in zip(self._parameters, self._roles, arguments, strict=True):
            if value is not None or role.option:
                value = PARAMETERS[parameter.kind][0](value, f"{name}: {parameter.name}")
            (options if role.option else operands).append(value)
            own = value.items if type(value) is Arrays else [value] * (type(value) is DeviceArray)
            arrays += own
            outputs += own if parameter.name in self._outputs else ()
        if not all(output._writable for output in outputs):
            raise ValueError(f"{name}: an output is read-only")
        if len(devices := {array._opened.name for array in arrays}) != 1:
            raise ValueError(f"{name}: its arrays must be on one device, not {sorted(devices)}")
        device = arrays[0].device
        operator = self._find(device._kind)
        named_device(name, device, stream)
        if operator is not None:
            launch(operator, current_place(arrays[0]._opened, stream), operands, options)
        elif self._fallback is not None:
            run_fallback(name, self._fallback, arguments, outputs, stream)

    def _bind(self, given: tuple[Any, ...], keywords: dict[str, Any]) -> list[Any]:
        """Return the arguments in the prototype's order."""
        names = [parameter.name for parameter in self._parameters]
        rest = names[len(given) :]
        if len(given) > len(names):
            problem = f"got {len(given)} arguments"
        elif unknown := [key for key in keywords if key not in rest]:
            problem = f"got {unknown[0]} twice" if unknown[0] in names else f"got {unknown[0]}="
        elif missing := [key for key in rest if key not in keywords]:
            problem = f"{missing[0]} is missing"
        else:
            return [*given, *(keywords[key] for key in rest)]
        raise TypeError(f"{self._name} takes ({', '.join(names)}), but {problem}")

    def _find(self, kind: str) -> Operator | None:
        if kind not in self._operators:
            library = None if self._library is None else os.fspath(self._library)
            try:
                stages = find_stages(self._name, library, kind)
                self._operators[kind] = _declare(self._name, self._roles, stages)
            except NotImplementedError as error:
                # On an NPU a silent trip through the host would hide a broken install.
                if self._fallback is not None and kind != "npu":
                    self._operators[kind] = None
                elif self._library is not None and kind == "cpu":
                    raise ValueError(error) from None
                else:
                    raise
        return self._operators[kind]

    def __repr__(self) -> str:
        return f"<{self._name}({', '.join(parameter.name for parameter in self._parameters)})>"


def load_operator(
    prototype: str, library: Library = None, *, fallback: Callable[..., Any] | None = None
) -> Callable[..., None]:
    """Return a function that runs any two-stage aclnn operator on device arrays.

    The function takes stage one's arguments, outputs included, without the last two, by position or
    by name, and an optional ``stream=``. It sizes and borrows the workspace, orders the call after
    the work that its arrays need, and only enqueues. It checks types, but not values such as
    indices.

    Parameters
    ----------
    prototype : str
        The declaration of ``aclnn...GetWorkspaceSize``, as in CANN's header. An ``aclTensor*``
        takes a `DeviceArray`, an ``aclScalar*`` a number, a list or array of CANN's a sequence, an
        ``aclDataType`` a dtype, and any pointer None. Nothing can check that it is right.
    library : str or path, optional
        For an NPU or ``sim``: a path, or the name of one of CANN's libraries. By default the
        device's own operators are searched, then the custom packages, and then CANN's.
    fallback : function, optional
        Runs in the operator's place where ``cpu`` or ``sim`` lacks it, and never on an NPU. It gets
        the same arguments, with NumPy arrays for device arrays, and writes into the outputs or
        returns them. The call then waits.

    Examples
    --------
    >>> absolute = aclnn_ops.load_operator(
    ...     "aclnnStatus aclnnAbsGetWorkspaceSize(const aclTensor* self, aclTensor* out,"
    ...     " uint64_t* workspaceSize, aclOpExecutor** executor)",
    ...     fallback=lambda x, out: np.abs(x, out=out),
    ... )
    >>> x = aclnn_ops.to_device(np.float32([-5, 6]), "sim")
    >>> absolute(x, out=x)
    >>> x.numpy()
    array([5., 6.], dtype=float32)
    """
    if not (fallback is None or callable(fallback)):
        raise TypeError(f"load_operator: fallback must be a function, not {fallback!r}")
    if not isinstance(library, str | os.PathLike | None):
        raise TypeError(f"load_operator: library must be a path, not {library!r}")
    return _ForeignOperator(prototype, library, fallback)
