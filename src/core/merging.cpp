#include "core/merging.h"

#include "core/device.h"
#include "core/two_stage.h"

namespace aclnn_ops::core {
namespace {

constexpr int kInt64 = type_of(ACL_INT64, 8);

void add_array(Call& call, uintptr_t address, size_t bytes) {
  Operand& operand = call.operands.emplace_back();
  operand.kind = ACLNN_CORE_DENSE;
  operand.tensor.type = kInt64;
  operand.tensor.address = address;
  operand.tensor.shape.push_back(static_cast<int64_t>(bytes / 8));
  operand.tensor.make_dense();
}

// An update in place with an empty index does nothing but merge its gates.
Call empty_scatter(const Device& device) {
  Call call;
  call.op = &device.merger;
  add_array(call, device.zeros, 8);
  add_array(call, device.zeros, 0);
  Operand& value = call.operands.emplace_back();
  value.kind = ACLNN_CORE_NUMBER;
  value.tensor.type = kInt64;
  value.bits[0] = value.bits[1] = 0;
  for (const int64_t option : {0, 1}) call.options.push_back(option);
  return call;
}

// A clean slot's position is -1, so the greater of two is a fault if either is.
Call maximum(const Device& device, uintptr_t first, uintptr_t second, uintptr_t out) {
  Call call;
  call.op = &device.merger;
  for (const uintptr_t report : {first, second, out}) add_array(call, report, kReportBytes);
  return call;
}

}  // namespace

Operator define_merger(Device& device) {
  const auto define = [&](const char* name, auto one, auto two, int32_t options,
                          std::initializer_list<aclnnCoreParameter> parameters) {
    return Operator(device, {0, name, reinterpret_cast<void*>(one), reinterpret_cast<void*>(two),
                             options > 0, false, ACLNN_CORE_AS_IS, 3, options,
                             static_cast<int32_t>(parameters.size()), parameters.begin()});
  };
  const Runtime& runtime = device.runtime;
  constexpr aclnnCoreRole kIn = ACLNN_CORE_IN, kInteger = ACLNN_CORE_INTEGER;
  if (runtime.aclnnMaximum != nullptr) {
    return define("aclnnMaximum", runtime.aclnnMaximumGetWorkspaceSize, runtime.aclnnMaximum, 0,
                  {{kIn, 0}, {kIn, 1}, {kIn, 2}});
  }
  // Operands: the target, the index, and a number as the updates. Options: 0, and true.
  // clang-format off
  return define("aclnnOpsScatter", runtime.aclnnOpsScatterGetWorkspaceSize, runtime.aclnnOpsScatter,
                2, {{kIn, 0}, {kInteger, 0}, {kIn, 1}, {kIn, 2}, {ACLNN_CORE_VALUE, 2},
                    {kInteger, 0}, {kInteger, 1}, {kInteger, 0}, {kIn, 0}});
  // clang-format on
}

uint64_t merging_workspace(Device& device) {
  if (device.merging_bytes == UINT64_MAX) {
    const Call call = device.merger.is_ours ? empty_scatter(device)
                                            : maximum(device, device.clean_report,
                                                      device.bad_report, device.clean_report);
    TwoStage stages(device.runtime, call);
    const uint64_t bytes = stages.plan();
    stages.finish();
    device.merging_bytes = bytes;
  }
  return device.merging_bytes;
}

void merge_reports(Device& device, const Addresses& reports, uintptr_t into, uintptr_t workspace,
                   aclrtStream stream) {
  const auto run = [&](const Call& call, uintptr_t report, const Addresses& gates) {
    TwoStage stages(device.runtime, call);
    if (stages.plan() > device.merging_bytes)
      throw Failure{ACLNN_CORE_REFUSED, 0, "", call.op->name + " has changed its workspace"};
    stages.launch(workspace, report, gates, stream);
    stages.finish();
  };
  if (reports.size() < 2) {
    device.copy_on(stream, into, reports.empty() ? device.clean_report : reports[0], kReportBytes);
  } else if (device.merger.is_ours) {
    run(empty_scatter(device), into, reports);
  } else {
    for (size_t i = 1; i < reports.size(); ++i)
      run(maximum(device, i == 1 ? reports[0] : into, reports[i], into), 0, {});
  }
}

}  // namespace aclnn_ops::core
