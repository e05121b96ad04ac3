// Expressions in a form that outlives their Algebra, and that a run evaluates without allocating.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "driver/loops/expression.h"

namespace nnhal::driver::loops {

using FormulaId = int32_t;

class Formulas {
 public:
  class Builder;

  // The size of `values`, below.
  size_t value_count() const { return kSymbolCount + steps_.size(); }
  int64_t byte_size() const {
    return steps_.size() * sizeof(Instruction) + value_count() * sizeof(int32_t);
  }
  const SymbolSet& symbols() const { return symbols_; }

  // `values` is by FormulaId, and begins with the symbols. This fills in the rest.
  void Evaluate(std::span<int32_t> values) const;

 private:
  // A sum is cut into steps that each compute a + b * number. With no operands it is `number`.
  static constexpr FormulaId kNone = -1;
  struct Instruction {
    Operator op = Operator::kSum;
    int32_t number = 0;
    FormulaId operands[3] = {kNone, kNone, kNone};
  };

  std::vector<Instruction> steps_;
  SymbolSet symbols_;
};

class Formulas::Builder {
 public:
  // `e` must be known.
  FormulaId Add(Expr e);
  Formulas Finish() && { return std::move(formulas_); }

 private:
  FormulaId Append(const Instruction& step);

  Formulas formulas_;
  std::unordered_map<Expr, FormulaId> ids_;
};

}  // namespace nnhal::driver::loops
