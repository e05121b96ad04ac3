#include "tests/vts/cases/any_type.h"

namespace nnhal::vts {
namespace {

void AddSlice(CaseList& cases) {
  const Value input = Counting({3, 4});
  AnswerInEachType(cases, kSlice, "to_the_end", {input, Ints({1, 1}), Ints({-1, 2})},
                   {F32({2, 2}, {6, 7, 10, 11})});
  cases.Answer(kSlice, "nothing_left", {input, Ints({3, 0}), Ints({-1, 4})}, {F32({0, 4})});
  AnswerWithEmptyInputs(cases, kSlice, {F32({0, 4}), Ints({0, 1}), Ints({-1, 2})}, {F32({0, 2})});
  const auto refuse = [&](const char* name, const Dimensions& begin, const Dimensions& size,
                          const char* words) {
    cases.Refusal(kSlice, name, {input, Ints(begin), Ints(size)}, {F32({})}, words);
  };
  refuse("negative_begin", {0, -1}, {1, 1}, "begin[1] must be 0 to 4, got -1");
  refuse("begin_outside", {4, 0}, {-1, 1}, "begin[0] must be 0 to 3, got 4");
  refuse("negative_size", {0, 0}, {-2, 1}, "size[0] must be -1 to 3, got -2");
  refuse("overflow", {0, 2}, {1, INT32_MAX}, "size[1] must be -1 to 2, got 2147483647");
  refuse("too_few", {0}, {1, 1}, "begin must have shape [2], got [1]");
  cases.Generator(kSlice, [](Random& random) -> Operands {
    const Value tensor = RandomInput(random, kSlice, random.Shape(random.Int(1, 5)));
    Dimensions begin;
    Dimensions size;
    for (const int64_t dimension : tensor.dimensions) {
      begin.push_back(random.Int(0, dimension - 1));
      size.push_back(random.Chance() ? -1 : random.Int(1, dimension - begin.back()));
    }
    return {{tensor, Ints(begin), Ints(size)}, {tensor}};
  });
}

Operands RandomStridedSlice(Random& random) {
  const Value input = RandomInput(random, kStridedSlice, random.Shape(random.Int(1, 4), 7));
  Dimensions begin;
  Dimensions end;
  Dimensions strides;
  int shrink = 0;
  for (const int64_t size : input.dimensions) {
    const int64_t first = random.Int(0, size - 1);
    const int64_t stride = random.Pick({-3, -2, -1, 1, 1, 2, 3});
    const int64_t stop = stride > 0 ? random.Int(first + 1, size + 1) : random.Int(-2, first - 1);
    if (stride > 0 && stop == first + 1) shrink |= 1 << begin.size();
    begin.push_back(random.Chance() ? first : first - size);
    end.push_back(stride > 0 ? stop : stop - size);
    strides.push_back(stride);
  }
  const int64_t unshrunk = (1 << input.rank()) - 1 - shrink;
  return {{input, Ints(begin), Ints(end), Ints(strides), random.Int(0, 15) & unshrunk,
           random.Int(0, 15) & unshrunk, shrink},
          {input}};
}

void AddStridedSlice(CaseList& cases) {
  struct Masks {
    int begin = 0;
    int end = 0;
    int shrink = 0;
  };
  const auto slice = [](const Dimensions& begin, const Dimensions& end, const Dimensions& strides,
                        Masks masks = {}) -> Values {
    return {Counting({3, 4}), Ints(begin), Ints(end),   Ints(strides),
            masks.begin,      masks.end,   masks.shrink};
  };
  AnswerInEachType(cases, kStridedSlice, "both_ways", slice({0, -1}, {3, 0}, {2, -2}),
                   {F32({2, 2}, {4, 2, 12, 10})});
  const auto answer = [&](const char* name, const Values& inputs, const Value& output) {
    cases.Answer(kStridedSlice, name, inputs, {output});
  };
  answer("masks", slice({2, 2}, {2, 3}, {1, 1}, {.begin = 1, .end = 2}), F32({2, 2}, {3, 4, 7, 8}));
  answer("masks_backwards", slice({0, 0}, {2, 3}, {-1, -3}, {.begin = 3, .end = 3}),
         F32({3, 2}, {12, 9, 8, 5, 4, 1}));
  answer("extreme_bounds",
         slice({INT32_MIN, INT32_MAX}, {INT32_MAX, INT32_MIN}, {INT32_MAX, INT32_MIN}),
         F32({1, 1}, {4}));
  answer("shrunk", slice({0, -2}, {3, -1}, {1, 1}, {.shrink = 2}), F32({3}, {3, 7, 11}));
  answer("all_shrunk", slice({1, 2}, {2, 3}, {1, 1}, {.shrink = 3}), F32({1}, {7}));
  answer("empty", slice({2, 0}, {1, 4}, {1, 1}), F32({0, 4}));
  const auto refuse = [&](const char* name, const Values& inputs, const char* words) {
    cases.Refusal(kStridedSlice, name, inputs, {F32({})}, words);
  };
  refuse("zero_stride", slice({0, 0}, {1, 1}, {1, 0}), "strides[1] must not be 0");
  refuse("shrunk_range", slice({0, 0}, {2, 4}, {1, 1}, {.shrink = 1}), "size 1 on axis 0, got 2");
  refuse("shrunk_outside", slice({3, 0}, {4, 4}, {1, 1}, {.shrink = 1}), "on axis 0, got 0");
  refuse("shrunk_backwards", slice({1, 0}, {0, 4}, {-1, 1}, {.shrink = 1}), "shrunk axis, got -1");
  refuse("too_many", slice({0, 0}, {1, 1, 1}, {1, 1}), "end must have shape [2], got [3]");
  cases.Generator(kStridedSlice, RandomStridedSlice);
}

void AddReverse(CaseList& cases) {
  const Value input = Counting({2, 3});
  AnswerInEachType(cases, kReverse, "columns", {input, Ints({1})},
                   {F32({2, 3}, {3, 2, 1, 6, 5, 4})});
  cases.Answer(kReverse, "rows", {input, Ints({0})}, {F32({2, 3}, {4, 5, 6, 1, 2, 3})});
  cases.Refusal(kReverse, "negative_axis", {input, Ints({-1})}, {input}, "0 to 1, got -1");
  cases.Refusal(kReverse, "two_axes", {input, Ints({0, 1})}, {input}, "shape [1], got [2]");
  cases.Generator(kReverse, [](Random& random) -> Operands {
    const Value tensor = RandomInput(random, kReverse, random.Shape(random.Int(1, 8), 3));
    return {{tensor, Ints({random.Int(0, tensor.rank() - 1)})}, {tensor}};
  });
}

void AddGather(CaseList& cases) {
  const Value input = Counting({2, 3});
  AnswerInEachType(cases, kGather, "matrix_of_columns", {input, -1, I32({2, 2}, {2, 0, 1, 2})},
                   {F32({2, 2, 2}, {3, 1, 2, 3, 6, 4, 5, 6})});
  cases.Answer(kGather, "rows", {input, 0, I32({3}, {1, 1, 0})},
               {F32({3, 3}, {4, 5, 6, 4, 5, 6, 1, 2, 3})});
  AnswerWithEmptyInputs(cases, kGather, {input, 1, I32({0})}, {F32({2, 0})});
  const auto refuse = [&](const char* name, int axis, double index, const char* words) {
    cases.Refusal(kGather, name, {input, axis, I32({2}, {0, index})}, {F32({2, 2})}, words);
  };
  refuse("past_the_end", 1, 3, "index 1 must be 0 to 2, got 3");
  refuse("negative_index", 1, -1, "index 1 must be 0 to 2, got -1");
  refuse("bad_axis", -3, 0, "axis must be -2 to 1, got -3");
  cases.Generator(kGather, [](Random& random) -> Operands {
    const Value tensor = RandomInput(random, kGather, random.Shape(random.Int(1, 4)));
    const int64_t axis = random.Int(0, tensor.rank() - 1);
    const Dimensions shape = random.Shape(random.Int(1, 2));
    return {{tensor, axis, random.Tensor(kTensorInt32, shape, 0, tensor.dimensions[axis] - 1)},
            {tensor}};
  });
}

void AddTile(CaseList& cases) {
  const Value input = Counting({2, 1, 2});
  AnswerInEachType(cases, kTile, "inner", {input, Ints({1, 2, 2})},
                   {F32({2, 2, 4}, {1, 2, 1, 2, 1, 2, 1, 2, 3, 4, 3, 4, 3, 4, 3, 4})});
  cases.Answer(kTile, "outer", {input, Ints({2, 1, 1})},
               {F32({4, 1, 2}, {1, 2, 3, 4, 1, 2, 3, 4})});
  const auto refuse = [&](const char* name, const Dimensions& multiples, const char* words) {
    cases.Refusal(kTile, name, {input, Ints(multiples)}, {F32({})}, words);
  };
  refuse("negative", {1, -2, 1}, "multiples[1] must be at least 0, got -2");
  refuse("too_few", {2}, "multiples must have shape [3], got [1]");
  refuse("overflow", {1 << 29, 1 << 30, 1 << 29}, "above the limit");
  cases.Generator(kTile, [](Random& random) -> Operands {
    const Value tensor = RandomInput(random, kTile, random.Shape(random.Int(1, 5), 3));
    return {{tensor, Ints(random.Shape(tensor.rank(), 3))}, {tensor}};
  });
}

void AddTopK(CaseList& cases) {
  const Value input = F32({2, 4}, {3, -1, 9, 4, 5, 7, 5, 5});
  AnswerInEachType(cases, kTopkV2, "ties", {input, 3},
                   {F32({2, 3}, {9, 4, 3, 7, 5, 5}), I32({2, 3}, {2, 3, 0, 1, 3, 2})});
  cases
      .Answer(kTopkV2, "infinities", {F32({3}, {-kInfinity, 0, kInfinity}), 3},
              {F32({3}, {kInfinity, 0, -kInfinity}), I32({3}, {2, 1, 0})})
      .AlsoFloat16();
  cases.Answer(kTopkV2, "beyond_float32", {I32({2}, {INT32_MAX, INT32_MAX - 1}), 1},
               {I32({1}, {INT32_MAX}), I32({1}, {0})});
  cases.Refusal(kTopkV2, "zero", {input, 0}, {F32({}), I32({})}, "k must be 1 to 4, got 0");
  cases.Refusal(kTopkV2, "too_many", {input, 5}, {F32({}), I32({})}, "k must be 1 to 4, got 5");
  cases.Generator(kTopkV2, [](Random& random) -> Operands {
    Dimensions shape = random.Shape(random.Int(1, 4), 3);
    shape.back() = random.Int(1, 40);
    const Value tensor = RandomInput(random, kTopkV2, shape);
    return {{tensor, random.Int(1, shape.back())}, {tensor, I32({})}};
  });
}

}  // namespace

void AddIndexingCases(CaseList& cases) {
  AddSlice(cases);
  AddStridedSlice(cases);
  AddReverse(cases);
  AddGather(cases);
  AddTile(cases);
  AddTopK(cases);
}

}  // namespace nnhal::vts
