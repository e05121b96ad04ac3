#include "client/import/common/known_elements.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "client/import/common/folding.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/spec.h"

namespace nnhal::importer {
namespace {

using enum OperationType;

bool IsShort(const OperandInfo& info) {
  return IsFullyKnown(info) && info.element_count() > 0 && info.element_count() <= kLongestList;
}

bool Contains(const Bounds& outer, const Bounds& inner) {
  return outer.least <= inner.least && inner.most <= outer.most;
}

// Of a function that has its extremes where its arguments have theirs.
Bounds BoundsAtCorners(OperationType type, const Bounds& a, const Bounds& b) {
  Bounds bounds = {INT64_MAX, INT64_MIN};
  for (const int64_t x : {a.least, a.most}) {
    for (const int64_t y : {b.least, b.most}) {
      const std::optional<int64_t> value = FoldIntegers(type, x, y);
      if (!value) return {};
      bounds = {std::min(bounds.least, *value), std::max(bounds.most, *value)};
    }
  }
  return bounds;
}

Bounds BoundsOfResult(OperationType type, const Bounds& a, const Bounds& b) {
  if (a.least == a.most && b.least == b.most) return BoundsAtCorners(type, a, b);
  if (type == kDiv || type == built_in::kTruncateDiv || type == built_in::kFloorMod) {
    return a.least >= 0 && b.least >= 0 ? Bounds{0, a.most} : Bounds();
  }
  switch (type) {
    case kEqual:
    case kNotEqual:
      if (a.most >= b.least && b.most >= a.least) return {0, 1};
      return BoundsAtCorners(type, a, b);
    case kAdd:
    case kSub:
    case kMul:
    case kMaximum:
    case kMinimum:
    case kLess:
    case kLessEqual:
    case kGreater:
    case kGreaterEqual:
      return BoundsAtCorners(type, a, b);
    default:
      return {};
  }
}

// Of one element of a result.
struct Finding {
  std::optional<Size> same;
  Bounds bounds;
};

// What does not fit the result's type wraps, and so is not known.
OperandId WithFindings(Emitter& to, OperandId result, absl::FunctionRef<Finding(int64_t)> find) {
  const OperandInfo info = to.Info(result);
  const Bounds limits = BoundsOfType(info.type);
  const OperandId list = info.rank() > 1 ? to.Reshape(result, {info.element_count()}) : result;
  Sizes elements;
  std::vector<int64_t> numbers;
  for (int64_t i = 0; i < info.element_count() && to.status().ok(); ++i) {
    const auto [same, bounds] = find(i);
    if (same && Contains(limits, to.BoundsOf(*same)) &&
        (same->known() || info.type == spec::kI64 || to.IndexType({*same}) == spec::kI32)) {
      elements.push_back(*same);
      if (same->value) numbers.push_back(*same->value);
      continue;
    }
    elements.emplace_back(info.element_count() == 1 ? list : to.Slice(list, 0, i, 1));
    if (Contains(limits, bounds)) to.EditNote(elements.back().operand).bounds = bounds;
  }
  if (!to.status().ok()) return {};
  if (numbers.size() == elements.size()) return to.IntegerConstant(info, numbers);
  to.EditNote(result).elements = std::move(elements);
  return result;
}

// Whether each input has the result's elements in their order, or one for all.
bool IsWorthFollowing(const Emitter& to, std::initializer_list<OperandId> inputs,
                      OperandId result) {
  if (!to.status().ok() ||
      std::ranges::none_of(inputs, [&](OperandId x) { return IsPartlyKnown(to, x); })) {
    return false;
  }
  const OperandInfo info = to.Info(result);
  return IsShort(info) && !to.IsConstant(result) && std::ranges::all_of(inputs, [&](OperandId x) {
           const int64_t count = to.Info(x).element_count();
           return IsFullyKnown(to.Info(x)) && (count == 1 || count == info.element_count());
         });
}

const Size& At(const Sizes& list, int64_t i) { return list[i % std::ssize(list)]; }

}  // namespace

bool IsList(const Emitter& to, OperandId x) {
  const OperandInfo info = to.Info(x);
  return IsIndex(info.type) && IsShort(info);
}

bool IsPartlyKnown(const Emitter& to, OperandId x) {
  const PartialModel::Note& note = to.NoteOn(x);
  return (note.elements || note.bounds) && !to.IsConstant(x) && IsShort(to.Info(x));
}

Bounds BoundsOfType(OperandType type) {
  return type == spec::kI32 ? Bounds{INT32_MIN, INT32_MAX} : Bounds();
}

std::optional<Size> Simplify(const Emitter& to, OperationType type, const Size& a, const Size& b) {
  const Bounds first = to.BoundsOf(a);
  const Bounds second = to.BoundsOf(b);
  const Bounds bounds = BoundsOfResult(type, first, second);
  if (bounds.least == bounds.most) return bounds.least;
  if (type == kDiv || type == built_in::kTruncateDiv || type == kMul) {
    if (b.Is(1)) return a;
    if (type == kMul && a.Is(1)) return b;
  } else if (type == kAdd || type == kSub) {
    if (b.Is(0)) return a;
    if (type == kAdd && a.Is(0)) return b;
    if (type == kSub && a == b) return 0;
  } else if (type == kMaximum || type == kMinimum) {
    if (a == b || first.least >= second.most) return type == kMaximum ? a : b;
    if (second.least >= first.most) return type == kMaximum ? b : a;
  } else if ((type == kEqual || type == kNotEqual) && a == b) {
    return type == kEqual ? 1 : 0;
  }
  return std::nullopt;
}

OperandId FollowBinary(Emitter& to, OperationType type, OperandId a, OperandId b,
                       OperandId result) {
  if (!IsWorthFollowing(to, {a, b}, result) || !IsList(to, a) || !IsList(to, b)) return result;
  const Sizes firsts = to.Elements(a);
  const Sizes seconds = to.Elements(b);
  return WithFindings(to, result, [&](int64_t i) {
    const Size& first = At(firsts, i);
    const Size& second = At(seconds, i);
    return Finding{Simplify(to, type, first, second),
                   BoundsOfResult(type, to.BoundsOf(first), to.BoundsOf(second))};
  });
}

OperandId FollowSelect(Emitter& to, OperandId condition, OperandId if_true, OperandId if_false,
                       OperandId result) {
  if (!IsWorthFollowing(to, {condition, if_true, if_false}, result) || !IsList(to, result)) {
    return result;
  }
  Sizes conditions = to.NoteOn(condition).elements.value_or(Sizes{condition});
  if (const auto known = to.Integers(condition)) conditions.assign(known->begin(), known->end());
  const Sizes firsts = to.Elements(if_true);
  const Sizes seconds = to.Elements(if_false);
  return WithFindings(to, result, [&](int64_t i) -> Finding {
    const Size& first = At(firsts, i);
    const Size& second = At(seconds, i);
    if (At(conditions, i).known()) return {At(conditions, i).Is(0) ? second : first};
    if (first == second) return {first};
    const Bounds a = to.BoundsOf(first);
    const Bounds b = to.BoundsOf(second);
    return {.bounds = {std::min(a.least, b.least), std::max(a.most, b.most)}};
  });
}

OperandId FollowCast(Emitter& to, OperandId x, OperandId result) {
  if (!IsWorthFollowing(to, {x}, result) || !IsList(to, x) || !IsList(to, result)) return result;
  const Sizes elements = to.Elements(x);
  return WithFindings(to, result,
                      [&](int64_t i) { return Finding{elements[i], to.BoundsOf(elements[i])}; });
}

// Moving the elements' positions instead folds to a constant, which says where each comes from.
OperandId MoveElements(Emitter& to, OperandId x, absl::FunctionRef<OperandId(OperandId)> move) {
  if (!IsPartlyKnown(to, x) || !IsList(to, x)) return move(x);
  const Sizes elements = to.Elements(x);
  std::vector<int64_t> positions(elements.size());
  std::iota(positions.begin(), positions.end(), 0);
  const OperandId moved = move(to.IntegerConstant(to.Info(x), positions));
  const OperandInfo info = to.Info(moved);
  const std::optional<std::vector<int64_t>> sources = to.Integers(moved);
  if (!to.status().ok() || !sources || std::ssize(*sources) > kLongestList) return move(x);
  Sizes picked;
  picked.reserve(sources->size());
  for (const int64_t source : *sources) picked.push_back(elements[source]);
  return to.Reshape(to.Vector(picked, info.type), {info.dimensions.begin(), info.dimensions.end()});
}

}  // namespace nnhal::importer
