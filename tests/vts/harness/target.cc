#include "tests/vts/harness/target.h"

#include <fcntl.h>

#include <utility>

namespace nnhal::vts {
namespace {

class InProcessTarget final : public Target {
 public:
  explicit InProcessTarget(std::shared_ptr<Device> device) : device_(std::move(device)) {}

  const DeviceInfo& info() const override { return device_->info(); }
  bool Offers(CallStyle style) const override {
    return style.call == Call::kPlain && !style.in_driver_buffers;
  }
  bool SharesMemory() const override { return true; }

  absl::StatusOr<std::vector<OperationSupport>> GetSupportedOperations(
      const Model& model) const override {
    NNHAL_ASSIGN_OR_RETURN(const ValidatedModel validated, ValidateModel(model));
    return device_->GetSupportedOperations(validated);
  }

  absl::StatusOr<Executor> Prepare(const Model& model,
                                   const PrepareOptions& options) const override {
    NNHAL_RETURN_IF_ERROR(ValidateOptions(options));
    NNHAL_ASSIGN_OR_RETURN(const ValidatedModel validated, ValidateModel(model));
    NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<PreparedModel> prepared,
                           device_->Prepare(validated, options));
    return [prepared](const Request& request, const ExecuteOptions& run_options,
                      CallStyle) -> absl::StatusOr<ExecutionResult> {
      NNHAL_RETURN_IF_ERROR(ValidateOptions(run_options));
      NNHAL_ASSIGN_OR_RETURN(const ValidatedRequest checked,
                             ValidateRequest(request, prepared->interface()));
      return prepared->Execute(checked, run_options);
    };
  }

  absl::Status HandOver(int fd, int64_t offset, int64_t size, int protection) const override {
    return Memory::MapShared(UniqueFd(fcntl(fd, F_DUPFD_CLOEXEC, 0)), offset, size, protection)
        .status();
  }

 private:
  std::shared_ptr<Device> device_;
};

}  // namespace

std::ostream& operator<<(std::ostream& stream, Call call) {
  constexpr const char* kNames[] = {"plain", "burst", "fenced", "reusable", "reusable_fenced"};
  return stream << kNames[static_cast<int>(call)];
}

std::unique_ptr<Target> InProcess(std::shared_ptr<Device> device) {
  return std::make_unique<InProcessTarget>(std::move(device));
}

}  // namespace nnhal::vts
