"""What every operator must return, in plain NumPy, and how close is close enough.

A reference has its operator's name and arguments. The tests, the benchmarks, `aclnn_ops.testing`
and `aclnn-ops selftest` compare against these. No operator uses them.
"""

from aclnn_ops._reference.indexing import gather as gather
from aclnn_ops._reference.indexing import gather_slices as gather_slices
from aclnn_ops._reference.indexing import scatter as scatter
from aclnn_ops._reference.indexing import scatter_slices as scatter_slices
from aclnn_ops._reference.normalize import normalize as normalize
from aclnn_ops._reference.normalize import standardize as standardize
from aclnn_ops._reference.precision import Expected as Expected
from aclnn_ops._reference.precision import check as check
from aclnn_ops._reference.segments import segment_reduce as segment_reduce
from aclnn_ops._reference.segments import segment_std_mean as segment_std_mean
from aclnn_ops._reference.statistics import batch_norm_stats as batch_norm_stats
from aclnn_ops._reference.statistics import reduce_std_with_mean as reduce_std_with_mean
from aclnn_ops._reference.statistics import std_mean_correction as std_mean_correction
