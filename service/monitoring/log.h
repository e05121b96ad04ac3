// The daemon's log, on standard error: a message and its fields on each line. A client's own text
// goes into a field, or through Quoted.
#pragma once

#include <atomic>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "hal/base/deadline.h"
#include "hal/base/text.h"

namespace nnhal::service {

enum class LogLevel : uint8_t { kDebug, kInfo, kWarning, kError };
enum class LogFormat : uint8_t { kText, kJson };

struct LogField {
  LogField(const char* name, std::string text) : name(name), value(std::move(text)) {}
  LogField(const char* name, std::integral auto number)
      : name(name), value(static_cast<int64_t>(number)) {}

  const char* name;
  std::variant<std::string, int64_t> value;
};

void SetLogLevel(LogLevel lowest_shown);
void SetLogFormat(LogFormat format);
bool IsLogged(LogLevel level);
void LogLine(LogLevel level, std::string_view message, std::initializer_list<LogField> fields = {});

template <typename... Parts>
void Log(LogLevel level, const Parts&... parts) {
  LogLine(level, Text(parts...));
}

// Keeps a line that clients can cause from flooding the log. Thread-safe.
class OnceASecond {
 public:
  bool IsDue() {
    Deadline next = next_;
    return HasPassed(next) &&
           next_.compare_exchange_strong(next, DeadlineAfter(std::chrono::seconds(1)));
  }

 private:
  std::atomic<Deadline> next_;
};

}  // namespace nnhal::service
