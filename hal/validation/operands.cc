#include <algorithm>
#include <cmath>

#include "hal/base/checkpoint.h"
#include "hal/model/elements.h"
#include "hal/validation/rules.h"
#include "hal/validation/validated_model.h"

namespace nnhal {
namespace validation {
namespace {

bool IsPositiveAndFinite(float scale) { return scale > 0 && std::isfinite(scale); }

// The types that compressed weights may have.
bool IsCompressible(OperandType type) {
  return IsBuiltIn(type) && IsInteger(ElementTypeOf(type)) && ElementSize(type) == 1;
}

absl::Status CheckSizeNames(const OperandInfo& operand) {
  if (operand.size_names.empty()) return absl::OkStatus();
  if (operand.size_names.size() != operand.dimensions.size()) {
    return InvalidArgument("a shape of rank ", operand.rank(), " cannot have ",
                           Counted(std::ssize(operand.size_names), "size name"));
  }
  for (int axis = 0; axis < operand.rank(); ++axis) {
    const std::string& name = operand.size_names[axis];
    if (name.size() > kMaxSizeNameBytes) {
      return InvalidArgument("the name of size ", axis, " is above the limit of ",
                             kMaxSizeNameBytes, " bytes");
    }
    if (!name.empty() && (operand.dimensions[axis] != 0 || operand.is_exact)) {
      return InvalidArgument("size ", axis, " is known, so it cannot be named ", Quoted(name));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckShape(const OperandInfo& operand) {
  NNHAL_RETURN_IF_ERROR(CheckSizeNames(operand));
  NNHAL_RETURN_IF_ERROR(CheckExactness(operand, operand.shape()));
  const bool is_known = IsCore(operand.type) || operand.element_size() > 0;
  if (is_known && !operand.is_tensor() && operand.rank() > 0) {
    return InvalidArgument("a ", operand.type, " has no dimensions, got ",
                           ShapeText(operand.dimensions));
  }
  return CheckedByteSize(operand, operand.dimensions).status();
}

absl::Status CheckScale(const OperandInfo& operand) {
  const float scale = operand.scale;
  const char* rule = nullptr;
  if (operand.type == OperandType::kTensorInt32 ||
      (IsCompressible(operand.type) && operand.channels() == nullptr)) {
    if (scale != 0 && !IsPositiveAndFinite(scale)) rule = "finite and at least 0";
  } else if (IsQuantized(operand.type) &&
             operand.type != OperandType::kTensorQuant8SymmPerChannel) {
    if (!IsPositiveAndFinite(scale)) rule = "finite and above 0";
  } else if (scale != 0) {
    rule = "0";
  }
  if (rule == nullptr) return absl::OkStatus();
  return InvalidArgument("the scale of a ", operand.type, " must be ", rule, ", got ", scale);
}

absl::Status CheckZeroPoint(const OperandInfo& operand) {
  const bool is_asymmetric = operand.type == OperandType::kTensorQuant8Asymm ||
                             operand.type == OperandType::kTensorQuant8AsymmSigned ||
                             operand.type == OperandType::kTensorQuant16Asymm ||
                             (IsCompressible(operand.type) && operand.scale != 0);
  const ValueRange range = is_asymmetric ? RangeOf(ElementTypeOf(operand.type)) : ValueRange{0, 0};
  if (operand.zero_point >= range.lowest && operand.zero_point <= range.highest) {
    return absl::OkStatus();
  }
  return InvalidArgument("the zero point of a ", operand.type, " must be ",
                         is_asymmetric ? Text(range.lowest, " to ", range.highest) : "0", ", got ",
                         operand.zero_point);
}

absl::Status CheckChannels(const OperandInfo& operand) {
  const ChannelQuantization* channels = operand.channels();
  if (channels == nullptr) return InvalidArgument("a ", operand.type, " needs channel scales");
  if (channels->axis < 0 || channels->axis >= operand.rank() ||
      operand.dimensions[channels->axis] == 0) {
    return InvalidArgument("channel axis ", channels->axis, " is not a known axis of shape ",
                           ShapeText(operand.dimensions));
  }
  if (channels->block_size < 0 ||
      (!IsBuiltIn(operand.type) && (channels->block_size != 0 || !channels->zero_points.empty()))) {
    return InvalidArgument("a ", operand.type, " cannot have blocks of ", channels->block_size,
                           " and ",
                           Counted(std::ssize(channels->zero_points), "channel zero point"));
  }
  int64_t count = operand.dimensions[channels->axis];
  if (channels->block_size > 0) {
    count = operand.element_count() / count * DivideRoundingUp(count, channels->block_size);
  }
  if (std::ssize(channels->scales) != count) {
    return InvalidArgument("needs ", Counted(count, "channel scale"), ", got ",
                           channels->scales.size());
  }
  const ValueRange range = RangeOf(ElementTypeOf(operand.type));
  const auto is_in_range = [&](int32_t value) {
    return value >= range.lowest && value <= range.highest;
  };
  if (!channels->zero_points.empty() &&
      (std::ssize(channels->zero_points) != count ||
       !std::ranges::all_of(channels->zero_points, is_in_range))) {
    return InvalidArgument("needs none or ", Counted(count, "channel zero point"), ", each ",
                           range.lowest, " to ", range.highest);
  }
  // Compressed weights are only ever multiplied by their scales.
  const bool has_any_sign = IsBuiltIn(operand.type);
  for (size_t i = 0; i < channels->scales.size(); ++i) {
    Checkpoint(2);
    const float scale = channels->scales[i];
    if (has_any_sign ? !std::isfinite(scale) : !IsPositiveAndFinite(scale)) {
      return InvalidArgument("channel scale ", i, " must be finite",
                             has_any_sign ? "" : " and above 0", ", got ", scale);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckExtraParams(const OperandInfo& operand) {
  if (operand.type == OperandType::kTensorQuant8SymmPerChannel) return CheckChannels(operand);
  if (operand.channels() != nullptr) {
    if (IsCompressible(operand.type)) return CheckChannels(operand);
    return InvalidArgument("a ", operand.type, " takes no channel scales");
  }
  if (!IsVendorType(operand.type) && std::holds_alternative<ExtensionData>(operand.extra_params)) {
    return InvalidArgument("a ", operand.type, " takes no extension data");
  }
  return absl::OkStatus();
}

absl::Status CheckInfo(const OperandInfo& operand) {
  NNHAL_RETURN_IF_ERROR(CheckShape(operand));
  NNHAL_RETURN_IF_ERROR(CheckScale(operand));
  NNHAL_RETURN_IF_ERROR(CheckZeroPoint(operand));
  return CheckExtraParams(operand);
}

absl::Status CheckConstantSize(const Operand& operand) {
  if (!IsFullyKnown(operand)) {
    return InvalidArgument("a constant needs a fully known shape, got ",
                           ShapeText(operand.dimensions));
  }
  if (operand.element_size() > 0 && operand.location.length != operand.byte_size()) {
    return InvalidArgument("a constant ", operand, " needs ", operand.byte_size(),
                           " bytes, got length ", operand.location.length);
  }
  return absl::OkStatus();
}

absl::Status CheckCopiedConstant(const Model& model, const Operand& operand) {
  const DataLocation& location = operand.location;
  if (location.pool_index != 0) {
    return InvalidArgument("a CONSTANT_COPY must have pool index 0, got ", location.pool_index);
  }
  if (location.offset + location.length > std::ssize(model.operand_values)) {
    return InvalidArgument("bytes ", location.offset, " to ", location.offset + location.length,
                           " lie outside the ", model.operand_values.size(),
                           " bytes of operand values");
  }
  if (!IsVendorType(operand.type) && location.offset % ElementSize(operand.type) != 0) {
    return InvalidArgument("offset ", location.offset, " must be a multiple of ",
                           ElementSize(operand.type), " for ", operand.type);
  }
  return CheckConstantSize(operand);
}

absl::Status CheckPoolConstant(const Model& model, const Operand& operand) {
  NNHAL_RETURN_IF_ERROR(CheckPoolIndex(operand.location, model.pools.size()));
  const Memory& pool = *model.pools[operand.location.pool_index];
  NNHAL_RETURN_IF_ERROR(CheckLocationInPool(operand.location, operand.type, pool));
  if (!pool.readable()) {
    return InvalidArgument("pool ", operand.location.pool_index, " is not readable");
  }
  return CheckConstantSize(operand);
}

absl::Status CheckSubgraphReference(const Model& model, const DataLocation& location) {
  if (location.pool_index != 0 || location.length != 0) {
    return InvalidArgument("a SUBGRAPH must have pool index 0 and length 0");
  }
  if (location.offset >= std::ssize(model.referenced)) {
    return InvalidArgument("there is no referenced subgraph ", location.offset, " among ",
                           model.referenced.size());
  }
  return absl::OkStatus();
}

absl::Status CheckLifetime(const Model& model, const Operand& operand) {
  NNHAL_RETURN_IF_ERROR(CheckLocationFields(operand.location));
  if (operand.location.padding != 0) {
    return InvalidArgument("an operand's padding must be 0, got ", operand.location.padding);
  }
  if ((operand.type == OperandType::kSubgraph) !=
      (operand.lifetime == OperandLifetime::kSubgraph)) {
    return InvalidArgument("type and lifetime must both be SUBGRAPH or neither, got ", operand.type,
                           " with lifetime ", operand.lifetime);
  }
  if (operand.is_compressed() && !IsConstant(operand.lifetime)) {
    return InvalidArgument("a ", operand, " is compressed, so it must be a constant");
  }
  switch (operand.lifetime) {
    case OperandLifetime::kTemporaryVariable:
    case OperandLifetime::kSubgraphInput:
    case OperandLifetime::kSubgraphOutput:
    case OperandLifetime::kNoValue:
      if (operand.location == DataLocation{}) return absl::OkStatus();
      return InvalidArgument("with lifetime ", operand.lifetime, " the location must be all zeros");
    case OperandLifetime::kConstantCopy:
      return CheckCopiedConstant(model, operand);
    case OperandLifetime::kConstantPool:
      return CheckPoolConstant(model, operand);
    case OperandLifetime::kSubgraph:
      return CheckSubgraphReference(model, operand.location);
  }
  return InvalidArgument("the lifetime must be 0 to 6, got ", operand.lifetime);
}

}  // namespace

absl::Status CheckExactness(const OperandInfo& kind, const DeclaredShape& shape) {
  if (!shape.is_exact || (kind.is_tensor() && NeedsToBeExact(shape.dimensions)))
    return absl::OkStatus();
  return InvalidArgument("only a tensor of rank 0 or an empty one has an exact shape, got a ",
                         kind.type, " of shape ", ShapeText(shape.dimensions));
}

absl::Status CheckOperand(const Model& model, const ExtensionPrefixes& prefixes,
                          const Operand& operand) {
  if (IsExtension(operand.type)) {
    NNHAL_RETURN_IF_ERROR(prefixes.CheckListed(static_cast<int32_t>(operand.type)));
    NNHAL_RETURN_IF_ERROR(CheckInfo(operand));
  } else {
    NNHAL_RETURN_IF_ERROR(ValidateOperandInfo(operand));
  }
  return CheckLifetime(model, operand);
}

}  // namespace validation

absl::Status ValidateOperandInfo(const OperandInfo& info) {
  if (!IsCore(info.type) && info.element_size() == 0)
    return InvalidArgument(info.type, " is not an operand type");
  return validation::CheckInfo(info);
}

}  // namespace nnhal
