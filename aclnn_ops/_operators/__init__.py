"""The public functions: each converts its arguments, and words its rules."""

from aclnn_ops._operators import creation, subscripts
from aclnn_ops._runtime.array import DeviceArray

# DeviceArray lies in a lower layer, but some of its methods run operators.
DeviceArray._astype, DeviceArray._copy = creation.astype, creation.copy
DeviceArray._take, DeviceArray._assign = subscripts.take, subscripts.assign
