#include "tests/vts/cases/any_type.h"

namespace nnhal::vts {
namespace {

constexpr int kReflect = 0;
constexpr int kSymmetric = 1;

// A tensor and its paddings, none of which is above its dimension plus `beyond`.
Operands RandomPadding(Random& random, OperationType type, int64_t beyond) {
  const Value input = RandomInput(random, type, random.Shape(random.Int(1, 4), 4));
  Numbers sizes;
  for (const int64_t size : input.dimensions) {
    sizes.push_back(random.Int(0, size + beyond));
    sizes.push_back(random.Int(0, size + beyond));
  }
  return {{input, Paddings(sizes)}, {input}};
}

void AddPad(CaseList& cases) {
  const Value input = Counting({2, 2});
  AnswerInEachType(cases, kPad, "matrix", {input, Paddings({1, 0, 0, 2})},
                   {F32({3, 4}, {0, 0, 0, 0, 1, 2, 0, 0, 3, 4, 0, 0})});
  cases.Answer(kPad, "batch_and_channels",
               {Counting({1, 1, 2, 1}), Paddings({0, 1, 0, 0, 0, 0, 1, 1})},
               {F32({2, 1, 2, 3}, {0, 1, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0})});
  cases.Answer(kPad, "nothing", {input, Paddings({0, 0, 0, 0})}, {input});
  AnswerWithEmptyInputs(cases, kPad, {F32({2, 0}), Paddings({0, 0, 1, 1})}, {F32({2, 2}, {0})});
  const auto refuse = [&](const char* name, const Numbers& sizes, const char* words) {
    cases.Refusal(kPad, name, {input, Paddings(sizes)}, {F32({})}, words);
  };
  refuse("negative", {0, 0, -1, 1}, "paddings must be at least 0, got -1");
  refuse("too_few", {1, 1}, "paddings must have shape [2, 2], got [1, 2]");
  refuse("overflow", {INT32_MAX, INT32_MAX, 0, 0}, "[4294967296, 2]");
  cases.Generator(kPad, [](Random& random) { return RandomPadding(random, kPad, 1); });
}

void AddPadV2(CaseList& cases) {
  const Value sizes = Paddings({2, 1});
  cases
      .Answer(kPadV2, "float", {Counting({2}), sizes, -kInfinity},
              {F32({5}, {-kInfinity, -kInfinity, 1, 2, -kInfinity})})
      .AlsoFloat16();
  const Value bytes = QU8({1}, 0.5, 100, {7});
  cases.Answer(kPadV2, "unsigned", {bytes, sizes, 255}, {QU8({4}, 0.5, 100, {255, 255, 7, 255})});
  cases.Answer(kPadV2, "signed", {QS8({1}, 0.5, 9, {7}), sizes, -120},
               {QS8({4}, 0.5, 9, {-120, -120, 7, -120})});
  cases.Refusal(kPadV2, "value_out_of_range", {bytes, sizes, 256}, {QU8({4}, 0.5, 100)},
                "value must be 0 to 255, got 256");
  cases.Refusal(kPadV2, "negative", {Counting({2}), Paddings({0, -1}), 1.0}, {F32({})}, "got -1");
  cases.Generator(kPadV2, [](Random& random) {
    Operands operands = RandomPadding(random, kPadV2, 1);
    const int64_t value = random.Int(0, 127);
    const OperandType type = operands.inputs[0].type;
    operands.inputs.push_back(IsQuantized(type)        ? Value(value)
                              : type == kTensorFloat16 ? Half(value / -8.0)
                                                       : Value(value / -8.0));
    return operands;
  });
}

void AddMirrorPad(CaseList& cases) {
  const Value row = Counting({3});
  AnswerInEachType(cases, kMirrorPad, "reflect", {row, Paddings({2, 2}), kReflect},
                   {F32({7}, {3, 2, 1, 2, 3, 2, 1})});
  cases.Answer(kMirrorPad, "symmetric", {row, Paddings({3, 3}), kSymmetric},
               {F32({9}, {3, 2, 1, 1, 2, 3, 3, 2, 1})});
  cases.Answer(kMirrorPad, "corner", {Counting({2, 3}), Paddings({1, 0, 0, 1}), kReflect},
               {F32({3, 4}, {4, 5, 6, 5, 1, 2, 3, 2, 4, 5, 6, 5})});
  const auto refuse = [&](const char* name, const Numbers& sizes, int mode, const char* words) {
    cases.Refusal(kMirrorPad, name, {row, Paddings(sizes), mode}, {F32({})}, words);
  };
  refuse("past_reflection", {0, 3}, kReflect, "at most 2 in mode 0, got 3");
  refuse("past_symmetry", {4, 0}, kSymmetric, "at most 3 in mode 1, got 4");
  refuse("negative", {-1, 0}, kSymmetric, "paddings must be at least 0, got -1");
  refuse("bad_mode", {1, 1}, 2, "mode must be 0 to 1, got 2");
  cases.Generator(kMirrorPad, [](Random& random) {
    const int mode = random.Pick({kReflect, kSymmetric});
    Operands operands = RandomPadding(random, kMirrorPad, mode == kReflect ? -1 : 0);
    operands.inputs.emplace_back(mode);
    return operands;
  });
}

}  // namespace

void AddPaddingCases(CaseList& cases) {
  AddPad(cases);
  AddPadV2(cases);
  AddMirrorPad(cases);
}

}  // namespace nnhal::vts
