#include "service/calls/load_queue.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <optional>
#include <set>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "hal/base/checkpoint.h"
#include "hal/base/spin.h"
#include "hal/base/status.h"

namespace nnhal::service {
namespace {

constexpr std::chrono::milliseconds kTurn{4};

}  // namespace

struct LoadQueue::Load {
  uint64_t account() const { return peer.account->id; }

  // Until it is woken, or no longer wanted.
  void Sleep(std::unique_lock<std::mutex>& lock, Deadline latest = kNoDeadline) {
    wake.wait_for(lock, options.cancellation, TimeUntil(std::min(latest, options.deadline)),
                  [this] { return std::exchange(is_woken, false); });
  }

  void Wake() {
    is_woken = true;
    wake.notify_one();
  }

  const Peer& peer;
  const PrepareOptions& options;
  std::optional<Charge> place;
  int64_t turns = 0;
  Deadline end_of_turn;
  bool is_woken = false;
  std::condition_variable_any wake;
};

LoadQueue::LoadQueue() : LoadQueue(std::max(AvailableCpus() - 1, 1)) {}

absl::Status LoadQueue::Run(const Peer& peer, const PrepareOptions& options,
                            absl::FunctionRef<absl::Status()> work) {
  Load load = {peer, options};
  const absl::Cleanup leave = [&] { Leave(load); };
  NNHAL_RETURN_IF_ERROR(AwaitPlace(load));
  NNHAL_RETURN_IF_ERROR(AwaitTurn(load));
  // A thread that helps with the work may be needed by runs, and so never waits here.
  const auto poll = [&, own = std::this_thread::get_id()] {
    const bool must_wait = std::this_thread::get_id() == own && HasPassed(load.end_of_turn);
    return must_wait ? AwaitTurn(load) : CheckStillWanted(options);
  };
  return Supervise(poll, work);
}

int64_t LoadQueue::unplaced_count() const {
  const std::scoped_lock lock(mutex_);
  return std::ssize(unplaced_);
}

absl::Status LoadQueue::AwaitPlace(Load& load) {
  std::unique_lock lock(mutex_);
  absl::StatusOr<Charge> place = load.peer.Take(Resource::kPrepares);
  if (place.ok()) {
    load.place = *std::move(place);
    return absl::OkStatus();
  }
  if (ErrorStatusOf(place.status()) != ErrorStatus::kResourceExhaustedTransient) {
    return place.status();
  }
  NNHAL_ASSIGN_OR_RETURN(const Charge thread, load.peer.Take(Resource::kThreads),
                         "too many loads are waiting");
  unplaced_.push_back(&load);
  while (!load.place) {
    NNHAL_RETURN_IF_ERROR(CheckStillWanted(load.options), "while waiting for other loads");
    load.Sleep(lock);
  }
  return absl::OkStatus();
}

absl::Status LoadQueue::AwaitTurn(Load& load) {
  NNHAL_RETURN_IF_ERROR(CheckStillWanted(load.options));
  std::unique_lock lock(mutex_);
  const int64_t turns = load.turns;
  FreeLaneOf(load);
  ready_.push_back(&load);
  for (GiveTurns(); load.turns == turns; GiveTurns()) {
    // The first in line keeps the time for all.
    load.Sleep(lock, ready_.front() == &load
                         ? std::ranges::min(lanes_, {}, &Lane::taken_back).taken_back
                         : kNoDeadline);
    if (absl::Status wanted = CheckStillWanted(load.options); !wanted.ok()) {
      StepAside(load);
      return wanted;
    }
  }
  load.end_of_turn = DeadlineAfter(kTurn);
  return absl::OkStatus();
}

void LoadQueue::Leave(Load& load) {
  const std::scoped_lock lock(mutex_);
  std::erase(unplaced_, &load);
  if (std::exchange(load.place, std::nullopt)) GivePlaces();
  StepAside(load);
}

void LoadQueue::StepAside(Load& load) {
  FreeLaneOf(load);
  std::erase(ready_, &load);
  GiveTurns();
  if (ready_.empty()) {
    last_turns_.clear();
  } else {
    ready_.front()->Wake();
  }
}

void LoadQueue::FreeLaneOf(const Load& load) {
  const auto lane = std::ranges::find(lanes_, &load, &Lane::holder);
  if (lane != lanes_.end()) *lane = {};
}

void LoadQueue::GivePlaces() {
  std::set<uint64_t> full;
  unplaced_.remove_if([&](Load* load) {
    if (full.contains(load->account())) return false;
    absl::StatusOr<Charge> place = load->peer.Take(Resource::kPrepares);
    if (!place.ok()) {
      full.insert(load->account());
      return false;
    }
    load->place = *std::move(place);
    load->Wake();
    return true;
  });
}

void LoadQueue::GiveTurns() {
  const Deadline now = BootClock::now();
  for (Lane& lane : lanes_) {
    if (ready_.empty()) return;
    if (now < lane.taken_back) continue;
    const auto next = std::ranges::min_element(ready_, {}, [this](const Load* load) {
      return std::pair(last_turns_[load->account()], load->turns);
    });
    Load& load = **next;
    const bool kept_the_time = next == ready_.begin();
    ready_.erase(next);
    if (kept_the_time && !ready_.empty()) ready_.front()->Wake();
    lane = {&load, now + 2 * kTurn};
    last_turns_[load.account()] = ++turn_count_;
    ++load.turns;
    load.Wake();
  }
}

}  // namespace nnhal::service
