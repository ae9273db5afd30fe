"""Arrays in a device's memory."""

from collections.abc import Callable, Iterator
from math import prod
from struct import Struct
from typing import Any, ClassVar

import numpy as np

from aclnn_ops._binding.core import DENSE, EXPORT, READ, STRIDED, TYPES, Recorded
from aclnn_ops._binding.dtypes import UINT8, DType, native
from aclnn_ops._binding.layout import Layout, Shape
from aclnn_ops._runtime import dlpack, host, views
from aclnn_ops._runtime.device import Device, find_device
from aclnn_ops._runtime.host import NumpyArray
from aclnn_ops._runtime.inputs import as_numpy
from aclnn_ops._runtime.open_device import Handle, Keeper, OpenDevice, new_holder
from aclnn_ops._runtime.refusals import Refusals
from aclnn_ops._runtime.results import new_result
from aclnn_ops._runtime.scopes import refuse_in_graph

# What an array and its views share: the handle, the address if the memory is borrowed, the bytes.
Buffer = tuple[int, int, int, Keeper]

# A read downloads a view's gaps too, unless they exceed its own bytes by more than this.
_SMALL_GAPS = 64 << 10


class _Packers(dict[int, Callable[..., bytes]]):
    """By the number of sizes and strides, the function that packs an array's record."""

    def __missing__(self, count: int) -> Callable[..., bytes]:
        return self.setdefault(count, Struct(f"4L{3 + count}l").pack)


_packers = _Packers()


class DeviceArray(Recorded, Refusals):
    """An array on a device, from `to_device`, `empty`, `from_pointer` or an operator.

    It may be dropped, or used on another stream, while work on it is queued. Integers, slices with
    a positive step, ``...`` and ``None`` in a subscript give a view, as `T`, `transpose` and
    `squeeze` do. A view shares its base's memory and ordering, and the late errors of its elements.
    ``x[ids]`` and ``x[ids] = value``, with one integer array, are `gather_slices` and
    `scatter_slices` in place, with ``negative="wrap"``. For arithmetic, see `load_operator`.

    Examples
    --------
    >>> x = aclnn_ops.to_device(np.arange(6), "sim").reshape(2, -1)
    >>> x[:, -1] = 9
    >>> x.T[[2, 0]].numpy()
    array([[9, 9],
           [0, 3]])
    """

    __module__ = "aclnn_ops"
    __slots__ = (
        "__weakref__",
        "_buffer",
        "_dtype",
        "_offset",
        "_opened",
        "_shape",
        "_strides",
        "_writable",
    )
    _opened: OpenDevice
    _buffer: Buffer
    _offset: int  # In bytes.
    _shape: Shape
    _strides: Shape | None  # None in C order.
    _dtype: DType
    _writable: bool
    # These run operators, so the layer above sets them.
    _astype: ClassVar[Callable[..., "DeviceArray"]]
    _copy: ClassVar[Callable[..., "DeviceArray"]]
    _take: ClassVar[Callable[..., "DeviceArray"]]
    _assign: ClassVar[Callable[..., None]]

    def __init__(self, *arguments: object) -> None:
        raise TypeError("a DeviceArray comes from to_device, empty, from_pointer or an operator")

    @property
    def shape(self) -> Shape:
        """The size of each axis."""
        return self._shape

    @property
    def dtype(self) -> DType:
        """The NumPy dtype of its elements."""
        return self._dtype

    @property
    def device(self) -> Device:
        """Where it lives."""
        return find_device(self._opened.name)

    @property
    def ptr(self) -> int:
        """The device address of its first element. Queued work may still be writing there."""
        if borrowed := self._buffer[1]:
            return borrowed + self._offset
        return self._opened.call(self._opened.core.aclnnCoreLocate, self._record, 0)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return prod(self._shape)

    @property
    def nbytes(self) -> int:
        """The bytes that its elements take."""
        return prod(self._shape) * self._dtype.itemsize

    @property
    def strides(self) -> Shape:
        """The bytes from one element to the next, along each axis."""
        return tuple([step * self._dtype.itemsize for step in self._layout.strides])

    @property
    def T(self) -> "DeviceArray":
        """A view with the axes in reverse order."""
        return self.transpose()

    def transpose(self, *axes: Any) -> "DeviceArray":
        """Return a view with the axes in this order, or else in reverse order."""
        return self._view(views.transposed(self._layout, axes))

    def squeeze(self, axis: int | Shape | None = None) -> "DeviceArray":
        """Return a view without these axes of size 1, or else without any."""
        return self._view(views.squeezed(self._layout, axis))

    def reshape(self, *shape: Any) -> "DeviceArray":
        """Return the elements in another shape: a view if NumPy would give one, and else a copy.

        One size may be -1.
        """
        wanted = views.resolve_shape(self._shape, shape)
        layout = self._layout.reshaped(wanted)
        return self.copy().reshape(wanted) if layout is None else self._view(layout)

    def copy(self, *, stream: Any = None) -> "DeviceArray":
        """Return a copy in C order, on the same device. The call only enqueues."""
        return self._copy(stream)

    def astype(
        self, dtype: Any, *, out: "DeviceArray | None" = None, stream: Any = None
    ) -> "DeviceArray":
        """Return a copy in a float type, rounded to nearest even. The call only enqueues.

        The array holds floats, integers or bools. The result is float32, float16, bfloat16 or, on
        ``cpu``, float64.

        Examples
        --------
        >>> aclnn_ops.to_device(np.float32([0.5, 1e6]), "sim").astype(np.float16).numpy()
        array([0.5, inf], dtype=float16)
        """
        return self._astype(dtype, out, stream)

    def numpy(self, out: NumpyArray | None = None) -> NumpyArray:
        """Wait for the array's contents, and copy them to a new NumPy array or into ``out``.

        Raises
        ------
        BadIndexError
            If they were computed from a bad index. ``out`` is then unchanged.
        AclError
            If they may come from a kernel that failed.
        """
        if out is None:
            return self._copy_to(new_result(self._shape, self._dtype))
        check_out(as_numpy_out(out, "numpy: out"), self._shape, self._dtype, "numpy: out")
        return self._copy_to(out)

    def item(self) -> Any:
        """Wait for the array's one element, and return it as a Python number."""
        if self.size != 1:
            raise ValueError(f"item: the array has shape {self._shape}; use .numpy(), or x[...]")
        return self.numpy().item()

    def __getitem__(self, subscript: Any) -> "DeviceArray":
        offset, layout, pick = views.select(self._layout, subscript)
        view = self._view(layout, offset)
        return view if pick is None else view._take(pick)

    def __setitem__(self, subscript: Any, value: Any) -> None:
        offset, layout, pick = views.select(self._layout, subscript)
        self._view(layout, offset)._assign(pick, value)

    def __iter__(self) -> Iterator["DeviceArray"]:
        return map(self.__getitem__, range(len(self)))

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("len() of a 0-d DeviceArray")
        return self._shape[0]

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Export the memory. This waits for our work on it, so any ``stream`` may use it."""
        own = self.__dlpack_device__()
        target = own if dl_device is None else (int(dl_device[0]), int(dl_device[1]))
        if target == dlpack.HOST and (copy or (copy is None and own != dlpack.HOST)):
            array = self.numpy()
            copied = host.address_of(array), Layout(self._shape, self._dtype), array
            return dlpack.export(*copied, target, max_version, is_copy=True)
        if copy or not dlpack.is_same_device(own, target):
            raise BufferError(f"cannot export from {self.device} to {target} with copy={copy}")
        self._read(0, EXPORT)
        memory = self.ptr, self._layout, self
        return dlpack.export(*memory, target, max_version, writable=self._writable)

    def __dlpack_device__(self) -> tuple[int, int]:
        if self.device._kind == "sim":
            raise BufferError("sim's addresses are made up, so they cannot be shared; use .numpy()")
        return dlpack.HOST if self._opened.is_host else (dlpack.NPU, self._opened.number)

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, device='{self._opened.name}')"

    @property
    def _layout(self) -> Layout:
        return Layout(self._shape, self._dtype, self._strides)

    def _view(self, layout: Layout, offset: int = 0) -> "DeviceArray":
        offset += self._offset
        return wrap(self._opened, self._buffer, offset, layout, self._owner, self._writable)

    def _host_view(self) -> NumpyArray:
        """Return a NumPy array over the same addresses. Only on cpu can it be read."""
        return host.view(self.ptr, self._layout, self)

    def _read(self, target: int, reading: int) -> int:
        opened = self._opened
        refuse_in_graph(opened, "reading an array")
        result = opened.call(opened.core.aclnnCoreRead, self._record, target, reading)
        if opened.borrowed:
            opened.tidy_if_cheap()
        return result

    def _copy_to(self, target: NumpyArray, reading: int = READ) -> NumpyArray:
        if self._strides is None and target.flags.c_contiguous and target.dtype.isnative:
            self._read(id(target), reading)
        elif self._opened.is_host:
            self._read(0, reading)
            np.copyto(target, self._host_view())
        elif (extent := self._layout.span[1]) <= 2 * self.nbytes + _SMALL_GAPS:
            self._read(id(memory := new_result((extent,), UINT8)), reading)
            np.copyto(target, np.ndarray(self._shape, self._dtype, memory, 0, self.strides))
        else:
            self._read(0, reading)  # An error that is raised once belongs to this array.
            self.copy()._copy_to(target, reading)
        return target


_new = object.__new__


def wrap(
    opened: OpenDevice, buffer: Buffer, offset: int, layout: Layout, owner: object, writable: bool
) -> DeviceArray:
    array = _new(DeviceArray)
    array._opened, array._buffer, array._offset = opened, buffer, offset
    array._owner, array._writable = owner, writable
    array._shape = shape = layout.shape
    array._strides = strides = layout.own_strides
    array._dtype, core_type, _ = TYPES[layout.dtype]
    sizes = shape + (strides or ())
    array._record = _packers[len(sizes)](
        STRIDED if strides else DENSE, *buffer[:3], offset, core_type, len(shape), *sizes
    )
    return array


def new_array(opened: OpenDevice, shape: Shape, dtype: DType) -> DeviceArray:
    """Return an array that gets its memory when it is first used, in that call's stream order."""
    # `wrap` and `new_handle` are written out, since every result comes from here.
    array = _new(DeviceArray)
    array._dtype, core_type, itemsize = TYPES[dtype]
    handle, keeper = next(opened.handles), new_holder()
    keeper[()] = Handle(handle)
    nbytes, rank = prod(shape) * itemsize, len(shape)
    array._record = _packers[rank](DENSE, handle, 0, nbytes, 0, core_type, rank, *shape)
    array._buffer = handle, 0, nbytes, keeper
    array._opened = opened
    array._shape = shape
    array._offset = 0
    array._strides = array._owner = None
    array._writable = True
    return array


def borrow(
    opened: OpenDevice, address: int, layout: Layout, owner: object, *, writable: bool = True
) -> DeviceArray:
    (low, high), (handle, keeper) = layout.span, opened.new_handle()
    return wrap(opened, (handle, address + low, high - low, keeper), -low, layout, owner, writable)


def upload(opened: OpenDevice, source: NumpyArray) -> DeviceArray:
    """Copy into memory that no stream is using, so that there is none to wait for."""
    array = new_array(opened, source.shape, source.dtype)
    plain = np.ascontiguousarray(source, array._dtype)
    opened.call(opened.core.aclnnCoreUpload, array._record, id(plain))
    return array


def as_numpy_out(out: Any, subject: str) -> NumpyArray:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"{subject} must be an array, not {type(out).__name__}")
    return as_numpy(out, subject)


def check_out(out: NumpyArray | DeviceArray, shape: Shape, dtype: DType, subject: str) -> None:
    """Refuse an array that cannot take a result."""
    if native(out.dtype) != dtype:
        raise TypeError(f"{subject} has dtype {out.dtype}, but the result is {dtype}")
    if out.shape != shape:
        raise ValueError(f"{subject} has shape {out.shape}, but the result has shape {shape}")
    if not (out._writable if isinstance(out, DeviceArray) else out.flags.writeable):
        raise ValueError(f"{subject} is read-only")
