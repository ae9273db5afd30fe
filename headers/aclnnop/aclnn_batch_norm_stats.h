// A path under which CANN declares some of these operators.
#pragma once

#include "aclnn_ops/operators.h"
