#include "hal/operations/general/window.h"
#include "tests/worst_models/catalogue.h"

namespace nnhal::worst {
namespace {

using namespace built_in;  // NOLINT(google-build-using-namespace)
using namespace spec;      // NOLINT(google-build-using-namespace)
using enum OperationType;
using enum PaddingScheme;

OperandId Plane(Sketch& s) { return s.In({1, s.n, s.n, 1}); }
OperandId Image(Sketch& s) { return s.In({1, s.n / 8, s.n / 8, 64}); }
OperandId Line(Sketch& s) { return s.In({1, 1, s.all / 64, 64}); }
OperandId Pixel(Sketch& s) { return s.In({1, 1, 1, s.all}); }

void AddProducts(Catalogue& c) {
  const auto dense = [](Sketch& s, int64_t rows, int64_t depth, int64_t units) {
    s.Apply({s.In({rows, depth}), s.Weights({units, depth}), s.Bias(units), 0});
  };
  c.AddWithInt8({kFullyConnected}, "rows", [=](Sketch& s) { dense(s, s.all / 256, 256, 256); });
  c.Add({kFullyConnected}, "outer", [=](Sketch& s) { dense(s, s.n, 1, s.n); });
  c.Add({kFullyConnected}, "sum", [=](Sketch& s) { dense(s, 1, s.all, 1); });
  c.Add({kFullyConnected}, "compressed", [](Sketch& s) {
    const OperandId stored = s.Weights(PerChannelTensor({256, 256}, std::vector(256, 1.0F), 0));
    s.Apply({s.In({s.all / 256, 256}), s.builder.Apply(kDequantize, {stored}), s.Bias(256), 0});
  });

  const auto product = [](Sketch& s, const Dimensions& a, const Dimensions& b) {
    s.Apply({s.In(a), s.In(b), false, false});
  };
  c.AddWithInt8({kBatchMatmul}, "square", [=](Sketch& s) { product(s, {s.n, s.n}, {s.n, s.n}); });
  c.Add({kBatchMatmul}, "sum", [=](Sketch& s) { product(s, {1, s.all}, {s.all, 1}); });
  c.Add({kBatchMatmul}, "batches",
        [=](Sketch& s) { product(s, {s.all / 4, 2, 2}, {s.all / 4, 2, 2}); });
  c.Add({General(kBatchMatmul)}, "empty", [=](Sketch& s) { product(s, {s.n, 0}, {0, s.n}); });
  c.Add({General(kBatchMatmul)}, "integers",
        [](Sketch& s) { s.Apply({s.In({1, s.all}, kI32), s.In({s.all, 1}, kI32), false, false}); });

  const auto attend = [](Sketch& s, int64_t queries, int64_t keys, int64_t depth) {
    s.Apply(
        {s.In({queries, depth}), s.In({keys, depth}), s.In({keys, depth}), s.Omitted(s.real), 1.0});
  };
  c.Add({kAttention}, "square", [=](Sketch& s) { attend(s, s.n, s.n, 128); });
  c.Add({kAttention}, "keys", [=](Sketch& s) { attend(s, 1, s.all, 1); });
  c.Add({kAttention}, "depth", [=](Sketch& s) { attend(s, 1, 2, s.all / 2); });
  c.Add({kRotary}, "row",
        [](Sketch& s) { s.Apply({s.In({s.all}), s.In({s.all}), s.In({s.all})}); });
}

void AddConvolutions(Catalogue& c) {
  const auto convolve = [](Sketch& s, OperandId input, const Dimensions& filter, int dilation = 1) {
    s.Apply(
        {input, s.Weights(filter), s.Bias(filter[0]), kSame, 1, 1, 0, false, dilation, dilation});
  };
  c.AddWithInt8({kConv2d}, "image", [=](Sketch& s) { convolve(s, Image(s), {64, 3, 3, 64}); });
  c.AddWithInt8({kConv2d}, "window", [=](Sketch& s) { convolve(s, Plane(s), {1, 256, 256, 1}); });
  c.Add({kConv2d}, "line", [=](Sketch& s) { convolve(s, Line(s), {64, 1, 15, 64}); });
  c.Add({kConv2d}, "dilated", [=](Sketch& s) { convolve(s, Plane(s), {1, 64, 64, 1}, s.n); });
  c.Add({kConv2d}, "sum", [=](Sketch& s) { convolve(s, Pixel(s), {1, 1, 1, s.all}); });

  const auto depthwise = [](Sketch& s, OperandId input, const Dimensions& filter, int multiplier) {
    s.Apply({input, s.Weights(filter), s.Bias(filter[3]), kSame, 1, 1, multiplier, 0});
  };
  c.AddWithInt8({kDepthwiseConv2d}, "window",
                [=](Sketch& s) { depthwise(s, Image(s), {1, 31, 31, 64}, 1); });
  c.Add({kDepthwiseConv2d}, "line", [=](Sketch& s) { depthwise(s, Line(s), {1, 1, 1023, 64}, 1); });
  c.Add({kDepthwiseConv2d}, "multiplier",
        [=](Sketch& s) { depthwise(s, s.In({1, s.n / 16, s.n / 16, 1}), {1, 9, 9, 256}, 256); });
  c.Add({kGroupedConv2d}, "image", [](Sketch& s) {
    s.Apply({Image(s), s.Weights({64, 7, 7, 16}), s.Bias(64), kSame, 1, 1, 4, 0, false});
  });

  const auto transposed = [](Sketch& s, const Dimensions& input, const Dimensions& filter,
                             int stride) {
    s.Apply(
        {s.In(input), s.Weights(filter), s.Bias(filter[0]), 0, 0, 0, 0, stride, stride, 0, false});
  };
  c.AddWithInt8({kTransposeConv2d}, "image",
                [=](Sketch& s) { transposed(s, {1, s.n / 16, s.n / 16, 64}, {64, 4, 4, 64}, 2); });
  c.Add({kTransposeConv2d}, "window",
        [=](Sketch& s) { transposed(s, {1, s.n / 2, s.n / 2, 1}, {1, 128, 128, 1}, 1); });
  c.Add({kTransposeConv2d}, "stride",
        [=](Sketch& s) { transposed(s, {1, 2, 2, 1}, {1, 1, 1, 1}, s.n); });

  const auto volume = [](Sketch& s, const Dimensions& input, const Dimensions& filter,
                         int dilation) {
    s.Apply({s.In(input), s.Weights(filter), s.Bias(filter[4]), kSame, s.Ints({1, 1, 1}),
             s.Ints({1, dilation, 1}), 0});
  };
  c.Add({kConv3d}, "volume",
        [=](Sketch& s) { volume(s, {1, 64, s.n / 32, s.n / 32, 16}, {5, 5, 5, 16, 16}, 1); });
  // Both rows of the filter miss the input, in every plane.
  c.Add({kConv3d}, "misses",
        [=](Sketch& s) { volume(s, {1, s.all / 2, 1, 1, 1}, {s.all / 2, 2, 1, 1, 1}, 4); });
}

void AddPools(Catalogue& c) {
  const auto window = [](Sketch& s) { s.Apply({Image(s), kSame, 1, 1, s.n / 8, s.n / 8, 0}); };
  const auto global = [](Sketch& s) { s.Apply({Plane(s), kValid, 1, 1, s.n, s.n, 0}); };
  c.AddWithInt8({kAveragePool2d, kMaxPool2d}, "window", window);
  c.AddWithInt8({kAveragePool2d, kMaxPool2d}, "global", global);
  c.Add({kL2Pool2d}, "window", window);
  c.Add({kAveragePool2d, kMaxPool2d}, "pixel",
        [](Sketch& s) { s.Apply({Pixel(s), kSame, 1, 1, 3, 3, 0}); });
  c.Add({kMaxPool2d}, "border",
        [](Sketch& s) { s.Apply({s.In({1, 1, 1, 1}), s.n, s.n, s.n, s.n, 1, 1, s.n, s.n, 0}); });

  const Catalogue::Types resizes = {kResizeBilinear, kResizeNearestNeighbor};
  c.AddWithInt8(resizes, "line",
                [](Sketch& s) { s.Apply({s.In({1, 1, 2, 16}), s.all / 16, 1, false}); });
  c.Add(resizes, "pixel", [](Sketch& s) { s.Apply({s.In({1, 1, 1, s.all / 2}), 2, 1, false}); });
}

void AddReductions(Catalogue& c) {
  struct Form {
    const char* name;
    std::function<Dimensions(const Sketch&)> shape;
    int32_t axis;
  };
  const Form forms[] = {
      {"row", [](const Sketch& s) { return Dimensions{1, s.all}; }, 1},
      {"columns", [](const Sketch& s) { return Dimensions{s.n, s.n}; }, 0},
      {"pairs", [](const Sketch& s) { return Dimensions{s.all / 2, 2}; }, 1},
  };
  for (const Form& form : forms) {
    // Operations that share their kernels with another have the first form alone.
    const auto add = [&](Catalogue::Types types, const Catalogue::Draw& draw) {
      if (&form != &forms[0]) types.resize(1);
      c.Add(types, form.name, draw);
    };
    const auto reduce = [=](Sketch& s) {
      s.Apply({s.In(form.shape(s)), s.Ints({form.axis}), true});
    };
    const auto along = [=](Sketch& s) { s.Apply({s.In(form.shape(s)), form.axis}); };
    add({kReduceSum, kReduceProd, kReduceMax, kReduceMin}, reduce);
    add({kArgmax, kArgmin, kL2Normalization}, along);
    add({kSoftmax, kLogSoftmax},
        [=](Sketch& s) { s.Apply({s.In(form.shape(s)), 1.0, form.axis}); });
    add({kCumsum}, [=](Sketch& s) { s.Apply({s.In(form.shape(s)), form.axis, false, false}); });
  }
  c.AddWithInt8({kSoftmax}, "square", [](Sketch& s) { s.Apply({s.In({s.n, s.n}), 1.0}); });
  c.AddWithInt8({kMean}, "image", [](Sketch& s) { s.Apply({Image(s), s.Ints({1, 2}), 1}); });
  c.Add({kReduceAll, kReduceAny}, "row",
        [](Sketch& s) { s.Apply({s.In({s.all}, kB8), s.Ints({0}), true}); });
  c.Add({General(kReduceSum)}, "empty",
        [](Sketch& s) { s.Apply({s.In({0, s.all}), s.Ints({0}), true}); });
  // Each of the first stores falls into another huge page of the arena.
  c.Add({kCumsum}, "arena", [](Sketch& s) {
    const OperandId sums = s.builder.Apply(kCumsum, {s.In({128, s.all / 128}), 0, false, false});
    s.builder.Output(s.builder.Apply(kReduceMax, {sums, s.Ints({1}), true}));
  });

  c.Add({kLocalResponseNormalization}, "radius",
        [](Sketch& s) { s.Apply({s.In({s.all}), s.all, 1.0, 1.0, 0.5}); });
  c.Add({kInstanceNormalization}, "plane",
        [](Sketch& s) { s.Apply({Plane(s), 1.0, 0.0, 1e-3, false}); });
  c.Add({kLayerNorm, kRmsNorm}, "row",
        [](Sketch& s) { s.Apply({s.In({s.all}), s.Omitted(s.real), s.Omitted(s.real), 1e-3}); });
  c.Add({kLayerNorm}, "square",
        [](Sketch& s) { s.Apply({s.In({s.n, s.n}), s.Weights({s.n}), s.Bias(s.n), 1e-3}); });
}

}  // namespace

void AddLayers(Catalogue& c) {
  AddProducts(c);
  AddConvolutions(c);
  AddPools(c);
  AddReductions(c);
}

}  // namespace nnhal::worst
