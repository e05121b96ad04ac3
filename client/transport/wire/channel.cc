#include "client/transport/wire/channel.h"

#include <grpc/support/log.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/channel_arguments.h>

#include <chrono>
#include <cstring>
#include <mutex>
#include <utility>

#include "absl/strings/numbers.h"
#include "client/transport/fork_guard.h"
#include "client/transport/log.h"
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

constexpr std::chrono::seconds kPatience{20};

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

class GrpcChannel final : public Channel {
 public:
  explicit GrpcChannel(const std::shared_ptr<grpc::Channel>& channel)
      : stub_(channel), status_stub_(channel) {}
  GrpcChannel(const GrpcChannel&) = delete;
  GrpcChannel& operator=(const GrpcChannel&) = delete;
  ~GrpcChannel() override {
    if (hold_watcher_.joinable()) hold_context_.TryCancel();
  }

#define NNHAL_FORWARD(Name)                                                      \
  absl::StatusOr<v1::Name##Response> Call(const v1::Name##Request& request,      \
                                          const CallOptions& options) override { \
    v1::Name##Response response;                                                 \
    NNHAL_RETURN_IF_ERROR(Make(options, [&](grpc::ClientContext* context) {      \
      return stub_.Name(context, request, &response);                            \
    }));                                                                         \
    return response;                                                             \
  }
  NNHAL_UNARY_CALLS(NNHAL_FORWARD)
#undef NNHAL_FORWARD

  absl::Status GetStatus(v1::GetStatusResponse& response) override {
    return Make({.is_quick = true}, [&](grpc::ClientContext* context) {
      return status_stub_.GetStatus(context, {}, &response);
    });
  }

  absl::Status HoldLease(const std::string& lease) override {
    hold_ = stub_.HoldLease(&hold_context_);
    v1::HoldLeaseRequest request;
    request.set_lease(lease);
    if (v1::HoldLeaseResponse held; !hold_->Write(request) || !hold_->Read(&held)) {
      NNHAL_RETURN_IF_ERROR(FromGrpc(hold_->Finish(), hold_context_, {}));
      return MarkLost();
    }
    NNHAL_ASSIGN_OR_RETURN(hold_watcher_, StartThread([this] {
                             for (v1::HoldLeaseResponse unexpected; hold_->Read(&unexpected);) {
                             }
                             MarkLost().IgnoreError();
                           }));
    return absl::OkStatus();
  }

  absl::Status WritePool(v1::WritePoolRequest where, std::span<const std::byte> data) override {
    return Make({}, [&](grpc::ClientContext* context) {
      v1::WritePoolResponse response;
      const auto stream = stub_.WritePool(context, &response);
      for (size_t size = 0; !data.empty(); data = data.subspan(size)) {
        size = std::min<size_t>(data.size(), proto::kPoolChunkBytes);
        where.set_data(data.data(), size);
        if (!stream->Write(where)) break;
        where.set_offset(where.offset() + static_cast<int64_t>(size));
      }
      stream->WritesDone();
      return stream->Finish();
    });
  }

  absl::Status ReadPool(v1::ReadPoolRequest where, std::span<std::byte> data) override {
    where.set_length(std::ssize(data));
    bool too_much = false;
    NNHAL_RETURN_IF_ERROR(Make({}, [&](grpc::ClientContext* context) {
      const auto stream = stub_.ReadPool(context, where);
      for (v1::ReadPoolResponse part; stream->Read(&part);) {
        too_much = too_much || part.data().size() > data.size();
        if (too_much) continue;
        std::memcpy(data.data(), part.data().data(), part.data().size());
        data = data.subspan(part.data().size());
      }
      return stream->Finish();
    }));
    if (!too_much && data.empty()) return absl::OkStatus();
    return GeneralFailure("the daemon did not send the ", where.length(), " bytes asked for");
  }

 private:
  absl::Status Make(const CallOptions& options,
                    absl::FunctionRef<grpc::Status(grpc::ClientContext*)> call) {
    NNHAL_RETURN_IF_ERROR(CheckNotForked());
    if (lost()) return MarkLost();
    grpc::ClientContext context;
    if (options.is_quick) context.set_deadline(std::chrono::system_clock::now() + kPatience);
    const std::stop_callback on_cancel(options.cancellation, [&] { context.TryCancel(); });
    return FromGrpc(call(&context), context, options);
  }

  absl::Status FromGrpc(const grpc::Status& status, const grpc::ClientContext& context,
                        const CallOptions& options) {
    if (status.ok()) return absl::OkStatus();
    const auto& metadata = context.GetServerTrailingMetadata();
    const auto entry = metadata.find(proto::kErrorStatusKey);
    const auto code = static_cast<absl::StatusCode>(status.error_code());
    // The daemon says NOT_FOUND only of the lease, and cancels a call only when that ends.
    if ((code == absl::StatusCode::kUnavailable && entry == metadata.end()) ||
        code == absl::StatusCode::kNotFound ||
        (code == absl::StatusCode::kCancelled && !options.cancellation.stop_requested())) {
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

  Stub stub_;
  v1::StatusService::Stub status_stub_;
  grpc::ClientContext hold_context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::HoldLeaseRequest, v1::HoldLeaseResponse>> hold_;
  std::jthread hold_watcher_;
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
