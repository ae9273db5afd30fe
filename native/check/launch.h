// For `build.sh --check`: g++ cannot parse <<<>>>, so a launch becomes a call of the kernel.
#pragma once

#define ACLNN_OPS_LAUNCH(cores, stream, ...) \
  static_cast<void>(cores), static_cast<void>(stream), __VA_ARGS__
