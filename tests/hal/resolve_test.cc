// Refusals by the table of operations, mostly of shapes too empty or large for a conformance case.
#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "hal/limits.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/resolver.h"
#include "hal/operations/table.h"
#include "tests/support/status_matchers.h"

namespace nnhal {
namespace {

using enum OperationType;
using ::testing::HasSubstr;

// Every element of a parameter is 1, and so is each padding scheme, stride and activation.
const std::vector<int32_t> kOnes(4, 1);
const std::vector<float> kRealOnes(4, 1);
constexpr bool kNhwc = false;

const OperandInfo kInt = {.type = OperandType::kInt32};
const OperandInfo kReal = {.type = OperandType::kFloat32};
const OperandInfo kLayout = {.type = OperandType::kBool};

OperandInfo F(Dimensions shape = {}) { return Float32Tensor(std::move(shape)); }
OperandInfo I(Dimensions shape = {}) { return Int32Tensor(std::move(shape)); }

const std::byte* ValueFor(const OperandInfo& info) {
  if (info.type == OperandType::kBool) return reinterpret_cast<const std::byte*>(&kNhwc);
  return info.type == OperandType::kInt32 || info.type == OperandType::kTensorInt32
             ? reinterpret_cast<const std::byte*>(kOnes.data())
             : reinterpret_cast<const std::byte*>(kRealOnes.data());
}

std::string Refusal(OperationType type, const std::vector<OperandInfo>& inputs,
                    const std::vector<OperandInfo>& outputs = {F()}) {
  ArgumentList given;
  ArgumentList wanted;
  for (const OperandInfo& info : inputs) given.push_back({.info = &info, .value = ValueFor(info)});
  for (const OperandInfo& info : outputs) wanted.push_back({.info = &info});
  const absl::StatusOr<Arguments> matched = Arguments::Match(*FindOperation(type), given, wanted);
  const absl::Status status = matched.ok() ? Resolve(*matched).status() : matched.status();
  EXPECT_TRUE(absl::IsInvalidArgument(status)) << status;
  return std::string(status.message());
}

TEST(ResolveTest, RefusesEmptyWeights) {
  EXPECT_THAT(Refusal(kConv2d, {F({1, 2, 2, 1}), F({0, 1, 1, 1}), F({0}), kInt, kInt, kInt, kInt}),
              HasSubstr("filter is empty: [0, 1, 1, 1]"));
  EXPECT_THAT(Refusal(built_in::kConv3d,
                      {F({1, 1, 1, 1, 1}), F({1, 1, 1, 1, 0}), F({0}), kInt, I({3}), I({3}), kInt}),
              HasSubstr("does not suit an input of 1 channel"));
  EXPECT_THAT(Refusal(kFullyConnected, {F({1, 2}), F({0, 2}), F({0}), kInt}),
              HasSubstr("weights are empty"));
  EXPECT_THAT(Refusal(kLshProjection, {F({0, 2}), F({1}), F({1}), kInt}, {I()}),
              HasSubstr("hash is empty"));
  EXPECT_THAT(Refusal(kRnn, {F({1, 2}), F({0, 2}), F({0, 0}), F({0}), F({1, 0}), kInt}, {F(), F()}),
              HasSubstr("a cell needs units"));
  EXPECT_THAT(
      Refusal(kSvdf, {F({1, 2}), F({1, 2}), F({1, 0}), F({1}), F({1, 0}), kInt, kInt}, {F(), F()}),
      HasSubstr("time_weights must have a column"));
}

TEST(ResolveTest, RefusesPicturesWithNoPixels) {
  const OperandInfo empty = F({1, 0, 2, 1});
  EXPECT_THAT(Refusal(kMaxPool2d, {empty, kInt, kInt, kInt, kInt, kInt, kInt}),
              HasSubstr("the input's height must be above 0"));
  EXPECT_THAT(Refusal(kResizeBilinear, {empty, kInt, kInt}), HasSubstr("no pixels"));
  EXPECT_THAT(Refusal(kRoiPooling, {empty, F({1, 4}), I({1}), kInt, kInt, kReal, kReal, kLayout}),
              HasSubstr("no pixels"));
  EXPECT_THAT(Refusal(kTransposeConv2d,
                      {empty, F({1, 1, 1, 1}), F({1}), I({4}), kInt, kInt, kInt, kInt, kLayout}),
              HasSubstr("no pixels"));
}

std::string RefusalOfBoxes(int64_t regions, int64_t classes) {
  return Refusal(kBoxWithNmsLimit,
                 {F({regions, classes}), F({regions, 4 * classes}), I({regions}), kReal, kInt, kInt,
                  kReal, kReal, kReal},
                 {F(), F(), I(), I()});
}

TEST(ResolveTest, RefusesScoresWithNoClasses) {
  EXPECT_THAT(RefusalOfBoxes(1, 0), HasSubstr("scores has no classes"));
  EXPECT_THAT(Refusal(kRandomMultinomial, {F({1, 0}), kInt, I({2})}, {I()}),
              HasSubstr("logits has no classes"));
}

TEST(ResolveTest, RefusesTheWrongQuantization) {
  const OperandInfo image = Int8Tensor({1, 1, 1, 2}, 1, 0);
  const OperandInfo filter = {.type = OperandType::kTensorQuant8SymmPerChannel,
                              .dimensions = {2, 1, 1, 2},
                              .extra_params = ChannelQuantization{{1, 1}, 3}};
  EXPECT_THAT(Refusal(kConv2d, {image, filter, I({2}), kInt, kInt, kInt, kInt}, {image}),
              HasSubstr("must be quantized along axis 0, got 3"));
  const OperandInfo hits = {.type = OperandType::kTensorQuant8Asymm, .scale = 2};
  EXPECT_THAT(Refusal(kHashtableLookup, {I({1}), I({1}), F({1, 1})}, {F(), hits}),
              HasSubstr("hits must have scale 1"));
}

TEST(ResolveTest, RefusesAWindowThatDilationMakesTooLarge) {
  const OperandInfo tall = F({1, 4, 1, 1});
  const OperandInfo bias = F({1});
  const OperandInfo output = F();
  ArgumentList given = {{.info = &tall}, {.info = &tall}, {.info = &bias}};
  for (const OperandInfo* info : {&kInt, &kInt, &kInt, &kInt, &kLayout, &kInt}) {
    given.push_back({.info = info, .value = ValueFor(*info)});
  }
  const int32_t dilation = INT32_MAX;
  given.push_back({.info = &kInt, .value = reinterpret_cast<const std::byte*>(&dilation)});
  ASSERT_OK_AND_ASSIGN(const Arguments matched,
                       Arguments::Match(*FindOperation(kConv2d), given, {{.info = &output}}));
  EXPECT_TRUE(IsRefused(Resolve(matched), "dilated height is too large: 6442450942"));
}

TEST(ResolveTest, CannotTellTheOutputsOfALoopFromItsInputs) {
  const OperandInfo subgraph = {.type = OperandType::kSubgraph};
  const OperandInfo value = F({1});
  const ArgumentList inputs = {{.info = &subgraph}, {.info = &subgraph}, {.info = &value}};
  EXPECT_TRUE(IsRefused(Arguments::OutputTypesFor(*FindOperation(kWhile), inputs),
                        "the types of its outputs must be given"));
}

TEST(ResolveTest, TakesNoDimensionsAsRankZeroEvenIfTheyAreNotMarkedExact) {
  EXPECT_THAT(Refusal(built_in::kRotary, {F(), F({1}), F({1})}),
              HasSubstr("input must have at least rank 1, got shape []"));
}

TEST(ResolveTest, RefusesSizesPastTheirLimits) {
  EXPECT_THAT(RefusalOfBoxes(kMaxCandidateBoxes + 1, 1), HasSubstr("above the limit of 4194304"));
  const int64_t boxes = kMaxSuppressedBoxes + 1;
  EXPECT_THAT(Refusal(built_in::kNonMaxSuppression,
                      {F({boxes, 4}), F({boxes}), I({1}), F({1}), F({1}), F({1})}, {I(), F(), I()}),
              HasSubstr("above the limit of 1048576"));
  const int64_t row = kMaxRecurrentRow + 1;
  EXPECT_THAT(
      Refusal(kRnn, {F({1, row}), F({1, row}), F({1, 1}), F({1}), F({1, 1}), kInt}, {F(), F()}),
      HasSubstr("above the limit of 4194304"));
  EXPECT_THAT(
      Refusal(kLshProjection, {F({1, 1}), F({2, kMaxHashedRowBytes / 4 + 1}), F({2}), kInt}, {I()}),
      HasSubstr("a row of 4.01 MiB is above the limit of 4 MiB"));
}

}  // namespace
}  // namespace nnhal
