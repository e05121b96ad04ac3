#include "client/import/tflite/operators/composites.h"

#include <algorithm>

#include "client/import/tflite/operators/named_options.h"
#include "hal/operations/built_in_types.h"

namespace nnhal::tflite {
namespace {

// The inputs are x, and a gain for each index of its last axis.
std::optional<OperandId> RmsNorm(NodeLowering& node, double epsilon) {
  const OperandId x = node.Input(0);
  const OperandId gains = node.Input(1);
  const Dimensions shape = node.Info(x).dimensions;
  if (shape.empty() || node.Info(gains).dimensions != Dimensions{shape.back()}) return std::nullopt;
  return node.Apply(built_in::kRmsNorm,
                    {x, gains, node.builder().Omitted(node.Encoding(x)), epsilon}, node.Info(x));
}

// The queries, keys and values are [batches, tokens, heads, depth], and the mask is added to the
// scores. Consecutive heads of the queries may share one of the keys and values.
std::optional<OperandId> Attention(NodeLowering& node, double scale) {
  const Sizes queries = node.InputShape(0);
  const Sizes keys = node.InputShape(1);
  if (queries.size() != 4 || keys.size() != 4 || node.InputRank(2) != 4) return std::nullopt;
  const int64_t heads = queries[2].value.value_or(0);
  const int64_t shared_heads = keys[2].value.value_or(0);
  if (heads == 0 || shared_heads == 0 || heads % shared_heads != 0) return std::nullopt;
  const auto by_head = [&](size_t i) {
    const OperandId x = node.Transpose(node.Input(i), {0, 2, 1, 3});
    const Sizes shape = node.Shape(x);
    if (!node.status().ok() || shape[1].Is(heads)) return x;
    const OperandId repeated =
        node.BroadcastTo(node.Reshape(x, {shape[0], shared_heads, 1, shape[2], shape[3]}),
                         {shape[0], shared_heads, heads / shared_heads, shape[2], shape[3]});
    return node.Reshape(repeated, {shape[0], heads, shape[2], shape[3]});
  };
  const Sizes shape = {queries[0], heads, queries[1], node.InputShape(2).back()};
  const OperandId result =
      node.Apply(built_in::kAttention, {by_head(0), by_head(1), by_head(2), node.Input(3), scale},
                 Shaped(node.Info(node.Input(0)), shape));
  return node.Transpose(result, {0, 2, 1, 3});
}

struct Composite {
  std::string_view name;
  size_t inputs;
  std::string_view attribute;
  std::optional<OperandId> (*apply)(NodeLowering&, double attribute);
};
constexpr Composite kComposites[] = {
    {"odml.rms_norm", 2, "epsilon", RmsNorm},
    {"odml.scaled_dot_product_attention", 4, "scale", Attention},
};

bool HasOnlyFloats(const NodeLowering& node) {
  const TensorType type = node.OutputTensor().type;
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (!node.HasInput(i) || node.InputTensor(i).type != type) return false;
  }
  return type == TensorType::kFloat32 || type == TensorType::kFloat16;
}

}  // namespace

std::optional<OperandId> ApplyKnownComposite(NodeLowering& node) {
  const Options& options = node.options();
  const Composite* known = std::ranges::find(kComposites, options.composite_name, &Composite::name);
  if (known == std::end(kComposites) || options.composite_version != 0 ||
      node.input_count() != known->inputs || node.output_count() != 1 || !HasOnlyFloats(node)) {
    return std::nullopt;
  }
  const absl::StatusOr<NamedOptions> attributes = NamedOptions::Read(options.composite_attributes);
  if (!attributes.ok() || !attributes->HasOnly(known->attribute)) return std::nullopt;
  node.AllInputs();  // The decomposition needs them too, so they must outlast the attempt.
  if (!node.status().ok()) return std::nullopt;
  const ModelBuilder::Checkpoint checkpoint = node.builder().Mark();
  const std::optional<OperandId> result =
      known->apply(node, attributes->Real(node, known->attribute));
  if (result && node.status().ok()) return result;
  node.RollBack(checkpoint);
  return std::nullopt;
}

}  // namespace nnhal::tflite
