#include "driver/shapes/shape_function.h"

#include <algorithm>
#include <utility>

#include "driver/shapes/shape_arithmetic.h"
#include "hal/base/checkpoint.h"
#include "hal/graph/constant_bytes.h"
#include "hal/model/elements.h"
#include "hal/operations/parameter_sizes.h"
#include "hal/operations/table.h"

namespace nnhal::driver {

ShapeFunction::Result::Result(const ShapeFunction& function)
    : function_(function), sizes_(*function.table), bytes_(function.values.size()) {
  work_.reserve(function.checks.size());
}

const std::shared_ptr<const std::byte>& ShapeFunction::Result::Bytes(int32_t value) {
  if (bytes_[value] == nullptr) {
    const auto& [type, sizes, bytes] = function_.values[value];
    bytes_[value] = bytes != nullptr ? bytes : BytesOf(type.element, sizes_(sizes));
  }
  return bytes_[value];
}

void ShapeFunction::Result::SetValue(int32_t value, std::shared_ptr<const std::byte> bytes) {
  const Value& open = function_.values[value];
  for (int64_t i = 0; i < std::ssize(open.sizes); ++i)
    sizes_.Give(open.sizes[i], LoadInteger(open.type.element, bytes.get(), i));
  bytes_[value] = std::move(bytes);
}

bool ShapeFunction::Result::Run(const SubgraphFacts& facts, const Check& check) {
  const Subgraph& subgraph = facts.subgraph();
  const Operation& operation = subgraph.operations[check.operation];
  absl::InlinedVector<OperandInfo, 4> shaped;
  shaped.reserve(
      std::ranges::count_if(check.inputs, [](const auto& input) { return input.has_value(); }));
  ArgumentList inputs;
  for (size_t i = 0; i < check.inputs.size(); ++i) {
    const OperandFacts& known = facts.operands[operation.inputs[i]];
    if (const std::optional<Operand>& input = check.inputs[i]) {
      shaped.push_back(known.tensor.WithExactShape(sizes_(input->shape)));
      inputs.push_back(
          {&shaped.back(), false, input->value == kNoValue ? nullptr : Bytes(input->value).get()});
    } else {
      inputs.push_back({&known.tensor, !known.is_constant(), known.tensor.constant.get()});
    }
  }
  ArgumentList outputs;
  for (const int32_t operand : operation.outputs) outputs.push_back({&subgraph.operands[operand]});
  if (!sizes_.are_sound()) return false;
  const absl::StatusOr<Arguments> arguments =
      Arguments::Match(*FindOperation(operation.type), std::move(inputs), std::move(outputs));
  if (!arguments.ok()) return false;
  absl::StatusOr<Resolution> resolution = Resolve(*arguments);
  if (!resolution.ok()) return false;
  work_.push_back(resolution->work);

  std::vector<int64_t> open = check.parameter_sizes;
  std::vector<int64_t> real = ParameterSizes(arguments->spec().op, resolution->parameters);
  for (size_t i = 0; i < check.outputs.size(); ++i) {
    const Dimensions& shape = resolution->output_shapes[i];
    if (shape.size() != check.outputs[i].shape.size()) return false;
    open.insert(open.end(), check.outputs[i].shape.begin(), check.outputs[i].shape.end());
    real.insert(real.end(), shape.begin(), shape.end());
  }
  if (!Match(open, real)) return false;
  if (check.outputs[0].value == kNoValue) return true;
  absl::StatusOr<Values> values =
      EvaluateArithmetic(*arguments, *resolution, *facts.context->folder);
  if (!values.ok()) return false;
  for (size_t i = 0; i < values->size(); ++i) {
    if (!MatchValue(check.outputs[i].value, std::move((*values)[i]))) return false;
  }
  return true;
}

bool ShapeFunction::Result::MatchValue(int32_t value, std::shared_ptr<const std::byte> bytes) {
  const Value& forecast = function_.values[value];
  const std::byte* const real = bytes.get();
  SetValue(value, std::move(bytes));
  if (forecast.bytes != nullptr) {
    return std::equal(real, real + forecast.type.byte_size(), forecast.bytes.get());
  }
  for (int64_t i = 0; i < std::ssize(forecast.sizes); ++i) {
    if (sizes_(forecast.sizes[i]) != LoadInteger(forecast.type.element, real, i)) return false;
  }
  return true;
}

// All opaque sizes are given first, since the others may be made of them.
bool ShapeFunction::Result::Match(std::span<const int64_t> open, std::span<const int64_t> real) {
  if (open.size() != real.size()) return false;
  for (size_t i = 0; i < open.size(); ++i) sizes_.Give(open[i], real[i]);
  return std::ranges::equal(open, real, {}, std::ref(sizes_));
}

std::optional<ShapeFunction::Result> ShapeFunction::Apply(
    const SubgraphFacts& facts, std::span<const LoweringInput> given) const {
  Result result(*this);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (given[i].omitted || !result.Match(inputs[i].shape, given[i].dimensions))
      return std::nullopt;
    if (inputs[i].value == kNoValue) continue;
    result.SetValue(inputs[i].value,
                    CopyOfBytes(given[i].value.data(), std::ssize(given[i].value)));
  }
  for (const Check& check : checks) {
    Checkpoint(500);
    if (!result.Run(facts, check)) return std::nullopt;
  }
  // A step on the way may have overflowed in the model, even if no later size shows it.
  result.sizes_.Give(last_size, 1);
  result.sizes_(last_size);
  return result.sizes_.are_sound() ? std::optional(std::move(result)) : std::nullopt;
}

std::vector<int64_t> ParameterSizes(Op op, std::any& parameters) {
  std::vector<int64_t> sizes;
  ForEachSize(op, parameters, [&](int64_t size) { sizes.push_back(size); });
  return sizes;
}

}  // namespace nnhal::driver
