// Bursts, events, memory domains, extensions and recovery through the C API.
#include <fcntl.h>

#include <cstring>
#include <thread>

#include "tests/client/integrations/nnapi/objects.h"
#include "tests/driver/extended_backend.h"

namespace nnhal {
namespace {

using testing::ElementsAre;
using vts::PoolOf;
using vts::ValuesIn;

class NnapiFeatureTest : public NnapiTest {
 protected:
  // An event that signals when a byte is written to `gate`, and fails if that is closed first.
  ANeuralNetworksEvent* NewGate() {
    int ends[2];
    EXPECT_EQ(pipe2(ends, O_CLOEXEC), 0);
    const UniqueFd read_end(ends[0]);
    gate = UniqueFd(ends[1]);
    ANeuralNetworksEvent* event = nullptr;
    EXPECT_WORKS(Event_createFromSyncFenceFd(read_end.get(), &event));
    return Own(event, ANeuralNetworksEvent_free);
  }

  ANeuralNetworksEvent* StartAfter(const ANeuralNetworksEvent* dependency,
                                   ANeuralNetworksExecution* execution) {
    ANeuralNetworksEvent* event = nullptr;
    EXPECT_WORKS(Execution_startComputeWithDependencies(execution, &dependency, 1, 0, &event));
    return Own(event, ANeuralNetworksEvent_free);
  }

  ANeuralNetworksMemoryDesc* NewDescription() {
    ANeuralNetworksMemoryDesc* description = nullptr;
    EXPECT_WORKS(MemoryDesc_create(&description));
    return Own(description, ANeuralNetworksMemoryDesc_free);
  }

  ANeuralNetworksMemory* Between(ANeuralNetworksCompilation* writer,
                                 ANeuralNetworksCompilation* reader) {
    ANeuralNetworksMemoryDesc* description = NewDescription();
    EXPECT_WORKS(MemoryDesc_addOutputRole(description, writer, 0, 1));
    EXPECT_WORKS(MemoryDesc_addInputRole(description, reader, 0, 0.5));
    EXPECT_WORKS(MemoryDesc_finish(description));
    ANeuralNetworksMemory* memory = nullptr;
    EXPECT_WORKS(Memory_createFromDesc(description, &memory));
    return Own(memory, ANeuralNetworksMemory_free);
  }

  // A length of 0 is for a memory from a description.
  ANeuralNetworksExecution* Link(ANeuralNetworksCompilation* compilation,
                                 ANeuralNetworksMemory* from, size_t from_length,
                                 ANeuralNetworksMemory* to, size_t to_length) {
    ANeuralNetworksExecution* execution = NewExecution(compilation);
    EXPECT_WORKS(Execution_setReusable(execution, true));
    EXPECT_WORKS(Execution_setInputFromMemory(execution, 0, nullptr, from, 0, from_length));
    EXPECT_WORKS(Execution_setOutputFromMemory(execution, 0, nullptr, to, 0, to_length));
    return execution;
  }

  UniqueFd gate;
};

TEST_F(NnapiFeatureTest, ABurstRunsExecutionsOfItsOwnCompilation) {
  ANeuralNetworksCompilation* compilation = Compile(Doubler());
  ANeuralNetworksBurst* burst = nullptr;
  EXPECT_WORKS(Burst_create(compilation, &burst));
  Own(burst, ANeuralNetworksBurst_free);
  for (const float value : {3.0F, 4.0F, 5.0F}) {
    x[1] = value;
    EXPECT_WORKS(Execution_burstCompute(BoundExecution(compilation), burst));
    EXPECT_THAT(y, ElementsAre(2, 2 * value));
  }
  EXPECT_RESULT(BAD_DATA, Execution_burstCompute(BoundExecution(Compile(Doubler())), burst));
}

TEST_F(NnapiFeatureTest, AStartedExecutionMayBeFreedAtOnce) {
  ANeuralNetworksExecution* execution = nullptr;
  ANeuralNetworksEvent* event = nullptr;
  EXPECT_WORKS(Execution_create(Compile(Doubler()), &execution));
  EXPECT_WORKS(Execution_setInput(execution, 0, nullptr, x.data(), 8));
  EXPECT_WORKS(Execution_setOutput(execution, 0, nullptr, y.data(), 8));
  EXPECT_WORKS(Execution_startCompute(execution, &event));
  ANeuralNetworksExecution_free(execution);
  ANeuralNetworksEvent_free(event);
  EXPECT_THAT(y, ElementsAre(2, 4));
}

TEST_F(NnapiFeatureTest, AFencedRunIsRunningUntilItsEventSignals) {
  ANeuralNetworksExecution* execution = BoundExecution(Compile(Doubler()));
  EXPECT_WORKS(Execution_setReusable(execution, true));
  EXPECT_WORKS(Execution_setMeasureTiming(execution, true));
  ANeuralNetworksEvent* done = StartAfter(NewGate(), execution);
  uint32_t size = 0;
  EXPECT_RESULT(BAD_STATE, Execution_compute(execution));
  EXPECT_RESULT(BAD_STATE, Execution_getOutputOperandDimensions(execution, 0, &size));
  int fd = -1;
  EXPECT_WORKS(Event_getSyncFenceFd(done, &fd));
  ASSERT_OK_AND_ASSIGN(const auto exported, ImportFence(UniqueFd(fd)));
  x[0] = 10;
  ASSERT_EQ(write(gate.get(), "", 1), 1);
  ASSERT_OK(exported->Wait());
  EXPECT_THAT(y, ElementsAre(20, 4));
  EXPECT_WORKS(Execution_getOutputOperandDimensions(execution, 0, &size));
  EXPECT_EQ(size, 2);
  uint64_t launched = 0;
  uint64_t fenced = 0;
  EXPECT_WORKS(Execution_getDuration(execution, ANEURALNETWORKS_DURATION_IN_DRIVER, &launched));
  EXPECT_WORKS(
      Execution_getDuration(execution, ANEURALNETWORKS_FENCED_DURATION_IN_DRIVER, &fenced));
  EXPECT_LT(fenced, launched);

  ANeuralNetworksEvent* failing = StartAfter(NewGate(), execution);
  gate = {};
  EXPECT_RESULT(OP_FAILED, Event_wait(failing));
  ANeuralNetworksEvent* event = nullptr;
  EXPECT_RESULT(BAD_DATA,
                Execution_startComputeWithDependencies(execution, &failing, 1, 0, &event));
  EXPECT_RESULT(BAD_DATA, Execution_startComputeWithDependencies(
                              BoundExecution(Compile(Doubler({0}))), nullptr, 0, 0, &event));
  EXPECT_RESULT(BAD_DATA, Event_createFromSyncFenceFd(-1, &event));
  EXPECT_WORKS(Execution_compute(execution));
}

TEST_F(NnapiFeatureTest, AnEventMayReplaceItsDependency) {
  ANeuralNetworksEvent* event = NewGate();
  EXPECT_WORKS(Execution_startComputeWithDependencies(BoundExecution(Compile(Doubler())), &event, 1,
                                                      0, &event));
  ASSERT_EQ(write(gate.get(), "", 1), 1);
  EXPECT_WORKS(Event_wait(Own(event, ANeuralNetworksEvent_free)));
  EXPECT_THAT(y, ElementsAre(2, 4));
}

TEST_F(NnapiFeatureTest, ARunThatFailsOnAShapeOrAnIndexIsOpFailed) {
  // 3 = GATHER(0, axis 1, indexes 2), where 3 has two elements.
  const Shape pair = {2};
  const Shape open = {0};
  const auto integers = [](const Shape& shape) {
    return ANeuralNetworksOperandType{ANEURALNETWORKS_TENSOR_INT32, 1, shape.data()};
  };
  ANeuralNetworksModel* model = NewModel();
  for (const auto& type : {Floats(pair), {ANEURALNETWORKS_INT32}, integers(open), Floats(pair)}) {
    EXPECT_WORKS(Model_addOperand(model, &type));
  }
  const uint32_t operands[] = {0, 1, 2, 3};
  const uint32_t inputs[] = {0, 2};
  EXPECT_WORKS(Model_setOperandValue(model, 1, operands, 4));
  EXPECT_WORKS(Model_addOperation(model, ANEURALNETWORKS_GATHER, 3, operands, 1, operands + 3));
  EXPECT_WORKS(Model_identifyInputsAndOutputs(model, 2, inputs, 1, operands + 3));
  EXPECT_WORKS(Model_finish(model));

  const std::pair<std::vector<int32_t>, int> cases[] = {{{1, 0}, ANEURALNETWORKS_NO_ERROR},
                                                        {{1, 2}, ANEURALNETWORKS_OP_FAILED},
                                                        {{1, 0, 1}, ANEURALNETWORKS_OP_FAILED}};
  const auto table = PoolOf({1, 2});
  const auto result = PoolOf({0, 0});
  for (const char* device : {"nnapi-reference", ""}) {
    ANeuralNetworksCompilation* compilation = Compile(model, device);
    ANeuralNetworksBurst* burst = nullptr;
    EXPECT_WORKS(Burst_create(compilation, &burst));
    Own(burst, ANeuralNetworksBurst_free);
    for (const auto& test : cases) {
      const std::vector<int32_t>& indexes = test.first;
      const int expected = test.second;
      SCOPED_TRACE(testing::PrintToString(indexes) + device);
      const Shape shape = {static_cast<uint32_t>(indexes.size())};
      const ANeuralNetworksOperandType type = integers(shape);
      const size_t length = 4 * indexes.size();
      ANeuralNetworksExecution* copying = BoundExecution(compilation);
      EXPECT_WORKS(Execution_setInput(copying, 1, &type, indexes.data(), length));
      EXPECT_EQ(ANeuralNetworksExecution_compute(copying), expected);

      ASSERT_OK_AND_ASSIGN(const auto pool, Memory::CreateShared(length));
      std::memcpy(pool->data(), indexes.data(), length);
      ANeuralNetworksExecution* sharing =
          Link(compilation, MemoryOver(*table), 8, MemoryOver(*result), 8);
      EXPECT_WORKS(Execution_setInputFromMemory(sharing, 1, &type, MemoryOver(*pool), 0, length));
      EXPECT_EQ(ANeuralNetworksExecution_burstCompute(sharing, burst), expected);
      ANeuralNetworksEvent* event = nullptr;
      EXPECT_WORKS(Execution_startCompute(sharing, &event));
      EXPECT_EQ(ANeuralNetworksEvent_wait(Own(event, ANeuralNetworksEvent_free)), expected);
      EXPECT_WORKS(Execution_startComputeWithDependencies(sharing, nullptr, 0, 0, &event));
      EXPECT_EQ(ANeuralNetworksEvent_wait(Own(event, ANeuralNetworksEvent_free)), expected);
    }
  }
  ANeuralNetworksMemory* both = MemoryOver(*table);
  EXPECT_RESULT(BAD_DATA, Execution_compute(Link(Compile(Doubler()), both, 8, both, 8)));
}

TEST_F(NnapiFeatureTest, ADescriptionTakesOnlyRolesThatAgree) {
  ANeuralNetworksCompilation* pair = Compile(Doubler());
  ANeuralNetworksMemoryDesc* description = NewDescription();
  ANeuralNetworksMemory* memory = nullptr;
  const uint32_t three = 3;
  EXPECT_RESULT(BAD_DATA, MemoryDesc_finish(description));
  ANeuralNetworksCompilation* failed = DraftCompilation(Doubler(), "nnhal-extended");
  EXPECT_RESULT(BAD_DATA, Compilation_finish(failed));
  for (const ANeuralNetworksCompilation* unusable : {DraftCompilation(Doubler()), failed}) {
    EXPECT_RESULT(BAD_DATA, MemoryDesc_addInputRole(description, unusable, 0, 1));
    EXPECT_RESULT(BAD_DATA, MemoryDesc_addOutputRole(description, unusable, 0, 1));
  }
  EXPECT_WORKS(MemoryDesc_setDimensions(description, 0, &three));
  EXPECT_RESULT(BAD_DATA, MemoryDesc_addInputRole(description, pair, 1, 1));
  EXPECT_RESULT(BAD_DATA, MemoryDesc_addInputRole(description, pair, 0, 0));
  EXPECT_WORKS(MemoryDesc_addInputRole(description, pair, 0, 1));
  EXPECT_RESULT(BAD_DATA, MemoryDesc_addInputRole(description, pair, 0, 1));
  EXPECT_RESULT(BAD_DATA, MemoryDesc_addOutputRole(description, Compile(Doubler({3})), 0, 1));
  EXPECT_RESULT(BAD_DATA, MemoryDesc_setDimensions(description, 1, &three));
  EXPECT_RESULT(BAD_STATE, Memory_createFromDesc(description, &memory));
  EXPECT_WORKS(MemoryDesc_finish(description));
  EXPECT_RESULT(BAD_STATE, MemoryDesc_addOutputRole(description, pair, 0, 1));
  EXPECT_WORKS(Memory_createFromDesc(description, &memory));
  Own(memory, ANeuralNetworksMemory_free);

  ANeuralNetworksExecution* execution = NewExecution(pair);
  EXPECT_RESULT(BAD_DATA, Execution_setOutputFromMemory(execution, 0, nullptr, memory, 0, 0));
  EXPECT_RESULT(BAD_DATA, Execution_setInputFromMemory(execution, 0, nullptr, memory, 0, 8));
  EXPECT_RESULT(BAD_DATA, Model_setOperandValueFromMemory(DraftDoubler(), 1, memory, 0, 4));
}

TEST_F(NnapiFeatureTest, ADescribedMemoryJoinsTwoModelsOnOneDeviceOrTwo) {
  for (const char* second_device : {"nnhal-discrete", "nnapi-reference"}) {
    SCOPED_TRACE(second_device);
    ANeuralNetworksCompilation* first = Compile(Doubler());
    ANeuralNetworksCompilation* second = Compile(Doubler(), second_device);
    ANeuralNetworksMemory* between = Between(first, second);
    const auto input = PoolOf({1, 2});
    const auto output = PoolOf({0, 0});
    ANeuralNetworksExecution* head = Link(first, MemoryOver(*input), 8, between, 0);
    ANeuralNetworksExecution* tail = Link(second, between, 0, MemoryOver(*output), 8);
    EXPECT_RESULT(OP_FAILED, Execution_compute(tail));
    EXPECT_RESULT(BAD_DATA, Memory_copy(between, MemoryOver(*output)));

    ANeuralNetworksEvent* done = StartAfter(StartAfter(NewGate(), head), tail);
    ASSERT_EQ(write(gate.get(), "", 1), 1);
    EXPECT_WORKS(Event_wait(done));
    EXPECT_THAT(ValuesIn(*output), ElementsAre(4, 8));

    ANeuralNetworksMemory* twin = Between(first, second);
    EXPECT_WORKS(Memory_copy(between, twin));
    EXPECT_WORKS(Memory_copy(twin, MemoryOver(*output)));
    EXPECT_THAT(ValuesIn(*output), ElementsAre(2, 4));
    EXPECT_WORKS(Memory_copy(MemoryOver(*PoolOf({5, 6})), between));
    EXPECT_WORKS(Execution_compute(tail));
    EXPECT_THAT(ValuesIn(*output), ElementsAre(10, 12));
    EXPECT_RESULT(BAD_DATA, Memory_copy(MemoryOver(*PoolOf({1, 2, 3})), between));
    EXPECT_RESULT(OP_FAILED, Execution_compute(tail));
  }
}

TEST_F(NnapiFeatureTest, AnExtensionRunsWithItsAttributes) {
  constexpr const char* kName = ExtendedBackend::kExtension;
  bool supported = true;
  EXPECT_WORKS(Device_getExtensionSupport(Device(), kName, &supported));
  EXPECT_FALSE(supported);
  EXPECT_WORKS(Device_getExtensionSupport(Device("nnhal-extended"), kName, &supported));
  EXPECT_TRUE(supported);

  ANeuralNetworksModel* model = NewModel();
  const uint32_t operands[] = {0, 1};
  ANeuralNetworksOperandType pixels = {.dimensionCount = 1, .dimensions = operands + 1};
  int32_t brighten = 0;
  EXPECT_RESULT(BAD_DATA, Model_getExtensionOperandType(model, "No name", 1, &pixels.type));
  EXPECT_WORKS(Model_getExtensionOperandType(model, kName, 99, &pixels.type));
  EXPECT_RESULT(BAD_DATA, Model_addOperand(model, &pixels));
  EXPECT_WORKS(Model_getExtensionOperandType(model, kName, ExtendedBackend::kPixels, &pixels.type));
  EXPECT_WORKS(
      Model_getExtensionOperationType(model, kName, ExtendedBackend::kBrighten, &brighten));
  for (int i = 0; i < 2; ++i) EXPECT_WORKS(Model_addOperand(model, &pixels));
  EXPECT_WORKS(Model_setOperandExtensionData(model, 0, "rgb", 3));
  EXPECT_RESULT(BAD_DATA, Model_setOperandExtensionData(DraftDoubler(), 0, "rgb", 3));
  EXPECT_WORKS(Model_addOperation(model, brighten, 1, operands, 1, operands + 1));
  EXPECT_WORKS(Model_identifyInputsAndOutputs(model, 1, operands, 1, operands + 1));
  EXPECT_WORKS(Model_finish(model));

  constexpr uint16_t kHint = ExtendedBackend::kBrightness;
  ANeuralNetworksCompilation* compilation = DraftCompilation(model, "");
  EXPECT_WORKS(Compilation_addExtensionAttribute(compilation, kName, kHint, "\x02", 1));
  EXPECT_RESULT(BAD_DATA, Compilation_addExtensionAttribute(compilation, kName, kHint, "\x02", 1));
  EXPECT_WORKS(Compilation_finish(compilation));
  ANeuralNetworksExecution* execution = NewExecution(compilation);
  char result[4] = {};
  EXPECT_WORKS(Execution_addExtensionAttribute(execution, kName, kHint, "\x01", 1));
  EXPECT_RESULT(BAD_DATA, Execution_setInput(execution, 0, nullptr, "abc", 4));
  EXPECT_WORKS(Execution_setInput(execution, 0, &pixels, "abc", 3));
  EXPECT_WORKS(Execution_setOutput(execution, 0, nullptr, result, 3));
  EXPECT_WORKS(Execution_compute(execution));
  EXPECT_STREQ(result, "def");
}

TEST_F(NnapiFeatureTest, ADeadDeviceCanBeWaitedFor) {
  ANeuralNetworksCompilation* compilation = Compile(Doubler());
  Daemon() = nullptr;
  EXPECT_RESULT(DEAD_OBJECT, Execution_compute(BoundExecution(compilation)));
  const std::jthread restarter(RestartDaemon);
  EXPECT_WORKS(Device_wait(Device()));
  EXPECT_WORKS(Execution_compute(BoundExecution(compilation)));
  EXPECT_THAT(y, ElementsAre(2, 4));
}

}  // namespace
}  // namespace nnhal
