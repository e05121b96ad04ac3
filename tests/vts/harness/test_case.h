// A test case as data: a model, the inputs to feed it, and what must come out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hal/model.h"

namespace nnhal::vts {

// On an output of the main subgraph, `dimensions` is the shape that a run must report.
struct TestOperand : OperandInfo {
  OperandLifetime lifetime = OperandLifetime::kTemporaryVariable;
  // The constant, the input to feed or the expected output. An input with none is omitted, unless
  // its shape is exact.
  std::vector<std::byte> data;
  int32_t subgraph = 0;  // Indexes TestCase::referenced, if the lifetime is SUBGRAPH.
  bool ignored = false;  // An output that is not compared.

  // Stored values: a quantized one is its integer, and a boolean is 0 or 1.
  std::vector<double> values() const;
  void SetValues(std::span<const double> values);
};

struct TestSubgraph {
  std::vector<TestOperand> operands;
  std::vector<Operation> operations;
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
};

enum class Expectation : uint8_t {
  kAnswer,   // The outputs.
  kFailure,  // An error, or a "no", at any step.
  kTimeout,  // MISSED_DEADLINE, from a loop that never ends.
};

struct TestCase {
  std::string name;
  TestSubgraph main;
  std::vector<TestSubgraph> referenced;
  bool relaxed = false;
  Expectation expectation = Expectation::kAnswer;
  std::string error_words;  // Part of nnhal's message. Other vendors' words are their own.

  // If set, output 0 is a sample, and each class's frequency is compared with the softmax of
  // input 0.
  std::optional<double> multinomial_tolerance;

  // Multiplies the tolerance, where the errors of several operations add up.
  double tolerance_factor = 1;

  // Over all subgraphs.
  bool Uses(OperandType type) const;
  std::vector<OperationType> OperationTypes() const;  // Sorted, and each once.
};

// The operation's name in tests and reports. A general operation has the name of NNAPI's, so here
// it gets a prefix: GENERAL_ADD.
std::string TestName(OperationType type);

// CONSTANT_POOL operands go into one pool, which is shared memory unless `as_bytes`.
absl::StatusOr<Model> ToModel(const TestCase& test, bool as_bytes = false);

}  // namespace nnhal::vts
