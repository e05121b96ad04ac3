// Builds a model from code.
//
//   ModelBuilder builder;
//   const OperandId x = builder.Input(Float32Tensor({1, 2}));
//   const OperandId weights = builder.Constant<float>(Float32Tensor({2, 2}), {1, 2, 3, 4});
//   const OperandId bias = builder.Constant<float>(Float32Tensor({2}), {0, -1});
//   const OperandId y =
//       builder.Apply(OperationType::kFullyConnected, {x, weights, bias, Activation::kRelu});
//   builder.Output(builder.Apply(OperationType::kSoftmax, {y, /*beta=*/1.0F}));
//   NNHAL_ASSIGN_OR_RETURN(const ValidatedModel model, builder.Build());
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "client/draft_model.h"
#include "hal/model.h"
#include "hal/model/activation.h"
#include "hal/validation/validated_model.h"

namespace nnhal {

struct Resolution;

// Names an operand of the ModelBuilder that returned it.
struct OperandId {
  uint32_t builder = 0;
  int32_t index = -1;
};

// An operand, or a plain value that becomes a scalar constant. An enumeration is an INT32. A real
// number is a FLOAT32, or a FLOAT16 if the operation asks for one.
struct OperandOrScalar {
  OperandOrScalar(OperandId operand) : value(operand) {}
  OperandOrScalar(bool flag) : value(flag) {}
  OperandOrScalar(int32_t integer) : value(integer) {}
  OperandOrScalar(double real) : value(real) {}
  template <typename Enumeration>
    requires std::is_enum_v<Enumeration>
  OperandOrScalar(Enumeration code) : value(static_cast<int32_t>(code)) {}

  std::variant<OperandId, bool, int32_t, double> value;
};

// Checks each call against the operation table. No call fails: the first error is kept, later
// calls do nothing, and Build reports it. Not safe to use from several threads at once.
class ModelBuilder {
 public:
  ModelBuilder();
  ModelBuilder(ModelBuilder&&) = default;
  ModelBuilder& operator=(ModelBuilder&&) = default;

  // The model's next input or output. An output is the result of an operation. An input's shape is
  // declared, so one of rank 0 or an empty one comes from OperandInfo::WithExactShape.
  OperandId Input(OperandInfo info);
  void Output(OperandId operand);

  // T is the element type as it is stored. Move a large vector in, to spare a copy. The shape of
  // any constant is resolved: no dimensions are rank 0, and a size of 0 makes it empty.
  template <typename T>
  OperandId Constant(OperandInfo info, std::vector<T> values) {
    const auto owner = std::make_shared<const std::vector<T>>(std::move(values));
    return AddConstant(std::move(info),
                       {.bytes = std::as_bytes(std::span(*owner)), .owner = owner});
  }

  // A constant whose bytes stay valid and unchanged until Build, which copies them once.
  OperandId BorrowedConstant(OperandInfo info, std::span<const std::byte> bytes);

  // A constant with the bytes of one that `owner` has, which may be this builder.
  OperandId SharedConstant(OperandInfo info, const ModelBuilder& owner, OperandId constant);

  // A constant TENSOR_INT32 of rank 1, such as a shape or a list of axes.
  OperandId Ints(std::vector<int32_t> values);

  // Stands for an optional argument that is left out. `info` has the type that it would have.
  OperandId Omitted(OperandInfo info);

  // Makes `subgraph` a branch, condition or body for IF or WHILE.
  OperandId Reference(ModelBuilder subgraph);

  // Appends an operation and returns its result. By default that has the type that the table gives,
  // and the quantization of the first input of that type; pass `output` to say otherwise. Either
  // way, unknown dimensions are filled in if the inputs decide them. An operation whose inputs do
  // not decide the type, such as CAST or QUANTIZE, needs `output`. So does a vendor's, with a code
  // from client/extensions.h. DEQUANTIZE gives float32 by default. The codes of the built-in
  // operations are in hal/operations/built_in_types.h.
  OperandId Apply(OperationType type, const std::vector<OperandOrScalar>& inputs,
                  std::optional<OperandInfo> output = std::nullopt);

  // The same for an operation with several results, each of which may be left to the default.
  std::vector<OperandId> ApplyMany(OperationType type, const std::vector<OperandOrScalar>& inputs,
                                   std::vector<std::optional<OperandInfo>> outputs);
  std::vector<OperandId> ApplyMany(OperationType type, const std::vector<OperandOrScalar>& inputs,
                                   size_t output_count);

  // Where the operations from here on come from, if anywhere. Returns the one before.
  std::shared_ptr<const SourceNode> SetSource(std::shared_ptr<const SourceNode> source) {
    return std::exchange(source_, std::move(source));
  }

  // Lets devices compute float32 with the range and precision of float16.
  void RelaxPrecision(bool relaxed = true) { relaxed_ = relaxed; }

  // From here on, a built-in operation's result that has no axes has rank 0, and not NNAPI's [1].
  // Where only a run resolves the operation, Declare must say so.
  void KeepRankZero() { keeps_rank_zero_ = true; }

  // What is known of an operand. One that a failed call returned reads as a FLOAT32.
  OperandInfo Info(OperandId operand) const;
  OperandLifetime Lifetime(OperandId operand) const;

  bool IsConstant(OperandId operand) const { return nnhal::IsConstant(Lifetime(operand)); }

  // Empty for an empty constant, and for all that is no constant.
  std::span<const std::byte> ConstantBytes(OperandId operand) const;

  // Adds to what inference has found of a result's shape. If the two disagree, nothing changes.
  // A run fails if the real shape is another.
  void Declare(OperandId result, const DeclaredShape& shape);
  void Declare(OperandId result, const Dimensions& shape) { Declare(result, DeclaredShape{shape}); }

  // The shapes and parameters of the latest operation. Fails if some are known only at run time.
  absl::StatusOr<Resolution> ResolveLastOperation() const;

  // Has Build and Reference leave out the operations and operands that no output depends on.
  void DropUnused() { drops_unused_ = true; }

  // The first error so far. Fail adds one of the caller's own.
  const absl::Status& status() const { return status_; }
  void Fail(const absl::Status& error) { status_.Update(error); }

  // RollBack forgets every operand, operation, input, output and error that came after Mark.
  struct Checkpoint {
    size_t operands, operations, inputs, outputs;
    absl::Status status;
  };
  Checkpoint Mark() const;
  void RollBack(const Checkpoint& checkpoint);

  // Small constants go into the model itself, and all others into one pool of shared memory.
  // Those that are borrowed from `pool` stay there instead, if they fill most of it.
  absl::StatusOr<ValidatedModel> Build(const std::shared_ptr<const Memory>& pool = nullptr,
                                       const FinishModel& finish = nullptr) const;

 private:
  bool Keep(const absl::Status& status);
  bool Owns(OperandId operand) const;
  OperandId AddOperand(OperandInfo info, OperandLifetime lifetime, OperandContent content);
  OperandId AddConstant(OperandInfo info, OperandContent content);
  OperandId AddArgument(const OperandOrScalar& argument);
  bool FitsAsItIs(const Operation& operation, const std::optional<OperandInfo>& first_output) const;
  void NarrowReals(const Operation& operation, const std::vector<OperandOrScalar>& inputs);
  absl::Status AddOperation(Operation& operation, const std::vector<OperandOrScalar>& inputs,
                            std::vector<std::optional<OperandInfo>> outputs);
  ArgumentList ArgumentsOf(std::span<const int32_t> indexes) const;
  absl::StatusOr<OperandInfo> DefaultOutput(const Operation& operation, size_t position) const;
  absl::StatusOr<OperandInfo> ControlFlowOutput(const Operation& operation, size_t position) const;
  absl::Status InferShapes(const Operation& operation);

  uint32_t id_;
  Subgraph graph_;
  std::vector<OperandContent> contents_;  // By operand.
  std::shared_ptr<const SourceNode> source_;
  bool relaxed_ = false;
  bool drops_unused_ = false;
  bool keeps_rank_zero_ = false;
  absl::Status status_;
};

}  // namespace nnhal
