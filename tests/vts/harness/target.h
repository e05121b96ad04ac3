// The device under test, with nothing in between that would check a model or a request first.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "hal/device.h"

namespace nnhal::vts {

enum class Call : uint8_t { kPlain, kBurst, kFenced, kReusable, kReusableFenced };
inline constexpr Call kAllCalls[] = {Call::kPlain, Call::kBurst, Call::kFenced, Call::kReusable,
                                     Call::kReusableFenced};
std::ostream& operator<<(std::ostream& stream, Call call);

struct CallStyle {
  Call call = Call::kPlain;
  bool in_driver_buffers = false;  // The arguments are copied to one buffer each, and back.

  bool is_fenced() const { return call == Call::kFenced || call == Call::kReusableFenced; }
};

// Runs a prepared model, and releases it when destroyed.
using Executor = std::function<absl::StatusOr<ExecutionResult>(const Request&,
                                                               const ExecuteOptions&, CallStyle)>;

class Target {
 public:
  virtual ~Target() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual bool Offers(CallStyle style) const = 0;
  virtual bool SharesMemory() const = 0;

  virtual absl::StatusOr<std::vector<OperationSupport>> GetSupportedOperations(
      const Model& model) const = 0;
  virtual absl::StatusOr<Executor> Prepare(const Model& model,
                                           const PrepareOptions& options) const = 0;

  // Offers part of any file as a pool, which a Memory could not describe if it is illegal.
  virtual absl::Status HandOver(int fd, int64_t offset, int64_t size, int protection) const = 0;
};

// `device` behind the validator, as a daemon would serve it. It offers only plain calls.
std::unique_ptr<Target> InProcess(std::shared_ptr<Device> device);

}  // namespace nnhal::vts
