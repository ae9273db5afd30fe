"""Draws the speed-ups of the workloads, and those of the sweep."""

import itertools
import statistics

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator

COLOURS = {"float32": "#2b6cb0", "Half types": "#dd8a2e", "Integers": "#8a8f98"}


def _kind(dtype):
    return "float32" if dtype == "float32" else "Half types" if "float" in dtype else "Integers"


def _save(figure, path):
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "aclnn_ops"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def draw_workloads(families, path):
    """`families` maps each panel's title to its results."""
    figure = Figure(figsize=(3.6 * len(families), 5), layout="constrained")
    for axes, (title, results) in zip(
        figure.subplots(1, len(families), squeeze=False)[0], families.items(), strict=True
    ):
        speedups = [result.speedup() for result in results]
        names = [result.case.name for result in results]
        colours = [COLOURS[_kind(result.case.dtype)] for result in results]
        bars = axes.barh(names, [speedup - 1 for speedup in speedups], left=1, color=colours)
        axes.bar_label(bars, [f"{speedup:.1f}" for speedup in speedups], padding=2, fontsize=8)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_xscale("log")
        axes.set_xticks([1, 2, 5, 10, 20, 50], ["1x", "2x", "5x", "10x", "20x", "50x"])
        axes.set_xlim(min(0.8, *speedups), 1.5 * max(speedups))
        axes.set_title(f"{title}: {statistics.geometric_mean(speedups):.1f}x")
        axes.minorticks_off()
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Speed over the fastest peer of each case; titles give geometric means")
    keys = [Patch(color=colour, label=kind) for kind, colour in COLOURS.items()]
    figure.legend(handles=keys, loc="outside upper center", ncols=len(keys), frameon=False)
    _save(figure, path)


def draw_sweep(sizes, curves, path):
    """`curves` maps each family's name to its `sweep.Curve`."""
    figure = Figure(figsize=(10.8, 4.6), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    titles = "Speed over NumPy", "Speed over the faster of NumPy and PyTorch"
    for position, (axes, title) in enumerate(zip(panels, titles, strict=True)):
        for (name, curve), marker in zip(curves.items(), itertools.cycle("os^Dv")):
            axes.loglog(sizes, curve[position], label=name, marker=marker, markersize=3.5)
        axes.axhline(1, color="black", linewidth=1.2)
        axes.annotate("parity", (sizes[-1], 1), (0, -11), textcoords="offset points", ha="right")
        axes.set_xticks([1e3, 1e4, 1e5, 1e6, 1e7], ["1,000", "10,000", "100,000", "1 M", "10 M"])
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}x")
        axes.set(title=title, xlabel="Elements")
        axes.minorticks_off()
        axes.grid(color="#e5e7eb")
        axes.spines[["top", "right"]].set_visible(False)
    keys = panels[0].get_legend_handles_labels()
    figure.legend(*keys, loc="outside right center", frameon=False)
    _save(figure, path)
