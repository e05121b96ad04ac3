#include "client/cli/labels.h"

#include <iconv.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "client/import/common/files.h"
#include "hal/base/status.h"

namespace nnhal::cli {
namespace {

absl::StatusOr<std::string> ToUtf8(std::string_view file) {
  constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";
  if (file.starts_with(kUtf8Mark)) file.remove_prefix(kUtf8Mark.size());
  std::string source(file);
  if (!file.starts_with("\xff\xfe") && !file.starts_with("\xfe\xff")) return source;

  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1) return SystemError("cannot read UTF-16");
  std::string text(2 * source.size(), '\0');
  char* from = source.data();
  char* to = text.data();
  size_t unread = source.size();
  size_t room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread > 0) return InvalidArgument("the text is not valid UTF-16");
  text.resize(text.size() - room);
  return text;
}

std::string_view Trim(std::string_view text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

struct IndexedLabel {
  uint32_t index = 0;
  std::string_view name;
};

// "7 seven", "7: seven", "7,seven" and the like, but neither "7", "7up" nor "7.5 volts".
std::optional<IndexedLabel> SplitIndex(std::string_view line) {
  IndexedLabel label;
  const auto [end, error] = std::from_chars(line.data(), line.data() + line.size(), label.index);
  std::string_view rest = line.substr(end - line.data());
  if (rest.starts_with(". ") || rest.starts_with(") ")) rest.remove_prefix(1);
  const size_t start = rest.find_first_not_of(" \t:,;|=");
  if (error != std::errc() || start == 0 || start == std::string_view::npos) return std::nullopt;
  label.name = rest.substr(start);
  return label;
}

}  // namespace

absl::StatusOr<Labels> Labels::Parse(std::string_view file) {
  constexpr std::string_view kExpected = "a text with one label on each line";
  if (const FileFormat format = IdentifyFile(file); format != FileFormat::kUnknown) {
    return WrongFormat(kExpected, format);
  }
  NNHAL_ASSIGN_OR_RETURN(const std::string text, ToUtf8(file));
  if (text.find('\0') != std::string::npos) {
    return InvalidArgument("expected ", kExpected, ", found binary data");
  }
  Labels labels;
  const char line_end = text.find('\n') != std::string::npos ? '\n' : '\r';
  std::string_view rest = text;
  for (int64_t position = 0; !rest.empty(); ++position) {
    const size_t length = std::min(rest.find(line_end), rest.size() - 1) + 1;
    const std::string_view line = Trim(rest.substr(0, length), " \t\r\n");
    if (!line.empty()) labels.lines_.push_back({position, std::string(line)});
    rest.remove_prefix(length);
  }
  if (labels.lines_.empty()) return InvalidArgument("the file has only blank lines");
  return labels;
}

std::optional<std::vector<std::string>> Labels::For(int64_t classes) const {
  if (std::optional<std::vector<std::string>> names = ByIndex(classes)) return names;
  const bool counts_blank_lines = count() != classes;
  if (counts_blank_lines && lines_.back().position + 1 != classes) return std::nullopt;
  std::vector<std::string> names(classes);
  for (int64_t i = 0; i < count(); ++i) {
    names[counts_blank_lines ? lines_[i].position : i] = lines_[i].text;
  }
  return names;
}

std::optional<std::vector<std::string>> Labels::ByIndex(int64_t classes) const {
  std::map<int64_t, std::string_view> by_index;
  for (const Line& line : lines_) {
    const std::optional<IndexedLabel> label = SplitIndex(line.text);
    if (!label || !by_index.emplace(label->index, label->name).second) return std::nullopt;
  }
  const int64_t last = by_index.rbegin()->first;
  const int64_t first = count() == classes && !by_index.contains(0) ? 1 : 0;
  if (last - first != classes - 1) return std::nullopt;
  std::vector<std::string> names(classes);
  for (const auto& [index, name] : by_index) names[index - first] = name;
  return names;
}

}  // namespace nnhal::cli
