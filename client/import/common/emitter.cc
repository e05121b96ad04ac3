// Budgets, constants and conversions.
#include "client/import/common/emitter.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "client/import/common/known_elements.h"
#include "hal/base/byte_size.h"
#include "hal/model/elements.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/spec.h"

namespace nnhal::importer {

using enum OperationType;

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
    Fail(OverLimit("the constants that importing adds are above the limit of ",
                   SizeText(Budget().bytes)));
  }
  if (status().ok()) budget_.bytes -= bytes;
  return status().ok();
}

bool Emitter::Spend(int64_t steps) {
  budget_.steps -= steps;
  if (budget_.steps < 0) Fail(OverLimit("importing takes more than ", Budget().steps, " steps"));
  return status().ok();
}

void Emitter::Credit(std::span<const std::byte> constant) {
  // It may be held in a form this many times its size: widened from 2 bits, say.
  constexpr int64_t kEarnedPerByte = 8;
  if (budget_.credited.insert(constant.data()).second) {
    budget_.bytes += kEarnedPerByte * std::ssize(constant);
  }
}

const PartialModel::Note& Emitter::NoteOn(OperandId x) const {
  static const auto* const nothing = new PartialModel::Note;
  const auto found = model_.notes.find(x.index);
  return x.index >= 0 && found != model_.notes.end() ? found->second : *nothing;
}

PartialModel::Note& Emitter::EditNote(OperandId x) { return model_.notes[x.index]; }

OperandInfo Emitter::Encoding(OperandId x) const {
  OperandInfo info = Info(x);
  info.dimensions.clear();
  info.size_names.clear();
  info.is_exact = false;
  return info;
}

std::optional<std::vector<double>> Emitter::Values(OperandId x) const {
  const OperandInfo info = Info(x);
  if (!(IsConstant(x) || IsEmpty(x)) || info.byte_size() > kMaxParameterBytes) return std::nullopt;
  std::vector<double> values(info.element_count());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = LoadElement(ElementTypeOf(info.type), builder().ConstantBytes(x).data(), i);
  }
  return values;
}

std::optional<std::vector<int64_t>> Emitter::Integers(OperandId x) const {
  const OperandInfo info = Info(x);
  const ElementType element = ElementTypeOf(info.type);
  if (!(IsConstant(x) || IsEmpty(x)) || info.byte_size() > kMaxParameterBytes || IsFloat(element)) {
    return std::nullopt;
  }
  std::vector<int64_t> values(info.element_count());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = LoadInteger(element, builder().ConstantBytes(x).data(), i);
  }
  return values;
}

template <typename T>
OperandId Emitter::ConstantOf(const OperandInfo& info, const std::vector<T>& values) {
  const absl::StatusOr<int64_t> size = CheckedByteSize(info.type, info.dimensions);
  if (!size.ok()) return Fail(size.status());
  if (!Charge(*size) || !Spend(1)) return {};
  std::vector<std::byte> bytes(*size);
  // Most large ones are the zeros of a missing bias or of a state.
  const auto is_zero = [](T value) { return value == 0 && !std::signbit(value); };
  const int64_t count = std::ranges::all_of(values, is_zero) ? 0 : info.element_count();
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (std::is_integral_v<T>) {
      StoreInteger(ElementTypeOf(info.type), bytes.data(), i, values[i % std::ssize(values)]);
    } else {
      StoreElement(ElementTypeOf(info.type), bytes.data(), i, values[i % std::ssize(values)]);
    }
  }
  return builder().Constant(info, std::move(bytes));
}

OperandId Emitter::Constant(const OperandInfo& info, const std::vector<double>& values) {
  return ConstantOf(info, values);
}

OperandId Emitter::IntegerConstant(const OperandInfo& info, const std::vector<int64_t>& values) {
  return ConstantOf(info, values);
}

OperandId Emitter::Convert(OperandId x, const OperandInfo& encoding) {
  const OperandInfo from = Info(x);
  const OperandInfo to = encoding.WithDeclaredShape(from.shape());
  if (!status().ok() || SameEncoding(from, to)) return x;
  if (const auto floats = NoteOn(x).as_floats;
      floats && (to.type == spec::kF32 || to.type == spec::kF16)) {
    return Convert(*floats, to);
  }
  const bool is_half = from.type == spec::kF16 || from.type == spec::kTensorBfloat16;
  if (IsQuantized(from.type) || from.is_compressed() || (is_half && to.type == spec::kF32)) {
    // A device keeps weights compressed only if no CAST lies before their reader.
    const bool is_direct = IsConstant(x) && to.type == spec::kF16;
    return Convert(Expand(x, is_direct ? to : Float32Tensor({})), to);
  }
  if (to.type == spec::kB8) return Binary(kNotEqual, x, Scalar(x, 0));
  if (IsQuantized(to.type)) return Apply(kQuantize, {Convert(x, Float32Tensor({}))}, to);
  return FollowCast(*this, x, Apply(kCast, {x}, to));
}

// To floats, from a narrower form of real numbers.
OperandId Emitter::Expand(OperandId x, const OperandInfo& encoding) {
  const OperandInfo from = Info(x);
  const OperandInfo to = encoding.WithDeclaredShape(from.shape());
  // Apply would copy the scales again and again, and blocks have many.
  const OperandId result = from.is_compressed()
                               ? builder().Apply(built_in::General(kDequantize), {x}, to)
                               : Apply(IsQuantized(from.type) ? kDequantize : kCast, {x}, to);
  if (Spend(1) && IsConstant(x) && !IsConstant(result)) EditNote(result).expanded_from = x;
  return result;
}

OperandId Emitter::Reinterpret(OperandId x, const OperandInfo& encoding) {
  if (SameEncoding(Info(x), encoding)) return x;
  const OperandInfo info = encoding.WithDeclaredShape(Info(x).shape());
  if (IsConstant(x)) return builder().SharedConstant(info, builder(), x);
  x = NoteOn(x).stored_as.value_or(x);
  if (SameEncoding(Info(x), encoding)) return x;
  const OperandId result = Apply(kCast, {x}, info);
  if (status().ok()) EditNote(result).stored_as = x;
  return result;
}

OperandId Emitter::Number(OperandId x) {
  return IsQuantized(Info(x).type) ? Convert(x, Float32Tensor({})) : x;
}

// An NNAPI output is computed, and listed once. A graph of its operations alone needs an input.
void Emitter::Output(OperandId x) {
  const bool has_inputs = builder().Mark().inputs > 0;
  if (!IsComputed(builder().Lifetime(x)) || NoteOn(x).is_output || !has_inputs) {
    const OperandInfo info = Info(x);
    const bool suits_nnapi = IsCore(info.type) && info.rank() > 0 && has_inputs;
    x = builder().Apply(suits_nnapi ? kCast : built_in::General(kCast), {x}, info);
  }
  builder().Output(x);
  if (Spend(1)) EditNote(x).is_output = true;
}

OperandId WithScalar(Emitter& to, OperationType type, OperandId x, double value) {
  return to.Binary(type, x, to.Scalar(x, value));
}

OperandId Clamp(Emitter& to, OperandId x, double lowest, double highest) {
  if (std::isfinite(lowest)) x = WithScalar(to, kMaximum, x, lowest);
  return std::isfinite(highest) ? WithScalar(to, kMinimum, x, highest) : x;
}

}  // namespace nnhal::importer
