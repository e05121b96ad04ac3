// TCP addresses, and the mutual TLS that protects them.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace nnhal {

// The same at both ends. The files are PEM.
struct TcpSecurity {
  std::string certificate_file;  // This end's own, followed by any intermediates.
  std::string key_file;
  std::string authority_file;  // Those who may sign the other end's certificate.

  // Without the files, TCP is refused unless this is set. Anyone on the path can then read and
  // change tensors, and anyone who can connect can use the daemon.
  bool allow_plain = false;
};

namespace proto {

struct HostAndPort {
  std::string host;  // An IPv6 address has no brackets.
  std::string port;
};
absl::StatusOr<HostAndPort> SplitAddress(std::string_view address);

// The contents of the three files. All are empty for plain TCP.
struct TlsMaterial {
  std::string certificate;
  std::string key;
  std::string authority;
};

// Reads and checks the files, since gRPC would only log what is wrong with them.
absl::StatusOr<TlsMaterial> LoadTlsMaterial(const TcpSecurity& security);

}  // namespace proto
}  // namespace nnhal
