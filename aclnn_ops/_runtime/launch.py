"""Hands one call to the core, with operands as they are."""

from collections.abc import Sequence
from typing import Any

from aclnn_ops._binding.core import UNFIT
from aclnn_ops._binding.operators import IN, OUT, UPDATE, Operator, Role
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.open_device import Place

_PASS_ON = {
    role: Operator(None, "sources target", sources=IN, target=role) for role in (OUT, UPDATE)
}


def keep_owners(place: Place, operands: Sequence[Any]) -> None:
    """Keep the borrowed operands alive for the work that may just have been queued."""
    arrays = [item for each in operands for item in (each if type(each) is tuple else (each,))]
    if borrowed := [a for a in arrays if type(a) is DeviceArray and a._owner is not None]:
        place.keep_owners(borrowed)


def try_launch(
    operator: Operator,
    place: Place,
    operands: tuple[Any, ...],
    options: Sequence[Any] = (),
    keeps_outs: bool = False,
) -> bool:
    """Return False, with nothing done, if the core cannot use the operands as they are.

    With `keeps_outs`, a bad index that is raised at once leaves the outputs untouched.
    """
    opened, result = place.opened, None
    call = operator.pack(opened.entries[operator], place.handle, keeps_outs, id(operands), *options)
    try:
        result = opened.run(call)
        return result == 0 or opened.resume(result, opened.run, call) != UNFIT
    finally:
        if result != 0:
            keep_owners(place, operands)


def launch(
    operator: Operator, place: Place, operands: tuple[Any, ...], options: Sequence[Any] = ()
) -> None:
    if not try_launch(operator, place, operands, options):
        raise RuntimeError("the core has refused operands that were staged for it")


def pass_on(place: Place, sources: Sequence[Any], target: DeviceArray, role: Role = UPDATE) -> None:
    """Launch nothing, but order `target` and give it faults as if it came from `sources`.

    As an UPDATE it keeps the faults that it has, and as an OUT it sheds them.
    """
    arrays = tuple([each for each in sources if type(each) is DeviceArray])
    launch(_PASS_ON[role], place, (arrays, target))
