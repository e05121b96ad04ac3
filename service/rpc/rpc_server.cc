#include "service/rpc/rpc_server.h"

#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_context.h>
#include <grpcpp/server_posix.h>
#include <grpcpp/support/method_handler.h>
#include <grpcpp/support/sync_stream.h>

#include <functional>
#include <map>
#include <mutex>
#include <new>
#include <optional>
#include <utility>

#include "hal/base/status.h"
#include "hal/limits.h"
#include "proto/call_codec.h"
#include "proto/channel_settings.h"
#include "service/calls/handlers.h"
#include "service/monitoring/monitor.h"
#include "service/relay/call_gate.h"
#include "service/rpc/exchange.h"
#include "service/rpc/standard_services.h"

namespace nnhal::service {
namespace {

using Bytes = grpc::ByteBuffer;
using Message = google::protobuf::Message;

struct Method {
  // A stream has its thread for as long as the client likes.
  enum Kind : uint8_t { kUnary, kStream };

  Kind kind = kUnary;
  std::optional<CallType> type;  // Of nnhal's own services.
  std::function<absl::Status(Exchange&, Caller&)> handle;
};

Deadline DeadlineOf(const grpc::ServerContext& context) {
  const auto deadline = context.deadline();
  if (deadline == std::chrono::system_clock::time_point::max()) return kNoDeadline;
  return DeadlineAfter(deadline - std::chrono::system_clock::now());
}

// The gate adds it last.
std::string TokenOf(const grpc::ServerContext& context) {
  const auto [first, end] = context.client_metadata().equal_range(OpenCalls::kTokenKey);
  if (first == end) return "";
  const grpc::string_ref token = std::prev(end)->second;
  return {token.data(), token.size()};
}

grpc::Status ToGrpc(const absl::Status& status, grpc::ServerContext& context) {
  if (status.ok()) return grpc::Status::OK;
  context.AddTrailingMetadata(proto::kErrorStatusKey,
                              std::to_string(static_cast<int32_t>(ErrorStatusOf(status))));
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message().substr(0, proto::kLongestErrorMessage))};
}

bool Serialize(const Message& message, Bytes& bytes) {
  bool is_owned = false;
  return grpc::SerializationTraits<Message>::Serialize(message, &bytes, &is_owned).ok();
}

bool GivesBack(const Method& method) {
  return method.type && (method.type->name() == "Release" || method.type->name() == "CloseLease");
}

// A client past its rate can still give things back, and see why it is refused.
bool IsRateLimited(const Method& method) {
  return method.type && !GivesBack(method) && method.type->name() != "GetStatus";
}

class GrpcServer final : public RpcServer, private grpc::Service {
 public:
  GrpcServer(const Handlers& handlers, Monitor& monitor, const OpenCalls& calls)
      : handlers_(handlers), monitor_(monitor), calls_(calls) {
    AddDeviceService();
    AddOtherServices();
  }

  absl::Status Build(Clients clients) {
    // Each call runs on the thread that received it. The budget refuses calls before this does.
    grpc::ResourceQuota quota;
    quota.SetMaxThreads(kMaxConcurrentCalls);
    grpc::ServerBuilder builder;
    builder.SetResourceQuota(quota);
    for (const auto refused : {GRPC_COMPRESS_DEFLATE, GRPC_COMPRESS_GZIP}) {
      builder.SetCompressionAlgorithmSupportStatus(refused, false);  // So that it is not offered.
    }
    std::map<std::string, int> settings = {
        {GRPC_ARG_HTTP2_BDP_PROBE, 0},  // It would change the next two.
        {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, CallGate::kWindowBytes},
        {GRPC_ARG_HTTP2_MAX_FRAME_SIZE, http2::kLargestPayload},
        {GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0}};  // All pings are the gate's.
    for (const auto& setting : proto::ChannelSettings(/*is_tcp=*/clients == Clients::kRemote)) {
      settings.insert(setting);
    }
    for (const auto& [name, value] : settings) builder.AddChannelArgument(name, value);
    server_ = builder.RegisterService(this).BuildAndStart();
    if (server_ == nullptr) return GeneralFailure("gRPC's server does not start");
    return absl::OkStatus();
  }

  void Adopt(UniqueFd connection) override {
    grpc::AddInsecureChannelFromFd(server_.get(), connection.Release());
  }

  void Shutdown(std::chrono::system_clock::time_point end) override {
    stopping_.request_stop();
    server_->Shutdown(end);
  }

 private:
  void AddDeviceService() {
#define NNHAL_PATH(Call) "/nnhal.v1.DeviceService/" #Call
#define NNHAL_ADD(Call) Add(NNHAL_PATH(Call), Unary(#Call, &Handlers::Call));
    NNHAL_UNARY_CALLS(NNHAL_ADD)
    Add(NNHAL_PATH(HoldLease),
        {Method::kStream, CallType("HoldLease"), std::bind_front(&GrpcServer::HoldLease, this)});
    Add(NNHAL_PATH(WritePool),
        {Method::kStream, CallType("WritePool"), std::bind_front(&GrpcServer::WritePool, this)});
    Add(NNHAL_PATH(ReadPool),
        {Method::kStream, CallType("ReadPool"), std::bind_front(&GrpcServer::ReadPool, this)});
#undef NNHAL_ADD
#undef NNHAL_PATH
  }

  void AddOtherServices() {
    const auto health = [stopping = stopping_.get_token()](auto* handle) {
      return [=](Exchange& exchange, Caller&) { return handle(exchange, stopping); };
    };
    const auto reflect = [](Exchange& exchange, Caller&) { return Reflect(exchange); };
    Add("/nnhal.v1.StatusService/GetStatus",
        {Method::kUnary, CallType("GetStatus"), std::bind_front(&GrpcServer::GetStatus, this)});
    Add("/grpc.health.v1.Health/Check", {Method::kUnary, {}, health(&CheckHealth)});
    Add("/grpc.health.v1.Health/Watch", {Method::kStream, {}, health(&WatchHealth)});
    for (const char* path : {"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
                             "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"}) {
      Add(path, {Method::kStream, {}, reflect});
    }
  }

  template <typename Request, typename Response>
  Method Unary(CallType type,
               absl::Status (Handlers::*handler)(Caller&, const Request&, Response&) const) {
    const auto handle = [this, handler](Exchange& exchange, Caller& caller) -> absl::Status {
      NNHAL_ASSIGN_OR_RETURN(const Request request, exchange.First<Request>());
      Response response;
      NNHAL_RETURN_IF_ERROR((handlers_.*handler)(caller, request, response));
      return exchange.Reply(response);
    };
    return {Method::kUnary, type, handle};
  }

  absl::Status HoldLease(Exchange& exchange, Caller& caller) {
    NNHAL_ASSIGN_OR_RETURN(const auto request, exchange.First<v1::HoldLeaseRequest>());
    return handlers_.HoldLease(caller, request, [&] {
      v1::HoldLeaseRequest next;
      if (exchange.Reply(v1::HoldLeaseResponse()).ok()) exchange.Next(next).IgnoreError();
    });
  }

  absl::Status WritePool(Exchange& exchange, Caller& caller) {
    absl::StatusOr<bool> received = true;
    NNHAL_RETURN_IF_ERROR(handlers_.WritePool(caller, [&](v1::WritePoolRequest& part) {
      part = v1::WritePoolRequest();  // Its memory goes with its charge.
      received = exchange.Next(part);
      return received.value_or(false);
    }));
    return received.ok() ? exchange.Reply(v1::WritePoolResponse()) : received.status();
  }

  absl::Status ReadPool(Exchange& exchange, Caller& caller) {
    NNHAL_ASSIGN_OR_RETURN(const auto request, exchange.First<v1::ReadPoolRequest>());
    absl::Status sent;
    const absl::Status read = handlers_.ReadPool(caller, request, [&](const Message& part) {
      sent = exchange.Reply(part);
      return sent.ok();
    });
    return sent.ok() ? read : sent;
  }

  absl::Status GetStatus(Exchange& exchange, Caller& caller) {
    NNHAL_RETURN_IF_ERROR(exchange.First<v1::GetStatusRequest>().status());
    const std::scoped_lock lock(reporting_);  // Its size is known only once it is made.
    return exchange.Report(monitor_.Report(caller.peer));
  }

  // To gRPC, every method takes the one empty request that the gate gives it.
  void Add(const char* path, const Method& method) {
    using grpc::internal::RpcMethod;
    using grpc::internal::RpcServiceMethod;
    const auto unary = [method](GrpcServer* self, auto* context, const Bytes*, Bytes* reply) {
      return self->Serve(method, *context, [&](const Message& m) { return Serialize(m, *reply); });
    };
    const auto stream = [method](GrpcServer* self, auto* context, const Bytes*, auto* writer) {
      return self->Serve(method, *context, [&](const Message& message) {
        Bytes bytes;
        return Serialize(message, bytes) && writer->Write(bytes);
      });
    };
    AddMethod(method.kind == Method::kUnary
                  ? new RpcServiceMethod(
                        path, RpcMethod::NORMAL_RPC,
                        new grpc::internal::RpcMethodHandler<GrpcServer, Bytes, Bytes>(unary, this))
                  : new RpcServiceMethod(
                        path, RpcMethod::SERVER_STREAMING,
                        new grpc::internal::ServerStreamingHandler<GrpcServer, Bytes, Bytes>(
                            stream, this)));
  }

  grpc::Status Serve(const Method& method, grpc::ServerContext& context,
                     absl::FunctionRef<bool(const Message&)> write) {
    const std::shared_ptr<OpenCall> call = calls_.Find(TokenOf(context));
    if (call == nullptr) return grpc::Status::CANCELLED;
    absl::Status status;
    try {
      Exchange exchange(*call, write);
      Caller caller = {call->peer(), DeadlineOf(context), call->cancellation()};
      status = Handle(method, exchange, caller);
    } catch (const std::bad_alloc&) {
      status = absl::ResourceExhaustedError("the daemon is out of memory");
    }
    call->Finish(/*is_counted=*/IsRateLimited(method) ? !absl::IsResourceExhausted(status)
                                                      : GivesBack(method) && status.ok());
    if (method.type) monitor_.NoteCall(*method.type, call->peer(), status);
    return ToGrpc(status, context);
  }

  static absl::Status Handle(const Method& method, Exchange& exchange, Caller& caller) {
    if (IsRateLimited(method)) NNHAL_RETURN_IF_ERROR(caller.peer.AdmitCall());
    NNHAL_ASSIGN_OR_RETURN(
        const Charge thread,
        caller.peer.Take(Resource::kThreads, method.kind == Method::kStream ? 1 : 0));
    return method.handle(exchange, caller);
  }

  const Handlers& handlers_;
  Monitor& monitor_;
  const OpenCalls& calls_;
  std::stop_source stopping_;
  std::mutex reporting_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(const Handlers& handlers,
                                                            Monitor& monitor,
                                                            const OpenCalls& calls,
                                                            Clients clients) {
  auto server = std::make_unique<GrpcServer>(handlers, monitor, calls);
  NNHAL_RETURN_IF_ERROR(server->Build(clients));
  return server;
}

}  // namespace nnhal::service
