#include "core/entry.h"

#include <cstdio>

namespace aclnn_ops::core {
namespace {

constexpr aclnnCoreResult kFirstFailure = -16;

struct RecentFailures {
  Failure ring[8] = {};
  aclnnCoreResult count = 0;
};
thread_local RecentFailures recent;

Failure& place_of(aclnnCoreResult number) {
  return recent.ring[static_cast<size_t>(number) % std::size(recent.ring)];
}

}  // namespace

aclnnCoreResult keep_failure() noexcept {
  Failure& kept = place_of(recent.count);
  try {
    throw;
  } catch (Failure& failure) {
    kept = std::move(failure);
  } catch (const std::bad_alloc&) {
    kept = {ACLNN_CORE_CALL_FAILED, ACL_ERROR_BAD_ALLOC, "malloc"};
  } catch (const std::exception& error) {
    kept = {ACLNN_CORE_CALL_FAILED, ACLNN_ERR_INNER, "aclnn_ops", error.what()};
  }
  return kFirstFailure - recent.count++;
}

}  // namespace aclnn_ops::core

void aclnnCoreDescribeFailure(aclnnCoreResult result, aclnnCoreFailure* described) {
  using namespace aclnn_ops::core;
  const Failure& failure = place_of(kFirstFailure - result);
  *described = {failure.kind, failure.status,   failure.spared_target, {},
                {},           failure.position, failure.value,         {}};
  std::snprintf(described->call, sizeof described->call, "%s", failure.call.c_str());
  std::snprintf(described->text, sizeof described->text, "%s", failure.text.c_str());
  if (!failure.facts) return;
  const auto& words = failure.facts->words;
  std::copy_n(words.begin(), std::min(words.size(), std::size(described->facts)), described->facts);
}
