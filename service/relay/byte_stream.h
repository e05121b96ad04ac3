#pragma once

#include <poll.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

namespace nnhal::service {

// Carries bytes over a socket that it does not own, and never waits. Used by one thread.
class ByteStream {
 public:
  explicit ByteStream(int socket) : socket_(socket) {}
  ByteStream(const ByteStream&) = delete;
  ByteStream& operator=(const ByteStream&) = delete;
  virtual ~ByteStream() = default;

  int socket() const { return socket_; }

  // Each returns how many bytes it moved, which is 0 if it would have to wait, or nothing if the
  // connection has ended. Neither takes an empty range.
  virtual std::optional<size_t> Read(std::span<char> room);
  virtual std::optional<size_t> Write(std::string_view bytes);

  // The events of poll after which it is worth trying again.
  virtual int EventsToRead() const { return POLLIN; }
  virtual int EventsToWrite() const { return POLLOUT; }

  // Whether it holds bytes that poll cannot know of.
  virtual bool has_buffered() const { return false; }

 private:
  const int socket_;
};

}  // namespace nnhal::service
