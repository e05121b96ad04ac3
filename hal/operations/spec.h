// How an operation is described. One OperationSpec gives its name, its arguments, the types that it
// takes and its shape inference. The validator, the driver, the builder, the conformance suite and
// the documentation all read that one description.
#pragma once

#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "hal/limits.h"
#include "hal/model/operand_type.h"
#include "hal/model/operation_type.h"
#include "hal/operations/op.h"

namespace nnhal {

class Arguments;
class Resolver;

// A column of OperationSpec::types. All ports that name one variable have the same type.
enum class TypeVariable : uint8_t { kT, kU, kV, kW };
struct AnyType {};
struct AnyIndex {};  // TENSOR_INT32 or TENSOR_INT64, and the first by default.
using TypeRule = std::variant<OperandType, TypeVariable, AnyType, AnyIndex>;

// One named input or output.
struct Port {
  std::string_view name;
  TypeRule type;
  bool is_parameter = false;
  int min_rank = 0;
  int max_rank = kMaxRank;
  bool omissible = false;
  bool starts_optional_tail = false;
  bool repeated = false;
  bool keeps_quantization = false;
  bool takes_compressed = false;
  bool saturates = false;
  bool takes_open_values = false;

  // The ranks that a tensor may have. NNAPI's own operations never take rank 0.
  constexpr Port Rank(int rank) const { return Rank(rank, rank); }
  constexpr Port Rank(int min, int max) const {
    Port port = *this;
    port.min_rank = min;
    port.max_rank = max;
    return port;
  }
  // It may have no value, in the model or in a request.
  constexpr Port Omissible() const { return With(&Port::omissible); }
  // The list may end just before it.
  constexpr Port Optional() const { return With(&Port::starts_optional_tail); }
  // It stands for one or more operands. A list has at most one such port, and then no Optional.
  constexpr Port Repeated() const { return With(&Port::repeated); }
  // If quantized, it has the scale and zero point of the first input that shares its TypeRule.
  constexpr Port KeepsQuantization() const { return With(&Port::keeps_quantization); }
  // It may be compressed weights, as OperandInfo::is_compressed has it.
  constexpr Port TakesCompressed() const { return With(&Port::takes_compressed); }
  // A parameter's values beyond int32 count as the nearest int32. Otherwise they are an error.
  constexpr Port Saturates() const { return With(&Port::saturates); }
  // A parameter's values may be open sizes, as those that follow from a SHAPE are.
  constexpr Port TakesOpenValues() const { return With(&Port::takes_open_values); }

 private:
  constexpr Port With(bool Port::* flag) const {
    Port port = *this;
    port.*flag = true;
    return port;
  }
};

// A tensor that the kernel reads or writes.
constexpr Port Data(std::string_view name, TypeRule type = TypeVariable::kT) {
  return {.name = name, .type = type};
}

// A scalar or small tensor whose *value* is read when shapes are resolved. Kernels get it decoded.
constexpr Port Parameter(std::string_view name, TypeRule type = OperandType::kInt32) {
  return {.name = name, .type = type, .is_parameter = true};
}

struct Signature {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

// Each row is one allowed assignment of the type variables: T, then U, V and W.
using TypeTable = std::vector<std::vector<OperandType>>;

struct OperationSpec {
  OperationType type;
  std::string_view name;
  Op op;  // What it becomes in a graph.
  TypeTable types;

  // The operands must match one of these, with one row of `types`.
  std::vector<Signature> signatures;

  // Further rules on types and quantization, if any. It runs at validation, where shapes may be
  // unknown and no value is read.
  absl::Status (*check)(const Arguments&) = nullptr;

  // Checks shapes and parameter values, and sets the output shapes and the kernel's parameters.
  // Once it succeeds, the kernel can fail only on the contents of a tensor. Null for IF and WHILE.
  absl::Status (*resolve)(Resolver&) = nullptr;

  // Roughly how many arithmetic steps the resolved operation takes. If null, one for each element
  // of its largest tensor.
  double (*work)(const Resolver&) = nullptr;

  // True if the first dimension of all outputs depends on the data. `resolve` then gives an upper
  // bound, and the node gets one more output, a TENSOR_INT32 of shape [1], for the real count.
  bool counts_rows = false;

  // Whether `resolve` works on the sizes of hal/model/size_table.h. What it says then is a
  // forecast, which the driver checks against its answer for the real sizes.
  bool takes_open_sizes = false;

  bool swaps_inputs = false;  // Whether its node has the first two data inputs the other way round.
};

// Short names for writing the table.
namespace spec {

using enum OperandType;
using enum TypeVariable;

inline constexpr OperandType kF32 = kTensorFloat32;
inline constexpr OperandType kF16 = kTensorFloat16;
inline constexpr OperandType kI32 = kTensorInt32;
inline constexpr OperandType kI64 = kTensorInt64;
inline constexpr OperandType kB8 = kTensorBool8;
inline constexpr OperandType kQU8 = kTensorQuant8Asymm;
inline constexpr OperandType kQS8 = kTensorQuant8AsymmSigned;
inline constexpr OperandType kQPerChannel = kTensorQuant8SymmPerChannel;

inline TypeTable Floats() { return {{kF32}, {kF16}}; }
inline TypeTable FloatsAndQuant8() { return {{kF32}, {kF16}, {kQU8}, {kQS8}}; }
inline TypeTable FloatsQuant8AndInt32() { return {{kF32}, {kF16}, {kQU8}, {kQS8}, {kI32}}; }

// For the built-in operations.
inline TypeTable operator+(TypeTable a, const TypeTable& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}
inline TypeTable AllFloats() { return {{kF32}, {kF16}, {kTensorBfloat16}, {kTensorFloat64}}; }
inline TypeTable AllIntegers() {
  return {{kI32},          {kI64},          {kTensorInt16},  {kTensorInt8},
          {kTensorUint32}, {kTensorUint64}, {kTensorUint16}, {kTensorUint8}};
}
inline TypeTable Numbers() { return AllFloats() + AllIntegers(); }
inline TypeTable Quant8() { return {{kQU8}, {kQS8}}; }
inline TypeTable Quantized() {
  return Quant8() + TypeTable{{kTensorQuant8Symm}, {kTensorQuant16Symm}, {kTensorQuant16Asymm}};
}
inline TypeTable Movable() { return Numbers() + Quantized() + TypeTable{{kB8}}; }

// Each type of `first` as T, with each of `second` as U.
inline TypeTable EveryPair(const TypeTable& first, const TypeTable& second) {
  TypeTable types;
  for (const auto& t : first) {
    for (const auto& u : second) types.push_back({t[0], u[0]});
  }
  return types;
}

// With U as the type of the operation's floating-point scalars.
inline TypeTable FloatsWithScalar() { return {{kF32, kFloat32}, {kF16, kFloat16}}; }
inline TypeTable FloatsAndQuant8WithScalar() {
  return {{kF32, kFloat32}, {kF16, kFloat16}, {kQU8, kFloat32}, {kQS8, kFloat32}};
}

// Resolver::ReadActivation and Resolver::ReadLayout find these by name.
inline constexpr Port kActivation = Parameter("activation");
inline constexpr Port kLayout = Parameter("use_nchw", kBool);

}  // namespace spec
}  // namespace nnhal
