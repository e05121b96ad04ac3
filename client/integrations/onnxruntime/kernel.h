#pragma once

#include <functional>
#include <optional>

#include "absl/status/statusor.h"
#include "client/compiled_model.h"
#include "client/integrations/onnxruntime/api.h"

namespace nnhal::provider {

// One part, which ONNX Runtime runs as a node, from any number of threads.
class Kernel : public OrtNodeComputeInfo {
 public:
  using Maker = std::function<absl::StatusOr<CompiledModel>()>;

  // `make` is called once the session's graph is final, and only if the node is still in it.
  explicit Kernel(Maker make);

 private:
  absl::Status Start();
  absl::Status Run(OrtKernelContext& context) const;

  Maker make_;
  std::optional<CompiledModel> model_;
};

}  // namespace nnhal::provider
