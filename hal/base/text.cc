#include "hal/base/text.h"

#include <cstddef>

namespace nnhal {
namespace {

// The length of the printable UTF-8 character that starts `text`, or 0 if there is none.
size_t PrintableLength(std::string_view text) {
  const auto byte = [&](size_t i) { return static_cast<unsigned char>(text[i]); };
  if (byte(0) < 0x80) return byte(0) >= 0x20 && byte(0) != 0x7f ? 1 : 0;
  if (byte(0) < 0xc2 || byte(0) > 0xf4) return 0;
  const size_t length = byte(0) < 0xe0 ? 2 : (byte(0) < 0xf0 ? 3 : 4);
  if (text.size() < length) return 0;
  char32_t code = byte(0) & (0x7f >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte(i) & 0x3f);
  }
  // The two-byte range starts above U+0080 to leave out the C1 control characters.
  constexpr char32_t kSmallest[] = {0, 0, 0xa0, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= kSmallest[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

}  // namespace

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 512;
  constexpr std::string_view kHexDigits = "0123456789abcdef";
  std::string quoted = "\"";
  while (!text.empty() && quoted.size() < kLongest) {
    const size_t length = PrintableLength(text);
    if (length == 0) {
      const auto byte = static_cast<unsigned char>(text[0]);
      quoted += {'\\', 'x', kHexDigits[byte >> 4], kHexDigits[byte & 15]};
    } else {
      if (text[0] == '"' || text[0] == '\\') quoted += '\\';
      quoted += text.substr(0, length);
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return quoted + (text.empty() ? "\"" : "...\"");
}

std::string Counted(long long count, std::string_view noun) {
  return Text(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace nnhal
