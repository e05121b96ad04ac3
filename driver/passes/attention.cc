// Recognizes attention and rotary embeddings.

#include "hal/operations/general/attention.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "driver/passes/passes.h"
#include "hal/operations/general/indexing.h"
#include "hal/operations/general/matrix.h"
#include "hal/operations/general/normalization.h"
#include "hal/operations/general/reduction.h"
#include "hal/operations/general/reshaping.h"

namespace nnhal::driver {
namespace {

using namespace patterns;  // NOLINT(google-build-using-namespace)

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Whether two shapes differ at most in open sizes. Exporters often give one size two names, such as
// the lengths of a mask and of a cache. If they do turn out to differ, that shape is lowered anew.
bool AreAlike(const Dimensions& a, const Dimensions& b) {
  return std::ranges::equal(
      a, b, [](int64_t x, int64_t y) { return x == y || (IsOpen(x) && IsOpen(y)); });
}

// matmul(softmax(matmul(queries, keys) * scale + mask), values), where the scale and the mask are
// optional, and heads may be merged into the batch and split off again at any step.
class AttentionMatcher {
 public:
  explicit AttentionMatcher(Rewriter& rewriter) : rewriter_(rewriter) {}

  void Run() {
    if (!rewriter_.MayHave(Op::kSoftmax) || !rewriter_.MayHave(Op::kMatMul)) return;
    const auto only = [](const Pattern& step) { return OnlyUse(Reshaped(OnlyUse(step), 2)); };
    const Pattern product = only(product_ & Apply(Op::kMatMul, {Any(), Any()}));
    const Pattern scaled =
        product | only(Mul(product, Scalar() & factor_) | Div(product, Scalar() & divisor_));

    const Pattern fill =
        fill_ & Where([this](TensorId id) { return rewriter_.ScalarValue(id).value_or(0) < 0; });
    const Pattern masked =
        masked_ & (Add(scaled, mask_) | Apply(Op::kSelect, {kept_, scaled, fill}) |
                   Apply(Op::kSelect, {dropped_, fill, scaled}));
    const Pattern softmax = softmax_ & Apply(Op::kSoftmax, {scaled | only(masked)});

    // PyTorch tests for rows that are masked whole.
    const Pattern is_out = Apply(Op::kEqual, {Reshaped(masked_, 2), Scalar(-kInfinity)});
    const Pattern all_out =
        AlongRows(Reduction::kAll, is_out) |
        Apply(Op::kNot, {AlongRows(Reduction::kAny, Apply(Op::kNot, {is_out}))});
    const Pattern guard =
        Where([this](TensorId id) {
          return rewriter_.tensor(id).rank() > 0 && rewriter_.shape(id).back() == 1;
        }) &
        Reshaped(all_out);
    const Pattern guarded =
        guarded_ &
        Apply(Op::kSelect,
              {Any(), Scalar(0), only(softmax_ & Apply(Op::kSoftmax, {Reshaped(masked, 2)}))}) &
        Apply(Op::kSelect, {guard, Any(), Any()});

    // Its ONNX exporter tests the weights instead, which reads them three times.
    const Pattern is_nan = OnlyUse(Apply(Op::kNotEqual, {softmax_, softmax_}));
    const Pattern cleaned =
        cleaned_ & Apply(Op::kSelect, {is_nan, Scalar(0), softmax}) &
        Where([this](TensorId /*id*/) { return rewriter_.reads(*softmax_) == 3; });

    rewriter_.Replace(Apply(Op::kMatMul, {only(softmax | guarded | cleaned), Any()}),
                      [&](const Node& node) { return Emit(node); });
  }

 private:
  Pattern AlongRows(Reduction kind, const Pattern& input) const {
    return Reshaped(Apply(Op::kReduce, {input}) & Where([this, kind](TensorId id) {
                      const Node& node = *rewriter_.Writer(id);
                      const auto& reduction = node.Get<ReductionParameters>();
                      return reduction.kind == kind && reduction.axes.count() == 1 &&
                             reduction.axes[rewriter_.tensor(node.inputs[0]).rank() - 1];
                    }));
  }

  TensorId Emit(const Node& root) {
    const Node& product = *rewriter_.Writer(*product_);
    const auto& first = product.Get<MatMulParameters>();
    const auto& second = root.Get<MatMulParameters>();
    const auto& softmax = rewriter_.Writer(*softmax_)->Get<SoftmaxParameters>();
    const Dimensions& scores = rewriter_.shape(masked_ ? *masked_ : *softmax_);
    const Tensor& output = rewriter_.Output(root);
    const TensorId weights = root.inputs[0];
    const bool keeps_scores = rewriter_.Count(weights) == rewriter_.Count(*product_) ||
                              AreAlike(rewriter_.shape(weights), rewriter_.shape(*product_));
    if (!IsFloat(output.element) || root.activation != Activation::kNone ||
        !AreAlike(first.a_batches, first.b_batches) ||
        !AreAlike(second.a_batches, second.b_batches) || first.transpose_a || second.transpose_a ||
        softmax.axis + 1 != rewriter_.tensor(*softmax_).rank() || !keeps_scores ||
        (masked_ && softmax.beta != 1)) {
      return kNoTensor;
    }
    double scale = softmax.beta;
    if (factor_) scale *= *rewriter_.ScalarValue(*factor_);
    if (divisor_) scale /= *rewriter_.ScalarValue(*divisor_);
    if (scale <= 0 || !std::isnormal(static_cast<float>(scale))) return kNoTensor;

    const AttentionParameters attention = {.batches = {scores.begin(), scores.end() - 2},
                                           .queries = first.rows,
                                           .keys = first.columns,
                                           .depth = first.depth,
                                           .value_depth = second.columns,
                                           .scale = scale,
                                           .transposed_keys = !first.transpose_b,
                                           .transposed_values = second.transpose_b,
                                           .zeroes_masked_rows = static_cast<bool>(guarded_),
                                           .mask_replaces = static_cast<bool>(fill_),
                                           .zeroes_nan_rows = static_cast<bool>(cleaned_)};
    TensorId mask = *mask_;
    if (fill_) {
      const TensorId zero = rewriter_.Scalar(output.element, 0);
      mask = rewriter_.Elementwise(Op::kSelect, kept_ ? std::vector{*kept_, zero, *fill_}
                                                      : std::vector{*dropped_, *fill_, zero});
    }
    return rewriter_.Emit({.op = Op::kAttention,
                           .inputs = {product.inputs[0], product.inputs[1], root.inputs[1], mask},
                           .parameters = attention,
                           .work = product.work + root.work},
                          output);
  }

  Rewriter& rewriter_;
  Capture product_, factor_, divisor_, masked_, mask_, kept_, dropped_, fill_, softmax_;
  Capture guarded_, cleaned_;
};

// `id` without a positive factor that lies at most `reach` moves before it, and joins `scale`.
TensorId Unscaled(Rewriter& rewriter, TensorId id, double& scale, int reach = 4) {
  const Node* node = rewriter.Writer(id);
  if (node == nullptr || rewriter.reads(id) != 1) return id;
  if (node->op == Op::kMul || node->op == Op::kDiv) {
    const size_t side = node->op == Op::kMul && rewriter.ScalarValue(node->inputs[0]) ? 0 : 1;
    const double factor = rewriter.ScalarValue(node->inputs[side]).value_or(0);
    if (factor <= 0 || rewriter.shape(node->inputs[1 - side]) != rewriter.shape(id)) return id;
    scale = node->op == Op::kMul ? scale * factor : scale / factor;
    return node->inputs[1 - side];
  }
  // Paddle's scale operator always adds its bias.
  if (reach > 0 && node->op == Op::kAdd && rewriter.ScalarValue(node->inputs[1]) == 0 &&
      rewriter.shape(node->inputs[0]) == rewriter.shape(id)) {
    return Unscaled(rewriter, node->inputs[0], scale, reach - 1);
  }
  if (reach == 0 || (node->op != Op::kReshape && node->op != Op::kTranspose)) return id;
  const TensorId input = Unscaled(rewriter, node->inputs[0], scale, reach - 1);
  if (input == node->inputs[0]) return id;
  return rewriter.Emit({.op = node->op, .inputs = {input}, .parameters = node->parameters},
                       rewriter.tensor(id));
}

// Many models scale the queries or the keys, and not the scores.
TensorId TakeInScales(Rewriter& rewriter, const Node& node) {
  if (node.op != Op::kAttention) return kNoTensor;
  AttentionParameters attention = node.Get<AttentionParameters>();
  std::vector<TensorId> inputs = node.inputs;
  for (const int input : {AttentionParameters::kQueries, AttentionParameters::kKeys})
    inputs[input] = Unscaled(rewriter, inputs[input], attention.scale);
  if (inputs == node.inputs || !std::isnormal(static_cast<float>(attention.scale)))
    return kNoTensor;
  return rewriter.Emit(
      {.op = Op::kAttention, .inputs = inputs, .parameters = attention, .work = node.work},
      rewriter.Output(node));
}

// One half of the last axis of `whole`, from a SLICE or a SPLIT.
Pattern Half(Capture& whole, int which) {
  return Pattern(
      [whole = Pattern(whole), which](const Rewriter& graph, TensorId id, Pattern::Rest rest) {
        const Node* node = graph.Writer(id);
        if (node == nullptr || (node->op != Op::kSlice && node->op != Op::kSplit)) return false;
        Dimensions half = graph.shape(node->inputs[0]);
        if (half.empty() || IsOpen(half.back()) || half.back() % 2 != 0) return false;
        half.back() /= 2;
        if (graph.shape(id) != half) return false;
        if (node->op == Op::kSlice) {
          Dimensions begin(half.size(), 0);
          begin.back() = which * half.back();
          const auto& slice = node->Get<SliceParameters>();
          if (slice.begin != begin || slice.stride != Dimensions(half.size(), 1)) return false;
        } else if (node->outputs[which] != id) {
          return false;
        }
        return whole.Match(graph, node->inputs[0], rest);
      });
}

}  // namespace

void FuseAttention(Rewriter& rewriter) {
  AttentionMatcher(rewriter).Run();
  if (rewriter.MayHave(Op::kAttention))
    rewriter.ReplaceEach([&](const Node& node) { return TakeInScales(rewriter, node); });
}

void FuseRotary(Rewriter& rewriter) {
  if (!rewriter.MayHave(Op::kConcat) || !rewriter.MayHave(Op::kMul)) return;
  Capture x;
  Capture cosines;
  Capture sines;
  const Pattern first = Half(x, 0);
  const Pattern second = Half(x, 1);
  const auto side_by_side = [&](const Pattern& left, const Pattern& right) {
    return Apply(Op::kConcat, {left, right}) & Where([&](TensorId id) {
             return rewriter.shape(id) == rewriter.shape(*x) &&
                    rewriter.Writer(id)->Get<JoinParameters>().axis + 1 ==
                        rewriter.tensor(id).rank();
           });
  };
  const Pattern whole = Add(Mul(side_by_side(Negated(second), first), sines), Mul(x, cosines));
  const Pattern by_halves = side_by_side(Sub(Mul(first, cosines), Mul(second, sines)),
                                         Add(Mul(second, cosines), Mul(first, sines)));

  rewriter.Replace(whole | by_halves, [&](const Node& node) {
    const Tensor& output = rewriter.Output(node);
    if (!IsFloat(output.element) || node.activation != Activation::kNone ||
        !AreAlike(output.dimensions, rewriter.shape(*x))) {
      return kNoTensor;
    }
    // An open width may turn out to be 1, which must not be doubled.
    const auto is_open = [&](TensorId id) {
      return !rewriter.shape(id).empty() && IsOpen(rewriter.shape(id).back());
    };
    if (node.op == Op::kConcat && (is_open(*cosines) || is_open(*sines))) return kNoTensor;
    const auto widened = [&](TensorId angles) {
      TensorType type = rewriter.tensor(angles);
      if (node.op != Op::kConcat || type.rank() == 0 || type.dimensions.back() == 1) return angles;
      type.dimensions.back() *= 2;
      return rewriter.Emit({.op = Op::kConcat,
                            .inputs = {angles, angles},
                            .parameters = JoinParameters{type.rank() - 1}},
                           type);
    };
    return rewriter.Emit({.op = Op::kRotary, .inputs = {*x, widened(*cosines), widened(*sines)}},
                         output);
  });
}

}  // namespace nnhal::driver
