"""The operator suite and the self-test, through each provider of a fake install."""

import re

import pytest

from tests.processes import run, run_script
from tests.runtime import installs

INSTALLS = [installs.our_kernels, installs.custom_math, installs.cann_8_5]


@pytest.mark.parametrize("install", INSTALLS)
def test_the_operator_suite_passes(tmp_path, install):
    suite = ["tests/operators", "--device=npu", "-k", "npu"]
    result = run("-m", "pytest", "-q", "-p", "no:cacheprovider", *suite, **install(tmp_path))
    assert result.returncode == 0, result.stdout[-5000:]
    assert ("lacks amax" in result.stdout) == (install is not installs.our_kernels)


def test_the_selftest_skips_only_the_gaps(tmp_path):
    result = run("-m", "aclnn_ops", "selftest", **installs.cann_8_1(tmp_path))
    assert (result.returncode, result.stderr) == (0, ""), result.stdout[-5000:]
    assert re.search(
        r"selftest on npu:0: [1-9]\d+ passed, [1-9]\d+ skipped, 0 failed", result.stdout
    )


def test_a_look_up_or_a_cache_write_does_not_cost_the_table(tmp_path):
    script = """
        from aclnn_ops import testing

        npu, slots = aclnn_ops.Device("npu"), np.array([700, 3, -1, 700])
        cases = [
            ("gather_slices", {"dim": dim, "negative": negative})
            for dim in (0, 1) for negative in ("wrap", "skip")
        ] + [
            ("scatter_slices", {"dim": dim, "negative": negative, "reduce": reduce})
            for dim in (0, 1) for negative in ("wrap", "skip")
            for reduce in (None, "add", "multiply")
        ] + [("scatter", {"dim": 0, "negative": "wrap", "reduce": "add"})]
        for dtype in ("f4", "f2", "i8"):
            host = np.resize(np.arange(7, dtype=dtype), (1024, 1024, 4))
            table = aclnn_ops.to_device(host, npu)
            npu.set_memory_limit(int(1.5 * host.nbytes))
            for operator, options in cases:
                dim, index = options["dim"], slots if "slices" in operator else slots[:, None, None]
                if operator == "gather_slices":
                    result = aclnn_ops.gather_slices(table, aclnn_ops.to_device(index), **options)
                    testing.Call(operator, host, index, **options).check(result)
                    continue
                rows = np.ones_like(np.take(host, slots, dim))
                rows += np.arange(4, dtype=dtype).reshape(-1, *[1] * (2 - dim))
                call = testing.Call(operator, host, indices=index, updates=rows, **options)
                getattr(aclnn_ops, operator)(table, **call.kwargs, out=table)
                call.check(host := table.numpy())
            del table, result
            npu.set_memory_limit(None)
    """
    run_script(script, **installs.cann_8_5(tmp_path))
