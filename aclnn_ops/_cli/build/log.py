"""The log of a build, which is also the file to attach to a bug report."""

from typing import NamedTuple, TextIO


class Log(NamedTuple):
    file: TextIO

    def note(self, text: str) -> None:
        """Write at once: subprocesses write to the same file, and the build may be killed."""
        print(text, file=self.file, flush=True)

    def say(self, text: str) -> None:
        """Write to the terminal too."""
        self.note(text)
        print(text, flush=True)
