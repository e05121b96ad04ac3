#include "client/import/tflite/operators/complex_parts.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "client/import/tflite/operators/calls.h"
#include "client/import/tflite/tensors.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

// clang-format off
// These know how a complex tensor is held, or only pass it on.
constexpr std::string_view kTakeWhole[] = {
    "ASSIGN_VARIABLE", "BITCAST", "COMPLEX_ABS", "IF", "IMAG", "READ_VARIABLE", "REAL", "RFFT2D",
    "STABLEHLO_CASE", "STABLEHLO_COMPOSITE", "WHILE",
};
// These do the same to each part. A result that is not complex comes from the real parts.
constexpr std::string_view kTakeParts[] = {
    "BATCH_TO_SPACE_ND", "BROADCAST_TO", "CAST", "CONCATENATION", "DILATE", "DYNAMIC_UPDATE_SLICE",
    "EMBEDDING_LOOKUP", "EXPAND_DIMS", "FILL", "GATHER", "GATHER_ND", "HASHTABLE_LOOKUP",
    "MATRIX_DIAG", "MATRIX_SET_DIAG", "MIRROR_PAD", "PACK", "PAD", "PADV2", "RANK", "RESHAPE",
    "REVERSE_V2", "SELECT", "SELECT_V2", "SHAPE", "SLICE", "SPACE_TO_BATCH_ND", "SPLIT", "SPLIT_V",
    "SQUEEZE", "STABLEHLO_GATHER", "STABLEHLO_PAD", "STRIDED_SLICE", "TILE", "TRANSPOSE", "UNPACK",
    "ZEROS_LIKE",
};
// clang-format on

// If the next node takes the parts again, nothing reads the whole.
absl::Status YieldParts(NodeLowering& node, const ComplexParts& parts, size_t i) {
  if (!IsComplex(node.OutputTensor(i))) return InvalidArgument("output ", i, " must be complex");
  const int rank = node.Rank(parts.real);
  const OperandInfo info = node.Info(parts.real);
  Dimensions shape = info.dimensions;
  shape.push_back(2);
  const OperandId whole = node.Apply(kPack, {rank, parts.real, parts.imaginary},
                                     info.WithDeclaredShape({shape, node.IsEmpty(parts.real)}));
  if (node.status().ok()) node.EditNote(whole).complex_parts = {parts.real, parts.imaginary};
  return node.Yield(whole, i);
}

absl::Status Multiply(NodeLowering& node) {
  if (node.options().activation != 0) return Unsupported("complex numbers take no activation");
  const ComplexParts a = PartsOf(node, 0);
  const ComplexParts b = PartsOf(node, 1);
  const auto products = [&](OperationType type, OperandId for_real, OperandId for_imaginary) {
    const OperandId first = node.Binary(kMul, a.real, for_real);
    return node.Binary(type, first, node.Binary(kMul, a.imaginary, for_imaginary));
  };
  return YieldParts(node,
                    {products(kSub, b.real, b.imaginary), products(kAdd, b.imaginary, b.real)}, 0);
}

// The node is lowered once for the real parts, and once for the imaginary ones.
absl::Status ApplyToEachPart(NodeLowering& node) {
  SourceGraph graph = GraphOfNode(node);
  for (Tensor& tensor : graph.tensors) tensor.type = PartType(tensor.type);
  std::vector<Binding> reals;
  std::vector<Binding> imaginaries;
  bool has_imaginary_parts = false;
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (!node.HasInput(i)) continue;
    if (IsComplex(node.InputTensor(i))) {
      const ComplexParts parts = PartsOf(node, i);
      reals.push_back({parts.real});
      imaginaries.push_back({parts.imaginary});
      has_imaginary_parts = true;
    } else {
      imaginaries.push_back(reals.emplace_back(node.InputBinding(i)));
    }
  }
  NNHAL_ASSIGN_OR_RETURN(reals, CallNodeInline(node, graph, reals));
  if (has_imaginary_parts && IsComplex(node.OutputTensor())) {
    NNHAL_ASSIGN_OR_RETURN(imaginaries, CallNodeInline(node, graph, imaginaries));
  } else {
    imaginaries.clear();
  }
  for (size_t i = 0; i < reals.size(); ++i) {
    const OperandId real = reals[i].operand;
    if (!IsComplex(node.OutputTensor(i))) {
      node.YieldBinding(reals[i], i);
      continue;
    }
    const OperandId imaginary = imaginaries.empty()
                                    ? node.BroadcastTo(node.Scalar(real, 0), node.Shape(real))
                                    : imaginaries[i].operand;
    NNHAL_RETURN_IF_ERROR(YieldParts(node, {real, imaginary}, i));
  }
  return absl::OkStatus();
}

}  // namespace

bool MustBeLoweredByParts(const SourceGraph& graph, const Node& node) {
  const auto is_complex = [&](int32_t t) { return t != kNoTensor && IsComplex(graph.tensors[t]); };
  return (std::ranges::any_of(node.inputs, is_complex) ||
          std::ranges::any_of(node.outputs, is_complex)) &&
         std::ranges::count(kTakeWhole, BuiltinName(node.builtin)) == 0;
}

absl::Status LowerByParts(NodeLowering& node) {
  const std::string_view name = BuiltinName(node.source().builtin);
  if (name == "MUL") return Multiply(node);
  if (std::ranges::count(kTakeParts, name) > 0) return ApplyToEachPart(node);
  return Unsupported("it does not take complex numbers");
}

ComplexParts PartsOf(NodeLowering& node, size_t i) {
  if (!IsComplex(node.InputTensor(i))) node.Fail(InvalidArgument("input ", i, " must be complex"));
  const OperandId whole = node.Input(i);
  if (const auto& parts = node.NoteOn(whole).complex_parts) return {parts->first, parts->second};
  Sizes shape = node.Shape(whole);
  if (shape.empty()) return {node.Fail(InvalidArgument("input ", i, " has no parts"))};
  shape.pop_back();
  const auto part = [&](int64_t index) {
    return node.Reshape(node.Slice(whole, static_cast<int>(shape.size()), index, 1), shape);
  };
  return {part(0), part(1)};
}

}  // namespace nnhal::tflite
