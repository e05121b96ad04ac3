// What importers build models with. It appends NNAPI's operation where that fits and means the
// same, so that any device may run it, and otherwise the general one.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "client/model_builder.h"
#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal::importer {

// A dimension or an index: a number, or else the int32 or int64 tensor, of rank 0 or 1, whose one
// element holds it at run time.
struct Size {
  Size(int64_t number) : value(number) {}
  Size(OperandId holder) : operand(holder) {}

  bool known() const { return value.has_value(); }
  bool Is(int64_t number) const { return value == number; }
  // Whether they are known to be equal.
  bool operator==(const Size& other) const {
    return value == other.value && operand.index == other.operand.index;
  }

  std::optional<int64_t> value;
  OperandId operand;
};
using Sizes = std::vector<Size>;

// What an integer may be, both ends included.
struct Bounds {
  int64_t least = INT64_MIN;
  int64_t most = INT64_MAX;
};

// What the sizes tell of a shape. A negative one is unknown.
DeclaredShape Declared(const Sizes& sizes);

inline OperandInfo Shaped(const OperandInfo& info, const Sizes& sizes) {
  return info.WithDeclaredShape(Declared(sizes));
}

constexpr bool IsIndex(OperandType type) {
  return type == OperandType::kTensorInt32 || type == OperandType::kTensorInt64;
}
inline bool IsPlainInteger(OperandType type) {
  return IsInteger(ElementTypeOf(type)) && !IsQuantized(type);
}

// What one import may still spend. A small file could otherwise multiply both without bound.
struct Budget {
  int64_t bytes = kMaxImportedBytes;  // Of constants that the source lacks. Its own earn more.
  int64_t steps = kMaxOperationArguments / 4;
  std::set<const std::byte*> credited;  // The source's constants that have earned their share.
};

// One subgraph as far as it has been lowered.
struct PartialModel {
  // What is known of an operand beyond its shape.
  struct Note {
    std::optional<Sizes> elements;           // Of a short int32, int64 or bool tensor.
    std::optional<Bounds> bounds;            // Of its one element.
    std::optional<OperandId> shape;          // The SHAPE of it, if that still says `shape_of`.
    std::optional<OperandId> shape_of;       // It is the SHAPE of that.
    std::optional<OperandId> successor_of;   // It is that integer plus 1.
    std::vector<OperandId> sliced_from;      // The inputs of the source's SLICE that gave it.
    std::optional<OperandId> expanded_from;  // It is the floats that this constant stands for.
    std::optional<OperandId> stored_as;      // Its stored values, in another encoding.
    std::optional<OperandId> as_floats;      // Its integers as float32, by a cheaper way than CAST.
    // A zero point, and its integers less that, as float32.
    std::optional<std::pair<OperandId, OperandId>> centered;
    std::optional<std::pair<OperandId, OperandId>> complex_parts;  // Its last axis joins them.
    bool is_output = false;
  };

  PartialModel() {
    builder.DropUnused();
    builder.KeepRankZero();
  }

  ModelBuilder builder;
  std::map<int32_t, Note> notes;  // By operand.
};

// No call fails. As in ModelBuilder the first error is kept, and later calls do nothing. Arithmetic
// on small constants is done at once, so that computed shapes become known ones. Binary, Select and
// Convert also keep what is known of a list's elements, as known_elements.h says.
class Emitter {
 public:
  using Inputs = std::vector<OperandOrScalar>;

  Emitter(PartialModel& model, Budget& budget) : model_(model), budget_(budget) {}

  ModelBuilder& builder() const { return model_.builder; }
  Budget& budget() const { return budget_; }
  const absl::Status& status() const { return builder().status(); }
  OperandId Fail(const absl::Status& error);
  void RollBack(const ModelBuilder::Checkpoint& checkpoint);

  // Call before taking time or memory. They say whether all is still well.
  bool Charge(int64_t bytes);
  bool Spend(int64_t steps);
  // A constant of the source's adds to what may be charged, once.
  void Credit(std::span<const std::byte> constant);

  const PartialModel::Note& NoteOn(OperandId x) const;
  PartialModel::Note& EditNote(OperandId x);

  OperandInfo Info(OperandId x) const { return builder().Info(x); }
  OperandInfo Encoding(OperandId x) const;  // Without its shape.
  bool IsConstant(OperandId x) const { return builder().IsConstant(x); }

  // Whether its shape is known to be such.
  bool HasRank(OperandId x) const { return Info(x).shape().has_rank(); }
  bool IsEmpty(OperandId x) const { return Info(x).is_exact && Info(x).rank() > 0; }
  bool HasRankZero(OperandId x) const { return Info(x).is_exact && Info(x).rank() == 0; }

  // The stored values of a tensor that is empty, or a constant small enough to be a parameter.
  // Integers is exact for 64 bits too, and gives nothing for floats.
  std::optional<std::vector<double>> Values(OperandId x) const;
  std::optional<std::vector<int64_t>> Integers(OperandId x) const;

  // A constant of these stored values, whose shape is resolved. A single value fills it.
  OperandId Constant(const OperandInfo& info, const std::vector<double>& values);
  OperandId IntegerConstant(const OperandInfo& info, const std::vector<int64_t>& values);
  OperandId Scalar(OperandId like, double value) { return Constant(Encoding(like), {value}); }

  // Appends the first of these that takes the operands: NNAPI's operation, the general one, or
  // either on other types. Name the general one where NNAPI's would mean something else, or where
  // only a run would show that it does not fit. By default a result is encoded as the first tensor
  // among `inputs`. The shape of `output` is for where inference cannot tell, and must say so if
  // the result has rank 0 and no input has.
  OperandId Apply(OperationType type, const Inputs& inputs,
                  std::optional<OperandInfo> output = std::nullopt);
  std::vector<OperandId> ApplyMany(OperationType type, const Inputs& inputs,
                                   const std::vector<OperandInfo>& outputs);

  // ADD, SUB, MUL or DIV with no activation, or any other function of two tensors.
  OperandId Binary(OperationType type, OperandId a, OperandId b);
  OperandId Select(OperandId condition, OperandId if_true, OperandId if_false);  // All broadcast.

  // The same real numbers in another encoding. Plain types convert as the general CAST has it.
  OperandId Convert(OperandId x, const OperandInfo& encoding);
  // The same stored values, in an encoding with the same elements.
  OperandId Reinterpret(OperandId x, const OperandInfo& encoding);
  // As float32 if it is quantized.
  OperandId Number(OperandId x);

  // Makes `x`, or a copy if NNAPI needs one, the subgraph's next output.
  void Output(OperandId x);

  // Shapes. These need the rank to be known, and take axes that are in range.
  int Rank(OperandId x);
  Sizes Shape(OperandId x);     // Each call for one operand gives equal sizes.
  Sizes Elements(OperandId x);  // Of a short int32 or int64 tensor.

  Bounds BoundsOf(const Size& size) const;
  bool IsNonNegative(const Size& size) const { return BoundsOf(size).least >= 0; }

  // It has the type `least`, or int64 if a size may need that.
  OperandId Vector(const Sizes& sizes, OperandType least = OperandType::kTensorInt32);
  OperandType IndexType(const Sizes& sizes) const;

  // For an operation's INT32 parameter. A size beyond int32 saturates, and so stays out of range.
  OperandOrScalar Parameter(const Size& size);

  Size Combine(OperationType type, const Size& a, const Size& b);
  Size Product(const Sizes& sizes, size_t first, size_t end);
  // `if_true` where the comparison of `a` with `b` holds.
  Size Choose(OperationType comparison, const Size& a, const Size& b, const Size& if_true,
              const Size& if_false);

  OperandId Reshape(OperandId x, Sizes shape);  // One size may be -1.
  OperandId Transpose(OperandId x, const Dimensions& order);
  OperandId Slice(OperandId x, int axis, const Size& begin, const Size& size);
  OperandId Concatenate(std::vector<OperandId> parts, int axis, const OperandInfo& encoding);
  OperandId Gather(OperandId x, int axis, OperandId indices);
  OperandId Iota(const Size& count, OperandType type = OperandType::kTensorInt32);
  OperandId BroadcastTo(OperandId x, const Sizes& shape);
  Sizes Broadcast(Sizes a, Sizes b);

 private:
  struct Call {
    OperationType type;
    const Inputs& inputs;
    const std::vector<OperandInfo>& outputs;
  };

  template <typename T>
  OperandId ConstantOf(const OperandInfo& info, const std::vector<T>& values);
  OperandId Expand(OperandId x, const OperandInfo& encoding);
  OperandId Holder(const Size& size, OperandType type);
  Size SizeIn(OperandId holder) const;

  // The ways to apply an operation. One that does not suit it gives no results.
  std::vector<OperandId> AsNnapis(const Call& call);
  std::vector<OperandId> AsGeneral(const Call& call);
  std::vector<OperandId> OnFloats(const Call& call);
  std::vector<OperandId> OnQuantized(const Call& call);

  std::vector<OperandId> Append(const Call& call);
  void DeclareResults(const Call& call, const std::vector<OperandId>& results);
  absl::StatusOr<Resolution> ResolveOnOpenSizes(const Call& call) const;
  std::optional<OperandId> TryToFold(const Call& call, const ModelBuilder::Checkpoint& before);

  PartialModel& model_;
  Budget& budget_;
};

// Emitter::Binary, with a number as the second operand.
OperandId WithScalar(Emitter& to, OperationType type, OperandId x, double value);

// A limit that is infinite costs nothing.
OperandId Clamp(Emitter& to, OperandId x, double lowest, double highest);

// The tensors among `inputs`.
std::vector<OperandId> OperandsIn(const Emitter::Inputs& inputs);

}  // namespace nnhal::importer
