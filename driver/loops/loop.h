// All that is kept of the analysis of one WHILE.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "driver/analysis/subgraph_part.h"
#include "driver/loops/formulas.h"
#include "driver/loops/pass_count.h"
#include "driver/loops/window.h"
#include "hal/device/description.h"

namespace nnhal::driver::loops {

// Another way to run a loop, with no effect until it has finished. So a run that finds one of its
// assumptions false can start again, and interpret the loop as it was written.
//
// A *variable* is an index into `pass.inputs`. Those are the loop's values, then the outputs of
// `hoisted`, and then the views.
struct Rewrite {
  // One of the loop's values, with a formula for each of its elements.
  struct SmallValue {
    int32_t position = 0;
    Dimensions shape;
    bool is_boolean = false;
    std::vector<FormulaId> elements;
  };

  struct Rows {
    int32_t variable = 0;  // The whole tensor.
    int64_t element_size = 0;
    Window<FormulaId> window;
  };

  // Where an output of `pass` goes: to the next pass, into a list, or both.
  struct Output {
    std::optional<int32_t> position;
    std::optional<Rows> rows;
  };

  Formulas formulas;
  std::vector<SmallValue> symbols;  // To read on entry.
  std::vector<CounterTest<FormulaId>> tests;
  bool needs_condition = false;  // The tests give at most an upper bound.

  SubgraphPart hoisted;  // Of the body. It runs once, before the first pass.
  SubgraphPart pass;
  std::vector<Rows> views;
  std::vector<Output> outputs;

  std::vector<SmallValue> closed_forms;  // Exit values that no pass computes.
  std::vector<bool> is_wanted;           // By result. The others are left as they started.

  size_t first_view() const { return pass.inputs.size() - views.size(); }
};

struct Loop {
  int64_t condition = 0;  // Subgraphs.
  int64_t body = 0;
  Passes passes;                // What holds in every run.
  LoopDescription description;  // Without the treatment.

  // It is counted, and each pass takes the next row of a tensor, as in a recurrent layer. So its
  // data bounds its time, as any operation's does, and it has no timeout of its own.
  bool walks_rows = false;

  // The rest is only for a backend that asks for compiled loops.
  bool ends_at_once_or_never = false;
  std::optional<Rewrite> rewrite;
};

}  // namespace nnhal::driver::loops
