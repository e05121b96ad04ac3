#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "client/compiled_model.h"
#include "client/integrations/litert/host_graph.h"
#include "client/integrations/litert/part.h"
#include "client/integrations/litert/settings.h"

namespace nnhal::delegate {

// The node that stands for one part in the interpreter, which calls it from one thread at a time.
class Kernel {
 public:
  Kernel(std::shared_ptr<const Settings> settings, std::shared_ptr<const HostGraph> graph,
         Part part);

  // Gives the outputs the shapes that follow from the inputs'. It compiles at the first call, and
  // again only if the inputs have shapes that the compiled model does not take.
  absl::Status Prepare(litert::Context& context);

  // LiteRT's arena cannot be shared, so each input and output is copied once.
  absl::Status Invoke(litert::Context& context);

 private:
  struct Compiled {
    CompiledModel model;
    std::optional<Model> outline;  // Without its pools, if it has open sizes.
  };

  // These leave the outputs' shapes in `output_shapes_`. If they fail, `compiled_` stays.
  absl::Status Follow();
  absl::Status Compile(const std::vector<DeclaredShape>& shapes);

  std::vector<DeclaredShape> OpenShapes() const;
  absl::Status RunToDynamicOutputs(litert::Context& context, std::span<const InputBuffer> inputs);

  const std::shared_ptr<const Settings> settings_;
  const std::shared_ptr<const HostGraph> graph_;
  const Part part_;
  bool keeps_sizes_open_;
  std::optional<Compiled> compiled_;
  std::vector<Dimensions> input_shapes_;
  std::vector<DeclaredShape> output_shapes_;
  bool is_prepared_ = false;
};

}  // namespace nnhal::delegate
