#include "service/rpc/rpc_server.h"

#include <grpc/grpc_security_constants.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include <cstdlib>
#include <functional>
#include <mutex>
#include <new>
#include <utility>

#include "absl/strings/str_replace.h"
#include "hal/base/status.h"
#include "hal/limits.h"
#include "nnhal/v1/device_service.grpc.pb.h"
#include "nnhal/v1/status_service.grpc.pb.h"
#include "proto/call_codec.h"
#include "proto/channel_settings.h"
#include "proto/grpc_version.h"
#include "service/calls/charged_parse.h"
#include "service/calls/handlers.h"
#include "service/monitoring/monitor.h"
#include "service/rpc/call_watcher.h"
#include "service/rpc/health_service.h"

namespace nnhal::service {
namespace {

using Bytes = grpc::ByteBuffer;
using Identify = std::function<absl::StatusOr<Peer>(const grpc::ServerContext&)>;

Deadline DeadlineOf(const grpc::ServerContext& context) {
  const auto deadline = context.deadline();
  if (deadline == std::chrono::system_clock::time_point::max()) return kNoDeadline;
  return DeadlineAfter(deadline - std::chrono::system_clock::now());
}

grpc::Status ToGrpc(const absl::Status& status, grpc::ServerContext& context) {
  if (status.ok()) return grpc::Status::OK;
  context.AddTrailingMetadata(proto::kErrorStatusKey,
                              std::to_string(static_cast<int32_t>(ErrorStatusOf(status))));
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message().substr(0, proto::kLongestErrorMessage))};
}

absl::StatusOr<Charge> Parse(const Bytes& bytes, const Caller& caller,
                             google::protobuf::Message& message) {
  grpc::Slice whole;
  if (!bytes.TrySingleSlice(&whole).ok() && !bytes.DumpToSingleSlice(&whole).ok()) {
    return InvalidArgument("the call has no request");
  }
  return ParseCharged({reinterpret_cast<const char*>(whole.begin()), whole.size()}, message,
                      (*caller.peer.account)[Resource::kMemory]);
}

// A client past its rate can still give things back, and see why it is refused.
bool IsRateLimited(CallType call) {
  return call.name() != "Release" && call.name() != "CloseLease" && call.name() != "GetStatus";
}

absl::StatusOr<Peer> IdentifyAdopted(const AdoptedConnections& adopted,
                                     const grpc::ServerContext& context) {
  const std::string name = context.peer();
  if (name.starts_with("unix:")) {
    return GeneralFailure("this release of gRPC does not say which connection a call came on");
  }
  std::optional<Peer> peer = adopted.Find(name);
  if (!peer) return absl::CancelledError("the connection is closed");
  return *std::move(peer);
}

// The common name, or failing that the first alternative name.
absl::StatusOr<std::string> CertificateName(const grpc::ServerContext& context) {
  const auto facts = context.auth_context();
  auto names = facts->FindPropertyValues(GRPC_X509_CN_PROPERTY_NAME);
  if (names.empty()) names = facts->GetPeerIdentity();
  if (names.empty()) return absl::UnauthenticatedError("the certificate has no name");
  return "certificate:" + std::string(names[0].data(), names[0].size());
}

// From "ipv4:10.0.0.1:4711" or "ipv6:%5B::1%5D:4711".
std::string AddressName(const grpc::ServerContext& context) {
  const std::string peer = context.peer();
  const size_t start = peer.find(':') + 1;
  return "address:" + absl::StrReplaceAll(peer.substr(start, peer.rfind(':') - start),
                                          {{"%5B", ""}, {"%5D", ""}, {"[", ""}, {"]", ""}});
}

std::shared_ptr<grpc::ServerCredentials> CredentialsFor(const proto::TlsMaterial& tls) {
  if (tls.certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(
      GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = tls.authority;
  options.pem_key_cert_pairs.push_back({tls.key, tls.certificate});
  return grpc::SslServerCredentials(options);
}

class GrpcServer final : public RpcServer, private grpc::Service {
 public:
  GrpcServer(const Handlers& handlers, Monitor& monitor, Identify identify)
      : handlers_(handlers), monitor_(monitor), identify_(std::move(identify)) {
    AddMethods();
  }

  // `tls` is null for Unix connections.
  absl::Status Build(const proto::TlsMaterial* tls) {
    static std::once_flag plugin_added;
    std::call_once(plugin_added, grpc::reflection::InitProtoReflectionServerBuilderPlugin);
    // Each call runs on the thread that received it. Past this many, gRPC refuses calls.
    grpc::ResourceQuota quota;
    quota.SetMaxThreads(kMaxConcurrentCalls);
    grpc::ServerBuilder builder;
    builder.SetResourceQuota(quota);
    builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
    for (const auto& [name, value] : proto::ChannelSettings(/*is_tcp=*/tls != nullptr)) {
      builder.AddChannelArgument(name, value);
    }
    if (tls != nullptr) {
      tcp_acceptor_ = builder.experimental().AddExternalConnectionAcceptor(
          grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
          CredentialsFor(*tls));
    }
    builder.RegisterService(this).RegisterService(&status_).RegisterService(&health_);
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) return GeneralFailure("gRPC's server does not start");
    return absl::OkStatus();
  }

  void Adopt(UniqueFd connection, int listener) override {
    if (tcp_acceptor_ == nullptr) {
      return grpc::AddInsecureChannelFromFd(server_.get(), connection.Release());
    }
    grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters parameters;
    parameters.listener_fd = listener;
    parameters.fd = connection.Release();
    tcp_acceptor_->HandleNewConnection(&parameters);
  }

  void Shutdown(std::chrono::system_clock::time_point end) override {
    health_.StopServing();
    server_->Shutdown(end);
  }

 private:
  struct StatusService final : v1::StatusService::Service {
    explicit StatusService(GrpcServer& server) : server(server) {}

    grpc::Status GetStatus(grpc::ServerContext* context, const v1::GetStatusRequest* /*request*/,
                           v1::GetStatusResponse* response) override {
      return server.Serve("GetStatus", *context, [&](const Caller& caller) {
        *response = server.monitor_.Report(caller.peer);
        return absl::OkStatus();
      });
    }

    GrpcServer& server;
  };

  // As the generated service registers them, except that requests arrive unparsed.
  void AddMethods() {
    using grpc::internal::RpcMethod;
#define NNHAL_ADD(Call, kind, ...)                                                 \
  AddMethod(new grpc::internal::RpcServiceMethod("/nnhal.v1.DeviceService/" #Call, \
                                                 RpcMethod::kind, new __VA_ARGS__));
#define NNHAL_ADD_UNARY(Call)                                                                   \
  NNHAL_ADD(Call, NORMAL_RPC,                                                                   \
            grpc::internal::RpcMethodHandler<GrpcServer, Bytes, v1::Call##Response, Bytes,      \
                                             google::protobuf::MessageLite>(                    \
                [](GrpcServer* self, auto* context, const Bytes* bytes, auto* response) {       \
                  return self->ServeUnary(#Call, &Handlers::Call, *context, *bytes, *response); \
                },                                                                              \
                this))
    NNHAL_UNARY_CALLS(NNHAL_ADD_UNARY)
    NNHAL_ADD(HoldLease, BIDI_STREAMING,
              grpc::internal::BidiStreamingHandler<GrpcServer, Bytes, v1::HoldLeaseResponse>(
                  &GrpcServer::HoldLease, this))
    NNHAL_ADD(WritePool, CLIENT_STREAMING,
              grpc::internal::ClientStreamingHandler<GrpcServer, Bytes, v1::WritePoolResponse>(
                  &GrpcServer::WritePool, this))
    NNHAL_ADD(ReadPool, SERVER_STREAMING,
              grpc::internal::ServerStreamingHandler<GrpcServer, Bytes, v1::ReadPoolResponse>(
                  &GrpcServer::ReadPool, this))
#undef NNHAL_ADD_UNARY
#undef NNHAL_ADD
  }

  template <typename Request, typename Response>
  grpc::Status ServeUnary(CallType call,
                          absl::Status (Handlers::*handler)(Caller&, const Request&, Response&)
                              const,
                          grpc::ServerContext& context, const Bytes& bytes, Response& response) {
    return Serve(call, context, [&](Caller& caller) -> absl::Status {
      Request request;
      NNHAL_ASSIGN_OR_RETURN(const Charge parsed, Parse(bytes, caller, request));
      const auto has_gone = [&] { return context.IsCancelled(); };
      const CallWatcher::Watch watch(watcher_, has_gone, caller.cancellation);
      return (handlers_.*handler)(caller, request, response);
    });
  }

  grpc::Status HoldLease(grpc::ServerContext* context,
                         grpc::ServerReaderWriter<v1::HoldLeaseResponse, Bytes>* stream) {
    return ServeStream("HoldLease", *context, [&](Caller& caller) -> absl::Status {
      Bytes bytes;
      v1::HoldLeaseRequest request;
      if (!stream->Read(&bytes)) return InvalidArgument("the stream names no lease");
      NNHAL_ASSIGN_OR_RETURN(const Charge parsed, Parse(bytes, caller, request));
      return handlers_.HoldLease(caller, request, [&] {
        if (stream->Write({})) stream->Read(&bytes);
      });
    });
  }

  grpc::Status WritePool(grpc::ServerContext* context, grpc::ServerReader<Bytes>* stream,
                         v1::WritePoolResponse* /*response*/) {
    return ServeStream("WritePool", *context, [&](Caller& caller) {
      absl::StatusOr<Charge> parsed = Charge();
      const absl::Status written = handlers_.WritePool(caller, [&](v1::WritePoolRequest& part) {
        Bytes bytes;
        parsed = Charge();
        if (!stream->Read(&bytes)) return false;
        parsed = Parse(bytes, caller, part);
        return parsed.ok();
      });
      return parsed.ok() ? written : parsed.status();
    });
  }

  grpc::Status ReadPool(grpc::ServerContext* context, const Bytes* bytes,
                        grpc::ServerWriter<v1::ReadPoolResponse>* stream) {
    return ServeStream("ReadPool", *context, [&](Caller& caller) -> absl::Status {
      v1::ReadPoolRequest request;
      NNHAL_ASSIGN_OR_RETURN(const Charge parsed, Parse(*bytes, caller, request));
      return handlers_.ReadPool(caller, request, [&](auto& part) { return stream->Write(part); });
    });
  }

  // A stream has its thread for as long as the client likes.
  grpc::Status ServeStream(CallType call, grpc::ServerContext& context,
                           absl::FunctionRef<absl::Status(Caller&)> handle) {
    return Serve(call, context, [&](Caller& caller) -> absl::Status {
      NNHAL_ASSIGN_OR_RETURN(const Charge thread, caller.peer.Take(Resource::kThreads));
      return handle(caller);
    });
  }

  grpc::Status Serve(CallType call, grpc::ServerContext& context,
                     absl::FunctionRef<absl::Status(Caller&)> handle) {
    absl::StatusOr<Peer> peer = identify_(context);
    if (!peer.ok()) return ToGrpc(peer.status(), context);
    // A descriptor's number is used again once its connection is closed, and so a late call could
    // be taken for the next client's. By then it is cancelled. Asking costs a poll, and only this
    // call needs it: the others only report, or name a lease, whose id is a secret.
    if (call.name() == "OpenLease" && context.IsCancelled()) return grpc::Status::CANCELLED;
    Caller caller = {*std::move(peer), DeadlineOf(context)};
    absl::Status status;
    try {
      if (IsRateLimited(call)) status = caller.peer.AdmitCall();
      if (status.ok()) status = handle(caller);
    } catch (const std::bad_alloc&) {
      status = absl::ResourceExhaustedError("the daemon is out of memory");
    }
    monitor_.NoteCall(call, caller.peer, status);
    return ToGrpc(status, context);
  }

  const Handlers& handlers_;
  Monitor& monitor_;
  const Identify identify_;
  CallWatcher watcher_;
  StatusService status_{*this};
  HealthService health_{v1::DeviceService::service_full_name(),
                        [this](const grpc::ServerContext& context) -> absl::StatusOr<Charge> {
                          NNHAL_ASSIGN_OR_RETURN(const Peer peer, identify_(context));
                          return peer.Take(Resource::kThreads);
                        }};
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> tcp_acceptor_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

void RpcServer::ConfigureGrpc() {
#if NNHAL_GRPC_HAS_EVENT_ENGINE
  // With this on, every adopted connection is named "unix:", where its descriptor must be known.
  const char* others = std::getenv("GRPC_EXPERIMENTS");
  const std::string all = Text(others != nullptr ? others : "", others != nullptr ? "," : "",
                               "-event_engine_for_all_other_endpoints");
  setenv("GRPC_EXPERIMENTS", all.c_str(), /*overwrite=*/1);
#endif
}

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::ForAdoption(
    const Handlers& handlers, Monitor& monitor, const AdoptedConnections& adopted) {
  auto server = std::make_unique<GrpcServer>(handlers, monitor, [&adopted](const auto& context) {
    return IdentifyAdopted(adopted, context);
  });
  NNHAL_RETURN_IF_ERROR(server->Build(nullptr));
  return server;
}

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::ForTcp(const Handlers& handlers,
                                                             Monitor& monitor, Accounts& accounts,
                                                             const std::string& address,
                                                             const TcpSecurity& security) {
  NNHAL_ASSIGN_OR_RETURN(const proto::TlsMaterial tls, proto::LoadTlsMaterial(security));
  const auto identify = [&accounts, address, is_plain = tls.certificate.empty()](
                            const grpc::ServerContext& context) -> absl::StatusOr<Peer> {
    NNHAL_ASSIGN_OR_RETURN(const std::string name,
                           is_plain ? AddressName(context) : CertificateName(context));
    return accounts.Identify(name, address);
  };
  auto server = std::make_unique<GrpcServer>(handlers, monitor, identify);
  NNHAL_RETURN_IF_ERROR(server->Build(&tls));
  return server;
}

}  // namespace nnhal::service
