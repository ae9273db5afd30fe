// A stream-ordered cache of device memory. Every method needs the device's lock, and none waits.
#pragma once

#include <list>
#include <map>
#include <tuple>

#include "core/buffer.h"

namespace aclnn_ops::core {

// A dropped block serves its own stream again at once, and others when its work has finished.
class Pool {
 public:
  static constexpr size_t kNoLimit = SIZE_MAX;

  explicit Pool(Device& device) : device_(device) {}

  // Returns a block that is ready in the order of `stream`, or without one, at once. It goes back
  // to the cache with its last reference. One that is not `counted` is outside the statistics and
  // the limit until then. Throws MustWait if only a wait can make room.
  BufferPtr take(size_t size, const Stream* stream, bool counted = true);

  // Frees idle blocks, the longest unused first, until `keep` bytes are cached. Returns a stream
  // whose work is in the way of that, or null.
  StreamPtr trim(size_t keep);
  // The same, until the cache leaves `extra` bytes under the limit.
  StreamPtr hold_to_limit(size_t extra = 0);

  size_t in_use = 0, cached = 0, peak = 0;
  size_t limit = kNoLimit;

 private:
  struct Block;
  using Key = std::tuple<size_t, uint64_t, uint64_t>;  // Size, last stream, and time of the drop.
  using Blocks = std::list<Block>;                     // The longest unused first.
  using Index = std::map<Key, Blocks::iterator>;

  // One aclrtMalloc, which gives it the alignment and the padding that kernels expect.
  struct Block : Buffer {
    bool is_counted = false;
    uint64_t dropped_at = 0;  // Time here counts allocations and drops.
    Index::iterator entry;    // While it is cached.
    Index::node_type spare;   // While it is not, so that a drop cannot fail.
  };

  size_t size_class(size_t size) const;
  size_t bound() const;
  bool reuse(size_t size, const Stream* stream);
  void make_room(size_t size, bool counted);
  void grow(size_t size);
  void move_to_lent(Blocks::iterator block);
  void give_back(Blocks::iterator block) noexcept;
  void free_block(Blocks::iterator block) noexcept;
  [[noreturn]] void fail(Failure failure, size_t size) const;

  Device& device_;
  Blocks lent_, cache_;
  Index index_;
  uint64_t time_ = 0;
};

}  // namespace aclnn_ops::core
