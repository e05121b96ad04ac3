#include "client/model_builder.h"

#include <gmock/gmock.h>

#include <string>

#include "hal/model/elements.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/resolver.h"
#include "tests/client/run_in_process.h"

namespace nnhal {
namespace {

using enum OperationType;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<Values> BuildAndRun(const ModelBuilder& builder, const std::vector<Values>& inputs) {
  const absl::StatusOr<ValidatedModel> model = builder.Build();
  const auto outputs = model.ok() ? RunInProcess(*model, inputs) : model.status();
  EXPECT_TRUE(outputs.ok()) << outputs.status();
  return outputs.value_or(std::vector<Values>());
}

TEST(ModelBuilderTest, BuildsASmallModel) {
  ModelBuilder builder;
  const OperandId x = builder.Input(Float32Tensor({1, 2}));
  const OperandId weights = builder.Constant<float>(Float32Tensor({3, 2}), {1, 2, 3, 4, -5, 0});
  const OperandId bias = builder.Constant<float>(Float32Tensor({3}), {0, -1, 1});
  const OperandId y = builder.Apply(kFullyConnected, {x, weights, bias, Activation::kRelu});
  builder.Output(y);
  EXPECT_EQ(builder.Info(y), Float32Tensor({1, 3}));
  EXPECT_THAT(BuildAndRun(builder, {{1, 10}}), ElementsAre(Values{21, 42, 0}));
}

TEST(ModelBuilderTest, KeepsQuantizationUnlessTold) {
  ModelBuilder builder;
  const OperandId x = builder.Input(Int8Tensor({2}, 0.5, 3));
  EXPECT_EQ(builder.Info(builder.Apply(kRelu, {x})), Int8Tensor({2}, 0.5, 3));
  EXPECT_EQ(builder.Info(builder.Apply(kAdd, {x, x, Activation::kNone}, Int8Tensor({}, 2, -1))),
            Int8Tensor({2}, 2, -1));
  for (const OperationType type : {kDequantize, built_in::General(kDequantize)}) {
    EXPECT_EQ(builder.Info(builder.Apply(type, {x})), Float32Tensor({2}));
  }
}

TEST(ModelBuilderTest, LeavesShapesThatInputsDoNotDecide) {
  ModelBuilder builder;
  const OperandId any_batch = builder.Input(Float32Tensor({0, 2}));
  const OperandId x = builder.Input(Float32Tensor({4}));
  const OperandId shape = builder.Input(Int32Tensor({2}));
  EXPECT_EQ(builder.Info(builder.Apply(kRelu, {any_batch})), Float32Tensor({}));
  EXPECT_EQ(builder.Info(builder.Apply(kReshape, {x, shape})), Float32Tensor({}));
  EXPECT_EQ(builder.Info(builder.Apply(kReshape, {x, builder.Ints({2, -1})})),
            Float32Tensor({2, 2}));
}

TEST(ModelBuilderTest, ConstantsMayHaveRankZeroOrBeEmpty) {
  using built_in::General;
  ModelBuilder builder;
  const OperandId x = builder.Input(Int64Tensor({1, 1}));
  const OperandId no_axes = builder.Ints({});
  const OperandId factor = builder.Constant<int64_t>(Int64Tensor({}), {1000003});
  EXPECT_TRUE(builder.IsConstant(no_axes));
  EXPECT_FALSE(builder.IsConstant(x));
  const OperandId product = builder.Apply(General(kMul), {x, factor, Activation::kNone});
  builder.KeepRankZero();
  const OperandId number = builder.Apply(General(kReshape), {product, no_axes});
  EXPECT_EQ(builder.Info(number), Int64Tensor({}).WithExactShape({}));
  builder.Output(number);
  const OperandId nothing = builder.Constant<int64_t>(Int64Tensor({0, 1}), {});
  builder.Output(builder.Apply(General(kConcatenation), {nothing, x, 0}));
  EXPECT_THAT(BuildAndRun(builder, {{30521}}), ElementsAre(Values{30521091563}, Values{30521}));
}

TEST(ModelBuilderTest, KeepsRankZeroOnlyIfAskedAndNotForNnapi) {
  ModelBuilder builder;
  const OperandId x = builder.Input(Float32Tensor({3}));
  const auto sum = [&](OperationType type) {
    return builder.Info(builder.Apply(type, {x, builder.Ints({0}), false}));
  };
  EXPECT_EQ(sum(built_in::General(kReduceSum)), Float32Tensor({1}));
  builder.KeepRankZero();
  EXPECT_EQ(sum(built_in::General(kReduceSum)), Float32Tensor({}).WithExactShape({}));
  EXPECT_THAT(builder.ResolveLastOperation().value().output_shapes[0], ElementsAre());
  EXPECT_EQ(sum(kReduceSum), Float32Tensor({1}));
}

TEST(ModelBuilderTest, AnEmptyResultIsExactUnlessAllIsNnapis) {
  ModelBuilder builder;
  const OperandId x = builder.Input(Float32Tensor({3}));
  const auto nothing = [&](OperationType type) {
    const OperandId one = builder.Ints({1});
    return builder.Info(builder.Apply(type, {x, one, one, one, 0, 0, 0}));
  };
  EXPECT_EQ(nothing(kStridedSlice), Float32Tensor({0}));
  EXPECT_EQ(nothing(built_in::General(kStridedSlice)), Float32Tensor({}).WithExactShape({0}));
}

TEST(ModelBuilderTest, DeclaresRankZeroWhereOnlyARunWouldTell) {
  ModelBuilder builder;
  const OperandId x = builder.Input(Float32Tensor({0}));
  const OperandId sum = builder.Apply(built_in::General(kReduceSum), {x, builder.Ints({0}), false});
  builder.Declare(sum, DeclaredShape::Exactly({}));
  builder.Declare(sum, Dimensions{1});
  EXPECT_EQ(builder.Info(sum), Float32Tensor({}).WithExactShape({}));
}

TEST(ModelBuilderTest, ARealStaysFloat32WhereTheSignatureAllows) {
  ModelBuilder builder;
  const OperandId x = builder.Input(Float16Tensor({1, 2}));
  builder.Output(builder.Apply(built_in::General(kL2Normalization), {x, -1, 1e-12}));
  builder.Output(builder.Apply(built_in::General(kSoftmax), {x, 1e-12}));
  builder.Output(builder.Apply(kSoftmax, {x, 0.5}));
  builder.Output(builder.Apply(kFill, {builder.Ints({2}), 0.5}, Float16Tensor({})));
  const ValidatedModel model = builder.Build().value();
  std::vector<OperandType> types;
  for (const Operation& operation : model->main.operations) {
    types.push_back(model->main.operands[operation.inputs.back()].type);
  }
  using enum OperandType;
  EXPECT_THAT(types, ElementsAre(kFloat32, kFloat32, kFloat16, kFloat16));
}

TEST(ModelBuilderTest, GivesRealScalarsThePrecisionOfTheTensors) {
  for (const OperandInfo& info : {Float32Tensor({1, 2}), Float16Tensor({1, 2})}) {
    ModelBuilder builder;
    builder.Output(builder.Apply(kSoftmax, {builder.Input(info), 2.5}));
    EXPECT_THAT(BuildAndRun(builder, {{3, 3}}), ElementsAre(Values{0.5, 0.5}));
  }
}

TEST(ModelBuilderTest, TakesOmittedOperandsAndSeveralOutputs) {
  ModelBuilder builder;
  const OperandId x = builder.Input(Float32Tensor({2, 2}));
  const OperandId turned = builder.Apply(kTranspose, {x, builder.Omitted(Int32Tensor({}))});
  for (const OperandId half : builder.ApplyMany(kSplit, {turned, 0, 2}, 2)) builder.Output(half);
  EXPECT_THAT(BuildAndRun(builder, {{1, 2, 3, 4}}), ElementsAre(Values{1, 3}, Values{2, 4}));
}

TEST(ModelBuilderTest, PlacesConstantsBySize) {
  ModelBuilder builder;
  const std::vector<float> borrowed(33, 2);
  OperandId sum = builder.Input(Float32Tensor({1}));
  for (const OperandId constant :
       {builder.Constant(Float32Tensor({32, 1}), std::vector<float>(32, 1)),
        builder.BorrowedConstant(Float32Tensor({33}), std::as_bytes(std::span(borrowed))),
        builder.Constant(Float32Tensor({33}), std::vector<float>(33, 4)),
        builder.BorrowedConstant(Float32Tensor({1, 33}), std::as_bytes(std::span(borrowed)))}) {
    sum = builder.Apply(kAdd, {sum, constant, Activation::kNone});
  }
  builder.Output(sum);
  builder.RelaxPrecision();
  EXPECT_THAT(BuildAndRun(builder, {{16}}), ElementsAre(Values(32 * 33, 25)));

  const ValidatedModel model = *builder.Build();
  const std::vector<Operand>& operands = model->main.operands;
  EXPECT_TRUE(model->relax_float32_to_float16);
  EXPECT_EQ(operands[1].lifetime, OperandLifetime::kConstantCopy);
  EXPECT_EQ(operands[2].lifetime, OperandLifetime::kConstantPool);
  EXPECT_EQ(operands[3].location.offset, 192);
  EXPECT_EQ(operands[4].location, operands[2].location);
  ASSERT_EQ(model->pools.size(), 1);
  EXPECT_GE(model->pools[0]->fd(), 0);
}

TEST(ModelBuilderTest, LeavesConstantsInAPoolThatTheyMostlyFill) {
  constexpr int64_t kBytes = 64 * sizeof(float);
  const struct {
    int64_t pool_size, offset;
    bool stays;
  } kCases[] = {{300, 4, true}, {300, 2, false}, {2 * kBytes, 4, false}};
  for (const auto& [pool_size, offset, stays] : kCases) {
    const std::shared_ptr<Memory> pool = Memory::CreateShared(pool_size).value();
    for (int i = 0; i < 64; ++i) StoreAs<float>(pool->data() + offset, i, i);
    ModelBuilder builder;
    const OperandId ramp =
        builder.BorrowedConstant(Float32Tensor({64}), {pool->data() + offset, kBytes});
    builder.Output(
        builder.Apply(kAdd, {builder.Input(Float32Tensor({1})), ramp, Activation::kNone}));
    const ValidatedModel model = builder.Build(pool).value();
    EXPECT_EQ(model->pools.at(0) == pool, stays) << pool_size << " " << offset;
    EXPECT_EQ(RunInProcess(model, {{1}}).value().at(0).at(63), 64);
  }
}

// A subgraph that combines its one input with a constant.
ModelBuilder Combine(OperationType type, int32_t value) {
  ModelBuilder builder;
  std::vector<OperandOrScalar> inputs = {builder.Input(Int32Tensor({1})), builder.Ints({value})};
  if (type != kLess) inputs.emplace_back(Activation::kNone);
  builder.Output(builder.Apply(type, inputs));
  return builder;
}

TEST(ModelBuilderTest, NestsALoopInABranch) {
  ModelBuilder loop;
  loop.Output(loop.Apply(kWhile, {loop.Reference(Combine(kLess, 100)),
                                  loop.Reference(Combine(kMul, 2)), loop.Input(Int32Tensor({1}))}));
  ModelBuilder builder;
  const OperandId condition = builder.Input(BoolTensor({1}));
  const OperandId x = builder.Input(Int32Tensor({1}));
  builder.Output(builder.Apply(kIf, {condition, builder.Reference(std::move(loop)),
                                     builder.Reference(Combine(kAdd, 1)), x}));
  EXPECT_THAT(BuildAndRun(builder, {{1}, {3}}), ElementsAre(Values{192}));
  EXPECT_THAT(BuildAndRun(builder, {{0}, {3}}), ElementsAre(Values{4}));
}

TEST(ModelBuilderTest, RollsBackOperandsAndErrors) {
  ModelBuilder builder;
  const OperandId x = builder.Input(Float32Tensor({1}));
  const ModelBuilder::Checkpoint checkpoint = builder.Mark();
  builder.Output(builder.Apply(kAbs, {builder.Input(Float32Tensor({1}))}));
  builder.Apply(kAdd, {x});
  EXPECT_FALSE(builder.status().ok());
  builder.RollBack(checkpoint);
  builder.Output(builder.Apply(kNeg, {x}));
  EXPECT_THAT(BuildAndRun(builder, {{2}}), ElementsAre(Values{-2}));
  EXPECT_EQ((*builder.Build())->main.operands.size(), 2);
}

TEST(ModelBuilderTest, ReportsTheFirstError) {
  const struct {
    void (*mistake)(ModelBuilder& b, OperandId x);
    const char* message;
  } cases[] = {
      {[](auto& b, OperandId x) { b.Apply(kAdd, {x, x}); }, "operation 0 (ADD): needs 3 inputs"},
      {[](auto& b, OperandId x) { b.Apply(kAdd, {x, x, 7}); }, "activation must be 0 to 3, got 7"},
      {[](auto& b, OperandId x) { b.Apply(kAdd, {x, x, true}); }, "must be INT32, got BOOL"},
      {[](auto& b, OperandId x) { b.Apply(kAbs, {x}, Float32Tensor({3})); }, "declared as [3]"},
      {[](auto& b, OperandId x) { b.Apply(kCast, {x}); }, "(CAST): the type of output 0 must be"},
      {[](auto& b, OperandId x) { b.Apply(kQuantize, {x}); }, "the type of output 0 must be given"},
      {[](auto& b, OperandId x) { b.Apply(built_in::General(kCast), {x}); }, "since it could be"},
      {[](auto& b, OperandId) {
         b.ApplyMany(kHashtableLookup, {b.Ints({1}), b.Ints({1}), b.Input(Float32Tensor({1, 2}))},
                     2);
       },
       "its scale must be given"},
      {[](auto& b, OperandId x) { b.Apply(OperationType{999}, {x}); }, "no such operation"},
      {[](auto& b, OperandId x) { b.Apply(kWhile, {x}); }, "give no output 0"},
      {[](auto& b, OperandId x) { b.Output(x); }, "output 0 must be the result of"},
      {[](auto& b, OperandId) { b.Apply(kAbs, {ModelBuilder().Input(Float32Tensor({2}))}); },
       "input 0 is not from this builder"},
      {[](auto& b, OperandId) { b.Constant(Float32Tensor({2}), std::vector<float>(3)); },
       "needs 8 bytes, got 12"},
      {[](auto& b, OperandId) { b.Constant(Float32Tensor({0}), std::vector<float>(1)); },
       "needs 0 bytes, got 4"},
      {[](auto& b, OperandId) { b.Input(Uint8Tensor({1}, 0, 0)); }, "must be finite and above 0"},
      {[](auto& b, OperandId) { b.Input({OperandType::kSubgraph}); }, "must come from Reference"},
      {[](auto& b, OperandId) { b.Reference(Combine(kAbs, 1)); }, "referenced subgraph: operation"},
  };
  for (const auto& [mistake, message] : cases) {
    ModelBuilder builder;
    const OperandId x = builder.Input(Float32Tensor({2}));
    mistake(builder, x);
    builder.Output(builder.Apply(kMul, {x}));
    const absl::Status status = builder.Build().status();
    EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument) << message;
    EXPECT_THAT(std::string(status.message()), HasSubstr(message));
  }
}

}  // namespace
}  // namespace nnhal
