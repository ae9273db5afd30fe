"""Benchmarks of the cpu device under particular conditions."""

import contextlib
import functools
import math
import multiprocessing
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import aclnn_ops
from tests.benchmarks import cases
from tests.benchmarks.contest import arrays_of, threads
from tests.benchmarks.report import duration, mebibytes, row, table, times
from tests.benchmarks.section import at_most
from tests.benchmarks.timing import CORES, median, settle
from tests.benchmarks.workloads import WORKLOADS


def _checked_call(case):
    arguments, operator = case.arguments(), getattr(aclnn_ops, case.op)
    case.check(operator(*arguments), arguments)
    return lambda: operator(*arguments)


def _mean(call, seconds):
    """Waits for a core or for the GIL are rare and long, so a median would hide them."""
    settle()
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        call()
        count += 1
    return elapsed / count


@contextlib.contextmanager
def _busy_python_thread():
    stop = threading.Event()

    def spin():
        while not stop.is_set():
            pass

    thread = threading.Thread(target=spin)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def small_calls(run):
    if not (run.peers and run.wants("small")):
        return
    from tests.benchmarks.peers import small_call

    about = (
        "On float32 (8, 64) along dim 1, NumPy to NumPy. Each call gives up the GIL once, and a\n"
        "busy thread may then keep it for 5 ms."
    )
    table("Beside a busy Python thread", "Call", "Mean time", about=about)
    calls = {case.op: _checked_call(case) for case in cases.SMALL}
    calls["torch.std_mean"] = small_call(cases.SMALL[0].arguments()[0])
    alone = {name: median(call) for name, call in calls.items()}
    with _busy_python_thread():
        for name, call in calls.items():
            row(name, duration(_mean(call, 0.5)))
    limit = alone.pop("torch.std_mean")
    worst = max(alone.values())
    yield at_most("Slowest small call, over PyTorch's", 1, worst / limit)


def _paced(call, calls=150):
    """Return the processor time of all threads for a call, with a millisecond's sleep after it."""
    settle()
    start = time.process_time()
    for _ in range(calls):
        call()
        time.sleep(0.001)
    return (time.process_time() - start) / calls


def paced_calls(run):
    count = aclnn_ops.get_num_threads()
    if count == 1:
        return
    about = "Processor time for each call, of all threads together, with the sleep's own cost."
    headings = "Case", "Shape", f"{count} threads", "1", "Ratio"
    table("One call each millisecond", *headings, about=about)
    ratios = {}
    for case in (case for case in cases.PACED if run.wants(case.name)):
        call, shared, alone = _checked_call(case), math.inf, math.inf
        for _ in range(3):  # In turns, because the machine's speed drifts.
            shared = min(shared, _paced(call))
            with threads(1):
                alone = min(alone, _paced(call))
        ratios[case.name] = shared / alone
        row(case.name, case.describe(), duration(shared), duration(alone), times(shared / alone))
    if ratios:
        worst = max(ratios, key=ratios.get)
        yield at_most("Processor time of paced calls, over one thread's", 1.5, ratios[worst], worst)


@contextlib.contextmanager
def _busy_core():
    program = f"import os\nos.sched_setaffinity(0, [{CORES[-1]}])\nprint(flush=True)\nwhile 1: pass"
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            yield
        finally:
            process.kill()


def busy_core(run):
    count = aclnn_ops.get_num_threads()
    if count == 1:
        return
    about = "Mean times while another process spins on one of the cores."
    headings = "Case", "Shape", f"{count} threads", f"{count - 1}", "Ratio"
    table("With one core busy", *headings, about=about)
    ratios = []
    names = "std-11", "bn-04", "std-01", "gather-08", "gather-02", "scatter-01", "scatter-02"
    for name in filter(run.wants, names):
        case = next(case for case in WORKLOADS if case.name == name)
        call = _checked_call(case)
        with _busy_core():
            all_cores = _mean(call, 0.4)
            with threads(count - 1):
                free_cores = _mean(call, 0.4)
        ratios.append(all_cores / free_cores)
        row(name, case.describe(), duration(all_cores), duration(free_cores), times(ratios[-1]))
    if ratios:
        yield at_most("Worst time with a core busy, over that without the core", 1.1, max(ratios))


def _status(name):
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10


def _footprint(case, is_timed):
    """Return a call's operand bytes, the peak memory that it adds, and if asked its two times."""
    aclnn_ops.set_default_device("cpu")
    cases.SMALL[0].run(cases.SMALL[0].arguments())  # Loads the library.
    arguments = case.arguments()
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = _status("VmRSS")
    result = case.run(arguments)
    peak = _status("VmHWM")
    results = sum(part.nbytes for part in (result if isinstance(result, tuple) else [result]))
    operands = results + sum(array.nbytes for array in arrays_of(arguments))
    seconds = []
    for options in [{}, {"out": result}] if is_timed else []:
        seconds.append(median(functools.partial(case.run, arguments, **options)))
    return operands, max(peak - before - results, 0), seconds


def _in_fresh_process(case, *, is_timed=False):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_footprint, case, is_timed).result()


def extra_memory(run):
    about = "Peak resident memory of a process's first call, beyond its operands and result."
    table("Memory", "Case", "Shape", "Operands", "Extra", about=about)
    shares = []
    for case in (case for case in cases.HUNGRY if run.wants(case.name)):
        operands, extra, _ = _in_fresh_process(case)
        allowed = (16 << 20) + operands // 10
        if case.reduce == "mean" or (case.reduce == "add" and case.dtype == "float16"):
            allowed += 16 * case.arguments()[3].size
        shares.append(extra / allowed)
        row(case.name, case.describe(), *map(mebibytes, (operands, extra)))
    if shares:
        yield at_most("Extra memory, over that allowed", 1, max(shares))


def scaling(run):
    headings = "Operands", "Time", "Time, 10x", "Ratio", "With `out=`", "Extra memory"
    table("Ten times the data", "Case", "Shape", *headings)
    ratios, reusing = {}, {}
    for small, large in zip(cases.growing(1), cases.growing(10), strict=True):
        name = small.name
        if not run.wants(name):
            continue
        operands, extra, short = _in_fresh_process(small, is_timed=True)
        _, more, long = _in_fresh_process(large, is_timed=True)
        ratios[name], reusing[name] = long[0] / short[0], long[1] / short[1]
        growth = f"{mebibytes(extra)} to {mebibytes(more)}"
        cells = duration(short[0]), duration(long[0]), times(ratios[name]), times(reusing[name])
        row(name, small.describe(), mebibytes(operands), *cells, growth)
    for how, values in {"": ratios, ", with out=": reusing}.items() if ratios else ():
        worst = max(values, key=values.get)
        yield at_most(f"Worst time for ten times the data{how}", 12, values[worst], worst)
