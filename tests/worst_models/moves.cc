// The operations that move elements, and those of shapes and positions.
#include "tests/worst_models/catalogue.h"

namespace nnhal::worst {
namespace {

using namespace built_in;  // NOLINT(google-build-using-namespace)
using namespace spec;      // NOLINT(google-build-using-namespace)
using enum OperationType;

// The same before and after both axes of a matrix.
OperandId Paddings(Sketch& s, int32_t size) {
  return s.builder.Constant(Int32Tensor({2, 2}), std::vector<int32_t>(4, size));
}

void AddReshaping(Catalogue& c) {
  c.Add({kReshape}, "copy", [](Sketch& s) { s.Apply({s.In({s.n, s.n}), s.Ints({s.all})}); });
  c.Add({kSqueeze}, "copy", [](Sketch& s) { s.Apply({s.In({1, s.all}), s.Ints({0})}); });
  c.Add({kExpandDims}, "copy", [](Sketch& s) { s.Apply({s.In({s.all}), 0}); });
  c.Add({kConcatenation}, "halves",
        [](Sketch& s) { s.Apply({s.In({s.all / 2}), s.In({s.all / 2}), 0}); });
  c.Add({kConcatenation}, "many", [](Sketch& s) {
    std::vector<OperandOrScalar> inputs(256, s.In({s.all / 256, 1}));
    inputs.emplace_back(1);
    s.Apply(inputs);
  });
  c.Add({kPack}, "pairs", [](Sketch& s) { s.Apply({1, s.In({s.all / 2}), s.In({s.all / 2})}); });
  c.Add({kSplit}, "pairs", [](Sketch& s) { s.Apply({s.In({s.all / 2, 2}), 1, 2}, 2); });
  c.Add({kPad}, "border", [](Sketch& s) { s.Apply({s.In({1, 1}), Paddings(s, s.n / 2)}); });
  c.Add({kPadV2}, "inside", [](Sketch& s) { s.Apply({s.In({s.n, s.n}), Paddings(s, 1), 1.0}); });
  c.Add({kMirrorPad}, "border",
        [](Sketch& s) { s.Apply({s.In({s.n / 2, s.n / 2}), Paddings(s, s.n / 4), 0}); });
}

void AddRearrangement(Catalogue& c) {
  c.Add({kTranspose}, "square", [](Sketch& s) { s.Apply({s.In({s.n, s.n}), s.Ints({1, 0})}); });
  c.Add({kTranspose}, "pairs", [](Sketch& s) { s.Apply({s.In({2, s.all / 2}), s.Ints({1, 0})}); });
  c.Add({kDepthToSpace, kSpaceToDepth}, "image",
        [](Sketch& s) { s.Apply({s.In({1, s.n / 2, s.n / 2, 4}), 2}); });
  c.Add({kBatchToSpaceNd}, "image",
        [](Sketch& s) { s.Apply({s.In({4, s.n / 2, s.n / 2, 1}), s.Ints({2, 2})}); });
  c.Add({kSpaceToBatchNd}, "border",
        [](Sketch& s) { s.Apply({s.In({1, 2, 2, 1}), s.Ints({2, 2}), Paddings(s, s.n / 2)}); });
  c.Add({kChannelShuffle}, "row", [](Sketch& s) { s.Apply({s.In({s.all}), 2, 0}); });
}

void AddIndexing(Catalogue& c) {
  c.Add({kSlice}, "row",
        [](Sketch& s) { s.Apply({s.In({s.all}), s.Ints({1}), s.Ints({s.all - 1})}); });
  c.Add({kStridedSlice}, "row", [](Sketch& s) {
    s.Apply({s.In({s.all}), s.Ints({0}), s.Ints({s.all}), s.Ints({2}), 0, 0, 0});
  });
  c.Add({kReverse}, "row", [](Sketch& s) { s.Apply({s.In({s.all}), s.Ints({0})}); });
  c.Add({kTile}, "row", [](Sketch& s) { s.Apply({s.In({1}), s.Ints({s.all})}); });
  c.Add({kGather}, "elements", [](Sketch& s) { s.Apply({s.In({1}), 0, s.In({s.all}, kI32)}); });
  c.Add({kGather}, "row", [](Sketch& s) { s.Apply({s.In({1, s.all}), 0, s.In({1}, kI32)}); });
  c.Add({kGather}, "columns", [](Sketch& s) { s.Apply({s.In({s.n, 1}), 1, s.In({s.n}, kI32)}); });
  c.Add({kEmbeddingLookup}, "rows",
        [](Sketch& s) { s.Apply({s.In({s.n}, kI32), s.In({1, s.n})}); });
  c.Add({kEmbeddingLookup}, "compressed", [](Sketch& s) {
    const OperandId stored = s.Weights(PerChannelTensor({2, 4096}, {1, 1}, 0));
    s.Apply({s.In({s.all / 4096}, kI32), s.builder.Apply(kDequantize, {stored})});
  });
  c.Add({kGatherNd}, "elements", [](Sketch& s) { s.Apply({s.In({1}), s.In({s.all, 1}, kI32)}); });
  c.Add({kGatherNd}, "row", [](Sketch& s) { s.Apply({s.In({1, s.all}), s.In({1, 1}, kI32)}); });
  c.Add({kScatterNd}, "row",
        [](Sketch& s) { s.Apply({s.In({1, 1}, kI32), s.In({1, s.all}), s.Ints({1, s.all})}); });
  c.Add({kScatterNd}, "extremes", [](Sketch& s) {
    s.Apply({s.In({s.all, 1}, kI32), s.In({s.all}), s.In({1}), /*reduction=*/3});
  });
  const auto unique = [](Sketch& s, const Dimensions& shape) {
    s.Apply({s.In(shape), /*sorted=*/false}, 4);
  };
  c.Add({kUnique}, "elements", [=](Sketch& s) { unique(s, {s.all / 2}); });
  c.Add({kUnique}, "rows", [=](Sketch& s) { unique(s, {2, s.all / 2}); });
  c.Add({kBitcast}, "copy", [](Sketch& s) { s.Apply({s.In({s.all})}, {Int32Tensor({})}); });
  c.Add({kUpdateSlice}, "column",
        [](Sketch& s) { s.Apply({s.In({s.all / 2, 2}), s.In({s.all / 2, 1}), s.In({2}, kI32)}); });
  c.Add({kTopkV2}, "all", [](Sketch& s) { s.Apply({s.In({s.all}), s.all}, 2); });
  c.Add({kTopkV2}, "pairs", [](Sketch& s) { s.Apply({s.In({s.all / 2, 2}), 1}, 2); });
}

void AddPositions(Catalogue& c) {
  c.Add({kFill}, "row", [](Sketch& s) { s.Apply({s.Ints({s.all}), 1.0}); });
  c.Add({kRange}, "row", [](Sketch& s) { s.Apply({s.Ints({0}), s.Ints({s.all}), s.Ints({1})}); });
  c.Add({kWhere}, "row", [](Sketch& s) { s.Apply({s.In({s.all}, kB8)}); });
  c.Add({kShape, kRank}, "row", [](Sketch& s) { s.Apply({s.In({s.all})}); });
}

}  // namespace

void AddMoves(Catalogue& c) {
  AddReshaping(c);
  AddRearrangement(c);
  AddIndexing(c);
  AddPositions(c);
}

}  // namespace nnhal::worst
