// Allocation, copies and fills.
#include "runtime/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "runtime/capture.h"
#include "runtime/context.h"

namespace aclnn_ops::runtime {
namespace {

// A discrete device's addresses come from a range that no host can map, even one that ignores the
// top byte, and are never used twice. So a host access crashes and a stale address finds nothing.
constexpr uintptr_t kDeviceSpace = uintptr_t{0x0060} << 48;
constexpr size_t kAlignment = 64;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr int kPoison = 0xFF;  // NaN in every float type, and an index of -1.

uintptr_t to_address(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// CANN pads a block by 32 bytes, and then rounds one of over 1 MiB up to whole huge pages.
size_t reserved_bytes(size_t size, aclrtMemMallocPolicy policy) {
  const bool is_huge = policy == ACL_MEM_MALLOC_HUGE_ONLY ||
                       (policy == ACL_MEM_MALLOC_HUGE_FIRST && size > kHugePage / 2);
  if (!kHardware.is_discrete || !is_huge || size > PTRDIFF_MAX) return size;
  return (size + 32 + kHugePage - 1) / kHugePage * kHugePage;
}

void allocate(Lock& lock, void** pointer, size_t size, size_t reserved, bool on_device) {
  check_non_null(pointer, "the result pointer");
  check(size > 0, ACL_ERROR_INVALID_PARAM, "the size is 0");
  const int current = current_context(lock)->device;
  const int device = on_device ? current : kHost;
  auto& memory = immortal<Memory>(lock);
  const size_t room = memory.capacity - std::min(memory.capacity, memory.bytes[device]);
  check(!kHardware.is_discrete || reserved <= room, ACL_ERROR_RT_MEMORY_ALLOCATION, size,
        " bytes requested, ", room, " free");

  lock.unlock();
  const auto block = std::make_shared<Block>(size, device);
  if (kHardware.is_discrete && on_device) block->written.emplace(size);
  lock.lock();
  if (kHardware.is_discrete && on_device) {
    // Aligned as CANN promises and no better, with a gap that catches an overrun.
    block->address = memory.next_address + kAlignment;
    memory.next_address += (size / 4096 + 2) * 4096;
  }
  memory.blocks.emplace(block->address, block);
  memory.bytes[device] += block->reserved = reserved;
  memory.device_mallocs += on_device;
  *pointer = reinterpret_cast<void*>(block->address);
}

void release(const Lock& lock, void* pointer, bool on_device) {
  check_non_null(pointer, "the pointer");
  auto& memory = immortal<Memory>(lock);
  const auto found = memory.blocks.find(to_address(pointer));
  check(found != memory.blocks.end() && (found->second->device != kHost) == on_device,
        ACL_ERROR_RT_MEMORY_FREE, pointer, " is not a live allocation of this kind");
  memory.bytes[found->second->device] -= found->second->reserved;
  memory.blocks.erase(found);
}

enum class Place { kPageable, kPinned, kDevice };

// The host's view of some bytes, which keeps their block alive.
struct Bytes {
  std::byte* data;
  std::shared_ptr<Block> block;
  size_t offset;

  WrittenBytes* written() const { return block && block->written ? &*block->written : nullptr; }
  void mark_written(size_t size) const {
    if (written() != nullptr) written()->set(offset, offset + size, true);
  }
};

// One side of a copy or fill. It is resolved again when the task runs, to catch a free in between.
struct Range {
  uintptr_t address;
  size_t size;
  Place place;

  Bytes resolve(const Lock& lock) const {
    if (place == Place::kPageable) return {reinterpret_cast<std::byte*>(address), nullptr, 0};
    const auto block = immortal<Memory>(lock).find(address);
    check(block && (block->device == kHost) == (place == Place::kPinned) &&
              size <= block->size - (address - block->address),
          ACL_ERROR_RT_PARAM_INVALID, size, " bytes at ", reinterpret_cast<void*>(address),
          " are not inside a live allocation");
    const size_t offset = address - block->address;
    return {block->storage + offset, block, offset};
  }
};

Range locate(const Lock& lock, const void* pointer, size_t size, bool on_device) {
  check_non_null(pointer, "an address");
  Range range{to_address(pointer), size, Place::kPageable};
  if (!kHardware.is_discrete) return range;
  check(on_device || range.address >> 52 != kDeviceSpace >> 52, ACL_ERROR_RT_PARAM_INVALID, pointer,
        " is a device address, given as a host address");
  if (on_device || immortal<Memory>(lock).find(range.address)) {
    range.place = on_device ? Place::kDevice : Place::kPinned;
  }
  range.resolve(lock);
  return range;
}

void check_count(size_t count, size_t room) {
  check(count > 0 && count <= room, ACL_ERROR_RT_PARAM_INVALID, "count is ", count,
        "; it must be 1 to ", room);
}

struct Copy {
  Copy(const Lock& lock, void* dst, size_t room, const void* src, size_t count,
       aclrtMemcpyKind kind)
      : to(locate(lock, dst, count,
                  kind == ACL_MEMCPY_HOST_TO_DEVICE || kind == ACL_MEMCPY_DEVICE_TO_DEVICE)),
        from(locate(lock, src, count,
                    kind == ACL_MEMCPY_DEVICE_TO_HOST || kind == ACL_MEMCPY_DEVICE_TO_DEVICE)) {
    check_count(count, room);
    check(to.address + count <= from.address || from.address + count <= to.address,
          ACL_ERROR_RT_PARAM_INVALID, "the source and the destination overlap");
    immortal<Memory>(lock).copies += kind != ACL_MEMCPY_DEVICE_TO_DEVICE;
  }

  void operator()() const {
    const auto target = to.resolve(lock_runtime());
    const auto source = from.resolve(lock_runtime());
    std::memcpy(target.data, source.data, to.size);
    if (target.written() != nullptr && source.written() != nullptr) {
      target.written()->copy(target.offset, *source.written(), source.offset, to.size);
    } else {
      target.mark_written(to.size);
    }
  }

  Range to;
  Range from;
};

struct Fill {
  Fill(const Lock& lock, void* dst, size_t room, int32_t byte, size_t count)
      : to(locate(lock, dst, count, true)), value(byte) {
    check_count(count, room);
  }

  void operator()() const {
    const auto target = to.resolve(lock_runtime());
    std::memset(target.data, value, to.size);
    target.mark_written(to.size);
  }

  Range to;
  int32_t value;
};

// The synchronous calls wait for no stream.
template <class Work>
void run_now(Lock& lock, const Work& work) {
  current_context(lock);
  check_may_copy_now(lock);
  lock.unlock();
  work();
}

}  // namespace

Block::Block(size_t bytes, int device_id) : Allocation{0, bytes, nullptr}, device(device_id) {
  const bool is_huge = bytes >= 2 * kHugePage;
  void* pointer = nullptr;
  check(bytes <= PTRDIFF_MAX / 2 &&
            posix_memalign(&pointer, is_huge ? kHugePage : kAlignment, bytes) == 0,
        ACL_ERROR_RT_MEMORY_ALLOCATION, "the host cannot give ", bytes, " bytes");
  if (is_huge) madvise(pointer, bytes, MADV_HUGEPAGE);
  if (kHardware.is_discrete) std::memset(pointer, kPoison, bytes);
  storage = static_cast<std::byte*>(pointer);
  address = to_address(pointer);
}

Block::~Block() { std::free(storage); }

void make_new(Allocation& block) {
  std::memset(block.storage, kPoison, block.size);
  block.written->set(0, block.size, false);
}

// Poisoning touches every page, so a device may take only a part of the host's memory.
Memory::Memory()
    : capacity(static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<size_t>(getpagesize()) /
               2),
      next_address(kDeviceSpace) {}

std::shared_ptr<Block> Memory::find(uintptr_t address) const {
  const auto after = blocks.upper_bound(address);
  if (after == blocks.begin()) return nullptr;
  const auto& block = std::prev(after)->second;
  return address - block->address < block->size ? block : nullptr;
}

}  // namespace aclnn_ops::runtime

using namespace aclnn_ops::runtime;

aclError aclrtMalloc(void** devPtr, size_t size, aclrtMemMallocPolicy policy) {
  return call(
      [&](Lock& lock) { allocate(lock, devPtr, size, reserved_bytes(size, policy), true); });
}

aclError aclrtMallocHost(void** hostPtr, size_t size) {
  return call([&](Lock& lock) { allocate(lock, hostPtr, size, size, false); });
}

aclError aclrtFree(void* devPtr) {
  return releasing_call([&](Lock& lock) { release(lock, devPtr, true); });
}

aclError aclrtFreeHost(void* hostPtr) {
  return releasing_call([&](Lock& lock) {
    current_context(lock);
    release(lock, hostPtr, false);
  });
}

aclError aclrtMemcpy(void* dst, size_t destMax, const void* src, size_t count,
                     aclrtMemcpyKind kind) {
  return call([&](Lock& lock) { run_now(lock, Copy(lock, dst, destMax, src, count, kind)); });
}

aclError aclrtMemcpyAsync(void* dst, size_t destMax, const void* src, size_t count,
                          aclrtMemcpyKind kind, aclrtStream stream) {
  return call([&](Lock& lock) {
    check(kind != ACL_MEMCPY_HOST_TO_HOST, ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
          "a stream cannot copy from host to host");
    const auto queue = find_stream(lock, stream);
    const Copy copy(lock, dst, destMax, src, count, kind);
    const bool is_pageable =
        copy.to.place == Place::kPageable || copy.from.place == Place::kPageable;
    if (is_pageable && kHardware.is_discrete) {
      check(!queue->capture, ACL_ERROR_RT_STREAM_CAPTURED, "a captured copy needs pinned memory");
      synchronize(lock, queue);
      run_now(lock, copy);
    } else {
      submit(lock, queue, {copy});
    }
  });
}

aclError aclrtMemset(void* devPtr, size_t maxCount, int32_t value, size_t count) {
  return call([&](Lock& lock) { run_now(lock, Fill(lock, devPtr, maxCount, value, count)); });
}

aclError aclrtMemsetAsync(void* devPtr, size_t maxCount, int32_t value, size_t count,
                          aclrtStream stream) {
  return call([&](Lock& lock) {
    ++immortal<Memory>(lock).copies;  // CANN fills a buffer on the host, and copies that.
    submit(lock, find_stream(lock, stream), {Fill(lock, devPtr, maxCount, value, count)});
  });
}
