#include "tests/vts/protocol/served_model.h"

#include <algorithm>
#include <list>
#include <utility>

#include "proto/features.h"

namespace nnhal::vts {
namespace {

constexpr int64_t kRingBytes = 64 << 10;

class Token final : public DriverBuffer, public RemoteObject {
 public:
  explicit Token(Handle handle) : DriverBuffer({}, {}), handle_(handle) {}

  absl::StatusOr<Handle> HandleAt(Connection& /*connection*/) const override { return handle_; }
  absl::Status CopyFrom(const Memory& /*source*/, const Dimensions& /*shape*/) override {
    return GetShape().status();
  }
  absl::Status CopyTo(const Memory& /*target*/) const override { return GetShape().status(); }
  absl::Status Clear(const Dimensions& /*shape*/) override { return GetShape().status(); }
  absl::StatusOr<Dimensions> GetShape() const override { return Unsupported("it is only a name"); }

 private:
  const Handle handle_;
};

std::span<std::byte> BytesOf(const Request& request, const DataLocation& location) {
  return std::span(request.pools[location.pool_index].memory->data() + location.offset,
                   location.length);
}

}  // namespace

absl::Status ServedDevice::Needs(std::string_view feature) const {
  if (!connection->IsLocal()) return Unsupported("it needs shared memory");
  return connection->Offers(feature) ? absl::OkStatus()
                                     : Unsupported("the daemon has no ", feature);
}

bool ServedDevice::Offers(CallStyle style) const {
  const bool is_reusable = style.call == Call::kReusable || style.call == Call::kReusableFenced;
  return (style.call != Call::kBurst || Needs(features::kBursts).ok()) &&
         (!style.is_fenced() || Needs(features::kFences).ok()) &&
         (!is_reusable || Needs(features::kReusable).ok()) &&
         (!style.in_driver_buffers || connection->Offers(features::kBuffers));
}

std::shared_ptr<DriverBuffer> BufferToken(Handle handle) { return std::make_shared<Token>(handle); }

absl::StatusOr<std::shared_ptr<ServedModel>> ServedModel::Prepare(const ServedDevice& device,
                                                                  const Model& model,
                                                                  const PrepareOptions& options) {
  NNHAL_ASSIGN_OR_RETURN(const Handle handle,
                         device.connection->PrepareModel(device.info.name, model, options));
  return std::make_shared<ServedModel>(device, handle, model);
}

ServedModel::ServedModel(ServedDevice device, Handle handle, const Model& model)
    : device_(std::move(device)),
      connection_(*device_.connection),
      handle_(device_.connection, handle) {
  for (const int32_t output : model.main.outputs) {
    if (output >= 0 && output < std::ssize(model.main.operands)) {
      outputs_.push_back(
          model.main.operands[output].WithShape(model.main.operands[output].dimensions));
    }
  }
}

absl::StatusOr<BurstConnection*> ServedModel::Burst() {
  if (burst_ == nullptr) {
    NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Memory> ring, Memory::CreateShared(kRingBytes));
    NNHAL_ASSIGN_OR_RETURN(burst_, connection_.CreateBurst(handle(), std::move(ring)));
  }
  return burst_.get();
}

absl::StatusOr<ExecutionResult> ServedModel::Run(const Request& request,
                                                 const ExecuteOptions& options, CallStyle style) {
  if (style.in_driver_buffers) return RunInBuffers(request, options, style.call);
  if (style.call == Call::kPlain) return connection_.Execute(handle(), request, options);
  if (style.call == Call::kFenced) return RunFenced(0, request, options);
  if (style.call == Call::kBurst) {
    NNHAL_ASSIGN_OR_RETURN(BurstConnection* const burst, Burst());
    const std::vector<int64_t> ids(request.pools.size(), -1);
    return burst->Execute(request, ids, options, /*repeats=*/false);
  }
  NNHAL_ASSIGN_OR_RETURN(const Handle made,
                         connection_.CreateExecution(handle(), request, options));
  const OwnedHandle execution(device_.connection, made);
  const auto run = [&] {
    return style.is_fenced() ? RunFenced(made, request, options)
                             : connection_.Execute({handle(), made}, request, options);
  };
  NNHAL_RETURN_IF_ERROR(run().status());
  return run();
}

absl::StatusOr<ExecutionResult> ServedModel::RunFenced(Handle execution, const Request& request,
                                                       const ExecuteOptions& options) {
  const auto launch = [&](const std::vector<Handle>& wait_for) {
    return connection_.ExecuteFenced({handle(), execution}, request, options, wait_for, {});
  };
  NNHAL_ASSIGN_OR_RETURN(const Handle first, launch({}));
  std::list<OwnedHandle> fences;
  fences.emplace_back(device_.connection, first);
  // This launch is refused if the first run has already failed.
  const absl::StatusOr<Handle> second = execution == 0 ? launch({first}) : first;
  if (second.ok() && *second != first) fences.emplace_back(device_.connection, *second);

  absl::Status outcome;
  for (const OwnedHandle& fence : fences) {
    NNHAL_ASSIGN_OR_RETURN(const auto signal, connection_.WaitFence(fence.get(), /*block=*/true));
    outcome.Update(*signal);
  }
  const absl::StatusOr<std::optional<FencedTiming>> info = connection_.GetExecutionInfo(first);
  if (!info.ok() && outcome.ok()) return GeneralFailure("the fence signalled, but ", info.status());
  NNHAL_RETURN_IF_ERROR(info.status());
  outcome.Update(second.status());
  if (!outcome.ok()) return WithContext(outcome, "the run that waits for the first");

  ExecutionResult result;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Dimensions& given = request.outputs[i].dimensions;
    result.output_shapes.push_back({given.empty() ? outputs_[i].dimensions : given});
  }
  if (*info) {
    const auto& [launched, fenced] = **info;
    if (fenced.on_device > launched.on_device || fenced.in_driver > launched.in_driver ||
        fenced.on_device > fenced.in_driver) {
      return GeneralFailure("the timings of a fenced run contradict each other");
    }
    result.timing = launched;
  }
  return result;
}

// An argument for which the device has no buffer stays where it is.
absl::StatusOr<ExecutionResult> ServedModel::RunInBuffers(const Request& request,
                                                          const ExecuteOptions& options,
                                                          Call call) {
  Request moved = request;
  std::list<OwnedHandle> buffers;
  std::vector<Handle> output_buffers(request.outputs.size());
  for (const Direction direction : {Direction::kInput, Direction::kOutput}) {
    const bool is_input = direction == Direction::kInput;
    auto& arguments = is_input ? moved.inputs : moved.outputs;
    for (int32_t i = 0; i < std::ssize(arguments); ++i) {
      if (arguments[i].location.length == 0) continue;  // Omitted, or empty.
      Allocation allocation;
      (is_input ? allocation.input_roles : allocation.output_roles).push_back({0, i});
      const absl::StatusOr<Handle> buffer =
          connection_.AllocateBuffer(device_.info.name, allocation, std::vector{handle()});
      if (ErrorStatusOf(buffer.status()) == ErrorStatus::kGeneralFailure) continue;
      if (!buffer.ok()) return WithContext(buffer.status(), Text("allocating ", direction, " ", i));
      buffers.emplace_back(device_.connection, *buffer);
      if (is_input) {
        NNHAL_ASSIGN_OR_RETURN(const auto values,
                               Memory::CopyOf(BytesOf(request, arguments[i].location)));
        NNHAL_RETURN_IF_ERROR(connection_.CopyToBuffer(*buffer, *values, arguments[i].dimensions));
      } else {
        output_buffers[i] = *buffer;
      }
      arguments[i].location = {static_cast<int32_t>(moved.pools.size())};
      moved.pools.emplace_back(BufferToken(*buffer));
    }
  }
  NNHAL_ASSIGN_OR_RETURN(ExecutionResult result, Run(moved, options, {call}));
  for (size_t i = 0; i < output_buffers.size(); ++i) {
    if (output_buffers[i] == 0 || ElementCount(result.output_shapes[i].dimensions) == 0) continue;
    const std::span<std::byte> target = BytesOf(request, request.outputs[i].location);
    NNHAL_ASSIGN_OR_RETURN(const auto values, Memory::CreatePrivate(std::ssize(target)));
    NNHAL_RETURN_IF_ERROR(connection_.CopyFromBuffer(output_buffers[i], *values), "output ", i);
    std::copy_n(values->data(), values->size(), target.data());
  }
  return result;
}

}  // namespace nnhal::vts
