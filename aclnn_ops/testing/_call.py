"""A call with its right answer."""

from typing import Any

import numpy as np

from aclnn_ops import DeviceArray, _reference


def _on_the_host(result: Any) -> Any:
    if isinstance(result, tuple | list):
        return tuple(map(_on_the_host, result))
    return result.numpy() if isinstance(result, DeviceArray) else np.asarray(result)


def _summary(value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return repr(value)
    notes = [f"{value.dtype} {value.shape}"]
    notes += [f"strides {value.strides}"] * (not value.flags.c_contiguous)
    notes += ["unaligned"] * (not value.flags.aligned)
    notes += [str(value.tolist())] * (value.size <= 16)
    return f"<{', '.join(notes)}>"


class Call:
    """One call of an operator on NumPy arrays: ``Call("gather", x, index, dim=1)``.

    Attributes
    ----------
    operator : str
    args : tuple
    kwargs : dict
        The operator, or your own function, is to be called with ``(*args, **kwargs)``.
    """

    def __init__(self, operator: str, /, *args: Any, **kwargs: Any) -> None:
        self.operator, self.args, self.kwargs = operator, args, kwargs
        # Worked out now, because the function under test may write into its operands.
        self._expected = getattr(_reference, operator)(*args, **kwargs)

    def check(self, result: Any) -> float:
        """Assert that a result, or a pair, has the right shape and dtype and is precise enough.

        The result may be on a device. Returns its largest relative error; the `AssertionError`
        names the worst element, its value and the reference's.
        """
        try:
            return _reference.check(_on_the_host(result), self._expected)
        except AssertionError as error:
            raise AssertionError(f"{self.operator}: {error}") from None

    def __repr__(self) -> str:
        options = [f"{name}={_summary(value)}" for name, value in self.kwargs.items()]
        return f"{self.operator}({', '.join([*map(_summary, self.args), *options])})"
