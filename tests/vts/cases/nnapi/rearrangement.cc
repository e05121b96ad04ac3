#include <utility>

#include "tests/vts/cases/any_type.h"

namespace nnhal::vts {
namespace {

void AddTranspose(CaseList& cases) {
  const Value input = Counting({2, 2, 3});
  AnswerInEachType(cases, kTranspose, "rotated", {input, Ints({2, 0, 1})},
                   {F32({3, 2, 2}, {1, 4, 7, 10, 2, 5, 8, 11, 3, 6, 9, 12})});
  cases.Answer(kTranspose, "reversed", {input, Omitted(kTensorInt32)},
               {F32({3, 2, 2}, {1, 7, 4, 10, 2, 8, 5, 11, 3, 9, 6, 12})});
  AnswerWithEmptyInputs(cases, kTranspose, {F32({0, 3}), Ints({1, 0})}, {F32({3, 0})});
  const auto refuse = [&](const char* name, const Dimensions& permutation) {
    cases.Refusal(kTranspose, name, {input, Ints(permutation)}, {F32({})},
                  Text("axes 0 to 2 once, got ", ShapeText(permutation)));
  };
  refuse("repeated", {0, 1, 1});
  refuse("outside", {0, 1, 3});
  refuse("negative", {0, 1, -1});
  refuse("too_few", {1, 0});
  cases.Generator(kTranspose, [](Random& random) -> Operands {
    const Value tensor = RandomInput(random, kTranspose, random.Shape(random.Int(1, 4), 9));
    Dimensions permutation;
    for (int64_t axis = 0; axis < tensor.rank(); ++axis) {
      permutation.insert(permutation.begin() + random.Int(0, axis), axis);
    }
    return {{tensor, Ints(permutation)}, {tensor}};
  });
}

// An image whose dimensions are multiples of `factors`, then `parameters` and the layout.
Operands RandomBlocks(Random& random, OperationType type, const Dimensions& factors,
                      Values parameters) {
  Dimensions shape = random.Shape(4, 3);
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] *= factors[axis];
  const bool nchw = random.Chance();
  const Value input = RandomInput(random, type, InLayout(shape, nchw));
  parameters.insert(parameters.begin(), input);
  parameters.emplace_back(nchw);
  return {std::move(parameters), {input}};
}

void AddDepthAndSpace(CaseList& cases) {
  const Value deep = Counting({1, 1, 2, 8});
  const Value wide = F32({1, 2, 4, 2}, {1, 2, 3, 4, 9, 10, 11, 12, 5, 6, 7, 8, 13, 14, 15, 16});
  AnswerInEachType(cases, kDepthToSpace, "two_blocks", {deep, 2, false}, {wide});
  AnswerInEachType(cases, kSpaceToDepth, "two_blocks", {wide, 2, false}, {deep});
  cases.Answer(kDepthToSpace, "batch", {Counting({2, 1, 1, 9}), 3}, {Counting({2, 3, 3, 1})});
  cases.Answer(kSpaceToDepth, "batch", {Counting({2, 3, 3, 1}), 3}, {Counting({2, 1, 1, 9})});
  cases.Refusal(kDepthToSpace, "indivisible", {deep, 3}, {F32({})}, "depth of 8, got 3 x 3");
  cases.Refusal(kSpaceToDepth, "indivisible", {wide, 4}, {F32({})}, "image of 2 x 4, got 4 x 4");
  for (const OperationType type : {kDepthToSpace, kSpaceToDepth}) {
    cases.Refusal(type, "zero", {wide, 0}, {F32({})}, "block_size must be at least 1, got 0");
    cases.Refusal(type, "overflow", {wide, 1 << 16}, {F32({})}, "block_size is too large: 65536");
    cases.Generator(type, [type](Random& random) {
      const int64_t side = random.Int(1, 3);
      return RandomBlocks(
          random, type,
          type == kDepthToSpace ? Dimensions{1, 1, 1, side * side} : Dimensions{1, side, side, 1},
          {side});
    });
  }
}

void AddBatchAndSpace(CaseList& cases) {
  const Value block = Ints({2, 3});
  const Value none = Paddings({0, 0, 0, 0});
  const Value images = Counting({2, 2, 3, 1});
  const Value pixels = F32({12, 1, 1, 1}, {1, 7, 2, 8, 3, 9, 4, 10, 5, 11, 6, 12});
  AnswerInEachType(cases, kBatchToSpaceNd, "two_images", {pixels, block, false}, {images});
  cases.Answer(kSpaceToBatchNd, "two_images", {images, block, none}, {pixels});
  cases
      .Answer(kBatchToSpaceNd, "interleaved", {Counting({2, 1, 2, 2}), Ints({1, 2}), false},
              {F32({1, 1, 4, 2}, {1, 2, 5, 6, 3, 4, 7, 8})})
      .AlsoNchw();
  // The padded rows are 0 0 0 0 and 0 1 2 0.
  AnswerInEachType(cases, kSpaceToBatchNd, "padded",
                   {Counting({1, 1, 2, 1}), Ints({2, 2}), Paddings({1, 0, 1, 1}), false},
                   {F32({4, 1, 2, 1}, {0, 0, 0, 0, 0, 2, 1, 0})});

  const auto refuse = [&](OperationType type, const char* name, const Values& inputs,
                          const char* words) {
    cases.Refusal(type, name, inputs, {F32({})}, words);
  };
  refuse(kBatchToSpaceNd, "indivisible", {images, block}, "batch size of 2, got 2 x 3");
  refuse(kBatchToSpaceNd, "negative", {pixels, Ints({-2, -3})}, "must be at least 1, got -3");
  refuse(kBatchToSpaceNd, "one_side", {pixels, Ints({2})}, "block_shape must have shape [2]");
  refuse(kSpaceToBatchNd, "indivisible", {images, block, Paddings({0, 0, 1, 0})}, "image of 2 x 4");
  refuse(kSpaceToBatchNd, "zero", {images, Ints({1, 0}), none}, "must be at least 1, got 0");
  refuse(kSpaceToBatchNd, "cropped", {images, block, Paddings({0, 0, -1, 1})}, "got -1");

  cases.Generator(kBatchToSpaceNd, [](Random& random) {
    const Dimensions sides = random.Shape(2, 3);
    return RandomBlocks(random, kBatchToSpaceNd, {ElementCount(sides), 1, 1, 1}, {Ints(sides)});
  });
  cases.Generator(kSpaceToBatchNd, [](Random& random) {
    const Dimensions sides = random.Shape(2, 3);
    Numbers sizes;
    for (const int64_t side : sides) {
      const int64_t total = side * random.Int(0, 1);
      sizes.push_back(random.Int(0, total));
      sizes.push_back(total - sizes.back());
    }
    return RandomBlocks(random, kSpaceToBatchNd, {1, sides[0], sides[1], 1},
                        {Ints(sides), Paddings(sizes)});
  });
}

void AddChannelShuffle(CaseList& cases) {
  const Value input = Counting({2, 6});
  AnswerInEachType(cases, kChannelShuffle, "last_axis", {input, 2, -1},
                   {F32({2, 6}, {1, 4, 2, 5, 3, 6, 7, 10, 8, 11, 9, 12})});
  cases.Answer(kChannelShuffle, "first_axis", {Counting({6, 2}), 3, 0},
               {F32({6, 2}, {1, 2, 5, 6, 9, 10, 3, 4, 7, 8, 11, 12})});
  cases.Refusal(kChannelShuffle, "indivisible", {input, 4, 1}, {input}, "the 6 channels, got 4");
  cases.Refusal(kChannelShuffle, "zero", {input, 0, 1}, {input}, "at least 1, got 0");
  cases.Refusal(kChannelShuffle, "bad_axis", {input, 2, 2}, {input}, "-2 to 1, got 2");
  cases.Generator(kChannelShuffle, [](Random& random) -> Operands {
    Dimensions shape = random.Shape(random.Int(1, 4));
    const int64_t axis = random.Int(0, std::ssize(shape) - 1);
    const int64_t groups = random.Int(1, 4);
    shape[axis] *= groups;
    const Value tensor = RandomInput(random, kChannelShuffle, shape);
    return {{tensor, groups, axis}, {tensor}};
  });
}

}  // namespace

void AddRearrangementCases(CaseList& cases) {
  AddTranspose(cases);
  AddDepthAndSpace(cases);
  AddBatchAndSpace(cases);
  AddChannelShuffle(cases);
}

}  // namespace nnhal::vts
