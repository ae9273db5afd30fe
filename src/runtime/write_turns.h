// No stream orders cpu's calls, and two updates in place at once would lose one another's work.
#pragma once

#include <cstdint>

namespace aclnn_ops::runtime {

// While it lives, no other turn overlaps the bytes [begin, end). An empty range waits for nothing.
class WriteTurn {
 public:
  WriteTurn(uintptr_t begin, uintptr_t end);
  WriteTurn(const WriteTurn&) = delete;
  WriteTurn& operator=(const WriteTurn&) = delete;
  ~WriteTurn();

 private:
  const uintptr_t begin_, end_;
};

}  // namespace aclnn_ops::runtime
