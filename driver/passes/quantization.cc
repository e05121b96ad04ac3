// quantize(f(dequantize(x), ...)) is the quantized f. Moves may lie on both sides of f, and clamps
// after it. All of that is one rewrite, since a device without floats would take no half of it.
#include "driver/passes/quantization.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "driver/passes/compression.h"
#include "driver/passes/layout.h"
#include "driver/passes/passes.h"
#include "hal/model/elements.h"
#include "hal/operations/general/pooling.h"
#include "hal/operations/general/reduction.h"

namespace nnhal::driver {
namespace {

using namespace patterns;  // NOLINT(google-build-using-namespace)

constexpr int kMostNodesPassed = 8;  // On each side of f.

enum class QuantizedForm : uint8_t { kNone, kAnyScales, kOneScale };

QuantizedForm QuantizedFormOf(const Node& node) {
  switch (node.op) {
    case Op::kAdd:
    case Op::kSub:
    case Op::kMul:
    case Op::kConcat:
    case Op::kMatMul:
    case Op::kConvolution:
    case Op::kTransposedConvolution:
      return QuantizedForm::kAnyScales;
    case Op::kResize:
      return QuantizedForm::kOneScale;
    case Op::kPool:
      return node.Get<PoolingParameters>().kind != Pooling::kL2 ? QuantizedForm::kOneScale
                                                                : QuantizedForm::kNone;
    case Op::kReduce:
      return node.Get<ReductionParameters>().kind == Reduction::kMean ? QuantizedForm::kOneScale
                                                                      : QuantizedForm::kNone;
    default:
      return QuantizedForm::kNone;
  }
}

bool TakesActivation(const Node& node) {
  if (node.op == Op::kMatMul) return node.inputs.size() > 2;
  return IsElementwise(node.op) || HasWeights(node.op) || node.op == Op::kPool;
}

// The rewrite of one QUANTIZE.
class Fusion {
 public:
  Fusion(Rewriter& rewriter, const TensorType& output) : rewriter_(rewriter), output_(output) {}

  TensorId Quantized(TensorId real) {
    std::vector<const Node*> moves;
    for (int passed = 0; passed < kMostNodesPassed; ++passed) {
      const Node* node = WriterOf(real);
      if (node == nullptr || (node->op != Op::kConvert && rewriter_.reads(real) != 1)) break;
      Limit(RealRange(node->activation));
      if (IsMove(*node)) {
        moves.push_back(node);
      } else if (!TakeInClamp(*node)) {
        return Moved(Computed(*node), moves);
      }
      real = node->inputs[0];
    }
    return kNoTensor;
  }

 private:
  // Null unless `real` is float32.
  const Node* WriterOf(TensorId real) const {
    const bool is_float =
        real != kNoTensor && rewriter_.tensor(real).IsPlain(ElementType::kFloat32);
    return is_float ? rewriter_.AnyWriter(real) : nullptr;
  }

  // A quantized PAD that names no value pads with the real number 0.
  bool IsMove(const Node& node) const {
    return OnlyMoves(node.op) &&
           (node.inputs.size() == 1 || rewriter_.ScalarValue(node.inputs[1]) == 0);
  }

  void Limit(ValueRange range) {
    limits_ = {std::max(limits_.lowest, range.lowest), std::min(limits_.highest, range.highest)};
  }

  bool TakeInClamp(const Node& node) {
    if (node.op != Op::kMaximum && node.op != Op::kMinimum) return node.op == Op::kClamp;
    const std::optional<double> limit = rewriter_.ScalarValue(node.inputs[1]);
    if (!limit || std::isnan(*limit) ||
        rewriter_.shape(node.inputs[0]) != rewriter_.Output(node).dimensions) {
      return false;
    }
    Limit(node.op == Op::kMaximum ? ValueRange{*limit, INFINITY} : ValueRange{-INFINITY, *limit});
    return true;
  }

  // One that lets the same integers through as the clamps do. Often saturation alone does.
  std::optional<Activation> ActivationOfLimits() const {
    const auto stored = [&, all = RangeOf(output_.element)](double real) {
      return std::clamp(std::round(real / output_.scale()) + output_.zero_point(), all.lowest,
                        all.highest);
    };
    using enum Activation;
    for (const Activation activation : {kNone, kRelu, kRelu6, kRelu1}) {
      const auto [lowest, highest] = RealRange(activation);
      if (stored(lowest) == stored(limits_.lowest) && stored(highest) == stored(limits_.highest))
        return activation;
    }
    return std::nullopt;
  }

  // The quantized tensor that `real` stands for.
  TensorId Stored(TensorId real) {
    std::vector<const Node*> moves;
    for (int passed = 0; passed < kMostNodesPassed; ++passed) {
      const Node* node = WriterOf(real);
      if (node == nullptr || (node->op != Op::kConvert && !IsMove(*node))) break;
      real = node->inputs[0];
      const Tensor& input = rewriter_.tensor(real);
      if (input.constant == nullptr && !node->source_operations.empty())
        shared_operations_.push_back(node->source_operations[0]);
      if (node->op == Op::kConvert) {
        return input.IsQuantizedAs(output_.element) ? Moved(real, moves) : kNoTensor;
      }
      moves.push_back(node);
    }
    return kNoTensor;
  }

  // `moves` has the last one first.
  TensorId Moved(TensorId x, const std::vector<const Node*>& moves) {
    if (x == kNoTensor) return x;
    for (const Node* move : std::views::reverse(moves)) {
      Node quantized = Copy(*move);
      quantized.inputs = {x};
      x = rewriter_.EmitOrFold(std::move(quantized),
                               rewriter_.tensor(x).WithShape(rewriter_.Output(*move).dimensions));
    }
    return x;
  }

  // The result of `function`, with the clamps.
  TensorId Computed(const Node& function) {
    const std::optional<Activation> activation = ActivationOfLimits();
    if (!activation) return kNoTensor;
    const TensorType output = output_.WithShape(rewriter_.Output(function).dimensions);
    const bool fuses = function.op != Op::kConvert && TakesActivation(function);
    const TensorId result = function.op == Op::kConvert
                                ? Stored(function.outputs[0])
                                : Apply(function, fuses ? *activation : Activation::kNone, output);
    if (result == kNoTensor || !SameEncoding(rewriter_.tensor(result), output)) return kNoTensor;
    if (fuses || activation == Activation::kNone) return result;
    return rewriter_.Emit({.op = Op::kClamp, .inputs = {result}, .activation = *activation},
                          output);
  }

  TensorId Apply(const Node& function, Activation activation, const TensorType& output) {
    const QuantizedForm form = QuantizedFormOf(function);
    if (form == QuantizedForm::kNone) return kNoTensor;
    std::vector<TensorId> inputs = function.inputs;
    const bool is_layer = HasWeights(function.op) && !IsProductOfData(function);
    for (TensorId& id : std::span(inputs).first(is_layer ? 1 : inputs.size())) {
      id = Stored(id);
      if (id == kNoTensor ||
          (form == QuantizedForm::kOneScale && !SameEncoding(rewriter_.tensor(id), output))) {
        return kNoTensor;
      }
    }
    Node quantized = Copy(function);
    quantized.inputs = std::move(inputs);
    quantized.activation = activation;
    if (is_layer && !QuantizeWeights(rewriter_, quantized, output)) return kNoTensor;
    const TensorId in_nhwc =
        rewriter_.wanted().channels_last ? LayerInNhwc(rewriter_, quantized, output) : kNoTensor;
    return in_nhwc != kNoTensor ? in_nhwc : rewriter_.Emit(std::move(quantized), output);
  }

  bool IsProductOfData(const Node& node) const {
    return node.op == Op::kMatMul && node.inputs.size() == 2 &&
           !FindOrigin(rewriter_, node.inputs[1]);
  }

  Node Copy(Node node) const {
    node.sent = nullptr;
    node.source_operations.insert(node.source_operations.end(), shared_operations_.begin(),
                                  shared_operations_.end());
    return node;
  }

  Rewriter& rewriter_;
  const TensorType& output_;
  ValueRange limits_ = {-INFINITY, INFINITY};

  // A DEQUANTIZE may have several readers. Each does its work, and a device needs it beside each.
  std::vector<int32_t> shared_operations_;
};

}  // namespace

void FuseQuantization(Rewriter& rewriter) {
  Capture real;
  Capture step;
  Capture same_step;
  // This is how a model asks for a tie to go to the even side. A quantized f rounds in its own way.
  const Pattern rounded =
      Mul(Apply(Op::kRound, {Div(real, Scalar() & step)}), Scalar() & same_step);
  rewriter.Replace(Apply(Op::kConvert, {OnlyUse(rounded) | real}), [&](const Node& quantize) {
    const Tensor& output = rewriter.Output(quantize);
    const auto is_scale = [&](TensorId id) { return rewriter.ScalarValue(id) == output.scale(); };
    if (!IsBytes(output) || (step && !(is_scale(*step) && is_scale(*same_step)))) return kNoTensor;
    return Fusion(rewriter, output).Quantized(*real);
  });
}

}  // namespace nnhal::driver
