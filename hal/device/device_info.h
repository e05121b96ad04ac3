// What a device says about itself.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "hal/model/extension.h"
#include "hal/model/operand_type.h"

namespace nnhal {

enum class DeviceType : int32_t { kOther = 1, kCpu = 2, kGpu = 3, kAccelerator = 4 };
std::ostream& operator<<(std::ostream& stream, DeviceType type);

// Ratios to the `cpu` device. Lower is better.
struct Performance {
  float exec_time = 1;
  float power_usage = 1;
};

struct OperandPerformance {
  OperandType type = OperandType::kFloat32;
  Performance performance;
};

// Absolute figures, with which a planner weighs work against the cost of moving it.
struct Speed {
  double work_per_second = 0;  // Of Node::work, on the type with the lowest exec_time.
  double launch_seconds = 0;   // Of any run, however small, without the trip to the daemon.
  double bytes_per_second =
      0;  // At which a run's inputs and outputs reach the device and leave it.
};

struct Capabilities {
  Performance relaxed_scalar;
  Performance relaxed_tensor;
  Performance if_operation;
  Performance while_operation;
  std::vector<OperandPerformance> operands;  // Sorted by type, without SUBGRAPH.
  std::optional<Speed> speed;

  // The same figures for everything.
  static Capabilities Uniform(Performance performance);

  // The figures for `type`. A type that is not listed is as slow as can be, and a built-in one
  // counts as TENSOR_FLOAT32 or TENSOR_INT32.
  Performance For(OperandType type) const;
};

struct DeviceInfo {
  std::string name;
  std::string version;  // Differs between builds of the driver.
  DeviceType type = DeviceType::kOther;
  Capabilities capabilities;
  std::vector<Extension> extensions;

  // How many files the compilation cache takes. Both are 0 if there is none.
  int model_cache_files = 0;
  int data_cache_files = 0;

  // Whether compiling is slow enough for the cache to save time.
  bool saves_work = false;
};

}  // namespace nnhal
