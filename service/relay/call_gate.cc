#include "service/relay/call_gate.h"

#include <algorithm>
#include <utility>

#include "hal/base/status.h"
#include "proto/call_codec.h"
#include "service/monitoring/log.h"

namespace nnhal::service {
namespace {

using http2::Frame;
using http2::Header;
using http2::Type;

// Cancellations that gRPC has yet to catch up with. A refused call has no charge to bound them.
constexpr size_t kMostCancelled = 16;

// A handler that takes no request for this long is stuck on its replies, or wants no more.
constexpr std::chrono::seconds kLongestBacklog{10};

// Less window than this is not worth a frame.
constexpr size_t kLeastStreamUpdate = 32 << 10;
constexpr size_t kLeastConnectionUpdate = 1 << 20;

absl::Status Malformed(std::string_view what) {
  return InvalidArgument("the client broke the rules of HTTP/2: ", what);
}

std::string PercentEncoded(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string encoded;
  for (const char letter : text) {
    const auto byte = static_cast<uint8_t>(letter);
    encoded += byte >= ' ' && byte <= '~' && byte != '%'
                   ? std::string{letter}
                   : std::string{'%', kDigits[byte / 16], kDigits[byte % 16]};
  }
  return encoded;
}

// As gRPC ends a call that has failed.
std::string Trailers(const absl::Status& status, bool has_answered) {
  using http2::Field;
  const std::string message(status.message().substr(0, proto::kLongestErrorMessage));
  return (has_answered ? "" : Field(":status", "200") + Field("content-type", "application/grpc")) +
         Field("grpc-status", Text(static_cast<int>(status.code()))) +
         Field("grpc-message", PercentEncoded(message)) +
         Field(proto::kErrorStatusKey, Text(static_cast<int>(ErrorStatusOf(status))));
}

std::string Reset(uint32_t stream, uint32_t error) {
  return Frame(Type::kReset, 0, stream, http2::Number(error));
}

std::string WindowUpdate(uint32_t stream, size_t& owed) {
  return Frame(Type::kWindowUpdate, 0, stream, http2::Number(std::exchange(owed, 0)));
}

void LogRefusal(const Peer& peer, const absl::Status& reason) {
  static OnceASecond notices;
  LogLine(notices.IsDue() ? LogLevel::kInfo : LogLevel::kDebug, "call refused",
          {{"peer", peer.name}, {"pid", peer.pid}, {"error", std::string(reason.message())}});
}

}  // namespace

CallGate::~CallGate() {
  while (!streams_.empty()) Close(streams_.begin());
}

Deadline CallGate::ReadyAt(Deadline now) const {
  // Replies fill the client's queue to the brim by themselves, and must not keep out its requests.
  if (to_server_.size() >= kMostQueuedBytes || cancelled_.size() >= kMostCancelled ||
      to_client_.size() + own_frames_.size() >= 3 * kMostQueuedBytes) {
    return kNoDeadline;
  }
  if (!backlog_) return resume_at_;
  // A handler is mostly just a moment behind.
  return now + std::chrono::microseconds(100) + (now - backlog_->since) / 4;
}

absl::StatusOr<size_t> CallGate::FromClient(std::string_view bytes, Deadline now) {
  now_ = now;
  std::string_view rest = bytes;
  if (!has_preface_) {
    if (!http2::kPreface.starts_with(rest.substr(0, http2::kPreface.size()))) {
      return Malformed("it sent no preface");
    }
    if (rest.size() < http2::kPreface.size()) return 0;
    rest.remove_prefix(http2::kPreface.size());
    to_server_ += http2::kPreface;
    has_preface_ = true;
  }
  CheckBacklog();
  while (rest.size() >= http2::kHeaderBytes && ReadyAt(now) <= now) {
    const Header header = http2::ParseHeader(rest);
    if (header.length > http2::kLargestPayload) return Malformed("a frame is too large");
    if (rest.size() < http2::kHeaderBytes + header.length) break;
    NNHAL_RETURN_IF_ERROR(Handle(header, rest.substr(http2::kHeaderBytes, header.length)));
    rest.remove_prefix(http2::kHeaderBytes + header.length);
  }
  if (owed_window_ >= kLeastConnectionUpdate) SendToClient(WindowUpdate(0, owed_window_));
  return bytes.size() - rest.size();
}

absl::Status CallGate::Handle(const Header& header, std::string_view payload) {
  if (opening_.has_value() != (header.type == Type::kContinuation)) {
    return Malformed("a header block is out of order");
  }
  switch (header.type) {
    case Type::kHeaders:
    case Type::kContinuation:
      return HandleHeaders(header, payload);
    case Type::kData:
      return HandleData(header, payload);
    case Type::kReset:
      if (const auto stream = streams_.find(header.stream); stream != streams_.end()) {
        Cancel(stream);
      } else {
        NoteControlFrame();
      }
      return absl::OkStatus();
    case Type::kPing:
      NoteControlFrame();
      if (header.Has(http2::kAck)) break;
      SendToClient(Frame(Type::kPing, http2::kAck, 0, payload));
      return absl::OkStatus();
    case Type::kSettings:
    case Type::kGoAway:
      NoteWaste();
      break;
    case Type::kWindowUpdate:
      NoteControlFrame();
      break;
    default:  // Priorities and extensions mean nothing to gRPC.
      NoteWaste();
      return absl::OkStatus();
  }
  to_server_ += Frame(header.type, header.flags, header.stream, payload);
  return absl::OkStatus();
}

absl::Status CallGate::HandleHeaders(const Header& header, std::string_view payload) {
  if (!opening_) {
    // A gRPC client sends no trailers.
    if (header.stream <= last_stream_ || header.stream % 2 == 0) {
      return Malformed("a stream's number is not new");
    }
    last_stream_ = header.stream;
    opening_ = header;
  }
  if (header.stream != opening_->stream) return Malformed("a header block is out of order");
  if (header_frames_.size() + payload.size() > http2::kLargestPayload) {
    return Malformed("a call has too much metadata");
  }
  // The gate ends both the block and the stream by frames of its own.
  const auto flags = static_cast<uint8_t>(header.flags & ~(http2::kEndHeaders | http2::kEndStream));
  header_frames_ += Frame(header.type, flags, header.stream, payload);
  if (header.Has(http2::kEndHeaders)) {
    Open(header.stream, std::exchange(opening_, std::nullopt)->Has(http2::kEndStream));
  }
  return absl::OkStatus();
}

// gRPC must decode even the headers of a call that is refused, since they may change its table.
void CallGate::Open(uint32_t id, bool has_ended) {
  EarnControlFrames(0);
  const auto stream = streams_.try_emplace(id).first;
  absl::Status status = Admit(stream->second);
  to_server_ += std::exchange(header_frames_, {});
  to_server_ += Frame(Type::kContinuation, http2::kEndHeaders, id,
                      http2::Field(OpenCalls::kTokenKey, stream->second.token));
  if (status.ok()) status = Receive(id, stream->second, {}, has_ended);
  if (!status.ok()) Refuse(stream, status);
}

absl::Status CallGate::Admit(Stream& stream) {
  absl::StatusOr<Charge> thread = peer_.TakeThread();
  if (!thread.ok()) {
    absl::StatusOr<Charge> spare = spare_call_.Take();
    if (!spare.ok()) return thread.status();
    thread = std::move(spare);
  }
  stream.call = std::make_shared<OpenCall>(peer_, *std::move(thread));
  NNHAL_ASSIGN_OR_RETURN(stream.token, calls_.Add(stream.call));
  return absl::OkStatus();
}

absl::Status CallGate::HandleData(const Header& header, std::string_view payload) {
  owed_window_ += header.length;
  if (header.Has(http2::kPadded)) {
    if (payload.empty() || static_cast<uint8_t>(payload[0]) >= payload.size()) {
      return Malformed("a frame has too much padding");
    }
    payload = payload.substr(1, payload.size() - 1 - static_cast<uint8_t>(payload[0]));
  }
  const auto found = streams_.find(header.stream);
  if (found == streams_.end() || payload.empty()) NoteControlFrame();
  if (found == streams_.end()) return absl::OkStatus();  // It was on its way when the call ended.
  Stream& stream = found->second;
  if (stream.has_ended) return Malformed("a stream goes on after its end");
  stream.owed_window += header.length - payload.size();
  const absl::Status status =
      Receive(header.stream, stream, payload, header.Has(http2::kEndStream));
  if (!status.ok()) {
    Refuse(found, status);
  } else if (stream.call->is_backlogged()) {
    backlog_ = {header.stream, now_};
  }
  return absl::OkStatus();
}

absl::Status CallGate::Receive(uint32_t id, Stream& stream, std::string_view bytes,
                               bool has_ended) {
  NNHAL_ASSIGN_OR_RETURN(const size_t begun, stream.reader.Read(bytes, *stream.call));
  stream.owed_window += begun;  // A request that is paid for may come as fast as it can.
  stream.has_ended = has_ended;
  if (has_ended) {
    if (stream.reader.is_within_a_message()) return InvalidArgument("the request is cut short");
    stream.call->EndRequests();
  } else if (stream.owed_window >= kLeastStreamUpdate) {
    SendToClient(WindowUpdate(id, stream.owed_window));
  }
  if ((has_ended || stream.reader.has_delivered()) && !std::exchange(stream.has_started, true)) {
    to_server_ +=
        Frame(Type::kData, http2::kEndStream, id, std::string(MessageReader::kPrefixBytes, 0));
  }
  return absl::OkStatus();
}

void CallGate::CheckBacklog() {
  if (!backlog_) return;
  const auto stream = streams_.find(backlog_->stream);
  if (stream != streams_.end() && stream->second.call->is_backlogged()) {
    if (now_ - backlog_->since < kLongestBacklog) return;
    Refuse(stream, absl::ResourceExhaustedError("the call has too many requests waiting"));
  }
  backlog_.reset();
}

void CallGate::FromServer(std::string_view bytes) {
  while (!bytes.empty()) {
    if (server_header_.size() < http2::kHeaderBytes) {
      const std::string_view part = bytes.substr(0, http2::kHeaderBytes - server_header_.size());
      server_header_ += part;
      bytes.remove_prefix(part.size());
      if (server_header_.size() < http2::kHeaderBytes) return;
      BeginServerFrame();
    }
    const std::string_view part = bytes.substr(0, server_bytes_left_);
    if (!drops_server_frame_) to_client_ += part;
    bytes.remove_prefix(part.size());
    server_bytes_left_ -= part.size();
    if (server_bytes_left_ == 0) EndServerFrame();
  }
}

void CallGate::BeginServerFrame() {
  server_frame_ = http2::ParseHeader(server_header_);
  const auto [length, type, flags, id] = server_frame_;
  const auto stream = streams_.find(id);
  const bool is_pong = type == Type::kPing && server_frame_.Has(http2::kAck);
  if (is_pong && !cancelled_.empty()) cancelled_.pop_front();
  // The client must get even late headers, since they may change its table.
  drops_server_frame_ =
      is_pong || type == Type::kWindowUpdate || (type == Type::kReset && stream == streams_.end());
  if (!drops_server_frame_) to_client_ += server_header_;
  if (type == Type::kData) EarnControlFrames(length);
  server_bytes_left_ = length;
  may_insert_ = false;
  if (stream == streams_.end()) return;
  if (type == Type::kHeaders) stream->second.has_answered = true;
  if (type == Type::kReset || (type == Type::kHeaders && server_frame_.Has(http2::kEndStream))) {
    // gRPC believes that the client has sent its last, and so would not tell it to stop.
    if (type != Type::kReset && !stream->second.has_ended) SendToClient(Reset(id, http2::kNoError));
    Close(stream);
  }
}

void CallGate::EndServerFrame() {
  server_header_.clear();
  const Type type = server_frame_.type;
  may_insert_ = (type != Type::kHeaders && type != Type::kContinuation) ||
                server_frame_.Has(http2::kEndHeaders);
  SendToClient({});
}

void CallGate::Refuse(Streams::iterator stream, const absl::Status& reason) {
  LogRefusal(peer_, reason);
  SendToClient(Frame(Type::kHeaders, http2::kEndHeaders | http2::kEndStream, stream->first,
                     Trailers(reason, stream->second.has_answered)) +
               Reset(stream->first, http2::kNoError));
  Cancel(stream);
}

void CallGate::Cancel(Streams::iterator stream) {
  to_server_ += Reset(stream->first, http2::kCancel) + Frame(Type::kPing, 0, 0, std::string(8, 0));
  cancelled_.push_back(stream->second.call);
  Close(stream);
}

void CallGate::Close(Streams::iterator stream) {
  const auto& call = stream->second.call;
  calls_.Remove(stream->second.token);
  if (call == nullptr || !call->Close()) NoteWaste();
  streams_.erase(stream);
}

void CallGate::NoteControlFrame() {
  if (free_control_frames_ == 0) return NoteWaste();
  --free_control_frames_;
}

// Clients answer a reply with window updates, and some with a ping, to measure the link.
void CallGate::EarnControlFrames(size_t bytes) {
  constexpr size_t kMostSaved = 4096;
  free_control_frames_ = std::min(free_control_frames_ + 4 + bytes / 4096, kMostSaved);
}

void CallGate::SendToClient(std::string_view frame) {
  own_frames_ += frame;
  if (!may_insert_) return;
  to_client_ += own_frames_;
  own_frames_.clear();
}

}  // namespace nnhal::service
