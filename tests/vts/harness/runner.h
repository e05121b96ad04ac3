// Takes a device through one case.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/vts/harness/target.h"
#include "tests/vts/harness/test_case.h"
#include "tests/vts/harness/test_request.h"

namespace nnhal::vts {

// What the model says of its outputs' shapes.
enum class OutputShapes : uint8_t {
  kKnown,
  kUnknown,  // Only their ranks. Each run is then repeated with output 0 one byte too small.
};

// One way to run a prepared model.
struct RunStyle {
  MemoryOptions memory;
  bool measure_timing = false;
  CallStyle call;
  bool with_hints = false;
};

struct RunOptions {
  OutputShapes shapes = OutputShapes::kKnown;
  // The first also says where pooled constants lie, and whether prepare has hints.
  std::vector<RunStyle> styles = {{}};
  bool check_error_words = false;
  RequestPools* shared_pools = nullptr;  // If null, each run gets new ones.
};

enum class Verdict : uint8_t { kPassed, kUnsupported, kFailed };

struct Outcome {
  Verdict verdict = Verdict::kPassed;
  std::string reason;  // Unless it passed.
};

// Unimplemented stands for a device that declines.
Outcome OutcomeOf(const absl::Status& status);

// Unimplemented, with the device's reason, if it declines an operation of `model`.
absl::Status AskForSupport(const Target& target, const Model& model);

// Hints of an extension that no device has.
Hints UnknownHints();

// Asks for support, prepares once, and runs in each style that the target offers.
Outcome RunCase(const Target& target, const TestCase& test, RunOptions options);

}  // namespace nnhal::vts
