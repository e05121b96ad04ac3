#include "client/model_file.h"

#include <gtest/gtest.h>

#include <fstream>
#include <string>

#include "tests/support/status_matchers.h"

namespace nnhal {
namespace {

std::string WriteNegation(const std::string& name, const std::string& fields) {
  const std::string path = testing::TempDir() + name;
  std::ofstream(path) << fields << R"(main {
      operands { type: TENSOR_FLOAT32 dimensions: 2 lifetime: SUBGRAPH_INPUT }
      operands { type: TENSOR_FLOAT32 dimensions: 2 lifetime: SUBGRAPH_OUTPUT }
      operations { type: NEG inputs: 0 outputs: 1 }
      inputs: 0 outputs: 1
    })";
  return path;
}

TEST(LoadModelTest, ReducedPrecisionRelaxesAnyFileAndExactLeavesItsFlagAlone) {
  const struct {
    std::string path;
    bool is_relaxed;
  } cases[] = {
      {SAMPLE_MODEL, false},
      {WriteNegation("nnhal_strict.txtpb", ""), false},
      {WriteNegation("nnhal_relaxed.txtpb", "relax_float32_to_float16: true "), true},
  };
  for (const auto& [path, is_relaxed] : cases) {
    SCOPED_TRACE(path);
    ASSERT_OK_AND_ASSIGN(const LoadedModel exact, LoadModel(path));
    EXPECT_EQ(exact.model->relax_float32_to_float16, is_relaxed);
    ASSERT_OK_AND_ASSIGN(const LoadedModel reduced,
                         LoadModel(path, {.precision = Precision::kReduced}));
    EXPECT_TRUE(reduced.model->relax_float32_to_float16);
  }
}

}  // namespace
}  // namespace nnhal
