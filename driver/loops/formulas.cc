#include "driver/loops/formulas.h"

namespace nnhal::driver::loops {

void Formulas::Evaluate(std::span<int32_t> values) const {
  const auto value = [&](FormulaId id) { return id == kNone ? 0 : values[id]; };
  for (size_t i = 0; i < steps_.size(); ++i) {
    const auto& [op, number, operands] = steps_[i];
    int32_t& result = values[kSymbolCount + i];
    if (op != Operator::kSum) {
      result = Compute(op, value(operands[0]), value(operands[1]), value(operands[2]));
    } else if (operands[0] == kNone) {
      result = number;
    } else {
      result = Wrap(value(operands[0]) + int64_t{value(operands[1])} * number);
    }
  }
}

FormulaId Formulas::Builder::Add(Expr e) {
  formulas_.symbols_ |= e->symbols;
  if (e->op == Operator::kSymbol) return e->number;
  if (const auto found = ids_.find(e); found != ids_.end()) return found->second;
  if (e->op == Operator::kSum) {
    FormulaId sum = Append({.number = e->number});
    for (const auto& [value, factor] : e->terms) {
      sum = Append({Operator::kSum, factor, {sum, Add(value), kNone}});
    }
    return ids_[e] = sum;
  }
  Instruction step = {.op = e->op};
  for (size_t i = 0; i < e->terms.size(); ++i) step.operands[i] = Add(e->operand(i));
  return ids_[e] = Append(step);
}

FormulaId Formulas::Builder::Append(const Instruction& step) {
  formulas_.steps_.push_back(step);
  return static_cast<FormulaId>(formulas_.value_count() - 1);
}

}  // namespace nnhal::driver::loops
