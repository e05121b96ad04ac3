// NonMaxSuppression, as a loop of NON_MAX_SUPPRESSION over the images and their classes.
#include <limits>

#include "client/import/common/control_flow.h"
#include "client/import/onnx/operators/images/sampling.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;
using importer::Operands;
using importer::Region;

// The overlap of two boxes is the same whichever axis comes first.
OperandId Corners(NodeLowering& node) {
  if (!node.Flag("center_point_box")) return node.Input(0);
  const Real centers(node, node.Slice(node.Input(0), 2, 0, 2));
  const Real halves = Real(node, node.Slice(node.Input(0), 2, 2, -1)) / 2;
  return node.Concatenate({(centers - halves).id(), (centers + halves).id()}, 2,
                          node.Encoding(centers.id()));
}

Real Threshold(NodeLowering& node, size_t i, double otherwise) {
  return {node, node.HasInput(i) ? node.Reshape(node.Input(i), {1})
                                 : node.Constant(Float32Tensor({1}), {otherwise})};
}

struct Limits {
  Size most;
  OperandId overlap;
  OperandId score;
};

// The numbers of the chosen boxes, and -1 in the places that are left of `most`.
OperandId Suppress(Emitter& to, OperandId boxes, OperandId scores, const Limits& limits) {
  const Operands results =
      to.ApplyMany(built_in::kNonMaxSuppression,
                   {boxes, scores, to.Vector({limits.most}), limits.overlap, limits.score,
                    /*sigma=*/to.Scalar(scores, 0)},
                   {Shaped(Int32Tensor({}), {limits.most}),
                    Shaped(to.Encoding(scores), {limits.most}), Int32Tensor({1})});
  const Real is_used = Steps(to, limits.most, spec::kI32) < Real(to, results[2]);
  return Where(is_used, {to, results[0]}, -1).id();
}

Result NonMaxSuppression(NodeLowering& node) {
  NNHAL_RETURN_IF_ERROR(node.InputRank(0, 3, 3).status());
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(1, 3, 3));
  const Length wanted(node, node.HasInput(2) ? node.InputSize(2) : 0);
  const Size most = SizeOf(RealOf(node, wanted.AtLeast(0).AtMost(shape[2]), spec::kI32));
  const Size rows = node.Product(shape, 0, 2);
  if (most.Is(0) || rows.Is(0)) return node.Constant({spec::kI64, {0, 3}}, {});

  // The operation removes a box whose overlap reaches the threshold, and ONNX only one above it.
  using Float = std::numeric_limits<float>;
  const Real overlap = Threshold(node, 3, 0) * (1.0 + Float::epsilon()) + Float::min();
  const Real score = Threshold(node, 4, -kInfinity);
  const OperandId boxes = Corners(node);
  const OperandId scores = node.Reshape(node.Input(1), {rows, shape[2]});
  const OperandId classes = importer::AsCounter(node, shape[1]);
  const auto choose = [&](Region& body, OperandId row, const Operands& values) -> Operands {
    const OperandId image = body.Binary(kDiv, row, body.Capture(classes));
    const OperandId chosen = Suppress(
        body, body.Gather(body.Capture(boxes), 0, image), body.Gather(body.Capture(scores), 0, row),
        {body.Capture(most), body.Capture(overlap.id()), body.Capture(score.id())});
    return {importer::SetRow(body, values[0], row, chosen)};
  };
  NNHAL_ASSIGN_OR_RETURN(
      const Operands lists,
      importer::EmitFor(node, rows, {importer::Zeros(node, Int32Tensor({}), {rows, most})},
                        choose));

  const Real chosen(node, node.Reshape(lists[0], {shape[0], shape[1], most}));
  const OperandId places =
      node.Apply(built_in::kWhere, {(chosen >= 0).id()}, OperandInfo{spec::kI64, {0, 3}});
  const OperandId numbers =
      node.Apply(built_in::kGatherNd, {chosen.id(), places}, Int32Tensor({0}));
  return node.Concatenate(
      {node.Slice(places, 1, 0, 2), WithNewAxis(node, node.Convert(numbers, {spec::kI64}), 1)}, 1,
      {spec::kI64});
}

constexpr OperatorRule kRules[] = {
    {"NonMaxSuppression", NonMaxSuppression, 2, 3, "center_point_box"},
};

}  // namespace

std::span<const OperatorRule> SuppressionRules() { return kRules; }

}  // namespace nnhal::onnx
