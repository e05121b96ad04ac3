#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/backend.h"
#include "hal/device.h"

namespace nnhal::driver {

// Ok unless the run has been cancelled, or its deadline has passed.
absl::Status CheckStillWanted(const ExecuteOptions& options);

// One Graph, optimized, planned and recorded for one backend, which must outlive it. Immutable.
class Program {
 public:
  static absl::StatusOr<Program> Compile(Graph graph, Backend& backend, WeightCache& weights);

  int64_t arena_bytes() const { return arena_bytes_; }
  std::span<const OperandInfo> outputs() const { return outputs_; }

  // Submits the commands a slice at a time, and waits. `bindings` are as hal/buffer.h orders them.
  absl::Status Run(std::span<const Binding> bindings, const ExecuteOptions& options) const;

 private:
  explicit Program(Backend& backend) : backend_(&backend) {}

  Backend* backend_;
  std::unique_ptr<CommandBuffer> commands_;
  std::vector<int32_t> slice_ends_;
  int64_t arena_bytes_ = 0;
  std::vector<OperandInfo> outputs_;
};

}  // namespace nnhal::driver
