// The blocks that aclrtMalloc and aclrtMallocHost have handed out.
#pragma once

#include <map>
#include <memory>

#include "runtime/allocation.h"
#include "runtime/call.h"

namespace aclnn_ops::runtime {

inline constexpr int kHost = -1;

struct Block : Allocation {
  Block(size_t bytes, int device_id);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  int device;           // Or kHost, for pinned memory.
  size_t reserved = 0;  // What it takes of the capacity.
};

// Poisons a block of a discrete device, and forgets that it has been written.
void make_new(Allocation& block);

struct Memory {
  Memory();
  // The live block that holds `address`, or null.
  std::shared_ptr<Block> find(uintptr_t address) const;

  std::map<uintptr_t, std::shared_ptr<Block>> blocks;
  std::map<int, size_t> bytes;  // In use, by device.
  size_t capacity;              // Of each discrete device.
  uintptr_t next_address;
  int64_t device_mallocs = 0;
  int64_t copies = 0;
};

}  // namespace aclnn_ops::runtime
