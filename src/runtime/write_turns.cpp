#include "runtime/write_turns.h"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <vector>

namespace aclnn_ops::runtime {
namespace {

struct Turns {
  std::mutex mutex;
  std::condition_variable ended;
  std::vector<const WriteTurn*> active;
};

Turns* turns;

// A forked child starts afresh, since the threads that held turns are not in it.
[[gnu::constructor]] void create_turns() {
  const auto renew = [] { turns = new Turns(); };
  renew();
  pthread_atfork(nullptr, nullptr, renew);
}

}  // namespace

WriteTurn::WriteTurn(uintptr_t begin, uintptr_t end) : begin_(begin), end_(end) {
  if (begin_ == end_) return;
  const auto overlaps = [this](const WriteTurn* other) {
    return begin_ < other->end_ && other->begin_ < end_;
  };
  std::unique_lock lock(turns->mutex);
  auto& active = turns->active;
  turns->ended.wait(lock, [&] { return std::none_of(active.begin(), active.end(), overlaps); });
  active.push_back(this);
}

WriteTurn::~WriteTurn() {
  if (begin_ == end_) return;
  const std::lock_guard lock(turns->mutex);
  turns->active.erase(std::find(turns->active.begin(), turns->active.end(), this));
  turns->ended.notify_all();
}

}  // namespace aclnn_ops::runtime
