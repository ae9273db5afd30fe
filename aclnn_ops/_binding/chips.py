"""The Ascend chips, and what CANN's own operators cannot do on each."""

import re
from typing import NamedTuple

# What may be lacking. These words stand in errors, in `aclnn-ops info` and in the manual's table.
SCATTER_EXTREMES = "amax or amin in a scatter"
SEGMENT_EXTREMES = "amax or amin over offsets"
BFLOAT16 = "bfloat16 arithmetic"
INF_AND_NAN = "arithmetic on inf and NaN"
GRAPHS = "Graph"
FLOAT64 = "float64 arithmetic"


class Chip(NamedTuple):
    name: str
    pattern: str  # Of the names that aclrtGetSocName gives.
    lacks: tuple[str, ...] = ()  # Beside float64 and a scatter's extremes, which all lack.
    runs_our_kernels: bool = False
    # aclnnEmbeddingBag keeps all of its offsets in the cores' buffers, and does not check the room.
    most_bags: int = 400_000
    has_bag_padding: bool = True  # It takes -1 for padding, and not for the last row.
    scatters_on_core: bool = True  # aclnnScatter, and aclnnIndexAdd of integers, avoid the AI CPU.

    def list_gaps(self, has_our_scatter: bool) -> tuple[str, ...]:
        return FLOAT64, *[SCATTER_EXTREMES] * (not has_our_scatter), *self.lacks


_SMALL = (BFLOAT16, INF_AND_NAN)
CHIPS = (
    Chip("A2", r"Ascend910B\d", runs_our_kernels=True),
    Chip("A3", "Ascend910_93", runs_our_kernels=True),
    Chip("950", "Ascend950|Ascend910_95", has_bag_padding=False),
    Chip("310P", "Ascend310P", _SMALL, most_bags=100_000, scatters_on_core=False),
    Chip(
        "310B",
        "Ascend310B",
        (*_SMALL, SEGMENT_EXTREMES, GRAPHS),
        most_bags=0,
        scatters_on_core=False,
    ),
)


def find_chip(soc_name: str) -> Chip:
    """Of an unknown chip nothing is refused in advance, so CANN's own error shows what it lacks."""
    if not soc_name.startswith("Ascend"):  # A runtime of our own.
        return CHIPS[0]
    known = (chip for chip in CHIPS if re.match(chip.pattern, soc_name))
    return next(known, Chip(soc_name, "", has_bag_padding=False))
