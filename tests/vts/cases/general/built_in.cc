// The built-in extension's own operations. Its LSTM is with the other quantized ones, and the rest
// are with their kin among the general operations.
#include <cmath>
#include <numbers>

#include "tests/vts/cases/general.h"

namespace nnhal::vts {
namespace {

using std::numbers::pi;

void AddElementwise(CaseList& cases) {
  // The standard normal distribution is below 1 with this probability, and below 2 with that.
  constexpr double kOne = 0.8413447460685429;
  constexpr double kTwo = 0.9772498680518208;
  const Value x = F32({4}, {-1, 0, 1, 2});
  cases.Answer(built_in::kGelu, "exact", {x, false}, {F32({4}, {kOne - 1, 0, kOne, 2 * kTwo})})
      .AlsoFloat16();
  cases.Answer(built_in::kGelu, "approximate", {x, true},
               {F32({4}, {-0.15880801, 0, 0.84119199, 1.95459769})});
  cases
      .Answer(built_in::kGelu, "quantized", {QU8({2}, 0.5, 10, {8, 14}), false},
              {QU8({2}, 0.01, 20, {4, 215})})
      .AlsoSigned();
  cases.Generator(built_in::kGelu, [](Random& random) -> Operands {
    const OperandType type = random.FloatOrQuant8Type();
    const Dimensions shape = RandomBroadcast(random, 5).first;
    return {{random.Tensor(type, shape, -6, 6), random.Chance()}, {random.Tensor(type, {}, -1, 6)}};
  });
  AddFloatAnswers(cases, built_in::kCos, {0, pi / 3, -pi}, {1, 0.5, -1});
  AddFloatAnswers(cases, built_in::kRound, {-2.5, -0.75, 0.5, 1.5, 2.25, kInfinity},
                  {-2, -1, 0, 2, 2, kInfinity});
  AddFloatAnswers(cases, built_in::kSign, {-3, 0, 0.25, kNan}, {-1, 0, 1, kNan});
  cases.Answer(built_in::kSign, "int32", {I32({3}, {INT32_MIN, 0, 7})}, {I32({3}, {-1, 0, 1})});
  const Value column = F32({2, 1}, {1, -1});
  cases
      .Answer(built_in::kAtan2, "quadrants", {column, F32({2}, {1, -1})},
              {F32({2, 2}, {pi / 4, 3 * pi / 4, -pi / 4, -3 * pi / 4})})
      .AlsoFloat16();
  cases
      .Answer(built_in::kFloorMod, "signs", {column, F32({3}, {0.75, -0.75, 0.5})},
              {F32({2, 3}, {0.25, -0.5, 0, 0.5, -0.25, 0})})
      .AlsoFloat16();
}

void AddSequences(CaseList& cases) {
  const Value x = Counting({2, 3});
  AnswerInEachType(cases, built_in::kCumsum, "rows", {x, -1, false, false},
                   {F32({2, 3}, {1, 3, 6, 4, 9, 15})});
  cases.Answer(built_in::kCumsum, "exclusive_reverse", {x, 0, true, true},
               {F32({2, 3}, {4, 5, 6, 0, 0, 0})});
  cases.Answer(built_in::kCumsum, "wraps", {I32({2}, {INT32_MAX, 1}), 0, false, false},
               {I32({2}, {INT32_MAX, INT32_MIN})});
  cases.Answer(built_in::kCumsum, "int64", {I64({3}, {kHuge, 2, INT64_MAX}), 0, false, false},
               {I64({3}, {kHuge, kHuge + 2, INT64_MIN + kHuge + 1})});
  cases.Answer(built_in::kCumsum, "empty", {Empty({2, 0}), 1, false, false}, {Empty({2, 0})});
  cases.Refusal(built_in::kCumsum, "axis", {x, 2, false, false}, {x}, "must be -2 to 1, got 2");

  const auto real = [](double value) { return F32({1}, {value}).Constant(); };
  cases.Answer(built_in::kRange, "down", {Ints({5}).AsInput(), Ints({-1}), Ints({-2})},
               {I32({3}, {5, 3, 1})});
  cases.Answer(built_in::kRange, "float", {real(0.5).AsInput(), real(1.25), real(0.25)},
               {F32({3}, {0.5, 0.75, 1})});
  const auto whole = [](int64_t value) { return I64({}, {value}).Exact().Constant(); };
  cases.Answer(built_in::kRange, "int64", {whole(kHuge), whole(kHuge + 5), whole(2)},
               {I64({3}, {kHuge, kHuge + 2, kHuge + 4})});
  cases.Answer(built_in::kRange, "all_of_int64",
               {whole(INT64_MIN), whole(INT64_MAX), whole(INT64_MAX)},
               {I64({3}, {INT64_MIN, -1, INT64_MAX - 1})});
  cases.Answer(built_in::kRange, "empty", {whole(7), whole(7), whole(1)}, {I64({0}).Exact()});
  cases.Refusal(built_in::kRange, "too_long", {whole(INT64_MIN), whole(INT64_MAX), whole(1)},
                {I64({1})}, "do not lead from");
  const auto precise = [](double value) { return F64({1}, {value}).Constant(); };
  cases.Answer(built_in::kRange, "float64", {precise(1), precise(1 + 0x1p-29), precise(0x1p-30)},
               {F64({2}, {1, 1 + 0x1p-30})});
  for (const int step : {0, -1}) {
    cases.Refusal(built_in::kRange, Text("step_", step == 0 ? "zero" : "away"),
                  {Ints({0}).AsInput(), Ints({3}), Ints({step})}, {I32({3})},
                  "do not lead from 0 to 3");
  }
}

void AddScatterReductions(CaseList& cases) {
  const Value indices = I32({3, 1}, {2, 0, 2});
  const Numbers results[] = {{-1, 2, 2}, {0, 2, 10}, {-1, 2, 30}, {1, 2, 5}, {-1, 2, 2}};
  for (int reduction = 0; reduction < 5; ++reduction) {
    for (const OperandType type : {kTensorFloat32, kTensorInt8}) {
      cases.Answer(built_in::kScatterNd, Text("reduction_", reduction, "_", type),
                   {indices, Plain(type, {3}, {5, -1, 2}), Plain(type, {3}, {1, 2, 3}), reduction},
                   {Plain(type, {3}, results[reduction])});
    }
  }
  cases.Answer(built_in::kScatterNd, "maximum_of_nan",
               {indices, F32({3}, {kNan, 4, 9}), F32({3}, {kNan, 2, 3}), 3},
               {F32({3}, {kNan, 2, kNan})});
  cases.Refusal(built_in::kScatterNd, "reduction", {indices, F32({3}, {0}), F32({3}, {0}), 5},
                {F32({3})}, "reduction must be 0 to 4, got 5");
}

void AddUnique(CaseList& cases) {
  const auto results = [](const Numbers& groups, const Numbers& firsts, const Numbers& counts,
                          double count) {
    const Dimensions shape = {std::ssize(groups)};
    return Values{I32(shape, groups), I32(shape, firsts), I32(shape, counts), I32({1}, {count})};
  };
  const Value x = F32({6}, {7, kNan, 0, 7, kNan, -0.0});
  cases.Answer(built_in::kUnique, "as_they_appear", {x, false},
               results({0, 1, 2, 0, 1, 2}, {0, 1, 2, 0, 0, 0}, {2, 2, 2, 0, 0, 0}, 3));
  cases.Answer(built_in::kUnique, "sorted", {x, true},
               results({1, 2, 0, 1, 2, 0}, {2, 0, 1, 0, 0, 0}, {2, 2, 2, 0, 0, 0}, 3));
  cases.Answer(built_in::kUnique, "rows",
               {I64({4, 2}, {1, kHuge, 1, kHuge - 1, 0, kHuge, 1, kHuge}), true},
               results({2, 1, 0, 2}, {2, 1, 0, 0}, {1, 1, 2, 0}, 3));
  cases.Answer(built_in::kUnique, "empty_rows", {Empty({2, 0}), false},
               results({0, 0}, {0, 0}, {2, 0}, 1));
  const Value none = I64({0}).Exact();
  cases.Answer(built_in::kUnique, "no_rows", {Empty({0}), false},
               {none, none, none, I64({1}, {0})});
}

void AddIndexing(CaseList& cases) {
  const Value x = Counting({2, 3});
  cases.Answer(built_in::kShape, "float", {x}, {I32({2}, {2, 3})});
  cases.Answer(built_in::kShape, "bool", {B8({1, 2, 1, 3, 1}, {0})}, {I32({5}, {1, 2, 1, 3, 1})});

  cases.Answer(built_in::kShape, "empty", {Empty({2, 0})}, {I64({2}, {2, 0})});
  cases.Answer(built_in::kShape, "rank_0", {Scalar(1)}, {I64({0}).Exact()});

  cases.Answer(built_in::kGatherNd, "rank_0", {I64({2, 1}, {1, kHuge}), I64({2}, {1, 0})},
               {I64({}, {kHuge}).Exact()});
  cases.Answer(built_in::kGatherNd, "no_indices", {x, I64({0, 1}).Exact()}, {Empty({0, 3})});
  cases.Refusal(built_in::kGatherNd, "beyond_int32", {x, I64({1}, {kBeyondInt32})}, {F32({3})},
                "index 0 must be 0 to 1, got 4294967296");
  cases.Answer(built_in::kGatherNd, "elements", {x, I32({2, 2}, {1, 2, 0, 1})}, {F32({2}, {6, 2})})
      .AlsoFloat16();
  cases
      .Answer(built_in::kGatherNd, "rows", {QU8({2, 2}, 1, 0, {2, 4, 6, 8}), I32({1, 1, 1}, {1})},
              {QU8({1, 1, 2}, 1, 0, {6, 8})})
      .AlsoSigned();
  cases.Refusal(built_in::kGatherNd, "outside", {x, I32({1, 2}, {0, 3})}, {F32({1})},
                "index 1 must be 0 to 2, got 3");
  cases.Refusal(built_in::kGatherNd, "too_deep", {x, I32({3}, {0})}, {F32({1})},
                "must have 1 to 2 values, got 3");

  AnswerInEachType(cases, built_in::kScatterNd, "adds_repeats",
                   {I32({3, 1}, {2, 0, 2}), Counting({3, 2}), Ints({3, 2})},
                   {F32({3, 2}, {3, 4, 0, 0, 6, 8})});
  cases.Answer(built_in::kScatterNd, "int64",
               {I64({4, 1}, {2, 0, 2, 0}), I64({4}, {kHuge, INT64_MAX, 2, 1}), Longs({3})},
               {I64({3}, {INT64_MIN, 0, kHuge + 2})});
  cases.Answer(built_in::kScatterNd, "no_indices", {I64({0, 1}).Exact(), Empty({0}), Ints({2})},
               {F32({2}, {0})});
  cases.Refusal(built_in::kScatterNd, "negative_size",
                {I32({1, 1}, {0}), F32({1}, {1}), Ints({2, -5})}, {F32({2, 1})},
                "shape[1] must be at least 0, got -5");
  cases.Refusal(built_in::kScatterNd, "outside", {I32({1, 1}, {-1}), F32({1}, {1}), Ints({2})},
                {F32({2})}, "index 0 must be 0 to 1, got -1");
  cases.Refusal(built_in::kScatterNd, "updates", {I32({1, 1}, {0}), F32({2}, {1}), Ints({2})},
                {F32({2})}, "updates must have shape [1], got [2]");

  const Value update = F32({1, 2}, {-1, -2});
  cases
      .Answer(built_in::kUpdateSlice, "inside", {x, update, I32({2}, {1, 0})},
              {F32({2, 3}, {1, 2, 3, -1, -2, 6})})
      .AlsoFloat16();
  cases.Answer(built_in::kUpdateSlice, "clamped", {x, update, I32({2}, {-5, INT32_MAX})},
               {F32({2, 3}, {1, -1, -2, 4, 5, 6})});
  cases.Answer(built_in::kUpdateSlice, "int64_begin",
               {x, update, I64({2}, {kBeyondInt32, INT64_MIN})},
               {F32({2, 3}, {1, 2, 3, -1, -2, 6})});
  cases.Answer(built_in::kUpdateSlice, "rank_0", {Scalar(1), Scalar(2), I64({0}).Exact()},
               {Scalar(2)});
  cases.Answer(built_in::kUpdateSlice, "empty_update", {x, Empty({1, 0}), I32({2}, {1})}, {x});
  cases.Refusal(built_in::kUpdateSlice, "too_large", {update, x, I32({2}, {0})}, {update},
                "does not fit into [1, 2]");

  cases.Answer(built_in::kWhere, "matrix", {B8({2, 3}, {0, 1, 0, 1, 0, 1})},
               {I32({3, 2}, {0, 1, 1, 0, 1, 2})});
  cases.Answer(built_in::kWhere, "int64", {B8({3}, {1, 0, 1})}, {I64({2, 1}, {0, 2})});
  cases.Answer(built_in::kWhere, "none", {B8({2}, {0})}, {I64({0, 1}).Exact()});
  cases.Answer(built_in::kWhere, "rank_0", {B8({}, {1}).Exact()}, {I64({1, 0}).Exact()});
  cases.Answer(built_in::kWhere, "empty", {B8({0, 2}).Exact()}, {I64({0, 2}).Exact()});
}

void AddLayers(CaseList& cases) {
  constexpr int kSame = 1;
  constexpr int kValid = 2;
  const Value ones = Ints({1, 1, 1});
  const Value depths = Counting({1, 3, 1, 1, 1});
  const Value filter = F32({2, 1, 1, 1, 2}, {1, -1, 10, -1});
  const Value bias = F32({2}, {0, 4});
  cases
      .Answer(built_in::kConv3d, "same", {depths, filter, bias, kSame, ones, ones, 1},
              {F32({1, 3, 1, 1, 2}, {21, 1, 32, 0, 3, 1})})
      .AlsoFloat16();
  cases.Answer(built_in::kConv3d, "strided_and_dilated",
               {Counting({1, 1, 3, 3, 1}), F32({1, 2, 1, 1, 1}, {1, 10}), F32({1}, {0}), kValid,
                Ints({1, 1, 2}), Ints({1, 2, 1}), 0},
               {F32({1, 1, 1, 2, 1}, {71, 93})});
  cases.Refusal(built_in::kConv3d, "no_stride",
                {depths, filter, bias, kSame, Ints({1, 0, 1}), ones, 0}, {F32({1, 3, 1, 1, 2})},
                "must be at least 1, got 0");
  cases.Refusal(built_in::kConv3d, "long_window",
                {depths, filter, bias, kValid, ones, Ints({3, 1, 1}), 0}, {F32({1, 1, 1, 1, 2})},
                "a window of 4 does not suit an input of 3");

  // The second box is half of the first, and the third lies apart, with its corners exchanged.
  const auto inputs = [](double iou_threshold, double sigma) -> Values {
    return {F32({4, 4}, {0, 0, 2, 2, 0, 0, 2, 1, 6, 6, 5, 5, 8, 8, 9, 9}),
            F32({4}, {1, 0.75, 0.5, 0.125}),
            Ints({4}),
            F32({1}, {iou_threshold}).Constant(),
            F32({1}, {0.125}).Constant(),
            F32({1}, {sigma}).Constant()};
  };
  const Values hard = {I32({4}, {0, 2, 0, 0}), F32({4}, {1, 0.5, 0, 0}), I32({1}, {2})};
  cases.Answer(built_in::kNonMaxSuppression, "hard", inputs(0.375, 0), hard).AlsoFloat16();
  cases.Answer(
      built_in::kNonMaxSuppression, "soft", inputs(0.75, 0.125),
      {I32({4}, {0, 2, 1, 0}), F32({4}, {1, 0.5, 0.75 / std::numbers::e, 0}), I32({1}, {3})});
  cases.Refusal(built_in::kNonMaxSuppression, "sigma", inputs(0.5, -1), hard,
                "sigma must be finite and at least 0, got -1");
}

}  // namespace

void AddBuiltInCases(CaseList& cases) {
  AddElementwise(cases);
  AddSequences(cases);
  AddIndexing(cases);
  AddScatterReductions(cases);
  AddUnique(cases);
  AddLayers(cases);
}

}  // namespace nnhal::vts
