#include <utility>

#include "tests/vts/harness/test_request.h"
#include "tests/vts/validation/mutants.h"
#include "tests/vts/validation/refusal.h"

namespace nnhal::vts {
namespace {

// A pool crosses to the daemon once, and a copied constant with every mutant.
TestCase WithLargeConstantsPooled(TestCase test) {
  constexpr size_t kLargestCopy = 128;
  for (TestOperand& operand : test.main.operands) {
    if (operand.lifetime == OperandLifetime::kConstantCopy && operand.data.size() > kLargestCopy) {
      operand.lifetime = OperandLifetime::kConstantPool;
    }
  }
  return test;
}

class Trial {
 public:
  Trial(const Target& target, double share, Random& random)
      : target_(target), share_(share), random_(random) {}

  MutationResult Run(const TestCase& test) && {
    if (const absl::Status status = TryAll(test); !status.ok()) {
      result_.failures.emplace_back(status.message());
    }
    return std::move(result_);
  }

 private:
  absl::Status TryAll(const TestCase& test) {
    NNHAL_ASSIGN_OR_RETURN(const Model model, ToModel(WithLargeConstantsPooled(test)));
    // If the original were refused too, refusing its mutants would show nothing.
    NNHAL_RETURN_IF_ERROR(target_.GetSupportedOperations(model).status(), "the original");
    for (const Mutant& mutant : ListMutants(model)) {
      if (!IsDrawn()) continue;
      Model changed = model;
      mutant.apply(changed);
      Note(mutant.family, mutant.description, ExpectInvalidModel(target_, changed));
    }
    TryOptions(model);
    return TryRequests(model, test);
  }

  void TryOptions(const Model& model) {
    const auto attempt = [&](int family, int32_t code, const PrepareOptions& options) {
      if (!IsDrawn()) return;
      Note(family, Text("code ", code),
           ExpectInvalid(target_.Prepare(model, options).status(), "prepare"));
    };
    for (const int32_t code : {-1, 3}) {
      attempt(20, code, {.preference = Preference{code}});
      attempt(21, code, {.priority = Priority{code}});
    }
  }

  absl::Status TryRequests(const Model& model, const TestCase& test) {
    const absl::StatusOr<Executor> execute = target_.Prepare(model, {});
    if (!execute.ok()) return absl::OkStatus();  // The case's own test judges that.
    NNHAL_ASSIGN_OR_RETURN(const TestRequest original, TestRequest::Create(test.main));
    for (const auto& [family, list] :
         {std::pair(23, &Request::inputs), std::pair(24, &Request::outputs)}) {
      for (int64_t i = 0; i < std::ssize(original.request().*list); ++i) {
        if (!IsDrawn()) continue;
        Request request = original.request();
        (request.*list).erase((request.*list).begin() + i);
        Note(family, Text("argument ", i, " dropped"),
             ExpectInvalidRun(target_, *execute, request,
                              {.hints = i % 2 == 0 ? Hints() : UnknownHints()}));
      }
    }
    return absl::OkStatus();
  }

  bool IsDrawn() { return random_.Chance(share_); }

  void Note(int family, const std::string& description, const absl::Status& verdict) {
    result_.tried.push_back(family);
    if (verdict.ok()) return;
    result_.failures.push_back(Text("V", family, ", ", description, ": ", verdict.message()));
  }

  const Target& target_;
  double share_;
  Random& random_;
  MutationResult result_;
};

}  // namespace

std::string StructureOf(const TestCase& test) {
  std::string key;
  const auto add = [&key](auto number) { key += std::to_string(static_cast<int>(number)) + ' '; };
  for (const TestOperand& operand : test.main.operands) {
    add(operand.type);
    add(operand.lifetime);
    add(operand.rank());
  }
  for (const Operation& operation : test.main.operations) {
    key += ';';
    add(operation.type);
    for (const int32_t index : operation.inputs) add(index);
    key += '>';
    for (const int32_t index : operation.outputs) add(index);
  }
  return key;
}

MutationResult TryMutants(const Target& target, const TestCase& test, double share,
                          Random& random) {
  return Trial(target, share, random).Run(test);
}

}  // namespace nnhal::vts
