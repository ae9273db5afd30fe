"""Turns the core's failures into exceptions."""

from typing import Any

from aclnn_ops._binding import operators
from aclnn_ops._binding.acl import make_error, read_text
from aclnn_ops._binding.core import dtype_of, get_core
from aclnn_ops._binding.declarations import get_ffi
from aclnn_ops._binding.layout import Layout
from aclnn_ops._errors import DeviceUnavailableError


def describe(result: int) -> Any:
    failure = get_ffi().new("aclnnCoreFailure*")
    get_core().aclnnCoreDescribeFailure(result, failure)
    return failure


def _explain_index(failure: Any) -> Exception:
    facts = iter(failure.facts)
    operator, layouts = operators.by_number[next(facts)], list[Layout | None]()
    for _ in operator.operand_roles:
        if (core_type := next(facts)) < 0:
            layouts.append(None)
        else:
            shape = tuple([next(facts) for _ in range(next(facts))])
            layouts.append(Layout(shape, dtype_of(core_type)))
    options = [next(facts) for _ in operator.option_roles]
    return operator.explain(layouts, options, failure.position, failure.value)


def as_exception(failure: Any, lost: str | None) -> Exception:
    """`lost` says why the device can no longer be used, if that is known."""
    core, text = get_core(), read_text(failure.text)
    match failure.kind:
        case core.ACLNN_CORE_BAD_INDEX:
            return _explain_index(failure)
        case core.ACLNN_CORE_NOT_REPLAYED:
            return RuntimeError("this array is the result of a Graph that has not been replayed")
        case core.ACLNN_CORE_STREAM_CLOSED:
            return ValueError("the stream is closed")
        case core.ACLNN_CORE_DEVICE_LOST:
            return DeviceUnavailableError(lost or "the device was opened before a fork")
        case core.ACLNN_CORE_REFUSED:
            return RuntimeError(text)
    if failure.spared_target:
        text = f"an update in place was not applied, because a kernel failed; {text}"
    return make_error(failure.status, read_text(failure.call), text)
