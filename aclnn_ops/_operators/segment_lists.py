"""What the offsets, the lengths and the index of a segment operator may be, and may hold."""

from typing import NamedTuple

import numpy as np

from aclnn_ops._binding.layout import Layout
from aclnn_ops._errors import BadIndexError
from aclnn_ops._operators.indices import IndexRange, without_repeats
from aclnn_ops._runtime.host import NumpyArray


class OffsetRange(NamedTuple):
    """Offsets never fall, and lie in [0, rows]."""

    name: str
    layout: Layout
    rows: int

    def find_bad(self, offsets: NumpyArray) -> int | None:
        offsets = without_repeats(offsets)
        is_bad = (offsets < 0) | (offsets > self.rows)
        is_bad[1:] |= offsets[1:] < offsets[:-1]
        position = int(is_bad.argmax())
        return position if is_bad[position] else None

    def explain(self, position: int, value: int) -> BadIndexError:
        value = value % 2**64 if self.layout.dtype.kind == "u" else value
        problem = "is below the one before it"
        if not 0 <= value <= self.rows:
            problem = f"is outside [0, {self.rows}], as there are {self.rows} rows to group"
        message = f"{self.name}: offset {value} at position ({position},) {problem}"
        return BadIndexError(message, value, (position,), self.rows)


class LengthRange:
    """Lengths lie in [0, padded size]."""

    def __init__(self, name: str, layout: Layout, padded: int) -> None:
        self.name, self.layout, self.padded = name, layout, padded
        self.seen: NumpyArray | None = None  # Without repeats, once the host has found them good.

    def find_bad(self, lengths: NumpyArray) -> int | None:
        lengths = without_repeats(lengths)
        is_bad = (lengths < 0) | (lengths > self.padded)
        if is_bad.any():
            return int(is_bad.argmax())
        self.seen = lengths
        return None

    def explain(self, position: int, value: int) -> BadIndexError:
        value = value % 2**64 if self.layout.dtype.kind == "u" else value
        message = (
            f"{self.name}: length {value} at position ({position},) is outside "
            f"[0, {self.padded}], as the segments are padded to {self.padded} rows"
        )
        return BadIndexError(message, value, (position,), self.padded)


class PaddedIndexRange(NamedTuple):
    """An index whose padding may hold anything. It is checked after its lengths."""

    allowed: IndexRange
    lengths: LengthRange

    @property
    def layout(self) -> Layout:
        return self.allowed.layout

    def find_bad(self, index: NumpyArray) -> int | None:
        # If the lengths are on the device, the kernel checks both.
        if self.lengths.seen is None or not index.size:
            return None
        is_bad = self.allowed.is_bad(without_repeats(index))
        first_bad = np.where(is_bad.any(1), is_bad.argmax(1), index.shape[1])
        is_used = first_bad < self.lengths.seen
        if not is_used.any():
            return None
        segment = int(is_used.argmax())
        return segment * int(index.shape[1]) + int(first_bad[segment % len(first_bad)])

    def explain(self, position: int, value: int) -> BadIndexError:
        return self.allowed.explain(position, value)


def check_lists(
    name: str, x: Layout, index: Layout | None, offsets: Layout | None, lengths: Layout | None
) -> None:
    if offsets is not None and lengths is not None:
        raise TypeError(f"{name}: give offsets or lengths, not both")
    for key, given in (("offsets", offsets), ("lengths", lengths)):
        if given is not None and given.dtype.kind not in "iu":
            raise TypeError(f"{name}: {key} has dtype {given.dtype}; cast it to an integer type")
    if offsets is not None:
        _check_offsets(name, offsets, index)
    elif lengths is not None:
        _check_lengths(name, lengths, x, index)
    elif index is None or len(index.shape) != 2:
        problem = "there is no index" if index is None else f"the index has shape {index.shape}"
        raise ValueError(
            f"{name}: {problem}; give offsets, or a 2-D index with a row for each segment, or the "
            "lengths of a padded batch"
        )


def _check_offsets(name: str, offsets: Layout, index: Layout | None) -> None:
    if len(offsets.shape) != 1 or not offsets.size:
        raise ValueError(
            f"{name}: offsets has shape {offsets.shape}; it must be 1-D, with one entry more than "
            "there are segments"
        )
    if index is not None and len(index.shape) != 1:
        raise ValueError(
            f"{name}: the index has shape {index.shape}; with offsets it must be 1-D, so flatten it"
        )


def _check_lengths(name: str, lengths: Layout, x: Layout, index: Layout | None) -> None:
    if index is not None and len(index.shape) != 2:
        raise ValueError(
            f"{name}: the index has shape {index.shape}; with lengths it must be 2-D, with a row "
            "for each segment"
        )
    key, padded = ("x", x) if index is None else ("the index", index)
    if lengths.shape != padded.shape[:1]:
        raise ValueError(
            f"{name}: lengths has shape {lengths.shape}; it must be {padded.shape[:1]}, one for "
            f"each segment of {key} {padded.shape}"
        )
