// Tests the suite's own parts, and with them the validator: in this process, a refusal must also
// have the right words.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <zlib.h>

#include <filesystem>
#include <set>

#include "driver/driver.h"
#include "hal/operations/table.h"
#include "tests/vts/cases/families.h"
#include "tests/vts/harness/compare.h"
#include "tests/vts/harness/graph_builder.h"
#include "tests/vts/harness/vectors.h"
#include "tests/vts/validation/mutants.h"
#include "tests/vts/validation/rules.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal::vts {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

std::unique_ptr<Target> Reference() {
  return InProcess(driver::CreateDevice(reference::CreateBackend(), reference::CreateBackend()));
}

TEST(Validator, NamesEachBrokenRuleAndAcceptsWhatIsAllowed) {
  const std::unique_ptr<Target> target = Reference();
  for (const RuleTable& table : AllRules()) {
    for (const RuleRow& row : table.rows) {
      const Outcome outcome = TryRule(*target, table, row, /*check_words=*/true);
      EXPECT_TRUE(outcome.verdict == Verdict::kPassed)
          << row.rule << " " << row.name << ": " << outcome.reason;
    }
  }
}

TEST(Validator, RefusesASampleOfEachMutationFamily) {
  const std::unique_ptr<Target> target = Reference();
  const CaseList cases = AllBuiltInCases();
  std::set<std::string> structures;
  std::set<int> families;
  Random random(1);
  for (const TestCase& test : cases.written()) {
    if (test.expectation != Expectation::kAnswer || !structures.insert(StructureOf(test)).second) {
      continue;
    }
    const MutationResult result = TryMutants(*target, test, 0.1, random);
    EXPECT_THAT(result.failures, IsEmpty()) << test.name;
    families.insert(result.tried.begin(), result.tried.end());
  }
  for (int family = 1; family <= 24; ++family) {
    // V22 is one fixed model, among the rules.
    EXPECT_EQ(families.contains(family), family != 22) << "V" << family;
  }
}

TEST(Coverage, EachRuleHasARowThatBreaksIt) {
  std::set<std::string> broken;
  for (const RuleTable& table : AllRules()) {
    for (const RuleRow& row : table.rows) {
      if (row.words != kAllowed) broken.insert(row.rule);
    }
  }
  for (const auto& [group, count] :
       {std::pair('M', 33), {'R', 10}, {'C', 4}, {'H', 11}, {'X', 9}}) {
    for (int i = 1; i <= count; ++i) EXPECT_TRUE(broken.contains(Text(group, i))) << group << i;
  }
}

TEST(Coverage, EachOperationHasAKnownAnswer) {
  const CaseList cases = AllBuiltInCases();
  std::set<OperationType> answered;
  for (const TestCase& test : cases.written()) {
    if (test.expectation != Expectation::kAnswer || test.main.operations.size() > 1) continue;
    answered.insert(test.main.operations[0].type);
  }
  for (int32_t code = 0; code < kCoreOperationCount; ++code) {
    EXPECT_TRUE(answered.contains(OperationType{code})) << OperationType{code};
  }
  for (const OperationSpec& spec : BuiltInOperations()) {
    EXPECT_TRUE(answered.contains(spec.type)) << TestName(spec.type);
  }
}

TEST(Coverage, NoTwoCasesShareAName) {
  std::set<std::string> names;
  for (const TestCase& test : AllBuiltInCases().WithVariants()) {
    EXPECT_TRUE(names.insert(test.name).second) << test.name;
  }
}

TEST(CompareOutput, HoldsEachTypeToItsTolerance) {
  const struct {
    Value expected;
    double close;
    double far;
  } rows[] = {
      {F32({1}, {0}), 9e-6, 1.1e-5},
      {F32({1}, {1e6}), 1e6 + 0.5, 1e6 + 1},
      {F16({1}, {1}), 1.009, 1.011},
      {QU8({1}, 1, 0, {7}), 8, 9},
      {QS8({1}, 1, 0, {-128}), -127, 127},
      {I32({1}, {7}), 7, 8},
      {Plain(kTensorBfloat16, {1}, {1}), 1.07, 1.09},
      {Plain(kTensorFloat64, {1}, {1}), 1 + 9e-13, 1 + 2e-12},
      {Plain(kTensorUint8, {1}, {7}), 7, 8},
      {B8({1}, {1}), 1, 0},
      {F32({1}, {kInfinity}), kInfinity, 3e38},
      {F32({1}, {kNan}), -kNan, 0},
      {F32({1}, {0}), -0.0, kNan},
  };
  for (const auto& [expected, close, far] : rows) {
    const TestCase test = {.main = SingleOperation(kAbs, {expected}, {expected})};
    EXPECT_TRUE(CompareOutput(test, expected, Value(expected, {close}).data).ok()) << close;
    EXPECT_FALSE(CompareOutput(test, expected, Value(expected, {far}).data).ok()) << far;
  }
}

TEST(CompareOutput, TellsApartIntegersThatAreOneDouble) {
  const Value expected = U64({1}, {UINT64_MAX});
  const TestCase test = {.main = SingleOperation(kAbs, {expected}, {expected})};
  EXPECT_EQ(CompareOutput(test, expected, U64({1}, {UINT64_MAX - 1}).data).message(),
            "element 0 is 18446744073709551614, expected 18446744073709551615");
}

TEST(CompareOutput, JudgesASampleByItsFrequencies) {
  const TestCase test = {
      .main = SingleOperation(kRandomMultinomial, {F32({1, 2}, {3, 3})}, {I32({1, 4})}),
      .multinomial_tolerance = 0.1};
  const auto is_accepted = [&](const Numbers& sample) {
    return CompareOutput(test, I32({1, 4}), I32({1, 4}, sample).data).ok();
  };
  EXPECT_TRUE(is_accepted({0, 1, 1, 0}));
  EXPECT_FALSE(is_accepted({0, 1, 1, 1}));
  EXPECT_FALSE(is_accepted({0, 1, 2, 0}));
}

absl::StatusOr<std::vector<TestCase>> ReadText(const std::string& text) {
  const std::string path = Text(testing::TempDir(), "nnhal_vectors_", getpid(), ".jsonl.gz");
  gzFile file = gzopen(path.c_str(), "wb");
  gzputs(file, text.c_str());
  gzclose(file);
  absl::StatusOr<std::vector<TestCase>> cases = ReadVectors({path});
  std::filesystem::remove(path);
  return cases;
}

TEST(ReadVectors, ReadsACaseAndNamesTheLineOfABadOne) {
  const auto operand = [](const char* lifetime, const char* data) {
    return Text(R"({"type": "TENSOR_FLOAT16", "dimensions": [2], "scale": 0, "zero_point": 0, )",
                R"("lifetime": ")", lifetime, R"(", "data": )", data, "}");
  };
  const auto line = [&](int output) {
    return Text(
        R"({"name": "negate", "relaxed": false, "expect_failure": false, "referenced": [],)",
        R"("main": {"operands": [)", operand("SUBGRAPH_INPUT", R"([1.5, "inf"])"), ",",
        operand("SUBGRAPH_OUTPUT", R"([-1.5, "-inf"])"),
        R"(], "operations": [{"type": "NEG", "inputs": [0], "outputs": [1]}],)",
        R"("inputs": [0], "outputs": [)", output, "]}}\n");
  };
  const auto cases = ReadText(line(1));
  ASSERT_TRUE(cases.ok()) << cases.status();
  EXPECT_EQ(cases->front().main.operands[1].values(), (Numbers{-1.5, -kInfinity}));
  EXPECT_EQ(RunCase(*Reference(), cases->front(), {}).reason, "");

  EXPECT_THAT(Text(ReadText(line(1) + line(2)).status()),
              HasSubstr("line 2: there is no operand 2"));
  EXPECT_THAT(Text(ReadText("{").status()), HasSubstr("line 1"));
  EXPECT_THAT(Text(ReadText("").status()), HasSubstr("holds no case"));
}

}  // namespace
}  // namespace nnhal::vts
