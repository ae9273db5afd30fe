// Each rule of the model stops a wrong kernel, and lets the nearest right one pass.
#include "bench.h"

using namespace model_test;

namespace {

using Event = HardEvent;
using InQueue = TQue<TPosition::VECIN, 1>;
constexpr auto kNone = RoundMode::CAST_NONE;
constexpr auto kRint = RoundMode::CAST_RINT;

class Cases {
 public:
  // `message` is a part of the error's text, to tell it from the same rule's other cases.
  void check(const std::string& rule, const std::string& message, void (*body)(Kernel&, bool wrong),
             int cores = 1) {
    const std::string right = bench_.run(cores, [=](Kernel& k) { body(k, false); });
    expect(right.empty(), "the right kernel for '" + message + "' failed: " + right);
    const std::string wrong = bench_.run(cores, [=](Kernel& k) { body(k, true); });
    expect(wrong.find("rule \"" + rule + "\"") != std::string::npos &&
               wrong.find(message) != std::string::npos,
           "expected " + rule + ", '" + message + "', but got: " + wrong);
  }

 private:
  Bench bench_;
};

template <class T>
void add_as(Kernel& k) {
  Add(as<T>(k.a), as<T>(k.a), as<T>(k.b), 8);
}

void types(Cases& c) {
  c.check("type", "Add does not take bfloat16",
          [](Kernel& k, bool wrong) { wrong ? add_as<bfloat16_t>(k) : add_as<int16_t>(k); });
  c.check("type", "Add does not take int64",
          [](Kernel& k, bool wrong) { wrong ? add_as<int64_t>(k) : add_as<int32_t>(k); });
  c.check("type", "Gather does not take uint8", [](Kernel& k, bool wrong) {
    if (wrong) Gather(as<uint8_t>(k.undefined), as<uint8_t>(k.a), as<uint32_t>(k.b), 0, 8);
    Gather(k.undefined, k.a, as<uint32_t>(k.b), 0, 8);
  });
  c.check("type", "no Cast from int16 to int8", [](Kernel& k, bool wrong) {
    if (wrong) Cast(as<int8_t>(k.b), as<int16_t>(k.a), kNone, 8);
    Cast(as<half>(k.b), as<int16_t>(k.a), kNone, 8);
  });
  c.check("round mode", "to bfloat16 does not take CAST_NONE",
          [](Kernel& k, bool wrong) { Cast(as<bfloat16_t>(k.b), k.a, wrong ? kNone : kRint, 8); });
  c.check("round mode", "to float does not take CAST_RINT",
          [](Kernel& k, bool wrong) { Cast(k.b, as<half>(k.a), wrong ? kRint : kNone, 8); });
}

void ranges(Cases& c) {
  c.check("range", "mask is 65",
          [](Kernel& k, bool wrong) { Add(k.a, k.a, k.b, 64 + wrong, 1, {1, 1, 1, 8, 8, 8}); });
  c.check("range", "count is 0", [](Kernel& k, bool wrong) { Add(k.a, k.a, k.b, 1 - wrong); });
  c.check("range", "number of repeats is 256",
          [](Kernel& k, bool wrong) { WholeReduceSum(k.b, k.a, 8, 255 + wrong, 1, 1, 0); });
  c.check("range", "repeat stride is 256",
          [](Kernel& k, bool wrong) { WholeReduceSum(k.b, k.a, 8, 1, 1, 1, 255 + wrong); });
  c.check("range", "Gather's count is 16384", [](Kernel& k, bool wrong) {
    const auto offsets = as<uint32_t>(k.buffer(65536));
    Duplicate(offsets, 0u, 16384);
    vector_barrier();
    Gather(k.buffer(65536), k.a, offsets, 0, 16383 + wrong);
  });
  c.check("range", "leaves a tail", [](Kernel& k, bool wrong) {
    Compare(as<uint8_t>(k.undefined), k.a, k.b, CMPMODE::EQ, wrong ? 72 : 128);
  });
  c.check("range", "DataCopy's length of 36",
          [](Kernel& k, bool wrong) { DataCopy(k.a, k.memory, 8 + wrong); });
  c.check("type", "Compare does not take int32", [](Kernel& k, bool wrong) {
    Compare(as<uint8_t>(k.undefined), as<int32_t>(k.a), as<int32_t>(k.b),
            wrong ? CMPMODE::LT : CMPMODE::EQ, 64);
  });
  c.check("range", "shift is 33", [](Kernel& k, bool wrong) {
    ShiftLeft(as<uint32_t>(k.a), as<uint32_t>(k.a), 32u + wrong, 8);
  });
  c.check("range", "blockCount is 4096", [](Kernel& k, bool wrong) {
    load(as<uint8_t>(k.buffer(4096 * 32)), global<uint8_t>(k.address),
         Rows{4095 + wrong, 1, 1, 32});
  });
  c.check("range", "blockLen is 0", [](Kernel& k, bool wrong) { load(k.a, k.memory, 1 - wrong); });
  c.check("range", "padding in bytes is 36", [](Kernel& k, bool wrong) {
    DataCopyPad(k.a, k.memory, {1, 4, 0, 0, 0}, {true, 0, static_cast<uint8_t>(8 + wrong), 0.0f});
  });
  c.check("range", "SetFlag's id is 6", [](Kernel&, bool wrong) {
    SetFlag<Event::V_S>(5 + wrong);
    WaitFlag<Event::V_S>(5 + wrong);
  });
}

void placement(Cases& c) {
  c.check("capacity", "buffers take",
          [](Kernel& k, bool wrong) { k.buffer(kBufferBytes - 3 * kLanes * 4 + wrong); });
  c.check("capacity", "at most 64 buffers", [](Kernel& k, bool wrong) {
    for (int i = 3; i < 64 + wrong; ++i) k.buffer(32);
  });
  c.check("alignment", "Add has an operand at byte 28",
          [](Kernel& k, bool wrong) { Add(k.a, k.a, k.b[8 - wrong], 8); });
  c.check("alignment", "DataCopyPad has an operand at byte 28",
          [](Kernel& k, bool wrong) { load(k.a[8 - wrong], k.memory, 8); });
  c.check("alignment", "Gather has an operand at byte 2", [](Kernel& k, bool wrong) {
    Gather(k.undefined, k.a, as<uint32_t>(k.b), wrong ? 2 : 4, 8);
  });
  c.check("alignment", "splits an element",
          [](Kernel& k, bool wrong) { load(k.a, global<float>(k.address + 4 - wrong), 8); });
  c.check("overlap", "Add's destination overlaps",
          [](Kernel& k, bool wrong) { Add(k.a, k.a[wrong ? 8 : 16], k.b, 16); });
  c.check("overlap", "repeats overlap", [](Kernel& k, bool wrong) {
    Add(k.undefined, k.a, k.b, 64, 2, {1, 1, 1, static_cast<uint8_t>(8 - wrong), 8, 8});
  });
  c.check("overlap", "repeats overlap", [](Kernel& k, bool wrong) {  // Only the second may chain.
    Add(k.b, wrong ? k.b : k.a, wrong ? k.a : k.b, 64, 3,
        {1, 1, 1, 0, static_cast<uint8_t>(wrong ? 0 : 8), static_cast<uint8_t>(wrong ? 8 : 0)});
  });
  c.check("overlap", "repeats overlap", [](Kernel& k, bool wrong) {  // Blocks may interleave.
    Add(k.undefined, k.a, k.b, 64, 2 + wrong, {2, 1, 1, 1, 8, 8});
  });
  c.check("overlap", "Cast's destination overlaps",
          [](Kernel& k, bool wrong) { Cast(wrong ? k.a : k.b, as<half>(k.a), kNone, 64); });
  c.check("overlap", "Gather reads from its destination",
          [](Kernel& k, bool wrong) { Gather(k.a[wrong ? 0 : 8], k.a, as<uint32_t>(k.b), 0, 8); });
  c.check("bounds", "Add touches",
          [](Kernel& k, bool wrong) { Add(k.a, k.a, k.a, kLanes + wrong); });
  c.check("bounds", "GetValue touches bytes",
          [](Kernel& k, bool wrong) { k.a.GetValue(kLanes - 1 + wrong); });
  c.check("bounds", "SetValue touches",
          [](Kernel& k, bool wrong) { k.a[8].SetValue(wrong ? -9 : 0, 1.0f); });
  c.check("bounds", "Gather touches", [](Kernel& k, bool wrong) {
    Gather(k.undefined, k.a, as<uint32_t>(k.b), (kLanes - 1 + wrong) * 4, 8);
  });
  c.check("bounds", "of an allocation of 4160", [](Kernel& k, bool wrong) {
    store(k.memory[kLanes + kUnwrittenLanes - 2], k.a, 2 + wrong);
  });
  c.check("bounds", "from byte -4",
          [](Kernel& k, bool wrong) { store(k.memory[wrong ? -1 : 0], k.a, 1); });
  c.check("bounds", "lies in no allocation",
          [](Kernel& k, bool wrong) { load(k.a, global<float>(wrong ? nullptr : k.address), 1); });
}

// Moves 16 rows of 8 floats into 8 rows of 16.
void transpose_rows(const LocalTensor<float>& to, const LocalTensor<float>& from,
                    uint16_t stride = 0) {
  uint64_t targets[16];
  uint64_t sources[16];
  for (uint32_t i = 0; i < 16; ++i) {
    targets[i] = to[8 * i].GetPhyAddr();
    sources[i] = from[8 * i].GetPhyAddr();
  }
  TransDataTo5HD<float>(targets, sources, {false, false, 1, stride, 0});
  PipeBarrier<PIPE_ALL>();
}

void transposes(Cases& c) {
  c.check("range", "stride with one repeat",
          [](Kernel& k, bool wrong) { transpose_rows(k.b, k.a, wrong); });
  c.check("bounds", "TransDataTo5HD touches",
          [](Kernel& k, bool wrong) { transpose_rows(k.b, k.a[kLanes - 128 + 8 * wrong]); });
  c.check("order", "TransDataTo5HD writes",
          [](Kernel& k, bool wrong) { transpose_rows(k.a[128 - 8 * wrong], k.a); });
  c.check("uninitialised", "GetValue reads", [](Kernel& k, bool wrong) {
    Duplicate(k.undefined, 0.0f, 15 * 8);
    vector_barrier();
    transpose_rows(k.b, k.undefined);
    k.b.GetValue(14 + wrong);
  });
}

void definedness(Cases& c) {
  c.check("unwritten", "DataCopyPad reads byte 4096",
          [](Kernel& k, bool wrong) { load(k.a, k.memory[kLanes - 3], 3 + wrong); });
  c.check("unwritten", "reads byte 4140", [](Kernel& k, bool wrong) {
    store(k.memory[kLanes + 8], k.a, 3);
    PipeBarrier<PIPE_ALL>();
    load(k.a, k.memory[kLanes + 8], 3 + wrong);
  });
  c.check("uninitialised", "Add reads", [](Kernel& k, bool wrong) {
    Duplicate(k.undefined, 0.0f, 5);
    vector_barrier();
    Add(k.a, k.a, k.undefined, 5 + wrong);
  });
  c.check("uninitialised", "GetValue reads", [](Kernel& k, bool wrong) {
    as<uint16_t>(k.undefined).SetValue(0, 1);
    if (!wrong) as<uint16_t>(k.undefined).SetValue(1, 1);
    k.undefined.GetValue(0);
  });
  c.check("uninitialised", "DataCopyPad reads",
          [](Kernel& k, bool wrong) { store(k.memory, wrong ? k.undefined : k.a, 1); });
  c.check("uninitialised", "unless isPad", [](Kernel& k, bool wrong) {
    DataCopyPad(k.a, k.memory, {1, 4, 0, 0, 0}, {!wrong, 0, 7, 0.0f});
  });
  c.check("ownership", "has no buffer",
          [](Kernel& k, bool wrong) { (wrong ? LocalTensor<float>() : k.a).GetValue(0); });
  c.check("ownership", "only one TPipe", [](Kernel&, bool wrong) {
    if (wrong) TPipe second;
  });
}

// Takes a tensor through a queue twice, but for one mistake.
enum Mistake {
  kUseQueued,
  kUseFreed,
  kReadStale,
  kTakeEmpty,
  kTakeTwo,
  kFreeTwice,
  kLeak,
  kNoWait
};
template <Mistake kMistake>
void use_queue(Kernel& k, bool wrong) {
  const auto makes = [wrong](Mistake mistake) { return wrong && mistake == kMistake; };
  InQueue queue;
  k.pipe.InitBuffer(queue, 1, 32);
  for (int round = 0; round < 2; ++round) {
    LocalTensor<float> tensor = queue.AllocTensor<float>();
    if (makes(kTakeTwo)) queue.AllocTensor<float>();
    if (round == 0 || !makes(kReadStale)) load(tensor, k.memory, 8);
    if (!makes(kNoWait)) {
      if (!makes(kTakeEmpty)) queue.EnQue(tensor);
      if (!makes(kUseQueued)) tensor = queue.DeQue<float>();
    }
    if (makes(kUseFreed) || makes(kFreeTwice)) queue.FreeTensor(tensor);
    if (!makes(kFreeTwice)) Add(k.a[8 * round], k.b, tensor, 8);
    if (round == 0 || !makes(kLeak)) queue.FreeTensor(tensor);
  }
}

void queues(Cases& c) {
  c.check("ownership", "enqueued or freed", use_queue<kUseQueued>);
  c.check("ownership", "enqueued or freed", use_queue<kUseFreed>);
  c.check("uninitialised", "Add reads", use_queue<kReadStale>);
  c.check("queue", "finds the queue empty", use_queue<kTakeEmpty>);
  c.check("queue", "no free buffer", use_queue<kTakeTwo>);
  c.check("queue", "FreeTensor needs", use_queue<kFreeTwice>);
  c.check("queue", "never freed", use_queue<kLeak>);
  c.check("order", "flag MTE2_V", use_queue<kNoWait>);
  c.check("queue", "exceeds the depth", [](Kernel& k, bool wrong) {
    InQueue queue;
    k.pipe.InitBuffer(queue, 2, 32);
    for (int i = 0; i < 1 + wrong; ++i) queue.EnQue(queue.AllocTensor<float>());
    LocalTensor<float> tensor = queue.DeQue<float>();
    queue.FreeTensor(tensor);
  });
  c.check("order", "flag MTE2_MTE3", [](Kernel& k, bool wrong) {
    InQueue queue;  // It signals only the vector pipe.
    k.pipe.InitBuffer(queue, 1, 32);
    LocalTensor<float> tensor = queue.AllocTensor<float>();
    load(tensor, k.memory, 8);
    queue.EnQue(tensor);
    tensor = queue.DeQue<float>();
    if (!wrong) wait_for<Event::V_MTE3>();
    store(k.memory[8], tensor, 8);
    queue.FreeTensor(tensor);
  });
  c.check("flags", "awaited, but not set", [](Kernel&, bool wrong) {
    SetFlag<Event::V_S>(0);
    WaitFlag<Event::V_S>(wrong);
  });
  c.check("flags", "set twice", [](Kernel&, bool wrong) {
    SetFlag<Event::V_S>(0);
    SetFlag<Event::V_S>(!wrong);
    for (int id : {0, 1}) WaitFlag<Event::V_S>(id);
  });
  c.check("flags", "still set", [](Kernel&, bool wrong) {
    SetFlag<Event::V_S>(0);
    if (!wrong) WaitFlag<Event::V_S>(0);
  });
  c.check("flags", "does not exist", [](Kernel& k, bool wrong) {
    for (int i = 0; i < 8 + wrong; ++i) k.pipe.AllocEventID<Event::V_S>();
  });
}

void vector_reads(Kernel& k) { Adds(k.undefined, k.a, 1.0f, 8); }
void vector_writes(Kernel& k) { Duplicate(k.a, 2.0f, 8); }
void scalar_reads(Kernel& k) { k.a.GetValue(7); }
void scalar_writes(Kernel& k) { k.a.SetValue(7, 2.0f); }
void counts_up(Kernel& k) { CreateVecIndex(k.a, 0.0f, 64); }
void loads(Kernel& k) { load(k.a, k.memory, 8); }
void stores(Kernel& k) { store(k.memory[8], k.a, 8); }
void loads_what_is_stored(Kernel& k) { load(k.b, k.memory[15], 1); }

template <void (*kFirst)(Kernel&), void (*kWait)(), void (*kSecond)(Kernel&)>
void in_turn(Kernel& k, bool wrong) {
  kFirst(k);
  if (!wrong) kWait();
  kSecond(k);
}

void order(Cases& c) {
  c.check("order", "<PIPE_V>", in_turn<vector_writes, vector_barrier, vector_reads>);
  c.check("order", "<PIPE_V>", in_turn<vector_reads, vector_barrier, vector_writes>);
  c.check("order", "<PIPE_V>", in_turn<vector_writes, vector_barrier, vector_writes>);
  c.check("order", "<PIPE_MTE2>", in_turn<loads, PipeBarrier<PIPE_MTE2>, loads>);
  c.check("order", "<PIPE_MTE3>", in_turn<stores, PipeBarrier<PIPE_MTE3>, stores>);
  c.check("order", "V_S", in_turn<vector_writes, wait_for<Event::V_S>, scalar_reads>);
  c.check("order", "V_S", in_turn<vector_reads, wait_for<Event::V_S>, counts_up>);
  c.check("order", "S_V", in_turn<scalar_writes, wait_for<Event::S_V>, vector_reads>);
  c.check("order", "V_MTE2", in_turn<vector_reads, wait_for<Event::V_MTE2>, loads>);
  c.check("order", "V_MTE3", in_turn<vector_writes, wait_for<Event::V_MTE3>, stores>);
  c.check("order", "MTE3_V", in_turn<stores, wait_for<Event::MTE3_V>, vector_writes>);
  c.check("order", "MTE2_S", in_turn<loads, wait_for<Event::MTE2_S>, scalar_reads>);
  c.check("order", "S_MTE2", in_turn<scalar_reads, wait_for<Event::S_MTE2>, loads>);
  c.check("order", "S_MTE3", in_turn<scalar_writes, wait_for<Event::S_MTE3>, stores>);
  c.check("order", "MTE3_S", in_turn<stores, wait_for<Event::MTE3_S>, scalar_writes>);
  c.check("order", "MTE3_MTE2", in_turn<stores, wait_for<Event::MTE3_MTE2>, loads>);
  c.check("order", "reads global",
          in_turn<stores, wait_for<Event::MTE3_MTE2>, loads_what_is_stored>);
  c.check("order", "writes global",
          in_turn<loads_what_is_stored, wait_for<Event::MTE2_MTE3>, stores>);
  c.check("order", "MTE2_V", [](Kernel& k, bool wrong) {  // A flag covers only what precedes it.
    if (!wrong) loads(k);
    SetFlag<Event::MTE2_V>(0);
    if (wrong) loads(k);
    WaitFlag<Event::MTE2_V>(0);
    vector_reads(k);
  });
}

void between_cores(Cases& c) {
  const auto write_write = [](Kernel& k, bool wrong) {
    store(k.memory[GetBlockIdx() * 3], k.a, 3 + wrong);
  };
  const auto read_write = [](Kernel& k, bool wrong) {
    GetBlockIdx() == 0 ? load(k.a, k.memory, 3 + wrong) : store(k.memory[3], k.a, 1);
  };
  const auto write_read = [](Kernel& k, bool wrong) {
    GetBlockIdx() == 0 ? store(k.memory[3], k.a, 1) : load(k.a, k.memory, 3 + wrong);
  };
  c.check("race", "writes global memory that another core writes", write_write, 2);
  c.check("race", "writes global memory that another core reads", read_write, 2);
  c.check("race", "reads global memory that another core writes", write_read, 2);
}

}  // namespace

int main() {
  Cases cases;
  for (auto* group :
       {types, ranges, placement, transposes, definedness, queues, order, between_cores}) {
    group(cases);
  }
  return failures == 0 ? 0 : 1;
}
