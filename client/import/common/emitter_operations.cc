// The choice among the ways to apply an operation, and what is then known of its results.
#include <algorithm>
#include <array>
#include <utility>

#include "client/import/common/emitter.h"
#include "client/import/common/folding.h"
#include "client/import/common/known_elements.h"
#include "hal/model/elements.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/resolver.h"
#include "hal/operations/table.h"

namespace nnhal::importer {
namespace {

using enum OperationType;

bool IsOneOf(OperationType type, std::initializer_list<OperationType> types) {
  return std::ranges::count(types, built_in::InNnapi(type)) > 0;
}

bool TakesActivation(OperationType type) { return IsOneOf(type, {kAdd, kSub, kMul, kDiv}); }

bool IsConversion(OperationType type) { return IsOneOf(type, {kCast, kQuantize, kDequantize}); }

bool IsComparison(OperationType type) {
  return IsOneOf(type, {kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual});
}

bool Broadcasts(OperationType type) {
  return TakesActivation(type) || IsComparison(type) ||
         IsOneOf(type, {kPow, kMaximum, kMinimum, kPrelu, kLogicalAnd, kLogicalOr, kSelect,
                        built_in::kAtan2, built_in::kFloorMod, built_in::kTruncateDiv,
                        built_in::kBitwiseAnd, built_in::kBitwiseOr, built_in::kBitwiseXor,
                        built_in::kShiftLeft, built_in::kShiftRight});
}

bool KeepsShape(OperationType type) {
  return FindOperation(type)->resolve == KeepShape ||
         IsOneOf(type, {kCast, kRelu, kRelu1, kRelu6, kElu, kSoftmax, kLogSoftmax, kL2Normalization,
                        kLocalResponseNormalization, kReverse, built_in::kGelu, built_in::kCumsum,
                        built_in::kUpdateSlice});
}

bool HasGeneralForm(OperationType type) {
  return !IsExtension(type) && FindOperation(built_in::General(type)) != nullptr;
}

// Whether NNAPI's operation takes that input only as int32, as it does indices and sizes.
bool TakesOnlyInt32(OperationType type, size_t position) {
  const std::vector<Port>& ports = FindOperation(type)->signatures[0].inputs;
  const auto* fixed =
      position < ports.size() ? std::get_if<OperandType>(&ports[position].type) : nullptr;
  return fixed != nullptr && *fixed == spec::kI32;
}

// As much as two declared shapes tell.
DeclaredShape BroadcastDeclared(const DeclaredShape& first, const DeclaredShape& second) {
  if (!first.has_rank() || !second.has_rank()) return {};
  Dimensions a = first.dimensions;
  Dimensions b = second.dimensions;
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (size_t axis = 0; axis < a.size(); ++axis) {
    if (a[axis] == 1 || b[axis] > 1) a[axis] = b[axis];
  }
  return {a, a.empty()};
}

OperandInfo AsFloat(const OperandInfo& info) {
  return IsQuantized(info.type) ? Float32Tensor({}).WithDeclaredShape(info.shape()) : info;
}

OperandInfo AsQuantized(const OperandInfo& info) {
  constexpr std::pair<OperandType, OperandType> kTypes[] = {
      {spec::kTensorUint8, spec::kQU8},
      {spec::kTensorInt8, spec::kQS8},
      {spec::kTensorInt16, spec::kTensorQuant16Symm},
      {spec::kTensorUint16, spec::kTensorQuant16Asymm}};
  for (const auto& [plain, quantized] : kTypes) {
    if (info.type == plain) return OperandInfo{quantized, {}, 1}.WithDeclaredShape(info.shape());
  }
  return info;
}

// Applies the operation to operands in the encodings that `recode` gives, and goes back to the
// stated ones. `change` takes an operand from one encoding to the other.
std::vector<OperandId> ApplyRecoded(Emitter& to, OperationType type, Emitter::Inputs inputs,
                                    const std::vector<OperandInfo>& stated,
                                    OperandInfo (*recode)(const OperandInfo&),
                                    OperandId (Emitter::*change)(OperandId, const OperandInfo&)) {
  if (IsConversion(type)) return {};
  bool any_changed = false;
  for (OperandOrScalar& input : inputs) {
    const auto* operand = std::get_if<OperandId>(&input.value);
    if (operand == nullptr || to.builder().Lifetime(*operand) == OperandLifetime::kNoValue)
      continue;
    const OperandId changed = (to.*change)(*operand, recode(to.Info(*operand)));
    any_changed |= changed.index != operand->index;
    input = changed;
  }
  if (!any_changed) return {};
  std::vector<OperandInfo> outputs(stated.size());
  std::ranges::transform(stated, outputs.begin(), recode);
  std::vector<OperandId> results = to.ApplyMany(type, inputs, outputs);
  for (size_t i = 0; i < results.size(); ++i) results[i] = (to.*change)(results[i], stated[i]);
  return results;
}

// Owns what an Argument points to.
struct Value {
  Argument Hold(const ModelBuilder& builder, const OperandOrScalar& input) {
    if (const auto* operand = std::get_if<OperandId>(&input.value)) {
      info = builder.Info(*operand);
      return {&info, builder.Lifetime(*operand) == OperandLifetime::kNoValue,
              builder.ConstantBytes(*operand).data()};
    }
    if (const auto* flag = std::get_if<bool>(&input.value)) return Hold(spec::kBool, *flag ? 1 : 0);
    if (const auto* real = std::get_if<double>(&input.value)) return Hold(spec::kFloat32, *real);
    return Hold(spec::kInt32, std::get<int32_t>(input.value));
  }

  Argument Hold(OperandType type, double number) {
    info = {type};
    StoreElement(ElementTypeOf(type), scalar.data(), 0, number);
    return {.info = &info, .value = scalar.data()};
  }

  OperandInfo info;
  std::array<std::byte, sizeof(int32_t)> scalar = {};
};

}  // namespace

std::vector<OperandId> OperandsIn(const Emitter::Inputs& inputs) {
  std::vector<OperandId> operands;
  for (const OperandOrScalar& input : inputs) {
    if (const auto* operand = std::get_if<OperandId>(&input.value)) operands.push_back(*operand);
  }
  return operands;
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
         {&Emitter::AsNnapis, &Emitter::AsGeneral, &Emitter::OnFloats, &Emitter::OnQuantized}) {
      std::vector<OperandId> results = (this->*way)({type, inputs, outputs});
      if (status().ok() && !results.empty()) return results;
      // A general operation asks for less, so what it refuses is the real fault.
      if (refusal.ok() || (way == &Emitter::AsGeneral && !status().ok())) refusal = status();
      RollBack(checkpoint);
    }
    Fail(refusal);
  }
  return std::vector<OperandId>(outputs.size());
}

// Constants are given the form that NNAPI has for them, if that changes no result.
std::vector<OperandId> Emitter::AsNnapis(const Call& call) {
  if (IsExtension(call.type)) return {};
  const std::vector<OperandId> operands = OperandsIn(call.inputs);
  const auto may_have_rank_zero = [&](OperandId x) {
    return !Info(x).shape().has_rank() && builder().Lifetime(x) != OperandLifetime::kNoValue;
  };
  if (HasGeneralForm(call.type) && std::ranges::any_of(operands, may_have_rank_zero)) return {};
  const bool adds_axes = Broadcasts(call.type) && std::ranges::any_of(operands, [&](OperandId x) {
                           return Info(x).rank() > 0;
                         });
  Inputs inputs = call.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto* operand = std::get_if<OperandId>(&call.inputs[i].value);
    if (operand == nullptr || !IsConstant(*operand)) continue;
    const OperandInfo info = Info(*operand);
    if (adds_axes && info.rank() == 0) {
      inputs[i] = builder().SharedConstant(info.WithShape({1}), builder(), *operand);
    } else if (info.type == spec::kI64 && TakesOnlyInt32(call.type, i)) {
      const std::optional<std::vector<int64_t>> values = Integers(*operand);
      if (values && IndexType({values->begin(), values->end()}) == spec::kI32) {
        inputs[i] = IntegerConstant(Int32Tensor(info.dimensions), *values);
      }
    }
  }
  return Append({call.type, inputs, call.outputs});
}

std::vector<OperandId> Emitter::AsGeneral(const Call& call) {
  if (IsExtension(call.type)) return Append(call);
  if (!HasGeneralForm(call.type)) return {};
  return Append({built_in::General(call.type), call.inputs, call.outputs});
}

// For a quantized form that no operation has.
std::vector<OperandId> Emitter::OnFloats(const Call& call) {
  return ApplyRecoded(*this, call.type, call.inputs, call.outputs, AsFloat, &Emitter::Convert);
}

// NNAPI's operations on images take narrow integers only with a scale, so they get the scale 1.
std::vector<OperandId> Emitter::OnQuantized(const Call& call) {
  return ApplyRecoded(*this, call.type, call.inputs, call.outputs, AsQuantized,
                      &Emitter::Reinterpret);
}

std::vector<OperandId> Emitter::Append(const Call& call) {
  const ModelBuilder::Checkpoint before = builder().Mark();
  std::vector<OperandId> results =
      builder().ApplyMany(call.type, call.inputs, {call.outputs.begin(), call.outputs.end()});
  if (!status().ok()) return results;
  DeclareResults(call, results);
  if (results.size() > 1) return results;
  if (IsEmpty(results[0])) {
    const OperandInfo info = Info(results[0]);
    RollBack(before);
    return {Constant(info, {})};
  }
  return {TryToFold(call, before).value_or(results[0])};
}

// The builder infers all of a shape or nothing, and leaves the size of NNAPI's empty results open.
void Emitter::DeclareResults(const Call& call, const std::vector<OperandId>& results) {
  if (std::ranges::all_of(results, [&](OperandId x) { return IsFullyKnown(Info(x)); })) return;
  const OperationSpec& spec = *FindOperation(call.type);
  const std::vector<OperandId> operands = OperandsIn(call.inputs);
  const Port& port = spec.signatures[0].outputs[0];
  absl::StatusOr<Resolution> resolution = builder().ResolveLastOperation();
  if (!resolution.ok()) resolution = ResolveOnOpenSizes(call);
  if (absl::IsInvalidArgument(resolution.status())) {
    Fail(resolution.status());
  } else if (resolution.ok() && !spec.counts_rows) {
    for (size_t i = 0; i < results.size(); ++i) {
      const Dimensions& shape = resolution->output_shapes[i];
      builder().Declare(results[i], Declared({shape.begin(), shape.end()}));
    }
  } else if (KeepsShape(call.type)) {
    builder().Declare(results[0], Info(operands[0]).shape());
  } else if (Broadcasts(call.type)) {
    DeclaredShape shape = DeclaredShape::Exactly({});
    for (const OperandId x : operands) shape = BroadcastDeclared(shape, Info(x).shape());
    builder().Declare(results[0], shape);
  } else if (port.min_rank == port.max_rank) {
    builder().Declare(results[0], Dimensions(port.min_rank, 0));
  }
}

// Each unknown size gets a name of its own, which is enough to find the results' known sizes.
absl::StatusOr<Resolution> Emitter::ResolveOnOpenSizes(const Call& call) const {
  const OperationSpec& spec = *FindOperation(call.type);
  absl::Status must_wait = Unsupported("only a run resolves it");
  if (!spec.takes_open_sizes) return must_wait;
  std::vector<Value> values(call.inputs.size());
  ArgumentList inputs;
  for (size_t i = 0; i < values.size(); ++i) {
    inputs.push_back(values[i].Hold(builder(), call.inputs[i]));
  }
  ArgumentList outputs;
  for (const OperandInfo& output : call.outputs) outputs.push_back({&output});
  const absl::StatusOr<Arguments> arguments = Arguments::Match(spec, inputs, outputs);
  if (!arguments.ok()) return must_wait;
  SizeTable sizes;
  for (size_t i = 0; i < values.size(); ++i) {
    const Argument& input = arguments->inputs()[i];
    OperandInfo& info = values[i].info;
    if (input.omitted) continue;
    if (input.port->is_parameter && input.value == nullptr) return must_wait;
    if (IsFullyKnown(info)) continue;
    if (!info.shape().has_rank()) return must_wait;
    for (int axis = 0; axis < info.rank(); ++axis) {
      int64_t& size = info.dimensions[axis];
      if (size == 0) size = sizes.Named(Text(input.port->name, i, ".", axis));
    }
  }
  NNHAL_ASSIGN_OR_RETURN(Resolution resolution,
                         Resolve(*arguments, {.keeps_rank_zero = true, .sizes = &sizes}));
  // Along an open axis its size is only a forecast, since the bounds may turn out to lie outside.
  if (IsOneOf(call.type, {kStridedSlice})) {
    const Dimensions& input = values[0].info.dimensions;
    Dimensions& result = resolution.output_shapes[0];
    if (result.size() != input.size()) return must_wait;
    std::ranges::transform(input, result, result.begin(), [](int64_t whole, int64_t part) {
      return IsOpen(whole) ? whole : part;
    });
  }
  return resolution;
}

std::optional<OperandId> Emitter::TryToFold(const Call& call,
                                            const ModelBuilder::Checkpoint& before) {
  if (!IsFoldable(call.outputs[0].type)) return std::nullopt;
  std::vector<FoldingInput> inputs;
  int64_t elements = 0;
  for (const OperandId operand : OperandsIn(call.inputs)) {
    const OperandInfo info = Info(operand);
    if (!(IsConstant(operand) || IsEmpty(operand)) || !IsFoldable(info.type)) return std::nullopt;
    elements += info.element_count();
    if (info.byte_size() > kMaxParameterBytes || elements > kMaxParameterBytes) return std::nullopt;
    inputs.push_back({ElementTypeOf(info.type), info.dimensions, builder().ConstantBytes(operand)});
  }
  const absl::StatusOr<Resolution> resolution = builder().ResolveLastOperation();
  if (!resolution.ok()) return std::nullopt;
  const OperandInfo result = call.outputs[0].WithShape(resolution->output_shapes[0]);
  constexpr int64_t kElementsPerStep = 32;
  if (result.byte_size() > kMaxParameterBytes ||
      !Spend((elements + result.element_count()) / kElementsPerStep)) {
    return std::nullopt;
  }
  std::optional<std::vector<std::byte>> bytes =
      Fold(built_in::InNnapi(call.type), inputs, *resolution, ElementTypeOf(result.type));
  if (!bytes) return std::nullopt;
  RollBack(before);
  if (!Charge(result.byte_size())) return OperandId();
  return builder().Constant(result, *std::move(bytes));
}

OperandId Emitter::Binary(OperationType type, OperandId a, OperandId b) {
  const OperandId result =
      TakesActivation(type)
          ? Apply(type, {a, b, Activation::kNone})
          : Apply(type, {a, b}, IsComparison(type) ? BoolTensor({}) : Encoding(a));
  return FollowBinary(*this, type, a, b, result);
}

// NNAPI's does not broadcast, so it needs shapes that are known now.
OperandId Emitter::Select(OperandId condition, OperandId if_true, OperandId if_false) {
  const bool are_known =
      IsFullyKnown(Info(condition)) && IsFullyKnown(Info(if_true)) && IsFullyKnown(Info(if_false));
  const OperandId result = Apply(are_known ? kSelect : built_in::General(kSelect),
                                 {condition, if_true, if_false}, Encoding(if_true));
  return FollowSelect(*this, condition, if_true, if_false, result);
}

}  // namespace nnhal::importer
