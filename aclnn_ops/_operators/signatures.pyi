# What type checkers see of the operators. A result is the `out` that was given, else a DeviceArray
# if any operand is one, else a NumPy array.
#
# Each operand has an overload of its own. One that took every mix would also match NumPy arrays,
# and mypy answers Any when two overloads match. Those of the scatters overlap only for a call that
# lacks its indices or updates, which raises.
# mypy: disable-error-code="overload-overlap"

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, Protocol, TypeAlias, TypedDict, overload

from numpy import ndarray
from numpy.typing import DTypeLike
from typing_extensions import Buffer, TypeVar, Unpack

from aclnn_ops._operators.indexing import Reduce
from aclnn_ops._operators.indices import Negative
from aclnn_ops._operators.segments import Reduce as SegmentReduce
from aclnn_ops._operators.standardize import Mode
from aclnn_ops._runtime.array import DeviceArray
from aclnn_ops._runtime.device import Device
from aclnn_ops._runtime.stream import Stream

class _Convertible(Protocol):
    def __array__(self) -> Any: ...

class _Lazy(Protocol):
    def __dask_graph__(self) -> Any: ...
    def map_overlap(self, *args: Any, **kwargs: Any) -> Any: ...

_Numpy: TypeAlias = ndarray[Any, Any]
_Host: TypeAlias = _Convertible | Buffer | Sequence[Any] | complex
_Array: TypeAlias = _Host | DeviceArray
_Dims: TypeAlias = int | Sequence[int] | None
_Out = TypeVar("_Out", bound=_Numpy | DeviceArray)
_Outs: TypeAlias = tuple[_Numpy | DeviceArray | None, _Numpy | DeviceArray | None]
_Result = TypeVar("_Result", covariant=True, default=Any)

class StdMean(NamedTuple, Generic[_Result]):
    std: _Result
    mean: _Result

class BatchNormStats(NamedTuple, Generic[_Result]):
    mean: _Result
    invstd: _Result

class _Where(TypedDict, total=False):
    device: str | Device | None
    stream: Stream | None

class _Floats(_Where, total=False):
    dtype: DTypeLike | None

class _Reduction(_Floats, total=False):
    axis: _Dims
    keepdims: bool | None
    ddof: int | None

class _Normalize(_Floats, total=False):
    eps: float
    dim: int | None
    axis: int | None

class _Standardize(_Floats, total=False):
    eps: float | None
    axis: _Dims

class _Indexing(_Where, total=False):
    negative: Negative
    axis: int | None

class _GatherSlices(_Indexing, total=False):
    fill_value: Any

class _Gather(_GatherSlices, total=False):
    batch_dims: int | None

class _Scatter(_Indexing, total=False):
    include_self: bool

class _Segments(_Floats, total=False):
    dim: int | None
    axis: int | None
    negative: Negative
    fill_value: Any

class _SegmentStatistics(_Segments, total=False):
    ddof: int | None

# fmt: off
@overload
def std_mean_correction(x: _Lazy, dim: _Dims = None, correction: int = 1, keepdim: bool = False, *,
    out: None = None, **options: Unpack[_Reduction]) -> StdMean[Any]: ...
@overload
def std_mean_correction(x: _Host, dim: _Dims = None, correction: int = 1, keepdim: bool = False, *,
    out: None = None, **options: Unpack[_Reduction]) -> StdMean[_Numpy]: ...
@overload
def std_mean_correction(x: DeviceArray, dim: _Dims = None, correction: int = 1,
    keepdim: bool = False, *, out: None = None,
    **options: Unpack[_Reduction]) -> StdMean[DeviceArray]: ...
@overload
def std_mean_correction(x: _Array, dim: _Dims = None, correction: int = 1, keepdim: bool = False, *,
    out: _Outs, **options: Unpack[_Reduction]) -> StdMean[Any]: ...

@overload
def batch_norm_stats(x: _Lazy, eps: float = 1e-5, *, out: None = None,
    **options: Unpack[_Floats]) -> BatchNormStats[Any]: ...
@overload
def batch_norm_stats(x: _Host, eps: float = 1e-5, *, out: None = None,
    **options: Unpack[_Floats]) -> BatchNormStats[_Numpy]: ...
@overload
def batch_norm_stats(x: DeviceArray, eps: float = 1e-5, *, out: None = None,
    **options: Unpack[_Floats]) -> BatchNormStats[DeviceArray]: ...
@overload
def batch_norm_stats(x: _Array, eps: float = 1e-5, *, out: _Outs,
    **options: Unpack[_Floats]) -> BatchNormStats[Any]: ...

@overload
def reduce_std_with_mean(x: _Host, mean: _Host, dim: _Dims = None, correction: int = 1,
    keepdim: bool = False, invert: bool = False, eps: float = 0.0, *, out: None = None,
    **options: Unpack[_Reduction]) -> _Numpy: ...
@overload
def reduce_std_with_mean(x: DeviceArray, mean: _Array, dim: _Dims = None, correction: int = 1,
    keepdim: bool = False, invert: bool = False, eps: float = 0.0, *, out: None = None,
    **options: Unpack[_Reduction]) -> DeviceArray: ...
@overload
def reduce_std_with_mean(x: _Array, mean: DeviceArray, dim: _Dims = None, correction: int = 1,
    keepdim: bool = False, invert: bool = False, eps: float = 0.0, *, out: None = None,
    **options: Unpack[_Reduction]) -> DeviceArray: ...
@overload
def reduce_std_with_mean(x: _Array, mean: _Array, dim: _Dims = None, correction: int = 1,
    keepdim: bool = False, invert: bool = False, eps: float = 0.0, *, out: _Out,
    **options: Unpack[_Reduction]) -> _Out: ...

@overload
def normalize(x: _Host, mean: _Host, invstd: _Host | None = None, *, std: _Host | None = None,
    weight: _Host | None = None, bias: _Host | None = None, out: None = None,
    **options: Unpack[_Normalize]) -> _Numpy: ...
@overload
def normalize(x: DeviceArray, mean: _Array, invstd: _Array | None = None, *,
    std: _Array | None = None, weight: _Array | None = None, bias: _Array | None = None,
    out: None = None, **options: Unpack[_Normalize]) -> DeviceArray: ...
@overload
def normalize(x: _Array, mean: DeviceArray, invstd: _Array | None = None, *,
    std: _Array | None = None, weight: _Array | None = None, bias: _Array | None = None,
    out: None = None, **options: Unpack[_Normalize]) -> DeviceArray: ...
@overload
def normalize(x: _Array, mean: _Array, invstd: DeviceArray, *, std: _Array | None = None,
    weight: _Array | None = None, bias: _Array | None = None, out: None = None,
    **options: Unpack[_Normalize]) -> DeviceArray: ...
@overload
def normalize(x: _Array, mean: _Array, invstd: _Array | None = None, *, std: DeviceArray,
    weight: _Array | None = None, bias: _Array | None = None, out: None = None,
    **options: Unpack[_Normalize]) -> DeviceArray: ...
@overload
def normalize(x: _Array, mean: _Array, invstd: _Array | None = None, *, std: _Array | None = None,
    weight: DeviceArray, bias: _Array | None = None, out: None = None,
    **options: Unpack[_Normalize]) -> DeviceArray: ...
@overload
def normalize(x: _Array, mean: _Array, invstd: _Array | None = None, *, std: _Array | None = None,
    weight: _Array | None = None, bias: DeviceArray, out: None = None,
    **options: Unpack[_Normalize]) -> DeviceArray: ...
@overload
def normalize(x: _Array, mean: _Array, invstd: _Array | None = None, *, std: _Array | None = None,
    weight: _Array | None = None, bias: _Array | None = None, out: _Out,
    **options: Unpack[_Normalize]) -> _Out: ...

@overload
def standardize(x: _Host, dim: _Dims = -1, mode: Mode = "standard", *, weight: _Host | None = None,
    bias: _Host | None = None, out: None = None, **options: Unpack[_Standardize]) -> _Numpy: ...
@overload
def standardize(x: DeviceArray, dim: _Dims = -1, mode: Mode = "standard", *,
    weight: _Array | None = None, bias: _Array | None = None, out: None = None,
    **options: Unpack[_Standardize]) -> DeviceArray: ...
@overload
def standardize(x: _Array, dim: _Dims = -1, mode: Mode = "standard", *, weight: DeviceArray,
    bias: _Array | None = None, out: None = None,
    **options: Unpack[_Standardize]) -> DeviceArray: ...
@overload
def standardize(x: _Array, dim: _Dims = -1, mode: Mode = "standard", *,
    weight: _Array | None = None, bias: DeviceArray, out: None = None,
    **options: Unpack[_Standardize]) -> DeviceArray: ...
@overload
def standardize(x: _Array, dim: _Dims = -1, mode: Mode = "standard", *,
    weight: _Array | None = None, bias: _Array | None = None, out: _Out,
    **options: Unpack[_Standardize]) -> _Out: ...

@overload
def gather(x: _Host, index: _Host, dim: int = 0, *, out: None = None,
    **options: Unpack[_Gather]) -> _Numpy: ...
@overload
def gather(x: DeviceArray, index: _Array, dim: int = 0, *, out: None = None,
    **options: Unpack[_Gather]) -> DeviceArray: ...
@overload
def gather(x: _Array, index: DeviceArray, dim: int = 0, *, out: None = None,
    **options: Unpack[_Gather]) -> DeviceArray: ...
@overload
def gather(x: _Array, index: _Array, dim: int = 0, *, out: _Out,
    **options: Unpack[_Gather]) -> _Out: ...

@overload
def gather_slices(x: _Host, index: _Host, dim: int = 0, *, out: None = None,
    **options: Unpack[_GatherSlices]) -> _Numpy: ...
@overload
def gather_slices(x: DeviceArray, index: _Array, dim: int = 0, *, out: None = None,
    **options: Unpack[_GatherSlices]) -> DeviceArray: ...
@overload
def gather_slices(x: _Array, index: DeviceArray, dim: int = 0, *, out: None = None,
    **options: Unpack[_GatherSlices]) -> DeviceArray: ...
@overload
def gather_slices(x: _Array, index: _Array, dim: int = 0, *, out: _Out,
    **options: Unpack[_GatherSlices]) -> _Out: ...

@overload
def scatter(data: _Host, dim: int = ..., indices: _Host = ..., updates: _Host = ...,
    reduce: Reduce | None = None, *, out: None = None, **options: Unpack[_Scatter]) -> _Numpy: ...
@overload
def scatter(data: DeviceArray, dim: int = ..., indices: _Array = ..., updates: _Array = ...,
    reduce: Reduce | None = None, *, out: None = None,
    **options: Unpack[_Scatter]) -> DeviceArray: ...
@overload
def scatter(data: _Array, dim: int = ..., indices: DeviceArray = ..., updates: _Array = ...,
    reduce: Reduce | None = None, *, out: None = None,
    **options: Unpack[_Scatter]) -> DeviceArray: ...
@overload
def scatter(data: _Array, dim: int = ..., indices: _Array = ..., updates: DeviceArray = ...,
    reduce: Reduce | None = None, *, out: None = None,
    **options: Unpack[_Scatter]) -> DeviceArray: ...
@overload
def scatter(data: _Array, dim: int = ..., indices: _Array = ..., updates: _Array = ...,
    reduce: Reduce | None = None, *, out: _Out, **options: Unpack[_Scatter]) -> _Out: ...

@overload
def scatter_slices(data: _Host, dim: int = ..., indices: _Host = ..., updates: _Host = ...,
    reduce: Reduce | None = None, *, out: None = None, **options: Unpack[_Scatter]) -> _Numpy: ...
@overload
def scatter_slices(data: DeviceArray, dim: int = ..., indices: _Array = ..., updates: _Array = ...,
    reduce: Reduce | None = None, *, out: None = None,
    **options: Unpack[_Scatter]) -> DeviceArray: ...
@overload
def scatter_slices(data: _Array, dim: int = ..., indices: DeviceArray = ..., updates: _Array = ...,
    reduce: Reduce | None = None, *, out: None = None,
    **options: Unpack[_Scatter]) -> DeviceArray: ...
@overload
def scatter_slices(data: _Array, dim: int = ..., indices: _Array = ..., updates: DeviceArray = ...,
    reduce: Reduce | None = None, *, out: None = None,
    **options: Unpack[_Scatter]) -> DeviceArray: ...
@overload
def scatter_slices(data: _Array, dim: int = ..., indices: _Array = ..., updates: _Array = ...,
    reduce: Reduce | None = None, *, out: _Out, **options: Unpack[_Scatter]) -> _Out: ...

@overload
def segment_reduce(x: _Host, offsets: _Host | None = None, reduce: SegmentReduce = "add", *,
    index: _Host | None = None, weights: _Host | None = None, lengths: _Host | None = None,
    out: None = None, **options: Unpack[_Segments]) -> _Numpy: ...
@overload
def segment_reduce(x: DeviceArray, offsets: _Array | None = None, reduce: SegmentReduce = "add", *,
    index: _Array | None = None, weights: _Array | None = None, lengths: _Array | None = None,
    out: None = None, **options: Unpack[_Segments]) -> DeviceArray: ...
@overload
def segment_reduce(x: _Array, offsets: DeviceArray, reduce: SegmentReduce = "add", *,
    index: _Array | None = None, weights: _Array | None = None, lengths: _Array | None = None,
    out: None = None, **options: Unpack[_Segments]) -> DeviceArray: ...
@overload
def segment_reduce(x: _Array, offsets: _Array | None = None, reduce: SegmentReduce = "add", *,
    index: DeviceArray, weights: _Array | None = None, lengths: _Array | None = None,
    out: None = None, **options: Unpack[_Segments]) -> DeviceArray: ...
@overload
def segment_reduce(x: _Array, offsets: _Array | None = None, reduce: SegmentReduce = "add", *,
    index: _Array | None = None, weights: DeviceArray, lengths: _Array | None = None,
    out: None = None, **options: Unpack[_Segments]) -> DeviceArray: ...
@overload
def segment_reduce(x: _Array, offsets: _Array | None = None, reduce: SegmentReduce = "add", *,
    index: _Array | None = None, weights: _Array | None = None, lengths: DeviceArray,
    out: None = None, **options: Unpack[_Segments]) -> DeviceArray: ...
@overload
def segment_reduce(x: _Array, offsets: _Array | None = None, reduce: SegmentReduce = "add", *,
    index: _Array | None = None, weights: _Array | None = None, lengths: _Array | None = None,
    out: _Out, **options: Unpack[_Segments]) -> _Out: ...

@overload
def segment_std_mean(x: _Host, offsets: _Host | None = None, correction: int = 1, *,
    index: _Host | None = None, lengths: _Host | None = None, out: None = None,
    **options: Unpack[_SegmentStatistics]) -> StdMean[_Numpy]: ...
@overload
def segment_std_mean(x: DeviceArray, offsets: _Array | None = None, correction: int = 1, *,
    index: _Array | None = None, lengths: _Array | None = None, out: None = None,
    **options: Unpack[_SegmentStatistics]) -> StdMean[DeviceArray]: ...
@overload
def segment_std_mean(x: _Array, offsets: DeviceArray, correction: int = 1, *,
    index: _Array | None = None, lengths: _Array | None = None, out: None = None,
    **options: Unpack[_SegmentStatistics]) -> StdMean[DeviceArray]: ...
@overload
def segment_std_mean(x: _Array, offsets: _Array | None = None, correction: int = 1, *,
    index: DeviceArray, lengths: _Array | None = None, out: None = None,
    **options: Unpack[_SegmentStatistics]) -> StdMean[DeviceArray]: ...
@overload
def segment_std_mean(x: _Array, offsets: _Array | None = None, correction: int = 1, *,
    index: _Array | None = None, lengths: DeviceArray, out: None = None,
    **options: Unpack[_SegmentStatistics]) -> StdMean[DeviceArray]: ...
@overload
def segment_std_mean(x: _Array, offsets: _Array | None = None, correction: int = 1, *,
    index: _Array | None = None, lengths: _Array | None = None, out: _Outs,
    **options: Unpack[_SegmentStatistics]) -> StdMean[Any]: ...
