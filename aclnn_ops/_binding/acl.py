"""The runtime's C functions, with statuses turned into exceptions."""

import functools
from collections.abc import Callable
from typing import Any

from aclnn_ops._binding.declarations import get_ffi, status_name
from aclnn_ops._binding.owned import Handle, Owned
from aclnn_ops._errors import AclError, DeviceUnavailableError, OutOfMemoryError

OUT_OF_MEMORY = 207001
_OUT_OF_MEMORY_CODES = (OUT_OF_MEMORY, 200000, 207018)
_ALREADY_INITIALIZED = 100002
NO_CONTEXT = 107002


def make_error(code: int, call: str, detail: str) -> AclError:
    kind = OutOfMemoryError if code in _OUT_OF_MEMORY_CODES else AclError
    return kind(code, status_name(code), call, detail)


def is_kernel_failure(status: int) -> bool:
    """Whether a synchronisation's status is about the device's work, and not about the call."""
    return status // 1000 == 507


class Acl:
    """One runtime: CANN's, sim's or cpu's. Addresses are ints."""

    def __init__(self, runtime: Any, descriptors: Any) -> None:
        self.ffi = get_ffi()
        self.runtime = runtime
        self.descriptors = descriptors
        self.lost: str | None = None  # Why it may no longer be called.
        self.null = self.ffi.NULL
        # These run no Python code, so a signal finds no place in them.
        self.new: Callable[[Any], Any] = self.ffi.new
        self.with_destructor: Callable[[Handle, Any], Handle] = self.ffi.gc
        self.pointer: Callable[[int], Handle] = functools.partial(
            self.ffi.cast, self.ffi.typeof("void*")
        )
        self.handle_cell = self.ffi.typeof("void**")
        self.executor_cell = self.ffi.typeof("aclOpExecutor**")
        self.size_cell = self.ffi.typeof("uint64_t*")

    def check_usable(self) -> None:
        if self.lost is not None:
            raise DeviceUnavailableError(self.lost)

    def text(self, pointer: Any) -> str:
        return self.ffi.string(pointer).decode(errors="replace").strip() if pointer else ""

    def error(self, code: int, call: str, detail: str = "") -> AclError:
        """Describe a failure. Call it at once, on the same thread, or the text is gone."""
        recent = self.text(self.runtime.aclGetRecentErrMsg())
        return make_error(code, call, "; ".join(filter(None, [detail, recent])))

    def call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self.runtime, name)(*arguments):
            raise self.error(status, name)

    def _get(self, kind: str, name: str, *arguments: Any) -> Any:
        """Call a function whose first parameter receives the result."""
        result = self.ffi.new(kind)
        self.call(name, result, *arguments)
        return result[0]

    def owned(self) -> Owned:
        """Return a place for a handle or an address that a C function is about to create."""
        return Owned(self.new(self.handle_cell))

    def release(self, name: str, owned: Owned) -> None:
        if status := owned.give_to(getattr(self.runtime, name)):
            raise self.error(status, name)

    def address(self, pointer: Handle) -> int:
        return int(self.ffi.cast("uintptr_t", pointer))

    def initialize(self) -> bool:
        """Return whether we started the runtime, rather than another library."""
        status = self.runtime.aclInit(self.ffi.NULL)
        if status == _ALREADY_INITIALIZED:
            self.runtime.aclGetRecentErrMsg()  # Or it would explain a later failure.
        elif status:
            raise self.error(status, "aclInit")
        return not status

    def finalize(self) -> None:
        if hasattr(self.runtime, "aclFinalizeReference"):  # It spares libraries that came later.
            self._get("uint64_t*", "aclFinalizeReference")
        else:
            self.call("aclFinalize")

    def soc_name(self) -> str:
        return self.text(self.runtime.aclrtGetSocName())

    def device_count(self) -> int:
        return int(self._get("uint32_t*", "aclrtGetDeviceCount"))

    def current_device(self) -> int:
        return int(self._get("int32_t*", "aclrtGetDevice"))

    def current_context(self) -> Handle:
        """Return the thread's context, which is null if it has none."""
        context = self.new(self.handle_cell)
        status = self.runtime.aclrtGetCurrentContext(context)
        if status not in (0, NO_CONTEXT):
            raise self.error(status, "aclrtGetCurrentContext")
        return context[0]

    def malloc(self, owned: Owned, size: int, *, huge_pages: bool = True) -> int:
        policy = "ACL_MEM_MALLOC_HUGE_FIRST" if huge_pages else "ACL_MEM_MALLOC_NORMAL_ONLY"
        self.call("aclrtMalloc", owned.cell, size, getattr(self.runtime, policy))
        return self.address(owned.cell[0])

    def upload(self, target: int, source: int, size: int) -> None:
        """Copy now, waiting for no stream."""
        self._copy("aclrtMemcpy", target, source, size, self.runtime.ACL_MEMCPY_HOST_TO_DEVICE)

    def download(self, target: int, source: int, size: int) -> None:
        """Copy now, waiting for no stream."""
        self._copy("aclrtMemcpy", target, source, size, self.runtime.ACL_MEMCPY_DEVICE_TO_HOST)

    def copy_async(self, target: int, source: int, size: int, stream: Handle) -> None:
        kind = self.runtime.ACL_MEMCPY_DEVICE_TO_DEVICE
        self._copy("aclrtMemcpyAsync", target, source, size, kind, stream)

    def _copy(self, name: str, target: int, source: int, size: int, *rest: Any) -> None:
        if size:  # CANN refuses a count of 0.
            self.call(name, self.pointer(target), size, self.pointer(source), size, *rest)

    def fill_async(self, target: int, byte: int, size: int, stream: Handle) -> None:
        if size:
            self.call("aclrtMemsetAsync", self.pointer(target), size, byte, size, stream)

    def create_event(self, owned: Owned, *, timed: bool) -> None:
        flags = self.runtime.ACL_EVENT_SYNC | (self.runtime.ACL_EVENT_TIME_LINE if timed else 0)
        self.call("aclrtCreateEventExWithFlag", owned.cell, flags)

    def has_happened(self, event: Handle) -> bool:
        status = self.ffi.new("aclrtEventRecordedStatus*")
        self.call("aclrtQueryEventStatus", event, status)
        return bool(status[0] == self.runtime.ACL_EVENT_RECORDED_STATUS_COMPLETE)

    def elapsed_ms(self, start: Handle, end: Handle) -> float:
        return float(self._get("float*", "aclrtEventElapsedTime", start, end))
