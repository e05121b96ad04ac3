#pragma once

#include <functional>
#include <memory>
#include <string>

#include "driver/passes/passes.h"
#include "hal/graph/host_backend.h"

namespace nnhal::driver {

// The reference kernels, behind a backend that wants every pass and takes the nodes that it is told
// to.
class EagerBackend final : public HostBackend {
 public:
  using Filter = std::function<bool(const Graph&, const Node&)>;
  explicit EagerBackend(Filter takes = nullptr);

  const BackendInfo& info() const override { return info_; }
  absl::Status Supports(const Graph& graph, const Node& node) const override;
  absl::Status SupportsUnresolved(const Graph& graph, const Node& node) const override {
    return Supports(graph, node);
  }
  absl::StatusOr<std::unique_ptr<Compilation>> Compile(const Graph& graph) override {
    return reference_->Compile(graph);
  }

 private:
  const Filter takes_;
  const std::shared_ptr<Backend> reference_;
  BackendInfo info_;
};

bool IsSimple(const Graph& graph, const Node& node);  // Refuses all that has a decomposition.

Graph Rewritten(Pass* pass, Graph graph, const EagerBackend::Filter& takes = nullptr);

// Runs both on the same seeded inputs. Quantized results may differ by a step.
void ExpectSameResults(const Graph& original, const Graph& rewritten, double tolerance = 1e-4);

// Unless the graph has open sizes, this also compares the results before and after.
void ExpectRewrite(Pass* pass, const std::string& before, const std::string& after,
                   const EagerBackend::Filter& takes = nullptr);
inline void ExpectUnchanged(Pass* pass, const std::string& graph,
                            const EagerBackend::Filter& takes = nullptr) {
  ExpectRewrite(pass, graph, graph, takes);
}

}  // namespace nnhal::driver
