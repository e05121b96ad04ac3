#include "proto/model_text.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <string>

#include "hal/base/status.h"
#include "proto/model_codec.h"

namespace nnhal {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::string_view kWhiteSpace = " \t\r\n";

class FirstError final : public google::protobuf::io::ErrorCollector {
 public:
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int line, int column, absl::string_view message) override {
#else
  void AddError(int line, int column, const std::string& message) override {
#endif
    if (text.empty()) text = Text("line ", line + 1, ", column ", column + 1, ": ", message);
  }

  std::string text;
};

// Parsers quote the input in their errors.
std::string OneLine(std::string_view text) {
  constexpr size_t kLongest = 300;
  std::string line(text.substr(0, std::min(text.find('\n'), kLongest)));
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return line;
}

// The binary form of any valid model has control characters among its tags and lengths.
bool IsText(std::string_view bytes) {
  return std::ranges::none_of(bytes, [](unsigned char c) {
    return c < ' ' && kWhiteSpace.find(static_cast<char>(c)) == std::string_view::npos;
  });
}

absl::Status Parse(std::string_view bytes, v1::Model& message) {
  if (bytes.size() > INT32_MAX) return OverLimit("a Model message may not exceed 2 GiB");
  if (!IsText(bytes)) {
    if (message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
      return absl::OkStatus();
    return InvalidArgument("not a Model message, or a truncated one");
  }
  if (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  const std::string text(bytes);
  if (const size_t first = text.find_first_not_of(kWhiteSpace);
      first != std::string::npos && text[first] == '{') {
    const auto status = google::protobuf::util::JsonStringToMessage(text, &message);
    if (status.ok()) return absl::OkStatus();
    return InvalidArgument("not a Model in JSON: ", OneLine(std::string(status.message())));
  }
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  if (parser.ParseFromString(text, &message)) return absl::OkStatus();
  return InvalidArgument("not a Model in text form: ", OneLine(error.text));
}

}  // namespace

absl::StatusOr<Model> ParseModelMessage(std::string_view bytes) {
  v1::Model message;
  NNHAL_RETURN_IF_ERROR(Parse(bytes, message));
  if (!message.has_main()) return InvalidArgument("not a Model message: it has no main subgraph");
  return proto::Decode(message, {});
}

}  // namespace nnhal
