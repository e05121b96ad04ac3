#include "tests/vts/cases/general.h"

namespace nnhal::vts {
namespace {

void AddBitwise(CaseList& cases) {
  const Value a = I32({2, 1}, {12, -1});
  const Value b = I32({2}, {10, 0});
  cases.Answer(built_in::kBitwiseAnd, "broadcast", {a, b}, {I32({2, 2}, {8, 0, 10, 0})});
  cases.Answer(built_in::kBitwiseOr, "broadcast", {a, b}, {I32({2, 2}, {14, 12, -1, -1})});
  cases.Answer(built_in::kBitwiseXor, "broadcast", {a, b}, {I32({2, 2}, {6, 12, -11, -1})});
  cases.Answer(built_in::kBitwiseXor, "uint64", {U64({1}, {kBeyondInt64}), U64({1}, {UINT64_MAX})},
               {U64({1}, {INT64_MAX - 1})});
}

void AddShifts(CaseList& cases) {
  const auto int8 = [](const Numbers& x) { return Plain(kTensorInt8, {std::ssize(x)}, x); };
  const auto uint8 = [](const Numbers& x) { return Plain(kTensorUint8, {std::ssize(x)}, x); };
  const Value counts = int8({0, 1, 7, 8, 127, -1});
  cases.Answer(built_in::kShiftLeft, "int8", {int8({-65}), counts},
               {int8({-65, 126, -128, 0, 0, 0})});
  cases.Answer(built_in::kShiftRight, "int8", {int8({-65}), counts},
               {int8({-65, -33, -1, -1, -1, -1})});
  cases.Answer(built_in::kShiftRight, "uint8", {uint8({191}), uint8({1, 7, 8})},
               {uint8({95, 1, 0})});
  const Value wide_counts = U64({3}, {63, 64, UINT64_MAX});
  cases.Answer(built_in::kShiftLeft, "uint64", {U64({1}, {UINT64_MAX}), wide_counts},
               {U64({3}, {kBeyondInt64 - 1, 0, 0})});
  cases.Answer(built_in::kShiftRight, "uint64", {U64({1}, {UINT64_MAX}), wide_counts},
               {U64({3}, {1, 0, 0})});
}

void AddBitcasts(CaseList& cases) {
  const Value floats = F32({2}, {1, -2});
  const Value bytes = Plain(kTensorUint8, {2, 4}, {0, 0, 0x80, 0x3F, 0, 0, 0, 0xC0});
  cases.Answer(built_in::kBitcast, "same_width", {floats}, {I32({2}, {0x3F800000, -0x40000000})});
  cases.Answer(built_in::kBitcast, "narrower", {floats}, {bytes});
  cases.Answer(built_in::kBitcast, "wider", {bytes}, {floats});
  cases.Answer(built_in::kBitcast, "rank_0", {I32({2}, {0, 1})}, {I64({}, {kBeyondInt32}).Exact()});
  cases.Refusal(built_in::kBitcast, "last_axis", {I32({3}, {0})}, {I64({1})},
                "must have a last axis of size 2, got shape [3]");
}

}  // namespace

void AddBitCases(CaseList& cases) {
  AddBitwise(cases);
  AddShifts(cases);
  AddBitcasts(cases);
}

}  // namespace nnhal::vts
