#include "tests/client/plan/fixture.h"

#include <algorithm>
#include <utility>

#include "hal/model/elements.h"

namespace nnhal::plan {
namespace {

std::string LayoutOf(const Plan& plan, int64_t subgraph) {
  std::string layout;
  const Block& block = plan.blocks.at(subgraph);
  for (const PlanStep& step : block.steps) {
    if (!layout.empty()) layout += " ";
    if (step.place != kInterpreted) {
      layout += plan.candidates[step.place].name;
      continue;
    }
    const bool is_if = block.subgraph.operations[step.operations[0]].type == kIf;
    layout += Text(is_if ? "branch " : "loop ", LayoutOf(plan, step.subgraphs[0]), " jump ",
                   LayoutOf(plan, step.subgraphs[1]), is_if ? "" : " jump");
  }
  return layout;
}

}  // namespace

TestRun::TestRun(const ModelInterface& its_interface, const std::vector<Numbers>& inputs,
                 std::vector<int64_t> rooms)
    : interface(its_interface) {
  const auto add = [&](std::vector<RequestArgument>& arguments, int64_t size) {
    arguments.push_back({.location = {static_cast<int32_t>(request.pools.size()), 0, size}});
    return request.pools.emplace_back(Memory::CreateShared(std::max<int64_t>(size, 1)).value())
        .memory->data();
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    const OperandInfo& input = interface.inputs[i];
    std::byte* data = add(request.inputs, input.element_size() * std::ssize(inputs[i]));
    if (!IsFullyKnown(input)) {
      request.inputs[i].dimensions = {std::ssize(inputs[i])};
      request.inputs[i].is_exact = inputs[i].empty();
    }
    for (int64_t k = 0; k < std::ssize(inputs[i]); ++k) {
      StoreElement(ElementTypeOf(input.type), data, k, inputs[i][k]);
    }
  }
  rooms.resize(interface.outputs.size(), 1 << 16);
  for (size_t i = 0; i < rooms.size(); ++i) {
    const OperandInfo& output = interface.outputs[i];
    add(request.outputs, IsFullyKnown(output) ? output.byte_size() : rooms[i]);
  }
}

Numbers TestRun::Output(size_t index, int64_t count) const {
  const std::byte* data = request.pools[request.outputs[index].location.pool_index].memory->data();
  Numbers numbers(count);
  for (int64_t k = 0; k < count; ++k) {
    numbers[k] = LoadElement(ElementTypeOf(interface.outputs[index].type), data, k);
  }
  return numbers;
}

std::vector<Numbers> TestRun::Outputs(const ExecutionResult& result) const {
  std::vector<Numbers> outputs;
  outputs.reserve(result.output_shapes.size());
  for (const OutputShape& shape : result.output_shapes) {
    outputs.push_back(Output(outputs.size(), ElementCount(shape.dimensions)));
  }
  return outputs;
}

absl::StatusOr<std::vector<Numbers>> RunOn(const PreparedModel& model,
                                           const std::vector<Numbers>& inputs,
                                           const ExecuteOptions& options) {
  const TestRun run(model.interface(), inputs);
  NNHAL_ASSIGN_OR_RETURN(const auto request, ValidateRequest(run.request, model.interface()));
  NNHAL_ASSIGN_OR_RETURN(const ExecutionResult result, model.Execute(request, options));
  if (!result.outputs_sufficient()) return GeneralFailure("an output did not fit");
  return run.Outputs(result);
}

std::string LayoutOf(const Plan& plan) {
  return (plan.is_simple() ? "simple " : "") + LayoutOf(plan, kMainSubgraph);
}

ValidatedModel AddThenMul(const OperandInfo& type, bool relaxed) {
  ModelBuilder b;
  b.RelaxPrecision(relaxed);
  const OperandId x = b.Input(type);
  b.Output(b.Apply(kMul, {b.Apply(kAdd, {x, x, kPlain}), x, kPlain}));
  return b.Build().value();
}

ValidatedModel Branching(const Dimensions& outer, const Dimensions& then_shape,
                         const Dimensions& else_shape) {
  ModelBuilder b;
  const auto branch = [&](OperationType type, const Dimensions& shape) {
    ModelBuilder inner;
    const OperandId x = inner.Input(Float32Tensor(shape));
    inner.Output(inner.Apply(type, {x, x, kPlain}));
    return b.Reference(std::move(inner));
  };
  const OperandId condition = b.Input(BoolTensor({1}));
  const OperandId x = b.Input(Float32Tensor(outer));
  b.Output(b.Apply(kIf, {condition, branch(kAdd, then_shape), branch(kMul, else_shape), x},
                   Float32Tensor(outer)));
  return b.Build().value();
}

ValidatedModel Doubling(const Dimensions& shape) {
  const auto inputs = [&](ModelBuilder& inner) {
    return std::array{inner.Input(Float32Tensor(shape)), inner.Input(Int32Tensor({1})),
                      inner.Input(Int32Tensor({1}))};
  };
  ModelBuilder test;
  const auto tested = inputs(test);
  test.Output(test.Apply(kLess, {tested[1], tested[2]}));
  ModelBuilder body;
  const auto carried = inputs(body);
  body.Output(body.Apply(kAdd, {carried[0], carried[0], kPlain}));
  body.Output(body.Apply(kAdd, {carried[1], body.Ints({1}), kPlain}));
  ModelBuilder b;
  const OperandId x = b.Input(Float32Tensor(shape));
  const OperandId bound = b.Input(Int32Tensor({1}));
  b.Output(b.Apply(
      kWhile, {b.Reference(std::move(test)), b.Reference(std::move(body)), x, b.Ints({0}), bound},
      Float32Tensor(shape)));
  return b.Build().value();
}

TestDevice& PlanTest::Add(const std::string& name, float figure, std::set<OperationType> only,
                          std::shared_ptr<Backend> backend) {
  const auto device = std::make_shared<TestDevice>(name, figure, std::move(backend));
  device->only = std::move(only);
  candidates.push_back({device, name});
  return *device;
}

absl::StatusOr<std::shared_ptr<const Plan>> PlanTest::Make(const ValidatedModel& model,
                                                           Explanation* explanation) {
  return MakePlan(model, candidates, options, explanation);
}

std::string PlanTest::Layout(const ValidatedModel& model) {
  const auto plan = Make(model);
  return plan.ok() ? LayoutOf(**plan) : plan.status().ToString();
}

std::shared_ptr<PreparedModel> PlanTest::Prepare(const ValidatedModel& model) {
  return PlannedModel::Of(Make(model).value());
}

testing::AssertionResult PlanTest::RunsAs(const std::string& layout, const ValidatedModel& model,
                                          const std::vector<Numbers>& inputs) {
  const auto plan = Make(model);
  if (!plan.ok()) return testing::AssertionFailure() << plan.status();
  if (LayoutOf(**plan) != layout) return testing::AssertionFailure() << "got " << LayoutOf(**plan);
  const auto got = RunOn(*PlannedModel::Of(*plan), inputs);
  if (!got.ok()) return testing::AssertionFailure() << got.status();
  const auto expected =
      RunOn(*TestDevice("reference", 1).Prepare(model, {}).value(), inputs).value();
  if (*got == expected) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "got " << testing::PrintToString(*got) << " for " << testing::PrintToString(expected);
}

}  // namespace nnhal::plan
