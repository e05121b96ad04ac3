// The values of the variables that joined instances have between them, wherever each is kept.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "client/instance.h"
#include "client/state.h"
#include "client/transport/state/state_pool.h"
#include "hal/base/patience.h"
#include "hal/device.h"

namespace nnhal {

// For messages: state 3 "cache".
std::string StateLabel(size_t index, const StateLink& link);

// Every other call needs what Lock gives. It takes links and values on trust.
class StateStore {
 public:
  // A model, as far as its state goes.
  struct Member {
    std::weak_ptr<const PreparedModel> model;
    std::shared_ptr<Device> device;
    std::vector<StateLink> links;
  };

  struct Use {
    std::shared_ptr<const Member> member;
    size_t index = 0;  // Of its link.

    const StateLink& link() const { return member->links[index]; }
  };

  enum class Content : uint8_t { kUnset, kInitial, kChanged, kLost };

  struct Variable {
    std::vector<Use> uses;  // The first gives the initial value, if any does.
    OperandInfo encoding;
    std::shared_ptr<DriverBuffer> buffer;  // If null, it is in the pool, at its own index.
    int64_t least_room = 0;                // There, for the outputs whose size is known.
    Dimensions shape;
    Content content = Content::kUnset;
  };

  // A new value for a variable. In the pool, it may lie in the place for the next one.
  struct Change {
    size_t variable = 0;
    const Dimensions* shape = nullptr;
    std::span<const std::byte> bytes;
  };

  explicit StateStore(StatePlace place) : place_(place) {}

  absl::StatusOr<std::unique_lock<std::timed_mutex>> Lock() { return Patience::Lock(mutex_); }

  // Gives the variable of each of the member's links. After a failure all is as before.
  absl::StatusOr<std::vector<size_t>> Add(const std::shared_ptr<const Member>& member);

  const Variable& variable(size_t index) const { return variables_[index]; }
  const StatePool& pool() const { return pool_; }

  // Changes when the place or the shape of any variable does.
  uint64_t version() const { return version_; }

  // Fails if the variable is lost, or if `needs_value` and it has none. The error has no subject.
  absl::Status CheckUsable(size_t index, bool needs_value) const;

  absl::StatusOr<Array> Get(size_t index) const;
  absl::Status Set(std::span<const Change> changes);  // One with no bytes is all zeros.
  absl::Status Reset();

  // For what a run has written. The bytes count only for a variable in the pool.
  absl::Status Advance(std::span<const Change> changes);

  // Gives the next value of each of these variables in the pool at least that much room.
  absl::Status MakeRoom(std::span<const std::pair<size_t, int64_t>> rooms);

  // The next MakeRoom moves the pool, since a run may still write to it.
  void AbandonPool() { pool_.Abandon(); }

  // It has no effect on a variable in the pool.
  void Lose(size_t index, const absl::Status& cause);

 private:
  class Addition;
  using Entries = absl::InlinedVector<StatePool::Entry, 8>;

  Entries PoolEntries(std::span<const Variable> variables) const;
  absl::Status StoreInPool(std::span<const Variable> variables, const Entries& entries);

  const StatePlace place_;
  std::timed_mutex mutex_;
  std::vector<Variable> variables_;
  StatePool pool_;
  uint64_t version_ = 0;
  std::string loss_;  // Why variables are lost.
};

}  // namespace nnhal
