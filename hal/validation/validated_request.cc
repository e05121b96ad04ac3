#include "hal/validation/validated_request.h"

#include <algorithm>
#include <span>
#include <string>

#include "absl/container/inlined_vector.h"
#include "hal/validation/rules.h"

namespace nnhal {
namespace {

enum class Direction : uint8_t { kInput, kOutput };

std::string Label(Direction direction, size_t index) {
  return Text(direction == Direction::kInput ? "input " : "output ", index);
}

absl::Status CheckOmitted(const RequestArgument& argument, const InterfaceOperand& operand) {
  if (argument.location != DataLocation{} || !argument.dimensions.empty()) {
    return InvalidArgument("an argument with no value takes no location or dimensions");
  }
  if (!operand.omissible) return InvalidArgument("is required, but has no value");
  return absl::OkStatus();
}

// Leaves all that is known of the shape in `argument`.
absl::Status CheckAndCompleteShape(RequestArgument& argument, const InterfaceOperand& operand,
                                   Direction direction) {
  Dimensions& shape = argument.dimensions;
  if (shape.empty()) shape = operand.dimensions;
  if (IsScalar(operand.type) && !shape.empty()) {
    return InvalidArgument("a ", operand.type, " has no dimensions, got ", ShapeText(shape));
  }
  NNHAL_ASSIGN_OR_RETURN(const int64_t size, CheckedByteSize(operand.type, shape));
  if (!Satisfies(shape, operand.dimensions)) {
    return InvalidArgument("shape ", ShapeText(shape), " does not repeat the model's ",
                           ShapeText(operand.dimensions));
  }
  if (!IsFullyKnown(operand.type, shape)) {
    if (direction == Direction::kOutput) return absl::OkStatus();
    return InvalidArgument("needs a fully known shape, got ", ShapeText(shape));
  }
  if (IsCore(operand.type) && argument.location.length != size) {
    return InvalidArgument("a ", operand.type, " of shape ", ShapeText(shape), " needs ", size,
                           " bytes, got length ", argument.location.length);
  }
  return absl::OkStatus();
}

absl::Status CheckArgument(const Request& request, RequestArgument& argument,
                           const InterfaceOperand& operand, Direction direction) {
  if (argument.has_no_value) return CheckOmitted(argument, operand);
  const DataLocation& location = argument.location;
  NNHAL_RETURN_IF_ERROR(validation::CheckLocationFields(location));
  NNHAL_ASSIGN_OR_RETURN(const Memory* pool,
                         validation::CheckLocationInPool(location, operand.type, request.pools));
  if (location.length == 0) return InvalidArgument("the length must be above 0");
  if (direction == Direction::kInput ? !pool->readable() : !pool->writable()) {
    return InvalidArgument("pool ", location.pool_index, " is not ",
                           direction == Direction::kInput ? "readable" : "writable");
  }
  return CheckAndCompleteShape(argument, operand, direction);
}

absl::Status CheckArguments(const Request& request, std::span<RequestArgument> arguments,
                            std::span<const InterfaceOperand> operands, Direction direction) {
  if (arguments.size() != operands.size()) {
    const char* noun = direction == Direction::kInput ? "input" : "output";
    return InvalidArgument("the model has ", Counted(std::ssize(operands), noun),
                           ", but the request has ", arguments.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    NNHAL_RETURN_IF_ERROR(CheckArgument(request, arguments[i], operands[i], direction),
                          Label(direction, i));
  }
  return absl::OkStatus();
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
      uses.push_back({FileRange::Of(*request.pools[location.pool_index], location), direction, i});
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
      return InvalidArgument(Label(use.direction, use.index), " overlaps a constant of the model");
    }
    const bool overlaps = furthest != nullptr && Overlap(furthest->range, use.range);
    if (overlaps && (is_output || furthest->direction == Direction::kOutput)) {
      return InvalidArgument(Label(use.direction, use.index), " overlaps ",
                             Label(furthest->direction, furthest->index));
    }
    if (!overlaps || use.range.end > furthest->range.end) furthest = &use;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ValidatedRequest> ValidateRequest(Request request, const ModelInterface& interface) {
  NNHAL_RETURN_IF_ERROR(validation::CheckPools(request.pools));
  NNHAL_RETURN_IF_ERROR(
      CheckArguments(request, request.inputs, interface.inputs, Direction::kInput));
  NNHAL_RETURN_IF_ERROR(
      CheckArguments(request, request.outputs, interface.outputs, Direction::kOutput));
  NNHAL_RETURN_IF_ERROR(CheckOverlap(request, interface));
  return ValidatedRequest(std::move(request), interface);
}

}  // namespace nnhal
