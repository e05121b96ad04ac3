#include "service/relay/relay.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "hal/base/status.h"

namespace nnhal::service {
namespace {

absl::Status Closed(std::string_view by) { return absl::UnavailableError(Text(by, " closed it")); }

// False if the connection has ended.
bool Flush(std::string& queue, ByteStream& stream) {
  size_t sent = 0;
  while (sent < queue.size()) {
    const std::optional<size_t> moved = stream.Write(std::string_view(queue).substr(sent));
    if (!moved) return false;
    if (*moved == 0) break;
    sent += *moved;
  }
  queue.erase(0, sent);
  return true;
}

class Pump {
 public:
  Pump(ByteStream& client, CallGate& gate, ByteStream& server)
      : client_(client), gate_(gate), server_(server) {}

  absl::Status Run() {
    while (true) {
      NNHAL_RETURN_IF_ERROR(Exchange());
      if (!server_is_open_ && gate_.to_client().empty()) return Closed("gRPC");
      NNHAL_RETURN_IF_ERROR(AwaitAndRead());
    }
  }

 private:
  // Sending may make the gate ready for more of what has been read already.
  absl::Status Exchange() {
    while (true) {
      now_ = BootClock::now();
      NNHAL_ASSIGN_OR_RETURN(const size_t used, gate_.FromClient({input_.data(), unused_}, now_));
      unused_ -= used;
      if (used > 0) std::memmove(input_.data(), input_.data() + used, unused_);
      const bool was_full = gate_.ReadyAt(now_) == kNoDeadline;
      if (!Flush(gate_.to_server(), server_)) gate_.to_server().clear();  // Reading will tell.
      if (!Flush(gate_.to_client(), client_)) return Closed("the client");
      if (!was_full || gate_.ReadyAt(now_) == kNoDeadline) return absl::OkStatus();
    }
  }

  absl::Status AwaitAndRead() {
    const Deadline ready_at = gate_.ReadyAt(now_);
    const bool reads_client = ready_at <= now_;
    const bool reads_server = gate_.to_client().size() < CallGate::kMostQueuedBytes;
    const int of_client = POLLRDHUP | (reads_client ? client_.EventsToRead() : 0) |
                          (gate_.to_client().empty() ? 0 : client_.EventsToWrite());
    const int of_server = (reads_server ? POLLIN : 0) | (gate_.to_server().empty() ? 0 : POLLOUT);
    // A socket that has hung up is always ready, whatever is asked of it.
    std::array<pollfd, 2> watched = {{{client_.socket(), static_cast<int16_t>(of_client)},
                                      {server_is_open_ && of_server != 0 ? server_.socket() : -1,
                                       static_cast<int16_t>(of_server)}}};
    const bool is_buffered = reads_client && client_.has_buffered();
    const timespec pause = ToTimespec(TimeUntil(is_buffered ? now_ : ready_at));
    const bool has_limit = is_buffered || (!reads_client && ready_at != kNoDeadline);
    ppoll(watched.data(), watched.size(), has_limit ? &pause : nullptr, nullptr);

    // A gRPC client never closes just its own half.
    if ((watched[0].revents & (POLLRDHUP | POLLHUP | POLLERR)) != 0) return Closed("the client");
    if (is_buffered || (reads_client && (watched[0].revents & client_.EventsToRead()) != 0)) {
      const std::optional<size_t> got = client_.Read(std::span(input_).subspan(unused_));
      if (!got) return Closed("the client");
      unused_ += *got;
    }
    if (reads_server && (watched[1].revents & ~POLLOUT) != 0) {
      const std::optional<size_t> got = server_.Read(output_);
      server_is_open_ = got.has_value();
      gate_.FromServer({output_.data(), got.value_or(0)});
    }
    return absl::OkStatus();
  }

  ByteStream& client_;
  CallGate& gate_;
  ByteStream& server_;
  bool server_is_open_ = true;
  Deadline now_;

  // A gate that is ready leaves less than a frame here, so there is always room to read.
  std::array<char, 4 * http2::kLargestPayload> input_;
  size_t unused_ = 0;
  std::array<char, CallGate::kMostQueuedBytes> output_;
};

}  // namespace

absl::Status Relay(ByteStream& client, CallGate& gate, ByteStream& server) {
  return std::make_unique<Pump>(client, gate, server)->Run();
}

}  // namespace nnhal::service
