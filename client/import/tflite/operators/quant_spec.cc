#include "client/import/tflite/operators/quant_spec.h"

#include <limits>
#include <vector>

#include "client/import/tflite/operators/named_options.h"
#include "hal/operations/built_in_types.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

// Weights of 2 bits that are centered on zero, and inputs of 4 bits in blocks whose scales are
// powers of two. It is the only one that LiteRT knows.
constexpr char kSpec[] = "cint2_fp32_int4_e8m0_drq";
constexpr int64_t kBlock = 32;
constexpr double kLowest = -8;
constexpr double kHighest = 7;

// Any bit of the mantissa carries into the exponent.
OperandId PowerOfTwoAtLeast(Emitter& to, OperandId x) {
  constexpr int32_t kMantissa = 0x7FFFFF;
  const DeclaredShape shape = to.Info(x).shape();
  x = WithScalar(to, kMaximum, x, std::numeric_limits<float>::min());
  x = to.Apply(built_in::kBitcast, {x}, Int32Tensor({}).WithDeclaredShape(shape));
  x = WithScalar(to, built_in::kBitwiseAnd, WithScalar(to, kAdd, x, kMantissa), ~kMantissa);
  return to.Apply(built_in::kBitcast, {x}, Float32Tensor({}).WithDeclaredShape(shape));
}

// The greatest value of a block may lie `dilation` steps beyond the highest level.
OperandId RoundBlocks(Emitter& to, OperandId x, double dilation) {
  x = to.Reshape(x, {-1, kBlock});
  const OperandId greatest =
      to.Apply(kReduceMax, {to.Apply(kAbs, {x}), to.Vector({1}), /*keep_dimensions=*/true});
  const OperandId step = PowerOfTwoAtLeast(to, WithScalar(to, kDiv, greatest, kHighest + dilation));
  x = to.Apply(built_in::kRound, {to.Binary(kDiv, x, step)});
  return to.Binary(kMul, Clamp(to, x, kLowest, kHighest), step);
}

}  // namespace

absl::StatusOr<OperandId> MultiplyBySpec(NodeLowering& node, int64_t units, int64_t depth) {
  const absl::StatusOr<NamedOptions> spec = NamedOptions::Read(*node.options().quant_spec);
  if (!spec.ok() || spec->Text("spec") != kSpec || !spec->HasOnly({"spec", "act_dilation"})) {
    return Unsupported("quant_spec is not supported");
  }
  const double dilation = spec->Real(node, "act_dilation");
  const Tensor& weights = node.InputTensor(1);
  std::vector<double> halves(weights.quantization.scales.begin(),
                             weights.quantization.scales.end());
  if (weights.type != TensorType::kInt2 || weights.blocks || std::ssize(halves) != units ||
      depth % kBlock != 0 || dilation < 0) {
    return InvalidArgument("its quant_spec needs int2 weights with a scale per channel, rows of ",
                           "whole blocks of ", kBlock, ", and an act_dilation of 0 or more");
  }
  const OperandId x = node.Reshape(RoundBlocks(node, node.Input(0), dilation), {-1, depth});
  const OperandInfo per_unit = Float32Tensor({units});
  const OperandId bias = node.HasInput(2) ? node.Input(2) : node.Constant(per_unit, {0});
  const OperandId products = node.Apply(
      kFullyConnected, {x, node.Input(1), bias, Activation::kNone}, Float32Tensor({0, units}));
  // Each weight is half a step above what is stored. Added apart, that leaves them compressed.
  for (double& scale : halves) scale /= 2;
  const OperandId sums = node.Apply(kReduceSum, {x, node.Vector({1}), /*keep_dimensions=*/true});
  const OperandId rest = node.Binary(kMul, sums, node.Constant(per_unit, halves));
  return node.Apply(kAdd, {products, rest, node.FusedActivation()});
}

}  // namespace nnhal::tflite
