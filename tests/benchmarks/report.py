"""Prints Markdown a row at a time, and puts what was printed into the manual."""

import contextlib
import math
import re
from pathlib import Path

_printed = []
_pending_table = []


def duration(seconds):
    if math.isnan(seconds):
        return "-"
    value, unit = (seconds * 1e6, "us") if seconds < 1e-3 else (seconds * 1e3, "ms")
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"


def times(ratio):
    return "-" if math.isnan(ratio) else f"{ratio:.{1 if ratio >= 2.5 else 2}f}x"


def mebibytes(size):
    return f"{size / 2**20:.1f} MiB"


def _emit(*lines):
    _printed.extend(lines)
    print(*lines, sep="\n", flush=True)


def _cells(cells):
    return "| " + " | ".join(cells) + " |"


def paragraph(text):
    _emit("", text)


def table(title, *headings, about=None):
    """Begin a table, which shows once it has a row. `about` is a paragraph under its title."""
    introduction = ["", f"## {title}"] + (["", about] if about else [])
    _pending_table[:] = [*introduction, "", _cells(headings), _cells(["---"] * len(headings))]


def row(*cells):
    _emit(*_pending_table, _cells(cells))
    _pending_table.clear()


def _cases_beside(page):
    """Return the page for the tables that have no place on `page`, and begin it if need be."""
    cases = page.with_stem(f"{page.stem}-cases")
    if not cases.exists():
        cases.write_text(
            "# Performance, case by case\n\n`make bench` writes this page. "
            f"[Performance]({page.name}) has the machine, the method and the summary.\n"
        )
    return cases


@contextlib.contextmanager
def saved(name, page):
    """Put what the block prints between the markers `name` of the page.

    If the page lacks them, it goes between those of the page of cases, or else at that page's end.
    Does nothing without a page, or if nothing is printed.
    """
    _printed.clear()
    yield
    if not page or not _printed:
        return
    opening, closing = f"<!-- bench: {name} -->", "<!-- /bench -->"
    block = "\n".join([opening, *_printed, "", closing])
    page = Path(page)
    if opening not in page.read_text():
        page = _cases_beside(page)
    text, found = re.subn(
        f"{opening}.*?{closing}", lambda _: block, page.read_text(), flags=re.DOTALL
    )
    page.write_text(text if found else f"{text}\n{block}\n")
