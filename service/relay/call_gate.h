// Stands between one client and gRPC, and charges each call and each request before it takes any
// memory. gRPC by itself would hold whatever a client sends, and say whose it is only afterwards.
//
// Most frames of HTTP/2 pass through as they are. The gate makes these changes:
//
//   - It charges a new stream, and adds a token to its metadata by which the handler finds the
//     OpenCall. If a charge fails, the gate answers the call itself, and cancels it in gRPC.
//   - It keeps the requests, and so also gives the client its windows. gRPC gets one empty request
//     for each call, on which it starts the handler.
//   - It answers the client's pings, and sends gRPC one of its own after each cancellation. Once
//     that comes back, gRPC holds nothing more of the call, and its charges end.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "service/relay/http2_frames.h"
#include "service/relay/message_reader.h"
#include "service/relay/open_call.h"

namespace nnhal::service {

// It does no input or output, and never waits. Used by one thread.
class CallGate {
 public:
  // Of each stream, which gRPC must be set to announce.
  static constexpr int kWindowBytes = 4 << 20;

  // No more is read from either side while the other has this much left to take.
  static constexpr size_t kMostQueuedBytes = 32 << 10;

  // `peer` and `calls` outlive it. The connection's own charge covers one call at a time, for when
  // the account has room for none: it may be the one that gives something back.
  CallGate(const Peer& peer, OpenCalls& calls) : peer_(peer), calls_(calls) {}
  CallGate(const CallGate&) = delete;
  CallGate& operator=(const CallGate&) = delete;
  ~CallGate();  // Cancels the calls.

  // Handles frames for as long as it is ready, and returns how many bytes they had. An error means
  // that the client does not speak HTTP/2, and the connection must end.
  absl::StatusOr<size_t> FromClient(std::string_view bytes, Deadline now);
  void FromServer(std::string_view bytes);

  // When it is worth calling FromClient again. It is kNoDeadline if gRPC or the client must first
  // take what is queued for it, or answer.
  Deadline ReadyAt(Deadline now) const;

  // The caller removes from these what it has sent.
  std::string& to_client() { return to_client_; }
  std::string& to_server() { return to_server_; }

 private:
  struct Stream {
    std::shared_ptr<OpenCall> call;
    std::string token;
    MessageReader reader;
    size_t owed_window = 0;
    bool has_started = false;   // gRPC has had its empty request.
    bool has_ended = false;     // The client has sent its last.
    bool has_answered = false;  // The client has had the headers of the answer.
  };
  using Streams = std::map<uint32_t, Stream>;

  struct Backlog {
    uint32_t stream = 0;
    Deadline since;
  };

  absl::Status Handle(const http2::Header& header, std::string_view payload);
  absl::Status HandleHeaders(const http2::Header& header, std::string_view payload);
  absl::Status HandleData(const http2::Header& header, std::string_view payload);
  void Open(uint32_t id, bool has_ended);
  absl::Status Admit(Stream& stream);
  absl::Status Receive(uint32_t id, Stream& stream, std::string_view bytes, bool has_ended);
  void CheckBacklog();

  void BeginServerFrame();
  void EndServerFrame();

  void Refuse(Streams::iterator stream, const absl::Status& reason);
  void Cancel(Streams::iterator stream);
  void Close(Streams::iterator stream);
  void NoteWaste() { resume_at_ = peer_.account->waste.Book(now_); }
  void NoteControlFrame();
  void EarnControlFrames(size_t bytes);
  void SendToClient(std::string_view frame);

  const Peer& peer_;
  OpenCalls& calls_;
  const Quota spare_call_{"", 1};
  Streams streams_;
  std::deque<std::shared_ptr<OpenCall>> cancelled_;  // One for each ping. Null if it was refused.
  std::optional<Backlog> backlog_;
  Deadline now_;  // As of the latest FromClient.
  Deadline resume_at_;
  size_t free_control_frames_ = 0;
  std::string to_client_;
  std::string to_server_;

  // Of what the client sends.
  bool has_preface_ = false;
  uint32_t last_stream_ = 0;
  std::optional<http2::Header> opening_;  // While its header block goes on.
  std::string header_frames_;
  size_t owed_window_ = 16 << 20;  // The connection's starts small.

  // Of what gRPC sends, whose frames are passed on in parts. The gate's own go between them.
  std::string server_header_;
  http2::Header server_frame_;
  size_t server_bytes_left_ = 0;
  bool drops_server_frame_ = false;
  bool may_insert_ = false;  // Not before gRPC's settings, nor within a frame or a header block.
  std::string own_frames_;
};

}  // namespace nnhal::service
