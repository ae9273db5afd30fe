"""Reads an operator's parameters: from the C prototype of its first stage, or from a function."""

import inspect
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

_COMMENTS = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_ATTRIBUTES = re.compile(r"\[\[.*?\]\]|\b__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)")
_FUNCTION = re.compile(r"\b(aclnn\w+)GetWorkspaceSize\s*\(([^()]*)\)")
_IGNORED_WORDS = {"const", "struct", "enum", "signed", "restrict", "__restrict", "__restrict__"}
# Our hosts have 64-bit longs.
_OTHER_SPELLINGS = {
    "long": "int64_t",
    "long long": "int64_t",
    "unsigned": "uint32_t",
    "unsigned int": "uint32_t",
    "unsigned long": "uint64_t",
    "unsigned long long": "uint64_t",
    "size_t": "uint64_t",
    "int": "int32_t",
}


class Parameter(NamedTuple):
    kind: str  # Its type without qualifiers, such as "aclTensor*". Empty if that is not known.
    name: str
    is_const: bool  # Of what it points to.

    @property
    def may_be_tensor(self) -> bool:
        return not self.kind or self.kind.startswith("aclTensor")


def _read_parameter(text: str, position: int) -> Parameter:
    declaration = text.partition("=")[0].replace("std::", "")
    tokens = re.findall(r"\w+|\S", declaration)
    words = [token for token in tokens if token not in _IGNORED_WORDS]
    has_name = len(words) > 1 and words[-1] not in ("*", "int", "long")
    name = words.pop() if has_name else f"argument{position}"
    if not re.fullmatch(r"(\w+ )+(\* )*", "".join(f"{word} " for word in words)) or (
        has_name and not name.isidentifier()
    ):
        raise ValueError(f"load_operator: cannot read the parameter {text.strip()!r}")
    base = " ".join(word for word in words if word != "*")
    kind = _OTHER_SPELLINGS.get(base, base) + "*" * words.count("*")
    return Parameter(kind, name, "const" in re.findall(r"\w+", declaration.partition("*")[0]))


def find_prototypes(text: str) -> Iterator[re.Match[str]]:
    """Yield the first stages that some C declares. Group 1 of each is the operator's name."""
    return _FUNCTION.finditer(_ATTRIBUTES.sub(" ", _COMMENTS.sub(" ", text)))


def read_prototype(prototype: str) -> tuple[str, list[Parameter]]:
    """Return the operator's name, and its parameters without the last two."""
    match = next(find_prototypes(prototype), None)
    if match is None:
        raise ValueError(f"load_operator: {prototype!r} declares no aclnn...GetWorkspaceSize(...)")
    parameters = [_read_parameter(text, i) for i, text in enumerate(match[2].split(","))]
    if [parameter.kind for parameter in parameters[-2:]] != ["uint64_t*", "aclOpExecutor**"]:
        raise ValueError("load_operator: the parameters must end with uint64_t*, aclOpExecutor**")
    return match[1], parameters[:-2]


def read_function(name: str, function: Callable[..., Any]) -> list[Parameter]:
    """Return the parameters that a fallback takes by position."""
    try:
        listed = inspect.signature(function).parameters.values()
    except ValueError:  # Some that are written in C do not tell.
        listed = None
    if listed is None or any(each.kind is each.VAR_POSITIONAL for each in listed):
        raise TypeError(
            f"load_operator: no header declares {name}, so the fallback must name each of its "
            "parameters; or give the whole prototype"
        )
    return [Parameter("", each.name, True) for each in listed if each.kind < each.VAR_POSITIONAL]
