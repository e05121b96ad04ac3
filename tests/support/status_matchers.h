// GoogleTest's missing words for absl::Status.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "hal/base/status.h"

namespace nnhal {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// EXPECT_TRUE(Fails(result, code, "words")) checks the code, and what the user will read.
template <typename Result>
testing::AssertionResult Fails(const Result& result, absl::StatusCode code,
                               std::string_view words) {
  const absl::Status status = StatusOf(result);
  if (status.code() == code && std::string(status.message()).find(words) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "got " << status;
}

template <typename Result>
testing::AssertionResult IsRefused(const Result& result, std::string_view words) {
  return Fails(result, absl::StatusCode::kInvalidArgument, words);
}

}  // namespace nnhal

#define ASSERT_OK(expression) ASSERT_EQ(::nnhal::StatusOf(expression), absl::OkStatus())

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations and names.
#define ASSERT_OK_AND_ASSIGN(target, expression) \
  ASSERT_OK_AND_ASSIGN_THROUGH(NNHAL_JOIN(result_, __LINE__), target, expression)
#define ASSERT_OK_AND_ASSIGN_THROUGH(result, target, expression) \
  auto result = (expression);                                    \
  ASSERT_OK(result);                                             \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
