"""Row look-ups and sums of bags at the sizes where a call's fixed cost gives way to its work."""

import functools
import itertools

import numpy as np

import aclnn_ops
from tests.benchmarks.race import Race, label

TABLES = [(2_000, 128), (100_000, 16), (100_000, 64), (30_000, 768)]
SIZES = (1 << 16, 1 << 18, 1 << 20, 1 << 22)
BAG = 20


def look_up(table, elements, torch):
    """Return our call and the peers' calls by name. `torch` is None to leave PyTorch out."""
    ids = np.random.default_rng(0).integers(0, len(table), -(-elements // table.shape[1]))
    peers = {"NumPy": lambda: table.take(ids, 0)}
    if torch:
        tensor = torch.from_numpy(table)
        peers["PyTorch"] = lambda: tensor.index_select(0, torch.from_numpy(ids)).numpy()
    return functools.partial(aclnn_ops.gather_slices, table, ids), peers


def sum_bags(table, elements, torch):
    """Return calls as `look_up` does."""
    ids = np.random.default_rng(0).integers(0, len(table), -(-elements // table.shape[1]))
    ends, peers = np.append(np.arange(0, len(ids), BAG), len(ids)), {}
    if torch:
        tensor, bag = torch.from_numpy(table), torch.nn.functional.embedding_bag

        def with_torch():
            operands = torch.from_numpy(ids), tensor, torch.from_numpy(ends)
            return bag(*operands, mode="sum", include_last_offset=True).numpy()

        peers["PyTorch"] = with_torch
    peers["NumPy"] = lambda: np.add.reduceat(table.take(ids, 0), ends[:-1])
    return functools.partial(aclnn_ops.segment_reduce, table, ends, index=ids), peers


def speed(run):
    if not run.peers:
        return
    import torch

    about = (
        f"`gather_slices`, and sums of bags of {BAG} rows, from NumPy to NumPy. A name has the "
        "float32 table's shape and the number of elements that are read."
    )
    race = Race("Look-ups and bags by size", about)
    kinds = {"look-up": look_up, "bags": sum_bags}
    for (kind, prepare), shape in itertools.product(kinds.items(), TABLES):
        table = np.random.default_rng(0).random(shape, np.float32)
        for size in SIZES:
            if run.wants(name := f"{kind} {label(shape)}, {size:,}"):
                ours, peers = prepare(table, size, torch)
                np.testing.assert_allclose(ours(), peers["PyTorch"](), 1e-5, strict=True)
                race.run(name, ours, peers)
    yield from race.worst("Look-ups and bags from 65,000 elements", 0.9)
