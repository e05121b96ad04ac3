// The daemon's end of mutual TLS. It is not left to gRPC, since the gate must see the frames.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "hal/base/deadline.h"
#include "proto/tcp.h"
#include "service/relay/byte_stream.h"

struct ssl_ctx_st;

namespace nnhal::service {

// Copies share one context. Thread-safe.
class TlsServer {
 public:
  struct Client {
    std::unique_ptr<ByteStream> stream;
    std::string name;  // Its certificate's common name, or failing that the first alternative name.
  };

  static absl::StatusOr<TlsServer> Create(const proto::TlsMaterial& material);

  // Shakes hands on a non-blocking socket, which outlives the result.
  absl::StatusOr<Client> Accept(int socket, Deadline deadline) const;

 private:
  explicit TlsServer(std::shared_ptr<ssl_ctx_st> context) : context_(std::move(context)) {}

  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace nnhal::service
