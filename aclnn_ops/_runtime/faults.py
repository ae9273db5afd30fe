"""Errors that are found after their call has returned: bad indices and failed kernels.

The calls on a stream between two of its synchronisations are a batch. Each thing that may go wrong
in a batch has a bit. Bit 0 stands for a failure of any of its kernels, because CANN does not say
which one failed. Each later bit stands for one check of an index. An array's `Faults` are the bits
that its contents depend on, so a long chain of calls stays one small dict.
"""

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn

from aclnn_ops._errors import AclError

KERNEL = 1
_MAX_KNOWN = 16  # Only the first fault is ever shown, so an array may forget the others.

Faults = dict["Batch", int]  # Never changed once it is shared.
NONE: Faults = {}

# From a report's position and value to the error.
Explain = Callable[[int, int], Exception]

# A plain tuple, since every gather and scatter makes one:
#   the statuses of its launch, which are all 0 if the report gets written;
#   how to explain the report;
#   the faults of the index itself;
#   the faults that stop the call, if it is a scatter in place;
#   for a graph's replay, what turns those two into faults of this replay.
Check = tuple[list[int], Explain, Faults, Faults, Callable[[Faults], Faults] | None]

_serial_numbers = itertools.count()


class Fault:
    """One error that has been found."""

    def __init__(self, error: Exception, roots: tuple["Fault", ...] = ()) -> None:
        self.error = error
        self.roots = roots
        self.was_raised = False
        self.number = next(_serial_numbers)

    @classmethod
    def caused_by(cls, causes: list["Fault"]) -> "Fault":
        """A call that was fed by faults tells of the first of them, and not of its own garbage."""
        roots = dict.fromkeys(root for cause in causes for root in cause.roots or (cause,))
        return cls(causes[0].error, tuple(roots)[:_MAX_KNOWN])

    @property
    def is_news(self) -> bool:
        return not (self.was_raised or (self.roots and all(r.was_raised for r in self.roots)))


class Batch:
    __slots__ = ("checks", "found", "last_ticket", "pages", "read", "stream", "suspects")

    def __init__(self, stream: Any) -> None:
        self.stream = stream  # The StreamBooks to synchronise, until all of its bits are known.
        self.last_ticket = 0
        self.checks: list[Check] = []  # Check n has bit n + 1.
        self.pages: list[Any] = []  # The memory of their reports.
        self.read = 0  # How many of the reports have been read.
        self.found: dict[int, Fault] = {}  # By the number of the bit.
        self.suspects = -1  # The bits that are not known to be good.

    def close(self, suspects: int) -> None:
        """Say that all is known, and let go of what was needed to find out."""
        self.suspects = suspects
        self.stream = None
        self.checks, self.pages = [], []


def known(fault: Fault) -> Faults:
    """Return a fault that the host found, in the form of those that the device finds."""
    batch = Batch(None)
    batch.found[1] = fault
    batch.suspects = 2
    return {batch: 2}


def bits_of(mask: int) -> Iterator[int]:
    """Yield the numbers of the bits that are set, the highest first."""
    while mask:
        yield (number := mask.bit_length() - 1)
        mask ^= 1 << number


def combine(*groups: Faults) -> Faults:
    """Return the union, without the bits that are known to be good."""
    union: Faults = {}
    for faults in groups:
        for batch, mask in faults.items():
            if mask := mask & batch.suspects:
                union[batch] = union.get(batch, 0) | mask
    if len(union) > _MAX_KNOWN:
        closed = [batch for batch in union if batch.stream is None]
        for batch in closed[_MAX_KNOWN - 1 : -1]:  # The latest may be the only one not raised yet.
            del union[batch]
    return union


def only(faults: Faults, bits: int) -> Faults:
    return {batch: mask & bits for batch, mask in faults.items() if mask & bits}


def without(faults: Faults, others: Faults) -> Faults:
    return combine({batch: mask & ~others.get(batch, 0) for batch, mask in faults.items()})


def unraised(faults: Faults) -> Faults:
    """Return the faults without those that a read has raised, or whose causes it has."""
    for batch in faults:
        if batch.found:
            return {
                batch: mask & ~sum(1 << n for n, fault in batch.found.items() if not fault.is_news)
                for batch, mask in faults.items()
            }
    return faults


def found_in(faults: Faults) -> list[Fault]:
    """Return those that are known to be bad, the one to raise first."""
    found = [
        fault
        for batch, mask in faults.items()
        for number, fault in batch.found.items()
        if mask >> number & 1
    ]
    return sorted(found, key=urgency)


def urgency(fault: Fault) -> tuple[bool, int]:
    """A failed kernel goes first, since it may be behind the rest."""
    return not isinstance(fault.error, AclError), fault.number


def raise_first(faults: Iterable[Fault]) -> NoReturn:
    """Raise the first of several faults, and count all of them as raised."""
    errors = []
    for fault in faults:
        for each in (fault, *fault.roots):
            each.was_raised = True
        errors.append(fault.error)
    raise copy.copy(errors[0])  # The one that is kept must hold no traceback.
