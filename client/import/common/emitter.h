// Appends operations to a model as if NNAPI had no limits on ranks and types.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "client/model_builder.h"
#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal::tflite {

// A dimension or an index: a number, or else a TENSOR_INT32 [1] that holds it at run time.
struct Size {
  Size(int64_t number) : value(number) {}
  Size(OperandId holder) : operand(holder) {}

  bool known() const { return value.has_value(); }
  bool Is(int64_t number) const { return value == number; }

  std::optional<int64_t> value;
  OperandId operand;
};
using Sizes = std::vector<Size>;

// As a declared shape: 0 stands for whatever is unknown or negative.
Dimensions Declared(const Sizes& sizes);

inline OperandInfo WithoutShape(OperandInfo info) {
  info.dimensions.clear();
  return info;
}

// What one import may still spend. A small file could otherwise multiply both without bound.
struct Budget {
  int64_t bytes = 64 << 20;  // Of constants that the source does not hold. Its own earn more.
  int64_t steps = kMaxOperationArguments / 4;
  std::set<const std::byte*> credited;  // The source's constants that have earned their share.
};

// One subgraph as far as it has been lowered.
struct PartialModel {
  // What is known of an operand beyond its shape.
  struct Note {
    std::optional<OperandId> reshaped_from;
    std::optional<Sizes> elements;          // Of a short int32 vector.
    std::optional<OperandId> successor_of;  // It is that int32 plus 1.
    std::vector<OperandId> sliced_from;     // The inputs of the source's SLICE that gave it.
    bool is_empty = false;                  // A declared 0 only means "unknown".
    bool is_output = false;
  };

  PartialModel() { builder.DropUnused(); }

  ModelBuilder builder;
  std::map<int32_t, Note> notes;  // By operand.
};

// No call fails. As in ModelBuilder the first error is kept, and later calls do nothing. Arithmetic
// on small constants is done at once, so that computed shapes become known ones.
class Emitter {
 public:
  using Inputs = std::vector<OperandOrScalar>;

  Emitter(PartialModel& model, Budget& budget) : model_(model), budget_(budget) {}

  ModelBuilder& builder() const { return model_.builder; }
  const absl::Status& status() const { return builder().status(); }
  OperandId Fail(const absl::Status& error);
  void RollBack(const ModelBuilder::Checkpoint& checkpoint);

  // Call before taking time or memory. They say whether all is still well.
  bool Charge(int64_t bytes);
  bool Spend(int64_t steps);

  const PartialModel::Note& NoteOn(OperandId x) const;
  PartialModel::Note& EditNote(OperandId x);

  OperandInfo Info(OperandId x) const { return builder().Info(x); }
  OperandInfo Encoding(OperandId x) const { return WithoutShape(Info(x)); }
  bool IsConstant(OperandId x) const { return !builder().ConstantBytes(x).empty(); }
  bool IsEmpty(OperandId x) const { return NoteOn(x).is_empty; }

  // The stored values of a constant that is small enough to be a parameter.
  std::optional<std::vector<double>> Values(OperandId x) const;

  // A constant of these stored values. A single one fills it.
  OperandId Constant(const OperandInfo& info, const std::vector<double>& values);
  OperandId Scalar(OperandId like, double value) {
    return Constant(Info(like).WithShape({1}), {value});
  }
  OperandId Empty(const OperandInfo& info);  // One of its dimensions is really 0.

  // Appends the core operation if NNAPI allows it. Failing that: the same on merged axes, its wide
  // form, or the same on float32 or int32 values. By default a result is encoded as the first
  // tensor among `inputs`. The dimensions of `output` are for where inference cannot tell.
  OperandId Apply(OperationType type, const Inputs& inputs,
                  std::optional<OperandInfo> output = std::nullopt);
  std::vector<OperandId> ApplyMany(OperationType type, const Inputs& inputs,
                                   const std::vector<OperandInfo>& outputs);

  // ADD, SUB, MUL or DIV with no activation, or any other function of two tensors.
  OperandId Binary(OperationType type, OperandId a, OperandId b);
  OperandId Select(OperandId condition, OperandId if_true, OperandId if_false);  // All broadcast.

  // The same real numbers in another encoding. To int32 they round toward zero.
  OperandId Convert(OperandId x, const OperandInfo& encoding);
  // The same stored values, in an encoding that stores them alike.
  OperandId Reinterpret(OperandId x, const OperandInfo& encoding);
  // In a type that has arithmetic: float32 if it is quantized, and int32 if it is boolean.
  OperandId Number(OperandId x);

  // Makes `x`, or a copy if NNAPI needs one, the subgraph's next output.
  void Output(OperandId x);

  // Shapes. These need the rank to be known, and take axes that are in range.
  int Rank(OperandId x);
  Sizes Shape(OperandId x);
  Sizes Elements(OperandId x);  // Of a short int32 tensor.
  OperandId Vector(const Sizes& sizes);
  Size Combine(OperationType type, const Size& a, const Size& b);
  Size Product(const Sizes& sizes, size_t first, size_t end);

  OperandId Reshape(OperandId x, Sizes shape);  // One size may be -1. No sizes give [1].
  OperandId Transpose(OperandId x, const Dimensions& order);
  OperandId Slice(OperandId x, int axis, const Size& begin, const Size& size);
  OperandId Concatenate(std::vector<OperandId> parts, int axis, const OperandInfo& encoding);
  OperandId Gather(OperandId x, int axis, OperandId indices);
  OperandId Iota(const Size& count);
  OperandId BroadcastTo(OperandId x, const Sizes& shape);
  Sizes Broadcast(Sizes a, Sizes b);

 private:
  struct Call {
    OperationType type;
    const Inputs& inputs;
    const std::vector<OperandInfo>& outputs;
  };

  OperandId Holder(const Size& size) { return size.known() ? Vector({size}) : size.operand; }
  Size SizeIn(OperandId holder) const;

  // The ways to apply an operation. One that does not suit it gives no results.
  std::vector<OperandId> AsItIs(const Call& call);
  std::vector<OperandId> OnFewerAxes(const Call& call);
  std::vector<OperandId> InWideForm(const Call& call);
  std::vector<OperandId> OnNumbers(const Call& call);
  std::optional<OperandId> TryToFold(const Call& call, const ModelBuilder::Checkpoint& before);

  PartialModel& model_;
  Budget& budget_;
};

// The tensors among `inputs`.
std::vector<OperandId> OperandsIn(const Emitter::Inputs& inputs);

}  // namespace nnhal::tflite
