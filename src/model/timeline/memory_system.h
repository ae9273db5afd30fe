// What the cores share: the bandwidth of memory and of L2, and what L2 holds.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <vector>

namespace aclnn_ops::model {

// A resource that serves one cycle of work per cycle. Its time is cut into slots, because one
// core's loads and stores do not come to it in the order of their times.
class Bandwidth {
 public:
  // Takes the earliest free time from `start` on, and returns when the work is done.
  double serve(double start, double cycles);
  double busy_cycles() const { return busy_cycles_; }

 private:
  std::vector<float> used_;
  double busy_cycles_ = 0;
};

// One 512-byte line of global memory. Each mask has a bit for each of its four pieces.
struct Line {
  uint32_t arrival;  // Its place in the order in which lines came into L2; 0 if it never did.
  uint32_t dirtied;  // How many lines had come when it was first stored to.
  uint32_t asked_at;
  uint8_t asked_by;  // The core's index plus one.
  uint8_t held;
  uint8_t dirty;
};

struct Request {
  uint8_t pieces;  // The mask of those that hold bytes of the row.
  uint32_t bytes;  // That travel.
  bool is_store;
  bool uses_l2;
  int core;
  double time;
};

// The cycles that some requests take of each shared resource.
struct Demand {
  double memory = 0;
  double l2 = 0;
  double meetings = 0;  // The part of `l2` that cores spend taking turns.
  bool missed = false;  // L2 lacked some of it.
};

// It lasts from one launch to the next, so a launch finds in L2 what the one before left there.
class Cache {
 public:
  explicit Cache(double guess_scale) : guess_scale_(guess_scale) {}

  // The allocation's lines, up to byte `end` at least.
  std::vector<Line>& lines(uintptr_t allocation, uint64_t end);
  void request(Line& line, const Request& request, Demand& demand);
  // The next launch counts its time from 0 again.
  void end_launch(double cycles) { launch_start_ += cycles; }

 private:
  // What a store will cost memory, once enough other lines have come.
  struct Debt {
    uint32_t since;
    double cycles;
  };

  void arrive(Line& line, Demand& demand);

  double guess_scale_;
  std::deque<Debt> debts_;
  double launch_start_ = 0;
  uint32_t arrivals_ = 0;
  std::map<uintptr_t, std::vector<Line>> lines_;
};

}  // namespace aclnn_ops::model
