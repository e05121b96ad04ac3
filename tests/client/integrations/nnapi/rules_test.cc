// The states and result codes of models, compilations and executions.
#include <fcntl.h>
#include <sys/mman.h>

#include "tests/client/integrations/nnapi/objects.h"

namespace nnhal {
namespace {

using testing::ElementsAre;

TEST_F(NnapiTest, DevicesDescribeThemselves) {
  uint32_t count = 0;
  ANeuralNetworksDevice* none = nullptr;
  EXPECT_WORKS(_getDeviceCount(&count));
  EXPECT_RESULT(BAD_DATA, _getDevice(count, &none));
  int32_t type = 0;
  int64_t level = 0;
  const char* version = "";
  EXPECT_WORKS(Device_getType(Device("nnapi-reference"), &type));
  EXPECT_WORKS(Device_getFeatureLevel(Device(), &level));
  EXPECT_WORKS(Device_getVersion(Device(), &version));
  EXPECT_EQ(type, ANEURALNETWORKS_DEVICE_CPU);
  EXPECT_EQ(level, 1000008);
  EXPECT_EQ(ANeuralNetworks_getRuntimeFeatureLevel(), 1000008);
  EXPECT_STRNE(version, "");
  EXPECT_EQ(ANeuralNetworks_getDefaultLoopTimeout(), 2'000'000'000);
  EXPECT_EQ(ANeuralNetworks_getMaximumLoopTimeout(), 15'000'000'000);
}

TEST_F(NnapiTest, AMissingPointerIsUnexpectedNull) {
  ANeuralNetworksCompilation* compilation = Compile(Doubler());
  ANeuralNetworksExecution* execution = NewExecution(compilation);
  ANeuralNetworksEvent* event = nullptr;
  const ANeuralNetworksDevice* no_device = nullptr;
  EXPECT_RESULT(UNEXPECTED_NULL, _getDeviceCount(nullptr));
  EXPECT_RESULT(UNEXPECTED_NULL, Device_wait(nullptr));
  EXPECT_RESULT(UNEXPECTED_NULL, Model_create(nullptr));
  EXPECT_RESULT(UNEXPECTED_NULL, Model_addOperand(NewModel(), nullptr));
  EXPECT_RESULT(UNEXPECTED_NULL, Model_setOperandValue(DraftDoubler(), 1, nullptr, 4));
  EXPECT_RESULT(UNEXPECTED_NULL,
                Compilation_createForDevices(Doubler(), &no_device, 1, &compilation));
  EXPECT_RESULT(UNEXPECTED_NULL,
                Compilation_setCaching(DraftCompilation(Doubler()), "folder", nullptr));
  EXPECT_RESULT(UNEXPECTED_NULL, Execution_setInput(execution, 0, nullptr, nullptr, 8));
  EXPECT_RESULT(UNEXPECTED_NULL, Execution_burstCompute(execution, nullptr));
  EXPECT_RESULT(UNEXPECTED_NULL,
                Execution_startComputeWithDependencies(execution, nullptr, 1, 0, &event));
  EXPECT_RESULT(UNEXPECTED_NULL,
                Execution_startComputeWithDependencies(execution, &event, 1, 0, &event));
  EXPECT_RESULT(UNEXPECTED_NULL, Event_wait(nullptr));
  EXPECT_RESULT(UNEXPECTED_NULL, Memory_copy(nullptr, nullptr));
  EXPECT_RESULT(UNEXPECTED_NULL, MemoryDesc_finish(nullptr));
}

TEST_F(NnapiTest, AFailedCallLeavesNoResultUnset) {
  int fd = 7;
  uint64_t duration = 7;
  ANeuralNetworksCompilation* compilation = Compile(Doubler());
  ANeuralNetworksExecution* execution = NewExecution(compilation);
  auto* event = reinterpret_cast<ANeuralNetworksEvent*>(this);
  EXPECT_RESULT(UNEXPECTED_NULL, Event_getSyncFenceFd(nullptr, &fd));
  EXPECT_RESULT(UNEXPECTED_NULL, Execution_getDuration(nullptr, 0, &duration));
  EXPECT_RESULT(UNEXPECTED_NULL, Compilation_create(nullptr, &compilation));
  EXPECT_RESULT(UNEXPECTED_NULL, Execution_create(nullptr, &execution));
  EXPECT_RESULT(UNEXPECTED_NULL,
                Execution_startComputeWithDependencies(nullptr, nullptr, 0, 0, &event));
  EXPECT_EQ(fd, -1);
  EXPECT_EQ(duration, UINT64_MAX);
  EXPECT_EQ(compilation, nullptr);
  EXPECT_EQ(execution, nullptr);
  EXPECT_EQ(event, nullptr);
}

TEST_F(NnapiTest, ATypeHasDimensionsOnlyIfItHasARank) {
  const uint32_t size = 2;
  const ANeuralNetworksOperandType scalar = {ANEURALNETWORKS_INT32, 0, &size};
  const ANeuralNetworksOperandType tensor = {ANEURALNETWORKS_TENSOR_FLOAT32, 0, &size};
  const ANeuralNetworksOperandType missing = {ANEURALNETWORKS_TENSOR_FLOAT32, 1, nullptr};
  ANeuralNetworksExecution* execution = NewExecution(Compile(Doubler({}), ""));
  for (const ANeuralNetworksOperandType& type : {scalar, tensor, missing}) {
    EXPECT_RESULT(BAD_DATA, Model_addOperand(NewModel(), &type));
    EXPECT_RESULT(BAD_DATA, Execution_setOutput(execution, 0, &type, y.data(), 8));
  }
}

TEST_F(NnapiTest, AModelRefusesBadValuesAndChangesOnceFinished) {
  ANeuralNetworksModel* model = DraftDoubler();
  const ANeuralNetworksOperandType unknown = {.type = 99};
  const ANeuralNetworksOperandType scalar = {ANEURALNETWORKS_INT32};
  const uint32_t indexes[] = {0, 9, 1};
  ANeuralNetworksCompilation* compilation = nullptr;
  EXPECT_RESULT(BAD_DATA, Model_addOperand(model, &unknown));
  EXPECT_RESULT(BAD_DATA, Model_setOperandValue(model, 1, indexes, 8));
  EXPECT_RESULT(BAD_DATA, Model_setOperandValue(model, 3, indexes, 4));
  EXPECT_RESULT(BAD_DATA, Model_addOperation(model, ANEURALNETWORKS_ADD, 3, indexes, 1, indexes));
  EXPECT_RESULT(BAD_DATA, Model_identifyInputsAndOutputs(model, 1, indexes, 1, indexes));
  EXPECT_RESULT(BAD_STATE, Compilation_create(model, &compilation));
  EXPECT_WORKS(Model_finish(model));
  EXPECT_RESULT(BAD_STATE, Model_finish(model));
  EXPECT_RESULT(BAD_STATE, Model_addOperand(model, &scalar));
  EXPECT_RESULT(BAD_STATE, Model_relaxComputationFloat32toFloat16(model, true));
  EXPECT_RESULT(BAD_DATA, Model_finish(NewModel()));
}

TEST_F(NnapiTest, NoOperandHasABuiltInType) {
  ANeuralNetworksModel* model = NewModel();
  const Shape shape = {2};
  for (auto code = static_cast<int32_t>(OperandType::kTensorInt64); IsBuiltIn(OperandType{code});
       ++code) {
    const ANeuralNetworksOperandType type = {code, 1, shape.data()};
    EXPECT_RESULT(BAD_DATA, Model_addOperand(model, &type));
  }
}

TEST_F(NnapiTest, NoConstantOrInputHasRankZeroOrIsEmpty) {
  for (const Shape& shape : {Shape(), Shape{0}}) {
    const ANeuralNetworksOperandType type = Floats(shape);
    const size_t length = shape.empty() ? sizeof(float) : 0;
    ANeuralNetworksModel* model = NewModel();
    EXPECT_WORKS(Model_addOperand(model, &type));
    EXPECT_RESULT(BAD_DATA, Model_setOperandValue(model, 0, x.data(), length));
    ANeuralNetworksExecution* execution = NewExecution(Compile(Doubler(shape), ""));
    EXPECT_RESULT(BAD_DATA, Execution_setInput(execution, 0, &type, x.data(), length));
    EXPECT_RESULT(BAD_DATA, Execution_setOutput(execution, 0, &type, y.data(), 0));
    EXPECT_WORKS(Execution_setInput(execution, 0, &type, nullptr, 0));
    EXPECT_WORKS(Execution_setOutput(execution, 0, nullptr, y.data(), sizeof(float)));
    EXPECT_RESULT(BAD_DATA, Execution_compute(execution));
  }
}

TEST_F(NnapiTest, FinishSortsOperationsAndSmallValuesAreCopiedWhenSet) {
  // 3 = NEG(2) comes before 2 = MAXIMUM(0, 1).
  ANeuralNetworksModel* model = NewModel();
  const Shape shape = {2};
  const ANeuralNetworksOperandType type = Floats(shape);
  for (int i = 0; i < 4; ++i) EXPECT_WORKS(Model_addOperand(model, &type));
  float floor[] = {5, 0};
  EXPECT_WORKS(Model_setOperandValue(model, 1, floor, sizeof(floor)));
  floor[0] = 100;
  const uint32_t operands[] = {0, 1, 2, 3};
  EXPECT_WORKS(Model_addOperation(model, ANEURALNETWORKS_NEG, 1, operands + 2, 1, operands + 3));
  EXPECT_WORKS(Model_addOperation(model, ANEURALNETWORKS_MAXIMUM, 2, operands, 1, operands + 2));
  EXPECT_WORKS(Model_identifyInputsAndOutputs(model, 1, operands, 1, operands + 3));
  EXPECT_WORKS(Model_finish(model));
  EXPECT_WORKS(Execution_compute(BoundExecution(Compile(model))));
  EXPECT_THAT(y, ElementsAre(-5, -2));

  bool supported[] = {true, true};
  const ANeuralNetworksDevice* device = Device("nnhal-extended");
  EXPECT_WORKS(Model_getSupportedOperationsForDevices(model, &device, 1, supported));
  EXPECT_THAT(supported, ElementsAre(false, false));
  EXPECT_RESULT(BAD_DATA, Compilation_finish(DraftCompilation(model, "nnhal-extended")));
}

TEST_F(NnapiTest, ACompilationIsConfiguredBeforeFinishAndUsedAfter) {
  ANeuralNetworksCompilation* compilation = DraftCompilation(Doubler());
  ANeuralNetworksExecution* execution = nullptr;
  ANeuralNetworksBurst* burst = nullptr;
  const uint8_t token[ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN] = {};
  const std::filesystem::path cache = Folder() / "cache";
  uint32_t bytes = 0;
  EXPECT_RESULT(BAD_DATA, Compilation_setPreference(compilation, 3));
  EXPECT_RESULT(BAD_DATA, Compilation_setPriority(compilation, 1));
  EXPECT_WORKS(Compilation_setPriority(compilation, ANEURALNETWORKS_PRIORITY_HIGH));
  EXPECT_WORKS(Compilation_setTimeout(compilation, UINT64_MAX));
  EXPECT_WORKS(Compilation_setCaching(compilation, cache.c_str(), token));
  EXPECT_RESULT(BAD_STATE, Execution_create(compilation, &execution));
  EXPECT_RESULT(BAD_STATE, Burst_create(compilation, &burst));
  EXPECT_RESULT(BAD_STATE, Compilation_getPreferredMemoryPaddingForInput(compilation, 0, &bytes));
  EXPECT_WORKS(Compilation_finish(compilation));
  EXPECT_FALSE(std::filesystem::exists(cache));  // This device has no work to save.
  EXPECT_RESULT(BAD_STATE, Compilation_finish(compilation));
  EXPECT_RESULT(BAD_STATE, Compilation_setPreference(compilation, 0));
  EXPECT_RESULT(BAD_STATE, Compilation_setCaching(compilation, cache.c_str(), token));
  EXPECT_RESULT(BAD_DATA, Compilation_getPreferredMemoryAlignmentForOutput(compilation, 1, &bytes));
  EXPECT_WORKS(Compilation_getPreferredMemoryAlignmentForInput(compilation, 0, &bytes));
  EXPECT_EQ(bytes, 64);
}

TEST_F(NnapiTest, TimeoutsAndTimingNeedExactlyOneDevice) {
  EXPECT_RESULT(BAD_DATA, Compilation_setTimeout(DraftCompilation(Doubler(), ""), 1));
  ANeuralNetworksExecution* execution = BoundExecution(Compile(Doubler(), ""));
  ANeuralNetworksEvent* event = nullptr;
  EXPECT_RESULT(BAD_DATA, Execution_setTimeout(execution, 1));
  EXPECT_RESULT(BAD_DATA, Execution_setMeasureTiming(execution, true));
  EXPECT_RESULT(BAD_DATA, Execution_startComputeWithDependencies(execution, nullptr, 0, 1, &event));
  EXPECT_WORKS(Execution_setLoopTimeout(execution, UINT64_MAX));
  EXPECT_WORKS(Execution_compute(execution));

  ANeuralNetworksExecution* hurried = BoundExecution(Compile(Doubler()));
  EXPECT_WORKS(Execution_setTimeout(hurried, 1));
  EXPECT_RESULT(MISSED_DEADLINE_TRANSIENT, Execution_compute(hurried));
}

TEST_F(NnapiTest, AnExecutionTakesEachArgumentOnceAndRunsOnceUnlessReusable) {
  ANeuralNetworksCompilation* compilation = Compile(Doubler());
  ANeuralNetworksExecution* execution = NewExecution(compilation);
  EXPECT_RESULT(BAD_DATA, Execution_setInput(execution, 1, nullptr, x.data(), 8));
  EXPECT_RESULT(BAD_DATA, Execution_setInput(execution, 0, nullptr, x.data(), 12));
  EXPECT_WORKS(Execution_setInput(execution, 0, nullptr, x.data(), 8));
  EXPECT_RESULT(BAD_STATE, Execution_setInput(execution, 0, nullptr, x.data(), 8));
  EXPECT_RESULT(BAD_STATE, Execution_enableInputAndOutputPadding(execution, true));
  EXPECT_RESULT(BAD_DATA, Execution_compute(execution));
  EXPECT_WORKS(Execution_setOutput(execution, 0, nullptr, y.data(), 8));
  EXPECT_WORKS(Execution_compute(execution));
  EXPECT_RESULT(BAD_STATE, Execution_compute(execution));
  EXPECT_RESULT(BAD_STATE, Execution_setReusable(execution, true));

  ANeuralNetworksExecution* reusable = NewExecution(compilation);
  y = {0, 0, 7};
  EXPECT_WORKS(Execution_enableInputAndOutputPadding(reusable, true));
  EXPECT_WORKS(Execution_setReusable(reusable, true));
  EXPECT_WORKS(Execution_setInput(reusable, 0, nullptr, x.data(), 8));
  EXPECT_WORKS(Execution_setOutput(reusable, 0, nullptr, y.data(), 12));
  for (const float value : {3.0F, 4.0F, 5.0F}) {
    x[1] = value;
    EXPECT_WORKS(Execution_compute(reusable));
    EXPECT_THAT(y, ElementsAre(2, 2 * value, 7));
  }
}

TEST_F(NnapiTest, ShapesAndDurationsAreKnownOnlyAfterARun) {
  ANeuralNetworksCompilation* compilation = Compile(Doubler({0}));
  x = {1, 2, 3};
  ANeuralNetworksExecution* cramped = BoundExecution(compilation);
  uint32_t number = 0;
  uint64_t durations[4] = {};
  EXPECT_WORKS(Execution_setMeasureTiming(cramped, true));
  EXPECT_RESULT(BAD_STATE, Execution_getOutputOperandRank(cramped, 0, &number));
  EXPECT_RESULT(OUTPUT_INSUFFICIENT_SIZE, Execution_compute(cramped));
  EXPECT_RESULT(OUTPUT_INSUFFICIENT_SIZE,
                Execution_getOutputOperandDimensions(cramped, 0, &number));
  EXPECT_EQ(number, 3);
  EXPECT_RESULT(BAD_DATA, Execution_getOutputOperandRank(cramped, 1, &number));
  EXPECT_RESULT(BAD_STATE, Execution_getDuration(cramped, 0, durations));

  y.resize(10);
  ANeuralNetworksExecution* roomy = BoundExecution(compilation);
  EXPECT_WORKS(Execution_setMeasureTiming(roomy, true));
  EXPECT_WORKS(Execution_compute(roomy));
  EXPECT_WORKS(Execution_getOutputOperandRank(roomy, 0, &number));
  EXPECT_EQ(number, 1);
  for (int32_t code = 0; code < 4; ++code)
    EXPECT_WORKS(Execution_getDuration(roomy, code, durations + code));
  EXPECT_RESULT(BAD_DATA, Execution_getDuration(roomy, 4, durations + 2));
  EXPECT_LE(durations[0], durations[1]);
  EXPECT_EQ(durations[3], durations[1]);
}

TEST_F(NnapiTest, AnyFileServesAsMemoryWithinItsRangeAndAccess) {
  const UniqueFd file(open((Folder() / "file").c_str(), O_RDWR | O_CREAT, 0600));
  ASSERT_EQ(pwrite(file.get(), x.data(), 8, 100), 8);
  ANeuralNetworksMemory* memory = nullptr;
  EXPECT_RESULT(BAD_DATA, Memory_createFromFd(9, PROT_READ, file.get(), 100, &memory));
  EXPECT_RESULT(BAD_DATA, Memory_createFromFd(8, PROT_READ, -1, 0, &memory));
  EXPECT_RESULT(BAD_DATA, Memory_createFromAHardwareBuffer(reinterpret_cast<AHardwareBuffer*>(this),
                                                           &memory));
  EXPECT_WORKS(Memory_createFromFd(8, PROT_READ, file.get(), 100, &memory));
  ANeuralNetworksExecution* execution = NewExecution(Compile(Doubler()));
  EXPECT_RESULT(BAD_DATA, Execution_setInputFromMemory(execution, 0, nullptr, memory, 4, 8));
  EXPECT_RESULT(BAD_DATA, Execution_setOutputFromMemory(execution, 0, nullptr, memory, 0, 8));
  EXPECT_WORKS(Execution_setInputFromMemory(execution, 0, nullptr, memory, 0, 8));
  ANeuralNetworksMemory_free(memory);
  EXPECT_WORKS(Execution_setOutput(execution, 0, nullptr, y.data(), 8));
  EXPECT_WORKS(Execution_compute(execution));
  EXPECT_THAT(y, ElementsAre(2, 4));
}

}  // namespace
}  // namespace nnhal
