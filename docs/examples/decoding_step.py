"""One decoding step over a paged float16 cache: captured once, and replayed for each token.

    python docs/examples/decoding_step.py [DEVICE]

Tables stand in for the model, whose own operators would come from `load_operator`, as top-k does
here, or from pyACL.
"""

import sys

import numpy as np

import aclnn_ops as ao

LAYERS, PAGES, PAGE_SIZE, WIDTH, VOCABULARY, BEAMS, TOP = 3, 8, 4, 32, 50, 4, 5
PADDING = -1  # A beam that is not in use.


def top_k_in_numpy(
    self: np.ndarray,
    k: int,
    dim: int,
    largest: bool,
    sorted: bool,
    valuesOut: np.ndarray,
    indicesOut: np.ndarray,
) -> None:
    """The parameters have CANN's names, which tell the outputs where there is no header."""
    indicesOut[...] = np.argsort(-self if largest else self, dim, kind="stable").take(range(k), dim)
    valuesOut[...] = np.take_along_axis(self, indicesOut, dim)


top_k = ao.load_operator("aclnnTopk", fallback=top_k_in_numpy)


class Decoder:
    def __init__(self, projections: np.ndarray, logits: np.ndarray, device: str) -> None:
        with ao.Device(device):
            self.projections, self.logits = ao.to_device(projections), ao.to_device(logits)
            self.cache = ao.zeros((LAYERS, PAGES, PAGE_SIZE, WIDTH), np.float16)
            # The graph's fixed input, so that one copy refills it: five numbers for each beam.
            self.inputs = ao.full((5, BEAMS), PADDING, np.int32)
        with ao.Graph(device) as self.graph:
            self.sampled = self.step(*self.inputs)

    def step(
        self,
        parent_pages: ao.DeviceArray,
        own_pages: ao.DeviceArray,
        tokens: ao.DeviceArray,
        slots: ao.DeviceArray,
        draws: ao.DeviceArray,
    ) -> tuple[ao.DeviceArray, ao.DeviceArray]:
        for pages, projection in zip(self.cache, self.projections, strict=True):  # Views.
            # Each beam takes over its parent's open page...
            inherited = ao.gather_slices(pages, parent_pages, negative="skip")
            ao.scatter_slices(pages, 0, own_pages, inherited, negative="skip", out=pages)
            # ...and appends its new token there.
            entries = ao.gather_slices(projection, tokens, negative="skip").astype(np.float16)
            rows = pages.reshape(-1, WIDTH)
            ao.scatter_slices(rows, 0, slots, entries, negative="skip", out=rows)
        logits = ao.gather_slices(self.logits, tokens, negative="skip")
        best, candidates = ao.empty((BEAMS, TOP), np.float32), ao.empty((BEAMS, TOP), np.int64)
        top_k(logits, TOP, -1, True, True, best, candidates)
        # The host has drawn which of its best tokens each beam takes.
        sampled = ao.gather(candidates, draws[:, None], 1, negative="skip", fill_value=PADDING)
        scores = ao.gather(best, draws[:, None], 1, negative="skip", fill_value=-np.inf)
        return sampled[:, 0], scores[:, 0]

    def enqueue(self, inputs: np.ndarray) -> tuple[ao.DeviceArray, ao.DeviceArray]:
        """Return the sampled tokens and their logits. On an NPU, only reading them waits."""
        ao.to_device(inputs, out=self.inputs)
        self.graph.replay()
        return self.sampled


def random_model(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    shapes = (LAYERS, VOCABULARY, WIDTH), (VOCABULARY, VOCABULARY)
    return rng.normal(size=shapes[0]).astype("f4"), rng.normal(size=shapes[1]).astype("f4")


def random_inputs(rng: np.random.Generator, position: int) -> np.ndarray:
    own_pages = np.arange(BEAMS) + position // PAGE_SIZE * BEAMS
    parent_pages = rng.choice(own_pages[:-1], BEAMS)
    slots = own_pages * PAGE_SIZE + position % PAGE_SIZE
    tokens, draws = rng.integers(0, VOCABULARY, BEAMS), rng.integers(0, TOP, BEAMS)
    inputs = np.int32([parent_pages, own_pages, tokens, slots, draws])
    inputs[:, -1] = PADDING
    return inputs


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    decoder = Decoder(*random_model(rng), sys.argv[1] if sys.argv[1:] else "sim")
    for position in range(6):
        tokens, scores = decoder.enqueue(random_inputs(rng, position))
        print(position, tokens.numpy(), scores.numpy())
