// What a subgraph computes, in terms of its inputs. It does not depend on who calls the subgraph.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "driver/analysis/subgraph_facts.h"
#include "driver/loops/expression.h"

namespace nnhal::driver::loops {

// The elements of a small int32, int64 or boolean tensor of a known shape. Empty for any other
// operand. An int64 is known only where it is sure to fit 32 bits, which an input never is.
using Cells = std::vector<Expr>;

inline constexpr int32_t kNone = -1;

// What must be respected when operations are moved or dropped.
struct Effects {
  bool may_not_end = false;
  bool may_differ = false;  // With the same inputs.

  void Merge(const Effects& other) {
    may_not_end = may_not_end || other.may_not_end;
    may_differ = may_differ || other.may_differ;
  }
};

struct Summary {
  // With symbols for the inputs, and the values of the constants. Each of those is read just once.
  Summary(Algebra& algebra, const SubgraphFacts& subgraph_facts);

  // For any operation but IF and WHILE. Call it for each in order.
  void Evaluate(Algebra& algebra, int32_t index);

  // Does nothing unless `values` fits the operand.
  void SetCells(int32_t operand, Cells values);

  // What to put for the symbols, given the cells of each input.
  std::vector<Expr> Bind(std::span<const int32_t> arguments, const Summary& caller) const;

  const Subgraph& subgraph() const { return facts.subgraph(); }
  const Cells& input(size_t position) const { return cells[subgraph().inputs[position]]; }
  const Cells& output(size_t position) const { return cells[subgraph().outputs[position]]; }

  const SubgraphFacts& facts;
  std::vector<Cells> cells;      // By operand.
  std::vector<int32_t> origins;  // By operand: the position of the input that it is a copy of.
  std::vector<Effects> effects;  // By operation.
  Effects overall;
  int symbol_count = 0;
};

// The value of a constant INT32, such as an axis.
std::optional<int32_t> ScalarOf(const SubgraphFacts& facts, int32_t operand);

}  // namespace nnhal::driver::loops
