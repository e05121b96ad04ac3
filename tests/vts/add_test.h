// Registers GoogleTest tests whose names are known only at run time.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <utility>

namespace nnhal::vts {

inline void AddTest(const char* suite, const std::string& name, std::function<void()> body) {
  class FunctionTest : public testing::Test {
   public:
    explicit FunctionTest(const std::function<void()>& body) : body_(body) {}
    void TestBody() override { body_(); }

   private:
    const std::function<void()>& body_;
  };
  testing::RegisterTest(suite, name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                        [body = std::move(body)] { return new FunctionTest(body); });
}

}  // namespace nnhal::vts
