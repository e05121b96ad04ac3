#include "tests/vts/cases/families.h"
#include "tests/vts/cases/long_lists.h"

namespace nnhal::vts {
namespace {

constexpr int kLinear = 0;
constexpr int kRectified = 1;

// Input weights, recurrent weights, bias and state. Small weights keep errors from growing.
Values RandomCell(Random& random, OperandType type, int64_t batches, int64_t input_size,
                  int64_t units) {
  return {random.Tensor(type, {units, input_size}), random.Tensor(type, {units, units}, -0.3, 0.3),
          random.Tensor(type, {units}), random.Tensor(type, {batches, units})};
}

Operands RandomRnn(Random& random) {
  const OperandType type = random.FloatType();
  const Value input = random.Tensor(type, random.Shape(2, 9));
  const Values cell =
      RandomCell(random, type, input.dimensions[0], input.dimensions[1], random.Int(1, 9));
  return {Joined({{input}, cell, {random.Int(0, 3)}}), {input, input}};
}

Operands RandomSequenceRnn(Random& random) {
  const OperandType type = random.FloatType();
  const int time_major = random.Pick({0, 1});
  const Value input = random.Tensor(type, random.Shape(3));
  const Values cell =
      RandomCell(random, type, input.dimensions[time_major], input.dimensions[2], random.Int(1, 9));
  return {Joined({{input}, cell, {random.Int(0, 3), time_major}}), Values(random.Int(1, 2), input)};
}

Operands RandomBidirectionalRnn(Random& random) {
  const OperandType type = random.FloatType();
  const bool time_major = random.Chance();
  const bool merged = random.Chance();
  const Dimensions shape = random.Shape(3);
  const Value input = random.Tensor(type, shape);
  Values cells;
  Values aux = {Omitted(type), Omitted(type), Omitted(type)};
  if (random.Chance(0.7)) aux[0] = random.Tensor(type, shape);
  const bool cross_linked = !aux[0].data.empty() && random.Chance();
  for (const int direction : {1, 2}) {
    const int64_t units = random.Int(1, 7);
    cells = Joined({cells, RandomCell(random, type, shape[time_major ? 1 : 0], shape[2], units)});
    if (cross_linked) aux[direction] = random.Tensor(type, {units, shape[2]});
  }
  return {Joined({{input}, cells, aux, {random.Int(0, 3), time_major, merged}}),
          Values((merged ? 1 : 2) + random.Pick({0, 2}), input)};
}

Operands RandomSvdf(Random& random) {
  const OperandType type = random.FloatType();
  const Value input = random.Tensor(type, random.Shape(2));
  const int64_t rank = random.Int(1, 3);
  const int64_t units = random.Int(1, 5);
  const int64_t memory = random.Int(1, 7);
  return {
      {input, random.Tensor(type, {units * rank, input.dimensions[1]}),
       random.Tensor(type, {units * rank, memory}),
       random.Chance() ? random.Tensor(type, {units}) : Omitted(type),
       random.Tensor(type, {input.dimensions[0], units * rank * memory}), rank, random.Int(0, 3)},
      {input, input}};
}

void AddRnnCases(CaseList& cases) {
  // The recurrent weights rotate the state by one place.
  const Values inputs = {F32({2, 2}, {1, 2, -1, 0}),
                         F32({3, 2}, {1, 0, 0, 1, 1, -1}),
                         F32({3, 3}, {0, 1, 0, 0, 0, 1, 1, 0, 0}),
                         F32({3}, {0.5, 0, -1}),
                         F32({2, 3}, {1, 2, 4, 0, 0, 0}),
                         kLinear};
  const Values outputs(2, F32({2, 3}, {3.5, 6, -1, -0.5, 0, -2}));
  cases.Answer(kRnn, "linear", inputs, outputs).AlsoFloat16();
  cases.Answer(kRnn, "omitted_activation", Replaced(inputs, 5, Omitted(kInt32)), outputs);
  const Numbers activated[] = {{0, 0.5, 7}, {-1, 0.5, 1}, {0, 0.5, 6}};
  for (const int activation : {1, 2, 3}) {
    cases.Answer(kRnn, Text("activation_", activation),
                 {F32({3, 1}, {-2, 0.5, 7}), F32({1, 1}, {1}), F32({1, 1}, {0}), F32({1}, {0}),
                  F32({3, 1}, {0}), activation},
                 Values(2, F32({3, 1}, activated[activation - 1])));
  }
  cases.Answer(kRnn, "sum_beyond_float16",
               {F16({1, 3}, {60000, 60000, -60000}), F16({1, 3}, {1}), F16({1, 1}, {-1}),
                F16({1}, {0}), F16({1, 1}, {59968}), kLinear},
               Values(2, F16({1, 1}, {32})));
  const auto refuse = [&](const char* name, int position, const Value& value, const char* words) {
    cases.Refusal(kRnn, name, Replaced(inputs, position, value), outputs, words);
  };
  refuse("narrow_weights", 1, F32({3, 1}, {0}), "input_weights must have shape [3, 2]");
  refuse("omitted_bias", 3, Omitted(), "is required");
  refuse("state_of_one_batch", 4, F32({1, 3}, {0}), "hidden_state must have shape [2, 3]");
  refuse("unknown_activation", 5, 5, "cell_activation must be 0 to 4 or 6, got 5");
  cases.Generator(kRnn, RandomRnn);
}

// One unit, whose output is its input plus half its state.
Values HalvingCell(const Numbers& states) {
  return {F32({1, 1}, {1}), F32({1, 1}, {0.5}), F32({1}, {0}),
          F32({std::ssize(states), 1}, states)};
}

void AddSequenceCases(CaseList& cases) {
  constexpr OperationType kType = kUnidirectionalSequenceRnn;
  const auto inputs = [](const Value& input, int time_major) {
    return Joined({{input}, HalvingCell({0, 8}), {kRectified, time_major}});
  };
  const Value by_batch = F32({2, 3, 1}, {2, 4, 8, 0, -9, 1});
  const Value output = F32({2, 3, 1}, {2, 5, 10.5, 4, 0, 1});
  cases.Answer(kType, "batch_major", inputs(by_batch, 0), {output}).AlsoFloat16();
  cases.Answer(kType, "time_major_with_state", inputs(F32({3, 2, 1}, {2, 0, 4, -9, 8, 1}), 1),
               {F32({3, 2, 1}, {2, 4, 5, 0, 10.5, 1}), F32({2, 1}, {10.5, 1})});
  cases.Refusal(kType, "bad_order", inputs(by_batch, 2), {output},
                "time_major must be 0 to 1, got 2");
  cases.Refusal(kType, "wrong_order", inputs(by_batch, 1), {output},
                "hidden_state must have shape [3, 1]");
  cases.Generator(kType, RandomSequenceRnn);
}

void AddBidirectionalCases(CaseList& cases) {
  constexpr OperationType kType = kBidirectionalSequenceRnn;
  const auto inputs = [](const Values& aux, bool merged) {
    return Joined({{F32({1, 3, 1}, {2, 4, 8})},
                   HalvingCell({0}),
                   HalvingCell({0}),
                   aux,
                   {kLinear, false, merged}});
  };
  const auto steps = [](const Numbers& numbers) { return F32({1, 3, 1}, numbers); };
  const Values no_aux = {Omitted(), Omitted(), Omitted()};
  const Values separate = {steps({2, 5, 10.5}), steps({6, 8, 8})};
  const Value merged = F32({1, 3, 2}, {2, 6, 5, 8, 10.5, 8});
  const Values states = {F32({1, 1}, {10.5}), F32({1, 1}, {6})};
  cases.Answer(kType, "separate", inputs(no_aux, false), separate).AlsoFloat16();
  cases.Answer(kType, "separate_with_states", inputs(no_aux, false), Joined({separate, states}));
  cases.Answer(kType, "merged_with_states", inputs(no_aux, true), Joined({{merged}, states}));
  cases.Answer(kType, "request_omits_aux", inputs({F32({0}), F32({0}), F32({0})}, true), {merged});

  const Value aux = F32({1, 3, 2}, {1, 0, 0, 0, 0, 1});
  const Value forward = F32({1, 2}, {2, 4});
  const Value backward = F32({1, 2}, {-2, 8});
  cases
      .Answer(kType, "cross_linked", inputs({aux, forward, backward}, false),
              {steps({4, 6, 15}), steps({6, 12, 16})})
      .AlsoFloat16();
  constexpr int kBackwardWeights = 5;
  cases.Answer(kType, "parallel_linked",
               Replaced(inputs({aux, Omitted(), Omitted()}, false), kBackwardWeights, backward),
               {separate[0], steps({0, 4, 8})});

  const auto refuse = [&](const char* name, const Values& aux_inputs, const char* words) {
    cases.Refusal(kType, name, inputs(aux_inputs, false), separate, words);
  };
  refuse("weights_without_aux", {Omitted(), forward, backward}, "aux_input is missing");
  refuse("forward_aux_only", {aux, forward, Omitted()}, "bw_aux_weights is missing");
  refuse("short_aux", {F32({1, 2, 2}, {0}), forward, backward},
         "aux_input must have shape [1, 3, 2]");
  cases.Refusal(kType, "merged_into_two", inputs(no_aux, true), separate, "merge_outputs is true");
  cases.Refusal(kType, "separate_into_one", inputs(no_aux, false), {merged},
                "merge_outputs is false");
  cases.Generator(kType, RandomBidirectionalRnn);
}

void AddSvdfCases(CaseList& cases) {
  const Values inputs = {F32({2, 1}, {1, -2}),
                         F32({2, 1}, {2, 3}),
                         F32({2, 3}, {1, 2, 3, -1, 0, 1}),
                         F32({1}, {0.5}),
                         F32({2, 6}, {1, 1, 0, 2, 4, 0, 0, 0, 0, 0, 0, 0}),
                         2,
                         kLinear};
  const Value state = F32({2, 6}, {1, 2, 0, 4, 3, 0, 0, -4, 0, 0, -6, 0});
  const Values outputs = {state, F32({2, 1}, {10.5, -17.5})};
  cases.Answer(kSvdf, "rank_2", inputs, outputs).AlsoFloat16();
  cases.Answer(kSvdf, "rank_1_without_bias",
               Replaced(Replaced(Replaced(inputs, 3, Omitted()), 5, 1), 6, kRectified),
               {state, F32({2, 2}, {9, 1, 0, 0})});
  cases.Answer(kSvdf, "sum_beyond_float16",
               {F16({1, 1}, {-59968}), F16({1, 1}, {1}), F16({1, 3}, {1, 1, 2}),
                Omitted(kTensorFloat16), F16({1, 3}, {60000, 60000, 0}), 1, kLinear},
               {F16({1, 3}, {60000, -59968, 0}), F16({1, 1}, {64})});
  const auto refuse = [&](const char* name, int position, const Value& value, const char* words) {
    cases.Refusal(kSvdf, name, Replaced(inputs, position, value), outputs, words);
  };
  refuse("small_state", 4, F32({2, 2}, {0}), "state must have shape [2, 6]");
  refuse("zero_rank", 5, 0, "rank must be at least 1, got 0");
  refuse("uneven_rank", 5, 3, "rank must divide the 2 filters, got 3");
  refuse("negative_activation", 6, -1, "got -1");
  cases.Generator(kSvdf, RandomSvdf);
}

}  // namespace

void AddRecurrentCases(CaseList& cases) {
  AddRnnCases(cases);
  AddSequenceCases(cases);
  AddBidirectionalCases(cases);
  AddSvdfCases(cases);
}

}  // namespace nnhal::vts
