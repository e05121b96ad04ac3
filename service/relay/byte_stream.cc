#include "service/relay/byte_stream.h"

#include <sys/socket.h>

#include <cerrno>

namespace nnhal::service {
namespace {

std::optional<size_t> Moved(ssize_t result) {
  if (result > 0) return result;
  if (result < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
  return std::nullopt;
}

}  // namespace

std::optional<size_t> ByteStream::Read(std::span<char> room) {
  return Moved(recv(socket_, room.data(), room.size(), MSG_DONTWAIT));
}

std::optional<size_t> ByteStream::Write(std::string_view bytes) {
  return Moved(send(socket_, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL));
}

}  // namespace nnhal::service
