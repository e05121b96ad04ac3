#include "tests/client/plan/test_device.h"

#include <algorithm>
#include <utility>

#include "client/plan/placement.h"
#include "driver/driver.h"
#include "hal/base/status.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal {
namespace {

class WatchedBackend final : public Backend {
 public:
  WatchedBackend(std::shared_ptr<Backend> real,
                 std::shared_ptr<std::function<absl::Status()>> on_submit)
      : real_(std::move(real)), on_submit_(std::move(on_submit)) {}

  const BackendInfo& info() const override { return real_->info(); }
  absl::Status Supports(const Graph& graph, const Node& node) const override {
    return real_->Supports(graph, node);
  }
  absl::Status SupportsUnresolved(const Graph& graph, const Node& node) const override {
    return real_->SupportsUnresolved(graph, node);
  }
  absl::StatusOr<ExtensionResolution> ResolveExtension(
      OperationType type, std::span<const Tensor* const> inputs,
      std::span<const OperandInfo> outputs) const override {
    return real_->ResolveExtension(type, inputs, outputs);
  }
  absl::StatusOr<std::unique_ptr<Compilation>> Compile(const Graph& graph) override {
    return real_->Compile(graph);
  }
  absl::StatusOr<std::unique_ptr<Buffer>> Allocate(int64_t size) override {
    return real_->Allocate(size);
  }
  absl::StatusOr<std::unique_ptr<Buffer>> Import(const Memory& pool) override {
    return real_->Import(pool);
  }
  void Submit(const Submission& submission, Fence& done) override {
    absl::Status allowed = (*on_submit_)();
    allowed.ok() ? real_->Submit(submission, done) : done.Signal(std::move(allowed));
  }

 private:
  const std::shared_ptr<Backend> real_;
  const std::shared_ptr<std::function<absl::Status()>> on_submit_;
};

}  // namespace

TestDevice::TestDevice(std::string name, float figure, std::shared_ptr<Backend> backend) {
  if (backend == nullptr) backend = reference::CreateBackend();
  driver_ = driver::CreateDevice(std::make_shared<WatchedBackend>(std::move(backend), on_submit),
                                 reference::CreateBackend());
  stated = driver_->info();
  stated.name = std::move(name);
  stated.capabilities = Capabilities::Uniform({figure, figure});
}

bool TestDevice::Allows(const Model& model, const Subgraph& subgraph,
                        const Operation& operation) const {
  if (only.empty()) return true;
  if (!only.contains(operation.type)) return false;
  if (!IsControlFlow(operation.type)) return true;
  return std::ranges::all_of(plan::SubgraphsOf(subgraph, operation), [&](int64_t index) {
    const Subgraph& inner = model.referenced[index];
    return std::ranges::all_of(inner.operations,
                               [&](const Operation& each) { return Allows(model, inner, each); });
  });
}

absl::StatusOr<std::vector<OperationSupport>> TestDevice::GetSupportedOperations(
    const ValidatedModel& model, const PrepareOptions& options) const {
  NNHAL_RETURN_IF_ERROR(query_outcome);
  NNHAL_ASSIGN_OR_RETURN(auto verdicts, driver_->GetSupportedOperations(model, options));
  for (size_t i = 0; i < verdicts.size(); ++i) {
    if (verdicts[i].is_constant || Allows(*model, model->main, model->main.operations[i])) continue;
    verdicts[i].supported = false;
    verdicts[i].reason = "it is not on the list";
  }
  std::optional<int32_t> first;
  std::set<OperationType> missing = together;
  for (const Operation& operation : model->main.operations) missing.erase(operation.type);
  for (int32_t i = 0; i < std::ssize(verdicts); ++i) {
    if (!together.contains(model->main.operations[i].type)) continue;
    first = first.value_or(i);
    verdicts[i].group = first;
    if (!missing.empty()) verdicts[i] = {false, "its group is not whole"};
  }
  return verdicts;
}

absl::StatusOr<std::shared_ptr<PreparedModel>> TestDevice::Prepare(
    const ValidatedModel& model, const PrepareOptions& options) const {
  NNHAL_RETURN_IF_ERROR(prepare_outcome);
  NNHAL_ASSIGN_OR_RETURN(const auto verdicts, GetSupportedOperations(model, options));
  for (const OperationSupport& verdict : verdicts) {
    if (!verdict.supported) return Unsupported(verdict.reason);
  }
  on_prepare(options.cache ? options.cache->token : "");
  return driver_->Prepare(model, options);
}

}  // namespace nnhal
