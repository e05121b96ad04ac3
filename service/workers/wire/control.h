// The socket that a worker is started with. It lasts for the worker's life, and carries all that
// is not a call: the worker ends when the daemon closes it, and the daemon learns so of a crash.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "hal/backend.h"
#include "service/monitoring/log.h"
#include "service/workers/wire/encoding.h"
#include "service/workers/wire/packets.h"

namespace nnhal::workers {

// The first argument of a worker's command line, and where it finds the socket.
inline constexpr char kWorkerFlag[] = "--worker";
inline constexpr int kControlSocket = 3;

// The exit status of a worker whose backend says WasLost.
inline constexpr int kDeviceLostStatus = 75;

// The daemon's first message.
struct Confinement {
  // Files that it may not read, write or replace, nor any whose names start like theirs.
  std::vector<std::string> secrets;

  std::string own_folder;                  // One that it can always write in, if given.
  std::vector<std::string> allowed_calls;  // Of those that are otherwise forbidden.
};

namespace control {

struct OpenLane {};  // It comes with the lane's socket.
struct Pulse {};     // The worker sends each back.
using ToWorker = std::variant<OpenLane, Pulse>;

// Once, when the backends have been made or cannot be.
struct Hello {
  absl::Status status;
  std::vector<BackendInfo> devices;
};
struct LogLine {
  service::LogLevel level = service::LogLevel::kInfo;
  std::string text;
};
using ToDaemon = std::variant<Hello, LogLine, Pulse>;

template <typename Message>
absl::Status Send(int socket, const Message& message, Blocking blocking, int fd = -1) {
  std::string bytes;
  Writer(bytes).Put(message);
  return SendPacket(socket, bytes, blocking, fd);
}

// Nothing if the other end has closed, or sent something else.
template <typename Message>
std::optional<Message> Receive(int socket, Sender sender, UniqueFd* fd = nullptr) {
  const std::string bytes = ReceivePacket(socket, fd);
  Reader in(bytes, sender);
  auto message = in.Take<Message>();
  if (!in.is_done()) return std::nullopt;
  return message;
}

}  // namespace control
}  // namespace nnhal::workers
