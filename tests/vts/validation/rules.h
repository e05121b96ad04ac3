// Tests of the rules in docs/validation.md. Each row changes one thing in a good model or request,
// and says with which words nnhal refuses the result, or that the rules allow it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/vts/harness/runner.h"

namespace nnhal::vts {

// All that a client sends on the way to one run.
struct Attempt {
  explicit Attempt(const TestCase& test);

  Operand& operand(int32_t index) { return model.main.operands[index]; }
  Operation& operation(int32_t index) { return model.main.operations[index]; }
  DataLocation& input(int32_t index) { return request.inputs[index].location; }
  DataLocation& output(int32_t index) { return request.outputs[index].location; }

  // Adds an operand to the main subgraph, and to no list.
  Operand& Append(const OperandInfo& info, OperandLifetime lifetime);

  TestCase test;  // Has the answer.
  Model model;
  PrepareOptions prepare;
  void (*after_prepare)(Attempt&) = nullptr;
  Request request;
  ExecuteOptions execute;

  // A file to offer as a pool.
  struct {
    UniqueFd fd;
    int64_t offset = 0;
    int64_t size = 0;
    int protection = 0;
  } file;
};

// The stage that must refuse a row, or that an allowed one must get through.
enum class Stage : uint8_t {
  kHandOver,  // Of Attempt::file.
  kModel,     // The support query, and prepare.
  kPrepare,
  kRun,
  kAfterValidation,  // The support query succeeds, but says no or is followed by an error.
};

inline constexpr const char* kAllowed = nullptr;

struct RuleRow {
  const char* rule;
  const char* name;
  void (*change)(Attempt&);
  const char* words;
};

struct RuleTable {
  Stage stage;
  TestCase original;
  std::vector<RuleRow> rows;
  bool needs_shared_memory = false;
};

std::vector<RuleTable> OperandRules();
std::vector<RuleTable> BuiltInRules();
std::vector<RuleTable> SubgraphRules();
std::vector<RuleTable> RequestRules();
std::vector<RuleTable> AllRules();

// Unsupported if the row needs a run, and the device declines the model.
Outcome TryRule(const Target& target, const RuleTable& table, const RuleRow& row, bool check_words);

// The model that most rows start from. Its tensors are TENSOR_FLOAT32 [2], and x equals y.
//   sum = x + y;  first = sum + copied;  second = sum + pooled
TestCase ThreeAdds();
enum ThreeAddsOperand : int32_t { kX, kY, kCopied, kPooled, kFuse, kSum, kFirst, kSecond };

}  // namespace nnhal::vts
