"""The reports in device memory into which kernels write the bad indices that they find."""

import contextlib
from collections.abc import Iterator

import numpy as np

from aclnn_ops._runtime import host
from aclnn_ops._runtime.context import Context
from aclnn_ops._runtime.faults import KERNEL, Batch, Fault, Faults, bits_of, found_in

SLOTS = 64  # ACLNN_OPS_INDEX_REPORT_SLOTS
REPORT_BYTES = SLOTS * 16
REPORTS_PER_PAGE = 248
PAGE_BYTES = 256 << 10
# A page ends with a small workspace, which spares most calls with a report a block of their own.
WORKSPACE_OFFSET = REPORTS_PER_PAGE * REPORT_BYTES
WORKSPACE_BYTES = PAGE_BYTES - WORKSPACE_OFFSET
_STOPPED = 2**63 - 1  # The position that a scatter reports if an earlier report stopped it.


def address_of(batch: Batch, check: int) -> int:
    page, place = divmod(check, REPORTS_PER_PAGE)
    return int(batch.pages[page].address + place * REPORT_BYTES)


def runs(first: int, end: int) -> Iterator[tuple[int, int]]:
    """Cut a range of checks at the ends of pages; yield each run's first check and its length."""
    while first < end:
        count = min(end - first, REPORTS_PER_PAGE - first % REPORTS_PER_PAGE)
        yield first, count
        first += count


def _is_written(statuses: list[int]) -> bool:
    return bool(statuses) and not any(statuses)


def read(batch: Batch, end: int, context: Context) -> None:
    """Read a batch's reports, up to check `end`. The calls that write them must have finished."""
    for first, count in runs(batch.read, min(end, len(batch.checks))):
        reports = np.empty((count, SLOTS, 2), np.int64)
        source = address_of(batch, first)
        context.run(context.acl.download, host.address_of(reports), source, reports.nbytes)
        positions = reports[:, :, 0]
        bad = np.flatnonzero(positions.max(axis=1) >= 0).tolist() if positions.max() >= 0 else []
        for check in [first + i for i in bad]:
            _mark_read(batch, check)
            if _is_written(batch.checks[check][0]) and check + 1 not in batch.found:
                position, value = min(s for s in reports[check - first].tolist() if s[0] >= 0)
                batch.found[check + 1] = _explain(batch, check, position, value, context)
        _mark_read(batch, first + count)


def _mark_read(batch: Batch, end: int) -> None:
    if end > batch.read:
        bad = sum(1 << n for n in range(batch.read + 1, end + 1) if n in batch.found)
        batch.suspects &= ~((2 << end) - (2 << batch.read)) | bad
        batch.read = end


def _explain(batch: Batch, check: int, position: int, value: int, context: Context) -> Fault:
    _, explain, of_index, stopping, translate = batch.checks[check]
    causes = stopping if position == _STOPPED else of_index
    causes = causes if translate is None else translate(causes)
    for other, mask in causes.items():  # They ran before this call, on whichever stream.
        read(other, mask.bit_length() - 1, context)
    if found := found_in(causes):
        return Fault.caused_by(found)
    if position != _STOPPED:
        with contextlib.suppress(ValueError, IndexError):  # A kernel that failed leaves any bytes.
            return Fault(explain(position, value))
    return Fault(RuntimeError("a scatter in place was not applied, because a kernel failed"))


def pending(faults: Faults) -> list[tuple[Batch, int]]:
    """Return the unread checks among the faults, but none that another of them already includes."""
    left = dict(faults)
    checks = []
    for batch in reversed(faults):
        while mask := left[batch] & batch.suspects & ~KERNEL:
            number = next(bits_of(mask))
            left[batch] ^= 1 << number
            if number <= batch.read or batch.stream is None:
                continue
            statuses, _, _, stopping, translate = batch.checks[number - 1]
            if _is_written(statuses):
                checks.append((batch, number - 1))
                for other, bits in (translate(stopping) if translate else stopping).items():
                    if other in left:
                        left[other] &= ~bits
    return checks
