"""The operator suite, the late errors and the manual's examples, on fake installs."""

import functools
import re

import pytest

from aclnn_ops._binding import chips
from tests.processes import ROOT, run, run_script
from tests.runtime import installs


def run_suite(*selection, profile="brief", **variables):
    """Return what the device lacks, in the words of the tests that were skipped."""
    options = "-q", "-p", "no:cacheprovider", "--device=npu"
    result = run("-m", "pytest", *options, *selection, HYPOTHESIS_PROFILE=profile, **variables)
    assert result.returncode == 0, result.stdout[-5000:]
    return set(re.findall(r"^SKIPPED .*?: (?:lacks )?(.*)", result.stdout, re.MULTILINE))


def some_of_ours(root):
    return installs.our_kernels(root, families=["statistics", "gather"])


@pytest.mark.parametrize(
    ("install", "profile", "skips"),
    [
        (installs.cann_8_5, "quick", {chips.SCATTER_EXTREMES}),
        pytest.param(installs.cann_8_1, "brief", {chips.SCATTER_EXTREMES}, marks=pytest.mark.slow),
        pytest.param(installs.our_kernels, "brief", set(), marks=pytest.mark.slow),
    ],
)
def test_the_operator_suite_skips_only_the_gaps(tmp_path, install, profile, skips):
    assert run_suite("tests/operators", "-k", "npu", profile=profile, **install(tmp_path)) == skips


@pytest.mark.slow
@pytest.mark.parametrize(
    "install",
    [
        installs.custom_math,
        some_of_ours,
        *(
            pytest.param(functools.partial(installs.cann_8_5, chip=chip), id=chip)
            for chip in ("Ascend950PR_9579", "Ascend310P3", "Ascend310B1")
        ),
    ],
)
def test_drawn_calls_are_right(tmp_path, install):
    selection = "tests/operators", "-k", "npu and (match or test_views)"
    assert run_suite(*selection, **install(tmp_path)) <= {chips.GRAPHS}


@pytest.mark.parametrize("install", [installs.cann_8_5, some_of_ours])
def test_late_errors_and_graphs_are_as_with_our_kernels(tmp_path, install):
    files = [f"tests/runtime/test_{name}.py" for name in ("late_errors", "graphs", "state_machine")]
    # The first needs sim beside the npu. In the second, either of two bad indices may be named.
    others = "npu and not other_threads_and_devices and not names_its_own_bad_index"
    assert not run_suite(*files, "-k", others, **install(tmp_path))


@pytest.mark.parametrize("install", [installs.cann_8_1, installs.cann_8_5])
def test_the_readmes_example(tmp_path, install):
    script = f"""
        import doctest

        text = {(ROOT / "README.md").read_text().replace("```", "")!r}
        assert 'Device("sim")' in text
        text = text.replace('Device("sim")', 'Device("npu")')
        test = doctest.DocTestParser().get_doctest(text, {{}}, "README", "README", 0)
        assert doctest.DocTestRunner().run(test).failed == 0
        assert aclnn_ops.Device("npu").counters().launches > 10
    """
    run_script(script, **install(tmp_path))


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


def test_many_updates_of_a_far_larger_table_take_no_memory_of_its_size(tmp_path):
    script = """
        from aclnn_ops import testing

        host, rng = np.ones(1 << 20, "f2"), np.random.default_rng(0)
        index = rng.choice(rng.integers(0, host.size, 300), 1000)
        call = testing.Call("scatter", host, 0, index, np.float16(index % 7), "mean")
        aclnn_ops.Device("npu").set_memory_limit(int(1.25 * host.nbytes))
        table = aclnn_ops.to_device(host)
        call.check(aclnn_ops.scatter(table, *call.args[1:], out=table))
    """
    run_script(script, **installs.cann_8_5(tmp_path))
