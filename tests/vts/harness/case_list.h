// How to write a case. In its family's file in tests/vts/cases/, with the operands of value.h:
//
//   cases.Answer(kAdd, "broadcast", {F32({2, 2}, {1, 2, 3, 4}), F32({1}, {10}), 0},
//                {F32({2, 2}, {11, 12, 13, 14})}).AlsoFloat16();
//   cases.Refusal(kAdd, "bad_activation", {F32({1}, {1}), F32({1}, {2}), 7}, {F32({1})}, "got 7");
//   cases.Generator(kRelu, [](Random& random) -> Operands {
//     const Value input = random.Tensor(random.FloatOrQuant8Type(), {2, 3});
//     return {{input}, {input}};
//   });
//
// Each answer and refusal also runs with all its constants given at run time, and with all inputs
// but the first as constants in a pool. To run one family, and the vectors whose file names match:
//
//   build/tests/reference_test --gtest_filter='BuiltIn.convolution'
//   NNHAL_TEST_DATA=DIR build/tests/reference_test --gtest_filter='Vectors.*conv*'
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/vts/harness/random.h"
#include "tests/vts/harness/test_case.h"
#include "tests/vts/harness/value.h"

namespace nnhal::vts {

// Of the outputs only the type and quantization count: the reference device gives the rest.
struct Operands {
  Values inputs;
  Values outputs;
};

// Makes random cases, whose outputs have no shape or values yet.
struct CaseGenerator {
  std::string name;
  int count = 0;
  std::function<TestCase(Random&)> make;
};

// A case and its twins. Each call applies to all that the calls before it made, so
// `.AlsoFloat16().AlsoNchw()` gives four. Valid until the next case is added.
class CaseGroup {
 public:
  explicit CaseGroup(std::vector<TestCase>& cases) : cases_(cases), first_(cases.size() - 1) {}

  // The twins of variants.h.
  CaseGroup& AlsoFloat16();
  CaseGroup& AlsoSigned();
  CaseGroup& AlsoNchw(const std::vector<int>& images = {0});

  CaseGroup& Multinomial(double tolerance);
  CaseGroup& WithoutTolerance();

 private:
  CaseGroup& Also(const std::function<std::optional<TestCase>(const TestCase&)>& twin_of);

  std::vector<TestCase>& cases_;
  size_t first_;
};

// The cases of one family.
class CaseList {
 public:
  // The outputs that the specification gives for these inputs.
  CaseGroup Answer(OperationType type, std::string_view name, const Values& inputs,
                   const Values& outputs);

  // Arguments that must be refused at some step, by nnhal with `words` in its message.
  CaseGroup Refusal(OperationType type, std::string_view name, const Values& inputs,
                    const Values& outputs, std::string_view words = "");

  // Any other case. See graph_builder.h.
  CaseGroup Add(TestCase test);

  // `count` random cases, on which a device must agree with the reference device within the usual
  // tolerance. So all that `make` returns must be legal, and free of near ties that rounding could
  // decide either way. Sums of a few hundred terms in [-1, 1] are safe.
  void Generator(OperationType type, const std::function<Operands(Random&)>& make, int count = 24);
  void Generator(CaseGenerator generator);

  // The cases as written, and then with the variants that each gets.
  const std::vector<TestCase>& written() const { return cases_; }
  std::vector<TestCase> WithVariants() const;

  const std::vector<CaseGenerator>& generators() const { return generators_; }

 private:
  std::vector<TestCase> cases_;
  std::vector<CaseGenerator> generators_;
};

}  // namespace nnhal::vts
