// Names and joined instances through the SDK. The tests of the manual load a decoder with
// Signatures.
#include "client/signatures.h"

#include "client/model_builder.h"
#include "tests/client/daemon/process.h"

namespace nnhal {
namespace {

using testing::HasSubstr;

// Gives state + x, and x - state.
ValidatedModel SumAndDifference(int64_t size = 1) {
  ModelBuilder builder;
  const OperandId state = builder.Input(Float32Tensor({size}));
  const OperandId x = builder.Input(Float32Tensor({size}));
  builder.Output(builder.Apply(OperationType::kAdd, {state, x, Activation::kNone}));
  builder.Output(builder.Apply(OperationType::kSub, {x, state, Activation::kNone}));
  return builder.Build().value().WithNames({"state", "x"}, {"sum", "difference"});
}

Array One(float value) { return Array::Of<float>(Float32Tensor({1}), {value}); }

std::vector<StateLink> Shared(int32_t output, Array initial = One(1)) {
  return {{.name = "state", .output = output, .initial = std::move(initial), .shared_name = "a"}};
}

float Difference(const Instance& instance, float x) {
  return RunByName(instance.model(), {{"x", One(x)}}).value().at("difference").values<float>()[0];
}

class SignaturesTest : public DaemonTest {
 protected:
  SignaturesTest() { Start({"--backend=cpu"}); }
};

TEST_F(SignaturesTest, ErrorsNameTheInput) {
  ASSERT_OK_AND_ASSIGN(const CompiledModel model, Connect().Compile(SumAndDifference()));
  const auto error = [&](NamedArrays inputs) {
    return Text(RunByName(model, std::move(inputs)).status().message());
  };
  EXPECT_EQ(error({{"state", One(1)}}), R"(input 1 "x" is missing)");
  EXPECT_EQ(error({{"state", One(1)}, {"y", One(1)}}),
            R"("y" is not among the inputs; they are "state", "x")");
  EXPECT_THAT(error({{"state", One(1)}, {"x", Array::Of<int32_t>(Int32Tensor({1}), {1})}}),
              HasSubstr(R"(input 1 "x": must be)"));
  EXPECT_THAT(Text(model.Run({One(1)}).status()), HasSubstr(R"(got 1; they are "state", "x")"));
}

TEST_F(SignaturesTest, AJoinedInstanceSeesTheStateSoFarAndOutlivesTheFirst) {
  const Client client = Connect();
  for (const StatePlace place : {StatePlace::kClient, StatePlace::kDevice}) {
    std::optional<Instance> writer =
        Instance::Create(client.Compile(SumAndDifference()).value(), Shared(0), place).value();
    EXPECT_EQ(Difference(*writer, 10), 9);
    const CompiledModel other = client.Compile(SumAndDifference()).value();
    ASSERT_OK_AND_ASSIGN(const Instance reader, writer->Join(other, Shared(StateLink::kNoOutput)));
    EXPECT_EQ(Difference(reader, 0), -11);
    EXPECT_EQ(Difference(*writer, 20), 9);
    writer.reset();
    ASSERT_OK_AND_ASSIGN(const Instance third, reader.Join(other, Shared(0)));
    EXPECT_EQ(Difference(third, 1), -30);
    EXPECT_EQ(Difference(reader, 0), -32);
    ASSERT_OK(reader.ResetState());
    EXPECT_EQ(Difference(third, 0), -1);
  }
}

TEST_F(SignaturesTest, AJoinThatFailsChangesNothing) {
  const Client client = Connect();
  const CompiledModel model = client.Compile(SumAndDifference()).value();
  const Instance first = Instance::Create(model, Shared(0), StatePlace::kDevice).value();
  EXPECT_EQ(Difference(first, 10), 9);
  EXPECT_THAT(Text(first.Join(model, Shared(0, One(2))).status()), HasSubstr("another value"));
  const CompiledModel wider = client.Compile(SumAndDifference(2)).value();
  EXPECT_THAT(Text(first.Join(wider, Shared(0, {Float32Tensor({2})})).status()),
              HasSubstr("but the model that shares it has"));
  EXPECT_EQ(first.GetState().value()[0].values<float>()[0], 11);
}

}  // namespace
}  // namespace nnhal
