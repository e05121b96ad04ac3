#include "client/transport/remote/remote_device.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "client/transport/log.h"
#include "client/transport/remote/remote_buffer.h"
#include "client/transport/remote/remote_model.h"
#include "hal/base/patience.h"
#include "hal/validation/model_origin.h"
#include "proto/features.h"
#include "proto/general_tensors.h"

namespace nnhal::remote {
namespace {

// It does not keep the models alive, and leaves out the roles of those that have gone.
LastingHandle::Remake Allocator(const std::string& device, const ValidatedAllocation& validated) {
  const std::vector<std::weak_ptr<const PreparedModel>> models(validated->models.begin(),
                                                               validated->models.end());
  const Allocation roles = {validated.operand().dimensions,
                            {},
                            validated->input_roles,
                            validated->output_roles,
                            validated->is_state};
  return [=](Connection& connection) -> absl::StatusOr<Handle> {
    Allocation allocation = roles;
    std::vector<std::shared_ptr<const PreparedModel>> alive;
    std::vector<Handle> handles;
    std::vector<int32_t> new_index;
    for (const auto& weak : models) {
      const auto model = weak.lock();
      new_index.push_back(model != nullptr ? static_cast<int32_t>(handles.size()) : -1);
      if (model == nullptr) continue;
      NNHAL_ASSIGN_OR_RETURN(handles.emplace_back(),
                             static_cast<const RemoteModel&>(*model).handle().At(connection));
      alive.push_back(model);
    }
    for (auto* list : {&allocation.input_roles, &allocation.output_roles}) {
      for (BufferRole& role : *list) role.model_index = new_index[role.model_index];
      std::erase_if(*list, [](const BufferRole& role) { return role.model_index < 0; });
    }
    return connection.AllocateBuffer(device, allocation, handles);
  };
}

LastingHandle::Remake Preparer(const std::string& device, ModelLoader load,
                               const PrepareOptions& first) {
  const PrepareOptions lasting = {.preference = first.preference,
                                  .priority = first.priority,
                                  .hints = first.hints,
                                  .name = first.name};
  return [=, load = std::move(load)](Connection& connection) -> absl::StatusOr<Handle> {
    NNHAL_ASSIGN_OR_RETURN(const ValidatedModel model, load());
    return connection.PrepareModel(device, *model, lasting);
  };
}

// An older daemon would call a newer operation or type invalid.
absl::Status CheckKnowsModel(const Connection& connection, const Model& model) {
  if (!connection.Offers(features::kGeneralTensors)) {
    std::optional<std::string> found = proto::FindGeneralOperand(model);
    if (!found) found = proto::FindGeneralOperation(model);
    if (found) {
      return Unsupported("its daemon is too old for a model with ", *found,
                         ": it lacks the feature ", features::kGeneralTensors);
    }
  }
  for (int64_t index = kMainSubgraph; index < std::ssize(model.referenced); ++index) {
    for (const Operation& operation : SubgraphAt(model, index).operations) {
      if (connection.Knows(operation.type)) continue;
      return Unsupported("its daemon is too old for a model with ", operation.type);
    }
  }
  return absl::OkStatus();
}

class RemoteDevice final : public Device {
 public:
  RemoteDevice(std::shared_ptr<DaemonLink> link, DeviceInfo info)
      : link_(std::move(link)), info_(std::move(info)) {}

  const DeviceInfo& info() const override { return info_; }

  absl::StatusOr<std::vector<OperationSupport>> GetSupportedOperations(
      const ValidatedModel& model, const PrepareOptions& options) const override {
    const Patience patience(options);
    NNHAL_ASSIGN_OR_RETURN(const auto connection, link_->Current());
    if (const absl::Status known = CheckKnowsModel(*connection, *model); !known.ok()) {
      return std::vector<OperationSupport>(model->main.operations.size(),
                                           {false, std::string(known.message())});
    }
    return connection->GetSupportedOperations(info_.name, *model);
  }

  absl::StatusOr<std::shared_ptr<PreparedModel>> Prepare(
      const ValidatedModel& model, const PrepareOptions& options) const override {
    NNHAL_RETURN_IF_ERROR(ValidateOptions(options));
    const Patience patience(options);
    NNHAL_ASSIGN_OR_RETURN(auto connection, link_->Current());
    NNHAL_RETURN_IF_ERROR(CheckKnowsModel(*connection, *model));
    PrepareOptions named = options;
    if (named.name.empty()) named.name = NameOf(model);
    NNHAL_ASSIGN_OR_RETURN(const Handle handle, LoadOrPrepare(*connection, *model, named));
    auto prepared =
        std::make_shared<RemoteModel>(*model.interface(), link_, std::move(connection), handle,
                                      Preparer(info_.name, LoaderOf(model), named));
    NNHAL_RETURN_IF_ERROR(Patience::Check());
    return prepared;
  }

  absl::StatusOr<std::shared_ptr<DriverBuffer>> Allocate(
      const ValidatedAllocation& allocation) const override {
    for (size_t i = 0; i < allocation->models.size(); ++i) {
      const auto* model = dynamic_cast<const RemoteModel*>(allocation->models[i].get());
      if (model == nullptr || model->handle().link() != link_) {
        return InvalidArgument("model ", i, " was not prepared by ", info_.name);
      }
    }
    NNHAL_ASSIGN_OR_RETURN(auto connection, link_->Current());
    LastingHandle::Remake allocate = Allocator(info_.name, allocation);
    NNHAL_ASSIGN_OR_RETURN(const Handle handle, allocate(*connection));
    return std::make_shared<RemoteBuffer>(allocation, link_, std::move(connection), handle,
                                          std::move(allocate));
  }

 private:
  absl::StatusOr<Handle> LoadOrPrepare(Connection& connection, const Model& model,
                                       PrepareOptions options) const {
    if (options.cache && options.cache->work_only) {
      if (!connection.Offers(features::kSavedWork)) options.cache.reset();
    } else if (options.cache && connection.IsLocal() && connection.Offers(features::kCache)) {
      absl::StatusOr<Handle> loaded = connection.PrepareModelFromCache(
          info_.name, *options.cache, options.deadline, options.name);
      LogIfAsked(info_.name, loaded.ok() ? ": loaded from the cache" : ": compiling anew: ",
                 loaded.status().message());
      if (loaded.ok()) return loaded;
    }
    return connection.PrepareModel(info_.name, model, options);
  }

  const std::shared_ptr<DaemonLink> link_;
  const DeviceInfo info_;
};

}  // namespace

std::shared_ptr<Device> CreateDevice(std::shared_ptr<DaemonLink> link, DeviceInfo info) {
  return std::make_shared<RemoteDevice>(std::move(link), std::move(info));
}

}  // namespace nnhal::remote
