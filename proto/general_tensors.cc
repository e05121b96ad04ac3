#include "proto/general_tensors.h"

#include <algorithm>
#include <cstdint>

#include "hal/base/status.h"
#include "hal/operations/built_in.h"
#include "hal/operations/built_in_types.h"

namespace nnhal::proto {
namespace {

std::string DescribeExact(const Dimensions& shape) {
  return shape.empty() ? "a tensor of rank 0" : "an empty tensor";
}

std::optional<std::string> DescribeIfGeneral(const Operand& operand,
                                             std::optional<int32_t> built_in_prefix) {
  const auto code = static_cast<int32_t>(operand.type);
  if (ExtensionPrefix(code) == built_in_prefix) {
    return Text("a ", OperandType{ExtensionCode(kBuiltInPrefix, static_cast<uint16_t>(code))});
  }
  if (operand.is_exact) return DescribeExact(operand.dimensions);
  if (!operand.size_names.empty()) return "named sizes";
  const ChannelQuantization* channels = operand.channels();
  if (channels != nullptr && (channels->block_size != 0 || !channels->zero_points.empty())) {
    return "compressed weights";
  }
  return std::nullopt;
}

bool IsKnownWithoutTheFeature(OperationType type) {
  using enum OperationType;
  constexpr OperationType kFirstGeneralForms[] = {
      kAdd,          kSub,           kMul,        kDiv,       kReshape,   kTranspose,
      kStridedSlice, kConcatenation, kPadV2,      kMean,      kReduceAll, kReduceAny,
      kReduceMax,    kReduceMin,     kReduceProd, kReduceSum, kQuantize,  kDequantize};
  return type <= built_in::kQuantizedSequenceLstm ||
         std::ranges::count(kFirstGeneralForms, built_in::InNnapi(type)) > 0;
}

}  // namespace

std::optional<std::string> FindGeneralOperand(const Model& model) {
  std::optional<int32_t> built_in_prefix;
  for (const auto& [name, prefix] : model.extensions) {
    if (IsBuiltInExtension(name) && prefix > 0) built_in_prefix = prefix;
  }
  for (int64_t index = kMainSubgraph; index < std::ssize(model.referenced); ++index) {
    for (const Operand& operand : SubgraphAt(model, index).operands) {
      if (auto found = DescribeIfGeneral(operand, built_in_prefix)) return found;
    }
  }
  return std::nullopt;
}

std::optional<std::string> FindGeneralArgument(const Request& request) {
  for (const Direction direction : {Direction::kInput, Direction::kOutput}) {
    const auto& arguments = request.arguments(direction);
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (!arguments[i].is_exact) continue;
      return Text(DescribeExact(arguments[i].dimensions), " as ", direction, " ", i);
    }
  }
  return std::nullopt;
}

std::optional<std::string> FindGeneralOperation(const Model& model) {
  for (int64_t index = kMainSubgraph; index < std::ssize(model.referenced); ++index) {
    for (const Operation& operation : SubgraphAt(model, index).operations) {
      if (!IsKnownWithoutTheFeature(operation.type)) return Text("the built-in ", operation.type);
    }
  }
  return std::nullopt;
}

}  // namespace nnhal::proto
