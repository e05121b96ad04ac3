#include "tests/vts/validation/rules.h"

#include <algorithm>
#include <iterator>

#include "tests/vts/harness/compare.h"
#include "tests/vts/harness/graph_builder.h"
#include "tests/vts/validation/refusal.h"

namespace nnhal::vts {
namespace {

absl::Status CheckAnswer(const Attempt& attempt, const absl::StatusOr<ExecutionResult>& result) {
  if (!result.ok()) return WithContext(result.status(), "the run failed");
  if (!result->outputs_sufficient()) return GeneralFailure("an output was called too small");
  const TestSubgraph& main = attempt.test.main;
  for (size_t i = 0; i < main.outputs.size(); ++i) {
    const DataLocation& location = attempt.request.outputs[i].location;
    const std::byte* data =
        attempt.request.pools[location.pool_index].memory->data() + location.offset;
    NNHAL_RETURN_IF_ERROR(CompareOutput(attempt.test, main.operands[main.outputs[i]],
                                        {data, static_cast<size_t>(location.length)}),
                          "output ", i);
  }
  return absl::OkStatus();
}

// `words` is kAllowed if the attempt must succeed. Unimplemented stands for a skip.
absl::Status Judge(const Target& target, Stage stage, Attempt& attempt, const char* words) {
  const bool allowed = words == kAllowed;
  if (stage == Stage::kHandOver) {
    const auto& [fd, offset, size, protection] = attempt.file;
    const absl::Status answer = target.HandOver(fd.get(), offset, size, protection);
    return allowed ? answer : ExpectInvalid(answer, "the handover", words);
  }
  if (stage == Stage::kModel && !allowed) return ExpectInvalidModel(target, attempt.model, words);
  if (stage == Stage::kPrepare && !allowed) {
    return ExpectInvalid(target.Prepare(attempt.model, attempt.prepare).status(), "prepare", words);
  }

  absl::Status support = AskForSupport(target, attempt.model);
  if (absl::IsUnimplemented(support) && stage == Stage::kModel) return absl::OkStatus();
  if (absl::IsUnimplemented(support) && stage == Stage::kAfterValidation) {
    return ExpectInvalid(InvalidArgument(support.message()), "the support query", words);
  }
  if (!support.ok()) return support;
  const absl::StatusOr<Executor> execute = target.Prepare(attempt.model, attempt.prepare);
  if (absl::IsDeadlineExceeded(execute.status()) && HasPassed(attempt.prepare.deadline)) {
    return absl::OkStatus();
  }
  if (!execute.ok()) return GeneralFailure("prepare failed: ", execute.status());
  if (stage == Stage::kModel || stage == Stage::kPrepare) return absl::OkStatus();

  if (attempt.after_prepare != nullptr) attempt.after_prepare(attempt);
  if (!allowed) return ExpectInvalidRun(target, *execute, attempt.request, attempt.execute, words);
  const absl::StatusOr<ExecutionResult> result = (*execute)(attempt.request, attempt.execute, {});
  if (absl::IsDeadlineExceeded(result.status()) && HasPassed(attempt.execute.deadline)) {
    return absl::OkStatus();
  }
  const absl::Status verdict = CheckAnswer(attempt, result);
  return verdict.ok() ? verdict : GeneralFailure(verdict.message());
}

}  // namespace

Attempt::Attempt(const TestCase& test)
    : test(test),
      model(ToModel(test).value()),
      request(TestRequest::Create(test.main).value().request()) {}

Operand& Attempt::Append(const OperandInfo& info, OperandLifetime lifetime) {
  return model.main.operands.emplace_back(Operand{info, lifetime});
}

TestCase ThreeAdds() {
  GraphBuilder builder;
  for (const Value& value : {F32({2}, {1, 2}), F32({2}, {1, 2}), F32({2}, {10, 20}).Constant(),
                             F32({2}, {100, 200}).InPool(), Value(0)}) {
    builder.Add(value);
  }
  builder.Apply(OperationType::kAdd, {kX, kY, kFuse}, {builder.Temporary(F32({2}))});
  builder.Apply(OperationType::kAdd, {kSum, kCopied, kFuse}, {builder.Output(F32({2}, {12, 24}))});
  builder.Apply(OperationType::kAdd, {kSum, kPooled, kFuse},
                {builder.Output(F32({2}, {102, 204}))});
  return {.main = builder.graph()};
}

std::vector<RuleTable> AllRules() {
  std::vector<RuleTable> all;
  for (const auto tables : {OperandRules, BuiltInRules, SubgraphRules, RequestRules}) {
    std::ranges::move(tables(), std::back_inserter(all));
  }
  return all;
}

Outcome TryRule(const Target& target, const RuleTable& table, const RuleRow& row,
                bool check_words) {
  if (table.needs_shared_memory && !target.SharesMemory()) {
    return {Verdict::kUnsupported, "it needs shared memory"};
  }
  // If the original were refused too, refusing the row would show nothing.
  Attempt attempt(table.original);
  if (const auto support = target.GetSupportedOperations(attempt.model); !support.ok()) {
    return {Verdict::kFailed, Text("the original was refused: ", support.status())};
  }
  row.change(attempt);
  const bool any_words = row.words != kAllowed && !check_words;
  return OutcomeOf(Judge(target, table.stage, attempt, any_words ? "" : row.words));
}

}  // namespace nnhal::vts
