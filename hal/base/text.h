// Builds the text of messages.
#pragma once

#include <locale>
#include <sstream>
#include <string>
#include <string_view>

namespace nnhal {

// Joins whatever can be streamed, the HAL's enumerations included. Meant for errors, not for speed.
template <typename... Parts>
[[gnu::cold, gnu::noinline]] std::string Text(const Parts&... parts) {
  std::ostringstream stream;
  stream.imbue(std::locale::classic());
  (stream << ... << parts);
  return std::move(stream).str();
}

// A user's text in double quotes, with control characters and invalid UTF-8 escaped and a very
// long text cut, so that it cannot break or flood a one-line message.
std::string Quoted(std::string_view text);

// "1 input", "2 inputs".
std::string Counted(long long count, std::string_view noun);

}  // namespace nnhal
