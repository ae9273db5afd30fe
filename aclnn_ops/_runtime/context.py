"""CANN's contexts. A thread must make one current before most calls, and inherits none."""

from collections.abc import Callable
from typing import Any, TypeVar

from aclnn_ops._binding.acl import NO_CONTEXT, Acl
from aclnn_ops._binding.owned import Handle
from aclnn_ops._errors import AclError

Result = TypeVar("Result")


class Context:
    def __init__(self, acl: Acl, handle: Handle, *, is_borrowed: bool = False) -> None:
        self.acl = acl
        self.handle = handle  # Null on cpu, whose runtime needs none.
        self.is_borrowed = is_borrowed  # Somebody else may destroy it at any time.

    def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call a function with this context current, and then restore the caller's."""
        acl = self.acl
        acl.check_usable()
        if not self.handle:
            return function(*arguments)
        callers = acl.current_context()
        # CANN has no call that leaves a thread without a context again.
        must_restore = bool(callers) and callers != self.handle
        try:
            if callers != self.handle:
                acl.call("aclrtSetCurrentContext", self.handle)
            if self.is_borrowed:
                acl.current_device()  # Only this call notices a context that has been destroyed.
            result = function(*arguments)
            if must_restore:
                acl.call("aclrtSetCurrentContext", callers)
        except BaseException:
            if must_restore:
                acl.runtime.aclrtSetCurrentContext(callers)
            raise
        return result

    def call(self, name: str, *arguments: Any) -> None:
        self.run(self.acl.call, name, *arguments)


def says_context_is_gone(error: AclError) -> bool:
    return (error.call, error.code) == ("aclrtGetDevice", NO_CONTEXT)
