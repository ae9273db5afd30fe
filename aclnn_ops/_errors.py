"""The exceptions of our own. Bad arguments raise the usual built-in ones."""


class AclError(RuntimeError):
    """A C call failed.

    Attributes
    ----------
    code : int
        The status that it returned, such as 107002.
    name : str
        The status's name in CANN's headers, such as ``"ACL_ERROR_RT_CONTEXT_NULL"``.
    call : str
        The C function.
    detail : str
        The library's own explanation, if it gave one.
    """

    __module__ = "aclnn_ops"

    def __init__(self, code: int, name: str, call: str, detail: str = "") -> None:
        super().__init__(code, name, call, detail)
        self.code = code
        self.name = name
        self.call = call
        self.detail = detail

    def __str__(self) -> str:
        summary = f"{self.call} failed with {self.code} ({self.name})"
        return f"{summary}: {self.detail}" if self.detail else summary


class OutOfMemoryError(AclError, MemoryError):
    """Memory ran out, or reached its limit, even after the cache was emptied."""

    __module__ = "aclnn_ops"


class BadIndexError(IndexError):
    """An index, or an offset of a segment, is out of range.

    Attributes
    ----------
    value : int
        The first such value.
    position : tuple of int
        Where it stands in its array.
    size : int
        The size of the axis that it points into.
    """

    __module__ = "aclnn_ops"

    def __init__(self, message: str, value: int, position: tuple[int, ...], size: int) -> None:
        super().__init__(message)
        self.value = value
        self.position = position
        self.size = size

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (*self.args, self.value, self.position, self.size), self.__dict__


class DeviceUnavailableError(RuntimeError):
    """A device cannot be opened, or can no longer be used. The message says what was tried."""

    __module__ = "aclnn_ops"
