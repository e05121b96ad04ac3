#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "driver/compile/slicer.h"
#include "hal/backend.h"
#include "hal/device/description.h"
#include "hal/model.h"

namespace nnhal::driver {

// One optimized Graph, planned and recorded for one backend, which must outlive it. Thread-safe.
class Program {
 public:
  struct Options {
    int64_t subgraph = kMainSubgraph;
    bool is_for_every_run = false;  // If not, it is one of many, for some shapes.

    // If given, it holds what the backend saved of this graph. If it is empty, it is filled.
    std::vector<std::byte>* saved = nullptr;
  };
  static absl::StatusOr<Program> Compile(Graph graph, Backend& backend, WeightCache& weights,
                                         const Options& options);

  int64_t arena_bytes() const { return arena_bytes_; }
  std::span<const TensorType> outputs() const { return outputs_; }
  std::span<const CommandDescription> commands() const { return descriptions_; }
  const std::string& text() const { return text_; }  // Of the graph, if it is for every run.
  double work() const { return work_; }

  // As FindUpdatedInputs gives them.
  std::span<const int32_t> updated_inputs() const { return updated_inputs_; }

  // For a ProgramRun.
  Backend& backend() const { return *backend_; }
  const CommandBuffer& command_buffer() const { return *commands_; }
  Slicer& slicer() const { return *slicer_; }

 private:
  explicit Program(Backend& backend) : backend_(&backend) {}

  Backend* backend_;
  std::shared_ptr<const void> constants_charge_;  // See BackendInfo::copies_constants.
  std::unique_ptr<CommandBuffer> commands_;
  std::vector<CommandDescription> descriptions_;
  std::unique_ptr<Slicer> slicer_;
  double work_ = 0;
  int64_t arena_bytes_ = 0;
  std::vector<TensorType> outputs_;
  std::vector<int32_t> updated_inputs_;
  std::string text_;
};

}  // namespace nnhal::driver
