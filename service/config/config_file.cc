#include "service/config/config_file.h"

#include <algorithm>
#include <fstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "hal/base/byte_size.h"
#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal::service {
namespace {

std::string Trimmed(const std::string& text) {
  return std::string(absl::StripAsciiWhitespace(text));
}

bool IsCommentOrEmpty(std::string_view trimmed) {
  return trimmed.empty() || trimmed[0] == '#' || trimmed[0] == ';';
}

// Without its quotes, or a comment after it.
absl::StatusOr<std::string> ParseValue(const std::string& text) {
  if (IsCommentOrEmpty(text)) return "";
  if (text[0] != '"' && text[0] != '\'') {
    return Trimmed(text.substr(0, std::min(text.find(" #"), text.find("\t#"))));
  }
  const size_t end = text.find(text[0], 1);
  if (end == std::string::npos) return InvalidArgument("a quote is not closed");
  if (!IsCommentOrEmpty(Trimmed(text.substr(end + 1)))) {
    return InvalidArgument("text follows the closing quote");
  }
  return text.substr(1, end - 1);
}

absl::StatusOr<Setting> ParseLine(int number, const std::string& line) {
  const size_t equals = line.find('=');
  const std::string name = Trimmed(line.substr(0, equals));
  const auto belongs_in_name = [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_';
  };
  if (equals == std::string::npos || name.empty() || !std::ranges::all_of(name, belongs_in_name)) {
    return InvalidArgument("expected NAME = VALUE, got ", Quoted(line));
  }
  NNHAL_ASSIGN_OR_RETURN(std::string value, ParseValue(Trimmed(line.substr(equals + 1))));
  if (value.empty()) return InvalidArgument(Quoted(name), " has no value");
  return Setting{number, name, std::move(value)};
}

}  // namespace

absl::StatusOr<std::vector<Setting>> ParseConfig(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  if (text.find('\0') != std::string_view::npos) {
    return InvalidArgument("it is UTF-16, or no text at all; save it as UTF-8");
  }
  const bool has_line_feeds = text.find('\n') != std::string_view::npos;
  const std::vector<std::string> lines =
      absl::StrSplit(std::string(text), has_line_feeds ? '\n' : '\r');
  std::vector<Setting> settings;
  for (int number = 1; number <= std::ssize(lines); ++number) {
    const std::string line = Trimmed(lines[number - 1]);
    if (IsCommentOrEmpty(line)) continue;
    NNHAL_ASSIGN_OR_RETURN(settings.emplace_back(), ParseLine(number, line), "line ", number);
  }
  if (settings.empty() || settings[0].name != "version") {
    return InvalidArgument("its first setting must be `version = ", kConfigVersion, "`");
  }
  if (settings[0].value != Text(kConfigVersion)) {
    return InvalidArgument("line ", settings[0].line, ": it has version ",
                           Quoted(settings[0].value), ", and this daemon reads version ",
                           kConfigVersion);
  }
  settings.erase(settings.begin());
  return settings;
}

absl::StatusOr<std::vector<Setting>> ReadConfig(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return SystemError("cannot open it");
  std::string text(kMaxSettingsFileBytes + 1, 0);
  text.resize(file.read(text.data(), std::ssize(text)).gcount());
  if (file.bad()) return SystemError("cannot read it");
  if (text.size() > kMaxSettingsFileBytes)
    return InvalidArgument("it is larger than ", SizeText(kMaxSettingsFileBytes));
  return ParseConfig(text);
}

}  // namespace nnhal::service
