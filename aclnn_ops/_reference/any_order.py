"""Changes a scatter's operands so that the order of duplicate indices cannot matter.

Our kernels apply duplicates in index order. CANN's need not, so only such calls can judge them.
"""

from typing import Any

import numpy as np

from aclnn_ops._reference import indexing
from aclnn_ops._reference.precision import TOLERANCES


def _exact_terms(values: Any, reduce: str) -> Any:
    """Return floats whose sums, or products, involve no rounding."""
    if not isinstance(values, np.ndarray) or values.dtype.name not in TOLERANCES:
        return values
    wide = values.astype(np.float64)
    if indexing.UFUNCS.get(reduce) is np.multiply:  # Overflow comes in any order, or in none.
        wide = np.copysign(np.where(np.abs(wide) > 3, 2.0, 1.0), wide)
    else:
        wide = np.where(np.isfinite(wide), wide.clip(-8, 8).round(), wide)
    return wide.astype(values.dtype)


def for_any_order(operator: str, arguments: tuple[Any, ...], **options: Any) -> tuple[Any, ...]:
    """Return the data, dim, indices and updates to use in place of the given ones."""
    data, dim, indices, updates = arguments
    reduce = options.get("reduce")
    if reduce not in indexing.OVERWRITES:
        return _exact_terms(data, str(reduce)), dim, indices, _exact_terms(updates, str(reduce))
    if np.ndim(updates):  # Each duplicate gets the value of the one that wins.
        result = getattr(indexing, operator)(*arguments, **options).value
        gather = getattr(indexing, operator.replace("scatter", "gather"))
        updates = gather(result, indices, dim, negative=options.get("negative", "raise")).value
    return data, dim, indices, updates
