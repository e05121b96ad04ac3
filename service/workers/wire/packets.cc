#include "service/workers/wire/packets.h"

#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "hal/base/status.h"

namespace nnhal::workers {
namespace {

struct Packet {
  Packet(const char* bytes, size_t size, bool has_descriptor)
      : part{const_cast<char*>(bytes), size},
        header{.msg_iov = &part,
               .msg_iovlen = 1,
               .msg_control = control,
               .msg_controllen = has_descriptor ? sizeof(control) : 0} {}
  Packet(const Packet&) = delete;
  Packet& operator=(const Packet&) = delete;

  iovec part;
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr header;
};

}  // namespace

absl::StatusOr<std::pair<UniqueFd, UniqueFd>> MakePacketSockets() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
    return SystemError("cannot make sockets for a worker");
  }
  return std::pair(UniqueFd(ends[0]), UniqueFd(ends[1]));
}

absl::Status SendPacket(int socket, std::string_view bytes, Blocking blocking, int fd) {
  Packet packet(bytes.data(), bytes.size(), fd >= 0);
  if (cmsghdr* const rights = CMSG_FIRSTHDR(&packet.header)) {
    *rights = {.cmsg_len = CMSG_LEN(sizeof(fd)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
  }
  const int flags = MSG_NOSIGNAL | (blocking == Blocking::kYes ? 0 : MSG_DONTWAIT);
  if (TEMP_FAILURE_RETRY(sendmsg(socket, &packet.header, flags)) >= 0) return absl::OkStatus();
  if (errno == EPIPE || errno == ECONNRESET) return absl::UnavailableError("the socket is closed");
  if (errno == EAGAIN) return absl::ResourceExhaustedError("the socket is full");
  return SystemError("cannot send a message");
}

std::string ReceivePacket(int socket, UniqueFd* fd) {
  const ssize_t size = TEMP_FAILURE_RETRY(recv(socket, nullptr, 0, MSG_PEEK | MSG_TRUNC));
  if (size <= 0) return {};
  std::string bytes(size, 0);
  Packet packet(bytes.data(), bytes.size(), fd != nullptr);
  if (TEMP_FAILURE_RETRY(recvmsg(socket, &packet.header, MSG_CMSG_CLOEXEC)) != size) return {};
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&packet.header); fd != nullptr && rights != nullptr) {
    int received = -1;
    std::memcpy(&received, CMSG_DATA(rights), sizeof(received));
    *fd = UniqueFd(received);
  }
  return bytes;
}

}  // namespace nnhal::workers
