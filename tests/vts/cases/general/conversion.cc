// The general CAST, QUANTIZE and DEQUANTIZE.
#include "hal/operations/spec.h"
#include "tests/vts/cases/general.h"
#include "tests/vts/harness/compressed_weights.h"
#include "tests/vts/harness/graph_builder.h"

namespace nnhal::vts {
namespace {

void AddCasts(CaseList& cases) {
  const auto add = [&](std::string_view name, const Value& from, const Value& to) {
    cases.Answer(General(kCast), name, {from}, {to}).WithoutTolerance();
  };
  for (const auto& row : spec::Numbers()) {
    const Value plain = Plain(row[0], {3}, {0, 1, 100});
    const Value whole = I64({3}, {0, 1, 100});
    add(Text("to_", row[0]), whole, plain);
    add(Text("from_", row[0]), plain, F32({3}, {0, 1, 100}));
  }
  const Value reals = F32({7}, {-1.75, 1.75, 0x1p40, 1e30, -1e30, kInfinity, kNan});
  add("float_to_int64", reals,
      I64({7}, {-1, 1, int64_t{1} << 40, INT64_MAX, INT64_MIN, INT64_MAX, 0}));
  add("float_to_uint64", reals, U64({7}, {0, 1, uint64_t{1} << 40, UINT64_MAX, 0, UINT64_MAX, 0}));
  add("float_to_uint8", reals, Plain(kTensorUint8, {7}, {0, 1, 255, 255, 0, 255, 0}));
  add("float_to_bool", F32({4}, {0, -0.0, 0.25, kNan}), B8({4}, {0, 0, 1, 1}));
  add("tensor_to_scalar", I32({}, {-7}).Exact(), -7);
  cases.Refusal(General(kCast), "vector_to_scalar", {I32({2}, {1, 2})}, {1},
                "input must have shape []");
  add("int64_to_bool", I64({2}, {0, kBeyondInt32}), B8({2}, {0, 1}));
  add("bool_to_int64", B8({2}, {0, 1}), I64({2}, {0, 1}));
  add("int64_to_int32", I64({3}, {kHuge, -1, INT32_MAX + int64_t{1}}),
      I32({3}, {1, -1, INT32_MIN}));
  add("int32_to_uint8", I32({2}, {-1, 300}), Plain(kTensorUint8, {2}, {255, 44}));
  add("int64_to_uint64", I64({2}, {-1, kHuge}), U64({2}, {UINT64_MAX, kHuge}));
  add("int8_to_uint32", Plain(kTensorInt8, {1}, {-1}), Plain(kTensorUint32, {1}, {UINT32_MAX}));
  add("uint64_to_float64", U64({2}, {UINT64_MAX, kHuge}), F64({2}, {0x1p64, 0x1p53}));
  add("stored_values", QS8({2}, 0.5, 3, {-7, 9}), I64({2}, {-7, 9}));

  // Each lies just above a tie, by less than a double can tell.
  constexpr int64_t kPower = int64_t{1} << 60;
  add("rounds_once_to_float32",
      I64({2}, {kPower + (kPower >> 24) + 1, -kPower - (kPower >> 24) - 1}),
      F32({2}, {0x1p60 + 0x1p37, -0x1p60 - 0x1p37}));
  add("rounds_once_to_bfloat16", I64({1}, {kPower + (kPower >> 8) + 1}),
      Plain(kTensorBfloat16, {1}, {0x1p60 + 0x1p53}));
  add("overflows_float16", I64({2}, {65519, 65520}), F16({2}, {65504, kInfinity}));

  add("rank_0", Scalar(2.5), I64({}, {2}).Exact());
  add("empty", Empty({0, 2}), I64({0, 2}).Exact());
}

void AddQuantization(CaseList& cases) {
  const Value reals = F64(Deep(), {-300, 0, 0.5, 2});
  const Value steps = QSymm16(Deep(), 0.25, {-1200, 0, 2, 8});
  AnswerInEachFloatType(cases, General(kQuantize), "int16", {reals}, {steps});
  AnswerInEachFloatType(cases, General(kDequantize), "int16", {steps}, {reals});
  cases.Answer(General(kQuantize), "saturates", {F32({3}, {-1e9, 1, 1e9})},
               {QU16({3}, 0.125, 100, {0, 108, 65535})});
  const Value step = QU8({}, 0.5, 10, {16}).Exact();
  cases.Answer(General(kQuantize), "rank_0", {Scalar(3)}, {step});
  cases.Answer(General(kDequantize), "rank_0", {step}, {Scalar(3)});
  cases.Answer(General(kDequantize), "empty", {QS8({0}, 1, 0).Exact()}, {Empty({0})});
}

void AddCompressedWeights(CaseList& cases) {
  const auto add = [&](std::string_view name, const OperandInfo& info, const Numbers& stored,
                       const Numbers& reals) {
    cases.Answer(General(kDequantize), name, {Value(info, stored).Constant()},
                 {F32(info.dimensions, reals)});
  };
  add("int4", {kTensorInt4, {5}, 0.5, 1}, {-8, -1, 0, 1, 7}, {-4.5, -1, -0.5, 0, 3});
  add("uint4", {kTensorUint4, {3}, 2, 8}, {0, 9, 15}, {-16, 2, 14});
  add("int2", {kTensorInt2, {5}, 3}, {-2, -1, 0, 1, -2}, {-6, -3, 0, 3, -6});
  add("uint2_with_no_scale", {kTensorUint2, {2, 3}}, {3, 2, 1, 0, 1, 3}, {3, 2, 1, 0, 1, 3});
  add("rows_with_zero_points",
      {kTensorUint8, {2, 2}, 0, 0, ChannelQuantization{{1, 0.5}, 0, {200, 10}}}, {0, 255, 10, 13},
      {-200, 55, 0, 1.5});
  add("columns", {kTensorInt4, {2, 3}, 0, 0, ChannelQuantization{{1, 10, 100}, 1}},
      {1, 2, 3, -1, -2, -3}, {1, 20, 300, -1, -20, -300});
  add("blocks_with_a_short_last_one",
      {kTensorUint4, {2, 3}, 0, 0, ChannelQuantization{{1, 2, 4, 8}, 1, {0, 1, 2, 3}, 2}},
      {5, 6, 7, 5, 6, 7}, {5, 6, 12, 12, 16, 32});
  add("blocks_down_the_columns",
      {kTensorInt8, {4, 2}, 0, 0, ChannelQuantization{{1, 2, 4, 8}, 0, {}, 2}},
      {1, 1, -1, -1, 3, 3, -3, -3}, {1, 2, -1, -2, 12, 24, -12, -24});
}

// Returns the floats that `weights` stand for.
int32_t Decompress(GraphBuilder& builder, const Value& weights) {
  const int32_t floats = builder.Temporary(Float32Tensor(weights.dimensions));
  builder.Apply(General(IsFloat(ElementTypeOf(weights.type)) ? kCast : kDequantize),
                {builder.Add(weights)}, {floats});
  return floats;
}

// A device may read the weights as they are stored, and never compute those floats.
void AddReadersOfCompressedWeights(CaseList& cases) {
  const auto product = [](Random& random) {
    GraphBuilder builder;
    const int64_t depth = random.Int(1, 80);
    const bool is_transposed = random.Chance();
    const Value weights = RandomCompressedWeights(random, depth, random.Int(1, 40), is_transposed);
    const Dimensions shape = {random.Int(1, 2), random.Pick({1, 2, 9}), depth};
    const int32_t x = builder.Add(random.Tensor(kTensorFloat32, shape));
    builder.Apply(General(kBatchMatmul),
                  {x, Decompress(builder, weights), builder.Add(false), builder.Add(is_transposed)},
                  {builder.Output(F32({}))});
    return TestCase{.main = builder.graph()};
  };
  cases.Generator({"compressed_weights/product", 48, product});

  const auto tied = [](Random& random) {
    GraphBuilder builder;
    const int64_t depth = random.Int(1, 40);
    const int64_t words = random.Int(1, 40);
    const int32_t table = Decompress(builder, RandomCompressedWeights(random, depth, words, true));
    const Value tokens = random.Tensor(kTensorInt32, {3}, 0, static_cast<double>(words - 1));
    const int32_t rows = builder.Temporary(Float32Tensor({3, depth}));
    builder.Apply(kEmbeddingLookup, {builder.Add(tokens), table}, {rows});
    const int32_t bias = builder.Add(random.Tensor(kTensorFloat32, {words}).Constant());
    builder.Apply(kFullyConnected, {rows, table, bias, builder.Add(0)}, {builder.Output(F32({}))});
    return TestCase{.main = builder.graph(), .tolerance_factor = 2};
  };
  cases.Generator({"compressed_weights/tied_table", 24, tied});
}

}  // namespace

void AddGeneralConversionCases(CaseList& cases) {
  AddCasts(cases);
  AddQuantization(cases);
  AddCompressedWeights(cases);
  AddReadersOfCompressedWeights(cases);
}

}  // namespace nnhal::vts
