// A list of calls that CANN has captured, and that a replay books as if they were made one by one.
//
// While its block is open, a graph only keeps the calls. CANN's capture begins and ends inside one
// C call, at the end, so it never limits what Python, or another task of the thread, may do.
#pragma once

#include <unordered_map>

#include "core/step.h"
#include "core/two_stage.h"

namespace aclnn_ops::core {

struct Graph : Object, std::enable_shared_from_this<Graph> {
 public:
  explicit Graph(Device& device) : device_(device) {}
  ~Graph() override;
  Graph* as_graph() override { return this; }

  // Memory for a result: that of one which the block has dropped, or else new.
  BufferPtr take(size_t size);
  void offer(BufferPtr dropped);
  void record(Lock& lock, const Call& call, const Step& step);
  void capture(Lock& lock);

  void replay(Lock& lock, const StreamPtr& stream);
  // A stream whose replays have not been verified, or null.
  StreamPtr replaying_stream() const;

 private:
  struct Held {
    BufferPtr buffer;
    bool is_written = false;
  };
  // Consecutive stand-ins that must be made to hold what some reports do.
  struct Refill {
    size_t first, count;
    Addresses gates;
  };

  void hold(const BufferPtr& buffer, bool is_written);
  uintptr_t report(size_t check) const { return reports_->address + check * kReportBytes; }
  uintptr_t stand_in(size_t gated) const { return report(checks_ + gated); }
  std::vector<Addresses> find_own_gates() const;
  void launch_all(Lock& lock, aclrtStream stream);
  uintptr_t workspace(size_t size);
  void discard_capture() noexcept;

  void note_replay(const StreamPtr& stream, uint64_t ticket);
  void plan_refill(size_t gated, Addresses gates, std::vector<Refill>& refills);
  void refill(const Refill& refill, aclrtStream stream) const;
  void save_reports(const std::vector<Report>& reports, aclrtStream stream) const;

  Device& device_;
  bool is_open_ = true;
  std::vector<Call> calls_;  // Until they are captured.
  std::vector<Step> steps_;
  std::multimap<size_t, BufferPtr> spare_;
  std::unordered_map<const Buffer*, Held> held_;
  size_t checks_ = 0, gated_ = 0;
  size_t workspace_size_ = 0;
  BufferPtr workspace_;  // The calls run one after another, so they share it.

  // One report for each check, and then a stand-in for each update in place. A captured update
  // looks at fixed addresses, so before a replay its stand-in is told of the faults from outside.
  BufferPtr reports_;
  std::vector<uintptr_t> stand_ins_hold_;  // The constant that each is a copy of, or 0.
  Faults outside_;                         // What has gated the latest replay.
  Buffer replays_;                         // No memory, but a use for each replay.
  aclmdlRI handle_ = nullptr;
};

}  // namespace aclnn_ops::core
