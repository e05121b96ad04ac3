#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "client/compiled_model.h"
#include "client/nnapi/boundary.h"
#include "client/nnapi/objects.h"

namespace nnhal::nnapi {

enum class Direction : uint8_t { kInput, kOutput };

struct ExecutionSettings {
  bool reusable = false;
  bool allows_padding = false;
  uint64_t timeout = 0;
  ExecuteOptions options;
};

// An execution goes from preparing to running to done, and if reusable, back to running.
// Thread-safe.
class ExecutionState {
 public:
  ExecutionState(CompiledModel model, bool is_for_one_device);

  bool is_for_one_device() const { return is_for_one_device_; }

  // Lets `change` alter the settings, while preparing.
  absl::Status Configure(absl::FunctionRef<absl::Status(ExecutionSettings&)> change);
  absl::Status AllowPadding(bool allow);

  absl::StatusOr<OperandType> TypeOf(Direction direction, int32_t index) const;

  // A region with no data omits the argument.
  absl::Status SetArgument(Direction direction, int32_t index,
                           const ANeuralNetworksOperandType* type,
                           ANeuralNetworksMemory::Region region);

  // Each successful Begin must be followed by one Run, on any thread, or by Abandon.
  absl::Status Begin();
  absl::Status Run();
  void Abandon();

  absl::StatusOr<OutputShape> ShapeOf(int32_t output) const;
  absl::StatusOr<std::optional<Timing>> timing() const;

 private:
  enum class Phase : uint8_t { kPreparing, kRunning, kDone };

  absl::Status CheckPreparing() const;
  const std::vector<InterfaceOperand>& Operands(Direction direction) const;

  const CompiledModel model_;
  const bool is_for_one_device_;
  mutable std::mutex mutex_;
  Phase phase_ = Phase::kPreparing;
  ExecutionSettings settings_;
  std::vector<InputBuffer> inputs_;
  std::vector<OutputBuffer> outputs_;
  std::vector<bool> is_set_;  // The inputs, and then the outputs.
  std::vector<std::shared_ptr<const void>> mappings_;
  std::optional<ExecutionResult> result_;  // Of the last run, unless that failed.
};

}  // namespace nnhal::nnapi
