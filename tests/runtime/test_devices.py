"""Which device a call uses."""

import asyncio
import contextlib
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import aclnn_ops
from tests.processes import run_script


def test_a_device_is_one_object_with_a_name():
    device = aclnn_ops.Device("sim")
    assert device is aclnn_ops.Device("sim:0") is pickle.loads(pickle.dumps(device))
    assert (str(device), repr(device)) == ("sim:0", "Device('sim:0')")
    assert device == "sim"
    assert device not in ("sim:1", aclnn_ops.Device("sim:1"), 0)
    assert aclnn_ops.devices()[-3:] == ["cpu", "sim:0", "sim:1"]


@pytest.mark.parametrize("name", ["gpu", "cpu:1", "sim:-1", "sim:", "SIM", ""])
def test_a_bad_name_is_refused(name):
    with pytest.raises(ValueError, match="must be 'cpu', 'npu', 'sim'"):
        aclnn_ops.Device(name)


def test_the_order_of_precedence():
    script = """
        def used(**options):
            return str(aclnn_ops.to_device([1], **options).device)
        assert used() == "sim:1"
        aclnn_ops.set_default_device("cpu")
        assert used() == "cpu"
        with aclnn_ops.Device("sim"):
            assert used() == "sim:0"
            with aclnn_ops.Stream("sim:1"):
                assert (used(), used(device="cpu")) == ("sim:1", "cpu")
            assert used(stream=aclnn_ops.Stream("cpu")) == "cpu"
        with pytest.raises(ValueError, match="device is cpu, but the stream is on sim:0"):
            used(device="cpu", stream=aclnn_ops.Stream("sim"))
        aclnn_ops.set_default_device(None)
        assert used() == "sim:1"
    """
    run_script(script, ACLNN_OPS_DEVICE="sim:1")


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("ACLNN_OPS_DEVICE", "gpu"),
        ("ACLNN_OPS_ISA", "mmx"),
        ("ACLNN_OPS_NUM_THREADS", "many"),
        ("ACLNN_OPS_NUM_THREADS", "0"),
    ],
)
def test_a_bad_variable_is_named(variable, value):
    script = f"""
        with pytest.raises(ValueError, match="{variable} is"):
            aclnn_ops.gather([1], [0])
    """
    run_script(script, **{variable: value})


def test_the_thread_count_comes_from_the_environment():
    assert run_script("print(aclnn_ops.get_num_threads())", ACLNN_OPS_NUM_THREADS=5) == "5"


def test_a_with_block_is_local_to_its_thread_and_its_task():
    async def task(name):
        with aclnn_ops.Device(name):
            await asyncio.sleep(0)
            return aclnn_ops.current_device()

    async def both():
        return await asyncio.gather(task("sim:0"), task("sim:1"))

    outside = aclnn_ops.current_device()
    assert asyncio.run(both()) == ["sim:0", "sim:1"]
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()  # Starts the thread outside the block.
        with aclnn_ops.Device("sim:1"):
            assert pool.submit(aclnn_ops.current_device).result() is outside


def test_importing_and_listing_open_nothing():
    script = """
        from aclnn_ops._runtime import registry
        assert not {"cffi", "asyncio", "ml_dtypes"} & sys.modules.keys()
        with open("/proc/self/maps") as maps:
            assert "libaclnn_ops" not in maps.read()
        assert "cpu" in aclnn_ops.devices()
        assert not registry.libraries and len(os.listdir("/proc/self/task")) == 1
    """
    run_script(script, OPENBLAS_NUM_THREADS=1)


@pytest.mark.parametrize("kind", [aclnn_ops.AclError, aclnn_ops.OutOfMemoryError])
def test_errors_pickle(kind):
    error = pickle.loads(pickle.dumps(kind(207001, "NAME", "aclrtMalloc", "why")))
    assert (type(error), error.code, str(error)) == (
        kind,
        207001,
        "aclrtMalloc failed with 207001 (NAME): why",
    )


def test_bfloat16_needs_no_import_of_the_callers():
    assert run_script("print(aclnn_ops.zeros(1, 'bfloat16').numpy().dtype)") == "bfloat16"


@pytest.mark.parametrize("paused_on", ["cpu", "sim:0"])
def test_blocks_may_end_out_of_order(paused_on):
    def batches():
        with aclnn_ops.Device(paused_on):
            yield

    outside, paused = aclnn_ops.current_device(), batches()
    next(paused)
    with aclnn_ops.Device("sim:1"):
        with aclnn_ops.Device("sim:0"):
            paused.close()
            assert aclnn_ops.current_device() == "sim:0"
        assert aclnn_ops.current_device() == "sim:1"
    assert aclnn_ops.current_device() is outside


def test_a_block_may_be_ended_by_another_thread():
    def batches():
        with aclnn_ops.Device("sim:1"):
            yield

    paused = batches()
    next(paused)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(paused.close).result()
    assert aclnn_ops.current_device() != "sim:1"


def test_a_block_may_be_entered_by_hand_and_outlived_by_its_task():
    async def main():
        async def ask():
            return aclnn_ops.current_device()

        with aclnn_ops.Device("sim:1"):
            task = asyncio.create_task(ask())
        return await task

    assert asyncio.run(main()) == "sim:1"
    device = aclnn_ops.Device("sim:1")
    device.__enter__()
    assert aclnn_ops.current_device() is device
    device.__exit__(None, None, None)
    assert aclnn_ops.current_device() is not device


def test_a_chain_of_tasks_does_not_keep_the_streams_of_its_ancestors():
    streams = []

    async def tick(left, done):
        with aclnn_ops.Stream("cpu") as stream:
            streams.append(weakref.ref(stream))
            if left:
                tick.latest = asyncio.create_task(tick(left - 1, done))
            else:
                gc.collect(1)
                done.set_result(sum(ref() is not None for ref in streams))

    async def main():
        await tick(100, done := asyncio.Future())
        return await done

    assert asyncio.run(main()) < 5


def test_the_block_of_a_generator_that_is_left_early_ends_for_its_task():
    async def tokens():
        with contextlib.closing(aclnn_ops.Stream("sim")) as stream, stream:
            yield 1

    async def main():
        async for _ in tokens():
            break
        await asyncio.sleep(0.02)  # asyncio closes the generator, in a task of its own.
        return aclnn_ops.current_device()

    with aclnn_ops.Device("cpu"):
        assert asyncio.run(main()) == "cpu"
