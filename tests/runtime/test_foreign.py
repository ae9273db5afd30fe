"""`load_operator`: any aclnn operator, from its prototype."""

import copy
import inspect
import pickle
import pydoc
import subprocess

import ml_dtypes
import numpy as np
import pytest

import aclnn_ops
from aclnn_ops._binding.discovery import CUSTOM_LIBRARY
from tests.processes import run_script
from tests.runtime import installs

STD_MEAN = """
    ACLNN_API aclnnStatus aclnnStdMeanCorrectionGetWorkspaceSize(
        const aclTensor *self, const aclIntArray* dim /* optional */, int64_t correction,
        bool keepdim, aclTensor* stdOut, aclTensor* meanOut, uint64_t* workspaceSize,
        aclOpExecutor** executor);
"""


def test_an_operator_that_we_do_not_wrap(tmp_path):
    script = """
        def load(name, middle, library=None):
            parameters = f"const aclTensor*, {middle}, aclTensor*, uint64_t*, aclOpExecutor**"
            return aclnn_ops.load_operator(f"{name}GetWorkspaceSize({parameters})", library)

        select = "aclnnIndexSelect", "int64_t, const aclTensor*"
        x, index = aclnn_ops.to_device(np.float32([[1, 2], [3, 4]])), aclnn_ops.to_device([1])
        path = os.environ["ASCEND_HOME_PATH"] + "/lib64/libopapi_nn.so"
        for library in (None, "libopapi_nn.so", path):
            out = aclnn_ops.empty((2, 1), np.float32)
            load(*select, library)(x, 1, index, out, stream=aclnn_ops.Stream())
            assert out.numpy().tolist() == [[2], [4]]
        load("aclnnMuls", "const aclScalar*")(out, 1.5, out)
        half = aclnn_ops.empty((2, 1), np.float16)
        load("aclnnCast", "aclDataType")(out, np.float16, half)
        assert half.numpy().tolist() == [[3], [6]]
        with pytest.raises(NotImplementedError, match="is in none of"):
            load(*select, "libopapi_math.so")(x, 1, index, out)
    """
    run_script(script, **installs.our_kernels(tmp_path))


def test_lists_numbers_null_and_the_libraries_error(device):
    std_mean = aclnn_ops.load_operator(STD_MEAN)
    x = aclnn_ops.to_device(np.float32([[1, 2, 3]]))
    std, mean = aclnn_ops.empty(1, np.float32), aclnn_ops.empty(1, np.float32)
    for dim in ([1], None):
        std_mean(x, dim, 1, False, std, mean)
        assert (std.numpy(), mean.numpy()) == (1, 2)
    with pytest.raises(aclnn_ops.AclError, match=r"161002 \(ACLNN_ERR_PARAM_INVALID\): dim 5"):
        std_mean(x, [5], 1, False, std, mean)
    for arguments, kind, text in [
        ((x, [1], 1, False, std), TypeError, r"takes \(self, dim, "),
        ((x, [0.5], 1, False, std, mean), TypeError, r"dim\[0\] must be an integer"),
        ((np.ones(3), [0], 1, False, std, mean), TypeError, "self must be a DeviceArray"),
        ((x, 1, 1, False, std, mean), TypeError, "dim must be a sequence"),
        ((x, [1], 2**63, False, std, mean), ValueError, "overflows int64"),
        ((x, [1], 1, False, std, aclnn_ops.to_device([0], "sim:1")), ValueError, "one device"),
    ]:
        with pytest.raises(kind, match=text):
            std_mean(*arguments)


@pytest.mark.parametrize(
    ("prototype", "kind", "text"),
    [
        (
            "aclnnAbsGetWorkspaceSize(int x[2], uint64_t*, aclOpExecutor**)",
            ValueError,
            "cannot read",
        ),
        ("aclnnAbs()", ValueError, "declares no"),
        ("aclnnAbs", ValueError, "no header in .* declares aclnnAbs; give the whole prototype"),
        ("aclnnGahter", ValueError, "did you mean aclnnGather"),
        ("aclnnAbsGetWorkspaceSize(aclTensor* x)", ValueError, "must end with"),
        (
            "aclnnCatGetWorkspaceSize(const int64_t* x, uint64_t*, aclOpExecutor**)",
            TypeError,
            r"x is int64_t\*",
        ),
    ],
)
def test_a_bad_prototype_is_refused(prototype, kind, text):
    with pytest.raises(kind, match=text):
        aclnn_ops.load_operator(prototype)


def test_arguments_go_by_name_too():
    std_mean = aclnn_ops.load_operator(STD_MEAN)
    x = aclnn_ops.to_device(np.float32([1, 2, 3]), "cpu")
    outs = {name: aclnn_ops.empty((), np.float32, device="cpu") for name in ("meanOut", "stdOut")}
    std_mean(keepdim=False, correction=1, dim=None, self=x, **outs)
    assert [out.numpy() for out in outs.values()] == [2, 1]
    for keywords, text in [({}, "keepdim is missing"), ({"dim": 0}, "dim twice"), ({"a": 0}, "a=")]:
        with pytest.raises(TypeError, match=text):
            std_mean(x, None, 1, **outs, **keywords)


@pytest.mark.parametrize(
    ("suffix", "source"), [("", "aclTensor const* src"), ("Value", "const aclScalar* value")]
)
def test_one_of_ours_that_works_in_place(device, suffix, source):
    scatter = aclnn_ops.load_operator(f"""
        __attribute__((visibility("default")))
        aclnnStatus aclnnInplaceScatter{suffix}GetWorkspaceSize(
            aclTensor *const selfRef, const int64_t dim, const aclTensor* const index, {source},
            long reduce, uint64_t* const workspaceSize, aclOpExecutor** const executor);
    """)
    x = aclnn_ops.to_device(np.float32([1, 2]))
    for _ in range(2):
        scatter(
            x, 0, aclnn_ops.to_device([1]), 3 if suffix else aclnn_ops.to_device(np.float32([3])), 1
        )
    assert x.numpy().tolist() == [1, 8]


OTHER_PACKAGE = """
    blend = aclnn_ops.load_operator(
        "aclnnBlendGetWorkspaceSize(const aclTensorList* xs, const aclFloatArray* weights,"
        " const aclScalarList* biases, const aclBoolArray* used, aclTensor* out, uint64_t*,"
        " aclOpExecutor**)", os.environ.get("LIBRARY"), fallback=sys.exit)
    corner = aclnn_ops.load_operator(
        "aclnnCornerGetWorkspaceSize(const aclTensor*, aclTensorList*, uint64_t*, aclOpExecutor**)",
        os.environ.get("LIBRARY"))
    xs = [aclnn_ops.to_device(np.float32([n, 2 * n])) for n in (1, 10, 100)]
    out = aclnn_ops.empty(2, np.float32)
    descriptors = simulator.usage().descriptors
    blend(xs, [2, 3, 0.5], [1, 0, 0.5], np.array([True, False, True]), out)
    assert out.numpy().tolist() == [26.75, 52.75]
    with pytest.raises(aclnn_ops.AclError, match="161002"):
        blend(xs, [], None, [], out)
    for shape in [(1, 1, 2), (1, 1, 1, 2), (1, 1, 1, 1, 2)]:
        corner(xs[2].reshape(shape), xs[:2])
    assert xs[0].numpy().tolist() == xs[1].numpy().tolist() == [100, 100]
    assert simulator.usage().descriptors == descriptors

    corner(aclnn_ops.gather(out, aclnn_ops.to_device([2])).reshape((1, 1, 1)), xs[:2])
    with pytest.raises(IndexError):
        xs[1].numpy()
"""


@pytest.mark.parametrize("way", ["named", "listed", "sim"])
def test_lists_arrays_and_formats_in_another_package(tmp_path, way):
    package = installs.add_package(tmp_path, "other", "libother_opapi.so")
    variables = {
        "named": installs.our_kernels(tmp_path) | {"LIBRARY": package / CUSTOM_LIBRARY},
        "listed": installs.our_kernels(tmp_path) | {"ASCEND_CUSTOM_OPP_PATH": package},
        "sim": {
            "ACLNN_OPS_DEVICE": "sim",
            "LIBRARY": installs.DOUBLES / "libother_opapi_for_sim.so",
        },
    }[way]
    run_script("\n    from tests import simulator" + OTHER_PACKAGE, **variables)


SPLIT = (
    "aclnnHalvesGetWorkspaceSize(const aclTensor* x, float scale, {}, uint64_t*, aclOpExecutor**)"
)


def write_halves(x, scale, outs):
    outs[0][...], outs[1][...] = np.split(x * scale, 2)


@pytest.mark.parametrize(
    ("outs", "fallback", "library"),
    [
        ("aclTensorList* outs", write_halves, None),
        ("const aclTensorList* outs", write_halves, "libopapi_nn.so"),
        ("aclTensorList* outs", lambda x, scale, outs: np.split(x * scale, 2), "/absent/lib.so"),
    ],
)
def test_a_fallback_stands_in_where_the_operator_is_lacking(device, outs, fallback, library):
    halves = aclnn_ops.load_operator(SPLIT.format(outs), library, outputs="outs", fallback=fallback)
    x, y = aclnn_ops.to_device(np.float32([1, 2, 3, 4])), aclnn_ops.empty(4, np.float32)
    halves(x, scale=2, outs=[y[2:], y[:2]])
    assert (x.numpy().tolist(), y.numpy().tolist()) == ([1, 2, 3, 4], [6, 8, 2, 4])


def test_a_fallback_that_returns_the_wrong_thing_changes_nothing(device):
    prototype = SPLIT.format("aclTensor* out")
    x = aclnn_ops.to_device(np.float32([1, 2]))
    for result, text in [
        (np.ones(2), r"float64 \(2,\) for an output of float32"),
        ((1, 2), "2 result"),
    ]:
        with pytest.raises(TypeError, match=text):
            aclnn_ops.load_operator(prototype, fallback=lambda *_, r=result: r)(x, 1, x)
    with pytest.raises(NotImplementedError, match=r"aclnnHalves is in none of.*fallback"):
        aclnn_ops.load_operator(prototype)(x, 1, x)
    assert x.numpy().tolist() == [1, 2]


def test_a_fallback_never_runs_on_an_npu(tmp_path):
    script = f"""
        halves = aclnn_ops.load_operator({SPLIT.format("aclTensor*")!r}, fallback=sys.exit)
        x = aclnn_ops.zeros(2, np.float32, device="npu")
        with pytest.raises(NotImplementedError, match="is in none of"):
            halves(x, 1, x)
    """
    run_script(script, **installs.cann_8_5(tmp_path))


def test_sim_never_loads_a_library_that_was_built_for_cann(tmp_path):
    build = ["cc", "-shared", "-xc", "/dev/null", "-xnone", f"-L{tmp_path}", "-Wl,--no-as-needed"]
    subprocess.check_call([*build, "-o", tmp_path / "libnnopbase.so"])
    subprocess.check_call([*build, "-lnnopbase", "-o", tmp_path / "libmine.so"])
    x = aclnn_ops.zeros(2, np.float32, device="sim")
    with pytest.raises(NotImplementedError, match="linked against CANN; for sim"):
        aclnn_ops.load_operator(SPLIT.format("aclTensor*"), tmp_path / "libmine.so")(x, 1, x)


def test_a_name_is_found_in_the_install_or_a_custom_package(tmp_path):
    package = installs.add_package(tmp_path, "other", "libother_opapi.so")
    (package / "op_api/include").mkdir()
    (package / "op_api/include/aclnn_corner.h").write_text(
        "aclnnCornerGetWorkspaceSize(const aclTensor* x, aclTensorList* y,"
        " uint64_t*, aclOpExecutor**);"
    )
    script = """
        x = aclnn_ops.to_device(np.float32([[1, 3, 2]]))
        aclnn_ops.load_operator("aclnnMuls", fallback=sys.exit)(x, lambda_=2, out=x)
        aclnn_ops.load_operator("aclnnCorner")(x[None, :, 1:], y=[x[:, 0]])
        assert x.numpy().tolist() == [[6, 6, 4]]
        for name, text in [("aclnnTopK", "did you mean aclnnTopk"), ("aclnnRetired", "no header")]:
            with pytest.raises(ValueError, match=text):
                aclnn_ops.load_operator(name)
        with pytest.raises(NotImplementedError, match="did you mean aclnnMuls"):
            aclnn_ops.load_operator("aclnnMulls", fallback=lambda self, out: sys.exit())(x, x)
    """
    run_script(script, **installs.cann_8_5(tmp_path), ASCEND_CUSTOM_OPP_PATH=package)


def negate(self, out):
    return -self


def test_an_operator_shows_its_parameters_and_can_be_pickled(device):
    std_mean = aclnn_ops.load_operator("aclnnStdMeanCorrection")
    signature = "(self, dim, correction, keepdim, stdOut, meanOut, *, stream=None)"
    assert str(inspect.signature(std_mean)) == signature
    assert "stdOut : aclTensor*, written" in pydoc.render_doc(std_mean)
    x, negative = aclnn_ops.to_device([1, 2]), aclnn_ops.load_operator("aclnnNeg", fallback=negate)
    negative(x, x)
    for again in (pickle.loads(pickle.dumps(negative)), copy.deepcopy(negative)):
        again(out=x, self=x)
    assert x.numpy().tolist() == [-1, -2]
    with pytest.raises((pickle.PicklingError, AttributeError), match="lambda"):
        pickle.dumps(aclnn_ops.load_operator("aclnnNeg", fallback=lambda self, out: -self))


@pytest.mark.parametrize(
    ("name", "parameters", "outputs", "written"),
    [
        ("aclnnA", "const T x, const T yOut, const T zOutOptional", None, "- w w"),
        ("aclnnA", "const T cacheRef, const T x", None, "rw -"),
        ("aclnnInplaceA", "const T self, const T other", None, "rw -"),
        ("aclnnABackward", "const T gradOut, const T output, T gradInput", None, "- - w"),
        (
            "aclnnA",
            "const T x, T runningMean, double eps, T output, int8_t mode",
            None,
            "- rw - w -",
        ),
        ("aclnnA", "T x, const T y, const T stateRef", ["y", "stateRef"], "- w rw"),
        ("aclnnA", "T x", (), "-"),
    ],
)
def test_which_tensors_are_written(name, parameters, outputs, written):
    listed = parameters.replace("T ", "aclTensor* ")
    prototype = f"{name}GetWorkspaceSize({listed}, uint64_t*, aclOpExecutor**)"
    lines = aclnn_ops.load_operator(prototype, outputs=outputs).__doc__.splitlines()[4:]
    words = {"": "-", "written": "w", "read and written": "rw"}
    assert [words[line.partition(", ")[2]] for line in lines] == written.split()


def test_outputs_that_cannot_be_told_are_asked_for(device):
    prototype = (
        "aclnnOpsCastGetWorkspaceSize(const aclTensor* x, const aclTensor* y, uint64_t*, "
        "aclOpExecutor**)"
    )
    with pytest.warns(RuntimeWarning, match="name its outputs with outputs=") as caught:
        cast = aclnn_ops.load_operator(prototype)
    assert caught[0].filename == __file__
    out = aclnn_ops.empty(1, np.float16)
    cast(aclnn_ops.to_device(np.float32([1]))[aclnn_ops.to_device([5])], out)
    with pytest.raises(aclnn_ops.BadIndexError):
        out.numpy()
    with pytest.raises(ValueError, match="outputs has 'z', but the tensors are x, y"):
        aclnn_ops.load_operator(prototype, outputs=["z"])
    with pytest.raises(TypeError, match="must name each of its parameters"):
        aclnn_ops.load_operator("aclnnNeg", fallback=lambda *arguments: None)


def test_float8_goes_as_itself(device):
    x = aclnn_ops.to_device(np.float32([0.5, 2, 100]).astype(ml_dtypes.float8_e4m3fn))
    cast, out = aclnn_ops.load_operator("aclnnOpsCast"), aclnn_ops.empty(3, np.float32)
    with pytest.raises(aclnn_ops.AclError, match="float8_e4m3fn"):
        cast(x, out)
    picked = aclnn_ops.empty(1, x.dtype)
    aclnn_ops.load_operator("aclnnGather")(x, 0, aclnn_ops.to_device([1]), picked)
    assert picked.item() == 2
    with pytest.raises(TypeError, match="float8_e4m3fnuz, for which CANN has no type"):
        cast(aclnn_ops.empty(3, ml_dtypes.float8_e4m3fnuz), out)


def test_a_fallback_only_reads_its_inputs(device):
    x = aclnn_ops.to_device([1, 2])
    with pytest.raises(ValueError, match="read-only"):
        aclnn_ops.load_operator("aclnnNeg", fallback=lambda self, out: self.fill(0))(x, x.copy())
    assert x.numpy().tolist() == [1, 2]


@pytest.mark.parametrize("is_captured", [False, True])
def test_a_fallback_takes_and_sheds_late_errors(device, is_captured):
    seen = []

    def twice(self, out):
        seen.append(self.tolist())
        return 2 * self

    def step():
        double(table[ids], doubled[:, 0])
        double(doubled[:, 0], doubled[:, 1])
        cache[slots] = doubled

    double = aclnn_ops.load_operator("aclnnTwice", fallback=twice)
    table, ids, slots = map(aclnn_ops.to_device, ([10, 20, 30], [0, 0], [1, 0]))
    cache, doubled = aclnn_ops.zeros((2, 2), np.int64), aclnn_ops.empty((2, 2), np.int64)
    if is_captured:
        with aclnn_ops.Graph() as graph:
            step()
        step = graph.replay
    assert not seen
    ids[:] = [0, 3]
    step()
    for array in (doubled[:, 0], doubled[:, 1], cache):
        with pytest.raises(aclnn_ops.BadIndexError, match="index 3"):
            array.numpy()
    assert (seen, cache.numpy().any()) == ([], False)
    ids[:] = [0, 2]
    step()
    assert (seen, cache.numpy().tolist()) == ([[10, 30], [20, 60]], [[60, 120], [20, 40]])


def test_a_fallback_on_a_spoiled_input_still_sheds_its_outputs_old_error(device):
    reverse = aclnn_ops.load_operator("aclnnReverse", fallback=lambda self, out: self[::-1])
    table = aclnn_ops.to_device([10, 20, 30])
    out, spoiled = (table[aclnn_ops.to_device([0, bad])] for bad in (7, 8))
    reverse(spoiled, out)
    with pytest.raises(aclnn_ops.BadIndexError, match="index 8"):
        out.numpy()
    with pytest.raises(aclnn_ops.BadIndexError, match="index 7"):  # No read has raised that one.
        device.synchronize()
