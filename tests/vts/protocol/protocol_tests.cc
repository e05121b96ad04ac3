#include "tests/vts/protocol/protocol_tests.h"

#include <algorithm>
#include <utility>

namespace nnhal::vts {

absl::Status Expect(const absl::Status& answer, std::initializer_list<ErrorStatus> allowed,
                    std::string_view what) {
  if (std::ranges::count(allowed, ErrorStatusOf(answer)) > 0) return absl::OkStatus();
  return GeneralFailure(what, " must give ", MakeStatus(*allowed.begin(), "").code(), ", got ",
                        answer);
}

absl::Status ExpectValues(const Memory& pool, const Numbers& expected, OperandType type) {
  const Numbers actual = ValuesIn(pool, type);
  const auto [is, wanted] = std::ranges::mismatch(actual, expected);
  if (is == actual.end() || wanted == expected.end()) {
    return actual.size() == expected.size() ? absl::OkStatus()
                                            : GeneralFailure("the size is wrong");
  }
  return GeneralFailure("element ", is - actual.begin(), " is ", *is, ", expected ", *wanted);
}

OperandInfo TensorOf(OperandType type, Dimensions shape) {
  return {type, std::move(shape), IsQuantized(type) ? 1.0F : 0.0F};
}

}  // namespace nnhal::vts
