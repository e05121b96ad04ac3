// Emits IF and WHILE, with their subgraphs.
//
//   // The running sums of the rows of `x`.
//   EmitFor(to, count, {Zeros(to, type, row), Zeros(to, type, rows)},
//           [&](Region& body, OperandId i, const Operands& values) -> Operands {
//             const OperandId sum = body.Binary(kAdd, values[0], body.Gather(body.Capture(x), 0,
//             i)); return {sum, SetRow(body, values[1], i, sum)};
//           });
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/import/common/emitter.h"

namespace nnhal::importer {

using Operands = std::vector<OperandId>;

// A branch, a condition or a body under construction. It has operands of its own.
class Region : public Emitter {
 public:
  // The values that the regions of one operation get from it, in order.
  using Arguments = Operands;

  Region(Emitter& outer, Arguments& arguments)
      : Region(outer, arguments, std::make_unique<PartialModel>()) {}

  PartialModel& model() const { return *inner_; }

  // A value of the graph around it. Constants and compressed weights are placed in the region,
  // where a device can fold or pack them. Others become inputs, which must not be rolled back.
  OperandId Capture(OperandId outer);
  Operands Capture(const Operands& outer);
  Size Capture(const Size& outer);
  Sizes Capture(const Sizes& outer);

  // Gives the operand by which the operation refers to it. All its regions have captured by now.
  OperandId Finish(const Operands& outputs) &&;

 private:
  Region(Emitter& outer, Arguments& arguments, std::unique_ptr<PartialModel> inner);

  OperandId Place(OperandId weights);
  void AddInputs();

  Emitter& outer_;
  Arguments& arguments_;
  std::unique_ptr<PartialModel> inner_;
  size_t input_count_ = 0;                 // Of the arguments.
  std::map<int32_t, OperandId> captured_;  // By the outer operand.
};

// One element of any rank, in a shape that IF and WHILE take.
OperandId AsCondition(Emitter& to, OperandId x);

// An IF under construction.
class Conditional {
 public:
  explicit Conditional(Emitter& to);
  Conditional(const Conditional&) = delete;

  // Side 0 is for a condition that holds.
  Region& branch(int side) { return branches_[side]; }

  // The next result, as each branch gives it. `name` is for messages.
  void AddResult(OperandId first, OperandId second, const std::string& name);

  absl::StatusOr<Operands> Emit(OperandId condition) &&;

 private:
  Emitter& to_;
  Region::Arguments arguments_;
  std::array<Region, 2> branches_;
  std::array<Operands, 2> outputs_;
  std::vector<std::optional<OperandInfo>> results_;
};

// A value that goes from each pass of a loop to the next.
struct Carried {
  Carried(OperandId first, std::string label = "a value")
      : initial(first), name(std::move(label)) {}

  OperandId initial;
  std::string name;  // For messages.

  // A size that inference loses in a pass is open, unless this has one above 0 for its axis.
  Dimensions believed;
};

// These take the carried values as the region has them. The body is called anew, with more sizes
// open, until it gives shapes that it takes. Either may also leave its error in the region.
using LoopTest = absl::FunctionRef<absl::StatusOr<OperandId>(Region&, const Operands& values)>;
using LoopBody = absl::FunctionRef<absl::StatusOr<Operands>(Region&, const Operands& values)>;

// Gives the last values. There is at least one.
absl::StatusOr<Operands> EmitWhile(Emitter& to, const std::vector<Carried>& carried, LoopTest test,
                                   LoopBody body);

// As an int32 of rank 0, which it must fit. The driver's analysis of loops follows those best.
OperandId AsCounter(Emitter& to, const Size& size);

// A loop of `count` passes, which fits int32. `index` is an int32 of rank 0 that counts them from
// 0. The driver compiles such a loop, if no size in it changes from pass to pass.
using CountedBody =
    absl::FunctionRef<absl::StatusOr<Operands>(Region&, OperandId index, const Operands& values)>;
absl::StatusOr<Operands> EmitFor(Emitter& to, const Size& count, std::vector<Carried> carried,
                                 CountedBody body);

OperandId Zeros(Emitter& to, const OperandInfo& encoding, const Sizes& shape);
OperandId WithNewAxis(Emitter& to, OperandId x, int axis);

// These give `x`, in a form that fails the run unless it has that shape, or unless the one element
// of `condition` is true. `fault` is then part of the message.
OperandId RequireShape(Emitter& to, OperandId x, const Sizes& shape, std::string_view name);
OperandId Require(Emitter& to, OperandId x, OperandId condition, std::string_view fault);

// `list` with `row` at `index` of its first axis. A loop that does nothing else with a list writes
// the rows in place.
OperandId SetRow(Emitter& to, OperandId list, OperandId index, OperandId row);

}  // namespace nnhal::importer
