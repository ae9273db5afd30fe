"""Segments of padded batches, of int8 tables, and of rows that are single elements."""

import functools

import numpy as np

import aclnn_ops
from aclnn_ops import _reference
from tests.benchmarks.race import Race, label
from tests.benchmarks.section import at_least

BATCHES = [(8, 24, 384), (32, 64, 384), (256, 50, 64), (64, 128, 768), (32, 512, 1024)]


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
        turns = iter(range(2**62))

        def bags(x, indices=indices, turns=turns):
            return aclnn_ops.segment_reduce(x, index=indices[next(turns) % len(indices)])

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


def _reduceat(race, name, x, dim, length, reduce, **peers):
    offsets, ufunc = _offsets(x.shape[dim], length), {"add": np.add, "amax": np.maximum}[reduce]
    ours = functools.partial(aclnn_ops.segment_reduce, x, offsets, reduce, dim=dim)
    _reference.check(ours(), _reference.segment_reduce(x, offsets, reduce, dim=dim))
    calls = {"NumPy": functools.partial(ufunc.reduceat, x, offsets[:-1], dim)}
    calls |= {peer: functools.partial(call, offsets, reduce) for peer, call in peers.items()}
    return race.run(name, ours, calls)


def runs(run):
    about = (
        "float32 segments whose rows are consecutive elements, named with their mean length, "
        "beside `reduceat`. With several axes, the other peer is our own call after a copy that "
        "puts the rows first."
    )
    race, rng, large = Race("Runs", about), np.random.default_rng(0), []
    for size in (1 << 16, 1 << 20, 1 << 24):
        for length in (100, 500, 2000):
            if run.wants(name := f"runs {size}, add {length}"):
                x = rng.standard_normal(size, np.float32)
                speedup = _reduceat(race, name, x, 0, length, "add")["NumPy"]
                large += [speedup] * (size >= 10**6)
    cases = [((12, 9, 8760), 365), ((2000, 500), 20), ((50_000, 24), 4), ((8, 500_000), 100)]
    for shape, length in cases:
        for order, reduce in (("last axis", "add"), ("last axis", "amax"), ("Fortran", "add")):
            if not run.wants(name := f"runs {label(shape)}, {order}, {reduce} {length}"):
                continue
            x = rng.standard_normal(shape, np.float32)
            x, dim = (x.T, 0) if order == "Fortran" else (x, -1)
            rows_first = aclnn_ops.from_dlpack(np.moveaxis(x, dim, 0))

            def after_a_copy(offsets, reduce, view=rows_first):
                return aclnn_ops.segment_reduce(aclnn_ops.to_device(view), offsets, reduce)

            _reduceat(race, name, x, dim, length, reduce, Copying=after_a_copy)
    yield from race.worst("Runs", 1)
    if large:
        yield at_least("Runs of a million elements or more, worst case", 2, min(large))
