// The descriptors and executors that are alive, so that a stale one is an error and a leak can be
// counted.
#pragma once

#include <memory>
#include <unordered_map>
#include <unordered_set>

#include "opdev/op_executor.h"
#include "runtime/call.h"

namespace aclnn_ops::runtime {

// Those of one kind. Every call makes a few and destroys them, so their memory serves the next.
template <class Descriptor>
class Descriptors {
 public:
  // `fill` must set every field, or throw.
  template <class Fill>
  Descriptor* add(const Fill& fill) {
    if (spare_count_ == 0) {
      auto fresh = std::make_unique<Slot>();
      const void* handle = &fresh->descriptor;
      spares_[0] = slots_.emplace(handle, std::move(fresh)).first->second.get();
      spare_count_ = 1;
    }
    Slot& slot = *spares_[spare_count_ - 1];
    fill(slot.descriptor);
    --spare_count_;
    slot.is_live = true;
    return &slot.descriptor;
  }

  Descriptor& get(const void* handle, const char* kind) { return find(handle, kind).descriptor; }

  void remove(const void* handle, const char* kind) {
    Slot& slot = find(handle, kind);
    slot.is_live = false;
    if (spare_count_ < kMostSpares) {
      spares_[spare_count_++] = &slot;
    } else {
      slots_.erase(handle);
    }
  }

  int64_t size() const { return static_cast<int64_t>(slots_.size()) - spare_count_; }

 private:
  // ASan sees the use of a destroyed descriptor only if its memory has been freed.
#ifdef __SANITIZE_ADDRESS__
  static constexpr int kMostSpares = 0;
#else
  static constexpr int kMostSpares = 16;
#endif

  struct Slot {
    Descriptor descriptor;
    bool is_live = false;
  };

  Slot& find(const void* handle, const char* kind) {
    const auto found = slots_.find(handle);
    check(found != slots_.end() && found->second->is_live, ACL_ERROR_RT_INVALID_HANDLE, handle,
          " is not a live ", kind);
    return *found->second;
  }

  std::unordered_map<const void*, std::unique_ptr<Slot>> slots_;
  Slot* spares_[kMostSpares + 1];
  int spare_count_ = 0;
};

template <class Descriptor>
Descriptors<Descriptor>& descriptors(const Lock& lock) {
  return immortal<Descriptors<Descriptor>>(lock);
}

// Unlike a descriptor, an executor is owned by its operator.
using LiveExecutors = std::unordered_set<const CountedExecutor*>;

}  // namespace aclnn_ops::runtime
