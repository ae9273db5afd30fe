// The timeline against times that others measured on an Atlas A2; docs/sim.md has the sources.
// The kernels are ours, with the published shapes, orders and numbers of instructions.
#include <cmath>

#include "aclnn_ops/model.h"
#include "bench.h"
#include "tiling/copy.h"

using namespace model_test;

namespace {

constexpr int kCores = 48;
constexpr int64_t kSide = 12288;
constexpr size_t kMemoryBytes = size_t{3} * 8192 * 8192 * 2;

enum Order { kOwnRows, kAllInStep, kAllStaggered };

struct Reading {
  int64_t rows;
  int64_t columns;
  int32_t tile_rows;
  int32_t tile_columns;
  Order order = kOwnRows;
  int strips = 1;  // Of columns; each is read `passes` times before the next.
  int passes = 1;
};

// Loads tiles side by side into one buffer, and waits only when it has to start over.
class TileReader {
 public:
  TileReader(GM_ADDR address, const Reading& reading)
      : reading_(reading), matrix_(global<int16_t>(address)) {
    pipe_.InitBuffer(buffer_, kElements * 2);
    if (reading.order != kOwnRows) matrix_.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);
  }

  // Reads the columns of one core's share of the rows.
  void read(int64_t share, int64_t first_column, int64_t end_column) {
    const int64_t rows = reading_.rows / kCores;
    const int32_t width = reading_.tile_columns;
    for (int64_t row = share * rows; row < (share + 1) * rows; row += reading_.tile_rows) {
      for (int64_t column = first_column; column < end_column; column += width) {
        if (used_ == kElements) {
          PipeBarrier<PIPE_MTE2>();
          used_ = 0;
        }
        const auto count = static_cast<int32_t>(lesser<int64_t>(width, end_column - column));
        load(buffer_.Get<int16_t>()[used_], matrix_[row * reading_.columns + column],
             Rows{reading_.tile_rows, count, reading_.columns, width});
        used_ += reading_.tile_rows * width;
      }
    }
  }

 private:
  static constexpr int32_t kElements = 64 * 1024;

  Reading reading_;
  GlobalTensor<int16_t> matrix_;
  TPipe pipe_;
  TBuf<TPosition::VECCALC> buffer_;
  int32_t used_ = 0;
};

void read_tiles(GM_ADDR address, Reading reading) {
  TileReader reader(address, reading);
  const int64_t core = GetBlockIdx();
  if (reading.order != kOwnRows) {
    const int64_t first = reading.order == kAllStaggered ? core : 0;
    for (int share = 0; share < kCores; ++share) {
      reader.read((first + share) % kCores, 0, reading.columns);
    }
    return;
  }
  const int64_t width = reading.columns / reading.strips;
  for (int strip = 0; strip < reading.strips; ++strip) {
    for (int pass = 0; pass < reading.passes; ++pass) {
      reader.read(core, strip * width, (strip + 1) * width);
    }
  }
}

constexpr int64_t kAdded = 8192 * 8192;

struct Adding {
  int32_t tile;
  uint8_t buffers = 1;
  bool bypasses_l2 = false;  // With the inputs.
  bool on_scalar_unit = false;
  int64_t count = kAdded;
};

// Adds two arrays of 16-bit elements.
void add_arrays(GM_ADDR address, Adding adding) {
  const int32_t tile = adding.tile;
  TPipe pipe;
  TQue<TPosition::VECIN, 1> inputs;
  TQue<TPosition::VECOUT, 1> sums;
  pipe.InitBuffer(inputs, adding.buffers, 4 * tile);
  pipe.InitBuffer(sums, adding.buffers, 2 * tile);
  auto terms = global<int16_t>(address);
  const auto results = terms[2 * kAdded];
  if (adding.bypasses_l2) terms.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);
  const Range share = core_share(adding.count / tile);
  for (int64_t at = share.begin * tile; at < share.end * tile; at += tile) {
    auto pair = inputs.AllocTensor<int16_t>();
    load(pair, terms[at], tile);
    load(pair[tile], terms[kAdded + at], tile);
    inputs.EnQue(pair);
    pair = inputs.DeQue<int16_t>();
    auto sum = sums.AllocTensor<int16_t>();
    if (adding.on_scalar_unit) {
      wait_for<HardEvent::V_S>();
      for (int32_t i = 0; i < tile; ++i)
        sum.SetValue(i, pair.GetValue(i) + pair.GetValue(tile + i));
      wait_for<HardEvent::S_V>();
    } else {
      Add(sum, pair, pair[tile], tile);
    }
    inputs.FreeTensor(pair);
    sums.EnQue(sum);
    sum = sums.DeQue<int16_t>();
    store(results[at], sum, tile);
    sums.FreeTensor(sum);
  }
}

void do_nothing() {}

// Rearranges 8192 x 8192 16-bit elements into columns of blocks, which lie `pitch` blocks apart in
// the unified buffer. Six rows of eight cores take tiles of 144 x 128.
void to_block_columns(GM_ADDR address, int32_t pitch) {
  constexpr int32_t kSize = 8192, kRows = 144, kColumns = 128, kInBlock = 16;
  constexpr int32_t kBands = (kSize + kRows - 1) / kRows, kShare = kSize / 8;
  TPipe pipe;
  TQue<TPosition::VECIN, 1> tiles;
  TQue<TPosition::VECOUT, 1> results;
  pipe.InitBuffer(tiles, 2, kRows * kColumns * 2);
  pipe.InitBuffer(results, 2, pitch * kColumns * 2);
  const auto memory = global<int16_t>(address);
  const int64_t down = GetBlockIdx() / 8, across = GetBlockIdx() % 8;
  for (int64_t row = down * kBands / 6 * kRows; row < (down + 1) * kBands / 6 * kRows;
       row += kRows) {
    const auto rows = static_cast<int32_t>(lesser<int64_t>(kRows, kSize - row));
    for (int64_t column = across * kShare; column < (across + 1) * kShare; column += kColumns) {
      auto tile = tiles.AllocTensor<int16_t>();
      load(tile, memory[row * kSize + column], Rows{rows, kColumns, kSize, kColumns});
      tiles.EnQue(tile);
      tile = tiles.DeQue<int16_t>();
      auto result = results.AllocTensor<int16_t>();
      Adds(result, tile, int16_t{0}, kColumns, static_cast<uint8_t>(rows),
           {static_cast<uint16_t>(pitch), 1, 1, kColumns / kInBlock});
      tiles.FreeTensor(tile);
      results.EnQue(result);
      result = results.DeQue<int16_t>();
      store(memory[kAdded + column * kSize + row * kInBlock], result,
            Rows{kColumns / kInBlock, rows * kInBlock, kSize * kInBlock, pitch * kInBlock});
      results.FreeTensor(result);
    }
  }
}

struct Scattering {
  int64_t lanes;
  int32_t slots;
  int32_t updates;
  bool adds;
};

// Scatters 16-bit elements along the last axis as CANN 8.5 does, without a second buffer: it reads
// an index and an update, for a sum the slot too, and writes the slot. The index is all zeros.
void scatter_plainly(GM_ADDR address, Scattering shape) {
  TPipe pipe;
  TBuf<TPosition::VECCALC> buffer;
  pipe.InitBuffer(buffer, 64 * 1024);
  const auto lane = buffer.Get<int16_t>(), updates = lane[8192], index = lane[16384];
  const auto memory = global<int16_t>(address);
  const Range share = core_share(shape.lanes);
  for (int64_t i = share.begin; i < share.end; ++i) {
    load(lane, memory[kAdded + i * shape.slots], shape.slots);
    load(updates, memory[i * shape.updates], shape.updates);
    load(index, memory[2 * kAdded + 2 * i * shape.updates], 2 * shape.updates);
    PipeBarrier<PIPE_ALL>();
    for (int32_t k = 0; k < shape.updates; ++k) {
      const int32_t slot = index.ReinterpretCast<int32_t>().GetValue(k);
      lane.SetValue(slot, updates.GetValue(k) + (shape.adds ? lane.GetValue(slot) : 0));
    }
    PipeBarrier<PIPE_ALL>();
    store(memory[kAdded + i * shape.slots], lane, shape.slots);
    wait_for<HardEvent::MTE3_MTE2>();
  }
}

class Table {
 public:
  Table(aclrtStream stream, double tolerance) : stream_(stream), tolerance_(tolerance) {}

  // The sums over the launches that `launch` makes.
  aclnnOpsModelLaunch time(const std::function<void()>& launch) const {
    aclnnOpsStartModelTimeline(false);
    launch();
    if (aclrtSynchronizeStream(stream_) != ACL_SUCCESS) expect(false, aclGetRecentErrMsg());
    const aclnnOpsModelLaunch* timed = nullptr;
    aclnnOpsModelLaunch sums{};
    for (size_t i = aclnnOpsStopModelTimeline(&timed); i > 0; --i, ++timed) {
      sums.time += timed->time;
      sums.scalar += timed->scalar;
    }
    return sums;
  }

  void compare(const std::string& name, double published, double modelled) const {
    const double error = modelled / published - 1;
    const int digits = published < 10 ? 2 : 0;
    std::printf("| %s | %.*f | %.*f | %+.0f%% |\n", name.c_str(), digits, published, digits,
                modelled, 100 * error);
    expect(std::abs(error) <= tolerance_, name + " is within its tolerance");
  }

 private:
  aclrtStream stream_;
  double tolerance_;
};

void compare_fitted(uint8_t* address, aclrtStream stream) {
  const Table table(stream, 0.15);
  const auto copies = [&](const char* name, double published, const Reading& reading) {
    const auto launch = [&] { launcher(name, kCores, stream, read_tiles)(address, reading); };
    table.compare(name, published, table.time(launch).time);
  };
  copies("12288 x 12288 in tiles of 1 x 64", 564.84, {kSide, kSide, 1, 64});
  copies("In tiles of 64 x 64", 233.54, {kSide, kSide, 64, 64});
  copies("In tiles of 64 x 1024", 215.82, {kSide, kSide, 64, 1024});
  copies("12288 x 12287, so unaligned", 275.30, {kSide, kSide - 1, 64, 1024});
  copies("12288 x 12288 four times", 828.06, {kSide, kSide, 64, 1024, kOwnRows, 1, 4});
  copies("The same in quarters that stay in L2", 365.74, {kSide, kSide, 64, 1024, kOwnRows, 4, 4});
  copies("6144 x 512 by all cores in step", 539.42, {6144, 512, 128, 64, kAllInStep});
  copies("The same staggered", 328.88, {6144, 512, 128, 64, kAllStaggered});

  const auto add = [&](int cores, const Adding& adding) {
    return table.time([&] { launcher("add_arrays", cores, stream, add_arrays)(address, adding); });
  };
  // Every tile takes one core equally long, so a part of them stands for all.
  table.compare("Adding 8192 x 8192 on one core's scalar unit", 1239689.1,
                64 * add(1, {4096, 1, false, true, kAdded / 64}).time);
  const aclnnOpsModelLaunch one_core = add(1, {4096});
  table.compare("On its vector unit", 6909.6, one_core.time);
  table.compare("The scalar unit's part of that", 231.17, one_core.scalar);
  // The model does not explain why small tiles cost more here.
  Table(stream, 0.25).compare("On 48 cores", 306.58, add(kCores, {4096}).time);
  table.compare("With tiles four times as large", 268.5, add(kCores, {16384}).time);
  // The published tiles of 16384 take all 192 KiB, which is more than the model allows.
  table.compare("With two buffers", 264.02, add(kCores, {15360, 2}).time);
  const double bypassing = add(kCores, {15360, 2, true}).time;
  table.compare("With the inputs bypassing L2", 187.68, bypassing);
  table.compare("And without bank conflicts, which the model ignores here", 184.52, bypassing);

  // The middle of the range, where one is reported.
  for (const auto& launch : {std::pair{1, 1.73}, {8, 1.60}, {32, 2.52}, {40, 3.105}}) {
    const auto nothing = [&] { launcher("do_nothing", launch.first, stream, do_nothing)(); };
    table.compare("An empty launch on " + std::to_string(launch.first), launch.second,
                  table.time(nothing).time);
  }
}

// No cost was fitted to these.
void compare_held_out(uint8_t* address, aclrtStream stream) {
  const Table table(stream, 0.30);
  const auto scatters = [&](const char* name, double published, const Scattering& shape) {
    const auto launch = [&] {
      // The measured operator first copies the data.
      copy_consecutive(shape.lanes * shape.slots * 2, kCores)
          .launch(copy_call(address, address + 2 * kAdded, stream), {});
      launcher(name, kCores, stream, scatter_plainly)(address, shape);
    };
    table.compare(name, published, table.time(launch).time);
  };
  scatters("CANN's scatter-04", 20879.9, {8192, 8192, 4096, true});
  scatters("CANN's scatter-08", 189.38, {1009, 1021, 511, false});
  scatters("CANN's scatter-17", 189.2, {1024, 1024, 512, false});
  const auto rearranges = [&](const char* name, double published, int32_t pitch) {
    const auto launch = [&] { launcher(name, kCores, stream, to_block_columns)(address, pitch); };
    table.compare(name, published, table.time(launch).time);
  };
  rearranges("8192 x 8192 into columns of blocks, with bank conflicts", 151.42, 144);
  rearranges("The same without", 144.00, 145);
}

}  // namespace

int main() {
  const Bench device;
  aclrtStream stream = nullptr;
  void* memory = nullptr;
  must(aclrtCreateStream(&stream));
  must(aclrtMalloc(&memory, kMemoryBytes, ACL_MEM_MALLOC_HUGE_FIRST));
  must(aclrtMemset(memory, kMemoryBytes, 0, kMemoryBytes));
  const auto address = static_cast<uint8_t*>(memory);

  compare_fitted(address, stream);
  std::puts("Held out:");
  compare_held_out(address, stream);

  must(aclrtFree(memory));
  must(aclrtDestroyStream(stream));
  return failures == 0 ? 0 : 1;
}
