// The daemon's log, on standard error. A client's own text must go through Quoted.
#pragma once

#include <cstdint>
#include <string_view>

#include "hal/text.h"

namespace nnhal::service {

enum class LogLevel : uint8_t { kDebug, kInfo, kWarning, kError };

void SetLogLevel(LogLevel lowest_shown);
bool IsLogged(LogLevel level);
void LogLine(LogLevel level, std::string_view line);

template <typename... Parts>
void Log(LogLevel level, const Parts&... parts) {
  LogLine(level, Text(parts...));
}

}  // namespace nnhal::service
