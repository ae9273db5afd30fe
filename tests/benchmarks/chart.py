"""Draws each case's speed-up over its fastest peer."""

import statistics

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.patches import Patch

COLOURS = {"float32": "#2b6cb0", "Half types": "#dd8a2e", "Integers": "#8a8f98"}


def _kind(dtype):
    return "float32" if dtype == "float32" else "Half types" if "float" in dtype else "Integers"


def draw(families, path):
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
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "aclnn_ops"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
