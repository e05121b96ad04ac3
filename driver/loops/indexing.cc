#include "driver/loops/indexing.h"

#include <algorithm>
#include <utility>

#include "hal/operations/built_in_types.h"

namespace nnhal::driver::loops {
namespace {

using Axis = WindowAxis<Expr>;

class Matcher {
 public:
  explicit Matcher(Site& site) : site_(site), body_(site.body), zero_(site.algebra.Constant(0)) {}

  const Dimensions& ShapeOf(int32_t operand) const {
    return body_.facts.operands[operand].tensor.dimensions;
  }

  std::optional<Window<Expr>> Gather(const Operation& operation) {
    const Dimensions& shape = ShapeOf(operation.inputs[0]);
    const int64_t rank = std::ssize(shape);
    const int64_t given = ScalarOf(body_.facts, operation.inputs[1]).value_or(INT32_MAX);
    const int64_t axis = given < 0 ? given + rank : given;
    const Cells& index = body_.cells[operation.inputs[2]];
    if (axis < 0 || axis >= rank || index.size() != 1 ||
        ElementCount(std::span(shape).first(axis)) != 1) {
      return std::nullopt;
    }
    Window<Expr> window = Whole(shape);
    window.axes[axis] = Moving(index[0], site_.algebra.Constant(1));
    window.axes[axis].rank = std::ssize(ShapeOf(operation.inputs[2]));
    window.keeps_rank_zero = window.axes[axis].rank == 0;
    return window;
  }

  std::optional<Window<Expr>> Slice(const Operation& operation) {
    Window<Expr> window = Whole(ShapeOf(operation.inputs[0]));
    if (!HasLists(operation, 2)) return std::nullopt;
    for (size_t i = 0; i < window.axes.size(); ++i) {
      const Expr size = InvariantOf(List(operation, 2)[i]);
      window.axes[i] = Moving(List(operation, 1)[i], size);
      window.axes[i].reaches_end = ConstantOf(size) == -1;
    }
    return window;
  }

  std::optional<Window<Expr>> StridedSlice(const Operation& operation) {
    Window<Expr> window = Whole(ShapeOf(operation.inputs[0]));
    const auto mask = [&](size_t input) { return ScalarOf(body_.facts, operation.inputs[input]); };
    const auto [from_start, to_end, shrunk] = std::tuple(mask(4), mask(5), mask(6));
    window.keeps_rank_zero = body_.subgraph().operands[operation.outputs[0]].is_exact;
    if (!HasLists(operation, 3) || !from_start || !to_end || !shrunk) return std::nullopt;
    for (size_t i = 0; i < window.axes.size(); ++i) {
      if (ConstantOf(InvariantOf(List(operation, 3)[i])) != 1) return std::nullopt;
      const bool reaches_end = (*to_end >> i & 1) != 0;
      const Expr begin = (*from_start >> i & 1) != 0 ? zero_ : List(operation, 1)[i];
      window.axes[i] = Moving(begin, reaches_end ? zero_ : Distance(begin, List(operation, 2)[i]));
      window.axes[i].reaches_end = reaches_end;
      window.axes[i].rank = (*shrunk >> i & 1) != 0 ? 0 : 1;
    }
    return window;
  }

  // The rows on `axis` that lie between two SLICEs, which take all the others.
  std::optional<Window<Expr>> Gap(const Operation& before, const Operation& after, int64_t axis) {
    const Dimensions& shape = ShapeOf(before.inputs[0]);
    if (axis < 0 || axis >= std::ssize(shape) || !HasLists(before, 2) || !HasLists(after, 2))
      return std::nullopt;
    const auto is = [&](Expr e, int64_t value) { return ConstantOf(InvariantOf(e)) == value; };
    for (int64_t i = 0; i < std::ssize(shape); ++i) {
      const auto is_whole = [&](const Operation& slice) {
        const Expr size = List(slice, 2)[i];
        return is(List(slice, 1)[i], 0) && (is(size, -1) || (shape[i] > 0 && is(size, shape[i])));
      };
      if (i != axis && !(is_whole(before) && is_whole(after))) return std::nullopt;
    }
    const Expr resumes = List(after, 1)[axis];
    const Expr rest = List(after, 2)[axis];
    if (!is(List(before, 1)[axis], 0) ||
        !(is(rest, -1) || (shape[axis] > 0 && is(site_.algebra.Add(resumes, rest), shape[axis])))) {
      return std::nullopt;
    }
    Window<Expr> window = Whole(shape);
    window.axes[axis] = Moving(List(before, 2)[axis], Distance(List(before, 2)[axis], resumes));
    return window;
  }

  // Where the item's size is not known yet, it is taken to be the list's. The run checks that.
  std::optional<Window<Expr>> Update(const Operation& operation) {
    Window<Expr> window = Whole(ShapeOf(operation.inputs[0]));
    const Dimensions& item = ShapeOf(operation.inputs[1]);
    if (item.size() != window.axes.size() || List(operation, 2).size() != item.size())
      return std::nullopt;
    for (size_t i = 0; i < item.size(); ++i) {
      window.axes[i] = Moving(List(operation, 2)[i], site_.algebra.Constant(item[i]));
      window.axes[i].reaches_end = item[i] == 0;
    }
    return window;
  }

  std::optional<Access> Check(std::optional<Window<Expr>> window, int32_t base) const {
    if (!window || window->axes.empty() || site_.trips.tests.empty()) return std::nullopt;
    const OperandFacts& whole = body_.facts.operands[base];
    bool is_fixed = whole.resolved;
    for (const Axis& axis : window->axes) {
      if (axis.reaches_end && ConstantOf(axis.stride) != 0) return std::nullopt;
      for (const Expr number : {axis.start, axis.stride, axis.size}) {
        if (number == nullptr) return std::nullopt;
        is_fixed = is_fixed && ConstantOf(number);
      }
    }
    if (!is_fixed) return Access{*std::move(window)};
    const Passes& passes = site_.trips.passes;
    const auto fits = [&](int64_t count) {
      return Place(window->Map([](Expr e) { return e->number; }), whole.tensor.dimensions,
                   std::max<int64_t>(count, 1))
          .has_value();
    };
    const bool is_proved = passes.is_bounded() && fits(passes.count);
    const bool may_be_shorter = std::ranges::any_of(site_.trips.tests, [](const TripTest& test) {
      return !ConstantOf(test.start) || !ConstantOf(test.stride) || !ConstantOf(test.bound);
    });
    if (!is_proved && !(may_be_shorter && fits(1))) return std::nullopt;
    return Access{*std::move(window), is_proved};
  }

 private:
  const Cells& List(const Operation& operation, size_t input) const {
    return body_.cells[operation.inputs[input]];
  }

  // Whether the `count` inputs after the first are followed, and have a number for each axis.
  bool HasLists(const Operation& operation, size_t count) const {
    return std::ranges::all_of(std::span(operation.inputs).subspan(1, count), [&](int32_t list) {
      return body_.cells[list].size() == ShapeOf(operation.inputs[0]).size();
    });
  }

  Window<Expr> Whole(const Dimensions& shape) const {
    Window<Expr> window;
    window.axes.resize(shape.size(), {zero_, zero_, zero_, true});
    return window;
  }

  Expr InvariantOf(Expr e) {
    const Form form = site_.induction.Classify(e);
    return form.Is(Form::Kind::kInvariant) ? form.parts[0] : nullptr;
  }

  Expr Distance(Expr from, Expr to) { return InvariantOf(site_.algebra.Subtract(to, from)); }

  Axis Moving(Expr begin, Expr size) {
    const Form form = site_.induction.Classify(begin);
    return form.is_affine() ? Axis{form.parts[0], site_.forms().StrideOf(form), size} : Axis();
  }

  Site& site_;
  const Summary& body_;
  const Expr zero_;
};

}  // namespace

std::optional<Access> FindView(Site& site, int32_t index) {
  const Operation& operation = site.body.subgraph().operations[index];
  switch (built_in::InNnapi(operation.type)) {
    case OperationType::kGather:
      return Matcher(site).Check(Matcher(site).Gather(operation), operation.inputs[0]);
    case OperationType::kSlice:
      return Matcher(site).Check(Matcher(site).Slice(operation), operation.inputs[0]);
    case OperationType::kStridedSlice:
      return Matcher(site).Check(Matcher(site).StridedSlice(operation), operation.inputs[0]);
    default:
      return std::nullopt;
  }
}

bool WalksRows(Site& site) {
  const auto moves = [](const Axis& axis) { return ConstantOf(axis.stride).value_or(0) != 0; };
  return std::ranges::any_of(site.body.subgraph().operations, [&](const Operation& operation) {
    if (operation.type != built_in::General(OperationType::kGather)) return false;
    const std::optional<Window<Expr>> window = Matcher(site).Gather(operation);
    return window && std::ranges::any_of(window->axes, moves);
  });
}

Uses::Uses(const Subgraph& subgraph)
    : writers(subgraph.operands.size(), kNone), reads(subgraph.operands.size()) {
  for (int32_t index = 0; index < std::ssize(subgraph.operations); ++index) {
    for (const int32_t operand : subgraph.operations[index].inputs) ++reads[operand];
    for (const int32_t operand : subgraph.operations[index].outputs) writers[operand] = index;
  }
}

std::optional<RowWrite> FindRowWrite(Site& site, const Uses& uses, int32_t position) {
  const Subgraph& body = site.body.subgraph();
  const int32_t list = body.inputs[position];
  const int32_t result = body.outputs[position];
  const Operation& writer = body.operations[uses.writers[result]];
  if (uses.reads[result] != 0) return std::nullopt;
  const auto slice_for = [&](int32_t part) -> const Operation* {
    if (uses.reads[part] != 1 ||
        body.operands[part].lifetime != OperandLifetime::kTemporaryVariable)
      return nullptr;
    const Operation& slice = body.operations[uses.writers[part]];
    return built_in::InNnapi(slice.type) == OperationType::kSlice && slice.inputs[0] == list
               ? &slice
               : nullptr;
  };
  Matcher matcher(site);
  std::optional<Window<Expr>> window;
  if (writer.type == built_in::kUpdateSlice && writer.inputs[0] == list && uses.reads[list] == 1) {
    window = matcher.Update(writer);
  } else if (built_in::InNnapi(writer.type) == OperationType::kConcatenation &&
             writer.inputs.size() == 4 && uses.reads[list] == 2) {
    const Operation* before = slice_for(writer.inputs[0]);
    const Operation* after = slice_for(writer.inputs[2]);
    if (before == nullptr || after == nullptr) return std::nullopt;
    window =
        matcher.Gap(*before, *after, ScalarOf(site.body.facts, writer.inputs[3]).value_or(kNone));
  }
  std::optional<Access> access = matcher.Check(std::move(window), list);
  if (!access || !SameEncoding(body.operands[writer.inputs[1]], body.operands[list]) ||
      std::ranges::all_of(access->window.axes,
                          [](const Axis& axis) { return ConstantOf(axis.stride) == 0; })) {
    return std::nullopt;
  }
  return RowWrite{*std::move(access), uses.writers[result], writer.inputs[1]};
}

}  // namespace nnhal::driver::loops
