#include "tests/vts/cases/any_type.h"

namespace nnhal::vts {
namespace {

void AddReshape(CaseList& cases) {
  const Value input = Counting({2, 3});
  AnswerInEachType(cases, kReshape, "inferred", {input, Ints({3, -1, 1})}, {Counting({3, 2, 1})});
  cases.Answer(kReshape, "rank_5", {input, Ints({1, 3, 1, 2, 1})}, {Counting({1, 3, 1, 2, 1})});
  cases
      .Answer(kReshape, "extremes", {F32({2, 2}, {kInfinity, -kInfinity, kNan, 65504}), Ints({-1})},
              {F32({4}, {kInfinity, -kInfinity, kNan, 65504})})
      .AlsoFloat16();
  AnswerWithEmptyInputs(cases, kReshape, {F32({0, 3}), Ints({2, -1})}, {F32({2, 0})});
  const auto refuse = [&](const char* name, const Dimensions& shape, const char* words) {
    cases.Refusal(kReshape, name, {input, Ints(shape)}, {F32({})}, words);
  };
  refuse("other_count", {2, 4}, "input's 6 elements, got [2, 4]");
  refuse("indivisible", {4, -1}, "input's 6 elements, got [4, -1]");
  refuse("two_inferred", {-1, -1}, "one -1 and no other negative size, got [-1, -1]");
  refuse("negative", {-2, -3}, "got [-2, -3]");
  refuse("inferred_from_zero", {0, -1}, "both -1 and 0");
  refuse("overflow", {INT32_MAX, INT32_MAX, INT32_MAX, -1}, "above the limit");
  cases.Generator(kReshape, [](Random& random) -> Operands {
    const Dimensions shape = random.Shape(random.Int(1, 4));
    const Value tensor = RandomInput(random, kReshape, shape);
    return {{tensor, Ints({shape.back(), -1})}, {tensor}};
  });
}

void AddSqueeze(CaseList& cases) {
  const Value input = Counting({1, 2, 1, 3});
  AnswerInEachType(cases, kSqueeze, "listed", {input, Ints({2})}, {Counting({1, 2, 3})});
  cases.Answer(kSqueeze, "negative_axis", {input, Ints({-4, 0})}, {Counting({2, 1, 3})});
  cases.Answer(kSqueeze, "all", {input, Omitted(kTensorInt32)}, {Counting({2, 3})});
  cases.Answer(kSqueeze, "to_one", {Counting({1, 1}), Ints({0, 1})}, {Counting({1})});
  cases.Refusal(kSqueeze, "not_one", {input, Ints({1})}, {F32({})}, "in [1, 2, 1, 3], got 1");
  cases.Refusal(kSqueeze, "bad_axis", {input, Ints({4})}, {F32({})}, "axes must be -4 to 3, got 4");
  cases.Generator(kSqueeze, [](Random& random) -> Operands {
    Dimensions shape = random.Shape(random.Int(1, 4), 3);
    const int64_t axis = random.Int(0, std::ssize(shape) - 1);
    shape[axis] = 1;
    const Value tensor = RandomInput(random, kSqueeze, shape);
    return {{tensor, random.Chance() ? Ints({axis}) : Omitted(kTensorInt32)}, {tensor}};
  });
}

void AddExpandDims(CaseList& cases) {
  const Value input = Counting({2, 3});
  AnswerInEachType(cases, kExpandDims, "middle", {input, 1}, {Counting({2, 1, 3})});
  cases.Answer(kExpandDims, "last", {input, -1}, {Counting({2, 3, 1})});
  cases.Answer(kExpandDims, "first", {input, -3}, {Counting({1, 2, 3})});
  cases.Refusal(kExpandDims, "bad_axis", {input, 3}, {F32({})}, "axis must be -3 to 2, got 3");
  cases.Generator(kExpandDims, [](Random& random) -> Operands {
    const int64_t rank = random.Int(1, 5);
    const Value tensor = RandomInput(random, kExpandDims, random.Shape(rank, 3));
    return {{tensor, random.Int(-rank - 1, rank)}, {tensor}};
  });
}

void AddRank(CaseList& cases) {
  cases.Answer(kRank, "float", {Counting({2, 1, 3})}, {3}).AlsoFloat16();
  cases.Answer(kRank, "bool", {B8({1, 1, 1, 1, 2}, {1})}, {5});
  cases.Answer(kRank, "per_channel", {PerChannel({2}, {1, 2}, 0, {1})}, {1});
  cases.Answer(kRank, "16_bit", {QU16({2, 2}, 1, 0, {1})}, {2});
  AnswerWithEmptyInputs(cases, kRank, {F32({0, 3})}, {2});
  cases.Generator(kRank, [](Random& random) -> Operands {
    const OperandType type = random.Pick({kTensorInt32, kTensorQuant8Asymm, kTensorQuant16Symm,
                                          kTensorQuant8Symm, kTensorQuant8AsymmSigned});
    return {{random.Tensor(type, random.Shape(random.Int(1, 6), 2))}, {0}};
  });
}

void AddFill(CaseList& cases) {
  cases.Answer(kFill, "float", {Ints({2, 1, 3}), -2.5}, {F32({2, 1, 3}, {-2.5})}).AlsoFloat16();
  cases.Answer(kFill, "int32", {Ints({3}), INT32_MIN + 1}, {I32({3}, {INT32_MIN + 1})});
  cases.Answer(kFill, "empty", {Ints({2, 0}), 1.0}, {F32({2, 0})});
  cases.Refusal(kFill, "negative", {Ints({2, -3}), 1.0}, {F32({})}, "at least 0, got -3");
  cases.Refusal(kFill, "huge", {Ints({INT32_MAX, INT32_MAX}), 1.0}, {F32({})}, "above the limit");
  cases.Generator(kFill, [](Random& random) -> Operands {
    const Value shape = Ints(random.Shape(random.Int(1, 5), 4));
    if (random.Chance()) return {{shape, random.Int(-999, 999)}, {I32({})}};
    return {{shape, random.Real(-9, 9)}, {F32({})}};
  });
}

void AddConcatenation(CaseList& cases) {
  const Value left = Counting({2, 2});
  const Value right = F32({2, 1}, {7, 8});
  AnswerInEachType(cases, kConcatenation, "columns", {left, right, left, 1},
                   {F32({2, 5}, {1, 2, 7, 1, 2, 3, 4, 8, 3, 4})});
  cases.Answer(kConcatenation, "rows", {left, F32({1, 2}, {5, 6}), 0}, {Counting({3, 2})});
  cases.Answer(kConcatenation, "alone", {left, 0}, {left});
  // The real numbers are -64, 1 and 63.5, then 2 and 500.
  cases
      .Answer(kConcatenation, "requantized",
              {QU8({3}, 0.5, 128, {0, 130, 255}), QU8({2}, 2, 5, {6, 255}), 0},
              {QU8({5}, 0.25, 100, {0, 104, 255, 108, 255})})
      .AlsoSigned();
  AnswerWithEmptyInputs(cases, kConcatenation, {F32({2, 0}), left, F32({2, 0}), 1}, {left});
  const auto refuse = [&](const char* name, const Value& second, int axis, const char* words) {
    cases.Refusal(kConcatenation, name, {left, second, axis}, {F32({})}, words);
  };
  refuse("bad_axis", left, 2, "axis must be 0 to 1, got 2");
  refuse("other_size", right, 0, "only on axis 0, got [2, 1]");
  refuse("other_rank", Counting({2}), 1, "only on axis 1, got [2]");
  cases.Generator(kConcatenation, [](Random& random) -> Operands {
    Dimensions shape = random.Shape(random.Int(1, 4));
    const int64_t axis = random.Int(0, std::ssize(shape) - 1);
    const Value first = RandomInput(random, kConcatenation, shape);
    Operands operands = {{first}, {first}};
    for (int64_t more = random.Int(1, 3); more > 0; --more) {
      shape[axis] = random.Int(1, 19);
      operands.inputs.push_back(random.Chance() ? random.Like(first, shape, -50, 50)
                                                : random.Tensor(first.type, shape, -20, 70));
    }
    operands.inputs.emplace_back(axis);
    return operands;
  });
}

void AddPack(CaseList& cases) {
  const Value a = Counting({3});
  const Value b = F32({3}, {4, 5, 6});
  AnswerInEachType(cases, kPack, "last", {1, a, b}, {F32({3, 2}, {1, 4, 2, 5, 3, 6})});
  cases.Answer(kPack, "first", {0, a, b}, {Counting({2, 3})});
  cases.Answer(kPack, "alone", {1, Counting({2, 3})}, {Counting({2, 1, 3})});
  cases.Refusal(kPack, "bad_axis", {2, a, b}, {F32({})}, "axis must be 0 to 1, got 2");
  cases.Refusal(kPack, "other_shape", {0, a, Counting({2})}, {F32({})}, "shape [3], got [2]");
  cases.Generator(kPack, [](Random& random) -> Operands {
    const Dimensions shape = random.Shape(random.Int(1, 4), 4);
    const Value first = RandomInput(random, kPack, shape);
    Operands operands = {{random.Int(0, first.rank()), first}, {first}};
    for (int64_t more = random.Int(0, 3); more > 0; --more) {
      operands.inputs.push_back(random.Like(first, shape, -50, 50));
    }
    return operands;
  });
}

void AddSplit(CaseList& cases) {
  const Value input = Counting({2, 4});
  AnswerInEachType(cases, kSplit, "columns", {input, -1, 2},
                   {F32({2, 2}, {1, 2, 5, 6}), F32({2, 2}, {3, 4, 7, 8})});
  cases.Answer(kSplit, "rows", {input, 0, 2}, {Counting({1, 4}), F32({1, 4}, {5, 6, 7, 8})});
  cases.Answer(kSplit, "whole", {input, 1, 1}, {input});
  const Value part = F32({});
  cases.Refusal(kSplit, "bad_axis", {input, 2, 1}, {part}, "axis must be -2 to 1, got 2");
  cases.Refusal(kSplit, "zero", {input, 0, 0}, {part}, "number of outputs, 1, got 0");
  cases.Refusal(kSplit, "uneven", {input, 1, 3}, {part, part, part}, "size of 4, got 3");
  cases.Generator(kSplit, [](Random& random) -> Operands {
    Dimensions shape = random.Shape(random.Int(1, 5), 3);
    const int64_t axis = random.Int(0, std::ssize(shape) - 1);
    const int64_t splits = random.Int(1, 4);
    shape[axis] *= splits;
    const Value tensor = RandomInput(random, kSplit, shape);
    return {{tensor, axis, splits}, Values(splits, tensor)};
  });
}

}  // namespace

void AddReshapingCases(CaseList& cases) {
  AddReshape(cases);
  AddSqueeze(cases);
  AddExpandDims(cases);
  AddRank(cases);
  AddFill(cases);
  AddConcatenation(cases);
  AddPack(cases);
  AddSplit(cases);
}

}  // namespace nnhal::vts
