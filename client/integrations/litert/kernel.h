#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "client/execution.h"
#include "client/integrations/litert/host_graph.h"
#include "client/integrations/litert/part.h"
#include "client/integrations/litert/settings.h"

namespace nnhal::delegate {

// The node that stands for one part in the interpreter, which calls it from one thread at a time.
class Kernel {
 public:
  Kernel(std::shared_ptr<const Settings> settings, std::shared_ptr<const HostGraph> graph,
         Part part);

  // Compiles for the shapes that the inputs have now, and gives the outputs theirs.
  absl::Status Prepare(litert::Context& context);

  // LiteRT's arena cannot be shared, so each input and output is copied once.
  absl::Status Invoke(litert::Context& context);

 private:
  using Shapes = std::vector<std::vector<int32_t>>;
  struct Compiled {
    Shapes input_shapes;
    Shapes output_shapes;
    Execution execution;
  };

  absl::StatusOr<Compiled> Compile(Shapes input_shapes) const;

  const std::shared_ptr<const Settings> settings_;
  const std::shared_ptr<const HostGraph> graph_;
  const Part part_;
  std::list<Compiled> compiled_;  // The latest first.
  bool is_prepared_ = false;
};

}  // namespace nnhal::delegate
