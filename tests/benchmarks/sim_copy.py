"""The copies between views in `make bench-sim`, each beside a contiguous one of as many bytes."""

import numpy as np

import aclnn_ops
from tests.benchmarks.modelled import Case, Job

MIB = 2**20


def whole(x):
    return x


def turned(*axes):
    return lambda x: x.transpose(axes) if axes else x.T


def part(subscript):
    return lambda x: x[subscript]


def noise(rng, shape, size):
    """Return any bits, in unsigned elements of `size` bytes."""
    return np.frombuffer(rng.bytes(int(np.prod(shape)) * size), f"u{size}").reshape(shape)


def copy_contiguous(nbytes):
    """Run the kernel, whose time is modelled. `.copy()` leaves this case to the runtime."""
    x, out = (aclnn_ops.empty(nbytes, np.uint8, device="sim") for _ in range(2))
    aclnn_ops.load_operator("aclnnOpsCast")(x, out)
    out.device.synchronize()


def copying(source, read, target, write):
    """Return the job `write(target)[...] = read(source)`. Both functions make views."""

    def run():
        on_device = aclnn_ops.to_device(target, "sim")
        write(on_device)[...] = read(aclnn_ops.to_device(source, "sim"))
        return on_device.numpy()

    def check(result):
        expected = target.copy()
        write(expected)[...] = read(source)
        assert np.array_equal(result, expected), f"wrong at {np.argwhere(result != expected)[0]}"

    nbytes = write(target).nbytes
    return Job(run, check, nbytes + read(source).nbytes, lambda: copy_contiguous(nbytes))


def case(name, family, size, shape, read, into=None):
    """Copy `read` of an array of `shape`, to a new array or `into` a (shape, view) of another."""
    target_shape, write = into or (read(np.empty(shape, bool)).shape, whole)
    nbytes = write(np.empty(target_shape, bool)).size * size

    def prepare():
        rng = np.random.default_rng(0)
        return copying(noise(rng, shape, size), read, noise(rng, target_shape, size), write)

    return Case(f"copy-{name}", family, prepare, nbytes <= 1.1 * MIB)


ROWS, TRANSPOSES, OTHERS = "copies of rows", "transposes", "other copies"
S = np.s_

CASES = [
    case("rows-256B-1MiB", ROWS, 4, (4096, 128), part(S[:, :64])),
    case("rows-256B-64MiB", ROWS, 4, (2**18, 128), part(S[:, :64])),
    case("rows-256B-unaligned", ROWS, 2, (2**18, 333), part(S[:, 5:133])),
    case("rows-516B-unaligned", ROWS, 4, (130_000, 301), part(S[:, 1:130])),
    case("rows-into-256B", ROWS, 2, (2**16, 128), whole, ((2**16, 301), part(S[:, 7:135]))),
    case("rows-last-token", ROWS, 2, (512, 16, 4096), part(S[:, -1])),
    case("rows-crop-u8", ROWS, 1, (128, 256, 256, 3), part(S[:, 16:240, 16:240])),
    case("rows-heads-128", ROWS, 2, (4, 1024, 32, 128), turned(0, 2, 1, 3)),
    case("rows-broadcast", ROWS, 4, (64,), whole, ((2**17, 64), whole)),
    case("T-u8-1MiB", TRANSPOSES, 1, (1024, 1024), turned()),
    case("T-u8-64MiB", TRANSPOSES, 1, (8192, 8192), turned()),
    case("T-u8-odd", TRANSPOSES, 1, (8191, 8189), turned()),
    case("T-f16-64MiB", TRANSPOSES, 2, (4096, 8192), turned()),
    case("T-f16-odd", TRANSPOSES, 2, (3001, 2999), turned()),
    case("T-f32-1MiB", TRANSPOSES, 4, (512, 512), turned()),
    case("T-f32-odd", TRANSPOSES, 4, (4099, 4091), turned()),
    case("T-f32-5-columns", TRANSPOSES, 4, (1_000_003, 5), turned()),
    case("T-u8-40-rows", TRANSPOSES, 1, (40, 1_600_003), turned()),
    case("T-i64", TRANSPOSES, 8, (2000, 3000), turned()),
    case("T-f16-batched", TRANSPOSES, 2, (128, 1024, 64), turned(0, 2, 1)),
    case("HWC-to-CHW-u8", OTHERS, 1, (128, 224, 224, 3), turned(0, 3, 1, 2)),
    case("CHW-to-HWC-u8", OTHERS, 1, (128, 3, 224, 224), turned(0, 2, 3, 1)),
    case("HWC-to-CHW-u8-1MiB", OTHERS, 1, (480, 720, 3), turned(2, 0, 1)),
    case("heads-64", OTHERS, 2, (8, 1024, 16, 64), turned(0, 2, 1, 3)),
    case("last-column", OTHERS, 4, (2**18, 64), part(S[:, -1])),
    case("every-other-f32", OTHERS, 4, (2048, 4096), part(S[..., ::2])),
    case("every-other-u8", OTHERS, 1, (4096, 8192), part(S[..., ::2])),
    case("into-every-other", OTHERS, 4, (512, 512), whole, ((512, 1024), part(S[..., ::2]))),
    case("number-into-rows", OTHERS, 2, (1,), whole, ((2**15, 512), part(S[:, :256]))),
    case("number-into-column", OTHERS, 4, (1,), whole, ((2**18, 16), part(S[:, 3]))),
]
