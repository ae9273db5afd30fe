// The flags with which one pipe waits for another, and the pool of their ids.
#pragma once

#include <optional>

#include "model/clocks.h"

namespace aclnn_ops::model {

class Trace;

struct Event {
  Pipe from;
  Pipe to;

  Event reversed() const { return {to, from}; }
};

class Flags {
 public:
  static constexpr int kIds = 8;
  static constexpr int kKernelIds = 6;  // A kernel may not name the last two itself.

  explicit Flags(Trace* trace) : trace_(trace) {}

  int first_free_id(Event event) const;
  int reserve_id(Event event);
  void release_id(Event event, int id);

  void set(Event event, int id, Clocks& clocks);
  void wait(Event event, int id, Clocks& clocks);
  // A flag left set would release a wait of the next kernel too early.
  void check_none_set() const;

 private:
  struct Flag {
    bool reserved = false;
    std::optional<Clocks::Time> signal;
  };

  Trace* trace_;  // May be null.
  Flag flags_[kPipes][kPipes][kIds];
};

}  // namespace aclnn_ops::model
