#include "driver/loops/expression.h"

#include <algorithm>
#include <utility>

#include "hal/base/checkpoint.h"

namespace nnhal::driver::loops {
namespace {

using enum Operator;

constexpr size_t kMostExpressions = 100'000;
constexpr size_t kMostTerms = 40;
constexpr int kGreatestDepth = 100;

Interval RangeOfSum(const Expression& sum) {
  constexpr Interval kSafe = {-(int64_t{1} << 40), int64_t{1} << 40};
  Interval range = {sum.number, sum.number};
  for (const auto& [value, factor] : sum.terms) {
    const auto [lowest, highest] =
        std::minmax({factor * value->range.lowest, factor * value->range.highest});
    range = {range.lowest + lowest, range.highest + highest};
    if (!kSafe.Contains(range)) break;
  }
  return kAnyInteger.Contains(range) ? range : kAnyInteger;
}

Interval RangeOf(const Expression& e) {
  if (e.op == kSymbol) return e.range;
  if (e.op == kSum) return RangeOfSum(e);
  const Interval& first = e.terms.front().value->range;
  const Interval& last = e.terms.back().value->range;
  switch (e.op) {
    case kOnlyIf:
    case kLess:
    case kEqual:
    case kAnd:
      return kAnyBoolean;
    case kDivide:
      if (last.size() > 1 || last.lowest <= 0) return kAnyInteger;
      return {Compute(kDivide, first.lowest, last.lowest, 0),
              Compute(kDivide, first.highest, last.lowest, 0)};
    case kModulo:
      return last.lowest > 0 ? Interval{0, last.highest - 1} : kAnyInteger;
    case kMinimum:
      return {std::min(first.lowest, last.lowest), std::min(first.highest, last.highest)};
    case kMaximum:
      return {std::max(first.lowest, last.lowest), std::max(first.highest, last.highest)};
    case kSelect:
      return {std::min(e.operand(1)->range.lowest, last.lowest),
              std::max(e.operand(1)->range.highest, last.highest)};
    default:
      return kAnyInteger;
  }
}

bool Commutes(Operator op) {
  return op == kMultiply || op == kMinimum || op == kMaximum || op == kEqual || op == kAnd;
}

// 3x as x and 3. Anything else as itself and 1.
Term Factored(Expr e) {
  return e->op == kSum && e->number == 0 && e->terms.size() == 1 ? e->terms[0] : Term{e};
}

}  // namespace

SumParts::SumParts(Expr e)
    : constant(e->op == kSum ? e->number : 0),
      terms(e->op == kSum ? e->terms : std::vector<Term>{{e}}) {}

bool Algebra::Spend(int64_t steps) {
  Checkpoint(100 * steps);
  effort_left_ = std::max<int64_t>(effort_left_ - steps, -1);
  return effort_left_ >= 0;
}

Expr Algebra::Intern(Expression expression) {
  if (expression.terms.size() > kMostTerms || !Spend(1 + std::ssize(expression.terms)))
    return nullptr;
  expression.range = RangeOf(expression);
  if (expression.range.size() == 1 && !ConstantOf(&expression))
    return Constant(expression.range.lowest);
  std::vector<int32_t> key = {static_cast<int32_t>(expression.op), expression.number,
                              Wrap(expression.range.highest)};
  for (const auto& [value, factor] : expression.terms) {
    key.insert(key.end(), {value->id, factor});
    expression.symbols |= value->symbols;
    expression.depth = std::max(expression.depth, value->depth + 1);
  }
  if (const auto found = index_.find(key); found != index_.end()) return found->second;
  if (expression.depth > kGreatestDepth || expressions_.size() == kMostExpressions) return nullptr;
  expression.id = static_cast<int32_t>(expressions_.size());
  return index_[std::move(key)] = &expressions_.emplace_back(std::move(expression));
}

Expr Algebra::Constant(int64_t value) { return Intern({.op = kSum, .number = Wrap(value)}); }

Expr Algebra::Symbol(int number, Interval range) {
  return Intern(
      {.op = kSymbol, .number = number, .range = range, .symbols = SymbolSet().set(number)});
}

Expr Algebra::Sum(int32_t constant, std::vector<Term> terms) {
  std::ranges::sort(terms, {}, [](const Term& term) { return term.value->id; });
  for (size_t i = 1; i < terms.size(); ++i) {
    if (terms[i].value != terms[i - 1].value) continue;
    terms[i].factor = Wrap(int64_t{terms[i].factor} + std::exchange(terms[i - 1].factor, 0));
  }
  std::erase_if(terms, [](const Term& term) { return term.factor == 0; });
  if (constant == 0 && terms.size() == 1 && terms[0].factor == 1) return terms[0].value;
  return Intern({.op = kSum, .number = constant, .terms = std::move(terms)});
}

Expr Algebra::Add(Expr a, Expr b) {
  if (!IsKnown(a) || !IsKnown(b)) return nullptr;
  SumParts sum(a);
  const SumParts other(b);
  sum.terms.insert(sum.terms.end(), other.terms.begin(), other.terms.end());
  return Sum(Wrap(int64_t{sum.constant} + other.constant), std::move(sum.terms));
}

Expr Algebra::Scale(Expr a, int32_t factor) {
  if (!IsKnown(a)) return nullptr;
  // (x / c) * c is x - mod(x, c). That is all it takes to see a remainder or a narrowing.
  if (const auto divisor = a->op == kDivide ? ConstantOf(a->operand(1)) : std::nullopt;
      divisor > 1 && factor % *divisor == 0) {
    return Scale(Product(a, a->operand(1)), factor / *divisor);
  }
  SumParts sum(a);
  for (Term& term : sum.terms) term.factor = Wrap(int64_t{term.factor} * factor);
  return Sum(Wrap(int64_t{sum.constant} * factor), std::move(sum.terms));
}

Expr Algebra::Product(Expr a, Expr b) {
  for (const auto& [x, y] : {std::pair(a, b), std::pair(b, a)}) {
    if (x->op == kDivide && x->operand(1) == y) {
      return Subtract(x->operand(0), Make(kModulo, {x->operand(0), y}));
    }
  }
  if (ConstantOf(a)) return Scale(b, a->number);
  if (ConstantOf(b)) return Scale(a, b->number);
  const Term x = Factored(a);
  const Term y = Factored(b);
  return Scale(Plain(kMultiply, {{x.value, y.value}}), Wrap(int64_t{x.factor} * y.factor));
}

// The known half of an AND still bounds a loop, so it is kept.
Expr Algebra::Conjunction(Expr a, Expr b) {
  if (!IsKnown(a) || !IsKnown(b)) {
    const auto known_part = [&](Expr e) {
      return e == nullptr ? Constant(1) : e->op == kOnlyIf ? e->operand(0) : e;
    };
    const Expr x = known_part(a);
    const Expr y = known_part(b);
    if (x == nullptr || y == nullptr) return nullptr;
    const Expr both = Conjunction(x, y);
    if (both == nullptr || ConstantOf(both) == 1) return nullptr;
    return ConstantOf(both) ? both : Plain(kOnlyIf, std::span(&both, 1));
  }
  if (ConstantOf(a)) return a->number != 0 ? b : a;
  if (ConstantOf(b)) return b->number != 0 ? a : b;
  return a == b ? a : Plain(kAnd, {{a, b}});
}

std::optional<Expr> Algebra::Simplify(Operator op, std::span<const Expr> operands) {
  const Expr a = operands.front();
  const Expr b = operands.back();
  switch (op) {
    case kMultiply:
      return Product(a, b);
    case kDivide:
    case kDivideUnsigned:
      if (ConstantOf(b) == 1) return a;
      break;
    case kModulo:
      if (a->range.lowest >= 0 && a->range.highest < b->range.lowest) return a;
      break;
    case kMinimum:
    case kMaximum:
      if (a == b || a->range.highest <= b->range.lowest) return op == kMinimum ? a : b;
      if (b->range.highest <= a->range.lowest) return op == kMinimum ? b : a;
      break;
    case kLess:
      if (a->range.highest < b->range.lowest) return Constant(1);
      if (a == b || a->range.lowest >= b->range.highest) return Constant(0);
      break;
    case kEqual:
      if (a == b) return Constant(1);
      if (a->range.highest < b->range.lowest || b->range.highest < a->range.lowest)
        return Constant(0);
      if (a->range == kAnyBoolean && ConstantOf(b)) return b->number == 1 ? a : Not(a);
      if (b->range == kAnyBoolean && ConstantOf(a)) return a->number == 1 ? b : Not(b);
      break;
    case kSelect:
      if (ConstantOf(operands[1]) && ConstantOf(b)) {
        return Add(b, Scale(a, Wrap(int64_t{operands[1]->number} - b->number)));
      }
      break;
    default:
      break;
  }
  return std::nullopt;
}

Expr Algebra::Plain(Operator op, std::span<const Expr> operands) {
  Expression expression = {.op = op};
  for (const Expr operand : operands) expression.terms.push_back({operand});
  if (Commutes(op) && operands[0]->id > operands[1]->id)
    std::swap(expression.terms[0], expression.terms[1]);
  return Intern(std::move(expression));
}

Expr Algebra::Make(Operator op, std::span<const Expr> operands) {
  if (op == kOnlyIf) return Conjunction(operands[0], nullptr);
  if (op == kAnd) return Conjunction(operands[0], operands[1]);
  if (op == kSelect && operands[1] == operands[2]) return operands[1];
  if (op == kSelect && ConstantOf(operands[0])) return operands[operands[0]->number != 0 ? 1 : 2];
  if (!std::ranges::all_of(operands, IsKnown)) return nullptr;
  if (std::ranges::all_of(operands, [](Expr e) { return ConstantOf(e).has_value(); })) {
    const auto number = [&](size_t i) { return i < operands.size() ? operands[i]->number : 0; };
    return Constant(Compute(op, number(0), number(1), number(2)));
  }
  const std::optional<Expr> simpler = Simplify(op, operands);
  return simpler ? *simpler : Plain(op, operands);
}

Expr Algebra::Remake(Expr like, std::span<const Expr> operands) {
  if (like->op != kSum) return Make(like->op, operands);
  Expr sum = Constant(like->number);
  for (size_t i = 0; i < operands.size(); ++i)
    sum = Add(sum, Scale(operands[i], like->terms[i].factor));
  return sum;
}

Expr Substitution::operator()(Expr e) {
  if (e == nullptr || e->symbols.none()) return e;
  if (e->op == kSymbol) return e->number < std::ssize(values_) ? values_[e->number] : nullptr;
  if (const auto found = done_.find(e); found != done_.end()) return found->second;
  if (!algebra_.Spend(std::ssize(e->terms))) return nullptr;
  std::vector<Expr> operands;
  operands.reserve(e->terms.size());
  for (const Term& term : e->terms) operands.push_back((*this)(term.value));
  return done_[e] = algebra_.Remake(e, operands);
}

}  // namespace nnhal::driver::loops
