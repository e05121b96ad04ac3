#include "client/cli/labels/label_table.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "hal/base/status.h"

namespace nnhal::cli {
namespace {

using Fields = std::vector<std::string>;

// A line with more is not a header.
constexpr size_t kMostColumns = 64;

// The better first.
constexpr std::string_view kTitlesOfNames[] = {
    "displayname", "commonname", "classname", "labelname", "categoryname", "name",       "names",
    "label",       "labels",     "class",     "classes",   "category",     "description"};
constexpr std::string_view kTitlesOfIndexes[] = {"index", "idx", "id", "classindex", "classid"};

// "Display Name" and "display_name" are one title.
std::string Canonical(std::string_view title) {
  std::string letters(title);
  std::erase_if(letters,
                [](char letter) { return letter == ' ' || letter == '_' || letter == '-'; });
  return absl::AsciiStrToLower(letters);
}

std::optional<uint32_t> ToIndex(const std::string& field) {
  uint32_t index = 0;
  const char* const end = field.data() + field.size();
  const auto [rest, error] = std::from_chars(field.data(), end, index);
  return error == std::errc() && rest == end ? std::optional(index) : std::nullopt;
}

// The last of `most` fields takes the rest of the line, since people leave its commas unquoted.
Fields Split(std::string_view line, char separator, size_t most) {
  Fields fields(1);
  bool is_quoted = false;
  for (size_t i = 0; i < line.size(); ++i) {
    std::string& field = fields.back();
    if (is_quoted && line.substr(i).starts_with("\"\"")) {
      field += line[i++];
    } else if (line[i] == '"' && (is_quoted || field.empty())) {
      is_quoted = !is_quoted;
    } else if (line[i] == separator && !is_quoted && fields.size() < most) {
      fields.emplace_back();
    } else if (line[i] != ' ' || !field.empty()) {
      field += line[i];
    }
  }
  for (std::string& field : fields) absl::StripTrailingAsciiWhitespace(&field);
  return fields;
}

// `sample` is the first row, which tells names from numbers under a title such as "label".
std::optional<size_t> FindTitledNames(const Fields& titles, const Fields& sample) {
  for (const std::string_view wanted : kTitlesOfNames) {
    const size_t column = std::ranges::find(titles, wanted, Canonical) - titles.begin();
    if (column < std::min(titles.size(), sample.size()) && !ToIndex(sample[column])) return column;
  }
  return std::nullopt;
}

// The first column, unless a title says otherwise.
size_t FindIndexes(const Fields& titles) {
  const auto titled = std::ranges::find_first_of(titles, kTitlesOfIndexes, {}, Canonical);
  return titled != titles.end() ? titled - titles.begin() : 0;
}

absl::StatusOr<std::vector<TableRow>> ReadRows(std::span<const std::string_view> lines,
                                               char separator) {
  const Fields titles = Split(lines[0], separator, kMostColumns + 1);
  std::vector<TableRow> rows;
  if (titles.size() < 2 || titles.size() > kMostColumns || ToIndex(titles[0])) return rows;
  const auto is_numbered = [&](std::string_view line) {
    const Fields fields = Split(line, separator, 2);
    return fields.size() == 2 && ToIndex(fields[0]);
  };
  std::optional<size_t> names = FindTitledNames(titles, Split(lines[1], separator, titles.size()));
  if (!names && !std::ranges::all_of(lines.subspan(1), is_numbered)) return rows;
  if (!names && titles.size() > 2) {
    return InvalidArgument("it is a table with the header ", Quoted(lines[0]),
                           ", but no column is called \"name\" or \"label\"");
  }
  const size_t indexes = FindIndexes(titles);
  for (const std::string_view line : lines.subspan(1)) {
    Fields fields = Split(line, separator, titles.size());
    if (fields.size() <= std::max(names.value_or(1), indexes)) {
      return InvalidArgument("the header has ", titles.size(), " columns, but the row ",
                             Quoted(line), " has ", fields.size());
    }
    rows.push_back({ToIndex(fields[indexes]), std::move(fields[names.value_or(1)])});
  }
  return rows;
}

}  // namespace

bool IsTitleOfNames(std::string_view title) {
  return std::ranges::count(kTitlesOfNames, Canonical(title)) > 0;
}

absl::StatusOr<std::vector<TableRow>> ReadLabelTable(std::span<const std::string_view> lines) {
  if (lines.size() < 2) return std::vector<TableRow>();
  for (const char separator : {',', ';', '\t'}) {
    absl::StatusOr<std::vector<TableRow>> rows = ReadRows(lines, separator);
    if (!rows.ok() || !rows->empty()) return rows;
  }
  return std::vector<TableRow>();
}

}  // namespace nnhal::cli
