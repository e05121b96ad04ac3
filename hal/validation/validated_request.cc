#include "hal/validation/validated_request.h"

#include <algorithm>
#include <map>
#include <span>
#include <string>

#include "absl/container/inlined_vector.h"
#include "hal/device/driver_buffer.h"
#include "hal/validation/counts.h"
#include "hal/validation/names.h"
#include "hal/validation/rules.h"

namespace nnhal {
namespace {

absl::Status CheckOmitted(const RequestArgument& argument, const InterfaceOperand& operand) {
  if (argument.location != DataLocation{} || argument.shape().has_rank()) {
    return InvalidArgument("an argument with no value takes no location or dimensions");
  }
  if (!operand.omissible) return InvalidArgument("is required, but has no value");
  return absl::OkStatus();
}

// Leaves all that is known of the shape in `argument`. Returns the size, if that is known.
absl::StatusOr<std::optional<int64_t>> CheckAndCompleteShape(RequestArgument& argument,
                                                             const InterfaceOperand& operand,
                                                             Direction direction) {
  Dimensions& shape = argument.dimensions;
  if (argument.is_exact) {
    NNHAL_RETURN_IF_ERROR(validation::CheckExactness(operand, argument.shape()));
  } else {
    if (shape.empty()) shape = operand.dimensions;
    argument.is_exact = operand.is_exact;
  }
  if (operand.element_size() > 0 && !operand.is_tensor() && !shape.empty()) {
    return InvalidArgument("a ", operand.type, " has no dimensions, got ", ShapeText(shape));
  }
  NNHAL_ASSIGN_OR_RETURN(const int64_t size, CheckedByteSize(operand, shape));
  if (!Satisfies(shape, operand.shape())) {
    return InvalidArgument("shape ", ShapeText(shape), " does not repeat the model's ",
                           ShapeText(operand.dimensions));
  }
  if (IsFullyKnown(operand, argument.shape())) return size;
  if (direction == Direction::kOutput) return std::nullopt;
  return InvalidArgument("needs a fully known shape, got ", ShapeText(shape));
}

absl::Status CheckInMemory(const Memory& pool, RequestArgument& argument,
                           const InterfaceOperand& operand, Direction direction) {
  const DataLocation& location = argument.location;
  NNHAL_RETURN_IF_ERROR(validation::CheckLocationInPool(location, operand.type, pool));
  if (location.length == 0 && !argument.is_exact && !operand.is_exact) {
    return InvalidArgument("the length must be above 0");
  }
  if (direction == Direction::kInput ? !pool.readable() : !pool.writable()) {
    return InvalidArgument("pool ", location.pool_index, " is not ",
                           direction == Direction::kInput ? "readable" : "writable");
  }
  NNHAL_ASSIGN_OR_RETURN(const std::optional<int64_t> size,
                         CheckAndCompleteShape(argument, operand, direction));
  // The size of a type that no device here knows is 0, and says nothing.
  if (!size || location.length == *size || operand.element_size() == 0) return absl::OkStatus();
  return InvalidArgument("a ", operand.type, " of shape ", ShapeText(argument.dimensions),
                         " needs ", *size, " bytes, got length ", location.length);
}

absl::Status CheckInBuffer(const DriverBuffer& buffer, RequestArgument& argument,
                           const ModelInterface& interface, Direction direction, int32_t index) {
  if (argument.location != DataLocation{argument.location.pool_index}) {
    return InvalidArgument("in a driver buffer, the offset, length and padding must be 0");
  }
  if (!buffer.Serves(interface, direction, index)) {
    return InvalidArgument("its driver buffer was not allocated for this role");
  }
  const InterfaceOperand& operand = interface.operands(direction)[index];
  NNHAL_RETURN_IF_ERROR(CheckAndCompleteShape(argument, operand, direction).status());
  const auto merged = MergeShapes(argument.shape(), buffer.operand().shape());
  if (merged) return CheckedByteSize(operand, merged->dimensions).status();
  return InvalidArgument("shape ", ShapeText(argument.dimensions),
                         " contradicts its driver buffer, ", buffer.operand());
}

absl::Status CheckArgument(std::span<const RequestPool> pools, RequestArgument& argument,
                           const ModelInterface& interface, Direction direction, int32_t index) {
  const InterfaceOperand& operand = interface.operands(direction)[index];
  if (argument.has_no_value) return CheckOmitted(argument, operand);
  NNHAL_RETURN_IF_ERROR(validation::CheckLocationFields(argument.location));
  NNHAL_RETURN_IF_ERROR(validation::CheckPoolIndex(argument.location, pools.size()));
  const RequestPool& pool = pools[argument.location.pool_index];
  return pool.memory != nullptr
             ? CheckInMemory(*pool.memory, argument, operand, direction)
             : CheckInBuffer(*pool.buffer, argument, interface, direction, index);
}

absl::Status CheckArguments(std::span<const RequestPool> pools,
                            std::span<RequestArgument> arguments, const ModelInterface& interface,
                            Direction direction) {
  if (const auto& operands = interface.operands(direction); arguments.size() != operands.size()) {
    return InvalidArgument("the model has ", Counted(std::ssize(operands), Text(direction)),
                           ", but the request has ", arguments.size(), NameList(operands));
  }
  for (int32_t i = 0; i < std::ssize(arguments); ++i) {
    NNHAL_RETURN_IF_ERROR(CheckArgument(pools, arguments[i], interface, direction, i),
                          interface.Label(direction, i));
  }
  return absl::OkStatus();
}

absl::Status CheckNamedSizes(std::span<const RequestArgument> inputs,
                             const ModelInterface& interface) {
  std::map<std::string_view, std::pair<size_t, int64_t>> first_uses;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::vector<std::string>& names = interface.inputs[i].size_names;
    for (size_t axis = 0; axis < names.size() && !inputs[i].has_no_value; ++axis) {
      if (names[axis].empty()) continue;
      const int64_t size = inputs[i].dimensions[axis];
      const auto [input, expected] = first_uses.try_emplace(names[axis], i, size).first->second;
      if (size == expected) continue;
      return InvalidArgument(interface.Label(Direction::kInput, i), ": size ", Quoted(names[axis]),
                             " is ", size, ", but it is ", expected, " in ",
                             interface.Label(Direction::kInput, input));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckPools(std::span<const RequestPool> pools) {
  NNHAL_RETURN_IF_ERROR(CheckLimits({.pools = std::ssize(pools)}));
  for (size_t i = 0; i < pools.size(); ++i) {
    if ((pools[i].memory == nullptr) == (pools[i].buffer == nullptr)) {
      return InvalidArgument("pool ", i, " must be either memory or a driver buffer");
    }
  }
  return absl::OkStatus();
}

// A driver buffer is used whole, so it counts as a file of one byte.
FileRange RangeOf(const RequestPool& pool, const DataLocation& location) {
  if (pool.memory != nullptr) return FileRange::Of(*pool.memory, location);
  return {{UINT64_MAX, reinterpret_cast<uintptr_t>(pool.buffer.get())}, 0, 1};
}

struct Use {
  FileRange range;
  Direction direction;
  size_t index;
};

bool Overlap(const FileRange& a, const FileRange& b) {
  return a.file == b.file && a.begin < b.end && b.begin < a.end;
}

bool OverlapsAny(const FileRange& range, std::span<const FileRange> sorted_and_disjoint) {
  const auto first_not_before =
      std::ranges::partition_point(sorted_and_disjoint, [&](const FileRange& other) {
        return std::pair(other.file, other.end) <= std::pair(range.file, range.begin);
      });
  return first_not_before != sorted_and_disjoint.end() && Overlap(range, *first_not_before);
}

absl::Status CheckOverlap(const Request& request, const ModelInterface& interface) {
  absl::InlinedVector<Use, 16> uses;
  const auto collect = [&](std::span<const RequestArgument> arguments, Direction direction) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].has_no_value) continue;
      const DataLocation& location = arguments[i].location;
      const RequestPool& pool = request.pools[location.pool_index];
      // State may be read by the run that writes it.
      if (direction == Direction::kInput && pool.buffer != nullptr && pool.buffer->is_state())
        continue;
      const FileRange range = RangeOf(pool, location);
      if (range.begin < range.end) uses.push_back({range, direction, i});
    }
  };
  collect(request.inputs, Direction::kInput);
  collect(request.outputs, Direction::kOutput);
  std::ranges::sort(uses, {}, &Use::range);

  // Outputs seen so far overlap nothing, so only the use that reaches furthest can be hit.
  const Use* furthest = nullptr;
  for (const Use& use : uses) {
    const bool is_output = use.direction == Direction::kOutput;
    if (is_output && OverlapsAny(use.range, interface.constants)) {
      return InvalidArgument(interface.Label(use.direction, use.index),
                             " overlaps a constant of the model");
    }
    const bool overlaps = furthest != nullptr && Overlap(furthest->range, use.range);
    if (overlaps && (is_output || furthest->direction == Direction::kOutput)) {
      return InvalidArgument(interface.Label(use.direction, use.index), " overlaps ",
                             interface.Label(furthest->direction, furthest->index));
    }
    if (!overlaps || use.range.end > furthest->range.end) furthest = &use;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ValidatedRequest> ValidateRequest(Request request, const ModelInterface& interface) {
  NNHAL_RETURN_IF_ERROR(CheckPools(request.pools));
  NNHAL_RETURN_IF_ERROR(
      CheckArguments(request.pools, request.inputs, interface, Direction::kInput));
  NNHAL_RETURN_IF_ERROR(
      CheckArguments(request.pools, request.outputs, interface, Direction::kOutput));
  NNHAL_RETURN_IF_ERROR(CheckNamedSizes(request.inputs, interface));
  NNHAL_RETURN_IF_ERROR(CheckOverlap(request, interface));
  return ValidatedRequest(std::move(request), interface);
}

absl::Status ValidateForFencedRun(const ValidatedRequest& request,
                                  const ModelInterface& interface) {
  for (size_t i = 0; i < request->outputs.size(); ++i) {
    const RequestArgument& output = request->outputs[i];
    if (output.has_no_value) continue;
    const DriverBuffer* buffer = request->pools[output.location.pool_index].buffer.get();
    const DeclaredShape shape = buffer != nullptr
                                    ? *MergeShapes(output.shape(), buffer->operand().shape())
                                    : output.shape();
    if (!IsFullyKnown(interface.outputs[i], shape)) {
      return InvalidArgument(interface.Label(Direction::kOutput, i),
                             ": a fenced run needs a fully known shape, got ",
                             ShapeText(shape.dimensions));
    }
  }
  return absl::OkStatus();
}

}  // namespace nnhal
