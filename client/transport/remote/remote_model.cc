#include "client/transport/remote/remote_model.h"

#include <algorithm>
#include <list>
#include <optional>
#include <utility>

#include "client/transport/log.h"
#include "client/transport/remote/remote_run.h"
#include "hal/device/fenced_run.h"
#include "hal/limits.h"
#include "proto/burst_ring.h"
#include "proto/features.h"

namespace nnhal::remote {
namespace {

bool IsPossible(const OutputShape& shape, const Request& request, const RequestArgument& argument,
                const OperandInfo& output) {
  const absl::StatusOr<int64_t> size = CheckedByteSize(output, shape.dimensions);
  if (!size.ok()) return false;
  if (argument.has_no_value || !shape.is_sufficient) return true;
  const bool in_memory = request.pools[argument.location.pool_index].memory != nullptr;
  return (!in_memory || *size <= argument.location.length) &&
         Satisfies(shape.dimensions, argument.shape());
}

// `shape` is possible.
bool Holds(const Spill& spill, const Dimensions& shape, const RequestArgument& argument,
           const OperandInfo& output) {
  return Satisfies(shape, argument.shape()) && Satisfies(shape, output.shape()) &&
         spill.offset >= 0 &&
         spill.offset <= spill.memory->size() - output.element_size() * ElementCount(shape);
}

// Room for every argument with a shape of the highest rank, and for an error's text.
int64_t RingBytesFor(const ModelInterface& interface) {
  constexpr int64_t kBytesPerArgument = 512;
  const auto arguments = std::ssize(interface.inputs) + std::ssize(interface.outputs);
  return std::min(proto::BurstRing::kLeastBytes + kBytesPerArgument * arguments, kMaxRingBytes);
}

}  // namespace

class RemoteModel::RemoteBurst final : public Burst {
 public:
  explicit RemoteBurst(std::shared_ptr<const RemoteModel> model) : model_(std::move(model)) {}

  absl::StatusOr<ExecutionResult> Execute(const ValidatedRequest& request,
                                          const ExecuteOptions& options) override {
    if (options.profile) return model_->Execute(request, options);  // It would not fit a ring.
    NNHAL_RETURN_IF_ERROR(model_->CheckIsMine(request));
    NNHAL_ASSIGN_OR_RETURN(auto current, model_->handle_.Current());
    if (current != prepared_) StartOver(std::move(current));
    const Signature signature = {request.id(), options.measure_timing, options.spill_outputs,
                                 options.loop_timeout};
    const bool is_plain = options.hints.values.empty() && options.hints.extensions.empty();
    const bool repeats = is_plain && signature == last_;
    last_ = is_plain ? signature : Signature();
    if (!repeats) {
      execution_.reset();
      ring_holds_last_ = false;
    }
    absl::StatusOr<ExecutionResult> result = Send(*request, options, repeats);
    if (ErrorStatusOf(result.status()) == ErrorStatus::kDeadObject) StartOver(nullptr);
    return model_->Checked(std::move(result), request);
  }

 private:
  // All that a run consists of but its deadline.
  struct Signature {
    uint64_t request = 0;
    bool measure_timing = false;
    bool spill_outputs = false;
    std::chrono::nanoseconds loop_timeout{0};

    bool operator==(const Signature&) const = default;
  };

  void StartOver(std::shared_ptr<const OwnedHandle> prepared) {
    ring_ = nullptr;
    execution_.reset();
    prepared_ = std::move(prepared);
    last_ = {};
    runs_ = 0;
  }

  absl::StatusOr<ExecutionResult> Send(const Request& request, const ExecuteOptions& options,
                                       bool repeats) {
    Connection& connection = *prepared_->connection();
    if (++runs_ == 2) OpenRing();
    if (!connection.CanShare(request))
      return connection.Execute(prepared_->get(), request, options);

    // Only a gRPC call can be cancelled.
    if (ring_ != nullptr && !options.cancellation.stop_possible()) {
      memory_ids_.assign(request.pools.size(), -1);
      return ring_->Execute(request, memory_ids_, options, std::exchange(ring_holds_last_, true));
    }
    if (repeats && !execution_ && connection.Offers(features::kReusable)) {
      const absl::StatusOr<Handle> made =
          connection.CreateExecution(prepared_->get(), request, options);
      if (made.ok()) execution_.emplace(prepared_->connection(), *made);
    }
    return connection.Execute({prepared_->get(), execution_ ? execution_->get() : 0}, request,
                              options);
  }

  void OpenRing() {
    Connection& connection = *prepared_->connection();
    if (model_->handle_.link()->transport() != Transport::kBurst || !connection.IsLocal() ||
        !connection.Offers(features::kBursts)) {
      return;
    }
    const absl::Status opened = [&]() -> absl::Status {
      NNHAL_ASSIGN_OR_RETURN(auto memory, Memory::CreateShared(RingBytesFor(model_->interface())));
      NNHAL_ASSIGN_OR_RETURN(ring_, connection.CreateBurst(prepared_->get(), std::move(memory)));
      return absl::OkStatus();
    }();
    if (!opened.ok()) LogIfAsked("runs go by gRPC, for want of a burst: ", opened.message());
  }

  const std::shared_ptr<const RemoteModel> model_;
  std::shared_ptr<const OwnedHandle> prepared_;  // What the rest belongs to.
  int64_t runs_ = 0;
  Signature last_;
  std::unique_ptr<BurstConnection> ring_;
  bool ring_holds_last_ = false;
  std::vector<int64_t> memory_ids_;
  std::optional<OwnedHandle> execution_;  // Of the last run.
};

absl::StatusOr<ExecutionResult> RemoteModel::Checked(absl::StatusOr<ExecutionResult> result,
                                                     const ValidatedRequest& request) const {
  for (size_t i = 0; result.ok() && i < result->output_shapes.size(); ++i) {
    const OutputShape& shape = result->output_shapes[i];
    const RequestArgument& argument = request->outputs[i];
    const OperandInfo& output = interface().outputs[i];
    const bool has_spilled = !shape.is_sufficient && result->has_values();
    if (IsPossible(shape, *request, argument, output) &&
        (!has_spilled || Holds(result->spills[i], shape.dimensions, argument, output))) {
      continue;
    }
    return GeneralFailure("output ", i, ": the daemon reported the impossible shape ",
                          ShapeText(shape.dimensions));
  }
  return result;
}

absl::StatusOr<ExecutionResult> RemoteModel::Execute(const ValidatedRequest& request,
                                                     const ExecuteOptions& options) const {
  NNHAL_RETURN_IF_ERROR(CheckIsMine(request));
  NNHAL_ASSIGN_OR_RETURN(const auto model, handle_.Current());
  return Checked(model->connection()->Execute(model->get(), *request, options), request);
}

absl::StatusOr<std::shared_ptr<FencedRun>> RemoteModel::ExecuteFenced(
    const ValidatedRequest& request, const ExecuteOptions& options, FenceOptions fences) const {
  NNHAL_RETURN_IF_ERROR(CheckIsMine(request));
  NNHAL_RETURN_IF_ERROR(ValidateForFencedRun(request, interface()));
  NNHAL_RETURN_IF_ERROR(ValidateOptions(fences));
  NNHAL_ASSIGN_OR_RETURN(const auto model, handle_.Current());
  const std::shared_ptr<Connection>& connection = model->connection();
  const auto can_reach = [&](const auto& fence) {
    return connection->IsLocal() || HandleOfRun(*fence, *connection);
  };
  if (!connection->Offers(features::kFences) || !connection->CanShare(*request) ||
      !std::ranges::all_of(fences.wait_for, can_reach) || options.cancellation.stop_possible()) {
    return StartFencedRun(
        WorkOfThisProcess(*request,
                          [self = shared_from_this(), request](const ExecuteOptions& now) {
                            return self->Execute(request, now);
                          }),
        options, std::move(fences));
  }

  std::list<OwnedHandle> handed_over;
  std::vector<Handle> wait_for;
  for (const auto& fence : fences.wait_for) {
    std::optional<Handle> handle = HandleOfRun(*fence, *connection);
    if (!handle) {
      NNHAL_ASSIGN_OR_RETURN(const UniqueFd descriptor, fence->Export());
      NNHAL_ASSIGN_OR_RETURN(handle, connection->HandOverFence(descriptor.get()));
      handed_over.emplace_back(connection, *handle);
    }
    wait_for.push_back(*handle);
  }
  NNHAL_ASSIGN_OR_RETURN(
      const Handle fence,
      connection->ExecuteFenced(model->get(), *request, options, wait_for, fences.duration));
  return CreateRun(connection, fence);
}

absl::StatusOr<ModelDescription> RemoteModel::Describe() const {
  NNHAL_ASSIGN_OR_RETURN(const auto model, handle_.Current());
  if (!model->connection()->Offers(features::kDescribe))
    return ModelDescription{.is_complete = false};
  return model->connection()->DescribeModel(model->get());
}

std::unique_ptr<Burst> RemoteModel::CreateBurst() const {
  return std::make_unique<RemoteBurst>(
      std::static_pointer_cast<const RemoteModel>(shared_from_this()));
}

}  // namespace nnhal::remote
