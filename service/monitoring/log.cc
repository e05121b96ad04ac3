#include "service/monitoring/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <nlohmann/json.hpp>

namespace nnhal::service {
namespace {

constexpr size_t kLongestValue = 2048;

std::atomic<LogFormat> log_format = LogFormat::kText;

// Whether standard error is systemd's journal, as systemd.exec(5) says to find out.
bool WritesToJournal() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  struct stat file = {};
  return stream != nullptr && fstat(STDERR_FILENO, &file) == 0 &&
         Text(file.st_dev, ":", file.st_ino) == stream;
}

// The journal keeps the time itself, and takes the level from a prefix.
const bool kIsJournal = WritesToJournal();

spdlog::logger& Logger() {
  static auto* const logger = [] {
    auto* made = new spdlog::logger("nnhald", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    if (kIsJournal) made->set_pattern("%v");
    return made;
  }();
  return *logger;
}

spdlog::level::level_enum ToSpdlog(LogLevel level) {
  constexpr spdlog::level::level_enum kLevels[] = {spdlog::level::debug, spdlog::level::info,
                                                   spdlog::level::warn, spdlog::level::err};
  return kLevels[static_cast<int>(level)];
}

std::string JsonString(std::string_view text) {
  return nlohmann::json(text.substr(0, kLongestValue))
      .dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
}

}  // namespace

void SetLogLevel(LogLevel lowest_shown) { Logger().set_level(ToSpdlog(lowest_shown)); }

void SetLogFormat(LogFormat format) {
  log_format = format;
  if (format == LogFormat::kJson) {
    Logger().set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%fZ","level":"%l",%v})",
                         spdlog::pattern_time_type::utc);
  } else {
    Logger().set_pattern(kIsJournal ? "%v" : "%+");
  }
}

bool IsLogged(LogLevel level) { return Logger().should_log(ToSpdlog(level)); }

void LogLine(LogLevel level, std::string_view message, std::initializer_list<LogField> fields) {
  if (!IsLogged(level)) return;
  constexpr const char* kSyslogPrefixes[] = {"<7>", "<6>", "<4>", "<3>"};
  const bool is_json = log_format == LogFormat::kJson;
  std::string line =
      is_json ? R"("message":)" + JsonString(message)
              : Text(kIsJournal ? kSyslogPrefixes[static_cast<int>(level)] : "", message);
  for (const auto& [name, value] : fields) {
    line += is_json ? Text(",", JsonString(name), ":") : Text(" ", name, "=");
    if (const std::string* text = std::get_if<std::string>(&value)) {
      line += is_json ? JsonString(*text) : Quoted(*text);
    } else {
      line += std::to_string(std::get<int64_t>(value));
    }
  }
  Logger().log(ToSpdlog(level), spdlog::string_view_t(line.data(), line.size()));
}

}  // namespace nnhal::service
