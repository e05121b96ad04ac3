// The rules about how operands, operations and subgraphs connect.
#include <utility>

#include "tests/vts/harness/graph_builder.h"
#include "tests/vts/validation/rules.h"

namespace nnhal::vts {
namespace {

using enum OperationType;
using Lifetime = OperandLifetime;

void Omit(Operand& operand) {
  operand.lifetime = Lifetime::kNoValue;
  operand.location = {};
}

void MakeInputsConstant(Attempt& a) {
  a.operand(kX) = a.operand(kY) = a.operand(kCopied);
  a.model.main.inputs.clear();
}

void MakeOutputsTemporary(Attempt& a) {
  a.operand(kFirst) = a.operand(kSecond) = a.operand(kSum);
  a.model.main.outputs.clear();
}

std::vector<RuleRow> ListRows() {
  return {
      {"M17", "no_operands", [](Attempt& a) { a.model.main = {}; }, "needs at least one operand"},
      {"M17", "no_operations", [](Attempt& a) { a.model.main.operations.clear(); },
       "needs at least one operation"},
      {"M17", "no_inputs", MakeInputsConstant, "needs at least one input"},
      {"M17", "no_outputs", MakeOutputsTemporary, "needs at least one output"},
      {"M1", "negative_input", [](Attempt& a) { a.model.main.inputs.push_back(-1); },
       "input 2: there is no operand -1"},
      {"M18", "input_out_of_range", [](Attempt& a) { a.model.main.inputs.push_back(8); },
       "input 2: there is no operand 8 among 8"},
      {"M18", "output_out_of_range", [](Attempt& a) { a.model.main.outputs.push_back(8); },
       "output 2: there is no operand 8 among 8"},
      {"M18", "constant_among_inputs", [](Attempt& a) { a.model.main.inputs.push_back(kCopied); },
       "must have lifetime SUBGRAPH_INPUT, got CONSTANT_COPY"},
      {"M18", "input_among_outputs", [](Attempt& a) { a.model.main.outputs.push_back(kX); },
       "must have lifetime SUBGRAPH_OUTPUT, got SUBGRAPH_INPUT"},
      {"M18", "input_twice", [](Attempt& a) { a.model.main.inputs.push_back(kX); },
       "operand 0 is listed twice"},
      {"M18", "output_twice", [](Attempt& a) { a.model.main.outputs.push_back(kFirst); },
       "operand 6 is listed twice"},
      {"M19", "unlisted_input", [](Attempt& a) { a.model.main.inputs.pop_back(); },
       "is not among the inputs"},
      {"M19", "unlisted_output", [](Attempt& a) { a.model.main.outputs.pop_back(); },
       "is not among the outputs"},
  };
}

std::vector<RuleRow> OperationRows() {
  return {
      {"M20", "type_past_the_last", [](Attempt& a) { a.operation(0).type = OperationType{106}; },
       "there is no such operation"},
      {"M20", "oem_operation", [](Attempt& a) { a.operation(0).type = OperationType{10000}; },
       "there is no such operation"},
      {"M21", "input_out_of_range", [](Attempt& a) { a.operation(1).inputs[1] = 8; },
       "main subgraph: operation 1 (ADD): input 1: there is no operand 8"},
      {"M21", "negative_output", [](Attempt& a) { a.operation(1).outputs[0] = -1; },
       "output 0: there is no operand -1"},
      {"M22", "too_few_inputs", [](Attempt& a) { a.operation(0).inputs.pop_back(); },
       "needs 3 inputs, got 2"},
      {"M22", "too_many_outputs",
       [](Attempt& a) {
         a.operation(1).outputs.push_back(kSecond);
         a.model.main.operations.pop_back();
       },
       "outputs to suit its inputs, got 2"},
      {"M22", "mixed_types", [](Attempt& a) { a.operand(kY).type = OperandType::kTensorInt32; },
       "input 1 (b): must be TENSOR_FLOAT32, got TENSOR_INT32"},
      {"M22", "rank_too_high", [](Attempt& a) { a.operand(kX).dimensions = {1, 1, 1, 1, 2}; },
       "must have rank 1 to 4"},
      {"M23", "input_written", [](Attempt& a) { a.operation(1).outputs.push_back(kY); },
       "lifetime SUBGRAPH_INPUT, which cannot be written"},
      {"M23", "constant_written",
       [](Attempt& a) { a.model.main.operations.push_back({kAbs, {kX}, {kPooled}}); },
       "lifetime CONSTANT_POOL, which cannot be written"},
      {"M23", "written_twice",
       [](Attempt& a) { a.model.main.operations.push_back(a.operation(0)); },
       "operand 5 is already written by operation 0"},
      {"M23", "written_twice_by_one_operation",
       [](Attempt& a) { a.operation(0) = {kSplit, {kX, kFuse, kFuse}, {kSum, kSum}}; },
       "operand 5 is already written by operation 0"},
      {"M24", "unwritten_temporary",
       [](Attempt& a) { a.Append(F32({2}), Lifetime::kTemporaryVariable); },
       "operand 8 has lifetime TEMPORARY_VARIABLE, but no operation writes it"},
      {"M24", "unwritten_output", [](Attempt& a) { a.model.main.operations.pop_back(); },
       "operand 7 has lifetime SUBGRAPH_OUTPUT, but no operation writes it"},
      {"M24", "unread_input", [](Attempt& a) { a.operation(0).inputs[1] = kX; }, kAllowed},
      {"M24", "unread_result",
       [](Attempt& a) { a.operation(1).inputs[0] = a.operation(2).inputs[0] = kX; }, kAllowed},
      {"M24", "output_read", [](Attempt& a) { a.operation(2).inputs[0] = kFirst; }, kAllowed},
      {"M25", "out_of_order", [](Attempt& a) { std::swap(a.operation(0), a.operation(1)); },
       "operand 5 is read before any operation writes it"},
      {"M25", "reads_its_own_output", [](Attempt& a) { a.operation(0).inputs[0] = kSum; },
       "operand 5 is read before any operation writes it"},
      {"V22", "two_adds_feed_each_other", [](Attempt& a) { a.operation(0).inputs[0] = kFirst; },
       "operand 6 is read before any operation writes it"},
      {"M33", "required_tensor_omitted", [](Attempt& a) { Omit(a.operand(kCopied)); },
       "input 1 (b): is required, but has no value"},
      {"H9", "required_scalar_omitted", [](Attempt& a) { Omit(a.operand(kFuse)); },
       "(activation): is required, but has no value"},
      {"M33", "optional_tensor_omitted",
       [](Attempt& a) {
         a.Append(I32({}), Lifetime::kNoValue);
         a.operation(0) = {kTranspose, {kX, 8}, {kSum}};
       },
       kAllowed},
  };
}

// IF(condition, subgraph 0, subgraph 1, value) -> result, with the operands in that order.
enum IfOperand : int32_t { kIfCondition, kThen, kElse, kIfValue, kIfResult };

TestCase SimpleIf() {
  GraphBuilder main;
  main.Apply(
      kIf,
      {main.Add(B8({1}, {1})), main.Reference(0), main.Reference(1), main.Add(F32({2}, {1, -2}))},
      {kIfResult});
  main.Output(F32({2}, {1, 2}));
  return {.main = main.graph(),
          .referenced = {SingleOperation(kAbs, {F32({2})}, {F32({2})}),
                         SingleOperation(kNeg, {F32({2})}, {F32({2})})}};
}

// Puts `depth` levels of subgraphs below the main one. Both branches of each IF are the next level,
// so a walk that does not remember where it has been takes 2^depth steps.
void Nest(Attempt& a, int depth) {
  Subgraph level = a.model.main;
  level.operands[kIfCondition].lifetime = Lifetime::kConstantCopy;
  level.operands[kIfCondition].location.length = 1;
  level.inputs = {kIfValue};
  a.model.operand_values.resize(1);
  a.model.referenced.pop_back();
  for (int i = 1; i < depth; ++i) {
    level.operands[kThen].location.offset = level.operands[kElse].location.offset = i - 1;
    a.model.referenced.push_back(level);
  }
  a.operand(kThen).location.offset = a.operand(kElse).location.offset = depth - 1;
}

void SetShapes(Subgraph& subgraph, const Dimensions& shape) {
  for (Operand& operand : subgraph.operands) {
    if (operand.type == OperandType::kTensorFloat32) operand.dimensions = shape;
  }
}

void AddInput(Subgraph& subgraph) {
  subgraph.inputs.push_back(static_cast<int32_t>(subgraph.operands.size()));
  subgraph.operands.push_back({Float32Tensor({2}), Lifetime::kSubgraphInput});
}

// One more output, computed by ABS from the first input.
void AddOutput(Subgraph& subgraph) {
  const auto index = static_cast<int32_t>(subgraph.operands.size());
  subgraph.operands.push_back({subgraph.operands[subgraph.inputs[0]], Lifetime::kSubgraphOutput});
  subgraph.outputs.push_back(index);
  subgraph.operations.push_back({kAbs, {subgraph.inputs[0]}, {index}});
}

std::vector<RuleRow> IfRows() {
  return {
      {"M3", "subgraph_with_a_shape", [](Attempt& a) { a.operand(kThen).dimensions = {1}; },
       "SUBGRAPH has no dimensions"},
      {"M14", "missing_subgraph", [](Attempt& a) { a.operand(kElse).location.offset = 2; },
       "there is no referenced subgraph 2 among 2"},
      {"M14", "main_subgraph_named", [](Attempt& a) { a.operand(kElse).location.offset = -1; },
       "the offset must be 0 to"},
      {"M14", "reference_with_a_length", [](Attempt& a) { a.operand(kElse).location.length = 4; },
       "must have pool index 0 and length 0"},
      {"M14", "unused_reference",
       [](Attempt& a) { a.Append({OperandType::kSubgraph}, Lifetime::kSubgraph); },
       "is a SUBGRAPH that no IF or WHILE uses"},
      {"M26", "cycle_of_references",
       [](Attempt& a) {
         Nest(a, 3);
         a.model.referenced[1].operands[kElse].location.offset = 2;
       },
       "is part of a cycle of references"},
      {"M26", "unused_subgraph",
       [](Attempt& a) { a.model.referenced.push_back(a.model.referenced[0]); },
       "referenced subgraph 2 is never used"},
      {"M26", "invalid_subgraph", [](Attempt& a) { a.model.referenced[1].operands[0].scale = 1; },
       "referenced subgraph 1: operand 0: the scale"},
      {"M26", "shared_subgraph", [](Attempt& a) { Nest(a, 1); }, kAllowed},
      {"H2", "nested_to_the_limit", [](Attempt& a) { Nest(a, kMaxSubgraphDepth); }, kAllowed},
      {"H2", "nested_past_the_limit", [](Attempt& a) { Nest(a, kMaxSubgraphDepth + 1); },
       "nest deeper than the limit of 32"},
      {"H2", "nested_very_deeply", [](Attempt& a) { Nest(a, kMaxSubgraphs); },
       "nest deeper than the limit of 32"},
      {"H2", "too_many_subgraphs", [](Attempt& a) { Nest(a, kMaxSubgraphs + 1); },
       "10001 referenced subgraphs are above the limit"},
      {"H2", "missing_subgraph_further_down",
       [](Attempt& a) {
         Nest(a, 3);
         a.model.referenced[1].operands[kElse].location.offset = INT32_MAX;
       },
       "there is no referenced subgraph 2147483647"},
      {"M27", "condition_of_two_elements",
       [](Attempt& a) { a.operand(kIfCondition).dimensions = {2}; },
       "the condition must be TENSOR_BOOL8 [1] or of rank 0, got TENSOR_BOOL8 [2]"},
      {"M27", "empty_condition",
       [](Attempt& a) {
         a.operand(kIfCondition).dimensions = {0};
         a.operand(kIfCondition).is_exact = true;
       },
       "the condition must be"},
      {"M27", "condition_of_unknown_size",
       [](Attempt& a) { a.operand(kIfCondition).dimensions = {0}; }, "the condition must be"},
      {"M27", "shapes_disagree", [](Attempt& a) { a.operand(kIfValue).dimensions = {3}; },
       "does not agree with value 0"},
      {"M27", "scales_disagree",
       [](Attempt& a) {
         for (Subgraph* graph : {&a.model.main, &a.model.referenced[0], &a.model.referenced[1]}) {
           for (Operand& operand : graph->operands) {
             if (operand.type == OperandType::kTensorFloat32)
               operand.type = OperandType::kTensorInt32;
           }
         }
         a.operand(kIfValue).scale = 2;
       },
       "does not agree with value 0"},
      {"M28", "no_values", [](Attempt& a) { a.operation(0).inputs.pop_back(); },
       "needs at least 4 inputs, got 3"},
      {"M28", "branch_with_an_extra_input", [](Attempt& a) { AddInput(a.model.referenced[1]); },
       "else: the number of branch inputs is 2"},
      {"M28", "branch_with_an_extra_output", [](Attempt& a) { AddOutput(a.model.referenced[0]); },
       "then: the number of branch outputs is 2"},
      {"M28", "result_of_another_type",
       [](Attempt& a) { a.operand(kIfResult).type = OperandType::kTensorFloat16; },
       "does not agree with result 0"},
      {"M31", "branch_of_unknown_size", [](Attempt& a) { SetShapes(a.model.referenced[0], {0}); },
       kAllowed},
      {"M31", "unknown_size_of_another_rank",
       [](Attempt& a) { SetShapes(a.model.referenced[0], {0, 0}); }, "does not agree with value 0"},
  };
}

// WHILE(subgraph 0, subgraph 1, value, limit) -> result, with the operands in that order.
enum WhileOperand : int32_t { kTest, kBody, kWhileValue, kLimit, kWhileResult };

TestCase SimpleWhile() {
  GraphBuilder main;
  main.Apply(
      kWhile,
      {main.Reference(0), main.Reference(1), main.Add(F32({1}, {1})), main.Add(F32({1}, {5}))},
      {kWhileResult});
  main.Output(F32({1}, {5}));
  return {.main = main.graph(),
          .referenced = {SingleOperation(kLess, {F32({1}), F32({1})}, {B8({1})}),
                         SingleOperation(kMaximum, {F32({1}), F32({1})}, {F32({1})})}};
}

std::vector<RuleRow> WhileRows() {
  return {
      {"M29", "too_few_values", [](Attempt& a) { a.operation(0).inputs.pop_back(); },
       "the number of condition inputs is 2, but that of values is 1"},
      {"M29", "body_with_an_extra_input", [](Attempt& a) { AddInput(a.model.referenced[1]); },
       "the number of body inputs is 3"},
      {"M29", "condition_with_two_outputs", [](Attempt& a) { AddOutput(a.model.referenced[0]); },
       "the condition subgraph needs 1 output, got 2"},
      {"M29", "condition_that_gives_a_float",
       [](Attempt& a) { a.model.referenced[0] = a.model.referenced[1]; }, "the condition must be"},
      {"M30", "more_body_outputs_than_values",
       [](Attempt& a) {
         AddOutput(a.model.referenced[1]);
         AddOutput(a.model.referenced[1]);
       },
       "the body cannot have 3 outputs"},
      {"M30", "more_results_than_body_outputs",
       [](Attempt& a) {
         a.Append(F32({1}), Lifetime::kTemporaryVariable);
         a.operation(0).outputs.push_back(kWhileResult + 1);
       },
       "with 2 results and 2 values the body cannot have 1 output"},
      {"M30", "body_changes_a_shape",
       [](Attempt& a) { a.model.referenced[1].operands[2].dimensions = {2}; },
       "does not agree with body input 0"},
      {"M30", "result_of_another_shape",
       [](Attempt& a) { a.operand(kWhileResult).dimensions = {2}; },
       "does not agree with result 0"},
      {"M30", "state_only_value", [](Attempt& a) { AddOutput(a.model.referenced[1]); }, kAllowed},
      {"M31", "body_of_unknown_rank", [](Attempt& a) { SetShapes(a.model.referenced[1], {}); },
       kAllowed},
      {"H1", "huge_loop_value",
       [](Attempt& a) { SetShapes(a.model.referenced[1], {INT32_MAX, INT32_MAX, INT32_MAX}); },
       "above the limit of 4 GiB"},
  };
}

}  // namespace

std::vector<RuleTable> SubgraphRules() {
  const TestCase reshape = {
      .main = SingleOperation(kReshape, {QU8({2}, 1, 0, {1}), Ints({2})}, {QU8({2}, 1, 0, {1})})};
  return {{Stage::kModel, ThreeAdds(), ListRows()},
          {Stage::kModel, ThreeAdds(), OperationRows()},
          {Stage::kModel,
           reshape,
           {{"M22", "quantization_not_kept", [](Attempt& a) { a.operand(2).zero_point = 1; },
             "must have the scale and zero point of input"}}},
          {Stage::kModel, SimpleIf(), IfRows()},
          {Stage::kModel, SimpleWhile(), WhileRows()}};
}

}  // namespace nnhal::vts
