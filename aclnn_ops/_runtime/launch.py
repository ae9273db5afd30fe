"""Hands one call to the core, with operands as they are."""

from collections.abc import Sequence
from typing import Any

from numpy import ndarray

from aclnn_ops._binding.core import TENSORS, list_record
from aclnn_ops._binding.operators import IN, UPDATE, Operator
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.open_device import Place

_PASS_ON = Operator(None, "sources target", sources=IN, target=UPDATE)


class Arrays:
    """An operand that is a list of device arrays."""

    def __init__(self, items: Sequence[DeviceArray]) -> None:
        self.items = items
        self.record = list_record(TENSORS, len(items), b"".join([item._record for item in items]))


def encode(
    operator: Operator, place: Place, operands: Sequence[Any], options: Sequence[Any], keeps: bool
) -> tuple[bytes, list[DeviceArray]]:
    """Return a call's words, and its borrowed arrays. Bytes among the operands are records."""
    words, records, borrowed = [], b"", []
    for operand in operands:
        if type(operand) is DeviceArray:
            words.append(1)
            records += operand._record
            if operand._owner is not None:
                borrowed.append(operand)
        elif operand is None:
            words.append(0)
        elif type(operand) is ndarray:
            words.append(id(operand))
        elif type(operand) is bytes:
            words.append(1)
            records += operand
        else:
            words.append(1)
            records += operand.record
            borrowed += [item for item in operand.items if item._owner is not None]
    entry = place.opened.entries[operator]
    return operator.pack(entry, place.handle, keeps, *words, *options) + records, borrowed


def try_launch(
    operator: Operator,
    place: Place,
    operands: Sequence[Any],
    options: Sequence[Any] = (),
    keeps_outs: bool = False,
) -> bool:
    """Return False, with nothing done, if the core cannot use the operands as they are.

    With `keeps_outs`, a bad index that is raised at once leaves the outputs untouched.
    """
    opened = place.opened
    words, borrowed = encode(operator, place, operands, options, keeps_outs)
    try:
        result = opened.run(words)
        return result == 0 or opened.resume(result, opened.run, words) == 0
    finally:
        if borrowed:
            place.keep_owners(borrowed)


def launch(
    operator: Operator, place: Place, operands: Sequence[Any], options: Sequence[Any] = ()
) -> None:
    if not try_launch(operator, place, operands, options):
        raise RuntimeError("the core has refused operands that were staged for it")


def pass_on(place: Place, sources: Sequence[Any], target: DeviceArray) -> None:
    """Launch nothing, but order `target` and give it faults as if it came from `sources`."""
    launch(
        _PASS_ON, place, (Arrays([each for each in sources if type(each) is DeviceArray]), target)
    )
