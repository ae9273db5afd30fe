"""The manual's decoding step stays on the device, and equals NumPy."""

import runpy
from types import SimpleNamespace

import numpy as np
import pytest

import aclnn_ops
from tests import simulator
from tests.processes import ROOT, run

PATH = ROOT / "docs/examples/decoding_step.py"
example = SimpleNamespace(**runpy.run_path(str(PATH)))


def step_in_numpy(cache, projections, logits, inputs):
    in_use = inputs[0] != example.PADDING
    parent_pages, own_pages, tokens, slots, chosen = inputs[:, in_use]
    cache[:, own_pages] = cache[:, parent_pages]
    cache.reshape(example.LAYERS, -1, example.WIDTH)[:, slots] = projections[:, tokens]
    result = np.full((example.BEAMS, 1), -np.inf, np.float32)
    result[in_use, 0] = logits[tokens, chosen]
    return result


@pytest.mark.parametrize("device", ["sim", "cpu"])
def test_the_steps_equal_numpy_and_neither_wait_nor_copy_to_the_host(device):
    rng = np.random.default_rng(0)
    model = example.random_model(rng)
    decoder, steps = example.Decoder(*model, device), 7
    cache = decoder.cache.numpy()
    copies, waits = simulator.usage(device).hostCopies, simulator.waits(device)
    simulator.take_counters()
    for position in range(steps):
        inputs = example.random_inputs(rng, position)
        result, expected = decoder.enqueue(inputs), step_in_numpy(cache, *model, inputs)
    if device == "sim":
        assert simulator.usage().hostCopies == copies + steps  # The refills.
        assert simulator.take_counters().launches == 0  # sim runs nothing until somebody asks.
    assert simulator.waits(device) == waits
    np.testing.assert_array_equal(result.numpy(), expected)
    np.testing.assert_array_equal(decoder.cache.numpy(), cache)

    inputs[2, 0] = example.VOCABULARY  # A bad token raises, and no entry is written for it.
    with pytest.raises(aclnn_ops.BadIndexError):
        decoder.enqueue(inputs).numpy()
    with pytest.raises(aclnn_ops.BadIndexError):
        decoder.cache.numpy()
    inputs = example.random_inputs(rng, steps)
    cache = decoder.cache.numpy()
    np.testing.assert_array_equal(
        decoder.enqueue(inputs).numpy(), step_in_numpy(cache, *model, inputs)
    )
    np.testing.assert_array_equal(decoder.cache.numpy(), cache)


def test_it_runs_as_a_script():
    result = run(str(PATH), PYTHONPATH=ROOT)
    assert (result.returncode, result.stderr, result.stdout.count("-inf")) == (0, "", 6)
