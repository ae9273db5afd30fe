// One allocation of global memory, with what one launch has done to it.
#pragma once

#include <memory>
#include <vector>

#include "model/clocks.h"
#include "sim/device.h"

namespace aclnn_ops::model {

// The side of a copy that lies in global memory.
struct GlobalRows {
  uintptr_t address;
  uint32_t bytes;
  uint32_t rows;
  uint64_t stride;
};

// Cores run one after another, so "earlier cores" are all the others that have touched a byte.
class Region {
 public:
  Region(std::shared_ptr<sim::Allocation> allocation, bool may_be_unwritten);

  bool contains(uintptr_t address) const {
    return address - allocation_->address < allocation_->size;
  }

  uintptr_t address() const { return allocation_->address; }

  // Each checks an access, records it, and returns the host address of its first byte.
  const std::byte* load(const GlobalRows& rows, int core, const Clocks& clocks);
  std::byte* store(const GlobalRows& rows, int core, const Clocks& clocks);

 private:
  // Each mask has one bit for each of 32 bytes.
  struct Granule {
    int core;  // The last to touch it, to which all but the next two fields refer.
    uint32_t written_earlier;
    uint32_t read_earlier;
    uint32_t written;
    uint32_t read;
    Clocks::Epoch last_store;
    Clocks::Epoch last_load;
    uint32_t storing_for_loads;  // Stores that MTE2 may not have waited for.
    uint32_t storing_for_stores;
    uint32_t loading;
  };
  static constexpr size_t kPageGranules = 128;
  using Page = std::array<Granule, kPageGranules>;

  struct Load {
    GlobalRows rows;
    int core;
    Clocks::Epoch epoch;
  };

  size_t checked_offset(const GlobalRows& rows) const;
  void check_written(size_t offset, size_t bytes) const;
  template <class Visit>
  void for_each_granule(const GlobalRows& rows, int core, const Visit& visit);
  void record(const Load& load, const Clocks& clocks);

  std::shared_ptr<sim::Allocation> allocation_;
  bool may_be_unwritten_;
  // Most operands are only read, so their loads are merely listed until a store comes.
  std::vector<Load> early_loads_;
  std::vector<std::unique_ptr<Page>> pages_;
};

}  // namespace aclnn_ops::model
