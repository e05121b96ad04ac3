// Makes the C API's objects for tests, and frees them.
#pragma once

#include <NeuralNetworks.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "tests/client/daemon/process.h"

// Expects that the function with this name, less its prefix, gives the result with that one.
#define EXPECT_RESULT(result, call) EXPECT_EQ(ANeuralNetworks##call, ANEURALNETWORKS_##result)
#define EXPECT_WORKS(call) EXPECT_EQ(ANeuralNetworks##call, ANEURALNETWORKS_NO_ERROR)

namespace nnhal {

using Shape = std::vector<uint32_t>;

// The library connects once, so all tests share one daemon. It has the backends of tests/driver.
class NnapiTest : public testing::Test {
 public:
  static void SetUpTestSuite();

 protected:
  // Free everything at the end of the test, newest first.
  ~NnapiTest() override {
    while (!owned_.empty()) owned_.pop_back();
  }
  template <typename T>
  T* Own(T* object, void (*release)(T*)) {
    owned_.emplace_back(object, release);
    return object;
  }

  static void RestartDaemon();
  static ANeuralNetworksDevice* Device(const std::string& name = "nnhal-discrete");
  static ANeuralNetworksOperandType Floats(const Shape& shape);

  ANeuralNetworksModel* NewModel();

  // Operands 0 and 2 are x and x + x. It is not finished.
  ANeuralNetworksModel* DraftDoubler(const Shape& shape = {2});
  ANeuralNetworksModel* Doubler(const Shape& shape = {2});

  // For that one device, or with an empty name for any.
  ANeuralNetworksCompilation* DraftCompilation(ANeuralNetworksModel* model,
                                               const std::string& device = "nnhal-discrete");
  ANeuralNetworksCompilation* Compile(ANeuralNetworksModel* model,
                                      const std::string& device = "nnhal-discrete");

  ANeuralNetworksExecution* NewExecution(ANeuralNetworksCompilation* compilation);

  // From `x` to `y`.
  ANeuralNetworksExecution* BoundExecution(ANeuralNetworksCompilation* compilation);

  ANeuralNetworksMemory* MemoryOver(const Memory& pool);

  static std::filesystem::path Folder();
  static std::unique_ptr<Process>& Daemon();

  std::vector<float> x = {1, 2};
  std::vector<float> y = {0, 0};

 private:
  std::vector<std::shared_ptr<void>> owned_;
};

}  // namespace nnhal
