#include "tests/vts/suite/remote_target.h"

#include <utility>

#include "client/client.h"
#include "client/connection.h"

namespace nnhal::vts {
namespace {

// Releases a prepared model when the last copy of its Executor goes.
struct RemoteModel {
  ~RemoteModel() { connection->Release(handle).IgnoreError(); }

  std::shared_ptr<Connection> connection;
  Connection::Handle handle = 0;
};

class RemoteTarget final : public Target {
 public:
  explicit RemoteTarget(const DeviceEntry& entry)
      : info_(entry.device->info()), connection_(entry.connection) {}

  const DeviceInfo& info() const override { return info_; }

  absl::StatusOr<std::vector<OperationSupport>> GetSupportedOperations(
      const Model& model) const override {
    return connection_->GetSupportedOperations(info_.name, model);
  }

  absl::StatusOr<Executor> Prepare(const Model& model,
                                   const PrepareOptions& options) const override {
    NNHAL_ASSIGN_OR_RETURN(const Connection::Handle handle,
                           connection_->PrepareModel(info_.name, model, options));
    const std::shared_ptr<RemoteModel> remote(new RemoteModel{connection_, handle});
    return [remote](const Request& request, const ExecuteOptions& run_options) {
      return remote->connection->Execute(remote->handle, request, run_options);
    };
  }

  absl::Status HandOver(int fd, int64_t offset, int64_t size, int protection) const override {
    NNHAL_ASSIGN_OR_RETURN(const Connection::Handle handle,
                           connection_->HandOver(fd, offset, size, protection));
    return connection_->Release(handle);
  }

 private:
  DeviceInfo info_;
  std::shared_ptr<Connection> connection_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Target>> ConnectTo(const std::string& device) {
  NNHAL_ASSIGN_OR_RETURN(const Client client, Client::Connect());
  NNHAL_ASSIGN_OR_RETURN(const DeviceEntry entry, client.FindDevice(device));
  return std::make_unique<RemoteTarget>(entry);
}

}  // namespace nnhal::vts
