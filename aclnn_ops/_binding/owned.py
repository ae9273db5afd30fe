"""C calls whose outcome Ctrl-C cannot lose.

Python runs a signal handler only between bytecodes: for instance after a call has returned, and
before its result is stored. Built-ins such as `map` and `list.extend` run no bytecode, so what they
chain together happens wholly or not at all.
"""

from collections.abc import Callable
from itertools import starmap
from operator import itemgetter
from typing import Any

Handle = Any  # A context, stream, event, graph, descriptor or executor: an opaque cffi pointer.

_first = itemgetter(0)


def call_into(results: list[Any], function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a C function and append its result, in one step; return that result."""
    results.extend(starmap(function, (arguments,)))
    return results[-1]


class Owned:
    """A handle that is given back exactly once.

    Make it, and put it where the clean-up will find it, before the C call that fills `cell`.
    """

    __slots__ = ("cell", "once")

    def __init__(self, cell: Any) -> None:
        self.cell = cell
        self.once = filter(None, map(_first, (cell,)))  # Yields the handle, unless it is null.

    def give_to(self, function: Callable[[Handle], int]) -> int:
        """Pass the handle to a C function that takes it over, and return the status.

        Without a handle, or a second time, this does nothing and returns 0.
        """
        return next(map(function, self.once), 0)
