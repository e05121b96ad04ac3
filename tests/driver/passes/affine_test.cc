#include <gtest/gtest.h>

#include <string>

#include "tests/driver/passes/fixture.h"

namespace nnhal::driver {
namespace {

// `rest`, after a convolution whose result is `a`.
std::string AfterLayer(const std::string& rest, const std::string& options = "") {
  return R"(
    x: f32[1, 3, 3, 3] = input
    w: f32[3, 1, 1, 3] = constant
    b: f32[3] = constant
    row: f32[3] = constant
    column: f32[3, 1] = constant
    a: f32[1, 3, 3, 3] = convolution x, w, b )" +
         options + "\n" + rest;
}

TEST(FoldIntoConvolutionsTest, ABatchNormalizationLeavesOnlyItsActivation) {
  ExpectRewrite(FoldIntoConvolutions, AfterLayer(R"(
    scaled = mul row, a
    halved = div scaled, 2
    shifted = sub halved, 0.25
    y = add shifted, row activation=relu
    output y)"),
                AfterLayer("output a", "activation=relu"));
}

TEST(FoldIntoConvolutionsTest, LeavesWhatWeightsCannotSay) {
  for (const char* rest : {"y = mul a, column\n output y", "y = sub row, a\n output y",
                           "y = div a, 0\n output y", "y = add a, row\n output y, a"}) {
    ExpectUnchanged(FoldIntoConvolutions, AfterLayer(rest));
  }
  for (const char* options : {"activation=relu", "nchw=true"}) {
    ExpectUnchanged(FoldIntoConvolutions, AfterLayer("y = add a, row\n output y", options));
  }
}

TEST(FoldIntoConvolutionsTest, CopiesNoWeightsThatAreShared) {
  ExpectUnchanged(FoldIntoConvolutions, AfterLayer(R"(
    scaled = mul a, row
    y: f32[1, 3, 3, 3] = convolution scaled, w, b
    output y)"));
}

}  // namespace
}  // namespace nnhal::driver
