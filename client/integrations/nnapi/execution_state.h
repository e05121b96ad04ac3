#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "client/compiled_model.h"
#include "client/integrations/nnapi/boundary.h"
#include "client/integrations/nnapi/objects.h"

namespace nnhal::nnapi {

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

  const CompiledModel& model() const { return model_; }
  bool is_for_one_device() const { return is_for_one_device_; }

  // Lets `change` alter the settings, while preparing.
  absl::Status Configure(absl::FunctionRef<absl::Status(ExecutionSettings&)> change);
  absl::Status AllowPadding(bool allow);

  absl::StatusOr<OperandType> TypeOf(Direction direction, int32_t index) const;

  // A region with no data omits the argument.
  absl::Status SetArgument(Direction direction, int32_t index,
                           const ANeuralNetworksOperandType* type,
                           ANeuralNetworksMemory::Region region);

  // Each successful Begin must be followed by one Run, on any thread, or by Start, or by Abandon,
  // which undoes it. So does a Start that fails.
  absl::Status Begin();
  absl::Status Run();
  absl::StatusOr<std::shared_ptr<FencedRun>> Start(FenceOptions fences);
  void Abandon();

  absl::StatusOr<OutputShape> ShapeOf(int32_t output);
  absl::StatusOr<std::optional<FencedTiming>> timing();

 private:
  enum class Phase : uint8_t { kPreparing, kRunning, kDone };

  absl::Status CheckPreparing() const;
  const std::vector<InterfaceOperand>& Operands(Direction direction) const;
  absl::StatusOr<OperandInfo> InRole(const DescribedMemory& memory, Direction direction,
                                     int32_t index, const OperandInfo& argument) const;
  absl::Status CheckStandInsInitialized() const;
  void MarkStandIns(bool initialized);
  absl::StatusOr<ExecutionResult> Compute();
  void NoticeEndOfFencedRun();

  const CompiledModel model_;
  const bool is_for_one_device_;
  std::mutex mutex_;
  Phase phase_ = Phase::kPreparing;
  Phase phase_before_ = Phase::kPreparing;
  ExecutionSettings settings_;
  std::vector<InputBuffer> inputs_;
  std::vector<OutputBuffer> outputs_;
  std::vector<bool> is_set_;  // The inputs, and then the outputs.
  std::vector<std::shared_ptr<const void>> mappings_;
  std::optional<ExecutionResult> result_;  // Of the last run, unless that failed.
  std::optional<Execution> reusable_;
  std::shared_ptr<FencedRun> fenced_;  // The last run, if it was one.

  // The described memories in which shared memory stands in for a driver buffer.
  std::vector<std::pair<Direction, std::shared_ptr<DescribedMemory>>> stand_ins_;
};

}  // namespace nnhal::nnapi
