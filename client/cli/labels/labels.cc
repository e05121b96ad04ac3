#include "client/cli/labels/labels.h"

#include <iconv.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "absl/strings/ascii.h"
#include "client/cli/labels/label_table.h"
#include "client/import/common/files.h"
#include "hal/base/status.h"

namespace nnhal::cli {
namespace {

// TensorFlow's ImageNet models put a background class before these, and most lists leave it out.
constexpr int64_t kImageNetClasses = 1000;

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

bool IsBackground(const std::string& name) {
  const std::string word = absl::AsciiStrToLower(std::string(Trim(name, "_")));
  return word == "background" || word == "dummy" || word == "???";
}

}  // namespace

// "7 seven", "7: seven", "7,seven" and the like have an index, but not "7", "7up" or "7.5 volts".
Labels::Line Labels::ParseLine(int64_t position, std::string_view text) {
  Line line = {position, std::string(text)};
  uint32_t index = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), index);
  std::string_view rest = text.substr(end - text.data());
  if (rest.starts_with(". ") || rest.starts_with(") ")) rest.remove_prefix(1);
  const size_t start = rest.find_first_not_of(" \t:,;|=");
  if (error != std::errc() || start == 0 || start == std::string_view::npos) return line;
  line.index = index;
  line.name_offset = text.size() - rest.size() + start;
  return line;
}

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
    if (!line.empty()) labels.lines_.push_back(ParseLine(position, line));
    rest.remove_prefix(length);
  }
  if (labels.lines_.empty()) return InvalidArgument("the file has only blank lines");

  std::vector<std::string_view> lines;
  lines.reserve(labels.lines_.size());
  for (const Line& line : labels.lines_) lines.push_back(line.text);
  NNHAL_ASSIGN_OR_RETURN(std::vector<TableRow> rows, ReadLabelTable(lines));
  if (rows.empty()) return labels;
  labels.lines_.clear();
  for (auto& [index, name] : rows)
    labels.lines_.push_back({labels.count(), std::move(name), index});
  return labels;
}

std::optional<std::vector<std::string>> Labels::For(int64_t classes) const {
  if (classes == 0) return std::nullopt;
  if (std::optional<std::vector<std::string>> names = Exactly(classes)) return names;
  if (std::optional<std::vector<std::string>> names = Exactly(classes + 1)) {
    if (!IsBackground(names->front()) && !IsTitleOfNames(names->front())) return std::nullopt;
    names->erase(names->begin());
    return names;
  }
  // Any other list that is one short may as well have lost a line, and would then misname classes.
  if (classes != kImageNetClasses + 1) return std::nullopt;
  std::optional<std::vector<std::string>> names = Exactly(kImageNetClasses);
  if (!names || IsBackground(names->front())) return std::nullopt;
  names->insert(names->begin(), "background");
  return names;
}

std::string Labels::Advice(int64_t classes) const {
  if (classes > 0 && count() == classes + 1) {
    return Text("; if the first, ", Quoted(lines_[0].text),
                ", is a header or a background class that the model lacks, remove it");
  }
  if (count() != classes - 1) return "";
  if (IsBackground(lines_[0].text)) return "; one is missing, and it is not the background's";
  return "; if the model's class 0 is the background, add a first line for it";
}

std::optional<std::vector<std::string>> Labels::Exactly(int64_t classes) const {
  std::optional<std::vector<std::string>> names = ByIndex(classes);
  return names ? names : ByPosition(classes);
}

std::optional<std::vector<std::string>> Labels::ByPosition(int64_t classes) const {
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
    const std::string_view name = std::string_view(line.text).substr(line.name_offset);
    if (!line.index || !by_index.emplace(*line.index, name).second) return std::nullopt;
  }
  const int64_t last = by_index.rbegin()->first;
  const int64_t first = count() == classes && !by_index.contains(0) ? 1 : 0;
  if (last - first != classes - 1) return std::nullopt;
  std::vector<std::string> names(classes);
  for (const auto& [index, name] : by_index) names[index - first] = name;
  return names;
}

}  // namespace nnhal::cli
