// Room for outputs whose sizes only a run tells.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "hal/device.h"

namespace nnhal {

// Where nothing spills, a run need not know every shape when the first output turns out too small.
// So there is an attempt for each output, and this many more.
inline constexpr size_t kSpareAttempts = 8;
absl::Status OutputsKeepGrowing();

// The output's size, or a first guess.
int64_t FirstRoom(const OperandInfo& output);

// At least `needed`, and enough more than `room` that steady growth seldom needs new memory.
int64_t GrownRoom(int64_t room, int64_t needed);

// For an output that was reported with `shape`, which may be partly unknown, as not fitting `room`.
int64_t RoomFor(const OperandInfo& output, const Dimensions& shape, int64_t room);

// The value of an output that the request has in memory: in its place there, or else in its spill.
std::span<const std::byte> OutputBytes(const ExecutionResult& result,
                                       const ValidatedRequest& request,
                                       const ModelInterface& interface, size_t index);

}  // namespace nnhal
