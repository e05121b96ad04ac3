#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "service/relay/open_call.h"

namespace nnhal::service {

// Cuts the bytes of one call into gRPC's messages. Each starts with a flag and its length, so it is
// charged before there is any room for it.
class MessageReader {
 public:
  static constexpr size_t kPrefixBytes = 5;

  // Delivers the messages that `bytes` complete. Returns the length of those that they begin.
  absl::StatusOr<size_t> Read(std::string_view bytes, OpenCall& call);

  bool has_delivered() const { return has_delivered_; }
  bool is_within_a_message() const { return !prefix_.empty(); }

 private:
  absl::Status Begin(const OpenCall& call);

  std::string prefix_;
  size_t length_ = 0;
  std::optional<RawMessage> message_;  // Once the prefix is whole.
  bool has_delivered_ = false;
};

}  // namespace nnhal::service
