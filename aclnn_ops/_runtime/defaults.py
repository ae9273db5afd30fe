"""The device of a call that names none."""

import os
import threading
import warnings

from aclnn_ops._binding.discovery import CannNotFoundError
from aclnn_ops._errors import DeviceUnavailableError
from aclnn_ops._runtime.device import CPU, Device, find_device
from aclnn_ops._runtime.scopes import open_scopes, scoped_device


class _Defaults:
    """The process's choice when a call makes none."""

    def __init__(self) -> None:
        self.chosen: Device | None = None  # By `set_default_device`.
        self.forget()

    def forget(self) -> None:
        """Read the environment again, and try the NPU again, at the next call."""
        self.device: Device | None = self.chosen
        self._is_named = True
        self._lock = threading.RLock()

    def resolve(self) -> tuple[Device, bool]:
        """Return the device, and whether anybody named it."""
        with self._lock:
            if self.device is None and (name := os.environ.get("ACLNN_OPS_DEVICE")):
                self.device = find_device(name, "ACLNN_OPS_DEVICE")
            if (device := self.device) is not None:
                return device, self._is_named
            self._is_named = False
            try:
                self.device = device = Device("npu")
            except DeviceUnavailableError as error:
                self.device = device = CPU
                if not isinstance(error.__cause__, CannNotFoundError):
                    warnings.warn(f"{error}; running on cpu", RuntimeWarning, stacklevel=1)
            return device, False


defaults = _Defaults()


def default_device() -> tuple[Device, bool]:
    """Return the device of a call that brings none, and whether anybody named it."""
    if open_scopes.get() and (device := scoped_device()) is not None:
        return device, True
    return defaults.resolve()


def current_device() -> Device:
    """Return the device that a call without device operands, ``stream`` or ``device`` uses.

    It is that of the enclosing ``with`` block, else `set_default_device`'s, else the one that
    ``ACLNN_OPS_DEVICE`` names, else ``npu:0`` if that opens, else ``cpu``.
    """
    return default_device()[0]


def set_default_device(name: str | Device | None) -> None:
    """Open a device and make it every thread's default; ``None`` undoes the choice."""
    defaults.chosen = None if name is None else Device(name)
    defaults.forget()
