"""Threads, fork, Ctrl-C and exit: no hang, crash or noise."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import aclnn_ops
from tests.processes import run, run_script
from tests.runtime import installs


def test_sixteen_threads_share_three_devices(no_leaks):
    names = ["sim:0", "sim:1", "cpu"]
    table = np.arange(6000, dtype=np.float32).reshape(1000, 6)
    tables = {name: aclnn_ops.to_device(table, name) for name in names}
    streams = {name: aclnn_ops.Stream(name) for name in names}

    def work(seed):
        rng = np.random.default_rng(seed)
        for step in range(25):
            name, index = names[rng.integers(3)], rng.integers(0, 1000, rng.integers(1, 200))
            stream = [None, streams[name], aclnn_ops.Stream(name)][step % 3]
            rows = aclnn_ops.gather_slices(
                tables[name], aclnn_ops.to_device(index, name), stream=stream
            )
            mean = aclnn_ops.std_mean_correction(rows, 0).mean
            np.testing.assert_allclose(mean.numpy(), table[index].mean(0, float), rtol=1e-5)
            np.testing.assert_array_equal(
                aclnn_ops.gather_slices(table, index, device=name), table[index]
            )
            if step % 8 == 0:
                with pytest.raises(IndexError, match=f"index {-1 - seed} at"):
                    aclnn_ops.gather_slices(
                        rows, aclnn_ops.to_device([-1 - seed], name), stream=stream
                    ).numpy()
                aclnn_ops.Device(name).empty_cache()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(work, range(16)))
    finally:
        sys.setswitchinterval(interval)


FORK = """
    warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning)
    X = np.ones((2000, 500), np.float32)
    def works(device=None):
        array = aclnn_ops.to_device(X[:9], device)
        assert aclnn_ops.std_mean_correction(array).mean.numpy() == 1
        assert aclnn_ops.std_mean_correction(X, device=device).mean == 1
    def in_child(function):
        if (pid := os.fork()) == 0:
            function()
            sys.exit()  # The whole way out, exit handlers included.
        assert os.waitpid(pid, 0)[1] == 0
"""


def test_a_child_forked_before_first_use_opens_everything(tmp_path):
    run_script(
        FORK
        + """
    aclnn_ops.devices()
    in_child(lambda: (works("cpu"), works("sim")))
    """
    )
    run_script(
        FORK
        + """
    assert aclnn_ops.devices()[0] == "npu"
    in_child(lambda: works("npu"))
    """,
        **installs.our_kernels(tmp_path),
    )


@pytest.mark.parametrize("family", ["sim", "npu"])
def test_a_child_forked_after_first_use_gets_a_clear_error(tmp_path, family):
    script = """
    family = os.environ["FAMILY"]
    works("cpu"), works(family), works()
    stream = aclnn_ops.Stream(family)
    with stream:
        queued, event = aclnn_ops.zeros(3, np.int8), stream.record()

    def child():
        uses = [queued.numpy, stream.synchronize, event.synchronize, lambda: works(family)]
        uses += [lambda: works(family + ":1"), lambda: aclnn_ops.gather(queued, [0])]
        for use in uses:
            with pytest.raises(aclnn_ops.DeviceUnavailableError, match="process was forked"):
                use()
        stream.close()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            works(), works()
        assert (len(caught), aclnn_ops.current_device()) == (family == "npu", "cpu")

    in_child(child)
    assert not queued.numpy().any()
    """
    variables = installs.our_kernels(tmp_path) if family == "npu" else {"HOME": tmp_path}
    run_script(FORK + script, **variables, FAMILY=family)


def test_cpu_survives_a_fork_beside_busy_threads():
    run_script(
        FORK
        + """
    import threading
    stop = threading.Event()
    def loop():
        while not stop.is_set():
            works("cpu")
    threads = [threading.Thread(target=loop) for _ in range(2)]
    [thread.start() for thread in threads]
    try:
        for _ in range(20):
            in_child(lambda: (works("cpu"), os._exit(0)))
    finally:
        stop.set()
    """
    )


@pytest.mark.parametrize(
    "wait",
    [
        "stream.synchronize()",
        "result.numpy()",
        "stream.record().synchronize()",
        "stream.device.synchronize()",
    ],
)
def test_ctrl_c_ends_a_wait_and_the_work_goes_on(wait):
    run_script(f"""
    import signal, threading
    from tests import simulator
    signal.signal(signal.SIGINT, signal.default_int_handler)
    stream = aclnn_ops.Stream("sim")
    simulator.delay(stream, 1000)
    result = aclnn_ops.gather(aclnn_ops.to_device([4, 5], "sim"), [1], stream=stream)
    done = stream.record()
    threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        {wait}
    assert not done.done
    assert result.numpy() == 5
    """)


@pytest.mark.parametrize("device", ["sim", "cpu"])
@pytest.mark.parametrize("daemons", [0, 2])
def test_exit_with_queued_work_and_live_arrays(device, daemons):
    script = f"""
    import atexit, threading, time
    aclnn_ops.set_default_device("{device}")
    x = aclnn_ops.to_device(np.ones((300, 300), np.float32))
    atexit.register(lambda: print(aclnn_ops.std_mean_correction(x).mean.numpy()))
    def loop():
        while True:
            aclnn_ops.std_mean_correction(x, 0).std.numpy()
    for _ in range({daemons}):
        threading.Thread(target=loop, daemon=True).start()
    time.sleep(0.05)
    with aclnn_ops.Stream() as stream:
        live = [aclnn_ops.gather_slices(x, aclnn_ops.to_device([i - 1])) for i in range(50)]
    live += [stream.record(), aclnn_ops.empty_pinned(9, "f4"), live[1].numpy(), live]
    live.append(aclnn_ops.gather_slices(np.ones((9, 99999)), [1], device="cpu"))
    """
    assert run_script(script) == "1.0"


def test_a_finalizer_may_close_a_stream_in_the_middle_of_a_call():
    run_script("""
    import gc
    class Request:
        def __init__(self):
            self.stream, self.cycle = aclnn_ops.Stream("sim"), self
        def __del__(self):
            self.stream.close()
    x = aclnn_ops.to_device([2, 1, 0], "sim")
    for step in range(1000):
        gc.set_threshold(20 + step % 97, 2, 100_000)
        request = Request()
        once = aclnn_ops.gather(x, x, stream=request.stream)
        del request
        assert aclnn_ops.gather(once, x).numpy().tolist() == [2, 1, 0]
    """)


def test_cpu_survives_a_fork_beside_a_capture_and_a_replay():
    script = """
    import signal, threading
    x, inside, done = aclnn_ops.to_device(X, "cpu"), threading.Event(), threading.Event()
    with aclnn_ops.Graph("cpu") as graph:
        mean = aclnn_ops.std_mean_correction(x).mean
    def busy():
        with aclnn_ops.Graph("cpu"):
            inside.set(), done.wait()
    def replay():
        while not done.is_set():
            graph.replay()
    def child():
        signal.alarm(20)
        graph.replay()
        results = []
        thread = threading.Thread(target=lambda: results.append(works("cpu")))
        thread.start(), thread.join()
        os._exit(int(mean.numpy() != 1 or not results))
    threading.Thread(target=busy).start(), threading.Thread(target=replay).start()
    try:
        assert inside.wait(20)
        for _ in range(10):
            in_child(child)
    finally:
        done.set()
    """
    run_script(FORK + script)


def test_live_arrays_never_share_memory_under_a_tracer():
    script = """if True:
    import sys
    def tracer(frame, event, argument):
        frame.f_locals
        return tracer if "aclnn_ops" in frame.f_code.co_filename else None
    sys.settrace(tracer)
    import aclnn_ops
    first, second = aclnn_ops.to_device([1, 2], "cpu"), aclnn_ops.to_device([8, 9], "cpu")
    sys.settrace(None)
    print(first.numpy(), aclnn_ops.to_device([5, 6], "cpu").numpy(), second.numpy())
    """
    assert run("-c", script).stdout == "[1 2] [5 6] [8 9]\n"
