// The rules about what the built-in extension adds: its types, exact shapes, named sizes and
// compressed weights.
#include <limits>

#include "hal/operations/built_in_types.h"
#include "tests/vts/harness/graph_builder.h"
#include "tests/vts/validation/rules.h"

namespace nnhal::vts {
namespace {

using enum OperandType;
using enum OperationType;
using built_in::General;
using Lifetime = OperandLifetime;

// a + b = sum, where all three have this shape.
enum SumOperand : int32_t { kA, kB, kActivation, kTotal };
TestCase Sum(const Dimensions& shape) {
  const auto filled = [&](double value) { return F32(shape, {value}).Exact(); };
  return {.main = SingleOperation(General(kAdd), {filled(1), filled(2), 0}, {filled(3)})};
}

void ChangeTensors(Attempt& a, const OperandInfo& info) {
  for (const int32_t index : {kA, kB, kTotal}) static_cast<OperandInfo&>(a.operand(index)) = info;
}

void UseNnapiAdd(Attempt& a) { a.operation(0).type = kAdd; }

std::vector<RuleRow> TypeRows() {
  return {
      {"X1", "int64", [](Attempt& a) { ChangeTensors(a, I64({2})); }, kAllowed},
      {"X1", "type_past_the_last",
       [](Attempt& a) { a.operand(kA).type = OperandType{ExtensionCode(kBuiltInPrefix, 13)}; },
       "extension type"},
      {"X1", "type_without_its_extension",
       [](Attempt& a) {
         UseNnapiAdd(a);
         ChangeTensors(a, I64({2}));
         a.model.extensions.clear();
       },
       "extension prefix 32767 is not in the model's table"},
      {"X1", "int64_with_a_scale", [](Attempt& a) { ChangeTensors(a, {kTensorInt64, {2}, 1}); },
       "the scale of a TENSOR_INT64 must be 0, got 1"},
      {"X1", "int8_with_only_a_zero_point",
       [](Attempt& a) { ChangeTensors(a, {kTensorInt8, {2}, 0, 1}); },
       "the zero point of a TENSOR_INT8 must be 0, got 1"},
      {"X1", "int16_with_channel_scales",
       [](Attempt& a) { ChangeTensors(a, {kTensorInt16, {2}, 0, 0, ChannelQuantization{{1, 1}}}); },
       "takes no channel scales"},
      {"X2", "int64_in_nnapi",
       [](Attempt& a) {
         UseNnapiAdd(a);
         ChangeTensors(a, I64({2}));
       },
       "got TENSOR_INT64"},
      {"X2", "rank_0_in_nnapi",
       [](Attempt& a) {
         UseNnapiAdd(a);
         a.operand(kB).dimensions = {};
         a.operand(kB).is_exact = true;
       },
       "input 1 (b): must have rank 1 to 4, got shape []"},
      {"X3", "rank_0", [](Attempt& a) { ChangeTensors(a, F32({}).Exact()); }, kAllowed},
      {"X3", "empty", [](Attempt& a) { ChangeTensors(a, F32({2, 0}).Exact()); }, kAllowed},
      {"X3", "exact_with_elements", [](Attempt& a) { a.operand(kA).is_exact = true; },
       "only a tensor of rank 0 or an empty one has an exact shape"},
      {"X3", "exact_scalar", [](Attempt& a) { a.operand(kActivation).is_exact = true; },
       "has an exact shape, got a INT32"},
  };
}

void NameSizes(Attempt& a, int32_t index, const std::vector<std::string>& names) {
  a.operand(index).dimensions = {0};
  a.operand(index).size_names = names;
}

std::vector<RuleRow> NameRows() {
  return {
      {"X4", "named", [](Attempt& a) { NameSizes(a, kA, {"past + 1"}); }, kAllowed},
      {"X4", "known_size_without_a_name", [](Attempt& a) { a.operand(kA).size_names = {""}; },
       kAllowed},
      {"X4", "too_many_names", [](Attempt& a) { NameSizes(a, kA, {"batch", "length"}); },
       "a shape of rank 1 cannot have 2 size names"},
      {"X4", "long_name",
       [](Attempt& a) { NameSizes(a, kA, {std::string(kMaxSizeNameBytes + 1, 'n')}); },
       "the name of size 0 is above the limit of 128 bytes"},
      {"X4", "known_size_named", [](Attempt& a) { a.operand(kA).size_names = {"batch"}; },
       "size 0 is known, so it cannot be named \"batch\""},
      {"X4", "empty_size_named",
       [](Attempt& a) {
         NameSizes(a, kA, {"batch"});
         a.operand(kA).is_exact = true;
       },
       "size 0 is known"},
  };
}

// Gives the second input `size` elements, where the first has two.
void ShareName(Attempt& a, int64_t size) {
  NameSizes(a, kA, {"n"});
  NameSizes(a, kB, {"n"});
  a.request.inputs[0].dimensions = {2};
  a.request.inputs[1].dimensions = {size};
  a.input(1).length = 4 * size;
}

void GiveRankZero(Attempt& a) {
  a.operand(kB).dimensions = {};
  a.request.inputs[1].is_exact = true;
  a.input(1).length = 4;
}

std::vector<RuleRow> RequestRows() {
  return {
      {"X8", "rank_0_for_an_unknown_rank", GiveRankZero, kAllowed},
      {"X2", "rank_0_in_nnapi_at_run_time",
       [](Attempt& a) {
         UseNnapiAdd(a);
         GiveRankZero(a);
       },
       "must have rank 1 to 4, got shape []"},
      {"X8", "rank_0_for_rank_1",
       [](Attempt& a) {
         GiveRankZero(a);
         a.operand(kB).dimensions = {0};
       },
       "input 1: shape [] does not repeat the model's [0]"},
      {"X8", "exact_with_elements",
       [](Attempt& a) {
         a.request.inputs[0].dimensions = {2};
         a.request.inputs[0].is_exact = true;
       },
       "input 0: only a tensor of rank 0 or an empty one has an exact shape"},
      {"X8", "rank_0_with_no_length",
       [](Attempt& a) {
         GiveRankZero(a);
         a.input(1).length = 0;
       },
       "needs 4 bytes, got length 0"},
      {"X9", "sizes_agree", [](Attempt& a) { ShareName(a, 2); }, kAllowed},
      {"X9", "sizes_differ", [](Attempt& a) { ShareName(a, 1); },
       "input 1: size \"n\" is 1, but it is 2 in input 0"},
  };
}

// For a sum of empty tensors.
std::vector<RuleRow> EmptyRequestRows() {
  return {
      {"X8", "empty_in_the_model", [](Attempt&) {}, kAllowed},
      {"X8", "empty_in_the_request",
       [](Attempt& a) {
         a.operand(kA).is_exact = false;
         a.request.inputs[0].dimensions = {0, 2};
         a.request.inputs[0].is_exact = true;
       },
       kAllowed},
      {"X8", "empty_with_a_length", [](Attempt& a) { a.input(0).length = 4; },
       "needs 0 bytes, got length 4"},
      {"X8", "rows_for_an_empty_input",
       [](Attempt& a) {
         a.request.inputs[0].dimensions = {1, 2};
         a.input(0).length = 8;
       },
       "shape [1, 2] does not repeat the model's [0, 2]"},
  };
}

// Operand 0 has two rows of three 4-bit weights, each row in two blocks.
TestCase Dequantization() {
  const Value weights({kTensorUint4, {2, 3}, 0, 0, ChannelQuantization{{1, 1, 2, 2}, 1, {}, 2}},
                      {1});
  return {.main = SingleOperation(General(kDequantize), {weights.Constant()},
                                  {F32({2, 3}, {1, 1, 1, 2, 2, 2})})};
}

ChannelQuantization& Blocks(Attempt& a) {
  return *std::get_if<ChannelQuantization>(&a.operand(0).extra_params);
}

void QuantizeWhole(Attempt& a, float scale, int32_t zero_point) {
  a.operand(0).extra_params = {};
  a.operand(0).scale = scale;
  a.operand(0).zero_point = zero_point;
}

std::vector<RuleRow> CompressionRows() {
  return {
      {"X5", "as_written", [](Attempt&) {}, kAllowed},
      {"X5", "weights_as_an_input",
       [](Attempt& a) {
         a.operand(0).lifetime = Lifetime::kSubgraphInput;
         a.operand(0).location = {};
         a.model.main.inputs.push_back(0);
       },
       "is compressed, so it must be a constant"},
      {"X5", "a_byte_for_each_weight",
       [](Attempt& a) {
         a.model.operand_values.resize(6);
         a.operand(0).location.length = 6;
       },
       "needs 3 bytes, got length 6"},
      {"X6", "one_scale", [](Attempt& a) { QuantizeWhole(a, 0.5, 15); }, kAllowed},
      {"X6", "negative_scale", [](Attempt& a) { QuantizeWhole(a, -1, 0); }, "at least 0, got -1"},
      {"X6", "zero_point_beyond_4_bits", [](Attempt& a) { QuantizeWhole(a, 1, 16); },
       "must be 0 to 15, got 16"},
      {"X6", "a_scale_beside_the_blocks", [](Attempt& a) { a.operand(0).scale = 1; },
       "must be 0, got 1"},
      {"X6", "too_few_scales", [](Attempt& a) { Blocks(a).block_size = 1; },
       "needs 6 channel scales, got 4"},
      {"X6", "scales_of_any_sign", [](Attempt& a) { Blocks(a).scales = {0, -1, 1, 2}; }, kAllowed},
      {"X6", "infinite_scale_of_a_block",
       [](Attempt& a) { Blocks(a).scales[1] = std::numeric_limits<float>::infinity(); },
       "channel scale 1 must be finite, got inf"},
      {"X6", "negative_block_size", [](Attempt& a) { Blocks(a).block_size = -2; }, "blocks of -2"},
      {"X6", "too_few_zero_points", [](Attempt& a) { Blocks(a).zero_points = {1}; },
       "needs none or 4 channel zero points"},
      {"X6", "block_zero_point_beyond_4_bits",
       [](Attempt& a) { Blocks(a).zero_points = {0, 0, 0, 16}; }, "each 0 to 15"},
      {"X6", "blocks_in_a_type_of_nnapi",
       [](Attempt& a) { a.operand(0).type = kTensorQuant8SymmPerChannel; },
       "cannot have blocks of 2"},
      {"X7", "read_by_nnapi", [](Attempt& a) { a.operation(0).type = kDequantize; },
       "got TENSOR_UINT4"},
      {"X7", "read_by_cast",
       [](Attempt& a) {
         a.operation(0).type = General(kCast);
         a.operand(0).type = kTensorUint8;
         a.model.operand_values.resize(6);
         a.operand(0).location.length = 6;
       },
       "is compressed, so only the built-in DEQUANTIZE can read it"},
  };
}

}  // namespace

std::vector<RuleTable> BuiltInRules() {
  return {{Stage::kModel, Sum({2}), TypeRows()},
          {Stage::kModel, Sum({2}), NameRows()},
          {Stage::kModel, Dequantization(), CompressionRows()},
          {Stage::kRun, Sum({2}), RequestRows()},
          {Stage::kRun, Sum({0, 2}), EmptyRequestRows()}};
}

}  // namespace nnhal::vts
