#include "tests/vts/cases/families.h"

namespace nnhal::vts {
namespace {

constexpr int kSame = 1;
constexpr int kValid = 2;

Operands RandomConvolution(Random& random) {
  const OperandType type = random.FloatOrQuant8Type();
  const int64_t channels = random.Int(1, 9);
  const Value input =
      random.Tensor(type, {random.Int(1, 2), random.Int(3, 9), random.Int(3, 9), channels});
  const Dimensions shape = {random.Int(1, 19), random.Int(1, 3), random.Int(1, 3), channels};
  const Value filter = IsQuantized(type) && random.Chance() ? random.PerChannelTensor(shape, 0)
                                                            : random.Tensor(type, shape);
  return {{input, filter, random.BiasFor(input, filter, shape[0]), random.Pick({kSame, kValid}),
           random.Int(1, 3), random.Int(1, 3), random.Int(0, 3)},
          {random.Tensor(type, {}, -4, 4)}};
}

}  // namespace

void AddConvolutionCases(CaseList& cases) {
  const Value image = F32({1, 3, 3, 1}, Iota(9));
  const Value diagonal = F32({1, 2, 2, 1}, {1, 0, 0, 1}).Constant();
  const Value bias = F32({1}, {0.5}).Constant();

  cases
      .Answer(kConv2d, "valid", {image, diagonal, bias, kValid, 1, 1, 0, false},
              {F32({1, 2, 2, 1}, {6.5, 8.5, 12.5, 14.5})})
      .AlsoFloat16()
      .AlsoNchw();
  cases
      .Answer(kConv2d, "quantized",
              {QU8({1, 1, 2, 1}, 0.5, 128, {130, 136}), QU8({1, 1, 2, 1}, 0.25, 100, {104, 108}),
               Bias({1}, 0.125, {8}), kValid, 1, 1, 0},
              {QU8({1, 1, 1, 1}, 0.5, 10, {30})})
      .AlsoSigned();
  cases.Refusal(kConv2d, "zero_stride", {image, diagonal, bias, kValid, 0, 1, 0},
                {F32({1, 2, 2, 1})}, "stride_width");
  cases.Generator(kConv2d, RandomConvolution);
}

}  // namespace nnhal::vts
