// The peer of a run by gRPC: prints the median time, in microseconds, of a call with empty messages
// to a server in another process that does nothing. Both ends are set up as nnhal's are.
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/server_posix.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <iostream>

#include "absl/synchronization/mutex.h"
#include "nnhal/v1/device_service.grpc.pb.h"
#include "proto/channel_settings.h"

namespace nnhal {
namespace {

constexpr int kCalls = 5000;

class EmptyService final : public v1::DeviceService::Service {
  grpc::Status Release(grpc::ServerContext* /*context*/, const v1::ReleaseRequest* /*request*/,
                       v1::ReleaseResponse* /*response*/) override {
    return grpc::Status::OK;
  }
};

void Serve(int socket) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  EmptyService service;
  grpc::ServerBuilder builder;
  for (const auto& [name, value] : proto::ChannelSettings(/*is_tcp=*/false)) {
    builder.AddChannelArgument(name, value);
  }
  const auto server = builder.RegisterService(&service).BuildAndStart();
  grpc::AddInsecureChannelFromFd(server.get(), socket);
  server->Wait();
}

// Below 0 if a call fails.
double MedianCall(int socket) {
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : proto::ChannelSettings(/*is_tcp=*/false))
    arguments.SetInt(name, value);
  v1::DeviceService::Stub stub(
      grpc::CreateCustomInsecureChannelFromFd("localhost", socket, arguments));
  std::vector<double> times(kCalls);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    {
      grpc::ClientContext context;
      v1::ReleaseResponse response;
      if (!stub.Release(&context, {}, &response).ok()) return -1;
    }
    time =
        std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[kCalls / 2];
}

}  // namespace
}  // namespace nnhal

int main() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) != 0) return 1;
  const pid_t server = fork();
  if (server < 0) return 1;
  if (server == 0) {
    nnhal::Serve(ends[1]);
    return 1;
  }
  const double median = nnhal::MedianCall(ends[0]);
  kill(server, SIGKILL);
  waitpid(server, nullptr, 0);
  std::cout << median << '\n';
  return median < 0 ? 1 : 0;
}
