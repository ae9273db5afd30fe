"""Any other aclnn operator, by its name or from its C prototype."""

import functools
import inspect
import keyword
import os
from collections.abc import Callable, Sequence
from typing import Any

from aclnn_ops._binding.operators import IN, Operator, Role, Stages
from aclnn_ops._operators.foreign import headers
from aclnn_ops._operators.foreign.arguments import PARAMETERS
from aclnn_ops._operators.foreign.fallback import run_fallback
from aclnn_ops._operators.foreign.outputs import assume_all_written, find_outputs
from aclnn_ops._operators.foreign.prototype import Parameter, read_function, read_prototype
from aclnn_ops._operators.foreign.search import find_stages
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.launch import launch
from aclnn_ops._runtime.stream import Stream, current_place, named_device

Fallback = Callable[..., Any] | None


class _Loaded(Operator):
    def __init__(self, name: str, roles: tuple[Role, ...], stages: Stages) -> None:
        named = {f"p{position}": role for position, role in enumerate(roles)}
        super().__init__(name, " ".join(named), "AS_IS", **named)
        self._stages = stages

    def find_stages(self, provider: Any) -> Stages:
        return self._stages


# The core keeps every operator that it is told of, so one that is loaded again must be the same.
_declare = functools.cache(_Loaded)


def _read(prototype: str, library: str | None, fallback: Fallback) -> tuple[str, list[Parameter]]:
    if not prototype.strip().isidentifier():
        return read_prototype(prototype)
    name = prototype.strip().removesuffix("GetWorkspaceSize")
    if declaration := headers.find_prototype(name, library):
        return read_prototype(declaration)
    if fallback is None:
        raise ValueError(f"load_operator: {headers.explain_absence(name, library)}")
    return name, read_function(name, fallback)


def _arrays_in(value: Any) -> list[DeviceArray]:
    items = value if isinstance(value, list | tuple) else (value,)
    return [item for item in items if type(item) is DeviceArray]


class _ForeignOperator:
    def __init__(
        self, prototype: str, library: str | None, outputs: Any, fallback: Fallback
    ) -> None:
        self._prototype, self._library, self._fallback = prototype, library, fallback
        self.__name__, parameters = _read(prototype, library, fallback)
        for kind, name, _ in parameters:
            if kind not in PARAMETERS:
                known = ", ".join(filter(None, PARAMETERS))
                raise TypeError(f"load_operator: {name} is {kind}; supported are {known}")
        written = find_outputs(self.__name__, parameters, outputs)
        self._outputs = None if outputs is None else list(written)
        if not written and outputs is None:
            written = assume_all_written(self.__name__, parameters)
        self._parameters = parameters
        self._roles = tuple(
            [
                written.get(p.name, IN if p.may_be_tensor else PARAMETERS[p.kind][1])
                for p in parameters
            ]
        )
        # Python's own words, such as `lambda` and `from`, get an underscore.
        self._names = [
            p.name + "_" * (keyword.iskeyword(p.name) or p.name == "stream") for p in parameters
        ]
        self._operators: dict[str, Operator | None] = {}  # None where the fallback stands in.
        self.__doc__ = self._describe()

    def _describe(self) -> str:
        lines = [f"{self.__name__}{self.__signature__}", "", "Enqueue the operator.", ""]
        for name, parameter, role in zip(self._names, self._parameters, self._roles, strict=True):
            use = {"OUT": "written", "UPDATE": "read and written"}.get(role.name, "")
            lines.append(f"{name} : {', '.join(filter(None, [parameter.kind, use])) or 'any'}")
        return "\n".join(lines)

    @property
    def __signature__(self) -> inspect.Signature:
        make = inspect.Parameter
        listed = [make(name, make.POSITIONAL_OR_KEYWORD) for name in self._names]
        return inspect.Signature([*listed, make("stream", make.KEYWORD_ONLY, default=None)])

    def __call__(self, /, *given: Any, stream: Stream | None = None, **keywords: Any) -> None:
        name, arguments = self.__name__, self._bind(given, keywords)
        uses: list[tuple[DeviceArray, Role]] = []
        operands, options = list[Any](), list[Any]()
        for parameter, role, value in zip(self._parameters, self._roles, arguments, strict=True):
            uses += [(array, role) for array in _arrays_in(value)]
            if value is not None or role.option:
                value = PARAMETERS[parameter.kind][0](value, f"{name}: {parameter.name}")
            (options if role.option else operands).append(value)
        for array, role in uses:
            if role is not IN and not array._writable:
                raise ValueError(f"{name}: an output is read-only")
        if len(devices := {array._opened.name for array, _ in uses}) != 1:
            raise ValueError(f"{name}: its arrays must be on one device, not {sorted(devices)}")
        first = uses[0][0]
        operator = self._find(first.device._kind)
        named_device(name, first.device, stream)
        place = current_place(first._opened, stream)
        if operator is not None:
            launch(operator, place, operands, options)
        elif self._fallback is not None:
            # A Graph runs it later, by when the caller may have changed a list.
            kept = [value.copy() if type(value) is list else value for value in arguments]
            run_fallback(name, self._fallback, kept, uses, place)

    def _bind(self, given: tuple[Any, ...], keywords: dict[str, Any]) -> list[Any]:
        """Return the arguments in the prototype's order."""
        names, rest = self._names, self._names[len(given) :]
        keywords = {key + "_" * keyword.iskeyword(key): value for key, value in keywords.items()}
        if len(given) > len(names):
            problem = f"got {len(given)} arguments"
        elif unknown := [key for key in keywords if key not in rest]:
            problem = f"got {unknown[0]} twice" if unknown[0] in names else f"got {unknown[0]}="
        elif missing := [key for key in rest if key not in keywords]:
            problem = f"{missing[0]} is missing"
        else:
            return [*given, *(keywords[key] for key in rest)]
        raise TypeError(f"{self.__name__} takes ({', '.join(names)}), but {problem}")

    def _find(self, kind: str) -> Operator | None:
        if kind not in self._operators:
            name, library = self.__name__, self._library
            try:
                if not all(parameter.kind for parameter in self._parameters):
                    raise NotImplementedError(f"{name}: {headers.explain_absence(name, library)}")
                self._operators[kind] = _declare(
                    name, self._roles, find_stages(name, library, kind)
                )
            except NotImplementedError as error:
                # On an NPU a silent trip through the host would hide a broken install.
                if self._fallback is not None and kind != "npu":
                    self._operators[kind] = None
                elif library is not None and kind == "cpu":
                    raise ValueError(error) from None
                else:
                    raise
        return self._operators[kind]

    def __reduce__(self) -> tuple[Any, ...]:
        load = functools.partial(load_operator, outputs=self._outputs, fallback=self._fallback)
        return load, (self._prototype, self._library)

    def __repr__(self) -> str:
        return f"<{self.__name__}({', '.join(self._names)})>"


def load_operator(
    prototype: str,
    library: str | os.PathLike[str] | None = None,
    *,
    outputs: str | Sequence[str] | None = None,
    fallback: Fallback = None,
) -> Callable[..., None]:
    """Return a function that runs any two-stage aclnn operator on device arrays.

    The function takes stage one's arguments, outputs included, without the last two, by position or
    by name, and an optional ``stream=``. It sizes and borrows the workspace, orders the call after
    the work that its arrays need, and only enqueues. It checks types, but not values such as
    indices. Its outputs take the late errors of its inputs.

    Parameters
    ----------
    prototype : str
        The operator's name, which is looked up in the headers of CANN and of its active custom
        packages. Or the declaration of ``aclnn...GetWorkspaceSize``, which nothing can check. An
        ``aclTensor*`` takes a `DeviceArray`, an ``aclScalar*`` a number, a list or array of CANN's
        a sequence, an ``aclDataType`` a dtype, and any pointer None.
    library : str or path, optional
        For an NPU or ``sim``: a path, or the name of one of CANN's libraries. By default the
        device's own operators are searched, then the custom packages, and then CANN's.
    outputs : names, optional
        The parameters that the operator writes. By default they are the tensors that are not
        ``const``, those named ``out``, ``...Out`` or ``...Ref``, and the first of an ``Inplace``
        operator.
    fallback : function, optional
        Runs in the operator's place where ``cpu`` or ``sim`` lacks it, and never on an NPU. It gets
        the same arguments, with NumPy arrays for device arrays, and writes into the outputs or
        returns them. The call then waits for its inputs. Where no header declares the name, the
        function's own parameters serve, so give them CANN's names.

    Examples
    --------
    >>> absolute = aclnn_ops.load_operator("aclnnAbs", fallback=lambda self, out: np.abs(self))
    >>> x = aclnn_ops.to_device(np.float32([-5, 6]), "sim")
    >>> absolute(x, out=x)
    >>> x.numpy()
    array([5., 6.], dtype=float32)
    """
    if not isinstance(prototype, str):
        raise TypeError(f"load_operator: prototype must be a string, not {prototype!r}")
    if not (fallback is None or callable(fallback)):
        raise TypeError(f"load_operator: fallback must be a function, not {fallback!r}")
    if not isinstance(library, str | os.PathLike | None):
        raise TypeError(f"load_operator: library must be a path, not {library!r}")
    path = None if library is None else os.fspath(library)
    return _ForeignOperator(prototype, path, outputs, fallback)
