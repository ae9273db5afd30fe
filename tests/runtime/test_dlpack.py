import gc
import weakref

import numpy as np
import pytest

import aclnn_ops
from aclnn_ops._runtime import dlpack
from tests.operators.strategies import BFLOAT16, MOVABLE
from tests.processes import run_script
from tests.runtime import installs

X = np.arange(12, dtype=np.float32).reshape(3, 4)


class Producer:
    """Hides what an array is, and predates DLPack 1.0."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


@pytest.mark.parametrize("dtype", MOVABLE, ids=str)
def test_every_dtype_goes_out_and_in_without_a_copy(no_leaks, dtype):
    array = aclnn_ops.to_device(X.astype(dtype), "cpu")
    for source in (Producer(array), array.__dlpack__(max_version=(1, 0)), array):
        again = aclnn_ops.from_dlpack(source)
        assert (again.ptr, again.dtype, again.shape) == (array.ptr, dtype, (3, 4))
    if dtype != BFLOAT16:
        assert np.from_dlpack(array).ctypes.data == array.ptr


@pytest.mark.parametrize("wrap", [Producer, lambda array: array])
def test_strided_host_tensors_are_operands_and_outputs(wrap):
    x, out = X.copy(), np.zeros((4, 3, 2), np.float32)
    view = aclnn_ops.from_dlpack(wrap(x.T[::-1]))
    x += 1
    assert aclnn_ops.std_mean_correction(view, 1).mean.numpy().tolist() == [8, 7, 6, 5]
    aclnn_ops.gather_slices(
        view, [[0, 1], [2, 3]], out=aclnn_ops.from_dlpack(wrap(out[::2].transpose(0, 2, 1)))
    )
    np.testing.assert_array_equal(out[2, :, 1], x[:, 0])
    np.testing.assert_array_equal(view.reshape(-1).numpy(), x.T[::-1].reshape(-1))


def test_memory_lives_exactly_as_long_as_either_side_needs_it(no_leaks):
    x = X.copy()
    alive = weakref.ref(x)
    exported = np.from_dlpack(aclnn_ops.from_dlpack(Producer(x)))
    del x
    gc.collect()
    np.testing.assert_array_equal(exported, X)
    del exported
    assert alive() is None
    aclnn_ops.to_device(X, "cpu").__dlpack__()  # A capsule that nobody takes.


def test_bad_imports_are_refused():
    capsule = X.__dlpack__()
    aclnn_ops.from_dlpack(capsule)
    with pytest.raises(BufferError, match="used only once"):
        aclnn_ops.from_dlpack(capsule)
    with pytest.raises(TypeError, match="list has no __dlpack__"):
        aclnn_ops.from_dlpack([1])
    capsule = X.__dlpack__()
    dlpack._open(capsule)[1].view.device_type = 2
    with pytest.raises(BufferError, match="device type 2"):
        aclnn_ops.from_dlpack(capsule)
    with pytest.raises(ValueError, match="read-only"):
        aclnn_ops.gather_slices(
            X, [0, 1, 2], out=aclnn_ops.from_dlpack(np.broadcast_to(X, X.shape))
        )


def test_exporting_is_a_read(no_leaks):
    with pytest.raises(IndexError):
        np.from_dlpack(aclnn_ops.gather(X[0], aclnn_ops.to_device([9], "cpu")))


def test_a_sim_pointer_never_passes_for_a_real_one(sim):
    array = aclnn_ops.to_device(X)
    for export in (array.__dlpack__, array.__dlpack_device__):
        with pytest.raises(BufferError, match="made up"):
            export()


def test_npu_tensors_by_both_conventions(tmp_path):
    script = """
        from aclnn_ops._runtime import dlpack
        x = aclnn_ops.gather(aclnn_ops.to_device(np.int32([4, 5, 6]), "npu:1"), [2, 0])
        assert x.__dlpack_device__() == (12, 1)
        for code, options in ((12, {}), (21, {"dl_device": (21, 1), "max_version": (1, 3)})):
            capsule = x.__dlpack__(**options)
            view = dlpack._open(capsule)[1].view
            assert (view.device_type, view.device_id) == (code, 1)
            assert (view.data, view.byte_offset) == (x.ptr, 0)
            again = aclnn_ops.from_dlpack(capsule)
            assert (again.device, again.ptr, again.numpy().tolist()) == ("npu:1", x.ptr, [6, 4])
        assert aclnn_ops.from_dlpack(x.__dlpack__(dl_device=(1, 0))).numpy().tolist() == [6, 4]
        with pytest.raises(BufferError):
            x.__dlpack__(dl_device=(1, 0), copy=False)
    """
    run_script(script, **installs.our_kernels(tmp_path))


@pytest.mark.peers
def test_pytorch_and_jax_with_bfloat16():
    # In a process of their own, since both start threads.
    run_script("""
        import jax.numpy as jnp, torch
        tensor = torch.arange(12, dtype=torch.bfloat16).reshape(3, 4).T
        array = aclnn_ops.from_dlpack(tensor)
        assert array.ptr == tensor.data_ptr()
        mean = aclnn_ops.std_mean_correction(array, 1).mean
        back = torch.from_dlpack(mean)
        assert (back.data_ptr(), back.dtype) == (mean.ptr, torch.bfloat16)
        assert back.tolist() == [4, 5, 6, 7]

        values = jnp.arange(4, dtype=jnp.bfloat16)
        assert aclnn_ops.from_dlpack(values).ptr == values.unsafe_buffer_pointer()
        back = jnp.from_dlpack(aclnn_ops.gather(aclnn_ops.from_dlpack(values), [3, 1]))
        assert (back.dtype, back.tolist()) == (jnp.bfloat16, [3, 1])
    """)
