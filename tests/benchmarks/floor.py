"""Builds and calls floor.cpp."""

import ctypes
import functools
import os
import subprocess
import tempfile
from pathlib import Path

from tests.benchmarks.timing import CORES, settle


@functools.cache
def _function():
    with tempfile.TemporaryDirectory() as folder:
        library, source = f"{folder}/floor.so", Path(__file__).with_suffix(".cpp")
        flags = ["-std=c++17", "-O2", "-shared", "-fPIC", "-pthread"]
        subprocess.run([os.environ.get("CXX", "c++"), *flags, source, "-o", library], check=True)
        function = ctypes.CDLL(library).read_floor
    function.restype = ctypes.c_double
    return function


def floor_time(arrays, threads):
    """Return the time to read dense arrays once."""
    sizes, cores = [array.nbytes for array in arrays], CORES[:threads]
    settle()
    return _function()(
        (ctypes.c_void_p * len(arrays))(*[array.ctypes.data for array in arrays]),
        (ctypes.c_int64 * len(arrays))(*sizes),
        len(arrays),
        (ctypes.c_int * len(cores))(*cores),
        len(cores),
        max(9, min(1001, (1 << 30) // sum(sizes))),
    )
