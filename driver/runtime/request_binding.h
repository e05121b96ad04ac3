#pragma once

#include <optional>

#include "absl/container/inlined_vector.h"
#include "driver/runtime/interpreter.h"
#include "driver/runtime/pool_importer.h"
#include "driver/runtime/stored_buffer.h"
#include "hal/base/cpu_access.h"
#include "hal/device.h"

namespace nnhal::driver {

// Connects the arguments of one run to an Interpreter, and holds what they need until it ends.
class RequestBinding {
 public:
  RequestBinding(const ValidatedRequest& request, const ModelInterface& interface,
                 const PoolImporter& importer, Interpreter& interpreter)
      : request_(*request), interface_(interface), importer_(importer), interpreter_(interpreter) {}

  absl::Status Bind();

  // After the run: reports the shapes, and moves each output to its place unless it was computed
  // there. With `spill_memory`, those that do not fit go to new memory that is charged to it.
  absl::StatusOr<ExecutionResult> Deliver(const Quota* spill_memory);

 private:
  absl::Status BindInput(size_t index);
  absl::Status BindOutput(size_t index);
  absl::StatusOr<OutputShape> JudgeOutput(size_t index) const;
  absl::Status DeliverOutput(size_t index);
  absl::Status SpillOutputs(const Quota& memory, ExecutionResult& result) const;
  int64_t OutputSize(size_t index) const;

  const Request& request_;
  const ModelInterface& interface_;
  const PoolImporter& importer_;
  Interpreter& interpreter_;
  CpuAccess access_;
  absl::InlinedVector<StoredBuffer::Reading, 4> readings_;
  absl::InlinedVector<const StoredBuffer*, 4> read_state_;
  absl::InlinedVector<std::optional<StoredBuffer::Writing>, 16> writings_;  // By output, or none.
};

// Makes the driver buffers among the outputs uninitialized.
void InvalidateOutputs(const ValidatedRequest& request);

}  // namespace nnhal::driver
