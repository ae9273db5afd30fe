"""Our results beside PyTorch's. `make test-peers` runs this."""

import numpy as np
import pytest

import aclnn_ops

pytestmark = [pytest.mark.peers, pytest.mark.once_per_device]

TOLERANCES = {"float32": 1e-5, "float16": 2e-3}


@pytest.fixture
def torch():
    """Imported late, so that `make test` collects this file without PyTorch."""
    import torch

    return torch


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_close(ours, theirs):
    theirs = theirs.numpy()
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    tolerance = TOLERANCES.get(ours.dtype.name, 0)
    np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=10 * tolerance)


@pytest.mark.parametrize("width", [1, 16, 100, 600])
@pytest.mark.parametrize("mode", ["sum", "weighted", "mean", "max"])
def test_embedding_bag(target, torch, rng, mode, width):
    offsets = np.cumsum([0, 0, *rng.integers(0, 100, 30), 500, 0])
    x, index = rng.standard_normal((50, width), np.float32), rng.integers(0, 50, offsets[-1])
    weights = rng.random(len(index), np.float32) if mode == "weighted" else None
    mode = mode.replace("weighted", "sum")
    theirs = torch.nn.functional.embedding_bag(
        *map(torch.from_numpy, (index, x, offsets)),
        mode=mode,
        per_sample_weights=None if weights is None else torch.from_numpy(weights),
        include_last_offset=True,
    )
    assert_close(aclnn_ops.segment_reduce(x, offsets, mode, index=index, weights=weights), theirs)


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_embedding_bag_with_padding(target, torch, rng, mode):
    x, index = rng.standard_normal((5, 24), np.float32), rng.integers(-1, 4, (200, 3))
    index[7] = -1
    bags, table = torch.from_numpy(index % 5), torch.from_numpy(x)
    theirs = torch.nn.functional.embedding_bag(bags, table, mode=mode, padding_idx=4)
    assert_close(aclnn_ops.segment_reduce(x, None, mode, index=index, negative="skip"), theirs)


@pytest.mark.parametrize("reduce", ["sum", "mean", "amax", "amin"])
def test_segments_as_a_scatter_reduce(target, torch, rng, reduce):
    lengths = rng.integers(0, 20, 40)
    x = rng.standard_normal((lengths.sum(), 3, 5), np.float32)
    owners = torch.from_numpy(np.repeat(np.arange(40), lengths))[:, None, None].expand(x.shape)
    theirs = torch.full((40, 3, 5), -2.0).scatter_reduce(
        0, owners, torch.from_numpy(x), reduce, include_self=False
    )
    assert_close(
        aclnn_ops.segment_reduce(x, np.cumsum([0, *lengths]), reduce, fill_value=-2), theirs
    )


@pytest.mark.parametrize("include_self", [True, False])
@pytest.mark.parametrize("dim", [0, 1, -1])
@pytest.mark.parametrize(
    ("reduce", "dtype"),
    [
        *((reduce, "float32") for reduce in ("sum", "prod", "mean", "amax", "amin")),
        *((reduce, "int32") for reduce in ("sum", "prod", "amax")),
        ("amin", "float16"),
    ],
)
def test_scatter_reduce(target, torch, rng, reduce, dtype, dim, include_self):
    data, updates = ((rng.standard_normal((9, 12, 20)) * 3).astype(dtype) for _ in range(2))
    index = rng.integers(0, 7, (8, 12, 17))
    theirs = torch.from_numpy(data).scatter_reduce(
        dim, torch.from_numpy(index), torch.from_numpy(updates), reduce, include_self=include_self
    )
    ours = aclnn_ops.scatter(data, dim, index, updates, reduce, include_self=include_self)
    assert_close(ours, theirs)


@pytest.mark.parametrize("dim", [0, 1, -1])
@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "int64", "bool"])
def test_gather(target, torch, rng, dtype, dim):
    x = (rng.standard_normal((9, 12, 20)) * 30).round().astype(dtype)
    index = rng.integers(0, 9, (8, 12, 17))
    theirs = torch.gather(torch.from_numpy(x), dim, torch.from_numpy(index))
    np.testing.assert_array_equal(aclnn_ops.gather(x, index, dim), theirs.numpy(), strict=True)


@pytest.mark.parametrize("correction", [0, 1, 2])
@pytest.mark.parametrize(
    ("dim", "keepdim"), [(None, False), (0, True), (-1, False), ((0, 2), True)]
)
@pytest.mark.parametrize("dtype", TOLERANCES)
def test_std_mean(target, torch, rng, dtype, dim, keepdim, correction):
    x = rng.normal(5, 2, (9, 12, 70)).astype(dtype)
    theirs = torch.std_mean(torch.from_numpy(x), dim, correction=correction, keepdim=keepdim)
    for pair in zip(
        aclnn_ops.std_mean_correction(x, dim, correction, keepdim), theirs, strict=True
    ):
        assert_close(*pair)


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_std_mean_of_each_segment(target, torch, rng, dtype):
    lengths = [*rng.integers(2, 100, 20).tolist(), 700]
    x = rng.normal(5, 2, (sum(lengths), 20)).astype(dtype)
    theirs = zip(
        *(torch.std_mean(rows, 0) for rows in torch.from_numpy(x).split(lengths)), strict=True
    )
    for ours, rows in zip(
        aclnn_ops.segment_std_mean(x, np.cumsum([0, *lengths])), theirs, strict=True
    ):
        assert_close(ours, torch.stack(rows))
