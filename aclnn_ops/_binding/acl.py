"""The few functions of a runtime that Python calls itself, to start it and to open a device."""

from typing import Any

from aclnn_ops._binding.core import get_core
from aclnn_ops._binding.declarations import constants, get_ffi, status_name
from aclnn_ops._errors import AclError, OutOfMemoryError

_ALREADY_INITIALIZED, _NO_CONTEXT = constants("ACL_ERROR_", "REPEAT_INITIALIZE RT_CONTEXT_NULL")
(BAD_ARGUMENT,) = constants("ACLNN_ERR_", "PARAM_INVALID")


def make_error(code: int, call: str, detail: str) -> AclError:
    kind = OutOfMemoryError if get_core().aclnnCoreIsOutOfMemory(code) else AclError
    return kind(code, status_name(code), call, detail)


def read_text(pointer: Any) -> str:
    return get_ffi().string(pointer).decode(errors="replace").strip() if pointer else ""


class Acl:
    """One runtime: CANN's, sim's or cpu's."""

    def __init__(self, runtime: Any, descriptors: Any) -> None:
        self.ffi = get_ffi()
        self.runtime = runtime
        self.descriptors = descriptors

    def _error(self, code: int, call: str) -> AclError:
        return make_error(code, call, read_text(self.runtime.aclGetRecentErrMsg()))

    def call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self.runtime, name)(*arguments):
            raise self._error(status, name)

    def initialize(self) -> bool:
        """Return whether we started the runtime, rather than another library."""
        status = self.runtime.aclInit(self.ffi.NULL)
        if status == _ALREADY_INITIALIZED:
            self.runtime.aclGetRecentErrMsg()  # Or it would explain a later failure.
        elif status:
            raise self._error(status, "aclInit")
        return not status

    def finalize(self) -> None:
        if hasattr(self.runtime, "aclFinalizeReference"):  # It spares libraries that came later.
            self.call("aclFinalizeReference", self.ffi.new("uint64_t*"))
        else:
            self.call("aclFinalize")

    def soc_name(self) -> str:
        return read_text(self.runtime.aclrtGetSocName())

    def device_count(self) -> int:
        count = self.ffi.new("uint32_t*")
        self.call("aclrtGetDeviceCount", count)
        return int(count[0])

    def current_context(self) -> Any:
        """Return the thread's context, which is null if it has none."""
        context = self.ffi.new("void**")
        status = self.runtime.aclrtGetCurrentContext(context)
        if status not in (0, _NO_CONTEXT):
            raise self._error(status, "aclrtGetCurrentContext")
        return context[0]
