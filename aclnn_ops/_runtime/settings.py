"""The cpu library's thread count and instruction set."""

import os
from typing import Any

from aclnn_ops._binding.declarations import get_ffi

MAX_THREADS = 256


def list_isas(library: Any) -> list[str]:
    """Return the instruction sets that this machine runs, best first."""
    return str(get_ffi().string(library.aclnnOpsListIsas()).decode()).split(",")


def get_isa(library: Any) -> str:
    return str(get_ffi().string(library.aclnnOpsGetIsa()).decode())


def set_isa(library: Any, name: str, source: str = "the instruction set") -> None:
    if name not in list_isas(library) or library.aclnnOpsSetIsa(name.encode()):
        raise ValueError(f"{source} is {name!r}; this machine runs {', '.join(list_isas(library))}")


def set_threads(library: Any, count: int, source: str) -> None:
    if count < 1 or library.aclnnOpsSetThreadCount(min(count, MAX_THREADS)):
        raise ValueError(f"{source} is {count}; it must be 1 or more")


def apply_environment(library: Any) -> None:
    if isa := os.environ.get("ACLNN_OPS_ISA"):
        set_isa(library, isa, "ACLNN_OPS_ISA")
    if threads := os.environ.get("ACLNN_OPS_NUM_THREADS"):
        if not threads.strip().isdecimal():
            raise ValueError(f"ACLNN_OPS_NUM_THREADS is {threads!r}; it must be a positive integer")
        set_threads(library, int(threads), "ACLNN_OPS_NUM_THREADS")
        return
    # Worker pools set this one. It may list a count for each level of nesting, and since it is not
    # ours, a value that makes no sense is ignored.
    threads = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if threads.isdecimal() and int(threads) > 0:
        set_threads(library, int(threads), "OMP_NUM_THREADS")
