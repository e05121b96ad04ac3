#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "hal/device.h"

namespace nnhal::remote {

// Keeps the caller's memory out of reach of a run that may be given up. The daemon writes the
// outputs to a scratch pool, and they are copied to their places once the run has succeeded. It
// serves one run at a time.
class OutputDetour {
 public:
  // Whether any output lies in the caller's memory.
  static bool IsNeededFor(const Request& request);

  // `request`, with those outputs moved. The same request gives the same result until Reset.
  absl::StatusOr<Request> Divert(const Request& request);

  // `result` is of a run of `diverted`, and its shapes have been checked.
  absl::Status CopyBack(const Request& diverted, const Request& request,
                        const ModelInterface& interface, const ExecutionResult& result) const;

  // Leaves the pool to a run that may still write it.
  void Reset() { pool_ = nullptr; }

 private:
  std::shared_ptr<Memory> pool_;
};

}  // namespace nnhal::remote
