"""The operators. Type checkers read the stub beside this file, and editors the docstrings here."""

from aclnn_ops._operators.indexing import gather as gather
from aclnn_ops._operators.indexing import gather_slices as gather_slices
from aclnn_ops._operators.indexing import scatter as scatter
from aclnn_ops._operators.indexing import scatter_slices as scatter_slices
from aclnn_ops._operators.normalize import normalize as normalize
from aclnn_ops._operators.segments import segment_reduce as segment_reduce
from aclnn_ops._operators.segments import segment_std_mean as segment_std_mean
from aclnn_ops._operators.standardize import standardize as standardize
from aclnn_ops._operators.statistics import BatchNormStats as BatchNormStats
from aclnn_ops._operators.statistics import StdMean as StdMean
from aclnn_ops._operators.statistics import batch_norm_stats as batch_norm_stats
from aclnn_ops._operators.statistics import reduce_std_with_mean as reduce_std_with_mean
from aclnn_ops._operators.statistics import std_mean_correction as std_mean_correction
