// How a kernel starts, as in the vendor's samples:
//
//   kernel<<<cores, nullptr, stream>>>(arguments...);
//   end_launch("kernel");
//
// No kernel is a template, since bisheng writes each one's host stub as text, outside its
// namespace. For sim, src/model/rewrite_launches.cmake turns the first line into a plain call.
#pragma once

#include <cstdint>

namespace aclnn_ops::ascend {

// A device address, as the host passes it for a GM_ADDR.
inline uint8_t* as_bytes(void* address) { return static_cast<uint8_t*>(address); }

// <<<>>> returns nothing, so this throws an Error if the launch has failed.
void end_launch(const char* kernel);

}  // namespace aclnn_ops::ascend
