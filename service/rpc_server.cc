#include "service/rpc_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include <mutex>
#include <new>
#include <string>
#include <unordered_map>

#include "hal/limits.h"
#include "hal/status.h"
#include "nnhal/v1/device_service.grpc.pb.h"
#include "proto/call_codec.h"
#include "proto/unix_socket.h"
#include "service/handlers.h"
#include "service/log.h"

namespace nnhal::service {
namespace {

Deadline DeadlineOf(const grpc::ServerContext& context) {
  const auto deadline = context.deadline();
  if (deadline == std::chrono::system_clock::time_point::max()) return kNoDeadline;
  return DeadlineAfter(deadline - std::chrono::system_clock::now());
}

grpc::Status ToGrpc(const absl::Status& status, grpc::ServerContext& context) {
  if (status.ok()) return grpc::Status::OK;
  // The message travels as metadata, which clients cap at 8 KiB after percent-encoding.
  constexpr size_t kLongestMessage = 2048;
  context.AddTrailingMetadata(proto::kErrorStatusKey,
                              std::to_string(static_cast<int32_t>(ErrorStatusOf(status))));
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message().substr(0, kLongestMessage))};
}

class GrpcServer final : public RpcServer, private v1::DeviceService::Service {
 public:
  explicit GrpcServer(const Handlers& handlers) : handlers_(handlers) {}

  absl::Status Build() {
    static std::once_flag plugins_added;
    std::call_once(plugins_added, [] {
      grpc::EnableDefaultHealthCheckService(true);
      grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    });
    // Each call runs on the thread that received it. Past this many, gRPC refuses calls.
    grpc::ResourceQuota quota;
    quota.SetMaxThreads(kMaxConcurrentCalls);
    grpc::ServerBuilder builder;
    builder.SetResourceQuota(quota);
    builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
    // Bandwidth probes only add wake-ups on a local socket.
    builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 4 << 20);
    builder.RegisterService(this);
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) return GeneralFailure("cannot start the gRPC server");
    server_->GetHealthCheckService()->SetServingStatus(v1::DeviceService::service_full_name(),
                                                       true);
    return absl::OkStatus();
  }

  absl::Status Adopt(UniqueFd connection, uid_t user) override {
    NNHAL_RETURN_IF_ERROR(proto::MakeNonBlocking(connection.get()));
    {
      const std::scoped_lock lock(mutex_);
      user_by_peer_[Text("fd:", connection.get())] = user;
    }
    grpc::AddInsecureChannelFromFd(server_.get(), connection.Release());
    return absl::OkStatus();
  }

  void Shutdown(std::chrono::milliseconds grace) override {
    server_->GetHealthCheckService()->Shutdown();
    server_->Shutdown(std::chrono::system_clock::now() + grace);
  }

 private:
#define NNHAL_FORWARD(Method)                                                           \
  grpc::Status Method(grpc::ServerContext* context, const v1::Method##Request* request, \
                      v1::Method##Response* response) override {                        \
    return Serve(#Method, &Handlers::Method, *context, *request, *response);            \
  }
  NNHAL_FORWARD(GetCapabilities)
  NNHAL_FORWARD(OpenLease)
  NNHAL_FORWARD(CloseLease)
  NNHAL_FORWARD(GetSupportedOperations)
  NNHAL_FORWARD(PrepareModel)
  NNHAL_FORWARD(Execute)
  NNHAL_FORWARD(Release)
#undef NNHAL_FORWARD

  template <typename Handler, typename Request, typename Response>
  grpc::Status Serve(const char* method, Handler handler, grpc::ServerContext& context,
                     const Request& request, Response& response) {
    const absl::StatusOr<uid_t> user = UserOf(context);
    if (!user.ok()) return ToGrpc(user.status(), context);
    absl::Status status;
    try {
      status = (handlers_.*handler)({*user, DeadlineOf(context)}, request, response);
    } catch (const std::bad_alloc&) {
      status = absl::ResourceExhaustedError("the daemon is out of memory");
    }
    if (!status.ok()) Log(LogLevel::kDebug, "user ", *user, ": ", method, ": ", status.message());
    return ToGrpc(status, context);
  }

  // gRPC names an adopted connection after its descriptor, whose number is used again once the
  // connection is closed. By then its calls are cancelled, so one that is not has the right user.
  absl::StatusOr<uid_t> UserOf(const grpc::ServerContext& context) {
    const std::string peer = context.peer();
    std::unique_lock lock(mutex_);
    const auto found = user_by_peer_.find(peer);
    if (found == user_by_peer_.end()) return absl::UnauthenticatedError("unknown connection");
    const uid_t user = found->second;
    lock.unlock();
    if (context.IsCancelled()) return absl::CancelledError("the call was cancelled");
    return user;
  }

  const Handlers& handlers_;
  std::mutex mutex_;
  std::unordered_map<std::string, uid_t> user_by_peer_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(const Handlers& handlers) {
  auto server = std::make_unique<GrpcServer>(handlers);
  NNHAL_RETURN_IF_ERROR(server->Build());
  return server;
}

}  // namespace nnhal::service
