"""Fake CANN installs, made of sim's runtime and the doubles in tests/native/doubles.

The real loader opens them as `npu`. They show that our side follows the documented rules; they
say nothing about hardware. Each function returns the variables that select what it made.
"""

import shutil

from aclnn_ops._binding.declarations import bundle
from aclnn_ops._binding.discovery import CUSTOM_LIBRARY
from aclnn_ops._binding.families import ENABLED_FILE
from tests.processes import ROOT

DOUBLES = ROOT / "build/dev/tests/native/doubles"
# What the runtime calls a chip of each kind.
SOC_NAMES = {
    "A2": "Ascend910B3",
    "A3": "Ascend910_9391",
    "950": "Ascend950PR_9599",
    "310P": "Ascend310P3",
    "310B": "Ascend310B1",
}

# Headers hold several operators, under names that say little, with comments in any encoding.
HEADER = b"""
/* aclnnStatus aclnnRetiredGetWorkspaceSize(aclTensor*, uint64_t*, aclOpExecutor**); \xb5\xc4 */
ACLNN_API aclnnStatus aclnnTopkGetWorkspaceSize(const aclTensor* self, int64_t k, int64_t dim,
    bool largest, bool sorted, aclTensor* valuesOut, aclTensor* indicesOut,
    uint64_t* workspaceSize, aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnMulsGetWorkspaceSize(const aclTensor* self, const aclScalar* lambda,
    const aclTensor* out, uint64_t* workspaceSize, aclOpExecutor** executor);
"""


def _copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())


def _runtime_of(chip):
    """Return sim's runtime under the name of a chip, which it and the doubles then imitate."""
    runtime, name = (bundle() / "sim/lib64/libacl_rt.so").read_bytes(), b"model of an Atlas A2"
    assert runtime.count(name) == 1
    return runtime.replace(name, chip.encode().ljust(len(name), b"\0"))


def cann_8_5(root, chip="Ascend910B3"):
    _copy(bundle() / "sim/lib64/libnnopbase.so", root / "lib64/libnnopbase.so")
    (root / "lib64/libacl_rt.so").write_bytes(_runtime_of(chip))
    for name in ("libopapi_math.so", "libopapi_nn.so"):
        _copy(DOUBLES / name, root / "lib64" / name)
    # Opening any of these would fail: they are there to be left alone.
    for path in ("lib64/libopapi.so", "lib64/libascendcl.so", "devlib/libacl_rt.so"):
        _write(root / path, "not a library")
    _write(root / "share/info/runtime/version.info", "Version=8.5.0\nversion_dir=cann\n")
    _write(root / "include/aclnnop/aclnn_some.h", HEADER)
    return {"ASCEND_HOME_PATH": root}


def cann_8_1(root):
    _copy(bundle() / "sim/lib64/libnnopbase.so", root / "lib64/libnnopbase.so")
    _copy(DOUBLES / "libopapi.so", root / "lib64/libopapi.so")
    without_symbol = _runtime_of("Ascend910B3").replace(
        b"aclFinalizeReference", b"absentBeforeCann8_5_"
    )
    (root / "lib64/libascendcl.so").write_bytes(without_symbol)
    _write(root / "runtime/version.info", "Version=7.7.0.1.238\nversion_dir=8.1.RC1\n")
    _write(root / "opp/include/aclnnop/level2/aclnn_some.h", HEADER)
    return {"ASCEND_TOOLKIT_HOME": root}


def add_package(root, name, library):
    """Return the folder of a custom package. It is not active until something lists it."""
    package = root / "opp/vendors" / name
    _copy(DOUBLES / library, package / CUSTOM_LIBRARY)
    return package


def custom_math(root, *, by_config=False):
    package = add_package(root, "custom_math", "libcust_opapi.so")
    if by_config:
        _write(package.parent / "config.ini", "load_priority=other,custom_math\n")
    return cann_8_5(root) | ({} if by_config else {"ASCEND_CUSTOM_OPP_PATH": f"{package}:"})


def our_kernels(root, families=None, chip="Ascend910B3"):
    if families is not None:
        _write(root / "ours" / ENABLED_FILE, "\n".join(families))
    _copy(bundle() / "sim" / CUSTOM_LIBRARY, root / "ours" / CUSTOM_LIBRARY)
    return cann_8_5(root, chip) | {"ACLNN_OPS_PREFIX": root / "ours"}
