#include <cstdint>

#include "tests/vts/cases/any_type.h"
#include "tests/vts/cases/families.h"

namespace nnhal::vts {
namespace {

void AddCast(CaseList& cases) {
  const Value fractions = F32({5}, {-2.75, -0.5, 0.75, 7.5, 300});
  cases.Answer(kCast, "float_to_int32", {fractions}, {I32({5}, {-2, 0, 0, 7, 300})}).AlsoFloat16();
  cases.Answer(kCast, "float_to_uint8", {fractions}, {QU8({5}, 4, 100, {0, 0, 0, 7, 255})})
      .AlsoFloat16();
  cases.Answer(kCast, "int32_saturates", {F32({4}, {3e9, -3e9, kInfinity, kNan})},
               {I32({4}, {INT32_MAX, INT32_MIN, INT32_MAX, 0})});
  cases.Answer(kCast, "int32_to_float", {I32({2}, {-7, 2048})}, {F32({2}, {-7, 2048})})
      .AlsoFloat16();
  cases.Answer(kCast, "int32_to_uint8", {I32({3}, {-1, 9, 256})}, {QU8({3}, 4, 100, {0, 9, 255})});
  cases.Answer(kCast, "to_float16", {F32({3}, {0.5, 65504, -1e6})},
               {F16({3}, {0.5, 65504, -kInfinity})});
  cases.Answer(kCast, "from_float16", {F16({2}, {0.5, -65504})}, {F32({2}, {0.5, -65504})});

  const Value bytes = QU8({2}, 4, 100, {3, 255});
  cases.Answer(kCast, "uint8_to_float", {bytes}, {F32({2}, {3, 255})}).AlsoFloat16();
  cases.Answer(kCast, "uint8_to_int32", {bytes}, {I32({2}, {3, 255})});
  cases.Answer(kCast, "ignores_scales", {bytes}, {QU8({2}, 1, 0, {3, 255})}).AlsoSigned();
  for (const Value& value : {fractions, F16({1}, {0.5}), I32({2}, {INT32_MIN, INT32_MAX - 1}),
                             B8({2}, {0, 1}), QSymm8({2}, 2, {-128, 127}),
                             QU16({2}, 2, 9, {0, 65535}), QSymm16({2}, 2, {-32768, 32767})}) {
    cases.Answer(kCast, Text("copy_", value.type), {value}, {value});
  }
  cases.Refusal(kCast, "bool_to_int32", {B8({1}, {1})}, {I32({1})}, "must be TENSOR_BOOL8");
  cases.Refusal(kCast, "int8_to_float", {QS8({1}, 1, 0, {1})}, {F32({1})},
                "must be TENSOR_QUANT8_ASYMM_SIGNED");
}

void AddQuantize(CaseList& cases) {
  cases
      .Answer(kQuantize, "saturates", {F32({7}, {-kInfinity, -60, -2.2, 0, 10.4, 1e30, kInfinity})},
              {QU8({7}, 0.5, 100, {0, 0, 96, 100, 121, 255, 255})})
      .AlsoFloat16()
      .AlsoSigned();
  AnswerWithEmptyInputs(cases, kQuantize, {F32({0, 2})}, {QU8({0, 2}, 1, 0)});
  cases.Refusal(kQuantize, "symmetric", {F32({1}, {1})}, {QSymm8({1}, 1)},
                "must be TENSOR_QUANT8_ASYMM or");
}

void AddDequantize(CaseList& cases) {
  cases
      .Answer(kDequantize, "asymmetric", {QU8({3}, 0.5, 100, {0, 100, 255})},
              {F32({3}, {-50, 0, 77.5})})
      .AlsoFloat16()
      .AlsoSigned();
  cases.Answer(kDequantize, "symmetric", {QSymm8({2}, 0.25, {-128, 127})}, {F32({2}, {-32, 31.75})})
      .AlsoFloat16();
  cases
      .Answer(kDequantize, "middle_channels", {PerChannel({2, 2, 2}, {0.5, 10}, 1, Iota(8, -3))},
              {F32({2, 2, 2}, {-1.5, -1, -10, 0, 0.5, 1, 30, 40})})
      .AlsoFloat16();
  AnswerWithEmptyInputs(cases, kDequantize, {QU8({0, 2}, 1, 0)}, {F32({0, 2})});
  cases.Refusal(kDequantize, "rank_5", {QU8({1, 1, 1, 1, 1}, 1, 0, {1})}, {F32({1, 1, 1, 1, 1})},
                "must have rank 1 to 4");
}

Operands RandomCast(Random& random) {
  const auto type = [&] {
    return random.Pick({kTensorFloat32, kTensorFloat16, kTensorInt32, kTensorQuant8Asymm});
  };
  const Dimensions shape = random.Shape(random.Int(1, 5));
  return {{random.Tensor(type(), shape, -300, 300)}, {random.Tensor(type(), {})}};
}

OperandType RandomQuant8Type(Random& random) {
  return random.Pick({kTensorQuant8Asymm, kTensorQuant8AsymmSigned});
}

Operands RandomQuantize(Random& random) {
  const Dimensions shape = random.Shape(random.Int(1, 5));
  return {{random.Tensor(random.FloatType(), shape, -2, 2)},
          {random.Tensor(RandomQuant8Type(random), {})}};
}

Operands RandomDequantize(Random& random) {
  const int64_t rank = random.Int(1, 4);
  const Dimensions shape = random.Shape(rank);
  const OperandType type = random.Chance(0.25) ? kTensorQuant8Symm : RandomQuant8Type(random);
  return {{random.Chance(0.25) ? random.PerChannelTensor(shape, random.Int(0, rank - 1))
                               : random.Tensor(type, shape)},
          {OperandInfo{random.FloatType()}}};
}

}  // namespace

void AddConversionCases(CaseList& cases) {
  AddCast(cases);
  AddQuantize(cases);
  AddDequantize(cases);
  cases.Generator(kCast, RandomCast);
  cases.Generator(kQuantize, RandomQuantize, 12);
  cases.Generator(kDequantize, RandomDequantize);
}

}  // namespace nnhal::vts
