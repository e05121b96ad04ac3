#include "client/transport/wire/channel.h"

#include <grpc/support/log.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/channel_arguments.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <future>
#include <mutex>
#include <utility>

#include "absl/strings/numbers.h"
#include "client/transport/fork_guard.h"
#include "client/transport/log.h"
#include "client/transport/wire/pending_call.h"
#include "hal/base/patience.h"
#include "hal/base/thread.h"
#include "nnhal/v1/device_service.grpc.pb.h"
#include "nnhal/v1/status_service.grpc.pb.h"
#include "proto/call_codec.h"
#include "proto/channel_settings.h"
#include "proto/grpc_version.h"
#include "proto/unix_socket.h"

namespace nnhal::wire {
namespace {

using Stub = v1::DeviceService::Stub;

using std::chrono::nanoseconds;

constexpr std::chrono::seconds kLongestQuickCall{20};
constexpr std::chrono::milliseconds kLongestRelease{250};

void SetDeadline(const CallOptions& options, grpc::ClientContext& context) {
  if (options.is_quick) context.set_deadline(std::chrono::system_clock::now() + kLongestQuickCall);
}

// The daemon knows a call's deadline. It is left to answer, so that no handle of it is lost.
absl::Status AwaitEnd(PendingCall& call, const CallOptions& options) {
  absl::Status waited = Patience::Await([&](nanoseconds longest) { return call.Advance(longest); });
  if (!waited.ok() && (options.is_harmless || (options.is_long && absl::IsCancelled(waited)))) {
    call.context.TryCancel();
  }
  return waited;
}

grpc::ChannelArguments CommonArguments(bool is_tcp) {
  static std::once_flag first_use;
  std::call_once(first_use, [] {
    NoteFirstConnection();
#if !NNHAL_GRPC_LOGS_THROUGH_ABSEIL  // That log is the host program's.
    gpr_set_log_function([](gpr_log_func_args* entry) { LogIfAsked("gRPC: ", entry->message); });
#endif
  });
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  for (const auto& [name, value] : proto::ChannelSettings(is_tcp)) arguments.SetInt(name, value);
  return arguments;
}

// What a call has added to its lease, or 0.
template <typename Response>
uint64_t NewHandleIn(const Response& response) {
  if constexpr (requires { response.model(); }) return response.model();
  if constexpr (requires { response.spill(); }) return response.spill();
  if constexpr (requires { response.execution(); }) return response.execution();
  if constexpr (requires { response.fence(); }) return response.fence();
  if constexpr (requires { response.burst(); }) return response.burst();
  if constexpr (requires { response.pool(); }) return response.pool();
  if constexpr (requires { response.buffer(); }) return response.buffer();
  return 0;
}

template <typename Request>
std::string LeaseOf(const Request& request) {
  if constexpr (requires { request.lease(); }) return request.lease();
  if constexpr (requires { request.run(); }) return request.run().lease();
  return "";
}

std::unique_ptr<PendingCall> BeginRelease(const std::shared_ptr<Stub>& stub,
                                          const v1::ReleaseRequest& request);

template <typename Response>
class UnaryCall final : public PendingCall {
 public:
  explicit UnaryCall(std::shared_ptr<Stub> stub = nullptr, std::string lease = "")
      : stub_(std::move(stub)), lease_(std::move(lease)) {}

  void Begin(std::unique_ptr<grpc::ClientAsyncResponseReader<Response>> reader) {
    reader_ = std::move(reader);
    reader_->Finish(&response, &status, this);
  }

  std::unique_ptr<PendingCall> Undo() override {
    if (!status.ok() || NewHandleIn(response) == 0) return nullptr;
    v1::ReleaseRequest request;
    request.set_lease(lease_);
    request.set_handle(NewHandleIn(response));
    return BeginRelease(stub_, request);
  }

  Response response;

 private:
  const std::shared_ptr<Stub> stub_;
  const std::string lease_;
  std::unique_ptr<grpc::ClientAsyncResponseReader<Response>> reader_;
};

std::unique_ptr<PendingCall> BeginRelease(const std::shared_ptr<Stub>& stub,
                                          const v1::ReleaseRequest& request) {
  auto call = std::make_unique<UnaryCall<v1::ReleaseResponse>>();
  call->Begin(stub->AsyncRelease(&call->context, request, &call->queue));
  return call;
}

class Upload final : public PendingCall {
 public:
  Upload(v1::WritePoolRequest where, std::span<const std::byte> data)
      : part_(std::move(where)), rest_(data) {}

  void Begin(Stub& stub) { stream_ = stub.AsyncWritePool(&context, &response_, &queue, this); }
  void Detach() override { rest_ = {}; }

 private:
  bool Continue(bool succeeded) override {
    if (is_finishing_) return false;
    if (!succeeded || is_closed_) {
      is_finishing_ = true;
      stream_->Finish(&status, this);
    } else if (rest_.empty()) {
      is_closed_ = true;
      stream_->WritesDone(this);
    } else {
      const size_t size = std::min<size_t>(rest_.size(), proto::kPoolChunkBytes);
      part_.set_offset(part_.offset() + std::ssize(part_.data()));
      part_.set_data(rest_.data(), size);
      rest_ = rest_.subspan(size);
      stream_->Write(part_, this);
    }
    return true;
  }

  v1::WritePoolRequest part_;
  std::span<const std::byte> rest_;
  v1::WritePoolResponse response_;
  std::unique_ptr<grpc::ClientAsyncWriter<v1::WritePoolRequest>> stream_;
  bool is_closed_ = false;
  bool is_finishing_ = false;
};

class Download final : public PendingCall {
 public:
  explicit Download(std::span<std::byte> data) : rest_(data) {}

  void Begin(Stub& stub, const v1::ReadPoolRequest& where) {
    stream_ = stub.AsyncReadPool(&context, where, &queue, this);
  }
  void Detach() override { rest_ = {}; }

  bool is_complete() const { return rest_.empty() && !got_too_much_; }

 private:
  bool Continue(bool succeeded) override {
    if (is_finishing_) return false;
    if (!succeeded) {
      is_finishing_ = true;
      stream_->Finish(&status, this);
      return true;
    }
    const std::string& bytes = part_.data();
    got_too_much_ = got_too_much_ || bytes.size() > rest_.size();
    if (!got_too_much_ && !bytes.empty()) {
      std::memcpy(rest_.data(), bytes.data(), bytes.size());
      rest_ = rest_.subspan(bytes.size());
    }
    stream_->Read(&part_, this);
    return true;
  }

  std::span<std::byte> rest_;
  v1::ReadPoolResponse part_;
  std::unique_ptr<grpc::ClientAsyncReader<v1::ReadPoolResponse>> stream_;
  bool got_too_much_ = false;
  bool is_finishing_ = false;
};

class GrpcChannel final : public Channel {
 public:
  explicit GrpcChannel(const std::shared_ptr<grpc::Channel>& channel)
      : stub_(std::make_shared<Stub>(channel)), status_stub_(channel) {}
  GrpcChannel(const GrpcChannel&) = delete;
  GrpcChannel& operator=(const GrpcChannel&) = delete;
  ~GrpcChannel() override {
    orphans_->CancelAll();
    if (holder_.joinable()) hold_context_.TryCancel();
  }

#define NNHAL_FORWARD(Name)                                                               \
  absl::StatusOr<v1::Name##Response> Call(const v1::Name##Request& request,               \
                                          const CallOptions& options) override {          \
    NNHAL_RETURN_IF_ERROR(AwaitTurn());                                                   \
    auto call = std::make_unique<UnaryCall<v1::Name##Response>>(stub_, LeaseOf(request)); \
    SetDeadline(options, call->context);                                                  \
    call->Begin(stub_->Async##Name(&call->context, request, &call->queue));               \
    NNHAL_RETURN_IF_ERROR(Finish(call, options));                                         \
    return std::move(call->response);                                                     \
  }
  NNHAL_UNARY_CALLS(NNHAL_FORWARD)
#undef NNHAL_FORWARD

  absl::Status GetStatus(v1::GetStatusResponse& response) override {
    NNHAL_RETURN_IF_ERROR(AwaitTurn());
    auto call = std::make_unique<UnaryCall<v1::GetStatusResponse>>();
    SetDeadline({.is_quick = true}, call->context);
    call->Begin(status_stub_.AsyncGetStatus(&call->context, {}, &call->queue));
    NNHAL_RETURN_IF_ERROR(Finish(call, {}));
    response = std::move(call->response);
    return absl::OkStatus();
  }

  absl::Status Release(const v1::ReleaseRequest& request) override {
    NNHAL_RETURN_IF_ERROR(CheckNotForked());
    if (lost()) return MarkLost();
    std::unique_ptr<PendingCall> call = BeginRelease(stub_, request);
    // While the daemon owes other answers, it is not worth waiting for this one.
    if (Patience::Check().ok() && orphans_->empty()) {
      const Deadline end = DeadlineAfter(kLongestRelease);
      Patience::Await([&](nanoseconds longest) {
        return call->Advance(std::min(longest, TimeUntil(end))) || HasPassed(end);
      }).IgnoreError();
    }
    if (call->Advance(nanoseconds(0))) return FromGrpc(call->status, call->context);
    orphans_->Adopt(std::move(call), /*goes_first=*/false);
    return absl::OkStatus();
  }

  absl::Status HoldLease(const std::string& lease) override {
    std::promise<absl::Status> promise;
    std::future<absl::Status> held = promise.get_future();
    NNHAL_ASSIGN_OR_RETURN(holder_,
                           StartThread([this, lease, promise = std::move(promise)]() mutable {
                             Hold(lease, promise);
                           }));
    NNHAL_RETURN_IF_ERROR(Patience::Await(held));
    return held.get();
  }

  absl::Status WritePool(v1::WritePoolRequest where, std::span<const std::byte> data) override {
    NNHAL_RETURN_IF_ERROR(AwaitTurn());
    auto call = std::make_unique<Upload>(std::move(where), data);
    call->Begin(*stub_);
    return Finish(call, {});
  }

  absl::Status ReadPool(v1::ReadPoolRequest where, std::span<std::byte> data) override {
    NNHAL_RETURN_IF_ERROR(AwaitTurn());
    where.set_length(std::ssize(data));
    auto call = std::make_unique<Download>(data);
    call->Begin(*stub_, where);
    NNHAL_RETURN_IF_ERROR(Finish(call, {.is_long = true, .is_harmless = true}));
    if (call->is_complete()) return absl::OkStatus();
    return GeneralFailure("the daemon did not send the ", where.length(), " bytes asked for");
  }

 private:
  void Hold(const std::string& lease, std::promise<absl::Status>& held) {
    const auto stream = stub_->HoldLease(&hold_context_);
    v1::HoldLeaseRequest request;
    request.set_lease(lease);
    v1::HoldLeaseResponse response;
    if (!stream->Write(request) || !stream->Read(&response)) {
      const absl::Status refusal = FromGrpc(stream->Finish(), hold_context_);
      return held.set_value(refusal.ok() ? MarkLost() : refusal);
    }
    held.set_value(absl::OkStatus());
    while (stream->Read(&response)) {
    }
    MarkLost().IgnoreError();
  }

  absl::Status AwaitTurn() {
    NNHAL_RETURN_IF_ERROR(CheckNotForked());
    if (lost()) return MarkLost();
    NNHAL_RETURN_IF_ERROR(orphans_->AwaitTurn());
    return Patience::Check();
  }

  // Waits for the call, and takes it away if it is given up.
  template <typename Pending>
  absl::Status Finish(std::unique_ptr<Pending>& call, const CallOptions& options) {
    absl::Status waited = AwaitEnd(*call, options);
    if (waited.ok()) return FromGrpc(call->status, call->context);
    orphans_->Adopt(std::move(call), /*goes_first=*/!options.is_long);
    return waited;
  }

  absl::Status FromGrpc(const grpc::Status& status, const grpc::ClientContext& context) {
    if (status.ok()) return absl::OkStatus();
    const auto& metadata = context.GetServerTrailingMetadata();
    const auto entry = metadata.find(proto::kErrorStatusKey);
    const auto code = static_cast<absl::StatusCode>(status.error_code());
    // The daemon says NOT_FOUND only of the lease, and cancels a call only when that ends.
    if ((code == absl::StatusCode::kUnavailable && entry == metadata.end()) ||
        code == absl::StatusCode::kNotFound || code == absl::StatusCode::kCancelled) {
      return MarkLost(status.error_message());
    }
    // A general failure keeps its more telling gRPC code.
    int32_t error = 0;
    if (entry != metadata.end() &&
        absl::SimpleAtoi({entry->second.data(), entry->second.size()}, &error) && error > 0 &&
        static_cast<ErrorStatus>(error) != ErrorStatus::kGeneralFailure) {
      return MakeStatus(static_cast<ErrorStatus>(error), status.error_message());
    }
    return {code, status.error_message()};
  }

  const std::shared_ptr<Stub> stub_;
  v1::StatusService::Stub status_stub_;
  grpc::ClientContext hold_context_;
  const std::shared_ptr<Orphans> orphans_ = std::make_shared<Orphans>();
  std::jthread holder_;
};

}  // namespace

absl::Status Channel::MarkLost(std::string_view detail) {
  lost_ = true;
  return MakeStatus(ErrorStatus::kDeadObject, Text("there is no connection to the daemon",
                                                   detail.empty() ? "" : ": ", detail));
}

absl::StatusOr<std::unique_ptr<Channel>> Channel::OverSocket(UniqueFd socket) {
  NNHAL_RETURN_IF_ERROR(proto::MakeNonBlocking(socket.get()));
  return std::make_unique<GrpcChannel>(grpc::CreateCustomInsecureChannelFromFd(
      "localhost", socket.Release(), CommonArguments(/*is_tcp=*/false)));
}

std::unique_ptr<Channel> Channel::OverTcp(const TcpTarget& target, const proto::TlsMaterial& tls) {
  grpc::ChannelArguments arguments = CommonArguments(/*is_tcp=*/true);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // No sharing of a dead peer's backoff.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  if (!target.authority.empty()) arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, target.authority);
  const auto credentials = tls.certificate.empty()
                               ? grpc::InsecureChannelCredentials()
                               : grpc::SslCredentials({tls.authority, tls.key, tls.certificate});
  return std::make_unique<GrpcChannel>(
      grpc::CreateCustomChannel(target.uri, credentials, arguments));
}

}  // namespace nnhal::wire
