"""Warm medians, taken so that no contender's threads spoil its own timing or the next one's."""

import contextlib
import math
import os
import statistics
import threading
import time
from pathlib import Path

CORES = sorted(os.sched_getaffinity(0))
SAMPLE_SECONDS = 0.06


def once(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def settle():
    """Wait until the previous contender's threads have stopped spinning."""
    for _ in range(100):
        used = time.process_time()
        time.sleep(0.005)
        if time.process_time() - used < 0.001:
            return


def median(call, seconds=0.15, warm=0.02):
    """Return the median time of at least three calls, after `warm` seconds of others."""

    def sample(duration, least):
        times, deadline = [], time.perf_counter() + duration
        while len(times) < least or time.perf_counter() < deadline:
            times.append(once(call))
        return times

    sample(warm, 1 if warm else 0)
    return statistics.median(sample(seconds, 3))


def our_time(call, seconds=SAMPLE_SECONDS):
    """Return our median, once other contenders' threads are idle."""
    settle()
    return median(call, seconds, warm=seconds / 4)


def _run_times():
    times = {}
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):  # The thread has ended.
            times[int(task.name)] = int((task / "schedstat").read_text().split()[0])
    return times


@contextlib.contextmanager
def _pinned(threads):
    saved = {thread: os.sched_getaffinity(thread) for thread in threads}
    try:
        for position, thread in enumerate(threads):
            os.sched_setaffinity(thread, {CORES[position % len(CORES)]})
        yield
    finally:
        for thread, cores in saved.items():
            os.sched_setaffinity(thread, cores)


def peer_time(call, best_so_far=math.inf, seconds=SAMPLE_SECONDS):
    """Return the better of a peer's medians as scheduled, and with its busy threads kept apart.

    A scheduler may put two threads on one core, where a spinning barrier takes milliseconds.
    """
    settle()
    before = _run_times()
    first = once(call)
    if first > max(0.1, 4 * best_so_far):  # Far beyond what warming up could gain.
        return first
    as_scheduled = median(call, seconds, warm=0.01 if first < 0.02 else 0)
    if as_scheduled > max(0.05, 2 * best_so_far):  # And beyond what pinning could.
        return as_scheduled
    spent = {thread: total - before.get(thread, 0) for thread, total in _run_times().items()}
    busy = [thread for thread in spent if spent[thread] > max(spent.values()) / 20]
    if busy == [threading.get_native_id()]:
        return as_scheduled
    with _pinned(sorted(busy, key=spent.get, reverse=True)):
        return min(as_scheduled, median(call, seconds, warm=0))
