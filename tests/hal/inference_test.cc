// What Resolve infers beyond what a conformance case can show: open sizes, and undeclared ranks.
#include <string>
#include <vector>

#include "hal/model/elements.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/resolver.h"
#include "hal/operations/table.h"
#include "tests/support/status_matchers.h"

namespace nnhal {
namespace {

using enum OperationType;
using built_in::General;

struct Input {
  OperandInfo info;
  std::vector<double> values;  // Of a parameter.
};

Input F(Dimensions shape) { return {Float32Tensor({}).WithExactShape(std::move(shape))}; }
Input Int(double value) { return {{OperandType::kInt32}, {value}}; }
Input Real(double value) { return {{OperandType::kFloat32}, {value}}; }
Input False() { return {{OperandType::kBool}, {0}}; }
Input List(const std::vector<double>& values) {
  return {Int32Tensor({std::ssize(values)}), values};
}

class InferenceTest : public testing::Test {
 protected:
  // The shape of the operation's one output, whose rank is not declared.
  absl::StatusOr<std::string> Infer(OperationType type, const std::vector<Input>& inputs) {
    std::vector<std::vector<std::byte>> values;
    ArgumentList given;
    for (const Input& input : inputs) {
      std::vector<std::byte>& bytes = values.emplace_back(4 * input.values.size());
      for (int64_t i = 0; i < std::ssize(input.values); ++i) {
        StoreElement(ElementTypeOf(input.info.type), bytes.data(), i, input.values[i]);
      }
      given.push_back({.info = &input.info, .value = bytes.data()});
    }
    const OperandInfo output = Float32Tensor({});
    NNHAL_ASSIGN_OR_RETURN(const Arguments matched,
                           Arguments::Match(*FindOperation(type), given, {{.info = &output}}));
    NNHAL_ASSIGN_OR_RETURN(const Resolution resolution, Resolve(matched, options_));
    return sizes_.Text(resolution.output_shapes[0]);
  }

  std::string Shape(OperationType type, const std::vector<Input>& inputs) {
    const absl::StatusOr<std::string> shape = Infer(type, inputs);
    return shape.ok() ? *shape : Text(shape.status());
  }

  SizeTable sizes_;
  const int64_t n_ = sizes_.Named("n");
  const int64_t m_ = sizes_.Named("m");
  ResolveOptions options_ = {.sizes = &sizes_};
};

TEST_F(InferenceTest, AResultWithNoAxesHasOneElementUnlessRankZeroIsInPlay) {
  const std::vector<Input> sum = {F({3}), List({0}), False()};
  EXPECT_EQ(Shape(General(kReduceSum), sum), "[1]");
  EXPECT_EQ(Shape(General(kAdd), {F({}), F({}), Int(0)}), "[]");
  options_.keeps_rank_zero = true;
  EXPECT_EQ(Shape(General(kReduceSum), sum), "[]");
  EXPECT_EQ(Shape(kReduceSum, sum), "[1]");
}

TEST_F(InferenceTest, CarriesOpenSizesThrough) {
  EXPECT_EQ(Shape(kAdd, {F({n_, 1, 8}), F({m_, 8}), Int(0)}), "[n, m, 8]");
  EXPECT_EQ(Shape(kReshape, {F({n_, 64}), List({-1, 2, 8})}), "[4*n, 2, 8]");
  EXPECT_EQ(Shape(kTranspose, {F({n_, 2, m_}), List({2, 0, 1})}), "[m, n, 2]");
  EXPECT_EQ(Shape(kConcatenation, {F({n_, 2}), F({1, 2}), F({n_, 2}), Int(0)}), "[2*n + 1, 2]");
  EXPECT_EQ(Shape(kSlice, {F({n_, 4}), List({1, 0}), List({-1, 2})}), "[n - 1, 2]");
  EXPECT_EQ(Shape(kTile, {F({n_, 4}), List({3, 2})}), "[3*n, 8]");
  EXPECT_EQ(Shape(kMean, {F({n_, m_}), List({1}), Int(1)}), "[n, 1]");
  EXPECT_EQ(Shape(kFullyConnected, {F({n_, 3, 8}), F({5, 8}), F({5}), Int(0)}), "[3*n, 5]");
  EXPECT_EQ(Shape(General(kBatchMatmul), {F({n_, 2, m_}), F({m_, 7}), False(), False()}),
            "[n, 2, 7]");
  EXPECT_EQ(Shape(built_in::kAttention,
                  {F({2, n_, 8}), F({2, m_, 8}), F({2, m_, 4}), F({n_, m_}), Real(1)}),
            "[2, n, 4]");
}

TEST_F(InferenceTest, SlidesAWindowOverOpenSizes) {
  const auto convolve = [&](int scheme, int stride) {
    return Shape(kConv2d, {F({1, n_, 9, 2}), F({4, 3, 3, 2}), F({4}), Int(scheme), Int(stride),
                           Int(stride), Int(0)});
  };
  EXPECT_EQ(convolve(1, 1), "[1, n, 9, 4]");
  EXPECT_EQ(convolve(2, 1), "[1, n - 2, 7, 4]");
  EXPECT_EQ(convolve(1, 2), "[1, ((n - 1) / 2) + 1, 5, 4]");
}

TEST_F(InferenceTest, StillChecksTheKnownSizes) {
  EXPECT_TRUE(
      IsRefused(Infer(kAdd, {F({n_, 2}), F({3}), Int(0)}), "[n, 2] and [3] do not broadcast"));
  EXPECT_TRUE(
      IsRefused(Infer(kTile, {F({n_, 1 << 20}), List({1, 1 << 30})}), "a dimension outside"));
  EXPECT_TRUE(
      IsRefused(Infer(kTile, {F({n_, 2, 2}), List({1, 1 << 20, 1 << 20})}), "above the limit"));
}

TEST_F(InferenceTest, SaysWhereItNeedsKnownSizes) {
  constexpr auto kUnsupported = absl::StatusCode::kUnimplemented;
  EXPECT_TRUE(Fails(Infer(kFullyConnected, {F({2, 3}), F({n_, 3}), F({n_}), Int(0)}), kUnsupported,
                    "its weights must be known"));
  EXPECT_TRUE(
      Fails(Infer(built_in::kRotary, {F({n_}), F({1}), F({1})}), kUnsupported, "its last axis"));
  options_.sizes = nullptr;
  EXPECT_TRUE(Fails(Infer(kAbs, {F({n_})}), kUnsupported, "its sizes must be known"));
}

}  // namespace
}  // namespace nnhal
