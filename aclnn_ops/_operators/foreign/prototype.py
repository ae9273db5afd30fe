"""Reads the C prototype of an operator's first stage."""

import re
from typing import NamedTuple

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
    kind: str  # Its type without qualifiers, such as "aclTensor*".
    name: str
    is_const: bool  # Of what it points to.


def _read_parameter(text: str, position: int) -> Parameter:
    declaration = text.partition("=")[0].replace("std::", "")
    tokens = re.findall(r"\w+|\S", declaration)
    words = [token for token in tokens if token not in _IGNORED_WORDS]
    has_name = len(words) > 1 and words[-1] not in ("*", "int", "long")
    name = words.pop() if has_name else f"argument {position}"
    if not re.fullmatch(r"(\w+ )+(\* )*", "".join(f"{word} " for word in words)) or (
        has_name and not name.isidentifier()
    ):
        raise ValueError(f"load_operator: cannot read the parameter {text.strip()!r}")
    base = " ".join(word for word in words if word != "*")
    kind = _OTHER_SPELLINGS.get(base, base) + "*" * words.count("*")
    return Parameter(kind, name, "const" in re.findall(r"\w+", declaration.partition("*")[0]))


def read_prototype(prototype: str) -> tuple[str, list[Parameter]]:
    """Return the operator's name, and its parameters without the last two."""
    if not isinstance(prototype, str):
        raise TypeError(f"load_operator: prototype must be a string, not {prototype!r}")
    match = _FUNCTION.search(_ATTRIBUTES.sub(" ", _COMMENTS.sub(" ", prototype)))
    if match is None:
        raise ValueError(f"load_operator: {prototype!r} declares no aclnn...GetWorkspaceSize(...)")
    parameters = [_read_parameter(text, i) for i, text in enumerate(match[2].split(","))]
    if [parameter.kind for parameter in parameters[-2:]] != ["uint64_t*", "aclOpExecutor**"]:
        raise ValueError("load_operator: the parameters must end with uint64_t*, aclOpExecutor**")
    return match[1], parameters[:-2]


def find_outputs(name: str, parameters: list[Parameter]) -> dict[str, bool]:
    """Return the tensors that an operator writes, and for each whether it also reads it.

    A quarter of CANN's prototypes call every tensor const, but its names tell.
    """
    tensors = [parameter for parameter in parameters if parameter.kind.startswith("aclTensor")]
    outputs = {}
    for parameter in tensors:
        is_in_place = parameter.name.endswith("Ref") or (
            "Inplace" in name and parameter is tensors[0]
        )
        is_named = parameter.name == "out" or parameter.name.endswith(("Out", "OutOptional"))
        if is_in_place or is_named or not parameter.is_const:
            outputs[parameter.name] = is_in_place or not is_named
    return outputs
