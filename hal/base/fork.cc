#include "hal/base/fork.h"

#include <fcntl.h>
#include <pthread.h>

#include <atomic>
#include <mutex>
#include <set>
#include <utility>

namespace nnhal {
namespace {

struct ForkState {
  std::atomic<uint32_t> generation = 0;
  std::mutex mutex;  // Held across a fork, so that the child sees a whole set.
  std::set<int> parent_only;
};

ForkState& State();

void AfterForkInChild() {
  ++State().generation;
  const UniqueFd null(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int fd : State().parent_only) dup3(null.get(), fd, O_CLOEXEC);
  State().mutex.unlock();
}

ForkState& State() {
  static ForkState* const state = [] {
    pthread_atfork([] { State().mutex.lock(); }, [] { State().mutex.unlock(); }, AfterForkInChild);
    return new ForkState;
  }();
  return *state;
}

}  // namespace

ForkDetector::ForkDetector() : generation_(State().generation) {}

bool ForkDetector::InChild() const { return State().generation != generation_; }

ParentOnlyFd::ParentOnlyFd(UniqueFd fd) : fd_(std::move(fd)) {
  const std::scoped_lock lock(State().mutex);
  if (fd_.valid()) State().parent_only.insert(fd_.get());
}

ParentOnlyFd::~ParentOnlyFd() {
  const std::scoped_lock lock(State().mutex);
  State().parent_only.erase(fd_.get());
  fd_ = {};
}

}  // namespace nnhal
