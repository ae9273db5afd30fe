"""Run the workloads on `sim`, check the results, and print their modelled times.

Every figure of ours is modelled, not measured on an NPU. docs/modelled-figures.md explains the
columns. A module sim_NAME.py in this folder adds cases by listing them as CASES.
"""

import argparse
import importlib
import json
import math
import statistics
import sys
from pathlib import Path

from tests import simulator
from tests.benchmarks import modelled, report
from tests.benchmarks.workloads import WORKLOADS

FOLDER = Path(__file__).parent
# Measured by CANN's authors on 48 cores; docs/modelled-figures.md has the source.
KNOWN_TIMES = json.loads((FOLDER / "known_times.json").read_text())
LARGE_INPUT_BYTES = 32 * 2**20
PARTS = ("scalar", "vector", "load", "store", "memory", "l2", "meetings")


def all_cases():
    cases = [modelled.as_case(workload) for workload in WORKLOADS]
    for path in sorted(FOLDER.glob("sim_*.py")):
        cases += importlib.import_module(f"tests.benchmarks.{path.stem}").CASES
    return cases


def record(case, figures, options):
    """Return what the JSON file holds for one case."""
    known = KNOWN_TIMES.get(case.name, {}) if options.cores == simulator.DEFAULT_CORES else {}
    scaled = ("halved", "doubled") if options.guesses else ()
    return {
        "family": case.family,
        "modelled_us": figures.total(),
        **{f"{name}_us": figures.total(name) for name in scaled},
        **known,
        **({"contiguous_us": figures.contiguous} if figures.contiguous else {}),
        "floor_us": figures.floor,
        "compulsory_bytes": figures.compulsory,
        "requested": figures.requested,
        "rounded": figures.rounded,
        "busiest_core": figures.share,
        "busiest_part": figures.busiest_part,
        "launches": [vars(launch) for launch in figures.launches],
    }


def microseconds(time):
    return "-" if time is None else f"{time:,.{0 if time >= 100 else 1}f}"


def ratio(row, numerator, denominator):
    return row.get(numerator, math.nan) / row.get(denominator, math.nan)


def begin_cases(options):
    report.table(
        f"Every case, on {options.cores} cores",
        "Case",
        "Modelled, us",
        *(["Guesses halved, doubled"] if options.guesses else []),
        "CANN measured, us",
        "Over ours modelled",
        "Over the floor",
        "Requested",
        "Busiest core",
        "Busiest part",
        "Launches",
    )


def print_case(name, row, options):
    scaled = f"{microseconds(row.get('halved_us'))}, {microseconds(row.get('doubled_us'))}"
    report.row(
        name,
        microseconds(row["modelled_us"]),
        *([scaled] if options.guesses else []),
        microseconds(row.get("cann_us")),
        report.times(ratio(row, "cann_us", "modelled_us")),
        report.times(ratio(row, "modelled_us", "floor_us")),
        report.times(row["requested"]),
        report.times(row["busiest_core"]),
        row["busiest_part"],
        str(len(row["launches"])),
    )
    for launch in row["launches"] if options.pipes else ():
        parts = ", ".join(f"{part} {launch[part]:.1f}" for part in PARTS)
        kernel = f"{launch['kernel']} {launch['variant']}".strip()
        print(f"    {kernel} on {launch['cores']} cores, {launch['time']:.1f}: {parts}")


def summarise(combine, rows, numerator, denominator):
    ratios = [ratio(row, numerator, denominator) for row in rows]
    known = [value for value in ratios if not math.isnan(value)]
    return report.times(combine(known) if known else math.nan)


def print_summary(rows, options):
    families = {}
    for row in rows:
        families.setdefault(row["family"], []).append(row)
        if row["family"] == "statistics" and row["compulsory_bytes"] > LARGE_INPUT_BYTES:
            families.setdefault("statistics over 32 MiB", []).append(row)
    report.table(
        f"Summary, on {options.cores} cores",
        "Family",
        "Cases",
        "CANN measured over ours modelled, median",
        "Its least",
        "Over the floor, median",
        "Its greatest",
    )
    for family, members in families.items():
        report.row(
            family,
            str(len(members)),
            summarise(statistics.median, members, "cann_us", "modelled_us"),
            summarise(min, members, "cann_us", "modelled_us"),
            summarise(statistics.median, members, "modelled_us", "floor_us"),
            summarise(max, members, "modelled_us", "floor_us"),
        )


def print_copies(rows, options):
    report.table(
        f"Copies between views, on {options.cores} cores",
        "Case",
        "Kernel",
        "Modelled, us",
        "A contiguous copy, us",
        "Over that",
    )
    for name, row in rows.items():
        if "contiguous_us" in row:
            report.row(
                name,
                "{kernel}, {variant}".format(**row["launches"][0]),
                microseconds(row["modelled_us"]),
                microseconds(row["contiguous_us"]),
                report.times(ratio(row, "modelled_us", "contiguous_us")),
            )


def parse_arguments(argv):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a case, or its first letters")
    add("--small", action="store_true", help="up to about two million elements")
    add("--cores", type=int, default=simulator.DEFAULT_CORES)
    add(
        "--guesses", action="store_true", help="also time with the guessed costs halved and doubled"
    )
    add("--pipes", action="store_true", help="show what keeps each launch busy")
    add("--no-check", action="store_true", help="do not compare the results with the reference")
    add("--json", metavar="FILE", help="write every figure to this file")
    add("--write", metavar="PAGE", help="put the tables into this page of the manual")
    options = parser.parse_args(argv)
    options.cases = [
        case
        for case in all_cases()
        if case.name.startswith(tuple(options.names or [""])) and (case.small or not options.small)
    ]
    if not options.cases:
        parser.error("no case matches; tests/benchmarks/workloads.jsonl and sim_*.py list them")
    return options


def main(argv=None):
    options = parse_arguments(argv)
    print(f"Modelled for {options.cores} vector cores at 1.8 GHz. None of ours ran on an NPU.")
    rows, wrong = {}, []
    with report.saved("cases", options.write):
        begin_cases(options)
        for case in options.cases:
            try:
                figures = modelled.measure(
                    case, options.cores, scale_guesses=options.guesses, check=not options.no_check
                )
            except AssertionError as error:
                wrong.append(f"{case.name} is wrong: {error}")
            else:
                rows[case.name] = record(case, figures, options)
                print_case(case.name, rows[case.name], options)
    with report.saved("copies", options.write):
        print_copies(rows, options)
    with report.saved("summary", options.write):
        print_summary(rows.values(), options)
    if options.json:
        Path(options.json).write_text(json.dumps(rows, indent=1) + "\n")
    if not options.no_check:
        print(f"\n{len(rows)} of {len(options.cases)} results meet the precision rule.", flush=True)
    return "\n".join(wrong) or 0


if __name__ == "__main__":
    sys.exit(main())
