// What counts as refusing something that breaks a rule.
#pragma once

#include <string_view>

#include "hal/base/status.h"
#include "tests/vts/harness/runner.h"

namespace nnhal::vts {

// Ok if `answer`, which `call` gave, is INVALID_ARGUMENT and holds `words`.
inline absl::Status ExpectInvalid(const absl::Status& answer, std::string_view call,
                                  const char* words = "") {
  if (answer.ok()) return GeneralFailure(call, " accepted it");
  if (ErrorStatusOf(answer) != ErrorStatus::kInvalidArgument) {
    return GeneralFailure(call, " must give INVALID_ARGUMENT, got ", answer);
  }
  if (answer.message().find(words) != std::string_view::npos) return absl::OkStatus();
  return GeneralFailure(call, " must say \"", words, "\", got: ", answer.message());
}

// All three calls must refuse it, whatever the device supports.
inline absl::Status ExpectInvalidModel(const Target& target, const Model& model,
                                       const char* words = "") {
  NNHAL_RETURN_IF_ERROR(
      ExpectInvalid(target.GetSupportedOperations(model).status(), "the support query", words));
  NNHAL_RETURN_IF_ERROR(ExpectInvalid(target.Prepare(model, {}).status(), "prepare", words));
  return ExpectInvalid(target.Prepare(model, {.hints = UnknownHints()}).status(),
                       "prepare with hints", words);
}

// Every kind of call must refuse it.
inline absl::Status ExpectInvalidRun(const Target& target, const Executor& execute,
                                     const Request& request, const ExecuteOptions& options = {},
                                     const char* words = "") {
  for (const Call call : kAllCalls) {
    if (!target.Offers({call})) continue;
    NNHAL_RETURN_IF_ERROR(
        ExpectInvalid(execute(request, options, {call}).status(), Text("a ", call, " run"), words));
  }
  return absl::OkStatus();
}

}  // namespace nnhal::vts
