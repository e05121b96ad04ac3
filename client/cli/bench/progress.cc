#include "client/cli/bench/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <string_view>
#include <utility>

#include "hal/base/thread.h"

namespace nnhal::cli {
namespace {

constexpr std::chrono::milliseconds kInterval{500};
constexpr const char* kEraseLine = "\r\x1b[K";

bool CanErase() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

// A job that the shell runs in the background would write over the prompt.
bool IsInBackground() {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

// A line that wraps could not be erased.
std::string CutToFit(const std::string& line) {
  winsize size = {};
  const bool is_known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return is_known ? line.substr(0, size.ws_col - 1) : line;
}

}  // namespace

Progress::Progress(std::string activity, int64_t total)
    : activity_(std::move(activity)), total_(total) {
  if (!CanErase()) return;
  auto thread = StartThread([this](const std::stop_token& stop) { Show(stop); });
  if (thread.ok()) thread_ = *std::move(thread);
}

void Progress::Show(const std::stop_token& stop) const {
  const auto start = std::chrono::steady_clock::now();
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any wake;
  bool is_shown = false;
  while (!wake.wait_for(lock, stop, kInterval, [&] { return stop.stop_requested(); })) {
    if (IsInBackground()) continue;
    const int64_t seconds = (std::chrono::steady_clock::now() - start) / std::chrono::seconds(1);
    const std::string steps = total_ > 0 ? Text(": ", done_.load(), " of ", total_) : "";
    std::cerr << kEraseLine + CutToFit(Text(activity_, steps, " (", seconds, " s)"));
    is_shown = true;
  }
  if (is_shown) std::cerr << kEraseLine;
}

}  // namespace nnhal::cli
