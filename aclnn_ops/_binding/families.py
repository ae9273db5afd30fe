"""The groups in which `aclnn-ops build` tests our Ascend kernels, and enables them."""

STATISTICS, ELEMENTWISE, GATHER, SCATTER, SEGMENTS = FAMILIES = (
    "statistics",
    "elementwise",
    "gather",
    "scatter",
    "segments",
)

# In the kernels' prefix: the enabled families, one on each line. Without the file, all are enabled.
ENABLED_FILE = "families"
