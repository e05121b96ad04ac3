// The general reductions, and TOPK_V2.
#include "tests/vts/cases/general.h"

namespace nnhal::vts {
namespace {

// MEAN takes keep_dims as an integer, and the others as a boolean.
Values Along(OperationType nnapi, const Value& input, const std::vector<int64_t>& axes) {
  return {input, Longs(axes), nnapi == kMean ? Value(0) : Value(false)};
}

void AddInEachShapeAndType(CaseList& cases) {
  const struct {
    OperationType type;
    Numbers columns;
    double all;
    double none;
  } answers[] = {{kMean, {2, 3}, 2.5, 0},
                 {kReduceSum, {4, 6}, 10, 0},
                 {kReduceProd, {3, 8}, 24, 1},
                 {kReduceMax, {3, 4}, 4, -kInfinity},
                 {kReduceMin, {1, 2}, 1, kInfinity}};
  for (const auto& [nnapi, columns, all, none] : answers) {
    const OperationType type = General(nnapi);
    AnswerInEachType(cases, type, "rank_5", Along(nnapi, Counting(Deep()), {0}),
                     {F32({1, 1, 1, 2}, columns)});
    cases.Answer(type, "to_rank_0", Along(nnapi, Counting({4}), {0}), {Scalar(all)});
    cases.Answer(type, "to_one_element", Along(nnapi, Counting({4}), {0}), {F32({1}, {all})});
    cases.Answer(type, "rank_0", Along(nnapi, Scalar(3), {}), {Scalar(3)});
    cases.Answer(type, "no_axes", Along(nnapi, Counting({2}), {}), {Counting({2})});
    cases.Answer(type, "of_nothing", Along(nnapi, Empty({2, 0}), {1}), {F32({2}, {none})});
    cases.Answer(type, "of_no_integers", Along(nnapi, I64({2, 0}).Exact(), {1}),
                 {Plain(kTensorInt64, {2}, {none})});
    cases.Answer(type, "of_no_rows", Along(nnapi, Empty({0, 2}), {1}), {Empty({0})});
  }
  cases.Refusal(General(kReduceSum), "axis_of_rank_0", Along(kReduceSum, Scalar(3), {0}),
                {Scalar(3)}, "a tensor of rank 0 has no axis");
  cases.Refusal(General(kReduceSum), "axis_beyond_int32",
                Along(kReduceSum, Counting({2}), {kBeyondInt32}), {F32({1})},
                "axes must fit 32 bits, got 4294967296");

  for (const OperationType nnapi : {kReduceAll, kReduceAny}) {
    const double identity = nnapi == kReduceAll ? 1 : 0;
    cases.Answer(General(nnapi), "rank_5",
                 Along(nnapi, B8(Deep(), {identity, 0, identity, 1}), {0}),
                 {B8({1, 1, 1, 2}, {identity, 1 - identity})});
    cases.Answer(General(nnapi), "of_nothing", Along(nnapi, B8({0}).Exact(), {0}),
                 {B8({}, {identity}).Exact()});
  }
}

void AddExactIntegers(CaseList& cases) {
  const auto add = [&](OperationType nnapi, std::string_view name, const Value& rows,
                       const Value& result) {
    cases.Answer(General(nnapi), name, Along(nnapi, rows, {1}), {result});
  };
  add(kReduceSum, "int64", I64({2, 2}, {kHuge, 2, INT64_MAX, 1}), I64({2}, {kHuge + 2, INT64_MIN}));
  add(kReduceSum, "wraps_uint8", Plain(kTensorUint8, {1, 2}, {200, 100}),
      Plain(kTensorUint8, {1}, {44}));
  add(kReduceProd, "int64", I64({2, 3}, {kHuge, -3, 1, INT64_MAX, INT64_MAX, INT64_MAX}),
      I64({2}, {-3 * kHuge, INT64_MAX}));
  add(kMean, "int32", I32({3, 2}, {INT32_MAX, INT32_MAX - 2, -1, -2, 1, 2}),
      I32({3}, {INT32_MAX - 1, -1, 1}));
  add(kMean, "int64", I64({2, 2}, {INT64_MAX, INT64_MAX - 2, INT64_MIN, INT64_MIN + 1}),
      I64({2}, {INT64_MAX - 1, INT64_MIN + 1}));
  add(kMean, "uint64", U64({1, 2}, {UINT64_MAX, UINT64_MAX - 2}), U64({1}, {UINT64_MAX - 1}));
  const Value close = I64({2, 2}, {kHuge - 1, kHuge, 1 - kHuge, -kHuge});
  add(kReduceMax, "int64", close, I64({2}, {kHuge, 1 - kHuge}));
  add(kReduceMin, "int64", close, I64({2}, {kHuge - 1, -kHuge}));
  add(kReduceMax, "uint64", U64({1, 2}, {1, kBeyondInt64}), U64({1}, {kBeyondInt64}));
  add(kReduceMin, "uint64", U64({1, 2}, {kBeyondInt64, 1}), U64({1}, {1}));
  cases.Answer(General(kArgmax), "int64", {close, 1}, {I64({2}, {1, 0})});
  cases.Answer(General(kArgmin), "int64", {close, 1}, {I32({2}, {0, 1})});
  cases.Answer(General(kTopkV2), "int64", {close, 1},
               {I64({2, 1}, {kHuge, 1 - kHuge}), I64({2, 1}, {1, 0})});
  cases.Answer(General(kTopkV2), "uint64", {U64({3}, {UINT64_MAX, 1, UINT64_MAX - 1}), 2},
               {U64({2}, {UINT64_MAX, UINT64_MAX - 1}), I32({2}, {0, 2})});
}

// Only in int32 do they saturate, unless they are told to wrap.
void AddInt32Overflow(CaseList& cases) {
  const Value terms = I32({3, 3}, {INT32_MAX, 1, 0, INT32_MAX, 5, -7, INT32_MIN, -2, 0});
  cases.Answer(General(kReduceSum), "saturates_int32", {terms, Ints({1}), false},
               {I32({3}, {INT32_MAX, INT32_MAX - 2, INT32_MIN})});
  cases.Answer(General(kReduceSum), "wraps_int32", {terms, Ints({1}), false, true},
               {I32({3}, {INT32_MIN, INT32_MAX - 2, INT32_MAX - 1})});
  const Value factors = I32({3, 3}, {65536, 32768, 1, 65536, 65536, -1, INT32_MAX, INT32_MAX, 0});
  cases.Answer(General(kReduceProd), "saturates_int32", {factors, Ints({1}), false, false},
               {I32({3}, {INT32_MAX, INT32_MIN, 0})});
  cases.Answer(General(kReduceProd), "wraps_int32", {factors, Ints({1}), false, true},
               {I32({3}, {INT32_MIN, 0, 0})});
}

void AddIndicesOfExtremes(CaseList& cases) {
  AnswerInEachType(cases, General(kArgmax), "first_of_a_tie", {F32({3}, {0, 1, 1}), 0},
                   {I64({}, {1}).Exact()});
  for (const OperationType nnapi : {kArgmax, kArgmin}) {
    cases.Answer(General(nnapi), "to_one_element", {Counting({2}), 0},
                 {I64({1}, {nnapi == kArgmax ? 1 : 0})});
    cases.Answer(General(nnapi), "of_no_rows", {Empty({0, 3}), 1}, {I64({0}).Exact()});
    cases.Refusal(General(nnapi), "of_nothing", {Empty({3, 0}), 1}, {I64({3})},
                  "axis 1 of [3, 0] is empty");
  }
  AnswerInEachType(cases, General(kTopkV2), "two", {F32({4}, {2, 9, 0, 5}), 2},
                   {F32({2}, {9, 5}), I64({2}, {1, 3})});
  cases.Answer(General(kTopkV2), "signs", {F64({4}, {-2, 0.5, -kInfinity, -1}), 3},
               {F64({3}, {0.5, -1, -2}), I32({3}, {1, 3, 0})});
  cases.Answer(General(kTopkV2), "none", {Counting({2, 3}), 0},
               {Empty({2, 0}), I64({2, 0}).Exact()});
  cases.Answer(General(kTopkV2), "of_nothing", {Empty({2, 0}), 0},
               {Empty({2, 0}), I64({2, 0}).Exact()});
  cases.Refusal(General(kTopkV2), "rank_0", {Scalar(1), 1}, {F32({1}), I32({1})},
                "input must have an axis");
}

}  // namespace

void AddGeneralReductionCases(CaseList& cases) {
  AddInEachShapeAndType(cases);
  AddExactIntegers(cases);
  AddInt32Overflow(cases);
  AddIndicesOfExtremes(cases);
}

}  // namespace nnhal::vts
