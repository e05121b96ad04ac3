#include "client/connection.h"

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/support/channel_arguments.h>
#include <sys/socket.h>

#include <chrono>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "client/private_daemon.h"
#include "hal/status.h"
#include "nnhal/v1/device_service.grpc.pb.h"
#include "proto/call_codec.h"
#include "proto/handover.h"
#include "proto/model_codec.h"
#include "proto/unix_socket.h"

namespace nnhal {
namespace {

using Stub = v1::DeviceService::Stub;

// For calls that involve no computing. Something that accepts a connection may never answer.
constexpr std::chrono::seconds kPatience{20};

absl::Status FromGrpc(const grpc::Status& status, const grpc::ClientContext& context) {
  const auto& metadata = context.GetServerTrailingMetadata();
  if (const auto entry = metadata.find(proto::kErrorStatusKey); entry != metadata.end()) {
    int32_t code = 0;
    const bool is_number = absl::SimpleAtoi({entry->second.data(), entry->second.size()}, &code);
    // A general failure keeps its more telling gRPC code.
    if (is_number && code > 0 && static_cast<ErrorStatus>(code) != ErrorStatus::kGeneralFailure) {
      return MakeStatus(static_cast<ErrorStatus>(code), status.error_message());
    }
  } else if (status.error_code() == grpc::StatusCode::UNAVAILABLE) {
    return MakeStatus(ErrorStatus::kDeadObject, "the connection to the daemon is lost");
  }
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

// Releases a pool's handle when the pool goes, if the connection is still there.
class RemotePool {
 public:
  RemotePool(std::weak_ptr<Connection> connection, Connection::Handle handle)
      : connection_(std::move(connection)), handle_(handle) {}
  RemotePool(const RemotePool&) = delete;
  RemotePool& operator=(const RemotePool&) = delete;
  ~RemotePool() {
    if (const auto connection = connection_.lock()) connection->Release(handle_).IgnoreError();
  }

  Connection::Handle handle() const { return handle_; }

 private:
  const std::weak_ptr<Connection> connection_;
  const Connection::Handle handle_;
};

class GrpcConnection final : public Connection,
                             public std::enable_shared_from_this<GrpcConnection> {
 public:
  static absl::StatusOr<std::shared_ptr<Connection>> Start(UniqueFd rpc, UniqueFd companion,
                                                           std::unique_ptr<PrivateDaemon> daemon) {
    auto connection = std::make_shared<GrpcConnection>(std::move(companion), std::move(daemon));
    NNHAL_RETURN_IF_ERROR(connection->OpenLease(std::move(rpc)));
    return connection;
  }

  GrpcConnection(UniqueFd companion, std::unique_ptr<PrivateDaemon> daemon)
      : daemon_(std::move(daemon)), companion_(std::move(companion)) {}

  ~GrpcConnection() override {
    if (InForkedChild()) {
      // The channel and the daemon are the parent's, and must be left alone.
      std::ignore = stub_.release();
      std::ignore = daemon_.release();
      return;
    }
    shutdown(companion_.get(), SHUT_RDWR);  // Closing is not enough if a child holds a copy.
  }

  const std::vector<DeviceInfo>& devices() const override { return devices_; }

  absl::StatusOr<std::vector<OperationSupport>> GetSupportedOperations(
      const std::string& device, const Model& model) override {
    v1::GetSupportedOperationsRequest request;
    NNHAL_RETURN_IF_ERROR(EncodeModelCall(device, model, request));
    NNHAL_ASSIGN_OR_RETURN(const auto response, Call(&Stub::GetSupportedOperations, request));
    if (response.operations_size() != std::ssize(model.main.operations)) {
      return GeneralFailure("the daemon judged ", response.operations_size(), " of ",
                            Counted(std::ssize(model.main.operations), "operation"));
    }
    std::vector<OperationSupport> verdicts;
    for (const auto& verdict : response.operations()) {
      verdicts.push_back({verdict.supported(), verdict.reason()});
    }
    return verdicts;
  }

  absl::StatusOr<Handle> PrepareModel(const std::string& device, const Model& model,
                                      const PrepareOptions& options) override {
    v1::PrepareModelRequest request;
    NNHAL_RETURN_IF_ERROR(EncodeModelCall(device, model, request));
    proto::Encode(options, request);
    NNHAL_ASSIGN_OR_RETURN(const auto response, Call(&Stub::PrepareModel, request));
    return response.model();
  }

  absl::StatusOr<ExecutionResult> Execute(Handle model, const Request& request,
                                          const ExecuteOptions& options) override {
    v1::ExecuteRequest message;
    message.set_lease(lease_);
    message.set_model(model);
    proto::Encode(options, message);
    NNHAL_RETURN_IF_ERROR(proto::Encode(request, PoolHandles(), *message.mutable_request()));
    NNHAL_ASSIGN_OR_RETURN(const auto response, Call(&Stub::Execute, message));
    return proto::Decode(response, request);
  }

  absl::StatusOr<Handle> HandOver(int fd, int64_t offset, int64_t size, int protection) override {
    v1::HandoverRequest request;
    request.mutable_add_pool()->set_offset(offset);
    request.mutable_add_pool()->set_size(size);
    request.mutable_add_pool()->set_protection(protection);
    return Exchange(request, fd);
  }

  absl::Status Release(Handle handle) override {
    v1::ReleaseRequest request;
    request.set_lease(lease_);
    request.set_handle(handle);
    return Call(&Stub::Release, request, kPatience).status();
  }

 private:
  bool InForkedChild() const { return getpid() != owner_; }

  absl::Status CheckNotForked() const {
    if (!InForkedChild()) return absl::OkStatus();
    return absl::FailedPreconditionError("a forked child cannot use its parent's connection");
  }

  absl::Status OpenLease(UniqueFd rpc) {
    NNHAL_RETURN_IF_ERROR(proto::MakeNonBlocking(rpc.get()));
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(-1);
    // As in the daemon: no bandwidth probes, and a window that needs none.
    arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 4 << 20);
    stub_ = v1::DeviceService::NewStub(
        grpc::CreateCustomInsecureChannelFromFd("localhost", rpc.Release(), arguments));

    NNHAL_ASSIGN_OR_RETURN(const auto capabilities,
                           Call(&Stub::GetCapabilities, v1::GetCapabilitiesRequest(), kPatience));
    for (const v1::DeviceInfo& device : capabilities.devices()) {
      devices_.push_back(proto::Decode(device));
    }
    NNHAL_ASSIGN_OR_RETURN(const auto opened,
                           Call(&Stub::OpenLease, v1::OpenLeaseRequest(), kPatience));
    lease_ = opened.lease();
    v1::HandoverRequest hold;
    hold.set_hold_lease(lease_);
    NNHAL_RETURN_IF_ERROR(proto::SendGreeting(companion_.get()));
    return Exchange(hold, -1).status();
  }

  template <typename Message, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Message&,
                                                             Response*),
                                const Message& request,
                                std::optional<std::chrono::seconds> patience = std::nullopt) {
    NNHAL_RETURN_IF_ERROR(CheckNotForked());
    grpc::ClientContext context;
    if (patience) context.set_deadline(std::chrono::system_clock::now() + *patience);
    Response response;
    const grpc::Status status = (*stub_.*method)(&context, request, &response);
    if (!status.ok()) return FromGrpc(status, context);
    return response;
  }

  absl::StatusOr<Handle> Exchange(const v1::HandoverRequest& request, int fd) {
    NNHAL_RETURN_IF_ERROR(CheckNotForked());
    const std::scoped_lock lock(companion_mutex_);
    NNHAL_RETURN_IF_ERROR(proto::SendFrame(companion_.get(), request, fd));
    v1::HandoverReply reply;
    NNHAL_RETURN_IF_ERROR(proto::ReceiveFrame(companion_.get(), reply).status());
    if (reply.error_status() == 0) return reply.handle();
    return MakeStatus(static_cast<ErrorStatus>(reply.error_status()), reply.error_message());
  }

  absl::StatusOr<Handle> HandleOf(const Memory& pool) {
    const auto hand_over = [&]() -> absl::StatusOr<std::unique_ptr<RemotePool>> {
      NNHAL_ASSIGN_OR_RETURN(const Handle handle, HandOver(pool.fd(), pool.file_offset(),
                                                           pool.size(), pool.protection()));
      return std::make_unique<RemotePool>(weak_from_this(), handle);
    };
    NNHAL_ASSIGN_OR_RETURN(const RemotePool* remote, pool.Attach<RemotePool>(pool_key_, hand_over));
    return remote->handle();
  }

  proto::PoolToHandle PoolHandles() {
    return [this](const Memory& pool) { return HandleOf(pool); };
  }

  template <typename Message>
  absl::Status EncodeModelCall(const std::string& device, const Model& model, Message& request) {
    request.set_lease(lease_);
    request.set_device(device);
    return proto::Encode(model, PoolHandles(), *request.mutable_model());
  }

  std::unique_ptr<PrivateDaemon> daemon_;  // First, since it waits for the sockets to close.
  const pid_t owner_ = getpid();
  const uint64_t pool_key_ = Memory::NewAttachmentKey();
  const UniqueFd companion_;
  std::mutex companion_mutex_;
  std::unique_ptr<Stub> stub_;
  std::string lease_;
  std::vector<DeviceInfo> devices_;
};

absl::StatusOr<std::shared_ptr<Connection>> OpenSockets(const std::string& address) {
  NNHAL_ASSIGN_OR_RETURN(const auto path, proto::SocketPathOf(address));
  NNHAL_ASSIGN_OR_RETURN(UniqueFd rpc, proto::ConnectTo(path));
  NNHAL_ASSIGN_OR_RETURN(UniqueFd companion, proto::ConnectTo(path));
  return GrpcConnection::Start(std::move(rpc), std::move(companion), nullptr);
}

}  // namespace

absl::StatusOr<std::shared_ptr<Connection>> Connection::Open(const std::string& address) {
  absl::StatusOr<std::shared_ptr<Connection>> connection = OpenSockets(address);
  if (connection.ok() || absl::IsInvalidArgument(connection.status())) return connection;
  return absl::UnavailableError(
      Text("cannot reach the daemon at ", Quoted(address), ": ", connection.status().message()));
}

absl::StatusOr<std::shared_ptr<Connection>> Connection::OpenPrivate(int threads) {
  NNHAL_ASSIGN_OR_RETURN(PrivateDaemon::Started started, PrivateDaemon::Start(threads));
  NNHAL_ASSIGN_OR_RETURN(auto connection,
                         GrpcConnection::Start(std::move(started.rpc), std::move(started.companion),
                                               std::move(started.daemon)),
                         "the private daemon did not start");
  return connection;
}

}  // namespace nnhal
