#include "service/workers/wire/encoding.h"

#include <cstring>

#include "absl/strings/str_replace.h"
#include "hal/base/status.h"

namespace nnhal::workers {
namespace {

// Text that is fit for a message comes out as it went in.
std::string Printable(std::string_view text) {
  const std::string quoted = Quoted(text);
  return absl::StrReplaceAll(quoted.substr(1, quoted.size() - 2), {{"\\\"", "\""}, {"\\\\", "\\"}});
}

}  // namespace

void Writer::PutBytes(const void* data, size_t size) {
  if (size > 0) bytes_.append(static_cast<const char*>(data), size);
}

void Reader::GetBytes(void* data, size_t size) {
  if (size > rest_.size()) return Fail();
  if (size > 0) std::memcpy(data, rest_.data(), size);
  rest_.remove_prefix(size);
}

size_t Reader::TakeLength(size_t item_bytes) {
  const auto length = Take<size_t>();
  if (length <= rest_.size() / item_bytes) return length;
  Fail();
  return 0;
}

void Reader::Fail() {
  rest_ = {};
  has_failed_ = true;
}

void Codec<std::string>::Put(Writer& out, std::string_view text) {
  out.Put(text.size());
  out.PutBytes(text.data(), text.size());
}

void Codec<std::string>::Get(Reader& in, std::string& text) {
  text.resize(in.TakeLength(1));
  in.GetBytes(text.data(), text.size());
  if (in.sender() == Sender::kWorker) text = Printable(text);
}

void Codec<absl::Status>::Put(Writer& out, const absl::Status& status) {
  if (status.ok()) return out.Put(ErrorStatus::kNone);
  out.Put(ErrorStatusOf(status), absl::IsUnimplemented(status), std::string(status.message()));
}

void Codec<absl::Status>::Get(Reader& in, absl::Status& status) {
  const auto error = in.Take<ErrorStatus>();
  if (error == ErrorStatus::kNone) return;
  const bool is_unsupported = in.Take<bool>();
  const auto message = in.Take<std::string>();
  switch (error) {
    case ErrorStatus::kDeviceUnavailable:
    case ErrorStatus::kInvalidArgument:
    case ErrorStatus::kResourceExhaustedTransient:
    case ErrorStatus::kResourceExhaustedPersistent:
      status = MakeStatus(error, message);
      break;
    default:
      status = is_unsupported ? Unsupported(message) : GeneralFailure(message);
  }
}

}  // namespace nnhal::workers
