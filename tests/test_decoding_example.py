"""The manual's decoding step stays on the device, and equals NumPy."""

import runpy
from types import SimpleNamespace

import numpy as np
import pytest

import aclnn_ops
from tests import simulator
from tests.processes import ROOT, run, run_script
from tests.runtime import installs

PATH = ROOT / "docs/examples/decoding_step.py"
example = SimpleNamespace(**runpy.run_path(str(PATH)))


def step_in_numpy(cache, projections, logits, inputs):
    in_use = inputs[0] != example.PADDING
    parent_pages, own_pages, tokens, slots, draws = inputs[:, in_use]
    cache[:, own_pages] = cache[:, parent_pages]
    cache.reshape(example.LAYERS, -1, example.WIDTH)[:, slots] = projections[:, tokens]
    sampled, scores = np.full(example.BEAMS, example.PADDING), np.full(example.BEAMS, -np.inf)
    sampled[in_use] = logits[tokens].argsort()[np.arange(tokens.size), -1 - draws]
    scores[in_use] = logits[tokens, sampled[in_use]]
    return sampled, scores


def assert_equal(results, expected):
    np.testing.assert_array_equal([result.numpy() for result in results], expected)


@pytest.mark.parametrize("device", ["sim", "cpu"])
def test_the_steps_equal_numpy(device):
    rng = np.random.default_rng(0)
    model = example.random_model(rng)
    decoder, steps = example.Decoder(*model, device), 7
    cache = decoder.cache.numpy()
    copies, waits = simulator.usage(device).hostCopies, simulator.waits(device)
    for position in range(steps):
        inputs = example.random_inputs(rng, position)
        result, expected = decoder.enqueue(inputs), step_in_numpy(cache, *model, inputs)
    if device == "npu":  # Elsewhere, top-k is NumPy's.
        assert simulator.usage(device).hostCopies == copies + steps  # The refills.
        assert simulator.waits(device) == waits
    assert_equal(result, expected)
    np.testing.assert_array_equal(decoder.cache.numpy(), cache)

    inputs[2, 0] = example.VOCABULARY  # A bad token raises, and no entry is written for it.
    for result in decoder.enqueue(inputs):
        with pytest.raises(aclnn_ops.BadIndexError, match=f"index {example.VOCABULARY} at"):
            result.numpy()
    with pytest.raises(aclnn_ops.BadIndexError):
        decoder.cache.numpy()
    inputs = example.random_inputs(rng, steps)
    cache = decoder.cache.numpy()
    assert_equal(decoder.enqueue(inputs), step_in_numpy(cache, *model, inputs))
    np.testing.assert_array_equal(decoder.cache.numpy(), cache)


@pytest.mark.parametrize("install", [installs.cann_8_1, installs.cann_8_5, installs.our_kernels])
def test_on_a_fake_install_the_steps_neither_wait_nor_copy_to_the_host(tmp_path, install):
    script = """
        from tests import test_decoding_example

        test_decoding_example.test_the_steps_equal_numpy("npu")
    """
    run_script(script, **install(tmp_path))


def test_it_runs_as_a_script():
    result = run(str(PATH), PYTHONPATH=ROOT)
    assert (result.returncode, result.stderr, result.stdout.count("-inf")) == (0, "", 6)
