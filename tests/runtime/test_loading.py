"""Finding CANN, choosing whose operators run, and sharing the process."""

import json
import re
import subprocess

import pytest

from aclnn_ops._binding.discovery import CUSTOM_LIBRARY, count_device_nodes
from tests.processes import run, run_script
from tests.runtime import installs


def info(**variables):
    result = run("-m", "aclnn_ops", "info", "--json", **variables)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


def reason(**variables):
    report = info(**variables)
    assert report["default_device"] == "cpu"
    return report["devices"]["npu"]["reason"]


@pytest.mark.parametrize(
    ("install", "provider", "version", "libraries"),
    [
        (installs.cann_8_5, "stock", "8.5.0", ["libopapi_math.so", "libopapi_nn.so"]),
        (installs.cann_8_1, "stock", "8.1.RC1", ["libopapi.so"]),
        (
            installs.custom_math,
            "custom_math",
            "8.5.0",
            ["libcust_opapi.so", "libopapi_math.so", "libopapi_nn.so"],
        ),
        (installs.our_kernels, "aclnn_ops", "8.5.0", ["libcust_opapi.so"]),
    ],
)
def test_each_install_opens_as_the_default(tmp_path, install, provider, version, libraries):
    report = info(**install(tmp_path))
    npu = report["devices"]["npu"]
    assert (report["default_device"], npu["provider"], npu["cann"]) == ("npu:0", provider, version)
    assert [path.rpartition("/")[2] for path in npu["operators"]] == libraries
    assert npu["runtime"].startswith(str(tmp_path))


def test_the_install_is_also_found_by_its_operator_folder_or_in_the_home(tmp_path):
    installs.cann_8_5(tmp_path / "Ascend/cann")
    assert info(ASCEND_OPP_PATH=tmp_path / "Ascend/cann/opp")["default_device"] == "npu:0"
    assert info(HOME=tmp_path)["default_device"] == "npu:0"


def test_ours_are_preferred_and_the_environment_overrides(tmp_path):
    variables = installs.custom_math(tmp_path, by_config=True) | installs.our_kernels(tmp_path)
    assert info(**variables)["devices"]["npu"]["provider"] == "aclnn_ops"
    forced = info(**variables, ACLNN_OPS_PROVIDER="custom_math")
    assert forced["devices"]["npu"]["provider"] == "custom_math"
    assert "cannot be forced while" in reason(**variables, ACLNN_OPS_PROVIDER="stock")


@pytest.mark.parametrize(
    ("provider", "text"),
    [
        ("aclnn_ops", "run `aclnn-ops build`"),
        ("custom_math", "config.ini"),
        ("x", "must be one of"),
    ],
)
def test_a_forced_provider_never_falls_back(tmp_path, provider, text):
    assert text in reason(**installs.cann_8_5(tmp_path), ACLNN_OPS_PROVIDER=provider)


def test_a_library_is_trusted_by_identity_not_by_name(tmp_path):
    variables = installs.our_kernels(tmp_path)
    (tmp_path / "ours" / CUSTOM_LIBRARY).write_bytes(
        (installs.DOUBLES / "libopapi.so").read_bytes()
    )
    report = info(**variables)
    assert report["devices"]["npu"]["provider"] == "stock"
    assert "was not built by `aclnn-ops build`" in report["warnings"][0]


def test_the_statistics_package_is_known_by_its_symbols(tmp_path):
    unrelated = installs.add_package(tmp_path, "custom_math", "libother_opapi.so")
    renamed = installs.add_package(tmp_path, "team_math", "libcust_opapi.so")
    variables = installs.our_kernels(tmp_path) | {"ACLNN_OPS_PROVIDER": "stock"}
    others = f"{unrelated}:{tmp_path / 'ours'}:{tmp_path / 'absent'}"
    assert info(**variables, ASCEND_CUSTOM_OPP_PATH=others)["devices"]["npu"]["provider"] == "stock"
    npu = info(**installs.cann_8_5(tmp_path), ASCEND_CUSTOM_OPP_PATH=f"{others}:{renamed}")[
        "devices"
    ]["npu"]
    assert (npu["provider"], npu["operators"][0]) == ("custom_math", str(renamed / CUSTOM_LIBRARY))


def test_our_kernels_of_another_release_give_way_with_one_warning(tmp_path):
    variables = installs.our_kernels(tmp_path)
    source = "int aclnnOpsGetInterfaceVersion(void) { return 1; }"
    library = tmp_path / "ours" / CUSTOM_LIBRARY
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", library], input=source.encode(), check=True)
    script = """
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for device in (None, "npu:0", "npu:1"):
                assert aclnn_ops.gather([7], [0], device=device) == 7
        (warning,) = caught
        print(aclnn_ops.current_device(), warning.message)
    """
    assert re.fullmatch(
        "npu:0 using CANN's.* run `aclnn-ops build` again", run_script(script, **variables)
    )
    assert "from another release" in reason(**variables, ACLNN_OPS_PROVIDER="aclnn_ops")


def test_a_failure_says_what_was_tried(tmp_path):
    assert "/usr/local/Ascend/ascend-toolkit/latest" in reason(HOME=tmp_path)
    assert f"ASCEND_HOME_PATH leads to {tmp_path}" in reason(ASCEND_HOME_PATH=tmp_path)
    variables = installs.cann_8_1(tmp_path)
    (tmp_path / "lib64/libopapi.so").unlink()
    assert "has no libopapi_math.so or libopapi.so" in reason(**variables)
    (tmp_path / "lib64/libascendcl.so").write_text("truncated")
    assert "libascendcl.so" in reason(**variables)


def test_only_a_broken_install_warns_and_only_once(tmp_path):
    script = """
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for _ in range(2):
                assert aclnn_ops.gather([7], [0]) == 7
        print(len(caught), aclnn_ops.current_device())
        with pytest.raises(aclnn_ops.DeviceUnavailableError, match="cannot use npu:0"):
            aclnn_ops.gather([7], [0], device="npu")
    """
    assert run_script(script, HOME=tmp_path) == "0 cpu"
    assert run_script(script, ASCEND_HOME_PATH=tmp_path) == "1 cpu"


def test_only_the_automatic_choice_falls_back_to_cpu(tmp_path):
    script = """
        amax = np.float32([1]), 0, [0], 5, "amax"
        assert aclnn_ops.current_device() == "npu"
        assert aclnn_ops.scatter(*amax) == 5
        assert aclnn_ops.std_mean_correction([1.0, 3.0]).mean == 2
        with pytest.raises(NotImplementedError, match="aclnn-ops build"):
            aclnn_ops.scatter(aclnn_ops.to_device(amax[0]), *amax[1:])
        aclnn_ops.set_default_device("npu")
        with pytest.raises(NotImplementedError, match="no amax"):
            aclnn_ops.scatter(*amax)
        with pytest.raises(TypeError, match="cast to float32"):
            aclnn_ops.std_mean_correction([1.0, 3.0])
        with pytest.raises(aclnn_ops.DeviceUnavailableError, match="reports 2 device"):
            aclnn_ops.Device("npu:2")
    """
    run_script(script, **installs.cann_8_5(tmp_path))


OTHER_LIBRARY = """
    import atexit, ctypes
    from ctypes import byref, c_void_p
    acl = ctypes.CDLL(os.environ["RUNTIME"])
    def current():
        context = c_void_p()
        assert acl.aclrtGetCurrentContext(byref(context)) == 0
        return context.value
"""


def test_a_runtime_that_pyacl_started_is_shared_and_left_running(tmp_path):
    installs.our_kernels(tmp_path)
    script = """
    context, stream, memory = c_void_p(), c_void_p(), c_void_p()
    assert acl.aclInit(None) == acl.aclrtCreateContext(byref(context), 1) == 0
    assert acl.aclrtCreateStream(byref(stream)) == acl.aclrtMalloc(byref(memory), 16, 0) == 0
    assert acl.aclrtMemsetAsync(memory, 16, 1, 16, stream) == 0  # Stands for a model; it runs late.

    borrowed = aclnn_ops.Stream.from_handle(stream.value, "npu:1")
    output = aclnn_ops.from_pointer(memory.value, 16, np.uint8, "npu:1", stream=borrowed)
    assert aclnn_ops.gather(output, [15, 0]).numpy().tolist() == [1, 1]
    assert aclnn_ops.gather(output, [3], stream=borrowed).numpy() == 1
    assert aclnn_ops.gather([7], [0], device="npu:0") == 7
    borrowed.close()
    assert current() == context.value

    aclnn_ops._runtime.process.shut_down()
    assert acl.aclrtSynchronizeStream(stream) == acl.aclrtDestroyStream(stream) == 0
    assert acl.aclrtFree(memory) == acl.aclFinalize() == 0
    """
    runtime = tmp_path / "lib64/libacl_rt.so"  # No variable names it: we use what is loaded.
    run_script(OTHER_LIBRARY + script, RUNTIME=runtime, ACLNN_OPS_PREFIX=tmp_path / "ours")


@pytest.mark.parametrize(
    ("install", "runtime"),
    [(installs.cann_8_5, "libacl_rt.so"), (installs.cann_8_1, "libascendcl.so")],
)
def test_a_runtime_that_we_started_is_finalized(tmp_path, install, runtime):
    script = """
    array = aclnn_ops.zeros(3, np.int8, device="npu")
    aclnn_ops._runtime.process.shut_down()
    print(acl.aclFinalize())
    """
    variables = install(tmp_path) | {"RUNTIME": tmp_path / "lib64" / runtime}
    assert run_script(OTHER_LIBRARY + script, **variables) == "100037"


def test_exit_is_quiet_after_another_library_has_finalized(tmp_path):
    script = """
    array, stream = aclnn_ops.zeros(3, np.int8, device="npu"), aclnn_ops.Stream("npu")
    event = stream.record()
    assert acl.aclFinalize() == 0
    """
    run_script(
        OTHER_LIBRARY + script,
        **installs.cann_8_5(tmp_path),
        RUNTIME=tmp_path / "lib64/libacl_rt.so",
    )


def test_two_installs_are_never_mixed(tmp_path):
    installs.cann_8_5(tmp_path / "a")
    script = """
    with pytest.raises(aclnn_ops.DeviceUnavailableError, match="already uses"):
        aclnn_ops.Device("npu")
    """
    run_script(
        OTHER_LIBRARY + script,
        **installs.cann_8_1(tmp_path / "b"),
        RUNTIME=tmp_path / "a/lib64/libacl_rt.so",
    )


@pytest.mark.parametrize(("visible", "count"), [("", 4), ("1,3", 2), ("0, 1", 1), ("2,9", 1)])
def test_npus_are_counted_from_the_drivers_nodes(monkeypatch, visible, count):
    monkeypatch.setattr(
        "os.listdir", lambda _: ["davinci_manager", *(f"davinci{n}" for n in range(4))]
    )
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", visible)
    assert count_device_nodes() == count


def test_the_device_outlives_a_borrowed_context(tmp_path):
    script = """
    aclnn_ops.Device("npu")
    context, stream = c_void_p(), c_void_p()
    assert acl.aclrtCreateContext(byref(context), 0) == acl.aclrtCreateStream(byref(stream)) == 0
    borrowed = aclnn_ops.Stream.from_handle(stream.value, "npu")
    aclnn_ops.gather(aclnn_ops.to_device([7]), [0], stream=borrowed)
    del borrowed
    assert acl.aclrtSynchronizeStream(stream) == acl.aclrtDestroyContext(context) == 0
    assert aclnn_ops.gather([7], [0], device="npu") == 7
    aclnn_ops.Device("npu").empty_cache()
    """
    variables = installs.our_kernels(tmp_path) | {"RUNTIME": tmp_path / "lib64/libacl_rt.so"}
    run_script(OTHER_LIBRARY + script, **variables)
