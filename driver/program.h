#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/backend.h"

namespace nnhal::driver {

// One Graph, optimized, planned and recorded for one backend, which must outlive it. Immutable.
class Program {
 public:
  // `saved`, if given, holds what the backend saved of this graph. If it is empty, it is filled.
  static absl::StatusOr<Program> Compile(Graph graph, Backend& backend, WeightCache& weights,
                                         std::vector<std::byte>* saved = nullptr);

  int64_t arena_bytes() const { return arena_bytes_; }
  std::span<const OperandInfo> outputs() const { return outputs_; }

  size_t slice_count() const { return slice_ends_.size(); }

  // Submits one slice of the commands, and waits. `bindings` are as hal/buffer.h orders them.
  absl::Status RunSlice(size_t slice, std::span<const Binding> bindings,
                        std::span<const Hint> hints = {}) const;

 private:
  explicit Program(Backend& backend) : backend_(&backend) {}

  Backend* backend_;
  std::unique_ptr<CommandBuffer> commands_;
  std::vector<int32_t> slice_ends_;
  int64_t arena_bytes_ = 0;
  std::vector<OperandInfo> outputs_;
};

}  // namespace nnhal::driver
