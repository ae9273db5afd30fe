"""Which tensors an operator writes. A quarter of CANN's prototypes call every tensor const."""

import warnings
from collections.abc import Iterable, Sequence

from aclnn_ops._binding.operators import OUT, UPDATE, Role
from aclnn_ops._operators.foreign.prototype import Parameter


def _is_named_out(parameter: Parameter) -> bool:
    name = parameter.name.removesuffix("Optional")
    # A backward operator reads the gradient of the forward one's output.
    return (name == "out" or name.endswith("Out")) and not (
        parameter.is_const and name == "gradOut"
    )


def _find_updated(name: str, tensors: Sequence[Parameter]) -> set[str]:
    first = tensors[: "Inplace" in name]
    return {p.name for p in tensors if p in first or p.name.endswith(("Ref", "RefOptional"))}


def _as_names(outputs: object, known: list[str]) -> set[str]:
    names = [outputs] if isinstance(outputs, str) else outputs
    if not isinstance(names, Iterable):
        raise TypeError(f"load_operator: outputs must be names of parameters, not {outputs!r}")
    for name in (names := list(names)):
        if name not in known:
            raise ValueError(
                f"load_operator: outputs has {name!r}, but the tensors are {', '.join(known)}"
            )
    return set(names)


def find_outputs(name: str, parameters: Sequence[Parameter], outputs: object) -> dict[str, Role]:
    """Return the role of each tensor that is written: UPDATE if it is also read, and else OUT."""
    tensors = [parameter for parameter in parameters if parameter.may_be_tensor]
    updated = _find_updated(name, tensors)
    if outputs is not None:
        written = _as_names(outputs, [tensor.name for tensor in tensors])
    else:
        marked = updated | {tensor.name for tensor in tensors if _is_named_out(tensor)}
        written = marked | {tensor.name for tensor in tensors if not tensor.is_const}
        # Results come last. One that is only not const, and stands before an input as a running
        # mean does, may be read too. So may any beside the target of an operator in place.
        inputs = [i for i, parameter in enumerate(parameters) if parameter.name not in written]
        early = tensors if "Inplace" in name else parameters[: max(inputs, default=0)]
        updated |= {parameter.name for parameter in early} - marked - {"output"}
    return {p.name: UPDATE if p.name in updated else OUT for p in tensors if p.name in written}


def assume_all_written(name: str, parameters: Sequence[Parameter]) -> dict[str, Role]:
    """Return the roles that are safe whatever the operator does, and ask for the real ones."""
    warnings.warn(
        f"load_operator: nothing in the parameters of {name} marks an output, so all of its arrays "
        "count as read and written; name its outputs with outputs=",
        RuntimeWarning,
        stacklevel=4,
    )
    return {parameter.name: UPDATE for parameter in parameters if parameter.may_be_tensor}
