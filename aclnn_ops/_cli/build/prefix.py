"""The folder into which our Ascend kernels are installed.

    op_api/lib/libcust_opapi.so, families    links to the same paths under aclnn_ops-builds/current
    aclnn_ops-builds/current                 a link to one of the builds beside it
    aclnn_ops-builds/waiting                 the same, for a build that no NPU has tested yet

So one rename switches the library and its list of families together. No library is ever written
to, which would crash a process that has it loaded.
"""

import contextlib
import fcntl
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from aclnn_ops._binding.discovery import CUSTOM_LIBRARY
from aclnn_ops._binding.families import ENABLED_FILE

_FILES = (ENABLED_FILE, CUSTOM_LIBRARY)


def enable(build: Path, families: Iterable[str]) -> None:
    (build / ENABLED_FILE).write_text("".join(f"{name}\n" for name in families))


def copy_into(build: Path, name: str, source: Path) -> None:
    (build / name).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source / name, build / name)


class Prefix:
    def __init__(self, root: Path) -> None:
        self.root, self._builds = root, root / "aclnn_ops-builds"
        self._current, self._waiting = self._builds / "current", self._builds / "waiting"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other builds out, or raise BlockingIOError. Afterwards, delete what is unused."""
        self._builds.mkdir(parents=True, exist_ok=True)
        with open(self._builds / "lock", "w") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            earlier = self._current.resolve()  # A process may be about to load it.
            try:
                yield
            finally:
                used = earlier, self._current.resolve(), self._waiting.resolve()
                for build in self._builds.glob("build-*"):
                    if build.resolve() not in used:
                        shutil.rmtree(build, ignore_errors=True)

    def new_build(self) -> Path:
        """Return an empty folder, which is a prefix in its own right."""
        build = self._builds / f"build-{uuid.uuid4().hex[:12]}"
        build.mkdir()
        return build

    def latest(self) -> Path:
        """Return the folder that has the library which was compiled last, if any was."""
        return self._waiting if self._waiting.exists() else self.root

    def keep_waiting(self, build: Path) -> None:
        self._link(self._waiting, build)

    def switch_to(self, build: Path) -> None:
        if any((self.root / name).resolve() != self._current.resolve() / name for name in _FILES):
            self._adopt_plain_files()
        self._make_current(build)
        self._waiting.unlink(missing_ok=True)

    def _adopt_plain_files(self) -> None:
        """Put links in place of what build.sh or a user wrote, changing nothing for a reader."""
        build = self.new_build()
        for name in _FILES:
            if (self.root / name).exists():
                copy_into(build, name, self.root)
        self._make_current(build)
        for name in _FILES:
            self._link(self.root / name, self._current / name)

    def _make_current(self, build: Path) -> None:
        for path in filter(Path.exists, (build / name for name in _FILES)):
            with path.open("rb") as file:  # After a power cut, the link must not lead to half.
                os.fsync(file.fileno())
        self._link(self._current, build)

    @staticmethod
    def _link(path: Path, target: Path) -> None:
        """Replace a path in one step. The link is relative, so that a prefix can be moved."""
        path.parent.mkdir(parents=True, exist_ok=True)
        new = path.with_name(f".{path.name}.new")
        new.unlink(missing_ok=True)
        new.symlink_to(os.path.relpath(target, path.parent.resolve()))
        new.replace(path)
