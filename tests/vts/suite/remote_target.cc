#include "tests/vts/suite/remote_target.h"

#include <utility>

#include "client/client.h"

namespace nnhal::vts {
namespace {

class RemoteTarget final : public Target {
 public:
  explicit RemoteTarget(ServedDevice device) : device_(std::move(device)) {}

  const DeviceInfo& info() const override { return device_.info; }
  bool Offers(CallStyle style) const override { return device_.Offers(style); }
  bool SharesMemory() const override { return device_.connection->IsLocal(); }

  absl::StatusOr<std::vector<OperationSupport>> GetSupportedOperations(
      const Model& model) const override {
    return device_.connection->GetSupportedOperations(info().name, model);
  }

  absl::StatusOr<Executor> Prepare(const Model& model,
                                   const PrepareOptions& options) const override {
    NNHAL_ASSIGN_OR_RETURN(const auto served, ServedModel::Prepare(device_, model, options));
    return [served](const Request& request, const ExecuteOptions& run_options, CallStyle style) {
      return served->Run(request, run_options, style);
    };
  }

  absl::Status HandOver(int fd, int64_t offset, int64_t size, int protection) const override {
    NNHAL_ASSIGN_OR_RETURN(const Handle handle,
                           device_.connection->HandOver(fd, offset, size, protection));
    return device_.connection->Release(handle);
  }

 private:
  const ServedDevice device_;
};

}  // namespace

absl::StatusOr<ServedDevice> ConnectTo(const std::string& device) {
  NNHAL_ASSIGN_OR_RETURN(const Client client, Client::Connect());
  NNHAL_ASSIGN_OR_RETURN(const DeviceEntry entry, client.FindDevice(device));
  NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Connection> connection, entry.link->Current());
  return ServedDevice{std::move(connection), entry.device->info()};
}

std::unique_ptr<Target> AsTarget(ServedDevice device) {
  return std::make_unique<RemoteTarget>(std::move(device));
}

}  // namespace nnhal::vts
