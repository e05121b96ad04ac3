#include "client/remote_device.h"

#include <utility>

#include "hal/status.h"

namespace nnhal {
namespace {

absl::Status CheckReportedShape(const OutputShape& shape, const RequestArgument& argument,
                                OperandType type) {
  const absl::StatusOr<int64_t> size = CheckedByteSize(type, shape.dimensions);
  const bool is_possible =
      size.ok() &&
      (argument.has_no_value || !shape.is_sufficient ||
       (*size <= argument.location.length && Satisfies(shape.dimensions, argument.dimensions)));
  if (is_possible) return absl::OkStatus();
  return GeneralFailure("the daemon reported the impossible shape ", ShapeText(shape.dimensions));
}

class RemotePreparedModel final : public PreparedModel {
 public:
  RemotePreparedModel(std::shared_ptr<Connection> connection, Connection::Handle handle,
                      std::shared_ptr<const ModelInterface> interface)
      : connection_(std::move(connection)), handle_(handle), interface_(std::move(interface)) {}
  RemotePreparedModel(const RemotePreparedModel&) = delete;
  RemotePreparedModel& operator=(const RemotePreparedModel&) = delete;

  // If this fails the daemon is gone, and the model with it.
  ~RemotePreparedModel() override { connection_->Release(handle_).IgnoreError(); }

  const ModelInterface& interface() const override { return *interface_; }

  absl::StatusOr<ExecutionResult> Execute(const ValidatedRequest& request,
                                          const ExecuteOptions& options) const override {
    if (!request.IsFor(*interface_)) {
      return InvalidArgument("the request was validated for another model");
    }
    NNHAL_ASSIGN_OR_RETURN(ExecutionResult result,
                           connection_->Execute(handle_, *request, options));
    for (size_t i = 0; i < result.output_shapes.size(); ++i) {
      NNHAL_RETURN_IF_ERROR(CheckReportedShape(result.output_shapes[i], request->outputs[i],
                                               interface_->outputs[i].type),
                            "output ", i);
    }
    return result;
  }

 private:
  const std::shared_ptr<Connection> connection_;
  const Connection::Handle handle_;
  const std::shared_ptr<const ModelInterface> interface_;
};

class RemoteDevice final : public Device {
 public:
  RemoteDevice(std::shared_ptr<Connection> connection, DeviceInfo info)
      : connection_(std::move(connection)), info_(std::move(info)) {}

  const DeviceInfo& info() const override { return info_; }

  absl::StatusOr<std::vector<OperationSupport>> GetSupportedOperations(
      const ValidatedModel& model) const override {
    return connection_->GetSupportedOperations(info_.name, *model);
  }

  absl::StatusOr<std::shared_ptr<PreparedModel>> Prepare(
      const ValidatedModel& model, const PrepareOptions& options) const override {
    NNHAL_ASSIGN_OR_RETURN(const Connection::Handle handle,
                           connection_->PrepareModel(info_.name, *model, options));
    return std::make_shared<RemotePreparedModel>(connection_, handle, model.interface());
  }

 private:
  const std::shared_ptr<Connection> connection_;
  const DeviceInfo info_;
};

}  // namespace

std::shared_ptr<Device> CreateRemoteDevice(std::shared_ptr<Connection> connection,
                                           DeviceInfo info) {
  return std::make_shared<RemoteDevice>(std::move(connection), std::move(info));
}

}  // namespace nnhal
