"""What each chip and provider can do: the manual's table, and what becomes of the rest."""

import functools
import json
import re

import numpy as np
import pytest

import aclnn_ops as ao
from aclnn_ops._binding import chips
from tests.processes import ROOT, run, run_script
from tests.runtime import installs
from tests.runtime.installs import SOC_NAMES

X, IDS, OFFSETS = np.float32([[1, 2], [3, 6], [5, 10]]), np.int64([2, 0, 2]), np.int64([0, 1, 3])


def replay():
    with ao.Graph() as graph:
        ao.zeros(3, "f4")
    graph.replay()


def keep_inf():
    if np.isfinite(ao.normalize(np.float32([1e6]), 0, 1, dtype="f2")):
        raise ArithmeticError(chips.INF_AND_NAN)


def scatters(*reductions):
    index = np.tile(IDS[:, None], 2)
    return [
        functools.partial(function, X, 0, ids, X, reduce)
        for function, ids in ((ao.scatter, index), (ao.scatter_slices, IDS))
        for reduce in reductions
    ]


# By the first cell of each row of the table.
ROWS = {
    "`std_mean_correction`, `batch_norm_stats`, `reduce_std_with_mean`, `Moments`": [
        lambda: ao.std_mean_correction(X),
        lambda: ao.batch_norm_stats(X),
        lambda: ao.reduce_std_with_mean(X, X[:1], 0),
        lambda: ao.Moments.of(X),
    ],
    "`normalize`, `standardize`, `astype`, views and copies": [
        lambda: ao.normalize(X, 1, std=X),
        *(functools.partial(ao.standardize, X, mode=mode) for mode in ("standard", "rms", "l2")),
        lambda: ao.to_device(X).T.astype("f2").T.copy().numpy(),
    ],
    "`gather`, `gather_slices`, `scatter`, `scatter_slices`": [
        lambda: ao.gather(X, IDS[:, None]),
        lambda: ao.gather_slices(X.astype("bfloat16"), IDS),
        *scatters(None, "add", "multiply", "mean"),
    ],
    chips.SCATTER_EXTREMES: scatters("amax", "amin"),
    "`segment_reduce`, `segment_std_mean`": [
        lambda: ao.segment_reduce(X, OFFSETS, index=IDS, weights=X[:, 0]),
        lambda: ao.segment_reduce(X, None, "amax", lengths=[1, 2, 0]),
        lambda: ao.segment_std_mean(X, OFFSETS),
    ],
    chips.SEGMENT_EXTREMES: [
        functools.partial(ao.segment_reduce, X, OFFSETS, reduce) for reduce in ("amax", "amin")
    ],
    chips.BFLOAT16: [
        lambda: ao.std_mean_correction(X.astype("bfloat16")),
        lambda: ao.normalize(X, 0, 1, dtype="bfloat16"),
        lambda: ao.scatter_slices(X.astype("bfloat16"), 0, IDS, 1, "add"),
    ],
    chips.FLOAT64: [lambda: ao.std_mean_correction(X.astype("f8"))],
    chips.INF_AND_NAN: [keep_inf],
    chips.GRAPHS: [replay],
}


def read_table():
    """Return, for each provider and chip, the rows that say no."""
    text = (ROOT / "docs/ascend-host.md").read_text()
    lines = re.search(r"^\| Function .*?\n\n", text, re.MULTILINE | re.DOTALL)[0].strip()
    heads, _, *rows = [line.strip("| ").split(" | ") for line in lines.splitlines()]
    assert [row[0] for row in rows] == list(ROWS)
    return {
        (head.startswith("Our"), chip): {row[0] for row in rows if row[column] != "yes"}
        for column, head in enumerate(heads[1:], 1)
        for chip in head.partition(": ")[2].split(", ")
    }


def check_the_npu(gaps):
    import ml_dtypes  # noqa: F401

    for row, calls in ROWS.items():
        for call in calls:
            if row not in gaps:
                with ao.Device("npu"):
                    call()
                continue
            kinds = NotImplementedError, TypeError, ArithmeticError
            with ao.Device("npu"), pytest.raises(kinds, match=row):
                call()
            if row not in (chips.INF_AND_NAN, chips.GRAPHS):  # The automatic choice takes cpu.
                launches = ao.Device("cpu").counters().launches
                call()
                assert ao.Device("cpu").counters().launches > launches


def test_the_table_has_every_chip():
    assert {chip for _, chip in read_table()} == {chip.name for chip in chips.CHIPS}


@pytest.mark.parametrize(("is_ours", "chip"), read_table())
def test_the_table_is_true(tmp_path, is_ours, chip):
    install = installs.our_kernels if is_ours else installs.cann_8_5
    variables, gaps = install(tmp_path, chip=SOC_NAMES[chip]), read_table()[is_ours, chip]
    run_script(f"from {__name__} import check_the_npu; check_the_npu({gaps})", **variables)
    report = json.loads(run("-m", "aclnn_ops", "info", "--json", **variables).stdout)
    assert set(report["devices"]["npu"]["lacks"]) == gaps


@pytest.mark.parametrize("chip", ["A2", "310P"])
def test_everyday_calls_stay_off_the_ai_cpu(tmp_path, chip):
    script = """
        from aclnn_ops import to_device

        ids, offsets = to_device([5, -1, 0]), to_device([0, 1, 3])
        for dtype in ("f4", "f2", "i1", "u1", "i2", "i4", "i8", "?"):
            cache = aclnn_ops.full((8, 2, 32), 1, dtype)
            rows = aclnn_ops.gather_slices(cache, ids, negative="skip", fill_value=1)
            aclnn_ops.scatter_slices(cache, 0, ids, rows, negative="skip", out=cache)
            cache[:, 1] = cache[:, 0]
            cache[2:4, 0].T.copy()
            aclnn_ops.gather(cache[:3, 0], ids[:, None], 1, negative="wrap")
            if dtype[0] == "f":
                aclnn_ops.scatter_slices(cache, 0, ids, rows, "mean", negative="wrap", out=cache)
                aclnn_ops.scatter_slices(cache, 0, ids, rows, "add", negative="wrap", out=cache)
            if dtype in ("f4", "f2", "i1", "u1", "i2"):
                aclnn_ops.standardize(cache.transpose(0, 2, 1), mode="rms", dtype="f2")
                aclnn_ops.normalize(cache, *aclnn_ops.batch_norm_stats(cache), dim=1)
                aclnn_ops.segment_reduce(cache, offsets, "mean", index=ids, negative="skip")
                aclnn_ops.segment_std_mean(rows, lengths=to_device([0, 1, 2]))
        aclnn_ops.Device("npu").synchronize()
        with pytest.raises(aclnn_ops.AclError, match="aclnnScatter"):  # As the manual says.
            aclnn_ops.scatter(np.float32([1]), 0, [0], 2, "multiply")
    """
    run_script(script, **installs.cann_8_5(tmp_path, SOC_NAMES[chip]), REFUSE_AI_CPU=1)


def test_a_310p_leaves_the_bytes_beside_a_view_alone(tmp_path):
    script = """
        table = aclnn_ops.to_device(np.arange(9, dtype="f4"))
        for view in (table[:3], aclnn_ops.from_pointer(table.ptr, 3, "f4", "npu")):
            aclnn_ops.normalize(np.float32([1, 2, 3]), 0, 2, out=view)
            aclnn_ops.Device("npu").synchronize()
            assert table.numpy().tolist() == [2, 4, 6, 3, 4, 5, 6, 7, 8]
    """
    run_script(script, **installs.cann_8_5(tmp_path, SOC_NAMES["310P"]))


def test_saturation_is_refused_where_it_would_change_a_result(tmp_path):
    script = """
        from tests import simulator

        acl = simulator.books("npu").acl
        with simulator.in_context("npu"):
            acl.call("aclrtSetDeviceSatMode", acl.runtime.ACL_RT_OVERFLOW_MODE_SATURATION)
        x = np.float16([np.inf, 1])
        with pytest.raises(aclnn_ops.AclError, match="normalize.*saturation mode"):
            aclnn_ops.normalize(x, 0, 1, device="npu")
        assert aclnn_ops.normalize(x, 0, 1).tolist() == [np.inf, 1]  # On cpu.
        assert aclnn_ops.gather(x, [0], device="npu") == np.inf
    """
    run_script(script, **installs.cann_8_5(tmp_path))


@pytest.mark.parametrize("install", [installs.cann_8_5, installs.our_kernels])
def test_the_automatic_choice_uploads_no_table_for_a_few_rows(tmp_path, install):
    script = """
        table, npu = np.ones((5000, 64), "f4"), aclnn_ops.Device("npu")
        assert aclnn_ops.gather_slices(table, [1, 2, 3]).sum() == 3 * 64
        assert aclnn_ops.segment_reduce(table, index=[[1, 2, 3]]).sum() == 3 * 64
        assert aclnn_ops.segment_reduce(table, index=[[1, 2, 3]], lengths=[2]).sum() == 2 * 64
        assert aclnn_ops.scatter_slices(table, 0, [4], 0, out=table).sum() == 4999 * 64
        assert npu.counters().uploaded == 0
        assert not aclnn_ops.gather_slices(table, aclnn_ops.to_device([4])).numpy().any()
        uploaded = npu.counters().uploaded
        aclnn_ops.gather_slices(table, [1], device="npu")
        assert npu.counters().uploaded - uploaded >= table.nbytes
    """
    run_script(script, **install(tmp_path))


@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_a_provider_that_does_not_apply_is_not_ignored_in_silence(device):
    script = f"""
        with pytest.warns(RuntimeWarning, match="PROVIDER=stock applies only to an npu; {device}"):
            aclnn_ops.gather([1], [0], device={device!r})
    """
    run_script(script, ACLNN_OPS_PROVIDER="stock")
