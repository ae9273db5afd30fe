"""Segments of padded batches, of int8 tables, and of rows that are not consecutive."""

import functools
import itertools

import numpy as np

import aclnn_ops
from aclnn_ops import _reference
from tests.benchmarks.race import Race, label
from tests.benchmarks.section import at_least

BATCHES = [(8, 24, 384), (32, 64, 384), (256, 50, 64), (64, 128, 768), (32, 512, 1024)]
# A shape in memory, and the mean length of a segment along its last axis.
STRIDED = [
    ((12, 9, 8760), 365),
    ((2000, 500), 20),
    ((50_000, 24), 4),
    ((64, 20_000), 5),
    ((8, 200_000), 100),
]
STRIDED_WORK = [
    *(("last axis", work) for work in ("sum", "amax", "weighted")),
    *(("Fortran", work) for work in ("sum", "weighted", "indexed")),
]


def mask_peers(x, lengths):
    import torch

    mask = (np.arange(x.shape[1]) < lengths[:, None]).astype(np.float32)
    shares = (mask / lengths[:, None].astype(np.float32))[:, None]
    tensors = torch.from_numpy(shares), torch.from_numpy(x)
    return {"PyTorch": lambda: torch.bmm(*tensors)[:, 0], "NumPy": lambda: (shares @ x)[:, 0]}


def padded(run):
    about = (
        "The mean of a float32 batch that is half full. The peers take a matrix product with a "
        "mask that was divided by the lengths beforehand."
    )
    race, rng = Race("Padded batches", about), np.random.default_rng(0)
    for shape in BATCHES:
        if run.wants(name := f"padded {label(shape)}"):
            x = rng.standard_normal(shape, np.float32)
            lengths = rng.permutation(np.linspace(1, shape[1], shape[0]).astype(np.int64))
            options = {"reduce": "mean", "lengths": lengths}
            ours = functools.partial(aclnn_ops.segment_reduce, x, **options)
            _reference.check(ours(), _reference.segment_reduce(x, **options))
            race.run(name, ours, mask_peers(x, lengths) if run.peers else {})
    yield from race.mean("The mean of a padded batch", 1.3)
    yield from race.worst("The mean of a padded batch", 1.3)


def int8_bags(run):
    about = (
        "Sums of bags of 40 rows from an int8 table of 256 MiB, beside our own from the same "
        "table in float32. The name has the width of a row."
    )
    race, rng = Race("Bags of int8", about), np.random.default_rng(0)
    widths = [width for width in (64, 128, 256, 1024) if run.wants(f"int8 bags {width}")]
    if not widths:
        return
    values = rng.integers(0, 2**63, 2**25).view(np.int8)
    floats = values.astype(np.float32)
    for width in widths:
        table, wide = values.reshape(-1, width), floats.reshape(-1, width)
        # Each call takes other rows, so that neither table's stay in cache.
        indices = rng.integers(0, len(table), (16, 2**24 // width // 40, 40))
        turns = itertools.cycle(indices)

        def bags(x, turns=turns):
            return aclnn_ops.segment_reduce(x, index=next(turns))

        assert np.array_equal(bags(table)[:99], wide[indices[0, :99]].sum(1))
        peers = {"Ours, float32": functools.partial(bags, wide)}
        race.run(f"int8 bags {width}", functools.partial(bags, table), peers)
    yield from race.mean("Bags of int8 over float32", 2)
    yield from race.worst("Bags of int8 over float32", 2)


def _offsets(size, length):
    """Return segments of about `length` rows. None is empty, which `reduceat` cannot do."""
    ends = np.random.default_rng(0).integers(
        length // 2 + 1, length * 3 // 2 + 1, 2 * size // length + 1
    )
    ends = ends.cumsum()
    return np.concatenate([[0], ends[ends < size], [size]])


def runs(run):
    about = "Sums of a 1-D float32 array, named by its size and the mean length of a segment."
    race, rng, large = Race("Segments of a 1-D array", about), np.random.default_rng(0), []
    for size, length in itertools.product((1 << 16, 1 << 20, 1 << 24), (100, 500, 2000, 20_000)):
        if run.wants(name := f"runs {size:,}, {length}"):
            x, offsets = rng.standard_normal(size, np.float32), _offsets(size, length)
            ours = functools.partial(aclnn_ops.segment_reduce, x, offsets)
            _reference.check(ours()[:500], _reference.segment_reduce(x, offsets[:501]))
            reduceat = functools.partial(np.add.reduceat, x, offsets[:-1])
            speedup = race.run(name, ours, {"NumPy": reduceat})["NumPy"]
            large += [speedup] * (size >= 10**6)
    yield from race.worst("Segments of a 1-D array", 1)
    if large:
        yield at_least("Segments of a 1-D array of a million or more, worst case", 2, min(large))


def _race_strided(race, name, x, dim, length, work):
    size, rng = x.shape[dim], np.random.default_rng(0)
    offsets, reduce = _offsets(size, length), "amax" if work == "amax" else "add"
    options = {
        "weighted": {"weights": rng.random(size, np.float32)},
        "indexed": {"index": rng.integers(0, size, size)},
    }.get(work, {})
    ours = functools.partial(aclnn_ops.segment_reduce, x, offsets, reduce, dim=dim, **options)
    _reference.check(ours(), _reference.segment_reduce(x, offsets, reduce, dim=dim, **options))
    rows_first = aclnn_ops.from_dlpack(np.moveaxis(x, dim, 0))

    def after_a_copy():
        return aclnn_ops.segment_reduce(aclnn_ops.to_device(rows_first), offsets, reduce, **options)

    peers = {"Copying first": after_a_copy}
    if not options:
        ufunc = np.maximum if work == "amax" else np.add
        peers["NumPy"] = functools.partial(ufunc.reduceat, x, offsets[:-1], dim)
    race.run(name, ours, peers)


def strided_rows(run):
    about = (
        "float32 segments along the last axis, or along the first in Fortran order, named by the "
        "shape in memory and the mean length of a segment. The peers are `reduceat`, where it "
        "applies, and our own call after our own copy of the rows into C order."
    )
    race, rng = Race("Segments of rows that are not consecutive", about), np.random.default_rng(0)
    for (shape, length), (order, work) in itertools.product(STRIDED, STRIDED_WORK):
        if run.wants(name := f"{order} {label(shape)}, {work} {length}"):
            x = rng.standard_normal(shape, np.float32)
            x, dim = (x.T, 0) if order == "Fortran" else (x, -1)
            _race_strided(race, name, x, dim, length, work)
    yield from race.worst("Segments of rows that are not consecutive", 1)
