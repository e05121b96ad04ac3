#include "tests/vts/harness/compare.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "hal/model/elements.h"

namespace nnhal::vts {
namespace {

using enum OperandType;

struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

Tolerance ToleranceFor(const TestCase& test, OperandType type) {
  if (IsQuantized(type)) return {1, 0};
  if (test.Uses(kTensorBfloat16)) return {5 * 0x1p-7, 5 * 0x1p-7};
  if (type == kTensorFloat64) return {1e-12, 5 * 0x1p-52};
  if (test.relaxed || test.Uses(kTensorFloat16) || test.Uses(kFloat16)) {
    return {5 * 0x1p-10, 5 * 0x1p-10};
  }
  return {1e-5, 5 * 0x1p-23};
}

bool IsClose(double actual, double expected, Tolerance tolerance, double factor) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <=
         factor * (tolerance.absolute + tolerance.relative * std::abs(expected));
}

absl::Status CompareIntegers(const TestOperand& expected, const std::byte* actual) {
  const ElementType element = ElementTypeOf(expected.type);
  const auto text = [&](int64_t bits) {
    return element == ElementType::kUint64 ? Text(static_cast<uint64_t>(bits)) : Text(bits);
  };
  for (int64_t i = 0; i < expected.element_count(); ++i) {
    const int64_t wanted = LoadInteger(element, expected.data.data(), i);
    const int64_t found = LoadInteger(element, actual, i);
    if (found != wanted) {
      return GeneralFailure("element ", i, " is ", text(found), ", expected ", text(wanted));
    }
  }
  return absl::OkStatus();
}

absl::Status CompareDistribution(const TestCase& test, const TestOperand& output,
                                 const std::byte* actual) {
  const TestOperand& input = test.main.operands[test.main.inputs[0]];
  const std::vector<double> all_logits = input.values();
  const int64_t classes = input.dimensions.back();
  const int64_t samples = output.dimensions.back();
  for (int64_t batch = 0; batch < output.dimensions.front(); ++batch) {
    const auto logits = std::span(all_logits).subspan(batch * classes, classes);
    const double largest = std::ranges::max(logits);
    double total = 0;
    for (const double logit : logits) total += std::exp(logit - largest);
    std::vector<double> frequencies(classes);
    for (int64_t i = 0; i < samples; ++i) {
      const auto label = LoadAs<int32_t>(actual, batch * samples + i);
      if (label < 0 || label >= classes) return GeneralFailure("there is no class ", label);
      frequencies[label] += 1.0 / static_cast<double>(samples);
    }
    for (int64_t label = 0; label < classes; ++label) {
      const double expected = std::exp(logits[label] - largest) / total;
      if (std::abs(frequencies[label] - expected) > *test.multinomial_tolerance) {
        return GeneralFailure("class ", label, " has frequency ", frequencies[label], ", expected ",
                              expected);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CompareOutput(const TestCase& test, const TestOperand& expected,
                           std::span<const std::byte> actual) {
  if (test.multinomial_tolerance) return CompareDistribution(test, expected, actual.data());
  if (expected.ignored) return absl::OkStatus();
  if (std::ssize(expected.data) != expected.byte_size()) {
    return GeneralFailure("the case is wrong: it gives ", expected.values().size(),
                          " values for the shape ", ShapeText(expected.dimensions));
  }
  if (std::equal(expected.data.begin(), expected.data.end(), actual.begin())) {
    return absl::OkStatus();
  }
  const ElementType element = ElementTypeOf(expected.type);
  if (!IsFloat(element) && !IsQuantized(expected.type))
    return CompareIntegers(expected, actual.data());
  const Tolerance tolerance = ToleranceFor(test, expected.type);
  const int64_t count = expected.element_count();
  for (int64_t i = 0; i < count; ++i) {
    const double wanted = LoadElement(element, expected.data.data(), i);
    const double found = LoadElement(element, actual.data(), i);
    if (!IsClose(found, wanted, tolerance, test.tolerance_factor)) {
      return GeneralFailure(std::setprecision(10), "element ", i, " is ", found, ", expected ",
                            wanted);
    }
  }
  return absl::OkStatus();
}

}  // namespace nnhal::vts
