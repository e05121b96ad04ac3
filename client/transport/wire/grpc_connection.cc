#include "client/transport/wire/grpc_connection.h"

#include <algorithm>
#include <atomic>
#include <list>
#include <utility>

#include "client/transport/command_line.h"
#include "client/transport/fork_guard.h"
#include "client/transport/wire/pool_transfer.h"
#include "client/transport/wire/ring_client.h"
#include "client/transport/wire/spills.h"
#include "hal/base/patience.h"
#include "proto/call_codec.h"
#include "proto/description_codec.h"
#include "proto/features.h"

namespace nnhal::wire {
namespace {

constexpr CallOptions kQuick = {.is_quick = true};
constexpr CallOptions kLong = {.is_long = true};
constexpr CallOptions kQuery = {.is_long = true, .is_harmless = true};

// Asking the kernel before every run would cost a tenth of a small one.
constexpr std::chrono::milliseconds kLivenessInterval{1};

class GrpcConnection final : public Connection,
                             public std::enable_shared_from_this<GrpcConnection> {
 public:
  GrpcConnection(std::unique_ptr<Channel> channel, std::unique_ptr<Companion> companion,
                 std::unique_ptr<PrivateDaemon> daemon)
      : daemon_(std::move(daemon)),
        companion_(std::move(companion)),
        channel_(std::move(channel)) {}

  ~GrpcConnection() override {
    if (CheckNotForked().ok()) return;
    // They are the parent's, and must be left alone.
    std::ignore = channel_.release();
    std::ignore = daemon_.release();
  }

  absl::Status Start() {
    NNHAL_ASSIGN_OR_RETURN(daemon_facts_, channel_->Call(v1::GetCapabilitiesRequest(), kQuick));
    if (daemon_facts_.oldest_protocol_version() > kProtocolVersion ||
        daemon_facts_.protocol_version() < kOldestProtocolVersion) {
      return Unsupported("it speaks protocol versions ", daemon_facts_.oldest_protocol_version(),
                         " to ", daemon_facts_.protocol_version(), ", and this client ",
                         kOldestProtocolVersion, " to ", kProtocolVersion);
    }
    for (const v1::DeviceInfo& device : daemon_facts_.devices()) {
      devices_.push_back(proto::Decode(device));
    }
    v1::OpenLeaseRequest open;
    // Arguments may hold secrets. This machine's users can read them anyway, but no other's.
    if (Offers(features::kNames)) open.set_command_line(IsLocal() ? CommandLine() : ProgramName());
    NNHAL_ASSIGN_OR_RETURN(const auto opened, channel_->Call(open, kQuick));
    lease_ = opened.lease();
    pools_.emplace(shared_from_this(), *channel_, lease_);
    const auto release = [this](Handle handle) { Release(handle).IgnoreError(); };
    absl::Status held =
        IsLocal() ? companion_->HoldLease(lease_, release) : channel_->HoldLease(lease_);
    if (!held.ok()) channel_->Call(InLease<v1::CloseLeaseRequest>(), kQuick).IgnoreError();
    return held;
  }

  const std::vector<DeviceInfo>& devices() const override { return devices_; }

  bool Offers(std::string_view feature) const override {
    return std::ranges::count(daemon_facts_.features(), feature) > 0;
  }

  bool Knows(OperationType type) const override {
    return IsExtension(type) || static_cast<int32_t>(type) < daemon_facts_.operation_type_count();
  }

  bool IsLocal() const override { return companion_ != nullptr; }

  bool CanShare(const Request& request) const override {
    return std::ranges::all_of(request.pools, [this](const RequestPool& pool) {
      return pool.memory == nullptr || pools_->CanShare(*pool.memory);
    });
  }

  bool IsAlive() override {
    if (IsLocal() && HasPassed(next_liveness_check_.load(std::memory_order_relaxed))) {
      if (companion_->HasHungUp()) channel_->MarkLost().IgnoreError();
      next_liveness_check_ = DeadlineAfter(kLivenessInterval);
    }
    return !channel_->lost();
  }

  absl::StatusOr<std::vector<OperationSupport>> GetSupportedOperations(
      const std::string& device, const Model& model) override {
    auto request = InLease<v1::GetSupportedOperationsRequest>();
    request.set_device(device);
    NNHAL_ASSIGN_OR_RETURN(const PoolLoans loans, pools_->Encode(model, *request.mutable_model()));
    NNHAL_ASSIGN_OR_RETURN(const auto response, channel_->Call(request, kQuery));
    if (response.operations_size() != std::ssize(model.main.operations)) {
      return GeneralFailure("the daemon judged ", response.operations_size(), " of ",
                            Counted(std::ssize(model.main.operations), "operation"));
    }
    std::vector<OperationSupport> verdicts;
    for (const auto& verdict : response.operations()) {
      verdicts.push_back(proto::Decode(verdict));
    }
    return verdicts;
  }

  absl::StatusOr<Handle> PrepareModel(const std::string& device, const Model& model,
                                      const PrepareOptions& options) override {
    const Patience patience(kNoDeadline, options.cancellation);  // The deadline is the daemon's.
    auto request = InLease<v1::PrepareModelRequest>();
    request.set_device(device);
    if (Offers(features::kNames)) request.set_name(options.name);
    NNHAL_ASSIGN_OR_RETURN(const PoolLoans loans, pools_->Encode(model, *request.mutable_model()));
    std::list<OwnedHandle> files;
    if (options.cache && !Encode(*options.cache, files, *request.mutable_cache()).ok()) {
      request.clear_cache();
    }
    proto::Encode(options, request);
    proto::EncodeDeadline(options.deadline, IsLocal(), request);
    NNHAL_ASSIGN_OR_RETURN(const auto response, channel_->Call(request, kLong));
    return response.model();
  }

  absl::StatusOr<Handle> PrepareModelFromCache(const std::string& device, const CacheFiles& cache,
                                               Deadline deadline,
                                               const std::string& name) override {
    auto request = InLease<v1::PrepareModelFromCacheRequest>();
    request.set_device(device);
    if (Offers(features::kNames)) request.set_name(name);
    std::list<OwnedHandle> files;
    NNHAL_RETURN_IF_ERROR(Encode(cache, files, *request.mutable_cache()));
    proto::EncodeDeadline(deadline, IsLocal(), request);
    NNHAL_ASSIGN_OR_RETURN(const auto response, channel_->Call(request, kLong));
    return response.model();
  }

  absl::StatusOr<ModelDescription> DescribeModel(Handle model) override {
    auto request = InLease<v1::DescribeModelRequest>();
    request.set_model(model);
    NNHAL_ASSIGN_OR_RETURN(const auto response, channel_->Call(request, kQuery));
    return proto::Decode(response);
  }

  absl::StatusOr<ExecutionResult> Execute(Runnable what, const Request& request,
                                          const ExecuteOptions& options) override {
    const Patience patience(kNoDeadline, options.cancellation);
    v1::ExecuteRequest message;
    NNHAL_RETURN_IF_ERROR(Encode(what, request, options, message));
    NNHAL_ASSIGN_OR_RETURN(const auto response, channel_->Call(message, kLong));
    NNHAL_ASSIGN_OR_RETURN(ExecutionResult result, proto::Decode(response, request));
    NNHAL_RETURN_IF_ERROR(FetchSpill(*this, response, result));
    NNHAL_RETURN_IF_ERROR(pools_->FetchOutputs(request, message.request(), response));
    return result;
  }

  absl::StatusOr<Handle> CreateExecution(Handle model, const Request& request,
                                         const ExecuteOptions& options) override {
    NNHAL_RETURN_IF_ERROR(CheckCanShare(request));
    v1::CreateExecutionRequest message;
    NNHAL_RETURN_IF_ERROR(Encode(model, request, options, *message.mutable_run()));
    NNHAL_ASSIGN_OR_RETURN(const auto response, channel_->Call(message, kQuick));
    return response.execution();
  }

  absl::StatusOr<std::unique_ptr<BurstConnection>> CreateBurst(
      Handle model, std::shared_ptr<Memory> ring) override {
    if (!pools_->CanShare(*ring)) return Unsupported("a burst needs shared memory");
    NNHAL_ASSIGN_OR_RETURN(const proto::BurstRing slots, proto::BurstRing::In(*ring));
    NNHAL_ASSIGN_OR_RETURN(const Handle pool, pools_->HandleOf(*ring));
    auto request = InLease<v1::CreateBurstRequest>();
    request.set_model(model);
    request.set_ring(pool);
    NNHAL_ASSIGN_OR_RETURN(const auto response, channel_->Call(request, kQuick));
    return CreateRingClient(shared_from_this(), *pools_, model, response.burst(), std::move(ring),
                            slots);
  }

  absl::StatusOr<Handle> ExecuteFenced(Runnable what, const Request& request,
                                       const ExecuteOptions& options,
                                       std::span<const Handle> wait_for,
                                       std::optional<std::chrono::nanoseconds> duration) override {
    NNHAL_RETURN_IF_ERROR(CheckCanShare(request));
    v1::ExecuteFencedRequest message;
    NNHAL_RETURN_IF_ERROR(Encode(what, request, options, *message.mutable_run()));
    message.mutable_wait_for()->Add(wait_for.begin(), wait_for.end());
    if (duration) message.set_duration_ns(duration->count());
    NNHAL_ASSIGN_OR_RETURN(const auto response, channel_->Call(message));
    return response.fence();
  }

  absl::StatusOr<std::optional<absl::Status>> WaitFence(Handle fence, bool block) override {
    auto request = InLease<v1::WaitFenceRequest>();
    request.set_fence(fence);
    request.set_only_poll(!block);
    NNHAL_ASSIGN_OR_RETURN(const auto response, channel_->Call(request, kLong));
    if (response.has_outcome()) return std::optional(proto::DecodeStatus(response.outcome()));
    if (block) return GeneralFailure("the daemon did not wait for the fence");
    return std::optional<absl::Status>();
  }

  absl::StatusOr<std::optional<FencedTiming>> GetExecutionInfo(Handle fence) override {
    auto request = InLease<v1::GetExecutionInfoRequest>();
    request.set_fence(fence);
    NNHAL_ASSIGN_OR_RETURN(const auto response, channel_->Call(request, kQuick));
    if (!response.has_fenced()) return std::nullopt;
    return FencedTiming{proto::Decode(response.launched()), proto::Decode(response.fenced())};
  }

  absl::StatusOr<UniqueFd> ExportFence(Handle fence) override {
    v1::HandoverRequest request;
    request.set_export_fence(fence);
    UniqueFd exported;
    NNHAL_RETURN_IF_ERROR(Exchange(request, -1, &exported).status());
    if (!exported.valid()) return SystemError("cannot receive a fence", EMFILE);
    return exported;
  }

  absl::StatusOr<Handle> AllocateBuffer(const std::string& device, const Allocation& allocation,
                                        std::span<const Handle> models) override {
    if (allocation.is_state) NNHAL_RETURN_IF_ERROR(CheckOffersState());
    auto request = InLease<v1::AllocateBufferRequest>();
    request.set_is_state(allocation.is_state);
    request.set_device(device);
    request.mutable_models()->Add(models.begin(), models.end());
    proto::Encode(allocation.input_roles, *request.mutable_input_roles());
    proto::Encode(allocation.output_roles, *request.mutable_output_roles());
    NNHAL_RETURN_IF_ERROR(proto::Encode(allocation.dimensions, *request.mutable_dimensions()));
    NNHAL_ASSIGN_OR_RETURN(const auto response, channel_->Call(request));
    return response.buffer();
  }

  absl::Status CopyToBuffer(Handle buffer, const Memory& source,
                            const Dimensions& dimensions) override {
    NNHAL_ASSIGN_OR_RETURN(auto request, CopyRequest<v1::CopyToBufferRequest>(buffer, source));
    NNHAL_RETURN_IF_ERROR(proto::Encode(dimensions, *request.mutable_dimensions()));
    NNHAL_RETURN_IF_ERROR(pools_->Upload(source, std::span(source.data(), source.size())));
    return channel_->Call(request).status();
  }

  absl::Status CopyFromBuffer(Handle buffer, const Memory& target) override {
    NNHAL_ASSIGN_OR_RETURN(const auto request,
                           CopyRequest<v1::CopyFromBufferRequest>(buffer, target));
    NNHAL_RETURN_IF_ERROR(channel_->Call(request).status());
    return pools_->Download(target, std::span(target.data(), target.size()));
  }

  absl::Status ClearBuffer(Handle buffer, const Dimensions& shape) override {
    NNHAL_RETURN_IF_ERROR(CheckOffersState());
    auto request = InLease<v1::CopyToBufferRequest>();
    request.set_buffer(buffer);
    request.set_zeros(true);
    NNHAL_RETURN_IF_ERROR(proto::Encode(shape, *request.mutable_dimensions()));
    return channel_->Call(request).status();
  }

  absl::StatusOr<Dimensions> GetBufferShape(Handle buffer) override {
    auto request = InLease<v1::GetBufferShapeRequest>();
    request.set_buffer(buffer);
    NNHAL_ASSIGN_OR_RETURN(const auto response, channel_->Call(request, kQuick));
    return Dimensions(response.dimensions().begin(), response.dimensions().end());
  }

  absl::StatusOr<std::shared_ptr<Memory>> ReadPool(Handle pool, int64_t size) override {
    NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Memory> copy, Memory::CreatePrivate(size));
    auto request = InLease<v1::ReadPoolRequest>();
    request.set_pool(pool);
    NNHAL_RETURN_IF_ERROR(channel_->ReadPool(request, std::span(copy->data(), size)));
    return copy;
  }

  absl::StatusOr<Handle> HandOver(int fd, int64_t offset, int64_t size, int protection) override {
    v1::HandoverRequest request;
    request.mutable_add_pool()->set_offset(offset);
    request.mutable_add_pool()->set_size(size);
    request.mutable_add_pool()->set_protection(protection);
    return Exchange(request, fd);
  }

  absl::StatusOr<Handle> HandOverFence(int fd) override {
    v1::HandoverRequest request;
    request.mutable_add_fence();
    return Exchange(request, fd);
  }

  absl::Status Release(Handle handle) override {
    auto request = InLease<v1::ReleaseRequest>();
    request.set_handle(handle);
    return channel_->Release(request);
  }

 private:
  template <typename Message>
  Message InLease() const {
    Message message;
    message.set_lease(lease_);
    return message;
  }

  template <typename Message>
  absl::StatusOr<Message> CopyRequest(Handle buffer, const Memory& memory) {
    NNHAL_ASSIGN_OR_RETURN(const Handle pool, pools_->HandleOf(memory));
    auto message = InLease<Message>();
    message.set_buffer(buffer);
    message.set_pool(pool);
    return message;
  }

  absl::Status CheckOffersState() const {
    if (Offers(features::kState)) return absl::OkStatus();
    return Unsupported("the daemon cannot keep state: it lacks the feature ", features::kState);
  }

  absl::Status CheckCanShare(const Request& request) const {
    return CanShare(request) ? absl::OkStatus() : Unsupported("that call needs shared memory");
  }

  absl::StatusOr<Handle> Exchange(const v1::HandoverRequest& request, int fd,
                                  UniqueFd* received = nullptr) {
    if (!IsLocal()) return Unsupported("descriptors cannot cross TCP");
    absl::StatusOr<Handle> handle = companion_->Exchange(request, fd, received);
    if (ErrorStatusOf(handle.status()) == ErrorStatus::kDeadObject) return channel_->MarkLost();
    return handle;
  }

  absl::Status Encode(Runnable what, const Request& request, const ExecuteOptions& options,
                      v1::ExecuteRequest& message) {
    message.set_lease(lease_);
    message.set_execution(what.execution);
    if (what.execution == 0) {
      message.set_model(what.model);
      EncodeOptions(*this, options, message);
      NNHAL_RETURN_IF_ERROR(pools_->Encode(request, *message.mutable_request()));
    }
    proto::EncodeDeadline(options.deadline, IsLocal(), message);
    return absl::OkStatus();
  }

  // The daemon keeps the files for as long as `owned` does.
  absl::Status Encode(const CacheFiles& cache, std::list<OwnedHandle>& owned,
                      v1::CacheFiles& message) {
    message.set_token(cache.token);
    message.set_work_only(cache.work_only);
    v1::HandoverRequest request;
    request.mutable_add_file();
    for (const auto& [files, handles] : {std::pair(&cache.model, message.mutable_model()),
                                         std::pair(&cache.data, message.mutable_data())}) {
      for (const int fd : *files) {
        NNHAL_ASSIGN_OR_RETURN(const Handle handle, Exchange(request, fd));
        handles->Add(owned.emplace_back(shared_from_this(), handle).get());
      }
    }
    return absl::OkStatus();
  }

  std::unique_ptr<PrivateDaemon> daemon_;  // First, since it waits for the sockets to close.
  const std::unique_ptr<Companion> companion_;
  std::unique_ptr<Channel> channel_;
  std::atomic<Deadline> next_liveness_check_;
  v1::GetCapabilitiesResponse daemon_facts_;
  std::vector<DeviceInfo> devices_;
  std::string lease_;
  std::optional<PoolTransfer> pools_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Connection>> StartConnection(std::unique_ptr<Channel> channel,
                                                            std::unique_ptr<Companion> companion,
                                                            std::unique_ptr<PrivateDaemon> daemon) {
  auto connection =
      std::make_shared<GrpcConnection>(std::move(channel), std::move(companion), std::move(daemon));
  NNHAL_RETURN_IF_ERROR(connection->Start());
  return connection;
}

}  // namespace nnhal::wire
