// The wide forms, each at a rank or in a type that its core operation does not take.
#include "hal/operations/built_in_types.h"
#include "tests/vts/cases/any_type.h"

namespace nnhal::vts {
namespace {

using built_in::General;

Dimensions Deep() { return {2, 1, 1, 1, 2}; }

void AddArithmetic(CaseList& cases) {
  const std::pair<OperationType, Numbers> answers[] = {{kAdd, {3, 1, 5, 3}},
                                                       {kSub, {-1, 3, 1, 5}},
                                                       {kMul, {2, -2, 6, -4}},
                                                       {kDiv, {0.5, -2, 1.5, -4}}};
  for (const auto& [type, numbers] : answers) {
    cases
        .Answer(General(type), "rank_5", {Counting(Deep()), F32({2}, {2, -1}), 0},
                {F32(Deep(), numbers)})
        .AlsoFloat16();
  }
  const Value reals = F32(Deep(), {-300, 0, 0.5, 2});
  const Value steps = QSymm16(Deep(), 0.25, {-1200, 0, 2, 8});
  cases.Answer(General(kQuantize), "int16", {reals}, {steps});
  cases.Answer(General(kDequantize), "int16", {steps}, {reals});
}

void AddMoves(CaseList& cases) {
  const Value x = I32(Deep(), {1, 2, 3, 4});
  const Value flags = B8(Deep(), {1, 1, 0, 0});
  cases.Answer(General(kReshape), "bool", {flags, Ints({-1})}, {B8({4}, {1, 1, 0, 0})});
  cases.Answer(General(kTranspose), "int32", {x, Ints({4, 1, 2, 3, 0})},
               {I32(Deep(), {1, 3, 2, 4})});
  cases.Answer(General(kStridedSlice), "int32",
               {x, Ints({1, 0, 0, 0, 0}), Ints({2, 0, 0, 0, 0}), Ints({1, 1, 1, 1, -1}), 30, 30, 1},
               {I32({1, 1, 1, 2}, {4, 3})});
  cases.Answer(General(kConcatenation), "bool", {flags, flags, 4},
               {B8({2, 1, 1, 1, 4}, {1, 1, 1, 1, 0, 0, 0, 0})});
  cases.Answer(General(kPadV2), "int32", {x, Paddings({0, 0, 0, 0, 0, 0, 0, 0, 1, 0}), INT32_MAX},
               {I32({2, 1, 1, 1, 3}, {INT32_MAX, 1, 2, INT32_MAX, 3, 4})});
}

void AddReductions(CaseList& cases) {
  const Dimensions shape = {1, 1, 1, 2};
  const Value first = Ints({0});
  cases.Answer(General(kMean), "rank_5", {Counting(Deep()), first, 0}, {F32(shape, {2, 3})});
  const std::pair<OperationType, Numbers> answers[] = {
      {kReduceMax, {3, 4}}, {kReduceMin, {1, -2}}, {kReduceProd, {3, -8}}, {kReduceSum, {4, 2}}};
  for (const auto& [type, numbers] : answers) {
    cases.Answer(General(type), "int32", {I32(Deep(), {1, -2, 3, 4}), first, false},
                 {I32(shape, numbers)});
  }
  cases.Answer(General(kReduceAll), "rank_5", {B8(Deep(), {1, 0, 1, 1}), first, false},
               {B8(shape, {1, 0})});
  cases.Answer(General(kReduceAny), "rank_5", {B8(Deep(), {1, 0, 0, 0}), first, false},
               {B8(shape, {1, 0})});
}

}  // namespace

void AddWideCases(CaseList& cases) {
  AddArithmetic(cases);
  AddMoves(cases);
  AddReductions(cases);
}

}  // namespace nnhal::vts
