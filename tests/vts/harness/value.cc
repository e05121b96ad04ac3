#include "tests/vts/harness/value.h"

#include "hal/model/elements.h"

namespace nnhal::vts {
namespace {

using enum OperandType;

Value WithLifetime(Value value, OperandLifetime lifetime) {
  value.lifetime = lifetime;
  return value;
}

template <typename Integer>
Value WithIntegers(const OperandInfo& info, std::vector<Integer> integers) {
  if (integers.size() == 1) integers.resize(info.element_count(), Integer{integers[0]});
  Value value(info, Numbers(integers.size()));
  for (int64_t i = 0; i < std::ssize(integers); ++i) StoreAs(value.data.data(), i, integers[i]);
  return value;
}

}  // namespace

Value::Value(const OperandInfo& info, const Numbers& numbers) : TestOperand{info} {
  lifetime = IsScalar(type) ? OperandLifetime::kConstantCopy : OperandLifetime::kSubgraphInput;
  SetValues(numbers.size() == 1 ? Numbers(element_count(), numbers[0]) : numbers);
}

Value::Value(int scalar) : Value(int64_t{scalar}) {}
Value::Value(int64_t scalar) : Value(OperandInfo{kInt32}, {static_cast<double>(scalar)}) {}
Value::Value(double scalar) : Value(OperandInfo{kFloat32}, {scalar}) {}
Value::Value(bool scalar) : Value(OperandInfo{kBool}, {scalar ? 1.0 : 0.0}) {}

Value Value::Constant() const { return WithLifetime(*this, OperandLifetime::kConstantCopy); }
Value Value::InPool() const { return WithLifetime(*this, OperandLifetime::kConstantPool); }
Value Value::AsInput() const { return WithLifetime(*this, OperandLifetime::kSubgraphInput); }

Value Value::Ignored() const {
  Value value = *this;
  value.ignored = true;
  return value;
}

Value Value::Exact() const {
  Value value = *this;
  value.is_exact = is_tensor() && NeedsToBeExact(dimensions);
  return value;
}

Value F32(const Dimensions& shape, const Numbers& numbers) {
  return {Float32Tensor(shape), numbers};
}
Value F16(const Dimensions& shape, const Numbers& numbers) {
  return {Float16Tensor(shape), numbers};
}
Value I32(const Dimensions& shape, const Numbers& numbers) { return {Int32Tensor(shape), numbers}; }
Value B8(const Dimensions& shape, const Numbers& numbers) { return {BoolTensor(shape), numbers}; }

Value I64(const Dimensions& shape, const std::vector<int64_t>& integers) {
  return WithIntegers({kTensorInt64, shape}, integers);
}
Value U64(const Dimensions& shape, const std::vector<uint64_t>& integers) {
  return WithIntegers({kTensorUint64, shape}, integers);
}
Value Plain(OperandType type, const Dimensions& shape, const Numbers& numbers) {
  return {OperandInfo{type, shape}, numbers};
}

Value QU8(const Dimensions& shape, float scale, int zero_point, const Numbers& numbers) {
  return {Uint8Tensor(shape, scale, zero_point), numbers};
}
Value QS8(const Dimensions& shape, float scale, int zero_point, const Numbers& numbers) {
  return {Int8Tensor(shape, scale, zero_point), numbers};
}
Value QSymm8(const Dimensions& shape, float scale, const Numbers& numbers) {
  return {OperandInfo{kTensorQuant8Symm, shape, scale}, numbers};
}
Value QU16(const Dimensions& shape, float scale, int zero_point, const Numbers& numbers) {
  return {OperandInfo{kTensorQuant16Asymm, shape, scale, zero_point}, numbers};
}
Value QSymm16(const Dimensions& shape, float scale, const Numbers& numbers) {
  return {OperandInfo{kTensorQuant16Symm, shape, scale}, numbers};
}
Value PerChannel(const Dimensions& shape, const std::vector<float>& scales, int axis,
                 const Numbers& numbers) {
  return {PerChannelTensor(shape, scales, axis), numbers};
}
Value Bias(const Dimensions& shape, float scale, const Numbers& numbers) {
  return {Int32Tensor(shape, scale), numbers};
}

Value Ints(const Dimensions& numbers) {
  return I32({std::ssize(numbers)}, Numbers(numbers.begin(), numbers.end())).Constant();
}

Value Half(double scalar) { return {OperandInfo{kFloat16}, {scalar}}; }

Value Omitted(OperandType type) {
  const bool needs_scale = IsQuantized(type);
  return WithLifetime(OperandInfo{type, {}, needs_scale ? 1.0F : 0.0F}, OperandLifetime::kNoValue);
}

Numbers Iota(int64_t count, double first, double step) {
  Numbers numbers(count);
  for (int64_t i = 0; i < count; ++i) numbers[i] = first + step * static_cast<double>(i);
  return numbers;
}

}  // namespace nnhal::vts
