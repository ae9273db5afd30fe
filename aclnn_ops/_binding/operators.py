"""An operator as the core knows it: its two stages, and what each of its parameters is for."""

import itertools
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from aclnn_ops._binding.core import get_core
from aclnn_ops._binding.declarations import constants, get_ffi

# The values of options.
RAISE, WRAP, SKIP = constants("ACLNN_OPS_NEGATIVE_", "RAISE WRAP SKIP")
OVERWRITE, ADD, MULTIPLY, AMAX, AMIN, MEAN = constants(
    "ACLNN_OPS_REDUCE_", "OVERWRITE ADD MULTIPLY MAX MIN MEAN"
)
STANDARD, RMS, L2 = constants("ACLNN_OPS_STANDARDIZE_", "STANDARD RMS L2")


class Role(NamedTuple):
    name: str  # As in src/core/interface.h.
    option: str = ""  # For a parameter that takes an option, how that is packed.


IN, INDEX, VALUE = Role("IN"), Role("INDEX"), Role("VALUE")
OUT, OUT_OR_SELF, TARGET, PATCH, UPDATE = map(
    Role, ("OUT", "OUT_OR_SELF", "TARGET", "PATCH", "UPDATE")
)
INTEGER, UNSIGNED, AXES = Role("INTEGER", "l"), Role("INTEGER", "L"), Role("AXES", "L")
DOUBLE, FLOAT = Role("REAL", "d"), Role("REAL", "f4x")


class Stages(NamedTuple):
    """Both stages of an operator, from one library."""

    one: Any
    two: Any
    is_ours: bool
    is_loaded: bool = False


_numbers = itertools.count(1)
by_number: dict[int, "Operator"] = {}


class Operator:
    """A call of it has operands, with the outputs last, and then options.

    Each keyword in `roles` names the next operand or option. `parameters` lists those names in the
    order of stage one. An operand that is an array or a number has a parameter for each, the second
    written `name.value`. Without an `entry` it has no stages, and the core does what its form says.
    """

    family: str | None = None  # Of one of our kernels. An operator without it is CANN's.

    def __init__(
        self, entry: str | None, parameters: str, form: str = "AS_IS", /, **roles: Role
    ) -> None:
        self.entry, self.form = entry, form
        operands = [name for name, role in roles.items() if not role.option]
        options = [name for name, role in roles.items() if role.option]
        self.operand_roles = [roles[name] for name in operands]
        self.option_roles = [roles[name] for name in options]
        self._parameters = []
        for parameter in parameters.split():
            name, _, is_value = parameter.partition(".")
            position = (options if roles[name].option else operands).index(name)
            self._parameters.append((VALUE if is_value else roles[name], position))
        # A long has 64 bits on our hosts, and packs faster than "q".
        formats = "L" * (3 + len(operands)) + "".join(roles[name].option for name in options)
        self.pack: Callable[..., bytes] = struct.Struct(formats).pack
        self.number = next(_numbers)
        by_number[self.number] = self

    def find_stages(self, provider: Any) -> Stages | None:
        if self.entry is None or (self.family and self.family not in provider.families):
            return None
        return provider.find(self.entry, is_ours=self.family is not None)  # type: ignore[no-any-return]

    def explain(
        self, operands: Sequence[Any], options: list[int], at: int, value: int
    ) -> Exception:
        """Word the bad index that a call with operands of these layouts has met."""
        raise NotImplementedError

    def define(self, device: int, provider: Any) -> int:
        """Tell the core, and return its result."""
        ffi, core = get_ffi(), get_core()
        one, two, is_ours, is_loaded = self.find_stages(provider) or (0, 0, False, False)
        codes = [(getattr(core, f"ACLNN_CORE_{role.name}"), at) for role, at in self._parameters]
        name, parameters = (
            ffi.new("char[]", (self.entry or "").encode()),
            ffi.new("aclnnCoreParameter[]", codes),
        )
        definition = {
            "number": self.number,
            "name": name,
            "stage_one": ffi.cast("void*", one),
            "stage_two": ffi.cast("void*", two),
            "is_ours": is_ours,
            "is_loaded": is_loaded,
            "form": getattr(core, f"ACLNN_CORE_{self.form}"),
            "operand_count": len(self.operand_roles),
            "option_count": len(self.option_roles),
            "parameter_count": len(codes),
            "parameters": parameters,
        }
        return int(core.aclnnCoreDefine(device, ffi.new("aclnnCoreOperator*", definition)))
