#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/device.h"
#include "hal/model.h"
#include "hal/request.h"

namespace nnhal {

// One lease at one daemon, with a method for each call of the protocol. It validates nothing, so
// that a test can show that the daemon does. Programs use Client. Thread-safe.
//
// Shared memory is handed over the first time that a call names it, and released when it is
// destroyed. Private memory crosses as bytes in each call. Once the daemon has died, every call
// fails with ErrorStatus::kDeadObject.
class Connection {
 public:
  using Handle = uint64_t;

  // `address` is unix:PATH.
  static absl::StatusOr<std::shared_ptr<Connection>> Open(const std::string& address);

  // Starts a daemon for this connection alone. It leaves no file, and exits when the connection or
  // this process ends. `threads` is for its cpu device, and 0 is one for each CPU.
  static absl::StatusOr<std::shared_ptr<Connection>> OpenPrivate(int threads);

  // Ends the lease, which frees all that it holds.
  virtual ~Connection() = default;

  virtual const std::vector<DeviceInfo>& devices() const = 0;

  virtual absl::StatusOr<std::vector<OperationSupport>> GetSupportedOperations(
      const std::string& device, const Model& model) = 0;
  virtual absl::StatusOr<Handle> PrepareModel(const std::string& device, const Model& model,
                                              const PrepareOptions& options) = 0;
  virtual absl::StatusOr<ExecutionResult> Execute(Handle model, const Request& request,
                                                  const ExecuteOptions& options) = 0;

  // Offers part of a file as a pool. The descriptor stays the caller's.
  virtual absl::StatusOr<Handle> HandOver(int fd, int64_t offset, int64_t size, int protection) = 0;

  // Frees a model or a pool.
  virtual absl::Status Release(Handle handle) = 0;
};

}  // namespace nnhal
