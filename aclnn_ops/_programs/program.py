"""A program, and what it is made for: a target, and operands of given layouts."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

from aclnn_ops._binding.layout import Layout
from aclnn_ops._programs import steps
from aclnn_ops._runtime.device_books import DeviceBooks
from aclnn_ops._runtime.submit import Work

OVERLAP, SAME = 1, 2  # How two operands share memory. The same: at one address, with one layout.


class Target(NamedTuple):
    """What a device, with its provider, can do."""

    host_memory: bool  # Its kernels use NumPy arrays where they are.
    asynchronous: bool  # A launch only enqueues.
    float64: bool
    our_kernels: bool  # They check indices, and their executors can be kept.
    capturing: bool


@functools.cache
def target_of(books: DeviceBooks, capturing: bool) -> Target:
    is_host = books.is_host
    return Target(is_host, capturing or not is_host, is_host, books.provider.is_ours, capturing)


@dataclass(slots=True)
class Operand:
    """All that a program may depend on of an operand, or of an `out`."""

    layout: Layout  # Dense, unless it is usable.
    on_device: bool
    is_usable: bool  # The kernels can use it where it is.


class RefusedError(Exception):
    """This device cannot do the call. Under the automatic choice, cpu gets it instead.

    Its arguments are the type and the text of the error to raise otherwise.
    """


class Program:
    """It holds no address, so it runs any number of times, on any thread."""

    __slots__ = (
        "after",
        "before",
        "blanks",
        "checks",
        "fills_numpy",
        "is_immediate",
        "numpy_arrays",
        "refusal",
        "results",
        "uses_books",
        "work",
        "zeros",
    )

    def __init__(self, *, is_immediate: bool) -> None:
        self.is_immediate = is_immediate
        self.before: list[steps.Step] = []
        self.numpy_arrays: list[tuple[int, Layout]] = []  # New results and temporaries.
        self.refusal: tuple[type[Exception], str] | None = None  # If set, there is nothing else.
        self.work = Work()
        self.after: list[steps.Step] = []
        self.checks: list[steps.Step] = []  # They find the bad index after a failed launch on cpu.
        self.fills_numpy = False
        self.uses_books = False  # Whether any device array takes part.
        self.results = slice(0)  # Of the values.
        self.blanks: list[None] = []  # For the values that the caller does not bring.
        self.zeros: list[int] = []
