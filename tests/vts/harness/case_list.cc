#include "tests/vts/harness/case_list.h"

#include <algorithm>
#include <utility>

#include "tests/vts/harness/graph_builder.h"
#include "tests/vts/harness/variants.h"

namespace nnhal::vts {

CaseGroup& CaseGroup::Also(const std::function<std::optional<TestCase>(const TestCase&)>& twin_of) {
  const size_t end = cases_.size();
  for (size_t i = first_; i < end; ++i) {
    if (std::optional<TestCase> twin = twin_of(cases_[i])) cases_.push_back(*std::move(twin));
  }
  return *this;
}

CaseGroup& CaseGroup::AlsoFloat16() { return Also(Float16Twin); }
CaseGroup& CaseGroup::AlsoSigned() { return Also(SignedTwin); }

CaseGroup& CaseGroup::AlsoNchw(const std::vector<int>& images) {
  return Also([&](const TestCase& test) { return NchwTwin(test, images); });
}

CaseGroup& CaseGroup::Multinomial(double tolerance) {
  for (size_t i = first_; i < cases_.size(); ++i) cases_[i].multinomial_tolerance = tolerance;
  return *this;
}

CaseGroup& CaseGroup::WithoutTolerance() {
  for (size_t i = first_; i < cases_.size(); ++i) cases_[i].tolerance_factor = 0;
  return *this;
}

CaseGroup CaseList::Add(TestCase test) {
  cases_.push_back(std::move(test));
  return CaseGroup(cases_);
}

CaseGroup CaseList::Answer(OperationType type, std::string_view name, const Values& inputs,
                           const Values& outputs) {
  return Add(
      {.name = Text(TestName(type), "/", name), .main = SingleOperation(type, inputs, outputs)});
}

CaseGroup CaseList::Refusal(OperationType type, std::string_view name, const Values& inputs,
                            const Values& outputs, std::string_view words) {
  const CaseGroup group = Answer(type, name, inputs, outputs);
  cases_.back().expectation = Expectation::kFailure;
  cases_.back().error_words = words;
  return group;
}

void CaseList::Generator(CaseGenerator generator) {
  // A name seeds its cases, so it must not depend on what other families have added.
  const auto namesakes = std::ranges::count_if(generators_, [&](const CaseGenerator& other) {
    return other.name.starts_with(generator.name + "_");
  });
  generator.name += Text("_", namesakes);
  generators_.push_back(std::move(generator));
}

void CaseList::Generator(OperationType type, const std::function<Operands(Random&)>& make,
                         int count) {
  Generator({Text(TestName(type), "/random"), count, [type, make](Random& random) {
               const Operands operands = make(random);
               return TestCase{.main = SingleOperation(type, operands.inputs, operands.outputs)};
             }});
}

std::vector<TestCase> CaseList::WithVariants() const {
  std::vector<TestCase> all;
  for (const TestCase& test : cases_) {
    all.push_back(test);
    for (const auto variant_of : {WithConstantsAsInputs, WithInputsAsConstants}) {
      if (std::optional<TestCase> variant = variant_of(test)) all.push_back(*std::move(variant));
    }
  }
  return all;
}

}  // namespace nnhal::vts
