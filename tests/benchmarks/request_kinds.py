"""Seven kinds of request, as a service gets them: NumPy in and out, and a new size each time.

Each function takes a generator of sizes, and PyTorch. It returns the requests, our way to serve
one, and the peers' ways by name. What outlives a request is converted outside the timing.
"""

import numpy as np

import aclnn_ops


class Draw:
    def __init__(self, count):
        self.rng, self.count = np.random.default_rng(0), count

    def sizes(self, median, most):
        """Log-normal: one request in a hundred is ten times the median."""
        drawn = self.rng.lognormal(np.log(median), 1.0, self.count)
        return drawn.round().clip(1, most).astype(int).tolist()

    def floats(self, *shape):
        return self.rng.random(shape, np.float32)

    def offsets(self, segments, longest):
        return np.append(0, self.rng.integers(1, longest, segments).cumsum())


def look_ups(draw, torch):
    table = draw.floats(30_000, 128)
    tensor = torch.from_numpy(table)
    requests = [(draw.rng.integers(0, len(table), n),) for n in draw.sizes(48, 4096)]
    return requests, lambda ids: aclnn_ops.gather_slices(table, ids), {
        "NumPy": lambda ids: table.take(ids, 0),
        "PyTorch": lambda ids: tensor.index_select(0, torch.from_numpy(ids)).numpy(),
    }  # fmt: skip


def bags(draw, torch):
    table = draw.floats(100_000, 64)
    tensor, bag = torch.from_numpy(table), torch.nn.functional.embedding_bag
    lists = [draw.offsets(n, 40) for n in draw.sizes(12, 512)]
    requests = [(draw.rng.integers(0, len(table), ends[-1]), ends) for ends in lists]

    def with_torch(ids, ends):
        ids, ends = torch.from_numpy(ids), torch.from_numpy(ends)
        return bag(ids, tensor, ends, mode="sum", include_last_offset=True).numpy()

    return requests, lambda ids, ends: aclnn_ops.segment_reduce(table, ends, index=ids), {
        "NumPy": lambda ids, ends: np.add.reduceat(table.take(ids, 0), ends[:-1]),
        "PyTorch": with_torch,
    }  # fmt: skip


def mean_pooling(draw, torch):
    tokens, bag = draw.floats(4096, 384), torch.nn.functional.embedding_bag
    lists = [draw.offsets(n, 50) for n in draw.sizes(4, 80)]
    requests = [(tokens[-ends[-1] :], ends) for ends in lists]
    positions = torch.arange(len(tokens))

    def with_numpy(x, ends):
        return np.add.reduceat(x, ends[:-1]) / np.diff(ends).astype(x.dtype)[:, None]

    def with_torch(x, ends):
        operands = positions[: len(x)], torch.from_numpy(x), torch.from_numpy(ends)
        return bag(*operands, mode="mean", include_last_offset=True).numpy()

    return requests, lambda x, ends: aclnn_ops.segment_reduce(x, ends, "mean"), {
        "NumPy": with_numpy,
        "PyTorch": with_torch,
    }  # fmt: skip


def statistics_then_normalize(draw, torch):
    frames = draw.floats(8192, 80)
    requests = [(frames[: n + 1],) for n in draw.sizes(150, 8000)]

    def ours(x):
        std, mean = aclnn_ops.std_mean_correction(x, 0, keepdim=True)
        return aclnn_ops.normalize(x, mean, std=std)

    def with_torch(x):
        x = torch.from_numpy(x)
        std, mean = torch.std_mean(x, 0)
        return ((x - mean) / std).numpy()

    return requests, ours, {
        "NumPy": lambda x: (x - x.mean(0)) / x.std(0, ddof=1),
        "PyTorch": with_torch,
    }  # fmt: skip


def chosen_logits(draw, torch):
    logits = draw.floats(1024, 8000)
    rows = np.arange(len(logits))[:, None]
    requests = [(logits[:n], draw.rng.integers(0, 8000, (n, 20))) for n in draw.sizes(25, 1024)]
    return requests, lambda x, ids: aclnn_ops.gather(x, ids, 1), {
        "NumPy": lambda x, ids: x[rows[: len(x)], ids],
        "PyTorch": lambda x, ids: torch.from_numpy(x).gather(1, torch.from_numpy(ids)).numpy(),
    }  # fmt: skip


def cache_writes(draw, torch):
    cache = np.zeros((8192, 8, 64), np.float16)
    tensor, keys = torch.from_numpy(cache), draw.floats(1024, 8, 64).astype(cache.dtype)
    requests = [(draw.rng.choice(len(cache), n, False), keys[:n]) for n in draw.sizes(16, 1024)]

    def ours(slots, rows):
        return aclnn_ops.scatter_slices(cache, 0, slots, rows, out=cache)

    def with_numpy(slots, rows):
        cache[slots] = rows
        return cache

    def with_torch(slots, rows):
        tensor.index_copy_(0, torch.from_numpy(slots), torch.from_numpy(rows))
        return cache

    return requests, ours, {"NumPy": with_numpy, "PyTorch": with_torch}


def row_adds(draw, torch):
    totals = np.zeros((20_000, 64), np.float32)
    tensor, steps = torch.from_numpy(totals), draw.floats(4096, 64)
    requests = [(draw.rng.integers(0, len(totals), n), steps[:n]) for n in draw.sizes(64, 4096)]

    def ours(ids, rows):
        return aclnn_ops.scatter_slices(totals, 0, ids, rows, "add", out=totals)

    def with_numpy(ids, rows):
        np.add.at(totals, ids, rows)
        return totals

    def with_torch(ids, rows):
        tensor.index_add_(0, torch.from_numpy(ids), torch.from_numpy(rows))
        return totals

    return requests, ours, {"NumPy": with_numpy, "PyTorch": with_torch}


# Each kind, and the elements that one of its requests visits.
KINDS = {
    look_ups: lambda ids: ids.size * 128,
    bags: lambda ids, ends: ids.size * 64,
    mean_pooling: lambda x, ends: x.size,
    statistics_then_normalize: lambda x: x.size,
    chosen_logits: lambda x, ids: ids.size,
    cache_writes: lambda slots, rows: rows.size,
    row_adds: lambda ids, rows: rows.size,
}
