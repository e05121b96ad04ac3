// Start here. A Device takes validated models and runs them. The driver implements it over a
// Backend, the daemon serves it, and the client implements it again over a connection.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "hal/base/fence.h"
#include "hal/device/description.h"
#include "hal/device/device_info.h"
#include "hal/device/driver_buffer.h"
#include "hal/device/held_memory.h"
#include "hal/device/options.h"
#include "hal/validation/validated_model.h"
#include "hal/validation/validated_request.h"

namespace nnhal {

struct OperationSupport {
  bool supported = false;
  std::string reason;  // Why not.

  // The rest is what the driver has worked out, for a planner. It holds whatever the verdict.
  double work = 0;                    // Of one run, as Node::work. 0 if it is not known.
  std::optional<int64_t> trip_count;  // Of a WHILE, if it is the same in every run.
  bool is_constant = false;           // The driver computes it once, when it prepares.

  // One for each output, if they are the same in every run and the model leaves one of them open.
  std::vector<Dimensions> output_shapes;

  // If set, the verdict holds only if the device gets all operations with this number together, as
  // they become one node. It is the index of the first of them.
  std::optional<int32_t> group;
};

struct OutputShape {
  Dimensions dimensions;      // Resolved, so 0 means empty.
  bool is_sufficient = true;  // False if the request's buffer was too small for it.
};

// Where an output lies that had too little room. It has no memory if the output is in its place.
struct Spill {
  std::shared_ptr<const Memory> memory;
  int64_t offset = 0;
};

struct Timing {
  std::chrono::nanoseconds on_device{0};
  std::chrono::nanoseconds in_driver{0};
};

struct ExecutionResult {
  absl::InlinedVector<OutputShape, 4> output_shapes;  // One for each output.
  std::optional<Timing> timing;                       // If asked for, and all outputs fitted.
  std::vector<CommandTime> profile;                   // If asked for, in the order of their starts.

  // One for each output, if ExecuteOptions::spill_outputs was honored and any had too little room.
  std::vector<Spill> spills;

  // How many bytes of state the run wrote anew, because it could not update them in place.
  int64_t copied_state_bytes = 0;

  // If false, `output_shapes` says how much room the outputs need.
  bool outputs_sufficient() const;

  // If false, no output is defined.
  bool has_values() const { return !spills.empty() || outputs_sufficient(); }
};

// Both end at the signal.
struct FencedTiming {
  Timing launched;  // From the call.
  Timing fenced;    // From when the last wait fence signalled.
};

// A run in the background, and its fence. No memory of the request is written after that signals.
// Dropping this does not stop the run.
class FencedRun : public SyncFence {
 public:
  // The run's error, or its timing if that was asked for. Before the end it is a general failure.
  virtual absl::StatusOr<std::optional<FencedTiming>> GetInfo() const = 0;
};

// The fastest way to run one model many times, one run at a time. Repeating a ValidatedRequest is
// faster still. Each run reads the pools' contents anew.
class Burst {
 public:
  virtual ~Burst() = default;
  virtual absl::StatusOr<ExecutionResult> Execute(const ValidatedRequest& request,
                                                  const ExecuteOptions& options) = 0;
};

// A model compiled for one device, owned by a shared_ptr. Safe to call from many threads at once.
class PreparedModel : public std::enable_shared_from_this<PreparedModel> {
 public:
  explicit PreparedModel(ModelInterface interface);
  virtual ~PreparedModel() = default;

  // What requests are validated against.
  const ModelInterface& interface() const { return interface_; }

  // Runs the model once and blocks until it ends. `request` must have been validated against
  // interface(). Returns DeadlineExceeded once the deadline or a loop's timeout passes, and
  // InvalidArgument for illegal values such as an index out of range; outputs are then undefined.
  // They are not written after the return, even if the run was cancelled.
  virtual absl::StatusOr<ExecutionResult> Execute(const ValidatedRequest& request,
                                                  const ExecuteOptions& options) const = 0;

  // Returns at once, and runs the model when all the wait fences have signalled. Every output's
  // shape must be known. The run goes into error if a wait fence does.
  virtual absl::StatusOr<std::shared_ptr<FencedRun>> ExecuteFenced(const ValidatedRequest& request,
                                                                   const ExecuteOptions& options,
                                                                   FenceOptions fences) const = 0;

  // The result keeps this model alive. By default it only calls Execute.
  virtual std::unique_ptr<Burst> CreateBurst() const;

  // The commands and loops that it was compiled to. By default there is nothing to tell.
  virtual absl::StatusOr<ModelDescription> Describe() const { return ModelDescription(); }

  // How many of this process's CPUs a run keeps busy.
  virtual int host_threads() const { return 0; }

  // What this process holds for it.
  virtual HeldMemory held_memory() const { return {}; }

 protected:
  absl::Status CheckIsMine(const ValidatedRequest& request) const;

 private:
  ModelInterface interface_;
};

// Safe to call from many threads at once.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;

  // One verdict for each operation of the main subgraph. A yes is a promise that Prepare works.
  virtual absl::StatusOr<std::vector<OperationSupport>> GetSupportedOperations(
      const ValidatedModel& model, const PrepareOptions& options = {}) const = 0;

  // Compiles `model`, or returns Unimplemented with the first operation that it cannot run. The
  // result may outlive both `model` and this device.
  virtual absl::StatusOr<std::shared_ptr<PreparedModel>> Prepare(
      const ValidatedModel& model, const PrepareOptions& options) const = 0;

  // A buffer that serves every role, all of which must be of this device's models.
  virtual absl::StatusOr<std::shared_ptr<DriverBuffer>> Allocate(
      const ValidatedAllocation& allocation) const = 0;

  // Of the weights that this process holds for it.
  virtual WeightCounts weight_counts() const { return {}; }
};

}  // namespace nnhal
