import pytest

import aclnn_ops
from aclnn_ops._runtime.device import use_isa
from aclnn_ops._runtime.settings import get_isa, list_isas
from tests import simulator


def pytest_generate_tests(metafunc):
    if "isa" in metafunc.fixturenames:
        names = list_isas(simulator.books("cpu").provider.library)
        metafunc.parametrize("isa", names, indirect=True)


@pytest.fixture
def isa(request):
    """Run on cpu, once with each instruction set of this machine."""
    saved = get_isa(simulator.books("cpu").provider.library)
    use_isa(request.param)
    with aclnn_ops.Device("cpu"):
        yield request.param
    use_isa(saved)
