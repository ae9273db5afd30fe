#include "model/flags.h"

#include "model/rules.h"
#include "model/timeline/trace.h"

namespace aclnn_ops::model {
namespace {

[[noreturn]] void refuse(Event event, int id, const char* problem) {
  violate(rule::kFlags, "flag ", id, " of ", name_of(event.from), "_", name_of(event.to), " ",
          problem);
}

int number_of(Event event, int id) { return (event.from * kPipes + event.to) * Flags::kIds + id; }

}  // namespace

int Flags::first_free_id(Event event) const {
  for (int id = 0; id < kIds; ++id) {
    if (!flags_[event.from][event.to][id].reserved) return id;
  }
  refuse(event, kIds, "is needed, but does not exist");
}

int Flags::reserve_id(Event event) {
  const int id = first_free_id(event);
  flags_[event.from][event.to][id].reserved = true;
  return id;
}

void Flags::release_id(Event event, int id) {
  check_range("ReleaseEventID", "id", id, 0, kIds - 1);
  Flag& flag = flags_[event.from][event.to][id];
  if (!flag.reserved) refuse(event, id, "is released, but was not allocated");
  flag.reserved = false;
}

void Flags::set(Event event, int id, Clocks& clocks) {
  Flag& flag = flags_[event.from][event.to][id];
  if (flag.signal) refuse(event, id, "is set twice without a wait");
  flag.signal = clocks.signal(event.from);
  if (trace_ != nullptr) trace_->set(event.from, number_of(event, id));
}

void Flags::wait(Event event, int id, Clocks& clocks) {
  Flag& flag = flags_[event.from][event.to][id];
  if (!flag.signal) refuse(event, id, "is awaited, but not set");
  clocks.wait(event.to, *flag.signal);
  flag.signal.reset();
  if (trace_ != nullptr) trace_->wait(event.to, number_of(event, id));
}

void Flags::check_none_set() const {
  for (Pipe from : {kScalar, kVector, kLoad, kStore}) {
    for (Pipe to : {kScalar, kVector, kLoad, kStore}) {
      for (int id = 0; id < kIds; ++id) {
        if (flags_[from][to][id].signal) refuse({from, to}, id, "is still set at the kernel's end");
      }
    }
  }
}

}  // namespace aclnn_ops::model
