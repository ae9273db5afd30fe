// The two places where a late error is raised: a read, and an explicit synchronisation.
#pragma once

#include "core/stream.h"

namespace aclnn_ops::core {

// Waits for an array's contents, and returns what aclnnCoreRead does.
aclnnCoreResult await_contents(Lock& lock, Device& device, const Tensor& array,
                               aclnnCoreReading reading);
bool is_suspect(const Tensor& array);

// Waits for a stream, and for whichever others its faults follow from. Returns false, having done
// nothing, if a slice of waiting was not enough.
bool await_verdicts(Lock& lock, Stream& stream);
// Throws, once, what has gone wrong on these streams and no read has raised.
void raise_news(const std::vector<StreamPtr>& streams);

}  // namespace aclnn_ops::core
