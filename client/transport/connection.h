#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/device.h"
#include "hal/model.h"
#include "hal/model/request.h"
#include "proto/tcp.h"

namespace nnhal {

class Connection;
using Handle = uint64_t;

// A DriverBuffer that a Connection is to send must also be one of these.
class RemoteObject {
 public:
  virtual ~RemoteObject() = default;
  virtual absl::StatusOr<Handle> HandleAt(Connection& connection) const = 0;
};

// The client's end of a burst's ring. One thread at a time may use it.
class BurstConnection {
 public:
  virtual ~BurstConnection() = default;

  // `repeats` says that all but the deadline is as in the last call. A request that is too large
  // for the ring goes by gRPC.
  virtual absl::StatusOr<ExecutionResult> Execute(const Request& request,
                                                  std::span<const int64_t> memory_ids,
                                                  const ExecuteOptions& options, bool repeats) = 0;
  virtual absl::Status ReleaseMemory(int64_t memory_id) = 0;

  // A run that is given up ends the burst, which cancels it. All that is then left to do is to wait
  // until the daemon has stopped working on it, and that any number of threads may do.
  virtual bool HasEnded() const = 0;
  virtual absl::Status AwaitEnd() = 0;
};

// One lease at one daemon, with a method for each call of the protocol. It validates nothing, so
// that a test can show that the daemon does. Programs use Client. Thread-safe.
//
// Memory that can be shared is handed over the first time that a call names it, and released when
// it is destroyed. Other memory crosses as bytes in each call, streamed if it is large. Once the
// daemon has died, every call fails with ErrorStatus::kDeadObject.
//
// A call waits for as long as its thread's Patience lasts. The daemon may still carry out one that
// has been given up, and whatever handle comes of that is released.
class Connection {
 public:
  // What to run: a request on a model, or a reusable execution that was made from them.
  struct Runnable {
    Runnable(Handle model, Handle execution = 0) : model(model), execution(execution) {}

    Handle model;
    Handle execution;
  };

  // `address` is unix:PATH or HOST:PORT, or gRPC's dns:///HOST:PORT, ipv4:LIST or ipv6:LIST. Where
  // it stands for several daemons, connections take them in turn, passing over any that is down.
  static absl::StatusOr<std::shared_ptr<Connection>> Open(const std::string& address,
                                                          const TcpSecurity& tcp = {});

  // Starts a daemon for this connection alone. It leaves no file, and exits when the connection or
  // this process ends. `threads` is for its cpu device, and 0 is one for each CPU.
  static absl::StatusOr<std::shared_ptr<Connection>> OpenPrivate(int threads);

  // Ends the lease, which frees all that it holds.
  virtual ~Connection() = default;

  virtual const std::vector<DeviceInfo>& devices() const = 0;
  virtual bool Offers(std::string_view feature) const = 0;  // One of proto/features.h.
  virtual bool Knows(OperationType type) const = 0;

  // Whether descriptors can be passed, and whether all of a request's memory can be shared. Bursts,
  // fenced runs and reusable executions need that.
  virtual bool IsLocal() const = 0;
  virtual bool CanShare(const Request& request) const = 0;

  // False for good once the daemon has died. It may take a millisecond to notice.
  virtual bool IsAlive() = 0;

  virtual absl::StatusOr<std::vector<OperationSupport>> GetSupportedOperations(
      const std::string& device, const Model& model) = 0;
  virtual absl::StatusOr<Handle> PrepareModel(const std::string& device, const Model& model,
                                              const PrepareOptions& options) = 0;
  virtual absl::StatusOr<Handle> PrepareModelFromCache(const std::string& device,
                                                       const CacheFiles& files, Deadline deadline,
                                                       const std::string& name) = 0;
  virtual absl::StatusOr<ModelDescription> DescribeModel(Handle model) = 0;

  virtual absl::StatusOr<ExecutionResult> Execute(Runnable what, const Request& request,
                                                  const ExecuteOptions& options) = 0;
  virtual absl::StatusOr<Handle> CreateExecution(Handle model, const Request& request,
                                                 const ExecuteOptions& options) = 0;

  // `ring` is zeroed shared memory. The result keeps this connection alive.
  virtual absl::StatusOr<std::unique_ptr<BurstConnection>> CreateBurst(
      Handle model, std::shared_ptr<Memory> ring) = 0;

  // Returns the handle of the run's fence.
  virtual absl::StatusOr<Handle> ExecuteFenced(
      Runnable what, const Request& request, const ExecuteOptions& options,
      std::span<const Handle> wait_for, std::optional<std::chrono::nanoseconds> duration) = 0;

  // The fence's outcome, or nothing if it is pending and the call was not to `block`.
  virtual absl::StatusOr<std::optional<absl::Status>> WaitFence(Handle fence, bool block) = 0;
  virtual absl::StatusOr<std::optional<FencedTiming>> GetExecutionInfo(Handle fence) = 0;
  virtual absl::StatusOr<UniqueFd> ExportFence(Handle fence) = 0;

  // `models` stand in for those of `allocation`.
  virtual absl::StatusOr<Handle> AllocateBuffer(const std::string& device,
                                                const Allocation& allocation,
                                                std::span<const Handle> models) = 0;
  virtual absl::Status CopyToBuffer(Handle buffer, const Memory& source,
                                    const Dimensions& dimensions) = 0;
  virtual absl::Status CopyFromBuffer(Handle buffer, const Memory& target) = 0;
  virtual absl::Status ClearBuffer(Handle buffer, const Dimensions& shape) = 0;
  virtual absl::StatusOr<Dimensions> GetBufferShape(Handle buffer) = 0;

  // A private copy of the first `size` bytes of a pool.
  virtual absl::StatusOr<std::shared_ptr<Memory>> ReadPool(Handle pool, int64_t size) = 0;

  // Offer part of a file as a pool, and a descriptor as a fence. Both stay the caller's.
  virtual absl::StatusOr<Handle> HandOver(int fd, int64_t offset, int64_t size, int protection) = 0;
  virtual absl::StatusOr<Handle> HandOverFence(int fd) = 0;

  // If the daemon does not answer within a moment, this returns and leaves the rest to it.
  virtual absl::Status Release(Handle handle) = 0;
};

// Releases a handle when it goes. If that fails the daemon is gone, and the object with it.
class OwnedHandle {
 public:
  OwnedHandle(std::shared_ptr<Connection> connection, Handle handle)
      : connection_(std::move(connection)), handle_(handle) {}
  OwnedHandle(const OwnedHandle&) = delete;
  OwnedHandle& operator=(const OwnedHandle&) = delete;
  ~OwnedHandle() { connection_->Release(handle_).IgnoreError(); }

  const std::shared_ptr<Connection>& connection() const { return connection_; }
  Handle get() const { return handle_; }

 private:
  const std::shared_ptr<Connection> connection_;
  const Handle handle_;
};

}  // namespace nnhal
