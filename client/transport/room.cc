#include "client/transport/room.h"

#include <algorithm>

#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal {

absl::Status OutputsKeepGrowing() {
  return MakeStatus(ErrorStatus::kOutputInsufficientSize, "the outputs grow with every attempt");
}

int64_t FirstRoom(const OperandInfo& output) {
  constexpr int64_t kGuess = 4096;
  return IsFullyKnown(output) ? output.byte_size() : kGuess;
}

int64_t GrownRoom(int64_t room, int64_t needed) {
  return std::max(needed, std::min(room + room / 4, kMaxOperandBytes));
}

int64_t RoomFor(const OperandInfo& output, const Dimensions& shape, int64_t room) {
  return GrownRoom(room, IsFullyKnown(output, {shape}) ? output.element_size() * ElementCount(shape)
                                                       : std::min(2 * room, kMaxOperandBytes));
}

std::span<const std::byte> OutputBytes(const ExecutionResult& result,
                                       const ValidatedRequest& request,
                                       const ModelInterface& interface, size_t index) {
  const auto& [shape, is_sufficient] = result.output_shapes[index];
  const DataLocation& place = request->outputs[index].location;
  const std::byte* data = is_sufficient
                              ? request->pools[place.pool_index].memory->data() + place.offset
                              : result.spills[index].memory->data() + result.spills[index].offset;
  return {data, static_cast<size_t>(interface.outputs[index].element_size() * ElementCount(shape))};
}

}  // namespace nnhal
