"""Keeps our rules on CANN's own operators: the stock ones, and the custom_math package's.

`LOWERINGS` lists what they can do, and everything else is refused by name. The two differ from ours
in the same ways, and this is the one table of those:

| Theirs                                           | What we do                                  |
| ------------------------------------------------ | ------------------------------------------- |
| Half statistics round the mean between passes    | Cast to float32 and back                    |
| Batch norm gives float32 and refuses bfloat16    | The same                                    |
| Half scatters may accumulate in the half type    | The same                                    |
| Gather and scatter each lack some dtypes         | Move the bits as a type that both have      |
| NaN or inf when correction >= N                  | Correction 0, then std times 0              |
| The mean of an empty batch is 0                  | Fill with NaN                               |
| Indices are unchecked                            | Check them on the host first (lowering.py)  |
| An unknown reduce code silently overwrites       | Send only 0 to 2, and refuse the rest       |
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from aclnn_ops._binding.dtypes import CARRIERS, FLOAT32, DType, is_half, type_code
from aclnn_ops._binding.layout import dense
from aclnn_ops._binding.two_stage import Scalar
from aclnn_ops._programs.launches import Slot
from aclnn_ops._programs.lowering import Lowering

Arguments = dict[str, Any]

_OVERWRITE, _MULTIPLY = 0, 2
_NAN_BYTE = 0xFF  # In every float type.


def _cast(lowering: Lowering, source: Slot, target: Slot) -> None:
    if not source.layout.size:
        return
    if source.layout.is_dense:  # Flat, since it may have more axes than CANN takes.
        source, target = (Slot(n, dense((a.size,), a.dtype)) for n, a in (source, target))
    lowering.launch("aclnnCast", source, type_code(target.layout.dtype), target)


def _widened(lowering: Lowering, source: Slot) -> Slot:
    if not is_half(source.layout.dtype):
        return source
    wide = lowering.temporary(source.layout.shape, FLOAT32)
    _cast(lowering, source, wide)
    return wide


@contextlib.contextmanager
def _through_float32(lowering: Lowering, *results: Slot) -> Iterator[list[Slot]]:
    """Yield a float32 array in place of each result of a half type, and round it afterwards."""
    wide = [
        lowering.temporary(slot.layout.shape, FLOAT32) if is_half(slot.layout.dtype) else slot
        for slot in results
    ]
    yield wide
    for source, result in zip(wide, results, strict=True):
        if source is not result:
            _cast(lowering, source, result)


def _fill_with_nan(lowering: Lowering, *results: Slot) -> None:
    for result in results:
        lowering.fill_bytes(result, _NAN_BYTE)


def _std_mean(lowering: Lowering, given: Arguments) -> None:
    x, dims, correction, keepdim, *results = given.values()
    if not x.layout.size:
        return _fill_with_nan(lowering, *results)
    x = _widened(lowering, x)
    with _through_float32(lowering, *results) as (std, mean):
        if correction < x.layout.size // std.layout.size:
            lowering.launch("aclnnStdMeanCorrection", x, dims, correction, keepdim, std, mean)
        else:  # Our std is 0 here. Times 0 keeps the NaN of data that is not finite.
            spread = lowering.temporary(std.layout.shape, FLOAT32)
            lowering.launch("aclnnStdMeanCorrection", x, dims, 0, keepdim, spread, mean)
            lowering.launch("aclnnMuls", spread, Scalar(bytes(4), FLOAT32), std)
    return None


def _batch_norm(lowering: Lowering, given: Arguments) -> None:
    x, eps, *results = given.values()
    if not x.layout.size:
        return _fill_with_nan(lowering, *results)
    x = _widened(lowering, x)
    with _through_float32(lowering, *results) as wide:
        return lowering.launch("aclnnBatchNormStats", x, eps, *wide)


def _check_indexing(lowering: Lowering, given: Arguments) -> DType:
    """Refuse what neither gather nor scatter has; return the type that carries the data's bits."""
    if given["negative"]:
        lowering.refuse("negative='wrap' or 'skip'")
    if given["self"].layout.shape[given["dim"]] > 2**31:
        lowering.refuse("index beyond int32")
    return CARRIERS[given["self"].layout.dtype.itemsize]


def _gather(lowering: Lowering, given: Arguments) -> None:
    carrier = _check_indexing(lowering, given)
    x, dim, index, _, _, out = given.values()
    if out.layout.size:
        lowering.launch("aclnnGather", x.as_type(carrier), dim, index, out.as_type(carrier))


def _scatter(lowering: Lowering, given: Arguments) -> None:
    carrier = _check_indexing(lowering, given)
    data, dim, index, updates, number, reduction, include_self, _, out = given.values()
    if reduction > _MULTIPLY:
        lowering.refuse("amax, amin or mean")
    if not include_self:
        lowering.refuse("include_self=False")
    if not out.layout.size:
        return
    if number is not None:
        one = lowering.temporary((1,), number.dtype)
        fill(lowering, one, number)
        updates = Slot(one.number, one.layout.repeated(index.layout.shape))
    if reduction == _OVERWRITE:
        data, updates, out = (slot.as_type(carrier) for slot in (data, updates, out))
        lowering.launch("aclnnScatter", data, dim, index, updates, reduction, out)
        return
    data, updates = _widened(lowering, data), _widened(lowering, updates)
    with _through_float32(lowering, out) as (wide,):
        lowering.launch("aclnnScatter", data, dim, index, updates, reduction, wide)


def fill(lowering: Lowering, out: Slot, number: Any) -> None:
    """Set every element. Integer types carry the bits, since a float's NaN might not survive."""
    carrier = np.dtype(f"i{number.dtype.itemsize}")
    lowering.launch("aclnnInplaceFillScalar", out.as_type(carrier), number._replace(dtype=carrier))


LOWERINGS: dict[str, Callable[[Lowering, Arguments], None]] = {
    "aclnnStdMeanCorrection": _std_mean,
    "aclnnBatchNormStats": _batch_norm,
    "aclnnOpsGather": _gather,
    "aclnnOpsScatter": _scatter,
    "aclnnOpsCast": lambda lowering, given: _cast(lowering, *given.values()),
    "aclnnOpsFill": lambda lowering, given: fill(lowering, *given.values()),
}


def lower(lowering: Lowering, given: Arguments) -> None:
    if lowering.call.entry not in LOWERINGS:
        lowering.refuse(lowering.name)
    LOWERINGS[lowering.call.entry](lowering, given)
