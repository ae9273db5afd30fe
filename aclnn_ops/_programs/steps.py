"""What the host does before and after a program's work on the device."""

from collections.abc import Callable
from typing import Any

import numpy as np

from aclnn_ops._binding.dtypes import DType
from aclnn_ops._errors import BadIndexError
from aclnn_ops._programs.call import FindBad
from aclnn_ops._runtime import array, host
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.device_books import DeviceBooks
from aclnn_ops._runtime.host import NumpyArray
from aclnn_ops._runtime.late_errors import raise_if_bad, wait_for

# It gets the running program's values, and their addresses.
Step = Callable[[DeviceBooks, list[Any], list[int]], None]
Derive = Callable[[NumpyArray], list[NumpyArray] | None]


class LateIndexError(Exception):
    """The host has found a bad index in a device array. Reading the result is to raise it."""

    def __init__(self, error: BadIndexError | None) -> None:
        self.error = error


def on_host(value: NumpyArray | DeviceArray) -> NumpyArray:
    """Return an operand of a call on cpu as a NumPy array over the same memory."""
    return value._host_view() if isinstance(value, DeviceArray) else value


def convert(source: int, target: int, dtype: DType) -> Step:
    """Copy a NumPy array into one that is dense, aligned, and of this dtype."""

    def step(books: DeviceBooks, values: list[Any], words: list[int]) -> None:
        values[target] = plain = values[source].astype(dtype, order="C")
        words[target] = host.address_of(plain)

    return step


def upload(source: int, target: int) -> Step:
    def step(books: DeviceBooks, values: list[Any], words: list[int]) -> None:
        values[target] = copy = array.upload(books, values[source])
        words[target] = copy._address

    return step


def deliver(source: int, target: int) -> Step:
    """Copy a temporary, on the host or on the device, into a NumPy result."""

    def step(books: DeviceBooks, values: list[Any], words: list[int]) -> None:
        temporary = values[source]
        if isinstance(temporary, DeviceArray):
            raise_if_bad(books, temporary._buffer)
            temporary._copy_to(values[target])
        else:
            np.copyto(values[target], temporary)

    return step


def raise_faults_of(slot: int) -> Step:
    def step(books: DeviceBooks, values: list[Any], words: list[int]) -> None:
        if values[slot]._buffer.inherited():
            raise_if_bad(books, values[slot]._buffer)

    return step


def check_index(slot: int, find_bad: FindBad, keep_in: int | None = None) -> Step:
    """Check an index on the host. One that lives on the device is waited for and copied."""

    def step(books: DeviceBooks, values: list[Any], words: list[int]) -> None:
        index = copy = values[slot]
        if isinstance(index, DeviceArray):
            wait_for(books, index._buffer.all_faults())
            copy = index._host_view() if books.is_host else np.empty(index.shape, index.dtype)
            if not books.is_host:
                index._copy_to(copy)
        if error := find_bad(copy):
            raise error if copy is index else LateIndexError(error)
        if keep_in is not None:
            values[keep_in] = copy

    return step


def derive_from(source: int, targets: list[int], derive: Derive) -> Step:
    """Upload what a function makes of a NumPy array. If it makes nothing, the addresses are 0."""

    def step(books: DeviceBooks, values: list[Any], words: list[int]) -> None:
        derived = derive(values[source]) or [np.empty(0, np.int64)] * len(targets)
        for target, plain in zip(targets, derived, strict=True):
            values[target] = copy = array.upload(books, plain)
            words[target] = copy._address

    return step


def check_apart(name: str, first: int, second: int) -> Step:
    """Refuse two outs that share an element. Those that only interleave are fine."""

    def step(books: DeviceBooks, values: list[Any], words: list[int]) -> None:
        if np.shares_memory(on_host(values[first]), on_host(values[second])):  # It reads nothing.
            raise ValueError(f"{name}: the two arrays of out overlap")

    return step
