#include "service/rpc/grpc_log.h"

#include <google/protobuf/stubs/common.h>

#include <string>
#include <utility>

#include "proto/grpc_version.h"
#include "service/monitoring/log.h"

#if NNHAL_GRPC_LOGS_THROUGH_ABSEIL
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink_registry.h"
#else
#include <grpc/support/log.h>
#endif

// From release 22 on, Protobuf logs through Abseil.
#if GOOGLE_PROTOBUF_VERSION < 4022000
#include <google/protobuf/stubs/logging.h>
#endif

namespace nnhal::service {
namespace {

// Any peer can cause an error, such as by a failed handshake or a string that is not UTF-8.
void Relay(bool is_error, std::string text) {
  static OnceASecond warnings;
  LogLine(is_error && warnings.IsDue() ? LogLevel::kWarning : LogLevel::kDebug, "gRPC says",
          {{"text", std::move(text)}});
}

}  // namespace

void CaptureGrpcLog() {
#if NNHAL_GRPC_LOGS_THROUGH_ABSEIL
  struct Sink final : absl::LogSink {
    void Send(const absl::LogEntry& entry) override {
      Relay(entry.log_severity() >= absl::LogSeverity::kError, std::string(entry.text_message()));
    }
  };
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverity::kFatal);
  absl::AddLogSink(new Sink);
#else
  gpr_set_log_function([](gpr_log_func_args* entry) {
    Relay(entry->severity == GPR_LOG_SEVERITY_ERROR, entry->message);
  });
#endif
#if GOOGLE_PROTOBUF_VERSION < 4022000
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel level, const char*, int, const std::string& text) {
        Relay(level >= google::protobuf::LOGLEVEL_ERROR, text);
      });
#endif
}

}  // namespace nnhal::service
