"""`Device.counters` shows a request's launches, copies and waits."""

import pickle

import numpy as np

import aclnn_ops
from aclnn_ops import Stream, gather, scatter, to_device
from tests import simulator

X = np.float32([1, 2, 3])


def change(device, call):
    before = device.counters()
    call()
    changes = zip(before._fields, np.subtract(device.counters(), before), strict=True)
    return {name: count for name, count in changes if count}


def test_each_counter_follows_its_own_kind_of_work(sim):
    x, index, kept = to_device(X), to_device([2, 0]), []
    gather(x, index).numpy()
    assert change(sim, lambda: kept.append(gather(x, index))) == {"launches": 1}
    assert change(sim, kept[0].numpy) == {"waits": 1, "downloaded": 8}
    assert change(sim, kept[0].numpy) == {"downloaded": 8}
    assert change(sim, lambda: to_device(np.zeros(5000))) == {"allocations": 1, "uploaded": 40_000}
    assert change(sim, lambda: to_device(np.zeros(5000))) == {"uploaded": 40_000}


def test_a_numpy_call_on_cpu_is_one_launch_and_nothing_else():
    cpu = aclnn_ops.Device("cpu")
    assert change(cpu, lambda: gather(X, [1], device=cpu)) == {"launches": 1}
    assert pickle.loads(pickle.dumps(cpu.counters())) == cpu.counters()


def test_a_replay_is_one_launch(device):
    x = to_device(X)
    with aclnn_ops.Graph() as graph:
        for _ in range(5):
            aclnn_ops.normalize(x, 0, 1, out=x)
    assert change(device, graph.replay) == {"launches": 1}


def test_zeros_and_replays_copy_nothing_from_the_host(sim):
    cache, slots, before = to_device(X), to_device([1]), simulator.usage().hostCopies
    with aclnn_ops.Graph() as graph:
        scatter(cache, 0, slots, aclnn_ops.zeros(1, np.float32), out=cache)
    graph.replay()
    odd = aclnn_ops.zeros(7, np.int8)
    assert simulator.usage().hostCopies == before
    assert (cache.numpy().tolist(), odd.numpy().tolist()) == ([1, 0, 3], [0] * 7)


def test_with_two_streams_a_step_is_read_while_the_next_runs(sim):
    total, slot, streams, previous = to_device([0]), to_device([0]), (Stream(), Stream()), None
    for step in range(4):
        with streams[step % 2] as stream:
            simulator.delay(stream, 100)
            result = gather(scatter(total, 0, slot, 1, "add", out=total), slot)
            running = stream.record()
        if previous is not None:
            assert previous.numpy() == step
            assert not running.done
        previous = result
