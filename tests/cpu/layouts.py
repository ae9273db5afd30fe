"""Shows a test which layout the cpu device took."""

from tests import simulator


def last_layout():
    """Return the name that this thread's latest kernel gave to `note_layout`."""
    books = simulator.books("cpu")
    return books.acl.ffi.string(books.provider.library.aclnnOpsGetLastLayout()).decode()
