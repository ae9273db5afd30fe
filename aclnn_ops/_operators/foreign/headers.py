"""Finds an operator's prototype by its name."""

import contextlib
import difflib
import functools
from collections.abc import Iterator
from pathlib import Path

from aclnn_ops._binding.declarations import bundle
from aclnn_ops._binding.discovery import find_install
from aclnn_ops._errors import DeviceUnavailableError
from aclnn_ops._operators.foreign.prototype import find_prototypes


def _folders(library: str | None) -> Iterator[Path]:
    """Yield the folders of headers, in the order in which `search` tries their libraries."""
    if library is not None and "/" in library:
        yield Path(library).absolute().parent.parent / "include"
    with contextlib.suppress(DeviceUnavailableError):
        install = find_install()
        yield from (vendor / "op_api/include" for vendor in install.active_vendors())
        yield from (install.root / "include", install.operator_packages / "include")
    yield bundle() / "source/headers/aclnn_ops"


@functools.cache
def _read_folder(folder: Path) -> dict[str, str]:
    """Return each prototype by its name. A header's own name says too little to go by."""
    prototypes: dict[str, str] = {}
    for path in sorted([*folder.glob("*.h"), *folder.glob("aclnnop/**/*.h")], reverse=True):
        with contextlib.suppress(OSError):  # An install has links that lead nowhere.
            text = path.read_text(errors="replace")
            prototypes |= {match[1]: match[0] for match in find_prototypes(text)}
    return prototypes


def find_prototype(name: str, library: str | None) -> str | None:
    return next(filter(None, (_read_folder(path).get(name) for path in _folders(library))), None)


def explain_absence(name: str, library: str | None) -> str:
    folders = [folder for folder in _folders(library) if _read_folder(folder)]
    # Every name has the same prefix, which would make all of them look alike.
    known = {
        other.lower().removeprefix("aclnn"): other
        for folder in folders
        for other in _read_folder(folder)
    }
    near = difflib.get_close_matches(name.lower().removeprefix("aclnn"), known, cutoff=0.7)
    hint = f"did you mean {' or '.join(known[key] for key in near)}? Otherwise " if near else ""
    return (
        f"no header in {', '.join(map(str, folders))} declares {name}; {hint}give the whole "
        "prototype, or a fallback for devices other than an NPU"
    )
