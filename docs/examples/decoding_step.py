"""One decoding step over a paged float16 cache: captured once, and replayed for each token.

    python docs/examples/decoding_step.py [DEVICE]

Tables stand in for the model, whose own operators would come from `load_operator` or pyACL.
"""

import sys

import numpy as np

import aclnn_ops as ao

LAYERS, PAGES, PAGE_SIZE, WIDTH, VOCABULARY, BEAMS = 3, 8, 4, 32, 50, 4
PADDING = -1  # A beam that is not in use.


class Decoder:
    def __init__(self, projections: np.ndarray, logits: np.ndarray, device: str) -> None:
        with ao.Device(device):
            self.projections, self.logits = ao.to_device(projections), ao.to_device(logits)
            self.cache = ao.zeros((LAYERS, PAGES, PAGE_SIZE, WIDTH), np.float16)
            # The graph's fixed input, so that one copy refills it: five numbers for each beam.
            self.inputs = ao.full((5, BEAMS), PADDING, np.int32)
        with ao.Graph(device) as self.graph:
            self.chosen_logits = self.step(*self.inputs)

    def step(
        self,
        parent_pages: ao.DeviceArray,
        own_pages: ao.DeviceArray,
        tokens: ao.DeviceArray,
        slots: ao.DeviceArray,
        chosen: ao.DeviceArray,
    ) -> ao.DeviceArray:
        for pages, projection in zip(self.cache, self.projections, strict=True):  # Views.
            # Each beam takes over its parent's open page...
            inherited = ao.gather_slices(pages, parent_pages, negative="skip")
            ao.scatter_slices(pages, 0, own_pages, inherited, negative="skip", out=pages)
            # ...and appends its new token there.
            entries = ao.gather_slices(projection, tokens, negative="skip").astype(np.float16)
            rows = pages.reshape(-1, WIDTH)
            ao.scatter_slices(rows, 0, slots, entries, negative="skip", out=rows)
        logits = ao.gather_slices(self.logits, tokens, negative="skip")
        return ao.gather(logits, chosen.reshape(-1, 1), 1, negative="skip", fill_value=-np.inf)

    def enqueue(self, inputs: np.ndarray) -> ao.DeviceArray:
        """Return the chosen tokens' logits. Nothing waits until they are read."""
        ao.to_device(inputs, out=self.inputs)
        self.graph.replay()
        return self.chosen_logits


def random_model(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    shapes = (LAYERS, VOCABULARY, WIDTH), (VOCABULARY, VOCABULARY)
    return rng.normal(size=shapes[0]).astype("f4"), rng.normal(size=shapes[1]).astype("f4")


def random_inputs(rng: np.random.Generator, position: int) -> np.ndarray:
    own_pages = np.arange(BEAMS) + position // PAGE_SIZE * BEAMS
    parent_pages = rng.choice(own_pages[:-1], BEAMS)
    slots = own_pages * PAGE_SIZE + position % PAGE_SIZE
    tokens, chosen = rng.integers(0, VOCABULARY, (2, BEAMS))
    inputs = np.int32([parent_pages, own_pages, tokens, slots, chosen])
    inputs[:, -1] = PADDING
    return inputs


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    decoder = Decoder(*random_model(rng), sys.argv[1] if sys.argv[1:] else "sim")
    for position in range(6):
        print(position, decoder.enqueue(random_inputs(rng, position)).numpy().ravel())
