"""Any other aclnn operator, from its C prototype."""

import os
from collections.abc import Callable
from typing import Any

from aclnn_ops._binding.two_stage import Items, Operator, Scalar
from aclnn_ops._operators.foreign.arguments import CONVERTERS
from aclnn_ops._operators.foreign.fallback import run_fallback
from aclnn_ops._operators.foreign.prototype import read_prototype
from aclnn_ops._operators.foreign.search import find_operator
from aclnn_ops._programs.call import AsIs, Call
from aclnn_ops._programs.lowering import Lowering
from aclnn_ops._programs.runner import run
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.stream import Stream, named_device

Library = str | os.PathLike[str] | None


def _map_tensors(function: Callable[[Any], Any], kind: type, argument: Any) -> Any:
    """Replace each value of this kind, be it the argument or an item of a list of tensors."""
    if type(argument) is Items and argument.kind == "TensorList":
        return Items(argument.kind, tuple(map(function, argument.items)))
    return function(argument) if type(argument) is kind else argument


class _ForeignOperator:
    def __init__(
        self, prototype: str, library: Library, fallback: Callable[..., Any] | None
    ) -> None:
        self._name, self._parameters = read_prototype(prototype)
        for kind, name, _ in self._parameters:
            if kind not in CONVERTERS:
                known = ", ".join(CONVERTERS)
                raise TypeError(f"load_operator: {name} is {kind}; supported are {known}")
        self._library, self._fallback = library, fallback
        self._operators: dict[str, Operator | None] = {}  # None where the fallback stands in.

    def __call__(self, /, *given: Any, stream: Stream | None = None, **keywords: Any) -> None:
        name, arguments = self._name, self._bind(given, keywords)
        operands: list[DeviceArray] = []
        outputs: list[DeviceArray] = []
        options = []
        for parameter, value in zip(self._parameters, arguments, strict=True):

            def as_role(array: DeviceArray, is_written: bool = not parameter.is_const) -> AsIs:
                if is_written and not array._writable:
                    raise ValueError(f"{name}: an output is read-only")
                operands.append(array)
                outputs.extend([array] * is_written)
                return AsIs(len(operands) - 1, is_read=True, is_written=is_written)

            if value is not None or not parameter.kind.endswith("*"):
                value = CONVERTERS[parameter.kind](value, f"{name}: {parameter.name}")
            options.append(_map_tensors(as_role, DeviceArray, value))
        if len(devices := {array._books.name for array in operands}) != 1:
            raise ValueError(f"{name}: its arrays must be on one device, not {sorted(devices)}")
        device = operands[0].device
        operator = self._find(device._kind)
        if operator is not None:
            run(
                name,
                self._describe,
                tuple(operands),
                (device._kind, tuple(options)),
                None,
                None,
                stream,
            )
        elif self._fallback is not None:
            named_device(name, device, stream)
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
            try:
                self._operators[kind] = find_operator(
                    self._name, self._parameters, self._library, kind
                )
            except NotImplementedError as error:
                # On an NPU a silent trip through the host would hide a broken install.
                if self._fallback is not None and kind != "npu":
                    self._operators[kind] = None
                elif self._library is not None and kind == "cpu":
                    raise ValueError(error) from None
                else:
                    raise
        return self._operators[kind]

    def _describe(self, name: str, *layouts_and_options: Any) -> Call:
        *_, kind, arguments = layouts_and_options
        operator = self._operators[kind]
        assert operator is not None
        roles: list[AsIs] = []
        for argument in arguments:
            _map_tensors(roles.append, AsIs, argument)
        # A kept executor takes one word for each tensor that it reads or writes. We cannot know
        # which scalars it would expect too, and an operator in place counts its target twice.
        keeps = "Inplace" not in name and not any(type(a) is Scalar for a in arguments)

        def lower(lowering: Lowering, staged: dict[str, Any]) -> None:
            slots = list(staged.values())
            bound = [_map_tensors(lambda role: slots[role.operand], AsIs, a) for a in arguments]
            lowering.launch(operator, *bound, keeps=keeps)

        return Call(name, {str(role.operand): role for role in roles}, (), lower=lower)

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
