#include "model/ascendc/copy.h"

#include "model/core.h"

namespace aclnn_ops::model {
namespace {

constexpr const char* kName = "DataCopyPad";
constexpr uint32_t kMaxRowBytes = (1 << 21) - 1;

uint64_t whole_blocks(uint64_t bytes) { return (bytes + kBlock - 1) / kBlock * kBlock; }

Region& region_of(const Global& at, uint32_t element_size) {
  if (at.region == nullptr) {
    violate(rule::kBounds, kName, " uses an address that lies in no allocation");
  }
  if ((at.address & (element_size - 1)) != 0) {
    violate(rule::kAlignment, kName, " uses a global address that splits an element");
  }
  return *at.region;
}

GlobalRows checked_rows(const Global& at, uint32_t element_size,
                        const AscendC::DataCopyExtParams& params, uint32_t gap) {
  check_range(kName, "blockCount", params.blockCount, 1, kCopyRowLimit);
  check_range(kName, "blockLen", params.blockLen, 1, kMaxRowBytes);
  if (params.blockLen % element_size != 0 || gap % element_size != 0) {
    violate(rule::kAlignment, kName, "'s length or gap splits an element");
  }
  return {at.address, params.blockLen, params.blockCount, uint64_t{params.blockLen} + gap};
}

// The timeline counts from the start of the allocation, which CANN puts on a line [lines].
Transfer transfer_of(const Global& at, const GlobalRows& rows) {
  const uintptr_t allocation = at.region->address();
  return {allocation, at.address - allocation,          rows.stride,
          rows.bytes, static_cast<uint16_t>(rows.rows), at.uses_l2};
}

void fill(std::byte* begin, const std::byte* end, const void* value, uint32_t element_size) {
  for (; begin < end; begin += element_size) std::memcpy(begin, value, element_size);
}

}  // namespace

Global resolve(const void* pointer) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  return {Core::current().launch.find_region(address), address};
}

void load(const Local& to, const Global& from, uint32_t element_size,
          const AscendC::DataCopyExtParams& params, const Padding& padding) {
  Core& core = Core::current();
  const GlobalRows rows = checked_rows(from, element_size, params, params.srcStride);
  const uint32_t left = padding.left * element_size;
  const uint32_t right = padding.right * element_size;
  check_range(kName, "padding in bytes", std::max(left, right), 0, kBlock);
  const bool padded = left + right > 0;
  if (padded && padding.value == nullptr) {
    violate(rule::kUninitialised, kName, " pads with arbitrary values unless isPad is set");
  }
  if (padded && element_size == 8) {
    check_range(kName, "64-bit padding value", element<int64_t>(padding.value), 0, 0);
  }
  const uint64_t filled = whole_blocks(left + rows.bytes + right);
  const uint64_t pitch = filled + uint64_t{params.dstStride} * kBlock;
  const std::byte* source =
      region_of(from, element_size).load(rows, core.index, core.memory.clocks);
  core.memory.write(kName, kLoad, {to, filled, rows.rows, pitch});

  for (uint32_t row = 0; row < rows.rows; ++row) {
    const std::byte* first = source + row * rows.stride;
    std::byte* target = core.memory.data(to + row * pitch);
    // Without padding, the hardware ignores the value and repeats the row's first element.
    const void* filler = padded ? padding.value : first;
    fill(target, target + left, filler, element_size);
    std::memcpy(target + left, first, rows.bytes);
    fill(target + left + rows.bytes, target + filled, filler, element_size);
  }
  aclnnOpsModelCounters& counters = core.launch.counters;
  ++counters.copies;
  core.count_traffic(rows, counters.bytesRead, counters.roundedBytesRead);
  if (core.trace != nullptr) core.trace->copy(kLoad, transfer_of(from, rows));
}

void store(const Global& to, const Local& from, uint32_t element_size,
           const AscendC::DataCopyExtParams& params) {
  Core& core = Core::current();
  const GlobalRows rows = checked_rows(to, element_size, params, params.dstStride);
  const uint64_t pitch = whole_blocks(rows.bytes) + uint64_t{params.srcStride} * kBlock;
  core.memory.read(kName, kStore, {from, rows.bytes, rows.rows, pitch});
  std::byte* target = region_of(to, element_size).store(rows, core.index, core.memory.clocks);

  for (uint32_t row = 0; row < rows.rows; ++row) {
    std::memcpy(target + row * rows.stride, core.memory.data(from + row * pitch), rows.bytes);
  }
  aclnnOpsModelCounters& counters = core.launch.counters;
  ++counters.copies;
  core.count_traffic(rows, counters.bytesWritten, counters.roundedBytesWritten);
  if (core.trace != nullptr) core.trace->copy(kStore, transfer_of(to, rows));
}

}  // namespace aclnn_ops::model
