#include "core/faults.h"

#include <atomic>

namespace aclnn_ops::core {
namespace {

// A read shows one fault, so an array may forget the others. A stream still remembers them.
constexpr size_t kMaxKnown = 32;

std::atomic<uint64_t> numbers{0};

size_t count_known(const FaultList& faults, uint64_t stream) {
  const auto is_known = [=](const auto& fault) { return fault->is_known_to(stream); };
  return static_cast<size_t>(std::count_if(faults.begin(), faults.end(), is_known));
}

}  // namespace

Fault::Fault(Failure found, uint64_t stream)
    : failure(std::move(found)), stream_id(stream), number(++numbers) {}

bool Fault::is_news() const {
  return !was_raised && (roots.empty() || count_known(roots, stream_id) < roots.size());
}

bool Fault::is_known_to(uint64_t stream) const {
  if (!roots.empty()) return count_known(roots, stream) > 0;
  return was_read || (was_raised && stream_id == stream);
}

const Fault& most_urgent(const FaultList& faults) {
  const auto rank = [](const std::shared_ptr<Fault>& fault) {
    return std::pair(fault->failure.kind != ACLNN_CORE_CALL_FAILED, fault->number);
  };
  return **std::min_element(faults.begin(), faults.end(),
                            [&](const auto& a, const auto& b) { return rank(a) < rank(b); });
}

void Faults::add(const std::shared_ptr<Batch>& batch, Bits spoils, Bits notices) {
  spoils &= batch->suspects();
  notices &= batch->suspects();
  if ((spoils | notices) == 0) return;
  const auto is_older = [&](const Doubt& doubt) { return doubt.batch->number < batch->number; };
  const auto place = static_cast<size_t>(std::partition_point(begin(), end(), is_older) - begin());
  if (place == doubts_.size() || doubts_[place].batch != batch) {
    doubts_.push_back({batch, 0, 0});
    std::rotate(doubts_.begin() + place, doubts_.end() - 1, doubts_.end());
  }
  doubts_[place].spoils |= spoils;
  doubts_[place].notices |= notices;
}

void Faults::add(const Faults& other) {
  for (const Doubt& doubt : other) add(doubt.batch, doubt.spoils, doubt.notices);
}

void Faults::remove(const Faults& other) {
  for (Doubt& doubt : doubts_) {
    for (const Doubt& unwanted : other) {
      if (unwanted.batch != doubt.batch) continue;
      doubt.spoils &= ~unwanted.spoils;
      doubt.notices &= ~unwanted.notices;
    }
  }
  prune();
}

void Faults::prune() {
  // Newest first, since the latest fault may be the only one that has not been raised.
  size_t spoiled = 0, news = 0, old_news = 0;
  for (size_t i = doubts_.size(); i-- > 0;) {
    auto& [batch, spoils, notices] = doubts_[i];
    spoils &= batch->suspects();
    notices &= batch->suspects();
    if (batch->open != 0) continue;
    if (spoils != 0 && ++spoiled > kMaxKnown && i > 0) spoils = 0;
    if (notices == 0) continue;
    if ((notices & ~batch->old_news()) != 0 ? ++news > kMaxKnown : ++old_news > 1) notices = 0;
  }
  doubts_.remove_if([](const Doubt& doubt) { return (doubt.spoils | doubt.notices) == 0; });
}

Faults Faults::spoiling(Bits mask) const {
  Faults some;
  for (const Doubt& doubt : doubts_) some.add(doubt.batch, doubt.spoils & mask, 0);
  return some;
}

FaultList Faults::found() const {
  FaultList faults;
  for (const Doubt& doubt : doubts_) {
    for (const auto& [bit, fault] : doubt.batch->found) {
      if (((doubt.spoils | doubt.notices) & bit) != 0) faults.push_back(fault);
    }
  }
  return faults;
}

bool Faults::is_decided() const {
  return std::none_of(begin(), end(), [](const Doubt& doubt) {
    return ((doubt.spoils | doubt.notices) & doubt.batch->open) != 0;
  });
}

Stream* Faults::unverified_stream() const {
  for (const auto& [batch, spoils, notices] : doubts_) {
    if (((spoils | notices) & batch->open) != 0 && batch->stream != nullptr) return batch->stream;
  }
  return nullptr;
}

Batch::Batch(uint64_t stream_number) : number(++numbers), stream_id(stream_number) {}

Bits Batch::old_news() const {
  Bits bits = 0;
  for (const auto& [bit, fault] : found) bits |= fault->is_news() ? 0 : bit;
  return bits;
}

Bits Batch::known() const {
  Bits bits = foregone & open;
  for (const auto& [bit, fault] : found)
    bits |= fault->was_raised || fault->is_known_to(stream_id) ? bit : 0;
  return bits;
}

void Batch::note_causes(Bits bit, const Faults& causes) {
  if (count_known(causes.spoiling(~kKernel).found(), stream_id) > 0) foregone |= bit;
}

void Batch::add_fault(Bits bit, std::shared_ptr<Fault> fault) {
  found.emplace_back(bit, std::move(fault));
  open &= ~bit;
  bad |= bit;
}

Faults known_fault(Failure failure) {
  const auto batch = std::make_shared<Batch>(0);
  batch->add_fault(Batch::bit_of(0), std::make_shared<Fault>(std::move(failure), 0));
  Faults faults;
  faults.add(batch, batch->bad, 0);
  return faults;
}

}  // namespace aclnn_ops::core
