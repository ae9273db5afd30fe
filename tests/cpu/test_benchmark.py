"""The benchmark times the right work, and notices a wrong result."""

import numpy as np
import pytest

import aclnn_ops
from tests.benchmarks import cases, report
from tests.benchmarks.contest import AVX2, ONE_THREAD, RESIDENT, compete
from tests.benchmarks.sweep import parity

GATHER = cases.gather("tiny", (9, 40), 0, 5)


def test_it_times_us_the_floor_and_a_peer():
    with aclnn_ops.Device("cpu"):
        result = compete(GATHER, {"copy": lambda case, arguments: arguments[0].copy})
    assert result.fastest_peer == "copy"
    assert min(result.ours, result.floor, result.baseline) > 0
    assert set(result.variants) <= {AVX2, ONE_THREAD}


def test_a_device_is_also_timed_without_transfers():
    with aclnn_ops.Device("sim"):
        assert list(compete(GATHER, {}).variants) == [RESIDENT]


def test_a_wrong_result_ends_the_run(monkeypatch):
    monkeypatch.setattr(aclnn_ops, "gather", lambda x, index, dim: x[:5].copy())
    with aclnn_ops.Device("cpu"), pytest.raises(AssertionError, match="differ"):
        compete(GATHER, {})


def test_a_section_replaces_only_its_own_part_of_either_page(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Before\n<!-- bench: a -->\nstale\n<!-- /bench -->\nAfter\n")
    for name, cell in [("b", "1"), ("a", "2"), ("b", "3")]:
        with report.saved(name, page):
            report.table("Empty", "Never shown")
            report.table(name.upper(), "Heading")
            report.row(cell)
    a, b = (
        f"<!-- bench: {name} -->\n\n## {name.upper()}\n\n"
        f"| Heading |\n| --- |\n| {cell} |\n\n<!-- /bench -->"
        for name, cell in ("a2", "b3")
    )
    assert page.read_text() == f"Before\n{a}\nAfter\n"
    assert (tmp_path / "page-cases.md").read_text().endswith(f"the summary.\n\n{b}\n")


def test_the_sweep_finds_the_size_from_which_we_never_lose():
    sizes = [10, 100, 1000, 10_000]
    assert parity(sizes, [0.1, 1.5, 0.5, 2]) == pytest.approx(10**3.5)
    assert parity(sizes, [1, 2, 3, 4]) == 0
    assert parity(sizes, [2, 2, 2, 0.9]) == np.inf


@pytest.mark.peers
@pytest.mark.parametrize(
    "case",
    [
        GATHER,
        cases.std("tiny", (9, 40), (1,)),
        cases.gather("lanes", (9, 40), 1, 5, "float16"),
        cases.scatter("lanes", (9, 40), 1, 5, "amin"),
        cases.std("columns", (3, 9, 40), (1,)),
        cases.std("half", (9, 40), (0,), "float16"),
        cases.batch_norm("tiny", (4, 3, 5)),
        *(
            cases.scatter(str(r), (9, 40), 0, 5, r)
            for r in (None, "add", "multiply", "amax", "mean")
        ),
        cases.slices("gather", "gather_slices", (9, 4), 20),
        cases.slices("scatter", "scatter_slices", (9, 4), 20, "add"),
    ],
    ids=lambda case: case.name,
)
def test_peers_do_the_same_work(case):
    for library in ("torch", "jax", "onnx", "onnxruntime", "numba"):
        pytest.importorskip(library)
    from tests.benchmarks.numba_loops import with_numba
    from tests.benchmarks.peers import PEERS

    arguments = case.arguments()
    ours = case.run(arguments, device="cpu")
    for name, prepare in {**PEERS, "Numba": with_numba}.items():
        if call := prepare(case, arguments):
            theirs = np.array([np.asarray(part) for part in call()]).reshape(np.shape(ours))
            if (name, case.op) == ("PyTorch", "batch_norm_stats"):  # It stops at the variance.
                theirs[1] = 1 / np.sqrt(theirs[1] + 1e-5)
            np.testing.assert_allclose(theirs, ours, 2e-3, 1e-5, err_msg=name)
