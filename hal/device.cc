#include "hal/device.h"

#include <algorithm>
#include <utility>

#include "hal/base/status.h"
#include "hal/base/unique_id.h"

namespace nnhal {
namespace {

class ForwardingBurst final : public Burst {
 public:
  explicit ForwardingBurst(std::shared_ptr<const PreparedModel> model) : model_(std::move(model)) {}

  absl::StatusOr<ExecutionResult> Execute(const ValidatedRequest& request,
                                          const ExecuteOptions& options) override {
    return model_->Execute(request, options);
  }

 private:
  const std::shared_ptr<const PreparedModel> model_;
};

}  // namespace

bool ExecutionResult::outputs_sufficient() const {
  return std::ranges::all_of(output_shapes, &OutputShape::is_sufficient);
}

PreparedModel::PreparedModel(ModelInterface interface) : interface_(std::move(interface)) {
  interface_.id = UniqueId();
}

std::unique_ptr<Burst> PreparedModel::CreateBurst() const {
  return std::make_unique<ForwardingBurst>(shared_from_this());
}

absl::Status PreparedModel::CheckIsMine(const ValidatedRequest& request) const {
  if (request.IsFor(interface_)) return absl::OkStatus();
  return InvalidArgument("the request was validated for another model");
}

}  // namespace nnhal
