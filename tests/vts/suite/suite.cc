#include "tests/vts/suite/suite.h"

#include <algorithm>

#include "hal/operations/built_in_types.h"
#include "tests/vts/add_test.h"
#include "tests/vts/harness/oracle.h"
#include "tests/vts/harness/variants.h"
#include "tests/vts/protocol/protocol_tests.h"
#include "tests/vts/validation/mutants.h"
#include "tests/vts/validation/rules.h"

namespace nnhal::vts {
namespace {

constexpr std::pair<const char*, OutputShapes> kShapeGroups[] = {
    {"KnownShapes", OutputShapes::kKnown}, {"UnknownShapes", OutputShapes::kUnknown}};

// Each kind of pool with timing off and on. Pooled constants cross as shared memory in one group of
// tests, and as bytes in the other.
RunOptions MatrixFor(OutputShapes shapes, RequestPools& pools) {
  RunOptions options = {.shapes = shapes,
                        .styles = {{{.as_bytes = false, .padded = false}, false},
                                   {{.as_bytes = false, .padded = true}, true},
                                   {{.as_bytes = true, .padded = true}, false},
                                   {{.as_bytes = true, .padded = false}, true}},
                        .shared_pools = &pools};
  if (shapes == OutputShapes::kUnknown) std::ranges::reverse(options.styles);
  return options;
}

// Each other kind of call with timing and hints off and on, and then with driver buffers.
void AddEveryCall(RunOptions& options) {
  for (const Call call : kAllCalls) {
    for (const bool timed : {false, true}) {
      for (const bool with_hints : {false, true}) {
        if (call == Call::kPlain && !with_hints) continue;
        options.styles.push_back({{.padded = timed != with_hints}, timed, {call}, with_hints});
      }
    }
    options.styles.push_back({.call = {call, /*in_driver_buffers=*/true}});
  }
}

void Conclude(const Outcome& outcome) {
  if (outcome.verdict == Verdict::kUnsupported) GTEST_SKIP() << "unsupported: " << outcome.reason;
  if (outcome.verdict == Verdict::kFailed) ADD_FAILURE() << outcome.reason;
}

// Whether the specification gives the case's one operation a signed form.
bool HasSignedTwin(const TestCase& test) {
  using enum OperationType;
  constexpr OperationType kUnsignedOnly[] = {kCast, kHashtableLookup, kLshProjection,
                                             kQuantized16bitLstm};
  return test.main.operations.size() == 1 && test.Uses(OperandType::kTensorQuant8Asymm) &&
         std::ranges::count(kUnsignedOnly, built_in::InNnapi(test.main.operations[0].type)) == 0;
}

Outcome RunCoupled(const Target& target, const TestCase& test, bool every_call) {
  RunOptions options;
  for (const Call call : {Call::kPlain, Call::kBurst, Call::kFenced}) {
    if (every_call) options.styles.push_back({.call = {call}});
    if (every_call) options.styles.push_back({.measure_timing = true, .call = {call}});
  }
  Outcome of_unsigned = RunCase(target, test, options);
  Outcome of_signed = RunCase(target, *SignedTwin(test), options);
  if (of_unsigned.verdict == Verdict::kFailed) return of_unsigned;
  if (of_signed.verdict == Verdict::kFailed || of_signed.verdict == of_unsigned.verdict) {
    return of_signed;
  }
  return {Verdict::kFailed, Text("only one of the signed and unsigned forms is supported: ",
                                 of_unsigned.reason, of_signed.reason)};
}

void ExpectPositive(const Performance& performance, const std::string& of) {
  EXPECT_GT(performance.exec_time, 0) << of;
  EXPECT_GT(performance.power_usage, 0) << of;
}

}  // namespace

void Suite::AddDeviceTests() {
  AddTest("Device", "has_a_version_and_a_type", [this] {
    const DeviceInfo& info = target_->info();
    EXPECT_FALSE(info.version.empty());
    EXPECT_TRUE(info.type >= DeviceType::kOther && info.type <= DeviceType::kAccelerator);
  });
  AddTest("Device", "states_its_performance", [this] {
    const Capabilities& capabilities = target_->info().capabilities;
    ExpectPositive(capabilities.relaxed_scalar, "relaxed scalars");
    ExpectPositive(capabilities.relaxed_tensor, "relaxed tensors");
    ExpectPositive(capabilities.if_operation, "IF");
    ExpectPositive(capabilities.while_operation, "WHILE");
    OperandType previous{-1};
    for (const auto& [type, performance] : capabilities.operands) {
      ExpectPositive(performance, Text(type));
      EXPECT_TRUE(type > previous) << type << " is out of order";
      EXPECT_TRUE(type != OperandType::kSubgraph);
      previous = type;
    }
  });
}

void Suite::AddRuleTests() {
  for (const RuleTable& table : AllRules()) {
    for (const RuleRow& row : table.rows) {
      AddTest("Rules", Text(row.rule, "/", row.name), [this, table, row] {
        const Outcome outcome = TryRule(*target_, table, row, /*check_words=*/false);
        report_.AddRule(outcome.verdict);
        Conclude(outcome);
      });
    }
  }
}

void Suite::AddProtocolTests(const ServedDevice& device) {
  for (const auto& [group, list] : {std::pair("Buffers", &BufferTests),
                                    {"Bursts", &BurstTests},
                                    {"Cache", &CacheTests},
                                    {"Fences", &FenceTests},
                                    {"Service", &ServiceTests}}) {
    for (const ProtocolTest& test : list()) {
      AddTest(group, test.name, [this, device, test] {
        const Outcome outcome = OutcomeOf(test.run(device));
        report_.AddProtocolTest(outcome.verdict);
        Conclude(outcome);
      });
    }
  }
}

void Suite::AddCase(TestCase test) {
  const auto shared = std::make_shared<const TestCase>(std::move(test));
  if (shared->expectation != Expectation::kAnswer) {
    AddTest("MeantToFail", shared->name, [this, shared] { Run(*shared, OutputShapes::kKnown); });
    return;
  }
  for (const auto& [group, shapes] : kShapeGroups) {
    AddTest(group, shared->name, [this, shared, shapes = shapes] { Run(*shared, shapes); });
  }
  if (HasSignedTwin(*shared)) {
    AddTest("Coupling", shared->name,
            [this, shared] { Conclude(RunCoupled(*target_, *shared, GetsEveryCall(*shared))); });
  }
  if (options_.mutant_share > 0 && mutated_structures_.insert(StructureOf(*shared)).second) {
    AddTest("Mutants", shared->name, [this, shared] { RunMutants(*shared); });
  }
}

void Suite::AddRandomCases(const CaseGenerator& generator) {
  for (int index = 0; index < generator.count; ++index) {
    for (const auto& [group, shapes] : kShapeGroups) {
      AddTest(group, Text(generator.name, "_", index), [this, generator, index, shapes = shapes] {
        const absl::StatusOr<TestCase> test =
            GenerateCase(generator, options_.seed, index, *oracle_);
        ASSERT_TRUE(test.ok()) << test.status();
        Run(*test, shapes);
      });
    }
  }
}

bool Suite::GetsEveryCall(const TestCase& test) const {
  return test.expectation == Expectation::kTimeout ||
         Random(options_.seed, test.name).Chance(options_.matrix_share);
}

void Suite::Run(const TestCase& test, OutputShapes shapes) {
  RunOptions matrix = MatrixFor(shapes, pools_);
  Outcome outcome = RunCase(*target_, test, matrix);
  if (outcome.verdict == Verdict::kPassed && GetsEveryCall(test)) {
    matrix.styles = {{.with_hints = true}};
    AddEveryCall(matrix);
    outcome = RunCase(*target_, test, matrix);
  }
  report_.AddCase(test, shapes, outcome.verdict);
  Conclude(outcome);
}

void Suite::RunMutants(const TestCase& test) {
  Random random(options_.seed, test.name);
  const MutationResult result = TryMutants(*target_, test, options_.mutant_share, random);
  report_.AddMutants(result.tried, std::ssize(result.failures));
  for (const std::string& failure : result.failures) ADD_FAILURE() << failure;
}

}  // namespace nnhal::vts
