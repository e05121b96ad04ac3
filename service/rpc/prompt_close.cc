#include "service/rpc/prompt_close.h"

#include <unistd.h>

#include <csignal>
#include <ctime>

namespace nnhal::service {

// Lingering ends when the thread has a signal to handle.
void ClosePromptly(UniqueFd connection) {
  struct sigaction action = {};
  action.sa_flags = SA_RESTART;
  action.sa_handler = [](int) {};
  sigaction(SIGURG, &action, nullptr);
  sigevent event = {.sigev_signo = SIGURG, .sigev_notify = SIGEV_THREAD_ID};
  event._sigev_un._tid = gettid();
  timer_t timer = {};
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) return;
  constexpr timespec kInterval = {.tv_nsec = 200'000};
  constexpr itimerspec kSchedule = {kInterval, kInterval};
  timer_settime(timer, 0, &kSchedule, nullptr);
  connection = UniqueFd();
  timer_delete(timer);
}

}  // namespace nnhal::service
