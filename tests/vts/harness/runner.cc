#include "tests/vts/harness/runner.h"

#include <algorithm>
#include <chrono>
#include <optional>

#include "tests/vts/harness/compare.h"

namespace nnhal::vts {
namespace {

constexpr std::chrono::milliseconds kEndlessLoopTimeout{1};

Outcome Failed(const absl::Status& status) {
  return {Verdict::kFailed, std::string(status.message())};
}

absl::Status CheckTiming(const ExecutionResult& result, bool asked) {
  if (!result.timing) return absl::OkStatus();
  if (!asked || !result.outputs_sufficient()) return GeneralFailure("got a timing that is not due");
  const auto [on_device, in_driver] = *result.timing;
  if (on_device.count() < 0 || on_device > in_driver) {
    return GeneralFailure("took ", on_device.count(), " ns on the device, but ", in_driver.count(),
                          " ns in the driver");
  }
  return absl::OkStatus();
}

absl::Status CheckOutput(const TestCase& test, const TestOperand& expected,
                         const OutputShape& shape, std::span<const std::byte> actual) {
  if (!shape.is_sufficient) {
    return GeneralFailure("was called too small, for the shape ", ShapeText(shape.dimensions));
  }
  if (shape.dimensions != expected.dimensions &&
      (!expected.ignored || test.multinomial_tolerance)) {
    return GeneralFailure("has shape ", ShapeText(shape.dimensions), ", expected ",
                          ShapeText(expected.dimensions));
  }
  return CompareOutput(test, expected, actual);
}

// After a run with too little room, a dimension may still be unknown.
absl::Status CheckNeededShape(const TestOperand& expected, const OutputShape& shape,
                              bool is_short) {
  if (shape.is_sufficient == is_short) {
    return GeneralFailure(is_short ? "was not called too small" : "was called too small");
  }
  if (std::ssize(shape.dimensions) != expected.rank() ||
      !Satisfies(expected.dimensions, {shape.dimensions})) {
    return GeneralFailure("needs the shape ", ShapeText(shape.dimensions), ", expected ",
                          ShapeText(expected.dimensions));
  }
  return absl::OkStatus();
}

ExecuteOptions OptionsFor(const RunStyle& style) {
  return {.measure_timing = style.measure_timing,
          .hints = style.with_hints ? UnknownHints() : Hints()};
}

bool HasOutputOfUnknownShape(const Model& model) {
  return std::ranges::any_of(model.main.outputs, [&](int32_t index) {
    const Operand& output = model.main.operands[index];
    return !IsFullyKnown(output);
  });
}

absl::Status RunOnce(const Executor& execute, const Model& model, const TestCase& test,
                     const RunStyle& style, bool too_small, RequestPools* pools) {
  NNHAL_ASSIGN_OR_RETURN(TestRequest request, TestRequest::Create(test.main, style.memory, pools));
  if (too_small) request.Shorten(0);
  absl::StatusOr<ExecutionResult> answer =
      execute(request.request(), OptionsFor(style), style.call);
  if (style.call.is_fenced() && HasOutputOfUnknownShape(model)) {
    if (absl::IsInvalidArgument(answer.status())) return absl::OkStatus();
    return GeneralFailure("an output of unknown shape must be refused, got ", answer.status());
  }
  NNHAL_ASSIGN_OR_RETURN(const ExecutionResult result, std::move(answer), "the run failed");
  NNHAL_RETURN_IF_ERROR(request.CheckForStrayWrites());
  if (result.output_shapes.size() != test.main.outputs.size()) {
    return GeneralFailure("got ", result.output_shapes.size(), " shapes for ",
                          test.main.outputs.size(), " outputs");
  }
  for (size_t i = 0; i < test.main.outputs.size(); ++i) {
    const TestOperand& expected = test.main.operands[test.main.outputs[i]];
    const OutputShape& shape = result.output_shapes[i];
    NNHAL_RETURN_IF_ERROR(too_small ? CheckNeededShape(expected, shape, i == 0)
                                    : CheckOutput(test, expected, shape, request.output(i)),
                          "output ", i);
  }
  return CheckTiming(result, style.measure_timing);
}

Outcome ExpectAnswer(const Executor& execute, const Model& model, const TestCase& test,
                     const RunOptions& options) {
  const TestOperand& first = test.main.operands[test.main.outputs[0]];
  const bool can_be_too_small =
      options.shapes == OutputShapes::kUnknown && first.rank() > 0 && first.byte_size() > 1;
  for (const RunStyle& style : options.styles) {
    for (const bool too_small : {false, true}) {
      if (too_small && (!can_be_too_small || style.call.in_driver_buffers)) continue;
      const absl::Status status =
          RunOnce(execute, model, test, style, too_small, options.shared_pools);
      if (status.ok()) continue;
      return Failed(WithContext(
          status,
          Text(options.shapes == OutputShapes::kKnown ? "known" : "unknown", " shapes",
               too_small ? ", too small" : "", style.memory.as_bytes ? ", bytes" : "",
               style.memory.padded ? ", padded" : "", style.measure_timing ? ", timed" : "",
               style.with_hints ? ", with hints" : "",
               style.call.in_driver_buffers ? ", in driver buffers" : "", ", ", style.call.call)));
    }
  }
  return {};
}

// Where only its rank is declared, an empty output needs room like any other.
std::optional<TestCase> WithEmptyOutputsInexact(const TestCase& test) {
  std::optional<TestCase> changed;
  for (const int32_t index : test.main.outputs) {
    if (!test.main.operands[index].is_exact || test.main.operands[index].rank() == 0) continue;
    if (!changed) changed = test;
    changed->main.operands[index].is_exact = false;
  }
  return changed;
}

Outcome ExpectTimeout(const Executor& execute, const TestCase& test, const RunOptions& options) {
  for (const RunStyle& style : options.styles) {
    const absl::StatusOr<TestRequest> request = TestRequest::Create(test.main, style.memory);
    if (!request.ok()) return Failed(request.status());
    ExecuteOptions run_options = OptionsFor(style);
    run_options.loop_timeout = kEndlessLoopTimeout;
    const absl::Status status = execute(request->request(), run_options, style.call).status();
    const ErrorStatus error = ErrorStatusOf(status);
    if (error != ErrorStatus::kMissedDeadlineTransient &&
        error != ErrorStatus::kMissedDeadlinePersistent) {
      return {Verdict::kFailed,
              Text(style.call.call, ": expected a missed deadline, got ", status)};
    }
  }
  return {};
}

Outcome ExpectFailure(const Target& target, const Model& model, const TestCase& test,
                      const RunOptions& options) {
  const absl::StatusOr<TestRequest> request =
      TestRequest::Create(test.main, options.styles.front().memory);
  if (!request.ok()) return Failed(request.status());
  const absl::Status error = [&]() -> absl::Status {
    NNHAL_RETURN_IF_ERROR(AskForSupport(target, model));
    NNHAL_ASSIGN_OR_RETURN(const Executor execute, target.Prepare(model, {}));
    NNHAL_ASSIGN_OR_RETURN(const ExecutionResult result, execute(request->request(), {}, {}));
    return result.outputs_sufficient() ? absl::OkStatus()
                                       : GeneralFailure("an output is too small");
  }();
  if (error.ok()) return {Verdict::kFailed, "ran without an error, but is meant to fail"};
  if (absl::IsUnavailable(error)) return Failed(error);  // A crash is no refusal.
  if (const absl::Status stray = request->CheckForStrayWrites(); !stray.ok()) return Failed(stray);
  if (options.check_error_words && error.message().find(test.error_words) == std::string::npos) {
    return {Verdict::kFailed,
            Text("expected the words \"", test.error_words, "\" in: ", error.message())};
  }
  return {};
}

}  // namespace

Outcome OutcomeOf(const absl::Status& status) {
  if (status.ok()) return {};
  return {absl::IsUnimplemented(status) ? Verdict::kUnsupported : Verdict::kFailed,
          std::string(status.message())};
}

absl::Status AskForSupport(const Target& target, const Model& model) {
  const absl::StatusOr<std::vector<OperationSupport>> support =
      target.GetSupportedOperations(model);
  // An error is never a way to say no.
  if (absl::IsUnimplemented(support.status())) return GeneralFailure(support.status());
  if (!support.ok()) return WithContext(support.status(), "the support query failed");
  if (support->size() != model.main.operations.size()) {
    return GeneralFailure("the support query gave ", support->size(), " verdicts for ",
                          model.main.operations.size(), " operations");
  }
  for (const OperationSupport& operation : *support) {
    if (!operation.supported) return Unsupported(operation.reason);
  }
  return absl::OkStatus();
}

Hints UnknownHints() {
  return {{{ExtensionCode(9, 1), {std::byte{1}, std::byte{2}}}}, {{"org.nnhal.vts.unknown", 9}}};
}

Outcome RunCase(const Target& target, const TestCase& test, RunOptions options) {
  std::erase_if(options.styles, [&](const RunStyle& style) { return !target.Offers(style.call); });
  absl::StatusOr<Model> model = ToModel(test, options.styles.front().memory.as_bytes);
  if (!model.ok()) return Failed(model.status());
  if (test.expectation == Expectation::kFailure) {
    return ExpectFailure(target, *model, test, options);
  }
  if (options.shapes == OutputShapes::kUnknown) {
    if (const auto inexact = WithEmptyOutputsInexact(test))
      return RunCase(target, *inexact, options);
    for (const int32_t output : model->main.outputs) {
      std::ranges::fill(model->main.operands[output].dimensions, 0);
    }
  }
  if (const absl::Status support = AskForSupport(target, *model); !support.ok()) {
    return OutcomeOf(support);
  }
  const absl::StatusOr<Executor> execute =
      target.Prepare(*model, {.hints = OptionsFor(options.styles.front()).hints});
  if (!execute.ok()) {
    return Failed(WithContext(execute.status(), "claimed the model, but cannot prepare it"));
  }
  return test.expectation == Expectation::kTimeout ? ExpectTimeout(*execute, test, options)
                                                   : ExpectAnswer(*execute, *model, test, options);
}

}  // namespace nnhal::vts
