#include "tests/client/integrations/nnapi/objects.h"

#include <sys/mman.h>

#include <cstdlib>

namespace nnhal {

std::filesystem::path NnapiTest::Folder() {
  return std::filesystem::temp_directory_path() / Text("nnhal-nnapi-test-", getpid());
}

std::unique_ptr<Process>& NnapiTest::Daemon() {
  static std::unique_ptr<Process> daemon;
  return daemon;
}

void NnapiTest::SetUpTestSuite() {
  if (Daemon() != nullptr) return;
  std::filesystem::create_directories(Folder());
  std::atexit([] { std::filesystem::remove_all(Folder()); });
  setenv("STATE_DIRECTORY", Folder().c_str(), 1);
  setenv("NNHAL_TARGET", Text("unix:", (Folder() / "socket").string()).c_str(), 1);
  RestartDaemon();
}

void NnapiTest::RestartDaemon() {
  Daemon() = nullptr;
  Daemon() = std::make_unique<Process>(
      std::vector<std::string>{"tests/discrete_daemon", std::getenv("NNHAL_TARGET")},
      Folder() / "log");
  Daemon()->AwaitLine("listening on");
}

ANeuralNetworksDevice* NnapiTest::Device(const std::string& name) {
  ANeuralNetworksDevice* device = nullptr;
  for (uint32_t i = 0; ANeuralNetworks_getDevice(i, &device) == ANEURALNETWORKS_NO_ERROR; ++i) {
    const char* found = nullptr;
    EXPECT_WORKS(Device_getName(device, &found));
    if (name == found) return device;
  }
  return nullptr;
}

ANeuralNetworksOperandType NnapiTest::Floats(const Shape& shape) {
  return {ANEURALNETWORKS_TENSOR_FLOAT32, static_cast<uint32_t>(shape.size()), shape.data()};
}

ANeuralNetworksModel* NnapiTest::NewModel() {
  ANeuralNetworksModel* model = nullptr;
  EXPECT_WORKS(Model_create(&model));
  return Own(model, ANeuralNetworksModel_free);
}

ANeuralNetworksModel* NnapiTest::DraftDoubler(const Shape& shape) {
  ANeuralNetworksModel* model = NewModel();
  for (const auto& type : {Floats(shape), {ANEURALNETWORKS_INT32}, Floats(shape)}) {
    EXPECT_WORKS(Model_addOperand(model, &type));
  }
  const int32_t activation = 0;
  const uint32_t inputs[] = {0, 0, 1};
  const uint32_t output = 2;
  EXPECT_WORKS(Model_setOperandValue(model, 1, &activation, sizeof(activation)));
  EXPECT_WORKS(Model_addOperation(model, ANEURALNETWORKS_ADD, 3, inputs, 1, &output));
  EXPECT_WORKS(Model_identifyInputsAndOutputs(model, 1, inputs, 1, &output));
  return model;
}

ANeuralNetworksModel* NnapiTest::Doubler(const Shape& shape) {
  ANeuralNetworksModel* model = DraftDoubler(shape);
  EXPECT_WORKS(Model_finish(model));
  return model;
}

ANeuralNetworksCompilation* NnapiTest::DraftCompilation(ANeuralNetworksModel* model,
                                                        const std::string& device) {
  ANeuralNetworksCompilation* compilation = nullptr;
  if (const ANeuralNetworksDevice* only = Device(device)) {
    EXPECT_WORKS(Compilation_createForDevices(model, &only, 1, &compilation));
  } else {
    EXPECT_WORKS(Compilation_create(model, &compilation));
  }
  return Own(compilation, ANeuralNetworksCompilation_free);
}

ANeuralNetworksCompilation* NnapiTest::Compile(ANeuralNetworksModel* model,
                                               const std::string& device) {
  ANeuralNetworksCompilation* compilation = DraftCompilation(model, device);
  EXPECT_WORKS(Compilation_finish(compilation));
  return compilation;
}

ANeuralNetworksExecution* NnapiTest::NewExecution(ANeuralNetworksCompilation* compilation) {
  ANeuralNetworksExecution* execution = nullptr;
  EXPECT_WORKS(Execution_create(compilation, &execution));
  return Own(execution, ANeuralNetworksExecution_free);
}

ANeuralNetworksExecution* NnapiTest::BoundExecution(ANeuralNetworksCompilation* compilation) {
  ANeuralNetworksExecution* execution = NewExecution(compilation);
  const Shape shape = {static_cast<uint32_t>(x.size())};
  const ANeuralNetworksOperandType type = Floats(shape);
  EXPECT_WORKS(Execution_setInput(execution, 0, &type, x.data(), 4 * x.size()));
  EXPECT_WORKS(Execution_setOutput(execution, 0, nullptr, y.data(), 4 * y.size()));
  return execution;
}

ANeuralNetworksMemory* NnapiTest::MemoryOver(const Memory& pool) {
  ANeuralNetworksMemory* memory = nullptr;
  EXPECT_WORKS(Memory_createFromFd(pool.size(), PROT_READ | PROT_WRITE, pool.fd(), 0, &memory));
  return Own(memory, ANeuralNetworksMemory_free);
}

}  // namespace nnhal
