#include "proto/handover.h"

#include <endian.h>
#include <sys/socket.h>

#include <cstring>
#include <span>
#include <string>

#include "hal/base/byte_size.h"
#include "hal/base/status.h"

namespace nnhal::proto {
namespace {

constexpr uint32_t kMaxFrameBytes = 4096;

// A msghdr for some bytes and up to one descriptor.
struct Envelope {
  Envelope(const char* bytes, size_t size) : part{const_cast<char*>(bytes), size} {}
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;

  iovec part;
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr header = {
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof(control)};
};

absl::Status ConnectionLost() {
  return MakeStatus(ErrorStatus::kDeadObject, "the companion connection is closed");
}

absl::Status SendAll(int socket, std::string_view bytes, int fd) {
  while (!bytes.empty()) {
    Envelope envelope(bytes.data(), bytes.size());
    if (fd >= 0) {
      cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
      *rights = {
          .cmsg_len = CMSG_LEN(sizeof(fd)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
      std::memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
    } else {
      envelope.header.msg_controllen = 0;
    }
    const ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(socket, &envelope.header, MSG_NOSIGNAL));
    if (sent < 0 && errno == EBADF && fd >= 0)
      return InvalidArgument("descriptor ", fd, " is not open");
    if (sent < 0) return ConnectionLost();
    bytes.remove_prefix(sent);
    fd = -1;
  }
  return absl::OkStatus();
}

// The control buffer's padding leaves room for a second descriptor, which must not leak.
void TakeDescriptors(msghdr& header, UniqueFd& first) {
  for (cmsghdr* part = CMSG_FIRSTHDR(&header); part != nullptr; part = CMSG_NXTHDR(&header, part)) {
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
    for (size_t i = 0; CMSG_LEN((i + 1) * sizeof(int)) <= part->cmsg_len; ++i) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(part) + i * sizeof(fd), sizeof(fd));
      UniqueFd received(fd);
      if (!first.valid()) first = std::move(received);
    }
  }
}

absl::Status ReceiveAll(int socket, std::span<char> bytes, Attachment& attachment) {
  while (!bytes.empty()) {
    Envelope envelope(bytes.data(), bytes.size());
    const ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &envelope.header, MSG_CMSG_CLOEXEC));
    if (got <= 0) return ConnectionLost();
    TakeDescriptors(envelope.header, attachment.fd);
    if ((envelope.header.msg_flags & MSG_CTRUNC) != 0 && !attachment.fd.valid()) {
      attachment.status = SystemError("cannot receive a descriptor", EMFILE);
    }
    bytes = bytes.subspan(got);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SendGreeting(int socket) { return SendAll(socket, kHandoverGreeting, -1); }

absl::Status ReceiveGreeting(int socket) {
  std::string greeting(kHandoverGreeting.size(), 0);
  Attachment unwanted;
  NNHAL_RETURN_IF_ERROR(ReceiveAll(socket, greeting, unwanted));
  if (greeting == kHandoverGreeting) return absl::OkStatus();
  return InvalidArgument("unknown greeting ", Quoted(greeting));
}

absl::Status SendFrame(int socket, const google::protobuf::MessageLite& message, int fd) {
  const std::string body = message.SerializeAsString();
  const uint32_t length = htole32(static_cast<uint32_t>(body.size()));
  return SendAll(socket, std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + body,
                 fd);
}

absl::StatusOr<Attachment> ReceiveFrame(int socket, google::protobuf::MessageLite& message) {
  Attachment attachment;
  uint32_t length = 0;
  NNHAL_RETURN_IF_ERROR(
      ReceiveAll(socket, {reinterpret_cast<char*>(&length), sizeof(length)}, attachment));
  length = le32toh(length);
  if (length > kMaxFrameBytes) {
    return InvalidArgument("a frame of ", SizeText(length), " is above the limit of ",
                           SizeText(kMaxFrameBytes));
  }
  std::string body(length, 0);
  NNHAL_RETURN_IF_ERROR(ReceiveAll(socket, body, attachment));
  if (!message.ParseFromString(body)) return InvalidArgument("a frame does not parse");
  return attachment;
}

}  // namespace nnhal::proto
