// Hashing, regions, detection and control flow. Boxes of zeros overlap nothing, so suppression
// compares each with all others.
#include <algorithm>

#include "tests/worst_models/catalogue.h"

namespace nnhal::worst {
namespace {

using namespace built_in;  // NOLINT(google-build-using-namespace)
using namespace spec;      // NOLINT(google-build-using-namespace)
using enum OperationType;

void AddLookups(Catalogue& c) {
  const auto look_up = [](Sketch& s, int64_t lookups, int64_t keys, int64_t length) {
    s.Apply({s.In({lookups}, kI32), s.In({keys}, kI32), s.In({keys, length})},
            {std::nullopt, Uint8Tensor({}, 1, 0)});
  };
  c.Add({kHashtableLookup}, "keys", [=](Sketch& s) { look_up(s, s.all, s.all, 1); });
  c.Add({kHashtableLookup}, "row", [=](Sketch& s) { look_up(s, 1, 1, s.all); });

  const auto project = [](Sketch& s, int64_t rows, int64_t length) {
    s.Apply({s.Weights({256, 256}), s.In({rows, length}), s.Omitted(s.real), 2});
  };
  c.Add({kLshProjection}, "rows", [=](Sketch& s) { project(s, s.all, 1); });
  c.Add({kLshProjection}, "empty", [=](Sketch& s) { project(s, s.all, 0); });
  c.Add({kLshProjection}, "row",
        [=](Sketch& s) { project(s, 1, std::min<int64_t>(s.all, kMaxHashedRowBytes / 4)); });
  c.Add({kRandomMultinomial}, "classes",
        [](Sketch& s) { s.Apply({s.In({1, s.all}), s.n, s.Ints({1, 2})}); });
}

void AddRegions(Catalogue& c) {
  c.Add({kRoiAlign}, "samples", [](Sketch& s) {
    const int32_t samples = kMaxRegionSamples;
    s.Apply({s.In({1, 2, 2, 1}), s.In({1, 4}), s.In({1}, kI32), s.n, s.n, 1.0, 1.0, samples,
             samples, false});
  });
  c.Add({kRoiPooling}, "plane", [](Sketch& s) {
    const auto side = static_cast<float>(s.n);
    const OperandId whole = s.builder.Constant<float>(Float32Tensor({1, 4}), {0, 0, side, side});
    s.Apply({s.In({1, s.n, s.n, 1}), whole, s.In({1}, kI32), 1, 1, 1.0, 1.0, false});
  });
  c.Add({kAxisAlignedBboxTransform}, "classes", [](Sketch& s) {
    s.Apply({s.In({1, 4}), s.In({1, s.all}), s.In({1}, kI32), s.In({1, 2})});
  });
  c.Add({kHeatmapMaxKeypoint}, "plane",
        [](Sketch& s) { s.Apply({s.In({1, s.n, s.n, 1}), s.In({1, 4}), false}, 2); });
}

int32_t MostBoxes(const Sketch& s) { return std::min<int32_t>(s.all / 4, kMaxCandidateBoxes); }

void AddDetection(Catalogue& c) {
  const auto limit = [](Sketch& s, int64_t regions, int64_t classes) {
    s.Apply({s.In({regions, classes}), s.In({regions, 4 * classes}), s.In({regions}, kI32), 0.0, -1,
             0, 0.5, 1.0, 0.0},
            4);
  };
  c.Add({kBoxWithNmsLimit}, "regions", [=](Sketch& s) { limit(s, MostBoxes(s) / 2, 2); });
  c.Add({kBoxWithNmsLimit}, "classes", [=](Sketch& s) { limit(s, 1, MostBoxes(s)); });

  c.Add({kGenerateProposals}, "anchors", [](Sketch& s) {
    const int64_t anchors = MostBoxes(s);
    s.Apply({s.In({1, 1, 1, anchors}), s.In({1, 1, 1, 4 * anchors}), s.In({anchors, 4}),
             s.In({1, 2}), 1.0, 1.0, -1, -1, 0.5, 0.0, false},
            3);
  });

  const auto detect = [](Sketch& s, int64_t anchors, int64_t classes, bool by_class) {
    const int32_t most = MostBoxes(s);
    s.Apply({s.In({1, anchors, classes}), s.In({1, anchors, 4}), s.In({anchors, 4}), 1.0, 1.0, 1.0,
             1.0, by_class, most, most, most, 0.0, 0.5, false},
            4);
  };
  c.Add({kDetectionPostprocessing}, "anchors",
        [=](Sketch& s) { detect(s, MostBoxes(s), 2, true); });
  c.Add({kDetectionPostprocessing}, "classes",
        [=](Sketch& s) { detect(s, 1, MostBoxes(s), false); });
  c.Add({kDetectionPostprocessing}, "empty", [=](Sketch& s) { detect(s, 0, MostBoxes(s), true); });

  c.Add({kNonMaxSuppression}, "boxes", [](Sketch& s) {
    const int32_t boxes = std::min<int32_t>(MostBoxes(s), kMaxSuppressedBoxes);
    const auto number = [&](float value) {
      return s.builder.Constant<float>(Float32Tensor({1}), {value});
    };
    s.Apply({s.In({boxes, 4}), s.In({boxes}), s.Ints({boxes}), number(0.5), number(-1), number(1)},
            3);
  });
}

// A subgraph with one input and one output.
OperandId Function(Sketch& s, const Dimensions& shape,
                   const std::function<OperandId(ModelBuilder&, OperandId)>& compute) {
  ModelBuilder subgraph;
  subgraph.Output(compute(subgraph, subgraph.Input(Float32Tensor(shape))));
  return s.builder.Reference(std::move(subgraph));
}

OperandId Square(ModelBuilder& builder, OperandId x) {
  return builder.Apply(kBatchMatmul, {x, x, false, false});
}

OperandId FirstIsZero(ModelBuilder& builder, OperandId x) {
  const OperandId first = builder.Apply(kSlice, {x, builder.Ints({0, 0}), builder.Ints({1, 1})});
  return builder.Apply(kEqual, {builder.Apply(kReshape, {first, builder.Ints({1})}),
                                builder.Constant<float>(Float32Tensor({1}), {0})});
}

void AddSignals(Catalogue& c) {
  const auto transform = [](Sketch& s, const Dimensions& shape, int32_t length) {
    s.Apply({s.In(shape), /*axis=*/1, length, /*inverse=*/false, /*one_sided=*/false});
  };
  c.Add({built_in::kDft}, "long", [=](Sketch& s) { transform(s, {1, 1, 1}, s.all / 8); });
  c.Add({built_in::kDft}, "odd", [=](Sketch& s) { transform(s, {1, 1, 1}, s.all / 32 + 1); });
  c.Add({built_in::kDft}, "columns", [=](Sketch& s) { transform(s, {1, s.n, s.n / 2, 2}, s.n); });
  const auto draw = [](Sketch& s, OperandType type) {
    s.Apply({s.Ints({s.all}), s.In({3}, kTensorUint64), /*generator=*/0}, {OperandInfo{type}});
  };
  c.Add({built_in::kRandomBits}, "row", [=](Sketch& s) { draw(s, kI32); });
  c.Add({built_in::kRandomUniform, built_in::kRandomNormal}, "row",
        [=](Sketch& s) { draw(s, kF32); });
}

void AddControlFlow(Catalogue& c) {
  c.Add({kIf}, "product", [](Sketch& s) {
    const Dimensions shape = {s.n, s.n};
    s.Apply({s.In({1}, kB8), Function(s, shape, Square), Function(s, shape, Square), s.In(shape)});
  });
  const auto loop = [](Sketch& s, const Dimensions& shape) {
    s.Apply({Function(s, shape, FirstIsZero), Function(s, shape, Square), s.In(shape)});
  };
  c.Add({kWhile}, "product", [=](Sketch& s) { loop(s, {s.n, s.n}); });
  c.Add({kWhile}, "endless", [=](Sketch& s) { loop(s, {1, 1}); });
}

}  // namespace

void AddSpecialized(Catalogue& c) {
  AddLookups(c);
  AddRegions(c);
  AddDetection(c);
  AddSignals(c);
  AddControlFlow(c);
}

}  // namespace nnhal::worst
