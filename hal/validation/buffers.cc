// The rules on allocating driver buffers, and on copying to and from them.
#include <optional>

#include "hal/base/status.h"
#include "hal/device.h"
#include "hal/device/driver_buffer.h"

namespace nnhal {
namespace {

class RoleMerger {
 public:
  explicit RoleMerger(const Allocation& allocation) : allocation_(allocation) {}

  absl::Status Add(const BufferRole& role, Direction direction) {
    NNHAL_ASSIGN_OR_RETURN(const OperandInfo* operand, Find(role, direction));
    if (!(role.probability > 0 && role.probability <= 1)) {
      return InvalidArgument("the probability must be above 0 and at most 1, got ",
                             role.probability);
    }
    const uint64_t model = allocation_.models[role.model_index]->interface().id;
    if (!roles.emplace(model, direction, role.io_index).second) {
      return InvalidArgument("it is listed twice");
    }
    if (!merged) merged = operand->WithShape(allocation_.dimensions);
    if (!SameEncoding(*merged, *operand)) {
      return InvalidArgument("it is ", *operand, ", but an earlier role is ", *merged);
    }
    const std::optional<DeclaredShape> shape = MergeShapes(merged->shape(), operand->shape());
    if (!shape || (!operand->is_tensor() && shape->has_rank())) {
      return InvalidArgument("it is ", *operand, ", which contradicts the shape ",
                             ShapeText(merged->dimensions));
    }
    merged = merged->WithDeclaredShape(*shape);
    return absl::OkStatus();
  }

  std::optional<OperandInfo> merged;
  RoleSet roles;

 private:
  absl::StatusOr<const OperandInfo*> Find(const BufferRole& role, Direction direction) const {
    const auto& models = allocation_.models;
    if (role.model_index < 0 || role.model_index >= std::ssize(models) ||
        models[role.model_index] == nullptr) {
      return InvalidArgument("there is no model ", role.model_index, " among ", models.size());
    }
    const auto& operands = models[role.model_index]->interface().operands(direction);
    if (role.io_index < 0 || role.io_index >= std::ssize(operands)) {
      return InvalidArgument("there is no ", direction, " ", role.io_index, " among ",
                             operands.size());
    }
    return &operands[role.io_index];
  }

  const Allocation& allocation_;
};

absl::Status CheckExactSize(const Memory& memory, const OperandInfo& data) {
  NNHAL_ASSIGN_OR_RETURN(const int64_t size, CheckedByteSize(data, data.dimensions));
  if (memory.size() == size) return absl::OkStatus();
  return InvalidArgument(data, " takes ", size, " bytes, but the memory has ", memory.size());
}

}  // namespace

absl::StatusOr<ValidatedAllocation> ValidateAllocation(Allocation allocation) {
  const size_t role_count = allocation.input_roles.size() + allocation.output_roles.size();
  if (allocation.models.empty() || role_count == 0) {
    return InvalidArgument("a buffer needs at least one model and one role");
  }
  if (std::max(role_count, allocation.models.size()) > kMaxBufferRoles) {
    return InvalidArgument("a buffer may have at most ", kMaxBufferRoles, " models and roles");
  }
  NNHAL_RETURN_IF_ERROR(CheckedByteSize(OperandType::kTensorBool8, allocation.dimensions).status());
  RoleMerger merger(allocation);
  for (const Direction direction : {Direction::kInput, Direction::kOutput}) {
    const auto& roles =
        direction == Direction::kInput ? allocation.input_roles : allocation.output_roles;
    for (size_t i = 0; i < roles.size(); ++i) {
      NNHAL_RETURN_IF_ERROR(merger.Add(roles[i], direction), direction, " role ", i);
    }
  }
  NNHAL_RETURN_IF_ERROR(CheckedByteSize(*merger.merged, merger.merged->dimensions).status());
  ValidatedAllocation validated(std::move(allocation));
  validated.operand_ = *std::move(merger.merged);
  validated.roles_ = std::move(merger.roles);
  return validated;
}

absl::StatusOr<Dimensions> DriverBuffer::ValidateSource(const Memory& source,
                                                        const Dimensions& dimensions) const {
  if (!source.readable()) return InvalidArgument("the memory is not readable");
  const Dimensions& shape = dimensions.empty() ? operand_.dimensions : dimensions;
  if (!IsFullyKnown(operand_, {shape, operand_.is_exact}) || !Satisfies(shape, operand_.shape()) ||
      (!operand_.is_tensor() && !shape.empty())) {
    return InvalidArgument(ShapeText(shape), " is not a fully known shape of ", operand_);
  }
  NNHAL_RETURN_IF_ERROR(CheckExactSize(source, operand_.WithShape(shape)));
  return shape;
}

absl::Status DriverBuffer::ValidateTarget(const Memory& target, const Dimensions& shape) const {
  if (!target.writable()) return InvalidArgument("the memory is not writable");
  return CheckExactSize(target, operand_.WithShape(shape));
}

absl::StatusOr<int64_t> DriverBuffer::ValidateShape(const Dimensions& shape) const {
  if (!Satisfies(shape, operand_.shape()) || (!operand_.is_tensor() && !shape.empty())) {
    return InvalidArgument(ShapeText(shape), " is not a shape of ", operand_);
  }
  return CheckedByteSize(operand_, shape);
}

}  // namespace nnhal
