// What every call into the host runtime goes through: one lock, one error text, injected failures.
//
// The runtime serves two libraries. cpu's memory is the host's and its streams run at once; sim
// has memory of its own, streams that run late, and all of CANN's strictness.
#pragma once

#include <cstdint>
#include <mutex>
#include <string_view>

#include "api/error.h"

namespace aclnn_ops::runtime {

struct Hardware {
  const char* name;
  int device_count;
  bool is_discrete;

  // A fake install of CANN gives its copy of sim's runtime the name of a real chip.
  bool is(std::string_view chip) const {
    return std::string_view(name).substr(0, chip.size()) == chip;
  }
};
extern const Hardware kHardware;  // Each library defines it.

// Holding one is the proof that a function may touch the runtime's state.
using Lock = std::unique_lock<std::mutex>;
Lock lock_runtime();

// The runtime's state is never destroyed, since other threads may use it while the process exits.
template <class State>
State& immortal(const Lock&) {
  static State* const state = new State();
  return *state;
}

struct Injection {
  int64_t calls = 0;
  int64_t waits = 0;
  int64_t failing_call = -1;
  aclError status = ACL_SUCCESS;
};

// Counts a call, and throws if it is the one chosen to fail.
void count_call(Lock& lock);

// Keeps `message` for aclGetRecentErrMsg and returns `status`.
aclError report_failure(aclError status, const char* message) noexcept;

template <class... Parts>
void check(bool condition, aclError status, const Parts&... parts) {
  if (!condition) fail(status, parts...);
}

inline void check_non_null(const void* pointer, const char* name) {
  check(pointer != nullptr, ACL_ERROR_INVALID_PARAM, name, " is null");
}

template <class Body>
aclError locked(const Body& body) noexcept {
  return guarded(
      [&] {
        Lock lock = lock_runtime();
        body(lock);
      },
      report_failure);
}

// The whole of a C function.
template <class Body>
aclError call(const Body& body) noexcept {
  return locked([&](Lock& lock) {
    count_call(lock);
    body(lock);
  });
}

// The same for one that gives something back. An injected failure comes after the work, so that
// whatever is still alive afterwards is the caller's leak.
template <class Body>
aclError releasing_call(const Body& body) noexcept {
  return locked([&](Lock& lock) {
    body(lock);
    count_call(lock);
  });
}

}  // namespace aclnn_ops::runtime
