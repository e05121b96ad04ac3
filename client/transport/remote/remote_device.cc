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

// Leaves out the roles of the models whose new index is -1.
Allocation Renumbered(Allocation allocation, std::span<const int32_t> new_index) {
  for (auto* list : {&allocation.input_roles, &allocation.output_roles}) {
    for (BufferRole& role : *list) role.model_index = new_index[role.model_index];
    std::erase_if(*list, [](const BufferRole& role) { return role.model_index < 0; });
  }
  return allocation;
}

// It does not keep the models alive, and leaves out the roles of those that have gone.
LastingHandle::Remake Allocator(const std::string& device, const ValidatedAllocation& validated) {
  const std::vector<std::weak_ptr<const PreparedModel>> models(validated->models.begin(),
                                                               validated->models.end());
  const Allocation roles = {validated.operand().dimensions,
                            {},
                            validated->input_roles,
                            validated->output_roles,
                            validated->is_state};
  return [=](const std::shared_ptr<Connection>& connection) -> LastingHandle::Made {
    for (int attempt = 1;; ++attempt) {
      std::vector<std::shared_ptr<const MortalHandle>> held;
      std::vector<Handle> handles;
      std::vector<int32_t> new_index;
      for (const auto& weak : models) {
        const auto model = weak.lock();
        new_index.push_back(model != nullptr ? static_cast<int32_t>(handles.size()) : -1);
        if (model == nullptr) continue;
        NNHAL_ASSIGN_OR_RETURN(held.emplace_back(),
                               static_cast<const RemoteModel&>(*model).handle().At(*connection));
        handles.push_back(held.back()->get());
      }
      const absl::StatusOr<Handle> handle =
          connection->AllocateBuffer(device, Renumbered(roles, new_index), handles);
      if (handle.ok()) return std::make_shared<const MortalHandle>(connection, *handle, held);
      // The daemon does not say which of the models went with a worker.
      bool is_lost = false;
      for (const auto& model : held) is_lost = model->LearnFrom(handle.status()) || is_lost;
      if (!is_lost || attempt > 1) return handle.status();
    }
  };
}

// While its device is unavailable, a run that can fall back should not spend most of its time on
// loading the model again. It is called by one thread at a time.
LastingHandle::Remake Preparer(const std::string& device, ModelLoader load,
                               const PrepareOptions& first) {
  constexpr int kRestPerLoad = 10;
  constexpr std::chrono::nanoseconds kLongestRest = std::chrono::seconds(2);
  const PrepareOptions lasting = {.preference = first.preference,
                                  .priority = first.priority,
                                  .hints = first.hints,
                                  .name = first.name};
  return [=, load = std::move(load), refusal = absl::Status(), next_try = Deadline()](
             const std::shared_ptr<Connection>& connection) mutable -> LastingHandle::Made {
    if (!HasPassed(next_try)) return refusal;
    const BootClock::time_point start = BootClock::now();
    NNHAL_ASSIGN_OR_RETURN(const ValidatedModel model, load());
    const std::chrono::nanoseconds loading = BootClock::now() - start;
    const absl::StatusOr<Handle> handle = connection->PrepareModel(device, *model, lasting);
    if (handle.ok()) return std::make_shared<const MortalHandle>(connection, *handle);
    if (ErrorStatusOf(handle.status()) == ErrorStatus::kDeviceUnavailable) {
      refusal = handle.status();
      next_try = DeadlineAfter(std::min(kRestPerLoad * loading, kLongestRest));
    }
    return handle.status();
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
    auto prepared = std::make_shared<RemoteModel>(
        *model.interface(), link_,
        std::make_shared<const MortalHandle>(std::move(connection), handle),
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
    NNHAL_ASSIGN_OR_RETURN(const auto connection, link_->Current());
    LastingHandle::Remake allocate = Allocator(info_.name, allocation);
    NNHAL_ASSIGN_OR_RETURN(auto first, allocate(connection));
    return std::make_shared<RemoteBuffer>(allocation, link_, std::move(first), std::move(allocate));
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
