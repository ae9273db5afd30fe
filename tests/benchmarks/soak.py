"""A million calls with changing shapes. It fails if memory or any handle count keeps growing."""

import argparse
import contextlib
import gc
import os
import sys
import time
from pathlib import Path

import numpy as np

import aclnn_ops
from tests import simulator

ROUNDS = 10
CALLS_PER_STEP = 8


def step(rng, device, on_device):
    rows, columns = rng.integers(1, 60, 2) * (20 if rng.random() < 0.002 else 1)
    x = rng.random((rows, columns), np.float32)
    index = rng.integers(0, rows + (rng.random() < 0.02), (rng.integers(1, 9), columns))
    scope = aclnn_ops.Stream(device) if rng.random() < 0.1 else device
    with scope:
        if on_device:
            x, index = aclnn_ops.to_device(x), aclnn_ops.to_device(index)
        _, mean = aclnn_ops.std_mean_correction(x, 0, keepdim=True)
        aclnn_ops.reduce_std_with_mean(x, mean, 0)
        aclnn_ops.batch_norm_stats(x)
        aclnn_ops.scatter_slices(x, 0, [0], aclnn_ops.gather_slices(x, [rows - 1]))
        with contextlib.suppress(IndexError):
            aclnn_ops.scatter(x, 0, index, aclnn_ops.gather(x, index), "add", out=x)
        with contextlib.suppress(IndexError):
            last = aclnn_ops.std_mean_correction(x).std
            if on_device and rng.random() < 0.3:  # Most results are dropped unread.
                last.numpy()
        if on_device and rng.random() < 0.1:
            with aclnn_ops.Graph() as graph:
                aclnn_ops.scatter(x, 0, index, aclnn_ops.gather(x, index), out=x)
                x[rows // 2 :].astype(np.float16)
            graph.replay()
        if isinstance(scope, aclnn_ops.Stream):
            scope.record()


def total_stats():
    return np.sum([aclnn_ops.Device(name).memory_stats() for name in ("cpu", "sim")], axis=0)


def run_round(rng, steps):
    """Return the mean of the cached bytes, which at any one time follow the latest large shapes."""
    devices, cached = [aclnn_ops.Device("cpu"), aclnn_ops.Device("sim")], []
    for number in range(steps):
        step(rng, devices[number % 2], number % 4 < 2)
        if number % 100 == 0:
            cached.append(total_stats()[1])
    return np.mean(cached)


def measure(cached):
    """Without emptying any cache, so that their growth shows."""
    handles = 0
    for name in ("cpu", "sim"):
        with contextlib.suppress(IndexError):
            aclnn_ops.Device(name).synchronize()
        usage = simulator.usage(name)
        handles += usage.descriptors + usage.executors + usage.streams + usage.events
        handles += simulator.books(name).acl.runtime.aclnnOpsCountGraphs()
    gc.collect()  # It also empties Python's free lists, which take long to fill.
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    in_use = total_stats()[0]
    resident = pages * os.sysconf("SC_PAGE_SIZE")
    return resident / 2**20, cached / 2**20, sys.getallocatedblocks(), handles, in_use


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000)
    steps = parser.parse_args().calls // ROUNDS // CALLS_PER_STEP
    rng, start, history = np.random.default_rng(0), time.monotonic(), []
    print(
        "| Calls | Resident MiB | Cached MiB | Python blocks | Handles | Bytes in use | Seconds |"
    )
    print("| --- " * 7 + "|")
    for done in range(1, ROUNDS + 1):
        history.append(measure(run_round(rng, steps)))
        cells = done * steps * CALLS_PER_STEP, *history[-1], time.monotonic() - start
        print("| " + " | ".join(f"{cell:,.0f}" for cell in cells) + " |", flush=True)
    # Memory follows the rare large shapes, so it takes a few rounds to show its range. The counts
    # must be flat from the first.
    early = [*np.max(history[: ROUNDS // 2], axis=0)[:2], *history[0][2:]]
    if (np.median(history[ROUNDS // 2 :], axis=0) > early * np.array([1.1, 1.1, 1.01, 1, 1])).any():
        sys.exit("something is still growing")


if __name__ == "__main__":
    main()
