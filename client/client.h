// Start here to use nnhal from C++.
//
//   NNHAL_ASSIGN_OR_RETURN(const Client client, Client::Connect());
//   NNHAL_ASSIGN_OR_RETURN(const CompiledModel compiled, client.Compile(model));
//   NNHAL_ASSIGN_OR_RETURN(const std::vector<Array> outputs, compiled.Run({input}));
//
// A model comes from client/model_builder.h or client/model_file.h. Every handle is a value that
// keeps alive all it needs, and frees the daemon's resources when its last copy goes.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/compiled_model.h"
#include "client/execution.h"
#include "client/explanation.h"
#include "client/instance.h"
#include "client/plan/cache_folder.h"
#include "client/transport/daemon_link.h"
#include "hal/device.h"

namespace nnhal {

struct ClientOptions {
  // The daemons to use, each as unix:PATH or HOST:PORT. If empty, those that NNHAL_TARGET lists;
  // failing that, the sockets in $XDG_RUNTIME_DIR/nnhal/ and /run/nnhal/, and a private daemon if
  // none of them has a `cpu` device. A named daemon that cannot be reached is an error.
  std::vector<std::string> targets;

  // How many threads a private daemon computes on. 0 is one for each CPU.
  int private_daemon_threads = 0;

  // If not set, it comes from NNHAL_TLS_CERT, NNHAL_TLS_KEY, NNHAL_TLS_CA and
  // NNHAL_ALLOW_PLAIN_TCP.
  std::optional<TcpSecurity> tcp;

  Transport transport = Transport::kBurst;

  // For connecting alone.
  Deadline deadline = kNoDeadline;
  std::stop_token cancellation;
};

struct DeviceEntry {
  std::shared_ptr<Device> device;
  std::string address;  // Its daemon's, or "private".
  bool is_private = false;
  std::shared_ptr<DaemonLink> link;  // Leads to the protocol itself, with no checks on this side.
};

struct CompileOptions {
  // The devices that may be used, each as NAME or NAME@ADDRESS. If empty, all may, and `cpu`
  // takes over from one that fails.
  std::vector<std::string> devices;
  PrepareOptions prepare;

  // A cache that is missing, damaged, stale or out of reach only means compiling anew.
  std::optional<CacheFolder> cache;

  // Hears of each fallback, while compiling and in any later run, on any thread. By default a
  // warning goes to standard error, unless it repeats the last.
  std::function<void(std::string_view)> on_warning;
};

// Connections to daemons. When one dies, calls in flight fail with ErrorStatus::kDeadObject, and
// the first call after it is back reconnects and prepares again. Safe to use from many threads at
// once.
class Client {
 public:
  static absl::StatusOr<Client> Connect(const ClientOptions& options = {});

  const std::vector<DeviceEntry>& devices() const { return devices_; }

  // The device called NAME or NAME@ADDRESS. The error lists those that exist.
  absl::StatusOr<DeviceEntry> FindDevice(const std::string& name) const;

  // Splits `model` over the allowed devices as is fastest, and prepares each part. If none supports
  // some operation, the error is Unimplemented, and gives each device's reason.
  absl::StatusOr<CompiledModel> Compile(const ValidatedModel& model,
                                        const CompileOptions& options = {}) const;

  // Compiles likewise, and tells what came of it.
  absl::StatusOr<Explanation> Explain(const ValidatedModel& model,
                                      const CompileOptions& options = {}) const;

 private:
  absl::StatusOr<std::vector<DeviceEntry>> Allowed(const CompileOptions& options) const;

  std::vector<DeviceEntry> devices_;
};

enum class Fallback : bool { kNone, kToCpu };

// What Client::Compile does once it has looked up the devices. It ignores `options.devices`.
absl::StatusOr<CompiledModel> CompileOn(const ValidatedModel& model,
                                        std::span<const DeviceEntry> devices,
                                        const CompileOptions& options, Fallback fallback);

}  // namespace nnhal
