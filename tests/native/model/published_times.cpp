// The timeline against times that the vendor measured on an Atlas A2: [copies] and [add] in
// docs/sim.md. The kernels are ours, with the published shapes and orders.
#include <cmath>

#include "aclnn_ops/model.h"
#include "bench.h"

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

// Adds two arrays of 8192 x 8192 16-bit elements.
void add_arrays(GM_ADDR address, int32_t tile, uint8_t buffers) {
  constexpr int64_t kCount = 8192 * 8192;
  TPipe pipe;
  TQue<TPosition::VECIN, 1> inputs;
  TQue<TPosition::VECOUT, 1> sums;
  pipe.InitBuffer(inputs, buffers, 4 * tile);
  pipe.InitBuffer(sums, buffers, 2 * tile);
  const auto memory = global<int16_t>(address);
  const Range tiles = core_share(kCount / tile);
  for (int64_t at = tiles.begin * tile; at < tiles.end * tile; at += tile) {
    auto pair = inputs.AllocTensor<int16_t>();
    load(pair, memory[at], tile);
    load(pair[tile], memory[kCount + at], tile);
    inputs.EnQue(pair);
    pair = inputs.DeQue<int16_t>();
    auto sum = sums.AllocTensor<int16_t>();
    Add(sum, pair, pair[tile], tile);
    inputs.FreeTensor(pair);
    sums.EnQue(sum);
    sum = sums.DeQue<int16_t>();
    store(memory[2 * kCount + at], sum, tile);
    sums.FreeTensor(sum);
  }
}

template <class Launch>
void compare(const char* name, double published, aclrtStream stream, const Launch& launch) {
  aclnnOpsStartModelTimeline(false);
  launch();
  if (aclrtSynchronizeStream(stream) != ACL_SUCCESS) return expect(false, aclGetRecentErrMsg());
  const aclnnOpsModelLaunch* timed = nullptr;
  if (aclnnOpsStopModelTimeline(&timed) != 1) return expect(false, "one launch is timed");
  const double error = timed->time / published - 1;
  std::printf("| %s | %.0f | %.0f | %+.0f%% |\n", name, published, timed->time, 100 * error);
  expect(std::abs(error) <= 0.25, std::string(name) + " is within 25%");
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

  const auto copies = [&](const char* name, double published, const Reading& reading) {
    compare(name, published, stream,
            [&] { launcher("read_tiles", kCores, stream, read_tiles)(address, reading); });
  };
  copies("12288 x 12288 in tiles of 1 x 64", 564.84, {kSide, kSide, 1, 64});
  copies("In tiles of 64 x 64", 233.54, {kSide, kSide, 64, 64});
  copies("In tiles of 64 x 1024", 215.82, {kSide, kSide, 64, 1024});
  copies("12288 x 12287, so unaligned", 275.30, {kSide, kSide - 1, 64, 1024});
  copies("12288 x 12288 four times", 828.06, {kSide, kSide, 64, 1024, kOwnRows, 1, 4});
  copies("The same in quarters that stay in L2", 365.74, {kSide, kSide, 64, 1024, kOwnRows, 4, 4});
  copies("6144 x 512 by all cores in step", 539.42, {6144, 512, 128, 64, kAllInStep});
  copies("The same staggered", 328.88, {6144, 512, 128, 64, kAllStaggered});

  const auto adds = [&](const char* name, double published, int cores, int tile, uint8_t buffers) {
    compare(name, published, stream,
            [&] { launcher("add_arrays", cores, stream, add_arrays)(address, tile, buffers); });
  };
  adds("Adding 8192 x 8192 on one core", 6909.6, 1, 4096, 1);
  adds("On 48 cores", 306.58, kCores, 4096, 1);
  adds("With tiles four times as large", 268.5, kCores, 16384, 1);

  must(aclrtFree(memory));
  must(aclrtDestroyStream(stream));
  return failures == 0 ? 0 : 1;
}
