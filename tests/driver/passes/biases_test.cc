#include <gtest/gtest.h>

#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "tests/driver/passes/fixture.h"

namespace nnhal::driver {
namespace {

constexpr char kLayer[] = R"(
    x: f32[6, 8] = input
    w: f32[8, 4] = constant
    b: f32[4] = constant
    p = matmul x, w
    r: f32[2, 3, 4] = reshape p
    y = add b, r
    output y)";

TEST(FuseBiasesTest, SeesThroughAReshape) {
  ExpectRewrite(FuseBiases, kLayer, R"(
    x: f32[6, 8] = input
    w: f32[8, 4] = constant
    b: f32[4] = constant
    p = matmul x, w, b
    y: f32[2, 3, 4] = reshape p
    output y)");
}

TEST(FuseBiasesTest, KeepsWhatIsNoBiasOfALayer) {
  const std::vector<std::pair<const char*, const char*>> kChanges[] = {
      {{"f32[4] = constant", "f32[4] = input"}},
      {{"f32[4] = constant", "f32[3, 4] = constant"}},
      {{"f32[4] = constant", "f32[4, 1] = constant"}, {"[2, 3, 4]", "[4, 6]"}},
      {{"[2, 3, 4]", "[24, 1]"}},
      {{"f32[8, 4] = constant", "f32[8, 4] = input"}},
      {{"matmul x, w", "matmul x, w, b"}},
      {{"output y", "output y, p"}},
      {{"output y", "output y, r"}},
  };
  for (const auto& changes : kChanges) {
    SCOPED_TRACE(changes.front().second);
    ExpectUnchanged(FuseBiases, absl::StrReplaceAll(kLayer, changes));
  }
}

}  // namespace
}  // namespace nnhal::driver
