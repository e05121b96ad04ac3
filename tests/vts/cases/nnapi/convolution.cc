#include "tests/vts/cases/any_type.h"

namespace nnhal::vts {
namespace {

constexpr int kSame = 1;
constexpr int kValid = 2;
constexpr int kRelu1Code = 2;
constexpr int kRelu6Code = 3;

Values Joined(Values first, const Values& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// The image, filter and bias.
Values RandomTensors(Random& random, const Dimensions& image, bool nchw, const Dimensions& shape,
                     int channel_axis = 0) {
  const OperandType type = random.FloatOrQuant8Type();
  const Value input = random.Tensor(type, InLayout(image, nchw));
  const Value filter = IsQuantized(type) && random.Chance()
                           ? random.PerChannelTensor(shape, channel_axis)
                           : random.Tensor(type, shape);
  return {input, filter, random.BiasFor(input, filter, shape[channel_axis])};
}

Operands RandomConvolution(Random& random, OperationType type) {
  const bool depthwise = type == kDepthwiseConv2d;
  const int64_t groups = type == kConv2d ? 1 : random.Int(1, depthwise ? 19 : 4);
  const int64_t inputs = depthwise ? 1 : random.Int(1, 9);  // Of each group, as are the outputs.
  const int64_t outputs = depthwise ? random.Pick({1, 1, 2, 3}) : random.Int(1, 19);
  const Dimensions image = {random.Int(1, 2), random.Int(5, 9), random.Int(5, 9), groups * inputs};
  const Dimensions filter = {depthwise ? 1 : groups * outputs, random.Int(1, 3), random.Int(1, 3),
                             depthwise ? groups * outputs : inputs};
  const bool nchw = random.Chance(0.25);
  Values all = RandomTensors(random, image, nchw, filter, depthwise ? 3 : 0);
  all = Joined(all, random.Chance() ? Values{random.Pick({kSame, kValid})}
                                    : Values{random.Int(0, 3), random.Int(0, 3), random.Int(0, 3),
                                             random.Int(0, 3)});
  all = Joined(all, {random.Int(1, 3), random.Int(1, 3)});
  if (type != kConv2d) all.emplace_back(depthwise ? outputs : groups);
  all = Joined(all, {random.Int(0, 3), nchw});
  if (type != kGroupedConv2d && random.Chance(0.3)) {
    all = Joined(all, {random.Int(1, 2), random.Int(1, 2)});
  }
  return {all, {random.Tensor(all[0].type, {}, -4, 4)}};
}

Operands RandomTransposedConvolution(Random& random) {
  const Dimensions image = {random.Int(1, 2), random.Int(3, 5), random.Int(3, 5), random.Int(1, 9)};
  const Dimensions filter = {random.Int(1, 11), random.Int(1, 4), random.Int(1, 4), image[3]};
  const Dimensions strides = random.Shape(2, 3);
  const Dimensions output = {image[0], image[1] * strides[0], image[2] * strides[1], filter[0]};
  const bool nchw = random.Chance(0.25);
  Values all = RandomTensors(random, image, nchw, filter);
  all = Joined(all, random.Chance() ? Values{Ints(InLayout(output, nchw)), kSame}
                                    : Values{random.Int(0, 1), random.Int(0, 1), random.Int(0, 1),
                                             random.Int(0, 1)});
  all = Joined(all, {strides[1], strides[0], random.Int(0, 3), nchw});
  return {all, {random.Tensor(all[0].type, {}, -4, 4)}};
}

// With a filter of one pixel, all convolutions but the depthwise one are a matrix product.
void AddPointwise(CaseList& cases, OperationType type) {
  const auto arguments = [type](const Values& tensors, int activation = 0) {
    Values all = Joined(tensors, {0, 0, 0, 0, 1, 1});
    if (type == kGroupedConv2d) all.emplace_back(1);
    return Joined(all, {activation, false});
  };
  const auto answer = [&](const char* name, const Values& inputs, const Value& output) {
    cases.Answer(type, name, inputs, {output}).AlsoFloat16().AlsoSigned().AlsoNchw();
  };
  const Value input = F32({2, 1, 1, 3}, {1, 2, 3, -1, -2, -3});
  const Value filter = F32({3, 1, 1, 3}, {1, 0, 0, 1, 1, 1, 2, -1, 3}).Constant();
  const Value bias = F32({3}, {0, 1, -4}).Constant();
  answer("channels", arguments({input, filter, bias}), F32({2, 1, 1, 3}, {1, 7, 5, -1, -5, -13}));
  answer("relu1", arguments({input, filter, bias}, kRelu1Code),
         F32({2, 1, 1, 3}, {1, 1, 1, -1, -1, -1}));
  answer("relu6", arguments({input, filter, bias}, kRelu6Code),
         F32({2, 1, 1, 3}, {1, 6, 5, 0, 0, 0}));
  answer("sum_beyond_float16",
         arguments({F16({1, 1, 1, 4}, {60000, 60000, -60000, -59968}), F16({1, 1, 1, 4}, {1}),
                    F16({1}, {0})}),
         F16({1, 1, 1, 1}, {32}));
  // In real numbers, (2, -3) times (1, 2) and (2, -3), plus 1 and -1.
  answer("per_channel",
         arguments({QU8({1, 1, 1, 2}, 0.5, 128, {132, 122}),
                    PerChannel({2, 1, 1, 2}, {0.5, 0.25}, 0, {2, 4, 8, -12}), I32({2}, {4, -8})}),
         QU8({1, 1, 1, 2}, 0.25, 100, {88, 148}));
  answer("saturated",
         arguments({QU8({1, 1, 1, 2}, 1, 0, {255}), QU8({2, 1, 1, 2}, 1, 128, {255, 255, 0, 0}),
                    Bias({2}, 1, {0})}),
         QU8({1, 1, 1, 2}, 2, 128, {255, 0}));
  AnswerWithEmptyInputs(cases, type, arguments({F32({0, 2, 2, 3}), filter, bias}),
                        {F32({0, 2, 2, 3})});

  const auto refuse = [&](const char* name, const Values& inputs, const char* words) {
    cases.Refusal(type, name, inputs, {F32({})}, words);
  };
  refuse("other_depth", arguments({Counting({1, 1, 1, 2}), filter, bias}),
         "needs 3 input channels, got 2");
  refuse("short_bias", arguments({input, filter, Counting({2})}), "shape [3], got [2]");
  refuse("bad_activation", arguments({input, filter, bias}, 4), "activation must be 0 to 3, got 4");
}

// With one channel, CONV_2D and DEPTHWISE_CONV_2D are alike. Each output is the sum of two pixels.
void AddWindows(CaseList& cases, OperationType type) {
  const auto arguments = [type](const Values& padding_and_strides, const Values& dilations = {}) {
    Values all = {Counting({1, 3, 3, 1}), F32({1, 2, 2, 1}, {1, 0, 0, 1}).Constant(),
                  F32({1}, {0}).Constant()};
    all = Joined(all, padding_and_strides);
    if (type == kDepthwiseConv2d) all.emplace_back(1);
    return Joined(Joined(all, {0, false}), dilations);
  };
  const auto answer = [&](const char* name, const Values& inputs, const Value& output) {
    cases.Answer(type, name, inputs, {output}).AlsoNchw();
  };
  answer("valid", arguments({kValid, 1, 1}), F32({1, 2, 2, 1}, {6, 8, 12, 14}));
  answer("same", arguments({kSame, 1, 1}), F32({1, 3, 3, 1}, {6, 8, 3, 12, 14, 6, 7, 8, 9}));
  answer("same_strided", arguments({kSame, 2, 2}), F32({1, 2, 2, 1}, {6, 3, 7, 9}));
  answer("longest_stride", arguments({kValid, INT32_MAX, 1}), F32({1, 2, 1, 1}, {6, 12}));
  answer("window_in_padding", arguments({1, 0, 0, 2, 2, 1}),
         F32({1, 4, 2, 1}, {4, 8, 7, 14, 0, 8, 0, 0}));
  answer("dilated", arguments({kValid, 1, 1}, {2, 1}), F32({1, 2, 1, 1}, {7, 13}));
  answer("dilated_same", arguments({kSame, 1, 1}, {2, 2}),
         F32({1, 3, 3, 1}, {5, 6, 0, 8, 10, 2, 0, 4, 5}));

  const auto refuse = [&](const char* name, const Values& inputs, const char* words) {
    cases.Refusal(type, name, inputs, {F32({})}, words);
  };
  refuse("zero_stride", arguments({kValid, 0, 1}), "stride_width must be at least 1, got 0");
  refuse("bad_scheme", arguments({3, 1, 1}), "padding_scheme must be 0 to 2, got 3");
  refuse("negative_padding", arguments({0, 0, -1, 0, 1, 1}), "pad_top must be at least 0, got -1");
  refuse("huge_padding", arguments({INT32_MAX, INT32_MAX, 0, 0, 1, 1}), "dimension outside");
  refuse("zero_dilation", arguments({kValid, 1, 1}, {1, 0}), "dilation_height must be at least 1");
  refuse("window_too_wide", arguments({kValid, 1, 1}, {3, 1}), "width of 4 is above");
}

void AddConvolution(CaseList& cases) {
  // In real numbers, (1, 4) times (1, 2), plus 1.
  cases
      .Answer(kConv2d, "quantized",
              {QU8({1, 1, 2, 1}, 0.5, 128, {130, 136}), QU8({1, 1, 2, 1}, 0.25, 100, {104, 108}),
               Bias({1}, 0.125, {8}), kSame, 1, 1, 0},
              {QU8({1, 1, 2, 1}, 0.5, 10, {30, 20})})
      .AlsoSigned();
}

void AddDepthwise(CaseList& cases) {
  const Values tensors = {Counting({1, 2, 2, 2}),
                          F32({1, 2, 2, 4}, {1, 1, 0, 1, 0, 1, 0, -1, 0, 1, 0, 1, 0, 1, 1, -1}),
                          F32({4}, {0, 1, 2, 3})};
  cases
      .Answer(kDepthwiseConv2d, "multiplier", Joined(tensors, {kValid, 1, 1, 2, 0, false}),
              {F32({1, 1, 1, 4}, {1, 17, 10, -1})})
      .AlsoFloat16()
      .AlsoNchw();
  // In real numbers, 2 x 3 + 1 and -3 x 2 - 1.
  cases
      .Answer(
          kDepthwiseConv2d, "per_channel",
          {QU8({1, 1, 1, 2}, 0.5, 128, {132, 122}),
           PerChannel({1, 1, 1, 2}, {0.5, 0.25}, 3, {6, 8}), I32({2}, {4, -8}), kValid, 1, 1, 1, 0},
          {QU8({1, 1, 1, 2}, 0.25, 100, {128, 72})})
      .AlsoSigned();
  cases.Answer(kDepthwiseConv2d, "sum_beyond_float16",
               {F16({1, 2, 2, 1}, {60000, 60000, -60000, -59968}), F16({1, 2, 2, 1}, {1}),
                F16({1}, {0}), kValid, 1, 1, 1, 0},
               {F16({1, 1, 1, 1}, {32})});
  cases.Refusal(kDepthwiseConv2d, "other_multiplier", Joined(tensors, {kValid, 1, 1, 3, 0}),
                {F32({})}, "depth_multiplier 3: filter must have shape [1, 2, 2, 6]");
}

void AddGrouped(CaseList& cases) {
  const auto arguments = [](const Value& filter, const Value& bias, int groups) -> Values {
    return {Counting({1, 1, 2, 4}), filter, bias, kValid, 1, 1, groups, 0, false};
  };
  const Value filter = F32({4, 1, 1, 2}, {1, 0, 1, 1, 0, 1, 1, -1});
  const Value bias = F32({4}, {0, 0, 0, 10});
  cases
      .Answer(kGroupedConv2d, "two_groups", arguments(filter, bias, 2),
              {F32({1, 1, 2, 4}, {1, 3, 4, 9, 5, 11, 8, 9})})
      .AlsoFloat16()
      .AlsoNchw();
  cases.Refusal(kGroupedConv2d, "zero_groups", arguments(filter, bias, 0), {F32({})},
                "groups must be at least 1, got 0");
  cases.Refusal(kGroupedConv2d, "uneven_groups",
                arguments(Counting({3, 1, 1, 2}), Counting({3}), 2), {F32({})},
                "groups must divide the 3 output channels, got 2");
}

void AddTransposed(CaseList& cases) {
  const Values square = {Counting({1, 2, 2, 1}), Counting({1, 2, 2, 1}), F32({1}, {0})};
  // At a stride of 2, the two copies of the filter sum to 1 2 5 4 6. The bias adds 10.
  const Values row = {Counting({1, 1, 2, 1}), Counting({1, 1, 3, 1}), F32({1}, {10})};
  const auto answer = [&](const char* name, const Values& inputs, const Value& output) {
    return cases.Answer(kTransposeConv2d, name, Joined(inputs, {0, false}), {output});
  };
  answer("overlapping", Joined(square, {0, 0, 0, 0, 1, 1}),
         F32({1, 3, 3, 1}, {1, 4, 4, 6, 20, 16, 9, 24, 16}))
      .AlsoFloat16()
      .AlsoNchw();
  answer("cropped", Joined(square, {1, 0, 0, 1, 1, 1}), F32({1, 2, 2, 1}, {4, 4, 20, 16}));
  answer("gap", Joined(row, {0, 0, 0, 0, 4, 1}), F32({1, 1, 7, 1}, {11, 12, 13, 10, 12, 14, 16}));
  const auto to_width = [&](int64_t width, int scheme) {
    return Joined(row, {Ints({1, 1, width, 1}), scheme, 2, 1});
  };
  answer("same_even", to_width(4, kSame), F32({1, 1, 4, 1}, {11, 12, 15, 14}));
  answer("same_odd", to_width(3, kSame), F32({1, 1, 3, 1}, {12, 15, 14}));
  answer("valid", to_width(5, kValid), F32({1, 1, 5, 1}, {11, 12, 15, 14, 16}));
  answer("valid_with_remainder", to_width(6, kValid), F32({1, 1, 6, 1}, {11, 12, 15, 14, 16, 10}));

  const auto refuse = [&](const char* name, const Values& inputs, const char* words) {
    cases.Refusal(kTransposeConv2d, name, Joined(inputs, {0, false}), {F32({})}, words);
  };
  refuse("unreachable_shape", to_width(5, kSame), "needs an input of shape [1, 1, 3, 1]");
  refuse("negative_shape", to_width(-4, kSame), "got [1, 1, -4, 1]");
  refuse("other_channels", Joined(row, {Ints({1, 1, 4, 2}), kSame, 2, 1}), "got [1, 1, 4, 2]");
  refuse("zero_stride", Joined(row, {0, 0, 0, 0, 1, 0}), "stride_height must be at least 1, got 0");
  refuse("all_cropped", Joined(row, {2, 3, 0, 0, 2, 1}), "must total less than 5, got 5");
  refuse("negative_padding", Joined(row, {-1, 0, 0, 0, 2, 1}), "pad_left must be at least 0");
  refuse("overflow", Joined(square, {0, 0, 0, 0, INT32_MAX, INT32_MAX}), "dimension outside");
}

}  // namespace

void AddConvolutionCases(CaseList& cases) {
  for (const OperationType type : {kConv2d, kGroupedConv2d, kTransposeConv2d}) {
    AddPointwise(cases, type);
  }
  AddWindows(cases, kConv2d);
  AddWindows(cases, kDepthwiseConv2d);
  AddConvolution(cases);
  AddDepthwise(cases);
  AddGrouped(cases);
  AddTransposed(cases);
  for (const OperationType type : {kConv2d, kDepthwiseConv2d, kGroupedConv2d}) {
    cases.Generator(type, [type](Random& random) { return RandomConvolution(random, type); }, 48);
  }
  cases.Generator(kTransposeConv2d, RandomTransposedConvolution);
}

}  // namespace nnhal::vts
