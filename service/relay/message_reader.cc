#include "service/relay/message_reader.h"

#include <utility>

#include "hal/base/byte_size.h"
#include "hal/base/status.h"
#include "hal/limits.h"
#include "service/relay/http2_frames.h"

namespace nnhal::service {
namespace {

// Returns whether `target` now has `size` bytes.
bool Fill(std::string& target, size_t size, std::string_view& source) {
  const std::string_view part = source.substr(0, size - target.size());
  target += part;
  source.remove_prefix(part.size());
  return target.size() == size;
}

}  // namespace

absl::StatusOr<size_t> MessageReader::Read(std::string_view bytes, OpenCall& call) {
  size_t begun = 0;
  while (Fill(prefix_, kPrefixBytes, bytes)) {
    if (!message_) {
      NNHAL_RETURN_IF_ERROR(Begin(call));
      begun += kPrefixBytes + length_;
    }
    if (!Fill(message_->bytes, length_, bytes)) break;
    call.Deliver(*std::exchange(message_, std::nullopt));
    prefix_.clear();
    has_delivered_ = true;
  }
  return begun;
}

absl::Status MessageReader::Begin(const OpenCall& call) {
  constexpr int64_t kBytesPerRecord = 128;
  // A few bytes could inflate to any size.
  if (prefix_[0] != 0) return Unsupported("the daemon takes no compressed request");
  const int64_t length = http2::ParseNumber(std::string_view(prefix_).substr(1));
  if (length > kMaxMessageBytes) {
    return OverLimit("a request of ", SizeText(length), " is larger than max, which is ",
                     SizeText(kMaxMessageBytes));
  }
  const bool is_covered = length <= OpenCall::kCoveredBytes && !call.has_unread();
  NNHAL_ASSIGN_OR_RETURN(
      Charge charge, call.peer().Take(Resource::kMemory, is_covered ? 0 : length + kBytesPerRecord),
      "the request");
  message_.emplace(std::move(charge)).bytes.reserve(length);
  length_ = length;
  return absl::OkStatus();
}

}  // namespace nnhal::service
