#include "model/timeline/replay.h"

#include <queue>

#include "kernels/chip.h"

namespace aclnn_ops::model {
namespace {

using namespace ascend;
using namespace ascend::cost;

// A long copy goes a few requests at a time, so that the cores share the bandwidth evenly.
constexpr int kRequestsPerTurn = 32;

struct Shared {
  Cache& cache;
  Bandwidth memory;
  Bandwidth l2;
  double meetings;
};

// One core's four pipes. Each takes its steps in order, once the scalar unit has issued them.
class CoreReplay {
 public:
  CoreReplay(const Trace& trace, int index, double guess_scale, Shared& shared)
      : step_(trace.steps.begin()),
        last_step_(trace.steps.end()),
        transfer_(trace.transfers.begin()),
        index_(index),
        scale_(guess_scale),
        shared_(shared) {}

  // Runs up to the next use of a shared resource. Returns false at the trace's end.
  bool advance() {
    if (copy_.is_under_way) return true;
    for (; step_ != last_step_; ++step_) {
      issue(step_->scalar_lead);
      if (step_->kind == Step::kCopy) {
        free_[step_->pipe] = ready(step_->pipe);
        copy_ = {true, free_[step_->pipe]};
        return true;
      }
      take(*step_);
    }
    return false;
  }

  double next_request_time() const { return free_[step_->pipe]; }

  // Makes the next few requests of the copy at which advance() stopped.
  void take_turn() {
    const Pipe pipe = step_->pipe;
    const double start = free_[pipe];
    Demand demand;
    const double own_cycles = make_requests(pipe, start, demand);
    free_[pipe] = std::max({start + own_cycles, shared_.memory.serve(start, demand.memory),
                            shared_.l2.serve(start, demand.l2)});
    shared_.meetings += demand.meetings;
    copy_.own_cycles += own_cycles;
    copy_.missed |= demand.missed;
    if (copy_.row == transfer_->rows) end_copy(pipe);
  }

  double end() const {
    return std::max(*std::max_element(free_.begin(), free_.end()),
                    *std::max_element(done_.begin(), done_.end()));
  }
  const std::array<double, kPipes>& busy() const { return busy_; }

 private:
  struct Copy {
    bool is_under_way = false;
    double start = 0;
    double own_cycles = 0;
    uint32_t row = 0;
    uint32_t byte = 0;  // Of that row.
    bool missed = false;
  };

  double ready(Pipe pipe) const { return std::max(free_[pipe], free_[kScalar]); }

  void issue(double cycles) {
    free_[kScalar] += cycles;
    busy_[kScalar] += cycles;
  }

  void take(const Step& step) {
    const Pipe pipe = step.pipe;
    switch (step.kind) {
      case Step::kCompute:
        free_[pipe] = ready(pipe) + step.cycles;
        issue(step.scalar_along);
        free_[pipe] = ready(pipe);
        done_[pipe] = free_[pipe] + (step.drained ? 0 : kDrainCycles);
        busy_[pipe] += step.cycles;
        break;
      case Step::kSet:
        flags_[step.flag] = std::max(ready(pipe), done_[pipe]) + kFlagCycles * scale_;
        break;
      case Step::kWait:
        free_[pipe] = std::max(free_[pipe], flags_[step.flag]);
        break;
      case Step::kBarrier:
        free_[pipe] = std::max(free_[pipe], done_[pipe]);
        break;
      default:
        free_[kScalar] = end();
    }
  }

  // Returns what the requests would take if the core had the chip to itself.
  double make_requests(Pipe pipe, double start, Demand& demand) {
    const Transfer& transfer = *transfer_;
    const bool is_store = pipe == kStore;
    const auto piece = static_cast<uint64_t>(piece_bytes(transfer.bytes));
    const double piece_cycles =
        static_cast<double>(piece) / (is_store ? kStoreBytesPerCycle : kLoadBytesPerCycle);
    const double row_cycles = transfer.bytes < kPieceBytes ? kShortRowCycles * scale_ : kRowCycles;
    std::vector<Line>& lines = shared_.cache.lines(
        transfer.allocation,
        transfer.offset + (transfer.rows - 1u) * transfer.stride + transfer.bytes);

    double cycles = 0;
    for (int count = 0; count < kRequestsPerTurn && copy_.row < transfer.rows; ++count) {
      const uint64_t row_begin = transfer.offset + copy_.row * transfer.stride;
      const uint64_t row_end = row_begin + transfer.bytes;
      const uint64_t begin = row_begin + copy_.byte;
      const uint64_t end = std::min(row_end, (begin | (piece - 1)) + 1);
      const auto pieces = static_cast<uint8_t>((2u << (end - 1) % kLineBytes / kPieceBytes) -
                                               (1u << begin % kLineBytes / kPieceBytes));
      shared_.cache.request(lines[begin / kLineBytes],
                            {pieces, static_cast<uint32_t>(piece), is_store, transfer.uses_l2,
                             index_, start + cycles},
                            demand);
      cycles += piece_cycles;
      copy_.byte = static_cast<uint32_t>(end - row_begin);
      if (end < row_end) continue;

      const uint64_t requests = ((row_end - 1) / piece - row_begin / piece) + 1;
      cycles += std::max(0.0, row_cycles - static_cast<double>(requests) * piece_cycles);
      if (is_store && (row_begin | row_end) % kBlockBytes != 0) {
        cycles += kPartialStoreCycles * scale_;
      }
      ++copy_.row;
      copy_.byte = 0;
    }
    return cycles;
  }

  // The pipe can start its next copy while this one's data is still on the way.
  void end_copy(Pipe pipe) {
    const double latency = pipe == kStore ? kStoreLatencyCycles
                           : copy_.missed ? kLoadLatencyCycles
                                          : kL2LatencyCycles * scale_;
    free_[pipe] = std::max(free_[pipe], copy_.start + kCopyCycles);
    done_[pipe] = std::max(done_[pipe], free_[pipe] + latency);
    busy_[pipe] += std::max(copy_.own_cycles, kCopyCycles);
    copy_ = {};
    ++step_;
    ++transfer_;
  }

  std::deque<Step>::const_iterator step_;
  std::deque<Step>::const_iterator last_step_;
  std::deque<Transfer>::const_iterator transfer_;
  int index_;
  double scale_;
  Shared& shared_;
  Copy copy_;
  std::array<double, kPipes> free_{};  // When each pipe can start something new.
  std::array<double, kPipes> done_{};  // When all that it has started will have taken effect.
  std::array<double, kPipes> busy_{};
  std::array<double, Trace::kFlags> flags_{};
};

}  // namespace

LaunchTime Timeline::replay(const std::deque<Trace>& traces) {
  Shared shared{cache_, {}, {}, 0};
  std::deque<CoreReplay> cores;
  using Turn = std::pair<double, int>;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
  const auto queue_turn = [&](int index) {
    CoreReplay& core = cores[static_cast<size_t>(index)];
    if (core.advance()) turns.emplace(core.next_request_time(), index);
  };
  for (const Trace& trace : traces) {
    const auto index = static_cast<int>(cores.size());
    cores.emplace_back(trace, index, guess_scale_, shared);
    queue_turn(index);
  }
  while (!turns.empty()) {
    const int index = turns.top().second;
    turns.pop();
    cores[static_cast<size_t>(index)].take_turn();
    queue_turn(index);
  }

  const CoreReplay& last = *std::max_element(
      cores.begin(), cores.end(), [](const auto& a, const auto& b) { return a.end() < b.end(); });
  const double total =
      kLaunchCycles + kCoreStartCycles * static_cast<double>(cores.size()) + last.end();
  cache_.end_launch(total);
  return {
      total, last.busy(), {shared.memory.busy_cycles(), shared.l2.busy_cycles(), shared.meetings}};
}

}  // namespace aclnn_ops::model
