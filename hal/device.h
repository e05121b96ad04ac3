// Start here. A Device takes validated models and runs them. The driver implements it over a
// Backend, the daemon serves it, and the client implements it again over a connection.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "hal/deadline.h"
#include "hal/device_info.h"
#include "hal/limits.h"
#include "hal/validation/validated_model.h"
#include "hal/validation/validated_request.h"

namespace nnhal {

enum class Preference : int32_t { kLowPower = 0, kFastSingleAnswer = 1, kSustainedSpeed = 2 };
enum class Priority : int32_t { kLow = 0, kMedium = 1, kHigh = 2 };

struct PrepareOptions {
  Preference preference = Preference::kFastSingleAnswer;
  Priority priority = Priority::kMedium;  // Relative to the same client's other models.
  Deadline deadline = kNoDeadline;
};

struct ExecuteOptions {
  bool measure_timing = false;
  Deadline deadline = kNoDeadline;
  std::chrono::nanoseconds loop_timeout = kDefaultLoopTimeout;  // For each WHILE.
  std::stop_token cancellation;  // Ends the run early. It does not cross a connection.
};

absl::Status ValidateOptions(const PrepareOptions& options);
absl::Status ValidateOptions(const ExecuteOptions& options);

struct OperationSupport {
  bool supported = false;
  std::string reason;  // Why not.
};

struct OutputShape {
  Dimensions dimensions;      // Resolved, so 0 means empty.
  bool is_sufficient = true;  // False if the request's buffer was too small for it.
};

struct Timing {
  std::chrono::nanoseconds on_device{0};
  std::chrono::nanoseconds in_driver{0};
};

struct ExecutionResult {
  absl::InlinedVector<OutputShape, 4> output_shapes;  // One for each output.
  std::optional<Timing> timing;                       // If asked for, and all outputs fitted.

  // If false, no output is defined, and `output_shapes` says how much room they need.
  bool outputs_sufficient() const;
};

// A model compiled for one device. Safe to call from many threads at once.
class PreparedModel {
 public:
  virtual ~PreparedModel() = default;

  // What requests are validated against.
  virtual const ModelInterface& interface() const = 0;

  // Runs the model once and blocks until it ends. `request` must have been validated against
  // interface(). Returns DeadlineExceeded once the deadline or a loop's timeout passes, and
  // InvalidArgument for illegal values such as an index out of range; outputs are then undefined.
  virtual absl::StatusOr<ExecutionResult> Execute(const ValidatedRequest& request,
                                                  const ExecuteOptions& options) const = 0;
};

// Safe to call from many threads at once.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;

  // One verdict for each operation of the main subgraph. A yes is a promise that Prepare works.
  virtual absl::StatusOr<std::vector<OperationSupport>> GetSupportedOperations(
      const ValidatedModel& model) const = 0;

  // Compiles `model`, or returns Unimplemented with the first operation that it cannot run. The
  // result may outlive both `model` and this device.
  virtual absl::StatusOr<std::shared_ptr<PreparedModel>> Prepare(
      const ValidatedModel& model, const PrepareOptions& options) const = 0;
};

}  // namespace nnhal
