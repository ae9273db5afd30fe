// What stands for <<<>>> on sim: see native/kernels/launch.h.
#pragma once

#include <functional>
#include <type_traits>

#include "acl/acl.h"

namespace aclnn_ops::model {

// Queues one run of `body` on each core, or throws Error.
void launch(const char* name, int cores, aclrtStream stream, std::function<void()> body);

template <class... Parameters>
auto launcher(const char* name, int cores, aclrtStream stream, void (*kernel)(Parameters...)) {
  static_assert((std::is_trivially_copyable_v<Parameters> && ...),
                "a launch copies the bytes of its arguments");
  return
      [=](Parameters... arguments) { launch(name, cores, stream, [=] { kernel(arguments...); }); };
}

}  // namespace aclnn_ops::model
