// The general operations that move elements, and compute nothing.
#include "tests/vts/cases/general.h"

namespace nnhal::vts {
namespace {

// Cases use these, so that elements which went through a double or an int32 would show.
constexpr int64_t kA = kHuge;
constexpr int64_t kB = -kHuge - 2;
constexpr int64_t kC = INT64_MAX - 1;
constexpr int64_t kD = INT64_MIN + 1;

Value Square() { return I64({2, 2}, {kA, kB, kC, kD}); }
Value Lone(int64_t value) { return I64({}, {value}).Exact(); }

void AddReshaping(CaseList& cases) {
  const Value list = I64({4}, {kA, kB, kC, kD});
  const Value one = I64({1, 1}, {kA});
  cases.Answer(General(kReshape), "bool", {B8(Deep(), {1, 1, 0, 0}), Ints({-1})},
               {B8({4}, {1, 1, 0, 0})});
  cases.Answer(General(kReshape), "int64", {Square(), Longs({-1})}, {list});
  cases.Answer(General(kReshape), "to_rank_0", {one, Longs({})}, {Lone(kA)});
  cases.Answer(General(kReshape), "from_rank_0", {Lone(kA), Longs({1, -1})}, {one});
  cases.Answer(General(kReshape), "empty", {Empty({0, 6}), Longs({3, -1})}, {Empty({3, 0})});
  cases.Answer(General(kReshape), "inferred_beside_zero", {Empty({2, 0, 3}), Longs({0, -1})},
               {Empty({0, 6})});
  cases.Refusal(General(kReshape), "beyond_int32", {Square(), Longs({kBeyondInt32 + 4})}, {list},
                "shape must fit 32 bits, got 4294967300");
  cases.Answer(General(kSqueeze), "to_rank_0", {one, Longs({0, -1})}, {Lone(kA)});
  cases.Answer(General(kSqueeze), "to_one_element", {one, Longs({0, -1})}, {I64({1}, {kA})});
  cases.Answer(General(kSqueeze), "empty", {Empty({1, 0}), Omitted(kTensorInt32)}, {Empty({0})});
  cases.Answer(General(kExpandDims), "rank_0", {Lone(kA), -1}, {I64({1}, {kA})});
  cases.Answer(General(kExpandDims), "empty", {Empty({0}), 0}, {Empty({1, 0})});

  AnswerInEachType(cases, General(kTranspose), "rank_5",
                   {F32(Deep(), {1, 0, 3, 4}), Ints({4, 1, 2, 3, 0})}, {F32(Deep(), {1, 3, 0, 4})});
  cases.Answer(General(kTranspose), "int64", {Square(), Longs({1, 0})},
               {I64({2, 2}, {kA, kC, kB, kD})});
  cases.Answer(General(kTranspose), "rank_0", {Scalar(2), Longs({})}, {Scalar(2)});
  cases.Answer(General(kTranspose), "empty", {Empty({0, 2}), Longs({1, 0})}, {Empty({2, 0})});
  cases.Refusal(General(kTranspose), "axis_of_rank_0", {Scalar(2), Longs({0})}, {Scalar(2)},
                "permutation must be empty for an input of rank 0");
}

void AddSlicing(CaseList& cases) {
  cases.Answer(General(kSlice), "int64", {Square(), Longs({0, 1}), Longs({-1, 1})},
               {I64({2, 1}, {kB, kD})});
  cases.Answer(General(kSlice), "rank_0", {Scalar(2), Longs({}), Longs({})}, {Scalar(2)});
  cases.Answer(General(kSlice), "nothing", {Counting({2}), Longs({2}), Longs({0})}, {Empty({0})});
  cases.Refusal(General(kSlice), "beyond_int32", {Counting({2}), Longs({kBeyondInt32}), Longs({1})},
                {F32({1})}, "begin must fit 32 bits");

  cases.Answer(General(kStridedSlice), "int32",
               {I32(Deep(), {1, 2, 3, 4}), Ints({1, 0, 0, 0, 0}), Ints({2, 0, 0, 0, 0}),
                Ints({1, 1, 1, 1, -1}), 30, 30, 1},
               {I32({1, 1, 1, 2}, {4, 3})});
  cases.Answer(General(kStridedSlice), "far_bounds",
               {Square(), Longs({INT64_MAX, INT64_MIN}), Longs({INT64_MIN, INT64_MAX}),
                Longs({-1, INT64_MAX}), 0, 0, 0},
               {I64({2, 1}, {kC, kA})});
  const Values last = {Square(), Longs({1, 1}), Longs({2, 2}), Longs({1, 1}), 0, 0, 3};
  cases.Answer(General(kStridedSlice), "to_rank_0", last, {Lone(kD)});
  cases.Answer(General(kStridedSlice), "to_one_element", last, {I64({1}, {kD})});
  cases.Answer(General(kStridedSlice), "empty",
               {Empty({0}), Ints({0}), Ints({5}), Ints({-1}), 1, 1, 0}, {Empty({0})});

  cases.Answer(General(kReverse), "int64", {Square(), Longs({1})}, {I64({2, 2}, {kB, kA, kD, kC})});
  cases.Answer(General(kReverse), "empty", {Empty({2, 0}), Longs({1})}, {Empty({2, 0})});
  cases.Refusal(General(kReverse), "rank_0", {Scalar(1), Longs({0})}, {Scalar(1)},
                "input must have an axis");

  cases.Answer(General(kTile), "int64", {I64({1, 2}, {kA, kB}), Longs({2, 1})},
               {I64({2, 2}, {kA, kB, kA, kB})});
  cases.Answer(General(kTile), "rank_0", {Scalar(2), Longs({})}, {Scalar(2)});
  cases.Answer(General(kTile), "no_times", {Counting({2}), Longs({0})}, {Empty({0})});

  AnswerInEachType(cases, General(kGather), "int64_indices",
                   {F32({3}, {0, 1, 2}), 0, I64({2, 1}, {2, 0})}, {F32({2, 1}, {2, 0})});
  cases.Answer(General(kGather), "one_index", {Square(), 1, Lone(1)}, {I64({2}, {kB, kD})});
  cases.Answer(General(kGather), "to_rank_0", {Counting({3}), 0, Lone(2)}, {Scalar(3)});
  cases.Answer(General(kGather), "no_indices", {Counting({3, 2}), 0, I64({0}).Exact()},
               {Empty({0, 2})});
  cases.Refusal(General(kGather), "beyond_int32", {Counting({3}), 0, I64({1}, {kBeyondInt32})},
                {F32({1})}, "index 0 must be 0 to 2, got 4294967296");
  cases.Refusal(General(kGather), "from_nothing", {Empty({0}), 0, I64({1}, {0})}, {F32({1})},
                "got 0");
  cases.Refusal(General(kGather), "from_rank_0", {Scalar(1), 0, Lone(0)}, {Scalar(1)},
                "a tensor of rank 0 has no axis");
}

void AddJoining(CaseList& cases) {
  const Value flags = B8(Deep(), {1, 1, 0, 0});
  const Value left = I64({2, 1}, {kA, kC});
  const Value right = I64({2, 1}, {kB, kD});
  cases.Answer(General(kConcatenation), "bool", {flags, flags, 4},
               {B8({2, 1, 1, 1, 4}, {1, 1, 1, 1, 0, 0, 0, 0})});
  cases.Answer(General(kConcatenation), "int64", {left, I64({2, 0}).Exact(), right, 1}, {Square()});
  cases.Answer(General(kConcatenation), "requantizes",
               {QSymm16({1}, 1, {300}), QSymm16({1}, 4, {-300}), 0},
               {QSymm16({2}, 2, {150, -600})});
  cases.Answer(General(kConcatenation), "empty", {Empty({0, 1}), Empty({0, 2}), 1},
               {Empty({0, 3})});
  cases.Refusal(General(kConcatenation), "rank_0", {Scalar(1), Scalar(2), 0}, {F32({2})},
                "inputs must have an axis");
  cases.Answer(General(kPack), "rank_0", {0, Lone(kA), Lone(kB)}, {I64({2}, {kA, kB})});
  cases.Answer(General(kPack), "empty", {1, Empty({0}), Empty({0})}, {Empty({0, 2})});
  cases.Answer(General(kSplit), "int64", {Square(), -1, 2}, {left, right});
  cases.Answer(General(kSplit), "empty", {Empty({0, 2}), 1, 2}, {Empty({0, 1}), Empty({0, 1})});
}

void AddPaddingAndFilling(CaseList& cases) {
  const auto paddings = [](const std::vector<int64_t>& sizes) {
    return I64({std::ssize(sizes) / 2, 2}, sizes).Exact().Constant();
  };
  const Value pair = I64({2}, {kA, kB});
  cases.Answer(General(kPadV2), "int32",
               {I32(Deep(), {1, 2, 3, 4}), Paddings({0, 0, 0, 0, 0, 0, 0, 0, 1, 0}), INT32_MAX},
               {I32({2, 1, 1, 1, 3}, {INT32_MAX, 1, 2, INT32_MAX, 3, 4})});
  AnswerInEachType(cases, General(kPadV2), "tensor_value",
                   {F32({2}, {0, 2}), Paddings({1, 2}), Scalar(5)}, {F32({5}, {5, 0, 2, 5, 5})});
  cases.Answer(General(kPadV2), "int64", {pair, paddings({1, 0}), I64({1}, {kC})},
               {I64({3}, {kC, kA, kB})});
  cases.Answer(General(kPadV2), "uint64",
               {U64({1}, {1}), paddings({0, 1}), U64({1}, {UINT64_MAX - 1})},
               {U64({2}, {1, UINT64_MAX - 1})});
  cases.Answer(General(kPadV2), "rank_0", {Scalar(1), paddings({}), 2.0}, {Scalar(1)});
  cases.Answer(General(kPadV2), "empty", {Empty({0, 1}), paddings({1, 1, 0, 0}), 7.0},
               {F32({2, 1}, {7})});
  cases.Refusal(General(kPadV2), "two_values", {pair, paddings({1, 0}), pair}, {I64({3})},
                "value must have one element, got shape [2]");
  cases.Refusal(General(kPadV2), "no_value", {pair, paddings({1, 0}), I64({0}).Exact()}, {I64({3})},
                "value must have one element, got shape [0]");
  cases.Answer(General(kMirrorPad), "int64", {pair, paddings({1, 1}), 0},
               {I64({4}, {kB, kA, kB, kA})});
  cases.Answer(General(kMirrorPad), "rank_0", {Scalar(1), paddings({}), 1}, {Scalar(1)});

  AnswerInEachType(cases, General(kFill), "tensor_value", {Longs({3, 1}), Scalar(5)},
                   {F32({3, 1}, {5})});
  cases.Answer(General(kFill), "int64", {Longs({3}), Lone(kC)}, {I64({3}, {kC})});
  cases.Answer(General(kFill), "rank_0", {Longs({}), 2.5}, {Scalar(2.5)});
  cases.Answer(General(kFill), "empty", {Longs({2, 0}), 2.5}, {Empty({2, 0})});
  cases.Refusal(General(kFill), "beyond_int32", {Longs({kBeyondInt32 + 1}), 2.5}, {F32({1})},
                "shape must fit 32 bits");
}

}  // namespace

void AddGeneralMoveCases(CaseList& cases) {
  AddReshaping(cases);
  AddSlicing(cases);
  AddJoining(cases);
  AddPaddingAndFilling(cases);
}

}  // namespace nnhal::vts
