// The live objects of one kind, so that a stale handle is an error and a leak can be counted.
#pragma once

#include <memory>
#include <unordered_map>

#include "runtime/call.h"

namespace aclnn_ops::runtime {

template <class Object>
class Handles {
 public:
  Object* add(std::shared_ptr<Object> object) {
    Object* handle = object.get();
    live_.emplace(handle, std::move(object));
    return handle;
  }

  std::shared_ptr<Object> find(const void* handle) const {
    const auto found = live_.find(handle);
    return found == live_.end() ? nullptr : found->second;
  }

  std::shared_ptr<Object> get(const void* handle, const char* kind) const {
    auto found = find(handle);
    check(found != nullptr, ACL_ERROR_RT_INVALID_HANDLE, handle, " is not a live ", kind);
    return found;
  }

  void remove(const void* handle, const char* kind) {
    check(live_.erase(handle) > 0, ACL_ERROR_RT_INVALID_HANDLE, handle, " is not a live ", kind);
  }

  int64_t size() const { return static_cast<int64_t>(live_.size()); }
  auto begin() const { return live_.begin(); }
  auto end() const { return live_.end(); }

 private:
  std::unordered_map<const void*, std::shared_ptr<Object>> live_;
};

template <class Object>
Handles<Object>& handles(const Lock& lock) {
  return immortal<Handles<Object>>(lock);
}

}  // namespace aclnn_ops::runtime
