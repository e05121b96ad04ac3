#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <new>
#include <utility>

#include "hal/base/patience.h"
#include "hal/base/status.h"
#include "hal/base/thread.h"

namespace nnhal {

// An object that is made whenever it is needed and there is no good one. Making it may take longer
// than a caller is willing to wait, so it then goes on in the background. Otherwise a program whose
// every call has a short deadline would never get it. Thread-safe.
template <typename T>
class Renewable {
 public:
  using Made = absl::StatusOr<std::shared_ptr<T>>;
  using Make = std::function<Made()>;

  // `make` owns all that it uses, since it may outlive this.
  explicit Renewable(Make make, std::shared_ptr<T> first = nullptr)
      : state_(std::make_shared<State>(std::move(make), std::move(first))) {}

  Made Get() const {
    return Get([](const T&) { return true; });
  }

  // `is_good` does not block.
  template <typename IsGood>
  Made Get(const IsGood& is_good) const {
    State& state = *state_;
    std::unique_lock lock(state.mutex);
    if (state.object != nullptr && !state.is_discarded && is_good(*state.object)) {
      return state.object;
    }
    const bool is_first = !std::exchange(state.is_being_made, true);
    lock.unlock();
    if (is_first) Begin();
    Made made;
    NNHAL_RETURN_IF_ERROR(Patience::Await([&](std::chrono::nanoseconds longest) {
      std::unique_lock waiting(state.mutex);
      if (!state.ended.wait_for(waiting, longest, [&] { return !state.is_being_made; })) {
        return false;
      }
      made = state.object != nullptr ? Made(state.object) : Made(state.failure);
      return true;
    }));
    return made;
  }

  // The next Get lets go of the present object, and makes another. This never waits.
  void Discard() const {
    const std::scoped_lock lock(state_->mutex);
    state_->is_discarded = true;
  }

 private:
  struct State {
    void Renew() {
      std::unique_lock lock(mutex);
      std::shared_ptr<T> old = std::move(object);
      lock.unlock();
      old = nullptr;  // It goes first, and frees its quota.
      try {
        End(make());
      } catch (const std::bad_alloc&) {
        End(absl::ResourceExhaustedError("out of memory"));
      }
    }

    void End(Made made) {
      const std::scoped_lock lock(mutex);
      if (made.ok()) {
        object = *std::move(made);
        is_discarded = false;
      } else {
        failure = made.status();
      }
      is_being_made = false;
      ended.notify_all();
    }

    const Make make;
    std::shared_ptr<T> object;
    std::mutex mutex;
    std::condition_variable ended;
    absl::Status failure;  // Of the last attempt.
    bool is_being_made = false;
    bool is_discarded = false;
  };

  void Begin() const {
    if (Patience::IsLimited()) {
      absl::StatusOr<std::jthread> thread = StartThread([state = state_] { state->Renew(); });
      if (thread.ok()) return thread->detach();
    }
    state_->Renew();
  }

  const std::shared_ptr<State> state_;
};

}  // namespace nnhal
