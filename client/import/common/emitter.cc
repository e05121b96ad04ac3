// Constants, conversions, and the choice among the ways to apply an operation.
#include "client/import/common/emitter.h"

#include <algorithm>

#include "client/import/common/folding.h"
#include "hal/model/elements.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/resolver.h"
#include "hal/operations/table.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

bool IsOneOf(OperationType type, std::initializer_list<OperationType> types) {
  return std::ranges::count(types, type) > 0;
}

bool TakesActivation(OperationType type) { return IsOneOf(type, {kAdd, kSub, kMul, kDiv}); }

bool IsComparison(OperationType type) {
  return IsOneOf(type, {kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual});
}

bool Broadcasts(OperationType type) {
  return TakesActivation(type) || IsComparison(type) ||
         IsOneOf(type, {kPow, kMaximum, kMinimum, kPrelu, kLogicalAnd, kLogicalOr, built_in::kAtan2,
                        built_in::kFloorMod});
}

bool KeepsShape(OperationType type) {
  return FindOperation(type)->resolve == KeepShape ||
         IsOneOf(type,
                 {kElu, kSoftmax, kLogSoftmax, kL2Normalization, kLocalResponseNormalization,
                  kSelect, kReverse, built_in::kGelu, built_in::kCumsum, built_in::kUpdateSlice});
}

// As much as two declared shapes tell.
Dimensions BroadcastDeclared(Dimensions a, Dimensions b) {
  if (a.empty() || b.empty()) return {};
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (size_t axis = 0; axis < a.size(); ++axis) {
    if (a[axis] == 1 || b[axis] > 1) a[axis] = b[axis];
  }
  return a;
}

OperandInfo NumberEncoding(const OperandInfo& info) {
  if (IsQuantized(info.type)) return Float32Tensor(info.dimensions);
  return info.type == spec::kB8 ? Int32Tensor(info.dimensions) : info;
}

}  // namespace

std::vector<OperandId> OperandsIn(const Emitter::Inputs& inputs) {
  std::vector<OperandId> operands;
  for (const OperandOrScalar& input : inputs) {
    if (const auto* operand = std::get_if<OperandId>(&input.value)) operands.push_back(*operand);
  }
  return operands;
}

OperandId Emitter::Fail(const absl::Status& error) {
  builder().Fail(error);
  return {};
}

void Emitter::RollBack(const ModelBuilder::Checkpoint& checkpoint) {
  builder().RollBack(checkpoint);
  model_.notes.erase(model_.notes.lower_bound(static_cast<int32_t>(checkpoint.operands)),
                     model_.notes.end());
}

bool Emitter::Charge(int64_t bytes) {
  if (bytes > budget_.bytes) {
    Fail(OverLimit("the constants that importing adds are above the limit of ", Budget().bytes,
                   " bytes"));
  }
  if (status().ok()) budget_.bytes -= bytes;
  return status().ok();
}

bool Emitter::Spend(int64_t steps) {
  budget_.steps -= steps;
  if (budget_.steps < 0) Fail(OverLimit("importing takes more than ", Budget().steps, " steps"));
  return status().ok();
}

const PartialModel::Note& Emitter::NoteOn(OperandId x) const {
  static const auto* const nothing = new PartialModel::Note;
  const auto found = model_.notes.find(x.index);
  return x.index >= 0 && found != model_.notes.end() ? found->second : *nothing;
}

PartialModel::Note& Emitter::EditNote(OperandId x) { return model_.notes[x.index]; }

std::optional<std::vector<double>> Emitter::Values(OperandId x) const {
  if (IsEmpty(x)) return std::vector<double>();
  const std::span<const std::byte> bytes = builder().ConstantBytes(x);
  if (bytes.empty() || std::ssize(bytes) > kMaxParameterBytes) return std::nullopt;
  const OperandInfo info = Info(x);
  std::vector<double> values(info.element_count());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = LoadElement(StorageOf(info.type), bytes.data(), i);
  }
  return values;
}

OperandId Emitter::Constant(const OperandInfo& info, const std::vector<double>& values) {
  const absl::StatusOr<int64_t> size = CheckedByteSize(info.type, info.dimensions);
  if (!size.ok()) return Fail(size.status());
  if (!Charge(*size) || !Spend(1)) return {};
  std::vector<std::byte> bytes(*size);
  for (int64_t i = 0; i < info.element_count(); ++i) {
    StoreElement(StorageOf(info.type), bytes.data(), i, values[i % std::ssize(values)]);
  }
  return builder().Constant(info, std::move(bytes));
}

// NNAPI has no empty constant, so this is no part of a full one.
OperandId Emitter::Empty(const OperandInfo& info) {
  const Sizes size(info.dimensions.begin(), info.dimensions.end());
  Dimensions whole = info.dimensions;
  for (int64_t& dimension : whole) dimension = std::max<int64_t>(dimension, 1);
  const OperandInfo numbers = NumberEncoding(info).WithShape(whole);
  const OperandId none = builder().Apply(
      kSlice, {Constant(numbers, {0}), Vector(Sizes(size.size(), 0)), Vector(size)});
  const OperandId empty = Convert(none, info);
  EditNote(empty).is_empty = true;
  return empty;
}

OperandId Emitter::Apply(OperationType type, const Inputs& inputs,
                         std::optional<OperandInfo> output) {
  return ApplyMany(type, inputs,
                   {output ? *std::move(output) : Encoding(OperandsIn(inputs)[0])})[0];
}

std::vector<OperandId> Emitter::ApplyMany(OperationType type, const Inputs& inputs,
                                          const std::vector<OperandInfo>& outputs) {
  if (Spend(std::ssize(inputs) + std::ssize(outputs))) {
    const ModelBuilder::Checkpoint checkpoint = builder().Mark();
    absl::Status refusal;
    for (const auto way :
         {&Emitter::AsItIs, &Emitter::OnFewerAxes, &Emitter::InWideForm, &Emitter::OnNumbers}) {
      std::vector<OperandId> results = (this->*way)({type, inputs, outputs});
      if (status().ok() && !results.empty()) return results;
      // A wide form asks for less, so what it refuses is the real fault.
      if (refusal.ok() || (way == &Emitter::InWideForm && !status().ok())) refusal = status();
      RollBack(checkpoint);
    }
    Fail(refusal);
  }
  return std::vector<OperandId>(outputs.size());
}

std::vector<OperandId> Emitter::AsItIs(const Call& call) {
  const ModelBuilder::Checkpoint before = builder().Mark();
  std::vector<OperandId> results =
      builder().ApplyMany(call.type, call.inputs, {call.outputs.begin(), call.outputs.end()});
  if (!status().ok()) return results;
  if (const std::optional<OperandId> constant = TryToFold(call, before)) return {*constant};
  const std::vector<OperandId> operands = OperandsIn(call.inputs);
  const OperationType type = built_in::Narrow(call.type);
  if (KeepsShape(type)) {
    builder().Declare(results[0], Info(operands[0]).dimensions);
  } else if (Broadcasts(type)) {
    builder().Declare(
        results[0], BroadcastDeclared(Info(operands[0]).dimensions, Info(operands[1]).dimensions));
  }
  return results;
}

std::optional<OperandId> Emitter::TryToFold(const Call& call,
                                            const ModelBuilder::Checkpoint& before) {
  const auto is_plain = [](const OperandInfo& info) {
    return info.type == spec::kI32 || info.type == spec::kF32 || info.type == spec::kB8;
  };
  if (call.outputs.size() != 1 || !is_plain(call.outputs[0])) return std::nullopt;
  std::vector<FoldingInput> inputs;
  int64_t elements = 0;
  for (const OperandId operand : OperandsIn(call.inputs)) {
    std::optional<std::vector<double>> values = Values(operand);
    if (!values || values->empty() || !is_plain(Info(operand))) return std::nullopt;
    elements += std::ssize(*values);
    if (elements > kMaxParameterBytes) return std::nullopt;
    inputs.push_back({Info(operand).dimensions, *std::move(values)});
  }
  const absl::StatusOr<Resolution> resolution = builder().ResolveLastOperation();
  if (!resolution.ok()) return std::nullopt;
  const OperandInfo result = call.outputs[0].WithShape(resolution->output_shapes[0]);
  constexpr int64_t kElementsPerStep = 32;
  if (result.byte_size() > kMaxParameterBytes ||
      !Spend((elements + result.element_count()) / kElementsPerStep)) {
    return std::nullopt;
  }
  const std::optional<std::vector<double>> values =
      Fold(built_in::Narrow(call.type), inputs, *resolution, result.type);
  if (!values) return std::nullopt;
  RollBack(before);
  return values->empty() ? Empty(result) : Constant(result, *values);
}

std::vector<OperandId> Emitter::InWideForm(const Call& call) {
  if (IsExtension(call.type) || FindOperation(built_in::Wide(call.type)) == nullptr) return {};
  return AsItIs({built_in::Wide(call.type), call.inputs, call.outputs});
}

std::vector<OperandId> Emitter::OnNumbers(const Call& call) {
  if (IsOneOf(call.type, {kCast, kQuantize, kDequantize})) return {};
  bool any_changed = false;
  Inputs inputs = call.inputs;
  for (size_t i = call.type == kSelect ? 1 : 0; i < inputs.size(); ++i) {
    const auto* operand = std::get_if<OperandId>(&inputs[i].value);
    if (operand == nullptr || builder().Lifetime(*operand) == OperandLifetime::kNoValue) continue;
    const OperandId number = Number(*operand);
    any_changed |= number.index != operand->index;
    inputs[i] = number;
  }
  if (!any_changed) return {};
  std::vector<OperandInfo> outputs = call.outputs;
  for (OperandInfo& output : outputs) {
    if (!IsComparison(call.type)) output = NumberEncoding(output);
  }
  std::vector<OperandId> results = ApplyMany(call.type, inputs, outputs);
  for (size_t i = 0; i < results.size(); ++i) results[i] = Convert(results[i], call.outputs[i]);
  return results;
}

OperandId Emitter::Binary(OperationType type, OperandId a, OperandId b) {
  if (TakesActivation(type)) return Apply(type, {a, b, Activation::kNone});
  return Apply(type, {a, b}, IsComparison(type) ? BoolTensor({}) : Encoding(a));
}

OperandId Emitter::Select(OperandId condition, OperandId if_true, OperandId if_false) {
  const Sizes shape = Broadcast(Broadcast(Shape(condition), Shape(if_true)), Shape(if_false));
  return Apply(
      kSelect,
      {BroadcastTo(condition, shape), BroadcastTo(if_true, shape), BroadcastTo(if_false, shape)},
      Encoding(if_true));
}

OperandId Emitter::Convert(OperandId x, const OperandInfo& encoding) {
  const OperandInfo from = Info(x);
  const OperandInfo to = WithoutShape(encoding);
  if (!status().ok() || SameEncoding(from, to)) return x;
  if (from.type == spec::kB8) {
    const OperandInfo number = to.type == spec::kI32 ? Int32Tensor({1}) : Float32Tensor({1});
    const Sizes shape = Shape(x);
    return Convert(Apply(kSelect,
                         {x, BroadcastTo(Constant(number, {1}), shape),
                          BroadcastTo(Constant(number, {0}), shape)},
                         WithoutShape(number)),
                   to);
  }
  if (IsQuantized(from.type)) return Convert(Apply(kDequantize, {x}, Float32Tensor({})), to);
  if (to.type == spec::kB8) return Binary(kNotEqual, x, Scalar(x, 0));
  if (IsQuantized(to.type)) return Apply(kQuantize, {Convert(x, Float32Tensor({}))}, to);
  return Apply(kCast, {x}, to);
}

OperandId Emitter::Reinterpret(OperandId x, const OperandInfo& encoding) {
  if (SameEncoding(Info(x), encoding)) return x;
  const OperandInfo info = encoding.WithShape(Info(x).dimensions);
  return IsConstant(x) ? builder().SharedConstant(info, builder(), x) : Apply(kCast, {x}, info);
}

OperandId Emitter::Number(OperandId x) { return Convert(x, NumberEncoding(Info(x))); }

// An NNAPI output is computed, and listed once.
void Emitter::Output(OperandId x) {
  if (!IsComputed(builder().Lifetime(x)) || NoteOn(x).is_output) {
    x = builder().Apply(kCast, {x}, Info(x));
  }
  builder().Output(x);
  if (Spend(1)) EditNote(x).is_output = true;
}

}  // namespace nnhal::tflite
