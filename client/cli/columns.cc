#include "client/cli/columns.h"

#include <algorithm>
#include <iomanip>

#include "hal/base/text.h"

namespace nnhal::cli {
namespace {

// In characters of UTF-8.
size_t Width(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

std::string ColumnsText(std::string_view alignment, const Rows& rows) {
  std::vector<size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], Width(row[i]));
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < widths.size(); ++i) {
      const std::string padding(widths[i] - Width(row[i]), ' ');
      line += (alignment[i] == '<' ? row[i] + padding : padding + row[i]) + "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string FixedText(double value, int digits) {
  return Text(std::fixed, std::setprecision(digits), value);
}

}  // namespace nnhal::cli
