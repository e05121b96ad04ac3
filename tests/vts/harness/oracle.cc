#include "tests/vts/harness/oracle.h"

#include "tests/vts/harness/test_request.h"
#include "tests/vts/harness/variants.h"

namespace nnhal::vts {
namespace {

absl::Status FillInOutputs(TestCase& test, const Target& oracle) {
  for (const int32_t index : test.main.outputs) {
    TestOperand& output = test.main.operands[index];
    output.is_exact = output.is_exact && output.rank() == 0;
    output.dimensions.clear();
  }
  NNHAL_ASSIGN_OR_RETURN(const Model model, ToModel(test, /*as_bytes=*/true));
  NNHAL_ASSIGN_OR_RETURN(const Executor execute, oracle.Prepare(model, {}));

  // A run with too little room tells how much at least one more output needs.
  for (size_t attempt = 0; attempt <= test.main.outputs.size(); ++attempt) {
    NNHAL_ASSIGN_OR_RETURN(const TestRequest request,
                           TestRequest::Create(test.main, {.as_bytes = true}));
    NNHAL_ASSIGN_OR_RETURN(const ExecutionResult result, execute(request.request(), {}, {}));
    for (size_t i = 0; i < test.main.outputs.size(); ++i) {
      TestOperand& output = test.main.operands[test.main.outputs[i]];
      output.dimensions = result.output_shapes[i].dimensions;
      if (!result.outputs_sufficient()) continue;
      output.is_exact = output.is_tensor() && output.rank() == 0;
      output.data.assign(request.output(i).data(), request.output(i).data() + output.byte_size());
    }
    if (result.outputs_sufficient()) return absl::OkStatus();
  }
  return GeneralFailure("the outputs never fit the shapes that were reported");
}

}  // namespace

absl::StatusOr<TestCase> GenerateCase(const CaseGenerator& generator, uint64_t seed, int index,
                                      const Target& oracle) {
  const std::string name = Text(generator.name, "_", index);
  Random random(seed, name);
  TestCase test = generator.make(random);
  test.name = name;
  if (index % 2 == 1) test = WithInputsAsConstants(test).value_or(test);
  NNHAL_RETURN_IF_ERROR(FillInOutputs(test, oracle), name, ": the reference device failed");
  return test;
}

}  // namespace nnhal::vts
