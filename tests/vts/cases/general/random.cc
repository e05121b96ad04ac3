#include <cmath>
#include <numbers>

#include "tests/vts/cases/general.h"

namespace nnhal::vts {

// The words are the known answers that come with the generators.
void AddRandomCases(CaseList& cases) {
  constexpr int kPhilox = 0;
  constexpr int kThreefry = 1;
  const Value zeros = U64({3}, {0, 0, 0});
  const Value ones = U64({3}, {UINT64_MAX, UINT64_MAX, UINT64_MAX});
  cases.Answer(built_in::kRandomBits, "philox", {Ints({2, 2}), ones, kPhilox},
               {Plain(kTensorUint32, {2, 2}, {0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD})});
  cases.Answer(built_in::kRandomBits, "philox_64", {Longs({2}), zeros, kPhilox},
               {U64({2}, {0xE169C58D'6627E8D5, 0x9B00DBD8'BC57AC4C})});
  cases.Answer(built_in::kRandomBits, "threefry", {Ints({2}), zeros, kThreefry},
               {Plain(kTensorUint32, {2}, {0x6B200159, 0x99BA4EFE})});
  cases.Answer(built_in::kRandomBits, "rank_0", {Longs({}), ones, kThreefry},
               {U64({}, {0xBB002BE7'1CB996FC}).Exact()});

  const double u = 0x27E8D5p-23;
  const double v = 0x69C58Dp-23;
  cases.Answer(built_in::kRandomUniform, "float32", {Ints({2}), zeros, kPhilox},
               {F32({2}, {u, v})});
  cases.Answer(built_in::kRandomUniform, "float16", {Ints({2}), zeros, kPhilox},
               {F16({2}, {0x0D5p-10, 0x18Dp-10})});
  cases.Answer(built_in::kRandomUniform, "float64", {Ints({1}), zeros, kPhilox},
               {F64({1}, {0x9C58D6627E8D5p-52})});
  const double radius = std::sqrt(-2 * std::log(u));
  const double angle = 2 * std::numbers::pi * v;
  cases
      .Answer(built_in::kRandomNormal, "pair", {Ints({2}), zeros, kPhilox},
              {F32({2}, {radius * std::sin(angle), radius * std::cos(angle)})})
      .AlsoFloat16();

  cases.Refusal(built_in::kRandomUniform, "short_state", {Ints({2}), U64({2}, {0, 0}), kPhilox},
                {F32({2})}, "state must have shape [3], got [2]");
  cases.Refusal(built_in::kRandomNormal, "generator", {Ints({2}), zeros, 2}, {F32({2})},
                "generator must be 0 to 1, got 2");
}

}  // namespace nnhal::vts
