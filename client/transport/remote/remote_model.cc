#include "client/transport/remote/remote_model.h"

#include <algorithm>
#include <list>
#include <optional>
#include <utility>

#include "client/transport/log.h"
#include "client/transport/remote/output_detour.h"
#include "client/transport/remote/remote_buffer.h"
#include "client/transport/remote/remote_run.h"
#include "hal/base/patience.h"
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

bool HasLimit(const ExecuteOptions& options) {
  return options.deadline != kNoDeadline || options.cancellation.stop_possible();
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
    NNHAL_RETURN_IF_ERROR(model_->CheckIsMine(request));
    NNHAL_RETURN_IF_ERROR(ValidateOptions(options));
    NNHAL_RETURN_IF_ERROR(CheckNotForked());
    const Patience patience(options);
    absl::StatusOr<ExecutionResult> result = Run(request, options);
    if (result.ok()) return result;
    if (!Patience::Check().ok()) RemoteBuffer::DiscardOutputs(*request);
    if (patience.gave_up() || absl::IsResourceExhausted(result.status())) detour_.Reset();
    last_ = {};
    return result;
  }

 private:
  // All that a run consists of but its deadline.
  struct Signature {
    uint64_t request = 0;
    uint64_t discard_count = 0;
    bool is_diverted = false;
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

  absl::StatusOr<ExecutionResult> Run(const ValidatedRequest& request,
                                      const ExecuteOptions& options) {
    NNHAL_RETURN_IF_ERROR(Patience::Check());
    return model_->handle_.Use([&](const std::shared_ptr<const MortalHandle>& current) {
      if (current != prepared_) StartOver(current);
      absl::StatusOr<ExecutionResult> result = RunOnce(request, options);
      if (ErrorStatusOf(result.status()) == ErrorStatus::kDeadObject) StartOver(nullptr);
      return result;
    });
  }

  absl::StatusOr<ExecutionResult> RunOnce(const ValidatedRequest& request,
                                          const ExecuteOptions& options) {
    NNHAL_RETURN_IF_ERROR(model_->AwaitInterrupted());
    if (!options.profile && ++runs_ == 2) OpenRing();

    // A profile would not fit a ring.
    const bool uses_ring =
        ring_ != nullptr && !options.profile && prepared_->connection()->CanShare(*request);
    // Only a ring tells when the daemon has left a run that was interrupted.
    const bool is_diverted = (HasLimit(options) || (!uses_ring && Patience::IsLimited())) &&
                             OutputDetour::IsNeededFor(*request);
    Request diverted;
    if (is_diverted) {
      NNHAL_ASSIGN_OR_RETURN(diverted, detour_.Divert(*request));
    }
    const bool repeats =
        Repeats({request.id(), RemoteBuffer::discard_count(), is_diverted, options.measure_timing,
                 options.spill_outputs, options.loop_timeout},
                options);
    const Request& sent = is_diverted ? diverted : *request;
    absl::StatusOr<ExecutionResult> result = model_->Checked(
        uses_ring ? SendByRing(sent, options) : SendByGrpc(sent, options, repeats), request);
    if (!result.ok()) return result;
    NNHAL_RETURN_IF_ERROR(Patience::Check());  // An answer that comes late is none.
    if (is_diverted) {
      NNHAL_RETURN_IF_ERROR(detour_.CopyBack(diverted, *request, model_->interface(), *result));
    }
    return result;
  }

  // If it does not, this forgets the last run.
  bool Repeats(const Signature& signature, const ExecuteOptions& options) {
    const bool is_plain =
        !options.profile && options.hints.values.empty() && options.hints.extensions.empty();
    if (is_plain && signature == last_) return true;
    last_ = is_plain ? signature : Signature();
    execution_.reset();
    ring_holds_last_ = false;
    return false;
  }

  absl::StatusOr<ExecutionResult> SendByRing(const Request& request,
                                             const ExecuteOptions& options) {
    memory_ids_.assign(request.pools.size(), -1);
    absl::StatusOr<ExecutionResult> result =
        ring_->Execute(request, memory_ids_, options, std::exchange(ring_holds_last_, true));
    if (result.ok() || !ring_->HasEnded()) return result;
    if (OutputDetour::IsNeededFor(request)) model_->NoteInterrupted(std::move(ring_));
    ring_ = nullptr;
    runs_ = 1;
    return result;
  }

  absl::StatusOr<ExecutionResult> SendByGrpc(const Request& request, const ExecuteOptions& options,
                                             bool repeats) {
    Connection& connection = *prepared_->connection();
    if (repeats && !execution_ && connection.Offers(features::kReusable) &&
        connection.CanShare(request)) {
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
    if (opened.ok()) return;
    if (Patience::Check().ok()) {
      LogIfAsked("runs go by gRPC, for want of a burst: ", opened.message());
    } else {
      runs_ = 1;  // The next run tries again.
    }
  }

  const std::shared_ptr<const RemoteModel> model_;
  std::shared_ptr<const OwnedHandle> prepared_;  // What the rest belongs to.
  int64_t runs_ = 0;
  Signature last_;
  std::unique_ptr<BurstConnection> ring_;
  bool ring_holds_last_ = false;
  std::vector<int64_t> memory_ids_;
  std::optional<OwnedHandle> execution_;  // Of the last run.
  OutputDetour detour_;
};

void RemoteModel::NoteInterrupted(std::shared_ptr<BurstConnection> ended) const {
  const std::scoped_lock lock(mutex_);
  interrupted_.push_back(std::move(ended));
  has_interrupted_ = true;
}

absl::Status RemoteModel::AwaitInterrupted() const {
  while (has_interrupted_) {
    std::unique_lock lock(mutex_);
    if (interrupted_.empty()) break;
    const std::shared_ptr<BurstConnection> burst = interrupted_.back();
    lock.unlock();
    NNHAL_RETURN_IF_ERROR(burst->AwaitEnd());
    lock.lock();
    std::erase(interrupted_, burst);
    has_interrupted_ = !interrupted_.empty();
    lock.unlock();  // Before the burst goes, which makes a call.
  }
  return absl::OkStatus();
}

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
  const Patience patience(options);  // For the burst's end too.
  return CreateBurst()->Execute(request, options);
}

absl::StatusOr<std::shared_ptr<FencedRun>> RemoteModel::ExecuteFenced(
    const ValidatedRequest& request, const ExecuteOptions& options, FenceOptions fences) const {
  NNHAL_RETURN_IF_ERROR(CheckIsMine(request));
  NNHAL_RETURN_IF_ERROR(ValidateForFencedRun(request, interface()));
  NNHAL_RETURN_IF_ERROR(ValidateOptions(fences));
  if (!HasLimit(options) && !fences.duration) {
    const auto start = [&](const auto& model) {
      return StartInDaemon(*model, *request, options, fences);
    };
    NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<FencedRun> started, handle_.Use(start));
    if (started != nullptr) return started;
  }
  const auto run = [self = shared_from_this(), request](const ExecuteOptions& now) {
    return self->Execute(request, now);
  };
  return StartFencedRun(WorkOfThisProcess(*request, run), options, std::move(fences));
}

absl::StatusOr<std::shared_ptr<FencedRun>> RemoteModel::StartInDaemon(const OwnedHandle& model,
                                                                      const Request& request,
                                                                      const ExecuteOptions& options,
                                                                      const FenceOptions& fences) {
  const std::shared_ptr<Connection>& connection = model.connection();
  const auto can_reach = [&](const auto& fence) {
    return connection->IsLocal() || HandleOfRun(*fence, *connection);
  };
  if (!connection->Offers(features::kFences) || !connection->CanShare(request) ||
      !std::ranges::all_of(fences.wait_for, can_reach)) {
    return nullptr;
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
      connection->ExecuteFenced(model.get(), request, options, wait_for, fences.duration));
  return CreateRun(connection, fence);
}

absl::StatusOr<ModelDescription> RemoteModel::Describe() const {
  return handle_.Use([](const auto& model) -> absl::StatusOr<ModelDescription> {
    if (!model->connection()->Offers(features::kDescribe))
      return ModelDescription{.is_complete = false};
    return model->connection()->DescribeModel(model->get());
  });
}

std::unique_ptr<Burst> RemoteModel::CreateBurst() const {
  return std::make_unique<RemoteBurst>(
      std::static_pointer_cast<const RemoteModel>(shared_from_this()));
}

}  // namespace nnhal::remote
