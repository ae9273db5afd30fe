"""Times the operators beside NumPy, PyTorch, ONNX Runtime, JAX and Numba, and prints Markdown.

A wrong result ends the run. A missed target is only reported: timings depend on the machine.
"""

import argparse
import importlib
import os
import platform
import re
import subprocess
import time
from pathlib import Path

import aclnn_ops
from tests.benchmarks import report
from tests.benchmarks.contest import current_isa
from tests.benchmarks.section import Run

# Each section's module and function; section.py says what they do. They run in this order.
SECTIONS = {
    "sweep": "sweep.speed",
    "layouts": "layouts.speed",
    "workloads": "contests.workloads",
    "shapes": "contests.shapes",
    "slices": "contests.slices",
    "rows": "indexing.row_adds",
    "sparse": "indexing.sparse_scatters",
    "beams": "indexing.beam_reorders",
    "negative": "indexing.negative_modes",
    "row-sizes": "row_sizes.speed",
    "requests": "requests.speed",
    "host": "host_time.host_time",
    "normalize": "normalize.speed",
    "standardize": "standardize.speed",
    "frames": "pixels.frames",
    "channels": "pixels.channels",
    "copies": "copies.speed",
    "values": "hard_data.statistics",
    "segments": "segments.speed",
    "padded": "segment_layouts.padded",
    "int8-bags": "segment_layouts.int8_bags",
    "runs": "segment_layouts.runs",
    "strided-rows": "segment_layouts.strided_rows",
    "segment-values": "hard_data.segments",
    "segment-growth": "segments.growth",
    "small": "conditions.small_calls",
    "paced": "conditions.paced_calls",
    "busy": "conditions.busy_core",
    "memory": "conditions.extra_memory",
    "scaling": "conditions.scaling",
}
ON_ANY_DEVICE = ("workloads", "shapes", "slices")


def load(path):
    module, function = path.split(".")
    return getattr(importlib.import_module(f"tests.benchmarks.{module}"), function)


def describe_machine(device):
    facts = dict(re.findall(r"^(.+?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    processor = facts.get("model name", platform.machine())
    if "cpu family" in facts:
        processor += f" (family {facts['cpu family']}, model {facts['model']})"
    caches = [
        f"L{(cache / 'level').read_text().strip()} {(cache / 'size').read_text().strip()}iB"
        for cache in sorted(Path("/sys/devices/system/cpu/cpu0/cache").glob("index[23]"))
    ]
    version = subprocess.check_output([os.environ.get("CXX", "c++"), "--version"], text=True)
    threads = f"{aclnn_ops.get_num_threads()} threads"
    machine = ", ".join([processor, *caches, threads, current_isa()])
    return f"Device `{device}` on: {machine}.\nCompiler: {version.splitlines()[0]}."


def parse_arguments(argv):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--device", default="cpu", help="another is timed with and without transfers"
    )
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--cases", metavar="REGEX", help="run only the cases whose names match")
    parser.add_argument("--no-peers", action="store_true", help="time only us and the floor")
    parser.add_argument("--quick", action="store_true", help="leave out one thread and AVX2")
    parser.add_argument(
        "--chart",
        metavar="SVG",
        help="draw the workloads here, and the sweep in sweep.svg beside it",
    )
    parser.add_argument(
        "--write",
        metavar="PAGE",
        help="update the tables that this Markdown page has, and put the others in PAGE-cases.md",
    )
    options = parser.parse_args(argv)
    if options.chart and (options.no_peers or not {"workloads", "sweep"} & set(options.sections)):
        parser.error("--chart needs the peers, and the workloads or the sweep")
    if options.write and (options.no_peers or options.cases):
        parser.error("--write needs the peers and every case of its sections")
    if options.write and not Path(options.write).is_file():
        parser.error(f"--write: there is no page {options.write}")
    return options


def main(argv=None):
    options = parse_arguments(argv)
    run = Run(options.device, not options.no_peers, options.quick, options.cases or "")
    aclnn_ops.set_default_device(run.device)
    with report.saved("machine", options.write):
        report.paragraph(describe_machine(run.device))
        if run.peers:
            from tests.benchmarks import peers  # The optional `bench` group.

            peers.use_threads(aclnn_ops.get_num_threads())
            report.paragraph(f"Compared with: {peers.versions()}.")

    targets, seconds = [], {}
    for name, path in SECTIONS.items():
        if name in options.sections and (run.device == "cpu" or name in ON_ANY_DEVICE):
            start = time.monotonic()
            with report.saved(name, options.write):
                targets += load(path)(run)
            seconds[name] = time.monotonic() - start
    is_whole = set(ON_ANY_DEVICE) <= set(options.sections)
    with report.saved("summary", options.write if is_whole else None):
        targets += load("contests.summary")(run)
    if options.chart and (results := run.results.get("workloads")):
        load("chart.draw_workloads")(load("contests.by_family")(results), options.chart)
    if options.chart and (curves := run.results.get("sweep")):
        path = Path(options.chart).with_name("sweep.svg")
        load("chart.draw_sweep")(load("sweep.SIZES"), curves, path)

    report.table("Targets", "Work", "Target", "Measured", "Met")
    for *cells, is_met in targets:
        report.row(*cells, "yes" if is_met else "NO")
    report.paragraph("Took " + ", ".join(f"{name} {s:.0f} s" for name, s in seconds.items()))


if __name__ == "__main__":
    main()
