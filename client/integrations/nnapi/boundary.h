// What every function of the C API does at its edge.
#pragma once

#include <NeuralNetworks.h>

#include <algorithm>
#include <chrono>
#include <initializer_list>
#include <source_location>
#include <type_traits>

#include "absl/functional/function_ref.h"
#include "hal/base/deadline.h"
#include "hal/base/status.h"
#include "hal/model/operand_info.h"

namespace nnhal::nnapi {

// Runs the body of a C function, unless one of the `required` pointers is null. Turns its status,
// or an exception, into a result code, and logs why it failed.
int Guard(std::initializer_list<const void*> required, absl::FunctionRef<absl::Status()> body,
          std::source_location caller = std::source_location::current());

// Statuses for the result codes that the HAL does not have.
absl::Status BadState(std::string_view message);
absl::Status Unmappable(const absl::Status& cause);

// For a run whose request was valid. A shape or an index that it met and could not take is
// InvalidArgument in the HAL, but OP_FAILED here.
absl::Status OutcomeOfRun(const absl::Status& status);

// For the list of required pointers: an array may be null if it has no elements.
inline const void* UnlessEmpty(const void* array, size_t count) { return count == 0 ? "" : array; }

// Likewise: whether an array and all of its elements are there.
template <typename T>
const void* RequireAll(const T* const* array, uint32_t count) {
  return array != nullptr && std::count(array, array + count, nullptr) == 0 ? "" : nullptr;
}

// Likewise, for where a result goes. It holds `none` from now on, so that no error leaves it unset.
template <typename T>
const void* Cleared(T* result, std::type_identity_t<T> none = {}) {
  if (result != nullptr) *result = none;
  return static_cast<const void*>(result);
}

// Checks only what it must in order to read the struct.
absl::StatusOr<OperandInfo> ToOperandInfo(const ANeuralNetworksOperandType& type);

inline absl::Status CheckIndex(const char* what, int64_t index, size_t count) {
  if (index >= 0 && index < static_cast<int64_t>(count)) return absl::OkStatus();
  return InvalidArgument("there is no ", what, " ", index, " among ", count);
}

// Timeouts and timing mean something only when one device does all the work.
inline absl::Status CheckForOneDevice(bool is_for_one_device) {
  if (is_for_one_device) return absl::OkStatus();
  return InvalidArgument("it needs a compilation from createForDevices with exactly one device");
}

inline std::chrono::nanoseconds ToDuration(uint64_t nanoseconds) {
  return std::chrono::nanoseconds(std::min<uint64_t>(nanoseconds, INT64_MAX));
}

// A timeout of 0 is none.
inline Deadline DeadlineFor(uint64_t timeout) {
  return timeout == 0 ? kNoDeadline : DeadlineAfter(ToDuration(timeout));
}

}  // namespace nnhal::nnapi
