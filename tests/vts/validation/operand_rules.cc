// The rules about one operand at a time, and about extensions.
#include <limits>

#include "hal/operations/built_in_types.h"
#include "tests/vts/harness/value.h"
#include "tests/vts/validation/rules.h"

namespace nnhal::vts {
namespace {

using enum OperandType;
using Lifetime = OperandLifetime;

constexpr float kInfiniteScale = std::numeric_limits<float>::infinity();
constexpr float kNanScale = std::numeric_limits<float>::quiet_NaN();
constexpr int64_t kFourGiB = int64_t{1} << 32;
constexpr int32_t kExtensionCode = 0x10005;

// An input that no operation reads, so that no signature has a say.
void AddInput(Attempt& a, const OperandInfo& info) {
  a.model.main.inputs.push_back(static_cast<int32_t>(a.model.main.operands.size()));
  a.Append(info, Lifetime::kSubgraphInput);
}

void AddExtensionInput(Attempt& a, float scale, const ExtraParams& extra) {
  a.model.extensions = {{"com.example", 1}};
  AddInput(a, {OperandType{kExtensionCode}, {2}, scale, 0, extra});
}

std::vector<RuleRow> TypeAndShapeRows() {
  return {
      {"M1", "negative_dimension", [](Attempt& a) { a.operand(kSum).dimensions = {-2}; },
       "operand 5: shape [-2] has a dimension outside 0 to"},
      {"M1", "negative_type", [](Attempt& a) { AddInput(a, {OperandType{-1}}); },
       "type -1 is not an operand type"},
      {"M2", "type_past_the_last", [](Attempt& a) { AddInput(a, {OperandType{16}}); },
       "type 16 is not an operand type"},
      {"M2", "oem_type", [](Attempt& a) { AddInput(a, {OperandType{10000}}); },
       "type 10000 is not an operand type"},
      {"M2", "extension_type", [](Attempt& a) { AddExtensionInput(a, 0, {}); }, kAllowed},
      {"M3", "scalar_with_a_shape", [](Attempt& a) { a.operand(kFuse).dimensions = {1}; },
       "INT32 has no dimensions, got [1]"},
      {"M4", "constant_of_unknown_rank", [](Attempt& a) { a.operand(kCopied).dimensions = {}; },
       "a constant needs a fully known shape"},
      {"M4", "constant_of_unknown_size", [](Attempt& a) { a.operand(kPooled).dimensions = {0}; },
       "a constant needs a fully known shape"},
      {"M4", "constant_whose_size_wraps",
       [](Attempt& a) { a.operand(kCopied).dimensions = {(1 << 30) + 2}; }, "above the limit"},
      {"M4", "temporary_of_unknown_rank", [](Attempt& a) { a.operand(kSum).dimensions = {}; },
       kAllowed},
      {"M4", "input_of_unknown_size", [](Attempt& a) { a.operand(kX).dimensions = {0}; }, kAllowed},
      {"H1", "huge_temporary",
       [](Attempt& a) { a.operand(kSum).dimensions = {65536, 65536, 65536, 65536}; },
       "above the limit of 4 GiB"},
      {"H2", "rank_above_the_limit",
       [](Attempt& a) { AddInput(a, Float32Tensor(Dimensions(kMaxRank + 1, 1))); },
       "rank 17 is above the limit of 16"},
  };
}

std::vector<RuleRow> QuantizationRows() {
  return {
      {"M5", "float_with_a_scale", [](Attempt& a) { a.operand(kX).scale = 1; }, "must be 0, got 1"},
      {"M5", "quantized_without_a_scale", [](Attempt& a) { AddInput(a, QU8({2}, 0, 0)); },
       "must be finite and above 0, got 0"},
      {"M5", "negative_int32_scale", [](Attempt& a) { AddInput(a, Bias({2}, -1)); },
       "at least 0, got -1"},
      {"M5", "extension_with_a_scale", [](Attempt& a) { AddExtensionInput(a, 1, {}); },
       "must be 0, got 1"},
      {"M5", "int32_with_a_scale", [](Attempt& a) { AddInput(a, Bias({2}, 0.5)); }, kAllowed},
      {"H7", "infinite_scale", [](Attempt& a) { AddInput(a, QU8({2}, kInfiniteScale, 0)); },
       "got inf"},
      {"H7", "nan_scale", [](Attempt& a) { AddInput(a, QS8({2}, kNanScale, 0)); }, "got nan"},
      {"H7", "nan_int32_scale", [](Attempt& a) { AddInput(a, Bias({2}, kNanScale)); }, "got nan"},
      {"H7", "infinite_channel_scale",
       [](Attempt& a) { AddInput(a, PerChannel({2}, {1, kInfiniteScale}, 0)); },
       "channel scale 1 must be finite"},
      {"M6", "unsigned_zero_point", [](Attempt& a) { AddInput(a, QU8({2}, 1, 256)); },
       "must be 0 to 255, got 256"},
      {"M6", "signed_zero_point", [](Attempt& a) { AddInput(a, QS8({2}, 1, -129)); },
       "must be -128 to 127, got -129"},
      {"M6", "wide_zero_point", [](Attempt& a) { AddInput(a, QU16({2}, 1, 65536)); },
       "must be 0 to 65535, got 65536"},
      {"M6", "float_zero_point", [](Attempt& a) { a.operand(kX).zero_point = 1; },
       "must be 0, got 1"},
      {"M6", "extreme_zero_points",
       [](Attempt& a) {
         AddInput(a, QU8({2}, 1, 255));
         AddInput(a, QS8({2}, 1, -128));
         AddInput(a, QU16({2}, 1, 65535));
       },
       kAllowed},
      {"M7", "no_channel_scales",
       [](Attempt& a) { AddInput(a, {kTensorQuant8SymmPerChannel, {2}}); }, "needs channel scales"},
      {"M7", "channel_axis_past_the_rank",
       [](Attempt& a) { AddInput(a, PerChannel({2}, {1, 1}, 1)); },
       "channel axis 1 is not a known"},
      {"M7", "negative_channel_axis", [](Attempt& a) { AddInput(a, PerChannel({2}, {1, 1}, -1)); },
       "channel axis -1 is not a known"},
      {"M7", "unknown_channel_count", [](Attempt& a) { AddInput(a, PerChannel({0}, {}, 0)); },
       "channel axis 0 is not a known"},
      {"M7", "too_few_channel_scales", [](Attempt& a) { AddInput(a, PerChannel({2}, {1}, 0)); },
       "needs 2 channel scales, got 1"},
      {"M7", "zero_channel_scale", [](Attempt& a) { AddInput(a, PerChannel({2}, {1, 0}, 0)); },
       "channel scale 1 must be finite and above 0"},
      {"M7", "other_axis_unknown", [](Attempt& a) { AddInput(a, PerChannel({0, 2}, {1, 2}, 1)); },
       kAllowed},
      {"M8", "float_with_channel_scales",
       [](Attempt& a) { a.operand(kX).extra_params = ChannelQuantization{{1, 1}}; },
       "takes no channel scales"},
      {"M8", "float_with_extension_data",
       [](Attempt& a) { a.operand(kX).extra_params = ExtensionData(1); },
       "takes no extension data"},
      {"M8", "extension_with_channel_scales",
       [](Attempt& a) { AddExtensionInput(a, 0, ChannelQuantization{{1, 1}}); },
       "takes no channel scales"},
      {"M8", "extension_with_data", [](Attempt& a) { AddExtensionInput(a, 0, ExtensionData(3)); },
       kAllowed},
  };
}

std::vector<RuleRow> LocationRows() {
  return {
      {"M1", "negative_pool_index", [](Attempt& a) { a.operand(kPooled).location.pool_index = -1; },
       "the pool index is negative"},
      {"M1", "negative_offset", [](Attempt& a) { a.operand(kCopied).location.offset = -4; },
       "the offset must be 0 to 4294967295, got -4"},
      {"M1", "negative_length", [](Attempt& a) { a.operand(kCopied).location.length = -8; },
       "the length must be 0 to"},
      {"M1", "offset_that_wraps", [](Attempt& a) { a.operand(kPooled).location.offset = kFourGiB; },
       "the offset must be 0 to"},
      {"M9", "pointer_lifetime", [](Attempt& a) { a.Append(F32({2}), Lifetime{7}); },
       "the lifetime must be 0 to 6, got 7"},
      {"M9", "negative_lifetime", [](Attempt& a) { a.Append(F32({2}), Lifetime{-1}); },
       "the lifetime must be 0 to 6, got -1"},
      {"M10", "subgraph_as_an_input", [](Attempt& a) { AddInput(a, {kSubgraph}); },
       "must both be SUBGRAPH or neither"},
      {"M10", "tensor_as_a_subgraph", [](Attempt& a) { a.Append(F32({2}), Lifetime::kSubgraph); },
       "must both be SUBGRAPH or neither"},
      {"M11", "padded_constant", [](Attempt& a) { a.operand(kCopied).location.padding = 4; },
       "padding must be 0, got 4"},
      {"M11", "temporary_with_a_length", [](Attempt& a) { a.operand(kSum).location.length = 8; },
       "the location must be all zeros"},
      {"M11", "input_with_an_offset", [](Attempt& a) { a.operand(kX).location.offset = 4; },
       "the location must be all zeros"},
      {"M11", "output_with_a_pool", [](Attempt& a) { a.operand(kFirst).location.pool_index = 1; },
       "the location must be all zeros"},
      {"M12", "copy_with_a_pool", [](Attempt& a) { a.operand(kCopied).location.pool_index = 1; },
       "must have pool index 0, got 1"},
      {"M12", "copy_past_the_values", [](Attempt& a) { a.operand(kCopied).location.offset = 8; },
       "bytes 8 to 16 lie outside the 12 bytes"},
      {"M12", "copy_whose_end_wraps",
       [](Attempt& a) { a.operand(kCopied).location.offset = kFourGiB - 4; }, "lie outside"},
      {"M12", "large_copy",
       [](Attempt& a) {
         a.model.operand_values.resize(4096);
         a.Append(F32({1024}), Lifetime::kConstantCopy).location.length = 4096;
       },
       kAllowed},
      {"M13", "missing_pool", [](Attempt& a) { a.operand(kPooled).location.pool_index = 1; },
       "there is no pool 1 among 1"},
      {"M13", "constant_past_its_pool", [](Attempt& a) { a.operand(kPooled).location.offset = 4; },
       "bytes 4 to 12 lie outside pool 0 of 8 bytes"},
      {"M13", "constant_whose_end_wraps",
       [](Attempt& a) { a.operand(kPooled).location.offset = kFourGiB - 4; }, "lie outside pool 0"},
      {"M15", "short_constant", [](Attempt& a) { a.operand(kPooled).location.length = 4; },
       "needs 8 bytes, got length 4"},
      {"M15", "long_constant", [](Attempt& a) { a.operand(kCopied).location.length = 12; },
       "needs 8 bytes, got length 12"},
      {"H3", "misaligned_constant", [](Attempt& a) { a.operand(kCopied).location.offset = 2; },
       "offset 2 must be a multiple of 4"},
      {"H3", "constant_aligned_to_one_element",
       [](Attempt& a) { a.operand(kCopied).location.offset = 4; }, kAllowed},
      {"H5", "read_only_constants",
       [](Attempt& a) { a.model.pools[0] = ReadOnlyView(*a.model.pools[0]).value(); }, kAllowed},
  };
}

// Under a prefix of the client's own choice.
void UseBuiltIn(Attempt& a, OperationType type) {
  a.model.extensions = {{std::string(kBuiltInExtension), 3}};
  a.operation(0) = {OperationType{ExtensionCode(3, static_cast<uint16_t>(type))}, {kX}, {kSum}};
}

std::vector<RuleRow> ExtensionRows() {
  return {
      {"M32", "capital_in_a_name", [](Attempt& a) { a.model.extensions = {{"com.Example", 1}}; },
       "extension name \"com.Example\" must be"},
      {"M32", "name_without_a_dot", [](Attempt& a) { a.model.extensions = {{"example", 1}}; },
       "with at least one ."},
      {"M32", "name_twice", [](Attempt& a) { a.model.extensions = {{"a.b", 1}, {"a.b", 2}}; },
       "extension a.b is listed twice"},
      {"M32", "prefix_twice", [](Attempt& a) { a.model.extensions = {{"a.b", 1}, {"a.c", 1}}; },
       "extension prefix 1 is listed twice"},
      {"M32", "prefix_too_large", [](Attempt& a) { a.model.extensions = {{"a.b", 32768}}; },
       "must be 1 to 32767, got 32768"},
      {"M32", "two_extensions",
       [](Attempt& a) { a.model.extensions = {{"a.b_2", 1}, {"a.c", 32767}}; }, kAllowed},
      {"H10", "prefix_zero", [](Attempt& a) { a.model.extensions = {{"a.b", 0}}; },
       "must be 1 to 32767, got 0"},
      {"H10", "unlisted_type", [](Attempt& a) { AddInput(a, {OperandType{kExtensionCode}}); },
       "extension prefix 1 is not in the model's table"},
      {"H10", "unlisted_operation",
       [](Attempt& a) { a.operation(0).type = OperationType{kExtensionCode}; },
       "extension prefix 1 is not in the model's table"},
      {"M20", "extension_operation",
       [](Attempt& a) {
         a.model.extensions = {{"com.example", 1}};
         a.operation(0) = {OperationType{kExtensionCode}, {kX}, {kSum}};
       },
       kAllowed},
      {"M20", "built_in_operation", [](Attempt& a) { UseBuiltIn(a, built_in::kCos); }, kAllowed},
      {"M20", "built_in_operation_with_one_input",
       [](Attempt& a) { UseBuiltIn(a, built_in::kAtan2); }, "(ATAN2): needs 2 inputs, got 1"},
      {"M20", "another_extension_with_the_built_in_prefix",
       [](Attempt& a) {
         a.model.extensions = {{"com.example", kBuiltInPrefix}};
         a.operation(0) = {built_in::kAtan2, {kX}, {kSum}};
       },
       kAllowed},
      {"H10", "unlisted_built_in_prefix",
       [](Attempt& a) {
         UseBuiltIn(a, built_in::kCos);
         a.operation(0).type = built_in::kCos;
       },
       "extension prefix 32767 is not in the model's table"},
      {"M20", "extension_operation_out_of_order",
       [](Attempt& a) {
         a.model.extensions = {{"com.example", 1}};
         a.operation(0) = {OperationType{kExtensionCode}, {kFirst}, {kSum}};
       },
       "operand 6 is read before any operation writes it"},
  };
}

}  // namespace

std::vector<RuleTable> OperandRules() {
  return {{Stage::kModel, ThreeAdds(), TypeAndShapeRows()},
          {Stage::kModel, ThreeAdds(), QuantizationRows()},
          {Stage::kModel, ThreeAdds(), LocationRows()},
          {Stage::kModel, ThreeAdds(), ExtensionRows()}};
}

}  // namespace nnhal::vts
