#include "client/import/common/control_flow.h"

#include <algorithm>
#include <utility>

#include "client/import/common/shape_inference.h"
#include "hal/model/source_node.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/spec.h"

namespace nnhal::importer {
namespace {

using enum OperationType;

// The shape that a carried value keeps through all passes, as far as one pass shows.
DeclaredShape LastingShape(const DeclaredShape& before, const DeclaredShape& after,
                           const Dimensions& believed) {
  if (before.is_exact || after.is_exact) return EitherShape(before, after);
  Dimensions shape = before.dimensions;
  if (after.has_rank() && after.dimensions.size() != shape.size()) return {};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t size = after.has_rank() ? after.dimensions[axis] : 0;
    const bool is_believed = axis < believed.size() && believed[axis] > 0;
    if (size == 0 ? !is_believed : size != shape[axis]) shape[axis] = 0;
  }
  return {shape};
}

std::shared_ptr<const SourceNode> SourceOf(Emitter& to) {
  std::shared_ptr<const SourceNode> source = to.builder().SetSource(nullptr);
  to.builder().SetSource(source);
  return source;
}

Operands AddCarried(Region& region, const std::vector<OperandInfo>& infos) {
  region.Spend(std::ssize(infos));
  Operands values;
  values.reserve(infos.size());
  for (const OperandInfo& info : infos) values.push_back(region.builder().Input(info));
  return values;
}

// Opens the sizes that a pass changes, and says whether there were none.
absl::StatusOr<bool> Widen(const std::vector<Carried>& carried, const Region& pass,
                           const Operands& next, std::vector<OperandInfo>& infos) {
  bool is_settled = true;
  for (size_t i = 0; i < carried.size(); ++i) {
    const OperandInfo after = pass.Info(next[i]);
    if (!SameEncoding(infos[i], after)) {
      return InvalidArgument(carried[i].name, " enters the body as ", infos[i],
                             ", and leaves it as ", after);
    }
    const DeclaredShape shape = LastingShape(infos[i].shape(), after.shape(), carried[i].believed);
    is_settled &= infos[i].shape() == shape;
    infos[i] = infos[i].WithDeclaredShape(shape);
  }
  return is_settled;
}

// An error that the region has kept came first, and may be the cause of the returned one.
template <typename T>
absl::StatusOr<T> Checked(const Region& region, absl::StatusOr<T> result) {
  NNHAL_RETURN_IF_ERROR(region.status());
  return result;
}

}  // namespace

Region::Region(Emitter& outer, Arguments& arguments, std::unique_ptr<PartialModel> inner)
    : Emitter(*inner, outer.budget()),
      outer_(outer),
      arguments_(arguments),
      inner_(std::move(inner)) {
  builder().SetSource(SourceOf(outer));
}

OperandId Region::Capture(OperandId outer) {
  if (const auto found = captured_.find(outer.index); found != captured_.end()) {
    return found->second;
  }
  if (!Spend(1)) return {};
  const PartialModel::Note& note = outer_.NoteOn(outer);
  if (outer_.IsConstant(outer) || note.expanded_from) return captured_[outer.index] = Place(outer);
  const OperandInfo info = outer_.Info(outer);
  if (note.elements && IsIndex(info.type) && std::ranges::any_of(*note.elements, &Size::known)) {
    const OperandId list = Convert(Vector(Capture(*note.elements), info.type), info);
    return captured_[outer.index] = Reshape(list, {info.dimensions.begin(), info.dimensions.end()});
  }
  AddInputs();
  if (!captured_.contains(outer.index)) arguments_.push_back(outer);
  AddInputs();
  return captured_[outer.index];
}

Operands Region::Capture(const Operands& outer) {
  Operands operands;
  operands.reserve(outer.size());
  for (const OperandId x : outer) operands.push_back(Capture(x));
  return operands;
}

Size Region::Capture(const Size& outer) { return outer.known() ? outer : Capture(outer.operand); }

Sizes Region::Capture(const Sizes& outer) {
  Sizes sizes;
  sizes.reserve(outer.size());
  for (const Size& size : outer) sizes.push_back(Capture(size));
  return sizes;
}

OperandId Region::Place(OperandId weights) {
  const OperandId stored = outer_.NoteOn(weights).expanded_from.value_or(weights);
  const OperandId copy = builder().SharedConstant(outer_.Info(stored), outer_.builder(), stored);
  return Convert(copy, outer_.Encoding(weights));
}

// Also for what the operation's other regions have captured.
void Region::AddInputs() {
  for (; input_count_ < arguments_.size(); ++input_count_) {
    const OperandId outer = arguments_[input_count_];
    const OperandId input = builder().Input(outer_.Info(outer));
    if (const std::optional<Bounds>& bounds = outer_.NoteOn(outer).bounds) {
      EditNote(input).bounds = bounds;
    }
    captured_.try_emplace(outer.index, input);
  }
}

OperandId Region::Finish(const Operands& outputs) && {
  AddInputs();
  for (const OperandId output : outputs) Output(output);
  return outer_.builder().Reference(std::move(builder()));
}

OperandId AsCondition(Emitter& to, OperandId x) {
  return to.HasRankZero(x) ? x : to.Reshape(x, {1});
}

Conditional::Conditional(Emitter& to) : to_(to), branches_{{{to, arguments_}, {to, arguments_}}} {}

void Conditional::AddResult(OperandId first, OperandId second, const std::string& name) {
  const OperandInfo a = branches_[0].Info(first);
  const OperandInfo b = branches_[1].Info(second);
  for (const Region& branch : branches_) to_.Fail(branch.status());
  if (!SameEncoding(a, b)) {
    to_.Fail(InvalidArgument(name, " is ", a, " in one branch, and ", b, " in the other"));
  }
  results_.emplace_back(a.WithDeclaredShape(EitherShape(a.shape(), b.shape())));
  outputs_[0].push_back(first);
  outputs_[1].push_back(second);
}

absl::StatusOr<Operands> Conditional::Emit(OperandId condition) && {
  NNHAL_RETURN_IF_ERROR(to_.status());
  if (results_.empty()) return Operands();
  if (arguments_.empty()) arguments_.push_back(condition);  // A subgraph needs an input.
  Emitter::Inputs inputs = {condition, std::move(branches_[0]).Finish(outputs_[0]),
                            std::move(branches_[1]).Finish(outputs_[1])};
  inputs.insert(inputs.end(), arguments_.begin(), arguments_.end());
  Operands results = to_.builder().ApplyMany(kIf, inputs, std::move(results_));
  NNHAL_RETURN_IF_ERROR(to_.status());
  return results;
}

absl::StatusOr<Operands> EmitWhile(Emitter& to, const std::vector<Carried>& carried, LoopTest test,
                                   LoopBody body) {
  NNHAL_RETURN_IF_ERROR(to.status());
  std::vector<OperandInfo> infos;
  infos.reserve(carried.size());
  for (const Carried& value : carried) infos.push_back(to.Info(value.initial));
  while (true) {
    Region::Arguments arguments;
    Region pass(to, arguments);
    NNHAL_ASSIGN_OR_RETURN(const Operands next, Checked(pass, body(pass, AddCarried(pass, infos))));
    NNHAL_ASSIGN_OR_RETURN(const bool is_settled, Widen(carried, pass, next, infos));
    if (!is_settled) continue;

    Region check(to, arguments);
    NNHAL_ASSIGN_OR_RETURN(const OperandId answer,
                           Checked(check, test(check, AddCarried(check, infos))));
    const OperandId condition = AsCondition(check, answer);
    Emitter::Inputs inputs = {std::move(check).Finish({condition}), std::move(pass).Finish(next)};
    for (const Carried& value : carried) inputs.emplace_back(value.initial);
    inputs.insert(inputs.end(), arguments.begin(), arguments.end());
    Operands results = to.builder().ApplyMany(kWhile, inputs, {infos.begin(), infos.end()});
    NNHAL_RETURN_IF_ERROR(to.status());
    return results;
  }
}

OperandId AsCounter(Emitter& to, const Size& size) {
  return to.Convert(to.Reshape(to.Vector({size}), {}), {spec::kI32});
}

absl::StatusOr<Operands> EmitFor(Emitter& to, const Size& count, std::vector<Carried> carried,
                                 CountedBody body) {
  Operands results;
  if (count.value.value_or(1) <= 0) {
    for (const Carried& value : carried) results.push_back(value.initial);
    return results;
  }
  const OperandId end = AsCounter(to, count);
  carried.insert(carried.begin(), AsCounter(to, 0));
  const auto test = [&](Region& check, const Operands& values) {
    return check.Binary(kLess, values[0], check.Capture(end));
  };
  const auto step = [&](Region& pass, const Operands& values) -> absl::StatusOr<Operands> {
    pass.EditNote(values[0]).bounds = Bounds{0, count.value.value_or(INT32_MAX) - 1};
    NNHAL_ASSIGN_OR_RETURN(Operands next,
                           body(pass, values[0], {values.begin() + 1, values.end()}));
    next.insert(next.begin(), WithScalar(pass, kAdd, values[0], 1));
    return next;
  };
  NNHAL_ASSIGN_OR_RETURN(results, EmitWhile(to, carried, test, step));
  results.erase(results.begin());
  return results;
}

OperandId Zeros(Emitter& to, const OperandInfo& encoding, const Sizes& shape) {
  const OperandId zero = to.Constant(encoding.WithShape({}), {0});
  return shape.empty() ? zero : to.Apply(kFill, {to.Vector(shape), zero}, Shaped(encoding, shape));
}

OperandId WithNewAxis(Emitter& to, OperandId x, int axis) {
  const OperandInfo info = to.Info(x);
  if (!to.HasRank(x)) return to.Apply(kExpandDims, {x, axis});
  if (axis > info.rank()) return to.Fail(InvalidArgument("there is no axis ", axis, " in ", info));
  Dimensions shape = info.dimensions;
  shape.insert(shape.begin() + axis, 1);
  if (IsFullyKnown(info)) return to.Reshape(x, {shape.begin(), shape.end()});
  return to.Apply(kExpandDims, {x, axis}, info.WithShape(shape));
}

// Emitter::Reshape would leave an open size for the run to work out.
OperandId RequireShape(Emitter& to, OperandId x, const Sizes& shape, std::string_view name) {
  const OperandInfo wanted = Shaped(to.Info(x), shape);
  if (!MergeShapes(to.Info(x).shape(), wanted.shape())) {
    return to.Fail(InvalidArgument(name, " must have shape ", ShapeText(wanted.dimensions),
                                   ", got ", ShapeText(to.Info(x).dimensions)));
  }
  if (to.HasRank(x) && to.Shape(x) == shape) return x;
  return to.Apply(built_in::General(kReshape), {x, to.Vector(shape)}, wanted);
}

// No operation asserts, but GATHER fails on an index that is out of range.
OperandId Require(Emitter& to, OperandId x, OperandId condition, std::string_view fault) {
  if (const auto known = to.Integers(condition); known && known->size() == 1) {
    return known->front() != 0 ? x : to.Fail(InvalidArgument(fault));
  }
  const OperandId fails = to.Apply(kLogicalNot, {to.Reshape(condition, {})});
  const OperandId index = to.Convert(fails, {spec::kI32});
  const OperandId list = WithNewAxis(to, x, 0);
  const std::shared_ptr<const SourceNode> source = SourceOf(to);
  if (source != nullptr &&
      std::ssize(source->label) + std::ssize(fault) + 2 <= kMaxSourceTextBytes) {
    SourceNode blamed = *source;
    blamed.label = Text(source->label, ": ", fault);
    to.builder().SetSource(std::make_shared<const SourceNode>(std::move(blamed)));
  }
  const OperandId result = to.Apply(kGather, {list, 0, index}, to.Info(x));
  to.builder().SetSource(source);
  return result;
}

OperandId SetRow(Emitter& to, OperandId list, OperandId index, OperandId row) {
  Sizes begin(to.Rank(row) + 1, 0);
  begin[0] = index;
  return to.Apply(built_in::kUpdateSlice, {list, WithNewAxis(to, row, 0), to.Vector(begin)});
}

}  // namespace nnhal::importer
