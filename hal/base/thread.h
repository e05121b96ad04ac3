#pragma once

#include <system_error>
#include <thread>
#include <utility>

#include "hal/base/status.h"

namespace nnhal {

// Starts a thread, or says that the system has none to give.
template <typename Body>
absl::StatusOr<std::jthread> StartThread(Body body) {
  try {
    return std::jthread(std::move(body));
  } catch (const std::system_error& error) {
    return absl::ResourceExhaustedError(Text("cannot start a thread: ", error.code().message()));
  }
}

}  // namespace nnhal
