// Drives the core as the Python package does, on vectors of int64.
#pragma once

#include <dlfcn.h>

#include <atomic>
#include <cstring>
#include <memory>
#include <sstream>
#include <vector>

#include "../cpu/check.h"
#include "aclnn_ops/usage.h"
#include "core/interface.h"

using Values = std::vector<int64_t>;

inline void* library;
inline uint64_t device;
inline bool is_host;
inline uint64_t gather_operator, scatter_operator;

#define FIND(name) reinterpret_cast<decltype(&name)>(dlsym(library, #name))

// Calls again for as long as the core asks for that.
template <class Function, class... Arguments>
aclnnCoreResult finish(Function function, Arguments... arguments) {
  aclnnCoreResult result = ACLNN_CORE_AGAIN;
  while (result == ACLNN_CORE_AGAIN) result = function(arguments...);
  return result;
}

inline aclnnCoreFailure describe(aclnnCoreResult result) {
  CHECK(result < ACLNN_CORE_UNFIT);
  aclnnCoreFailure failure;
  aclnnCoreDescribeFailure(result, &failure);
  return failure;
}

// The same for a call that must succeed.
template <class Function, class... Arguments>
uint64_t must(Function function, Arguments... arguments) {
  const aclnnCoreResult result = finish(function, arguments...);
  if (result < ACLNN_CORE_UNFIT) std::fprintf(stderr, "%s\n", describe(result).text);
  CHECK(result >= 0);
  return static_cast<uint64_t>(result);
}

struct Handle {
  Handle() = default;
  Handle(const Handle&) = delete;
  ~Handle() { aclnnCoreRelease(number); }

  static inline std::atomic<uint64_t> count{0};
  const uint64_t number = ++count << 8 | device;
};

struct Stream : Handle {
  Stream() : raw(reinterpret_cast<void*>(must(aclnnCoreCreateStream, number, 0, false, 0))) {}
  void* const raw;
};

// Of a NumPy array, an upload or a read looks only at the first field, which is its address.
inline uintptr_t as_numpy(const int64_t* const& data) {
  return reinterpret_cast<uintptr_t>(&data) - sizeof(uintptr_t);
}

// The part of Python's objects that the core reads: a class, and then the fields.
enum Class : uintptr_t { kNone, kNumpyArray, kDeviceArray, kBytes, kTuple };
inline const uintptr_t kNoneObject[] = {kNone};

inline uintptr_t address(const void* object) { return reinterpret_cast<uintptr_t>(object); }

struct Array : Handle {
  explicit Array(size_t size)
      : record{ACLNN_CORE_DENSE, number, 0, 8 * size, 0, ACL_INT64 | 8 << 8, 1, size} {}
  explicit Array(const Values& values) : Array(values.size()) {
    must(aclnnCoreUpload, bytes(), as_numpy(values.data()));
  }

  const char* bytes() const { return reinterpret_cast<const char*>(record); }
  aclnnCoreResult read(Values& values) const {
    values.resize(record[7]);
    return finish(aclnnCoreRead, bytes(), as_numpy(values.data()), ACLNN_CORE_READ);
  }
  Values read() const {
    Values values;
    CHECK(read(values) == 0);
    return values;
  }

  const uint64_t record[8];
  const uintptr_t object[3] = {kDeviceArray, address(kNoneObject), address(record)};
};

inline void run(uint64_t entry, const Handle& place, std::vector<const Array*> operands,
                const std::vector<uint64_t>& options) {
  std::vector<uintptr_t> tuple{kTuple, operands.size()};
  for (const Array* operand : operands)
    tuple.push_back(address(operand != nullptr ? operand->object : kNoneObject));
  std::vector<uint64_t> words{entry, place.number, 0, address(tuple.data())};
  for (const uint64_t option : options) words.push_back(option);
  must(aclnnCoreRun, reinterpret_cast<const char*>(words.data()));
}

inline void gather(const Handle& place, const Array& x, const Array& index, const Array& out) {
  run(gather_operator, place, {&x, &index, nullptr, &out}, {0, 0});
}

inline void add_in_place(const Handle& place, const Array& target, const Array& index,
                         const Array& updates) {
  run(scatter_operator, place, {&target, &index, &updates, &target}, {0, 1, 1, 0});
}

inline uint64_t define(const std::string& name, aclnnCoreForm form, int32_t option_count,
                       const std::vector<aclnnCoreParameter>& parameters) {
  const aclnnCoreOperator definition{0,
                                     name.c_str(),
                                     dlsym(library, (name + "GetWorkspaceSize").c_str()),
                                     dlsym(library, name.c_str()),
                                     true,
                                     false,
                                     form,
                                     4,
                                     option_count,
                                     static_cast<int32_t>(parameters.size()),
                                     parameters.data()};
  return must(aclnnCoreDefine, device, &definition);
}

inline void open_device(const char* path) {
  const aclnnCoreObjects objects{
      address(kNoneObject), kNumpyArray, kDeviceArray, kBytes, kTuple, 8, 0, 16};
  aclnnCoreSetObjects(&objects);
  library = dlopen(path, RTLD_NOW);
  CHECK(library != nullptr);
  is_host = dlsym(library, "aclnnOpsSimDelay") == nullptr;
  aclrtContext context = nullptr;
  CHECK(FIND(aclInit)(nullptr) == 0 && FIND(aclrtSetDevice)(0) == 0);
  CHECK(is_host || FIND(aclrtGetCurrentContext)(&context) == 0);
  std::vector<void*> functions;
  std::istringstream names(aclnnCoreListFunctions());
  for (std::string name; std::getline(names, name, ',');)
    functions.push_back(dlsym(library, name.c_str()));
  device = must(aclnnCoreOpen, functions.data(), context, 0);

  constexpr auto kIn = ACLNN_CORE_IN, kOption = ACLNN_CORE_INTEGER, kValue = ACLNN_CORE_VALUE;
  constexpr aclnnCoreParameter kIndex{ACLNN_CORE_INDEX, 1}, kOut{ACLNN_CORE_TARGET, 3};
  gather_operator = define("aclnnOpsGather", ACLNN_CORE_GATHER, 2,
                           {{kIn, 0}, {kOption, 0}, kIndex, {kOption, 1}, {kValue, 2}, kOut});
  scatter_operator = define("aclnnOpsScatter", ACLNN_CORE_SCATTER, 4,
                            {{kIn, 0},
                             {kOption, 0},
                             kIndex,
                             {kIn, 2},
                             {kValue, 2},
                             {kOption, 1},
                             {kOption, 2},
                             {kOption, 3},
                             kOut});
}
