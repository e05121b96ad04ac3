#include <cmath>
#include <complex>
#include <numbers>

#include "tests/vts/cases/general.h"

namespace nnhal::vts {
namespace {

constexpr bool kForward = false;
constexpr bool kInverse = true;
constexpr bool kWhole = false;
constexpr bool kOneSided = true;

// The sums of the definition, on a complex signal without a pattern.
void AddByDefinition(CaseList& cases, int length) {
  const auto sample = [&](int j) {
    return std::complex(std::sin(j * j + 1), std::cos(3 * j)) / static_cast<double>(length);
  };
  Numbers signal;
  Numbers spectrum;
  for (int k = 0; k < length; ++k) {
    std::complex<double> sum;
    for (int j = 0; j < length; ++j) {
      sum += sample(j) * std::polar(1.0, -2 * std::numbers::pi * (j * k % length) / length);
    }
    signal.insert(signal.end(), {sample(k).real(), sample(k).imag()});
    spectrum.insert(spectrum.end(), {sum.real(), sum.imag()});
  }
  const Value time = F64({length, 2}, signal);
  const Value frequency = F64({length, 2}, spectrum);
  cases.Answer(built_in::kDft, Text("length_", length), {time, 0, length, kForward, kWhole},
               {frequency});
  cases.Answer(built_in::kDft, Text("inverse_", length), {frequency, -2, length, kInverse, kWhole},
               {time});
}

}  // namespace

void AddFourierCases(CaseList& cases) {
  for (const int length : {1, 2, 3, 16, 17, 60}) AddByDefinition(cases, length);
  const Value real = F64({4, 1}, {1, 2, 3, 4});
  const Value half = F64({3, 2}, {10, 0, -2, 2, -2, 0});
  AnswerInEachFloatType(cases, built_in::kDft, "one_sided", {real, 0, 4, kForward, kOneSided},
                        {half});
  cases.Answer(built_in::kDft, "one_sided_inverse", {half, 0, 4, kInverse, kOneSided}, {real});
  cases.Answer(built_in::kDft, "odd_one_sided_inverse",
               {F64({2, 2}, {6, 0, -1.5, std::sqrt(0.75)}), 0, 3, kInverse, kOneSided},
               {F64({3, 1}, {1, 2, 3})});
  const double root = std::sqrt(0.75);
  cases.Answer(built_in::kDft, "real_of_even_length",
               {F64({6, 1}, {1, 2, 0, 0, 0, 0}), 0, 6, kForward, kWhole},
               {F64({6, 2}, {3, 0, 2, -2 * root, 0, -2 * root, -1, 0, 0, 2 * root, 2, 2 * root})});
  cases.Answer(built_in::kDft, "real_of_odd_length",
               {F64({3, 1}, {1, 2, 3}), 0, 3, kForward, kOneSided},
               {F64({2, 2}, {6, 0, -1.5, root})});
  const Value columns = F32({1, 3, 2, 1}, {1, 0, 2, 1, 3, 0});
  cases.Answer(built_in::kDft, "cut", {columns, 1, 2, kForward, kWhole},
               {F32({1, 2, 2, 2}, {3, 0, 1, 0, -1, 0, -1, 0})});
  cases.Answer(built_in::kDft, "padded", {columns, 1, 4, kForward, kOneSided},
               {F32({1, 3, 2, 2}, {6, 0, 1, 0, -2, -2, 0, -1, 2, 0, -1, 0})});
  cases.Answer(built_in::kDft, "empty", {Empty({0, 1}), 0, 2, kForward, kWhole},
               {F32({2, 2}, {0})});
  const Value result = F32({1, 3, 2, 2});
  cases.Refusal(built_in::kDft, "last_axis", {columns, -1, 3, kForward, kWhole}, {result},
                "axis cannot be the last");
  cases.Refusal(built_in::kDft, "no_length", {columns, 1, 0, kForward, kWhole}, {result},
                "length must be at least 1, got 0");
  cases.Refusal(built_in::kDft, "three_parts", {F32({2, 3}, {0}), 0, 2, kForward, kWhole},
                {F32({2, 2})}, "a last axis of size 1 or 2, got 3");
}

}  // namespace nnhal::vts
