"""Arrays in a device's memory."""

import math
from collections.abc import Callable, Iterator
from sys import getrefcount
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np

from aclnn_ops._binding.dtypes import DType, native
from aclnn_ops._binding.layout import Layout, Shape, dense
from aclnn_ops._runtime import dlpack, host, results
from aclnn_ops._runtime.buffer import NO_PARTS, Buffer, Extent
from aclnn_ops._runtime.checks import as_integer
from aclnn_ops._runtime.cleanups import Lease, new_lease
from aclnn_ops._runtime.device import Device, find_device
from aclnn_ops._runtime.device_books import DeviceBooks
from aclnn_ops._runtime.faults import NONE
from aclnn_ops._runtime.host import NumpyArray
from aclnn_ops._runtime.inputs import as_numpy
from aclnn_ops._runtime.late_errors import raise_if_bad
from aclnn_ops._runtime.stream_books import StreamBooks
from aclnn_ops._runtime.subscripts import select


class DeviceArray:
    """An array on a device, from `to_device`, `empty`, `from_pointer` or an operator.

    It is C-contiguous, except that on ``cpu`` it may borrow any strides. It may be dropped, or
    used on another stream, while work on it is queued. A subscript that selects contiguous memory,
    such as ``x[i]``, ``x[a:b]`` or ``x[i, j, a:b]``, gives a view, which shares its base's memory,
    ordering and late errors. There is no arithmetic: see `load_operator`.

    Examples
    --------
    >>> x = aclnn_ops.to_device(np.arange(6), "sim")
    >>> x.reshape(2, -1)[1].numpy()
    array([3, 4, 5])
    """

    __module__ = "aclnn_ops"
    __slots__ = (
        "__weakref__",
        "_address",
        "_books",
        "_buffer",
        "_layout",
        "_lease",
        "_owner",
        "_writable",
    )
    __array_ufunc__ = None  # So that NumPy leaves `array == x` to us.
    _books: DeviceBooks
    _buffer: Buffer
    _address: int
    _layout: Layout
    _lease: Lease  # Keeps memory of the pool from being used again.
    _owner: object  # Keeps borrowed memory alive.
    _writable: bool
    _cast: ClassVar[Callable[..., "DeviceArray"]]  # An operator, so the layer above sets it.

    def __init__(self, *arguments: object) -> None:
        raise TypeError("a DeviceArray comes from to_device, empty, from_pointer or an operator")

    @property
    def shape(self) -> Shape:
        """The size of each axis."""
        return self._layout.shape

    @property
    def dtype(self) -> DType:
        """The NumPy dtype of its elements."""
        return self._layout.dtype

    @property
    def device(self) -> Device:
        """Where it lives."""
        return find_device(self._books.name)

    @property
    def ptr(self) -> int:
        """The device address of its first element. Queued work may still be writing there."""
        return self._address

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._layout.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._layout.size

    @property
    def nbytes(self) -> int:
        """The bytes that its elements take."""
        return self._layout.nbytes

    def reshape(self, *shape: Any) -> "DeviceArray":
        """Return a view of the same memory in another shape. One size may be -1."""
        sizes = shape[0] if len(shape) == 1 and np.ndim(shape[0]) else shape
        wanted = tuple([as_integer(size, "reshape: each size") for size in sizes])
        known = math.prod([size for size in wanted if size != -1])
        result = wanted
        if wanted.count(-1) == 1 and known > 0:
            result = tuple([self.size // known if size == -1 else size for size in wanted])
        if math.prod(result) != self.size or min(result, default=0) < 0:
            raise ValueError(f"reshape: an array of shape {self.shape} cannot take shape {wanted}")
        if not self._layout.is_dense:
            raise ValueError("reshape: the array is not contiguous; copy it with to_device first")
        return self._view(self._address, dense(result, self.dtype))

    def astype(
        self, dtype: Any, *, out: "DeviceArray | None" = None, stream: Any = None
    ) -> "DeviceArray":
        """Return a copy in another float type, rounded to nearest even. The call only enqueues.

        The types are float32, float16, bfloat16 and, on ``cpu``, float64.

        Examples
        --------
        >>> aclnn_ops.to_device(np.float32([0.5, 1e6]), "sim").astype(np.float16).numpy()
        array([0.5, inf], dtype=float16)
        """
        return self._cast(dtype, out, stream)

    def numpy(self, out: NumpyArray | None = None) -> NumpyArray:
        """Wait for the array's contents, and copy them to a new NumPy array or into ``out``.

        Raises
        ------
        BadIndexError
            If they were computed from a bad index. ``out`` is then unchanged.
        AclError
            If they may come from a kernel that failed.
        """
        layout = dense(self.shape, self.dtype)
        if out is not None:
            check_out(as_numpy_out(out, "numpy: out"), layout, "numpy: out")
        raise_if_bad(self._books, self._buffer)
        result = results.new_result(layout) if out is None else out
        self._copy_to(result)
        return result

    def __getitem__(self, subscript: Any) -> "DeviceArray":
        offset, layout = select(self._layout, subscript)
        return self._view(self._address + offset, layout)

    def __setitem__(self, subscript: Any, value: object) -> NoReturn:
        raise TypeError("to write into a DeviceArray, use to_device(value, out=x[...]) or scatter")

    def __iter__(self) -> Iterator["DeviceArray"]:
        return map(self.__getitem__, range(len(self)))

    def __len__(self) -> int:
        if not self._layout.shape:
            raise TypeError("len() of a 0-d DeviceArray")
        return self._layout.shape[0]

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int | float | complex | list | np.generic | np.ndarray):
            raise TypeError("a DeviceArray cannot be compared by value; call .numpy() first")
        return NotImplemented

    __hash__ = object.__hash__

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
            copied = host.address_of(array), dense(self.shape, self.dtype), array
            return dlpack.export(*copied, target, max_version, is_copy=True)
        if copy or not dlpack.is_same_device(own, target):
            raise BufferError(f"cannot export from {self.device} to {target} with copy={copy}")
        raise_if_bad(self._books, self._buffer)
        for user, ticket in self._buffer.uses.copy().items():
            self._books.wait(user, ticket)
        memory = self._address, self._layout, self
        return dlpack.export(*memory, target, max_version, writable=self._writable)

    def __dlpack_device__(self) -> tuple[int, int]:
        if self.device._kind == "sim":
            raise BufferError("sim's addresses are made up, so they cannot be shared; use .numpy()")
        return dlpack.HOST if self._books.is_host else (dlpack.NPU, self._books.number)

    if not TYPE_CHECKING:  # A type checker would take it for an array on the host.

        def __array__(self, *arguments: object, **options: object) -> NoReturn:
            raise TypeError("a DeviceArray is never copied to the host silently; call .numpy()")

    def __reduce__(self) -> NoReturn:
        raise TypeError("a DeviceArray cannot be copied or pickled; use to_device or .numpy()")

    def __bool__(self) -> NoReturn:
        raise TypeError("a DeviceArray has no truth value; call .numpy() first")

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, device='{self._books.name}')"

    @property
    def _extent(self) -> Extent:
        return self._address + self._layout.low, self._address + self._layout.high

    def _view(self, address: int, layout: Layout) -> "DeviceArray":
        view = wrap(
            self._books, self._buffer, address, layout, self._owner, writable=self._writable
        )
        view._lease = self._lease
        return view

    def _host_view(self) -> NumpyArray:
        """Return a NumPy array over the memory of an array on cpu."""
        return host.view(self._address, self._layout, self)

    def _copy_to(self, target: NumpyArray) -> None:
        books = self._books
        if books.is_host:
            np.copyto(target, self._host_view())
            return
        is_plain = target.flags.c_contiguous and target.dtype.isnative
        staging = target if is_plain else np.empty(self.shape, self.dtype)
        books.context.run(books.acl.download, host.address_of(staging), self._address, self.nbytes)
        if not is_plain:
            np.copyto(target, staging)


_new = object.__new__


def wrap(
    books: DeviceBooks,
    buffer: Buffer,
    address: int,
    layout: Layout,
    owner: object = None,
    *,
    writable: bool = True,
) -> DeviceArray:
    array = _new(DeviceArray)
    array._books, array._buffer, array._address, array._layout = books, buffer, address, layout
    array._lease, array._owner, array._writable = None, owner, writable
    return array


def _count_holders(entry: tuple[Lease, ...]) -> int:
    lease = entry[0]
    return getrefcount(lease)


_UNUSED = _count_holders((new_lease(),))  # What that count is if no array holds the lease.


def take_from_pool(
    books: DeviceBooks, layout: Layout, size_class: int, stream: StreamBooks | None, is_locked: bool
) -> DeviceArray:
    """Return an array that is ready in the order of `stream`; without one, ready now."""
    pool = books.pool
    for entry in pool.recent.get(size_class, ()):
        # This reference claims the block without a lock: another thread now counts one too many.
        lease = entry[0]
        if getrefcount(lease) == _UNUSED:
            block = entry[1]
            uses = block.uses
            if not uses or (stream in uses and len(uses) == 1):
                pool.allocations += 1
                break
    else:
        if not size_class:
            return wrap(books, Buffer(0, 0), 0, layout)
        lease = entry = None
        request = size_class, layout.nbytes, stream
        block, lease = pool.lend(*request) if is_locked else books.change(pool.lend, *request)
    # Written out, and not a call of `wrap`, since every result comes from here.
    block.nbytes = layout.nbytes
    block.writer = None
    block.faults = block.once = NONE
    block.parts = NO_PARTS
    array = _new(DeviceArray)
    array._books = books
    array._buffer = block
    array._address = block.address
    array._layout = layout
    array._lease = lease
    array._owner = None
    array._writable = True
    return array


def allocate(books: DeviceBooks, layout: Layout, stream: StreamBooks | None) -> DeviceArray:
    return take_from_pool(books, layout, books.pool.size_class(layout.nbytes), stream, False)


def upload(books: DeviceBooks, source: NumpyArray) -> DeviceArray:
    """Copy into memory that no stream is using, so that there is none to wait for."""
    array = allocate(books, dense(source.shape, native(source.dtype)), None)
    if books.is_host:
        np.copyto(array._host_view(), source)
    else:
        plain = np.ascontiguousarray(source, array.dtype)
        books.context.run(books.acl.upload, array._address, host.address_of(plain), array.nbytes)
    return array


def as_numpy_out(out: Any, subject: str) -> NumpyArray:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"{subject} must be an array, not {type(out).__name__}")
    return as_numpy(out, subject)


def check_out(out: NumpyArray | DeviceArray, result: Layout, subject: str) -> None:
    """Refuse an array that cannot take a result."""
    if native(out.dtype) != result.dtype:
        raise TypeError(f"{subject} has dtype {out.dtype}, but the result is {result.dtype}")
    if out.shape != result.shape:
        raise ValueError(
            f"{subject} has shape {out.shape}, but the result has shape {result.shape}"
        )
    if not (out._writable if isinstance(out, DeviceArray) else out.flags.writeable):
        raise ValueError(f"{subject} is read-only")
