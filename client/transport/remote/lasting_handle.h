#pragma once

#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

#include "client/transport/daemon_link.h"
#include "client/transport/fork_guard.h"
#include "client/transport/remote/mortal_handle.h"
#include "client/transport/renewable.h"
#include "hal/base/status.h"

namespace nnhal::remote {

// An object in a daemon, which is made again if the daemon or its worker has been replaced.
// Thread-safe.
class LastingHandle {
 public:
  using Made = absl::StatusOr<std::shared_ptr<const MortalHandle>>;
  using Remake = std::function<Made(const std::shared_ptr<Connection>&)>;

  LastingHandle(const std::shared_ptr<DaemonLink>& link, std::shared_ptr<const MortalHandle> first,
                Remake remake)
      : link_(link), current_(std::bind_front(Renew, link, std::move(remake)), std::move(first)) {}

  const std::shared_ptr<DaemonLink>& link() const { return link_; }

  Made Current() const {
    NNHAL_RETURN_IF_ERROR(CheckNotForked());
    return current_.Get([](const MortalHandle& handle) { return handle.IsAlive(); });
  }

  // For use in a call on `connection`, which must be of the same link.
  Made At(const Connection& connection) const {
    NNHAL_ASSIGN_OR_RETURN(auto current, Current());
    if (current->connection().get() == &connection) return current;
    return MakeStatus(ErrorStatus::kDeadObject, "the daemon was replaced during the call");
  }

  // Returns `call(Current())`, which is a Status or a StatusOr. If that finds the object lost with
  // its worker, it is called again with a new one.
  template <typename Call>
  auto Use(const Call& call) const -> std::invoke_result_t<Call, const Made::value_type&> {
    constexpr int kAttempts = 3;
    for (int attempt = 1;; ++attempt) {
      NNHAL_ASSIGN_OR_RETURN(const auto current, Current());
      auto result = call(current);
      if (!current->LearnFrom(OutcomeOf(result))) return result;
      if (attempt == kAttempts) return absl::UnavailableError(OutcomeOf(result).message());
    }
  }

  // Has it made again at its next use.
  void Discard() const { current_.Discard(); }

 private:
  static absl::Status OutcomeOf(const absl::Status& status) { return status; }
  template <typename T>
  static absl::Status OutcomeOf(const absl::StatusOr<T>& result) {
    return result.status();
  }

  static Made Renew(const std::shared_ptr<DaemonLink>& link, const Remake& remake) {
    NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<Connection> connection, link->Current());
    return remake(connection);
  }

  const std::shared_ptr<DaemonLink> link_;
  const Renewable<const MortalHandle> current_;
};

}  // namespace nnhal::remote
