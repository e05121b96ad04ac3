// Rows are written in place, so a list is made before its loop, with room for all. If only a run
// knows the rows' shape, one pass goes ahead of the loop and shows it. If only the passes tell how
// many there are, an outer loop makes room for as many rows again as there are so far.
#include "client/import/onnx/operators/control/iteration.h"

#include <algorithm>
#include <utility>

namespace nnhal::onnx {
namespace {

using enum OperationType;
using importer::AsCounter;

constexpr int64_t kLeastRoom = 16;

// Where a loop stands before a pass.
struct Progress {
  // What a WHILE carries.
  Operands Carried() const {
    Operands all = {pass.index, goes_on};
    all.insert(all.end(), pass.values.begin(), pass.values.end());
    all.insert(all.end(), lists.begin(), lists.end());
    return all;
  }

  Progress With(const Operands& carried) const {
    const auto first_list = carried.end() - std::ssize(lists);
    return {{carried[0], {carried.begin() + 2, first_list}, pass.shared},
            carried[1],
            {first_list, carried.end()},
            last};
  }

  Progress Inside(Region& region, const Operands& carried) const {
    Progress inner = With(carried);
    inner.pass.shared = region.Capture(pass.shared);
    inner.last = region.Capture(last);
    return inner;
  }

  Operands Results() const {
    const Operands all = Carried();
    return {all.begin() + 2, all.end()};
  }

  PassInputs pass;
  OperandId goes_on;
  Operands lists;
  OperandId last;  // The index of the last pass that there may be.
};

using Step = absl::FunctionRef<absl::StatusOr<Progress>(const Scope&, Region&, Progress)>;

absl::StatusOr<Progress> While(const Scope& scope, const Progress& start, Step step) {
  const auto test = [&](Region& region, const Operands& carried) {
    const OperandId has_more = region.Binary(kLessEqual, carried[0], region.Capture(start.last));
    return region.Binary(kLogicalAnd, has_more, carried[1]);
  };
  const auto body = [&](Region& region, const Operands& carried) -> absl::StatusOr<Operands> {
    region.EditNote(carried[0]).bounds = importer::Bounds{0, INT32_MAX};
    NNHAL_ASSIGN_OR_RETURN(const Progress next,
                           step(scope.Inside(region), region, start.Inside(region, carried)));
    return next.Carried();
  };
  std::vector<importer::Carried> carried;
  for (const OperandId x : start.Carried()) {
    carried.emplace_back(x, Text("value ", std::ssize(carried) - 2));
  }
  Emitter to = scope.emitter();
  NNHAL_ASSIGN_OR_RETURN(const Operands results, EmitWhile(to, carried, test, body));
  return start.With(results);
}

Sizes ListShape(const Size& length, Sizes row) {
  row.insert(row.begin(), length);
  return row;
}

class Iterator {
 public:
  explicit Iterator(LowerPass lower) : lower_(lower) {}

  absl::StatusOr<Operands> Run(const Scope& scope, const Iteration& iteration) {
    Emitter to = scope.emitter();
    Progress start = {{AsCounter(to, 0), iteration.initial, iteration.shared},
                      iteration.is_entered,
                      {},
                      AsCounter(to, to.Combine(kSub, iteration.count, 1))};
    // The loop without lists shows what the rows are like. Nothing reads it if there are any.
    NNHAL_ASSIGN_OR_RETURN(Progress end, Passes(scope, start, 0, {}));
    if (rows_.empty()) return end.Results();

    for (const OperandInfo& row : rows_) {
      if (!row.shape().has_rank()) return Unsupported("only a run knows a scan output's rank");
      Dimensions shape = row.dimensions;
      shape.insert(shape.begin(), 0);
      start.lists.push_back(to.Constant(row.WithShape(std::move(shape)), {}));
    }
    const Size count = to.Choose(kEqual, AsSize(to, start.goes_on), 0, 0, iteration.count);
    if (count.Is(0)) return start.Results();
    NNHAL_ASSIGN_OR_RETURN(end, may_stop_ ? Growing(scope, start) : Counted(scope, start, count));
    return end.Results();
  }

 private:
  static Size AsSize(Emitter& to, OperandId truth) {
    const std::optional<bool> known = KnownTruth(to, truth);
    return known ? Size(*known ? 1 : 0) : Size(to.Convert(truth, {spec::kI32}));
  }

  // Lowers one pass, and gives its rows.
  absl::StatusOr<Operands> Advance(const Scope& scope, Progress& now) {
    Emitter to = scope.emitter();
    NNHAL_RETURN_IF_ERROR(to.status());
    NNHAL_ASSIGN_OR_RETURN(PassOutputs outputs, lower_(scope, now.pass));
    NNHAL_RETURN_IF_ERROR(to.status());
    // Otherwise it stays as it is, which tells the driver that it cannot end the loop early.
    may_stop_ = KnownTruth(to, outputs.goes_on) != true;
    if (may_stop_) now.goes_on = outputs.goes_on;
    now.pass.index = WithScalar(to, kAdd, now.pass.index, 1);
    now.pass.values = std::move(outputs.next);
    rows_.clear();
    for (const OperandId row : outputs.rows) rows_.push_back(to.Info(row));
    return std::move(outputs.rows);
  }

  // The lists have room, and start with the row of the pass `first`. `shapes` are the rows'.
  absl::StatusOr<Progress> Passes(const Scope& scope, const Progress& start, const Size& first,
                                  const std::vector<Sizes>& shapes) {
    const auto step = [&](const Scope& inner, Region& to,
                          Progress now) -> absl::StatusOr<Progress> {
      const OperandId place = AsCounter(to, to.Combine(kSub, now.pass.index, to.Capture(first)));
      NNHAL_ASSIGN_OR_RETURN(const Operands rows, Advance(inner, now));
      for (size_t i = 0; i < now.lists.size(); ++i) {
        const OperandId row = RequireShape(to, rows[i], to.Capture(shapes[i]), "a scan output");
        now.lists[i] = SetRow(to, now.lists[i], place, row);
      }
      return now;
    };
    return While(scope, start, step);
  }

  // Up to `room` passes, and at least one, whose rows go into new lists of that length.
  absl::StatusOr<Progress> Batch(const Scope& scope, Progress now, const Size& first,
                                 const Size& room) {
    Emitter to = scope.emitter();
    NNHAL_ASSIGN_OR_RETURN(const Operands rows, Advance(scope, now));
    std::vector<Sizes> shapes;
    for (size_t i = 0; i < rows.size(); ++i) {
      const Sizes& shape = shapes.emplace_back(to.Shape(rows[i]));
      const OperandId list = Zeros(to, to.Encoding(rows[i]), ListShape(room, shape));
      now.lists[i] = SetRow(to, list, AsCounter(to, 0), rows[i]);
    }
    now.last = AsCounter(to, to.Combine(kAdd, first, to.Combine(kSub, room, 1)));
    return Passes(scope, now, first, shapes);
  }

  absl::StatusOr<Progress> Counted(const Scope& scope, Progress start, const Size& count) {
    Emitter to = scope.emitter();
    if (std::ranges::all_of(rows_, [](const OperandInfo& row) { return IsFullyKnown(row); })) {
      std::vector<Sizes> shapes;
      for (size_t i = 0; i < rows_.size(); ++i) {
        const Dimensions& row = rows_[i].dimensions;
        start.lists[i] =
            Zeros(to, rows_[i], ListShape(count, shapes.emplace_back(row.begin(), row.end())));
      }
      return Passes(scope, start, 0, shapes);
    }
    if (count.known()) return Batch(scope, start, 0, count);

    importer::Conditional choice(to);
    Region& some = choice.branch(0);
    const Progress inside = start.Inside(some, some.Capture(start.Carried()));
    NNHAL_ASSIGN_OR_RETURN(const Progress end,
                           Batch(scope.Inside(some), inside, 0, some.Capture(count)));
    const Operands none = choice.branch(1).Capture(start.Carried());
    const Operands results = end.Carried();
    for (size_t i = 0; i < none.size(); ++i) choice.AddResult(results[i], none[i], "a value");
    const OperandId has_passes = WithScalar(to, kGreater, AsCounter(to, count), 0);
    NNHAL_ASSIGN_OR_RETURN(const Operands chosen, std::move(choice).Emit(has_passes));
    return start.With(chosen);
  }

  absl::StatusOr<Progress> Growing(const Scope& scope, const Progress& start) {
    const auto step = [&](const Scope& inner, Region& to,
                          const Progress& now) -> absl::StatusOr<Progress> {
      const Size done = now.pass.index;
      const Size more = to.Combine(kMinimum, to.Combine(kMaximum, done, kLeastRoom - 1),
                                   to.Combine(kSub, now.last, done));
      NNHAL_ASSIGN_OR_RETURN(Progress next, Batch(inner, now, done, to.Combine(kAdd, more, 1)));
      const Size written = to.Combine(kSub, next.pass.index, done);
      for (size_t i = 0; i < next.lists.size(); ++i) {
        Sizes shape = to.Shape(next.lists[i]);
        NNHAL_RETURN_IF_ERROR(to.status());
        shape[0] = done;
        // An empty list has only zeros for the sizes that were open.
        const OperandId before =
            to.Apply(built_in::General(kReshape), {now.lists[i], to.Vector(shape)},
                     Shaped(to.Info(now.lists[i]), shape));
        next.lists[i] = to.Concatenate({before, to.Slice(next.lists[i], 0, 0, written)}, 0,
                                       to.Encoding(before));
      }
      return next;
    };
    return While(scope, start, step);
  }

  const LowerPass lower_;
  std::vector<OperandInfo> rows_;  // These two are of the pass that was lowered last.
  bool may_stop_ = false;
};

}  // namespace

absl::StatusOr<Operands> Iterate(const Scope& scope, const Iteration& iteration, LowerPass lower) {
  return Iterator(lower).Run(scope, iteration);
}

}  // namespace nnhal::onnx
