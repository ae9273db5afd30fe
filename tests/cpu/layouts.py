"""Shows a test which layout the cpu device took."""

from tests import simulator


def last_layout():
    """Return the name that this thread's latest kernel gave to `note_layout`."""
    engine = simulator.engine("cpu")
    return engine.acl.ffi.string(engine.provider.library.aclnnOpsGetLastLayout()).decode()
