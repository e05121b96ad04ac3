#include "client/import/tflite/operators/composites.h"

#include <algorithm>

#include "client/import/common/attention.h"
#include "client/import/tflite/operators/named_options.h"
#include "client/import/tflite/operators/operators.h"
#include "hal/model/elements.h"
#include "hal/operations/built_in_types.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

// A function that gives these may also give none, or leave an error in the node. Either way the
// composite does not have the form that the function knows.
using Results = std::vector<OperandId>;

// Whether these inputs, and all outputs, are floats of one type.
bool HasFloats(const NodeLowering& node, std::initializer_list<size_t> inputs) {
  const TensorType type = node.OutputTensor().type;
  return (type == TensorType::kFloat32 || type == TensorType::kFloat16) &&
         node.OutputTensor(node.output_count() - 1).type == type &&
         std::ranges::all_of(inputs, [&](size_t i) {
           return node.HasInput(i) && node.InputTensor(i).type == type;
         });
}

// Whether the input has one value for each index of the first input's last axis.
bool IsPerChannel(NodeLowering& node, size_t i) {
  const Dimensions shape = node.Info(node.Input(0)).dimensions;
  return !shape.empty() && node.Info(node.Input(i)).dimensions == Dimensions{shape.back()};
}

OperandId Nothing(NodeLowering& node) {
  return node.builder().Omitted(node.Encoding(node.Input(0)));
}

// The inputs are x and gains.
Results RmsNorm(NodeLowering& node, const NamedOptions& attributes) {
  if (!attributes.HasOnly({"epsilon"}) || !HasFloats(node, {0, 1}) || !IsPerChannel(node, 1)) {
    return {};
  }
  const OperandId x = node.Input(0);
  return {node.Apply(built_in::kRmsNorm,
                     {x, node.Input(1), Nothing(node), attributes.Real(node, "epsilon")},
                     node.Info(x))};
}

// Each group of the channels of an image, which come last, is normalized over all its pixels.
Results NormalizeGroups(NodeLowering& node, int64_t groups, double epsilon) {
  const Sizes shape = node.InputShape(0);
  const int64_t channels = shape.size() == 4 ? shape[3].value.value_or(0) : 0;
  if (groups < 1 || channels < 1 || channels % groups != 0) return {};
  const Sizes apart = {shape[0], node.Product(shape, 1, 3), groups, channels / groups};
  OperandId x = node.Transpose(node.Reshape(node.Input(0), apart), {0, 2, 1, 3});
  x = node.Reshape(x, {shape[0], groups, node.Combine(kMul, apart[1], apart[3])});
  x = node.Apply(built_in::kLayerNorm, {x, Nothing(node), Nothing(node), epsilon}, node.Info(x));
  x = node.Transpose(node.Reshape(x, {shape[0], groups, apart[1], apart[3]}), {0, 2, 1, 3});
  x = node.Binary(kMul, node.Reshape(x, shape), node.Input(1));
  return {node.Binary(kAdd, x, node.Input(2))};
}

// The inputs are x, gains and biases. A layer norm goes by this name too, in two spellings.
Results GroupNorm(NodeLowering& node, const NamedOptions& attributes) {
  if (!HasFloats(node, {0, 1, 2}) || !IsPerChannel(node, 1) || !IsPerChannel(node, 2)) return {};
  const auto is = [&](const char* name, int value) {
    return attributes.Int(node, name, 0) == value;
  };
  const double epsilon = attributes.Real(node, "epsilon");
  if ((attributes.HasOnly({"epsilon", "sub_type"}) && is("sub_type", 1)) ||
      (attributes.HasOnly({"epsilon", "num_groups", "channel_axis"}) && is("num_groups", 1) &&
       is("channel_axis", 1))) {
    const OperandId x = node.Input(0);
    return {
        node.Apply(built_in::kLayerNorm, {x, node.Input(1), node.Input(2), epsilon}, node.Info(x))};
  }
  // The converter puts a prefix on the name of a list. This one only repeats the channels' axis.
  if (!is("channel_axis", 3) ||
      !attributes.HasOnly({"epsilon", "num_groups", "channel_axis", "reduction_axes",
                           "_TENSOR_V1_reduction_axes"})) {
    return {};
  }
  return NormalizeGroups(node, attributes.Int(node, "num_groups"), epsilon);
}

// The queries, keys and values are [batches, tokens, heads, depth], and the mask is added to the
// scores. Consecutive heads of the queries may share one of the keys and values. With neither a
// mask nor a cap, only the decomposition tells whether it is causal.
Results Attention(NodeLowering& node, const NamedOptions& attributes) {
  const double cap = attributes.Real(node, "logit_cap", 0);
  if (!attributes.HasOnly({"scale", "logit_cap"}) || !HasFloats(node, {0, 1, 2}) ||
      (attributes.Has("logit_cap") && cap <= 0) ||
      (node.HasInput(3) ? !HasFloats(node, {3}) : cap == 0)) {
    return {};
  }
  if (node.InputRank(0) != 4 || node.InputRank(1) != 4 || node.InputRank(2) != 4) return {};
  const auto turned = [&](OperandId x) { return node.Transpose(x, {0, 2, 1, 3}); };
  return {turned(
      Attend(node, {.queries = turned(node.Input(0)),
                    .keys = turned(node.Input(1)),
                    .values = turned(node.Input(2)),
                    .scale = attributes.Real(node, "scale"),
                    .cap = cap,
                    .mask = node.HasInput(3) ? std::optional(node.Input(3)) : std::nullopt}))};
}

// The inputs are new keys and values, a hint for GPUs, the two caches, and where each update
// begins. Tokens lie along one of the last two axes. A ring buffer has several decompositions.
Results UpdateCaches(NodeLowering& node, const NamedOptions& attributes) {
  if (!attributes.HasOnly({"kv_cache_batch_size", "cache_size", "head_size", "is_ring_buffer",
                           "k_cache_ts_idx", "v_cache_ts_idx", "k_update_ts_idx",
                           "v_update_ts_idx"}) ||
      attributes.Int(node, "is_ring_buffer", 0) != 0 || !HasFloats(node, {0, 1, 3, 4})) {
    return {};
  }
  const auto update = [&](size_t i, const char* in_update, const char* in_cache, int usual) {
    const bool is_turned =
        attributes.Int(node, in_update, 2) != attributes.Int(node, in_cache, usual);
    const OperandId x = is_turned ? node.Transpose(node.Input(i), {0, 1, 3, 2}) : node.Input(i);
    return node.Apply(built_in::kUpdateSlice, {node.Input(3 + i), x, node.Input(5 + i)});
  };
  return {update(0, "k_update_ts_idx", "k_cache_ts_idx", 2),
          update(1, "v_update_ts_idx", "v_cache_ts_idx", 3)};
}

// The third input and the attributes only tell a GPU which part of a cache is in use.
Results ProductWithCache(NodeLowering& node, const NamedOptions& attributes) {
  if (!attributes.HasOnly({"is_global", "is_src", "rhs_cache_update"}) ||
      !HasFloats(node, {0, 1}) || node.InputRank(0) != 4 || node.InputRank(1) != 4) {
    return {};
  }
  const OperandId a = node.Input(0);
  return {node.Apply(built_in::General(kBatchMatmul), {a, node.Input(1), false, true},
                     node.Info(a).WithShape(Dimensions(4, 0)))};
}

Results Softmax(NodeLowering& node, const NamedOptions& attributes) {
  if (!attributes.HasOnly({"axis"}) || !HasFloats(node, {0})) return {};
  return {node.Apply(kSoftmax, {node.Input(0), /*beta=*/1.0, attributes.Int(node, "axis")})};
}

// The first part of the last axis gates the rest.
Results GatedUnit(NodeLowering& node, const NamedOptions& attributes) {
  const bool is_gelu = attributes.Text("activation") == "gelu_tanh";
  if (!attributes.HasOnly({"gate_size", "activation"}) || !HasFloats(node, {0}) ||
      attributes.Has("activation") != is_gelu || node.InputRank(0) == 0) {
    return {};
  }
  const int axis = node.InputRank(0) - 1;
  const int32_t size = attributes.Int(node, "gate_size");
  const OperandId gate = node.Slice(node.Input(0), axis, 0, size);
  const OperandId opened = is_gelu ? node.Apply(built_in::kGelu, {gate, /*approximate=*/true})
                                   : node.Apply(built_in::kSilu, {gate});
  return {node.Binary(kMul, opened, node.Slice(node.Input(0), axis, size, -1))};
}

struct Composite {
  std::string_view name;
  Results (*apply)(NodeLowering&, const NamedOptions&);
  size_t most_inputs;
  size_t outputs = 1;
};
constexpr Composite kComposites[] = {
    {"odml.cache_update", UpdateCaches, 7, 2},
    {"odml.group_norm", GroupNorm, 3},
    {"odml.rms_norm", RmsNorm, 2},
    {"odml.runtime_bmm", ProductWithCache, 3},
    {"odml.scaled_dot_product_attention", Attention, 4},
    {"odml.softmax", Softmax, 1},
    {"odml.swiglu", GatedUnit, 1},
};

}  // namespace

std::vector<OperandId> ApplyKnownComposite(NodeLowering& node) {
  const Options& options = node.options();
  const Composite* known = std::ranges::find(kComposites, options.composite_name, &Composite::name);
  if (known == std::end(kComposites) || options.composite_version != 0 ||
      node.input_count() > known->most_inputs || node.output_count() != known->outputs) {
    return {};
  }
  const std::span<const SourceGraph> graphs = node.graph().graphs();
  if (const auto body = static_cast<size_t>(options.body_graph); body < graphs.size()) {
    if (!node.Spend(std::ssize(graphs[body].tensors))) return {};
    if (HidesWeights(node.source(), graphs[body])) return {};
  }
  const absl::StatusOr<NamedOptions> attributes = NamedOptions::Read(options.composite_attributes);
  if (!attributes.ok()) return {};
  // The decomposition needs them too, so they must outlast the attempt.
  for (size_t i = 0; i < node.input_count(); ++i) node.InputBinding(i);
  if (!node.status().ok()) return {};
  const ModelBuilder::Checkpoint checkpoint = node.builder().Mark();
  Results results = known->apply(node, *attributes);
  if (!results.empty() && node.status().ok()) return results;
  node.RollBack(checkpoint);
  return {};
}

// litert-torch's RMS norm may have a second vector of gains, which is no input.
bool HidesWeights(const Node& composite, const SourceGraph& decomposition) {
  int unread = 1 << 16;  // More ones than that count as weights too.
  const auto is_weights = [&](const Tensor& tensor) {
    if (tensor.type != TensorType::kFloat32) {
      return tensor.type == TensorType::kFloat16 && tensor.data.size() > sizeof(uint16_t);
    }
    const size_t count = tensor.data.size() / sizeof(float);
    for (size_t i = 0; count > 1 && i < count; ++i) {
      if (--unread < 0 || LoadAs<float>(tensor.data.data(), i) != 1) return true;
    }
    return false;
  };
  return composite.options.composite_name == "odml.rms_norm" &&
         std::ranges::any_of(decomposition.tensors, is_weights);
}

}  // namespace nnhal::tflite
