"""A case of `make bench-sim`, and how one is measured on the model of Ascend C."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tests import simulator

BYTES_PER_MICROSECOND = 1.8e6  # The vendor's figure for memory; its own copies reach 1.49e6.
SMALL_ELEMENTS = 2**21 + 2**16


class Job(NamedTuple):
    run: Callable  # Calls the operator on "sim", waits for it, and returns its result.
    check: Callable  # Raises AssertionError if that result is wrong.
    compulsory: int  # The bytes of each needed input and each output, once.
    contiguous: Callable | None = None  # For a copy: runs a contiguous one of as many bytes.


@dataclass(frozen=True)
class Case:
    name: str
    family: str  # The summary has a row for each.
    prepare: Callable[[], Job]
    small: bool = False  # CI runs the small ones.


@dataclass(frozen=True)
class Figures:
    """Times are in microseconds, and `requested` is a multiple of the compulsory bytes."""

    launches: list
    compulsory: int
    requested: float
    rounded: float
    share: float  # The busiest core's work, over an even share.
    contiguous: float | None  # The time of the job's contiguous copy.

    def total(self, field="time"):
        return sum(getattr(launch, field) for launch in self.launches)

    @property
    def floor(self):
        """The time of the compulsory bytes at the published bandwidth."""
        return self.compulsory / BYTES_PER_MICROSECOND

    @property
    def busiest_part(self):
        return max(("scalar", "vector", "load", "store", "memory", "l2"), key=self.total)


def measure(case, cores=simulator.DEFAULT_CORES, *, scale_guesses=False, check=True):
    """Return the case's figures; raise AssertionError if its result is wrong."""
    job = case.prepare()
    simulator.take_counters()
    with simulator.cores(cores), simulator.timeline(scale_guesses) as launches:
        result = job.run()
    counted = simulator.take_counters()
    if check:
        job.check(result)
    contiguous = None
    if job.contiguous:
        with simulator.cores(cores), simulator.timeline() as plain:
            job.contiguous()
        contiguous = sum(launch.time for launch in plain)
    return Figures(
        launches,
        job.compulsory,
        (counted.bytesRead + counted.bytesWritten) / job.compulsory,
        (counted.roundedBytesRead + counted.roundedBytesWritten) / job.compulsory,
        counted.busiestCoreWork * cores / counted.work,
        contiguous,
    )


def compulsory_bytes(workload, arguments):
    """Return the size of each needed input and each output. A gather needs only what it picks."""
    x = arguments[0]
    total = sum(array.nbytes for array in arguments if isinstance(array, np.ndarray))
    if workload.op == "scatter":
        return total + x.nbytes
    if workload.op == "batch_norm_stats":
        return total + 2 * x.shape[1] * np.float32().itemsize
    if workload.op == "gather":
        _, index, dim = arguments
        is_picked = np.zeros(x.shape, bool)
        lanes = [slice(size) for size in index.shape]
        lanes[dim] = slice(None)
        np.put_along_axis(is_picked[tuple(lanes)], index, True, dim)
        return index.nbytes + (int(np.count_nonzero(is_picked)) + index.size) * x.itemsize
    return total + 2 * int(np.prod(np.delete(x.shape, workload.dim))) * x.itemsize


def as_case(workload):
    def prepare():
        arguments = workload.arguments()
        return Job(
            lambda: workload.run(arguments, device="sim"),
            lambda result: workload.check(result, arguments),
            compulsory_bytes(workload, arguments),
        )

    return Case(workload.name, workload.family, prepare, workload.elements <= SMALL_ELEMENTS)
