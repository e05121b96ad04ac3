// Finds the operations of a body that only walk over the rows of a tensor.
#pragma once

#include <optional>
#include <span>

#include "driver/loops/site.h"
#include "driver/loops/window.h"

namespace nnhal::driver::loops {

struct Access {
  Window<Expr> window;
  bool is_proved = false;  // To be in range. If not, only a run can tell.
};

// For a GATHER, SLICE or STRIDED_SLICE with a linear index: the block of its first input that it
// gives. Nothing for another operation, or if that block is known not to fit.
std::optional<Access> FindView(Site& site, int32_t index);

// Whether a general GATHER takes another row in each pass. NNAPI's loops have none, and so keep
// NNAPI's timeout.
bool WalksRows(Site& site);

// The two ways in which a converter writes `list[i] = item`:
//
//   list' = UPDATE_SLICE(list, item, at i)
//   list' = CONCATENATION(SLICE(list, up to i), item, SLICE(list, from i + 1))
struct RowWrite : Access {
  int32_t operation = 0;  // The one that gives the new list.
  int32_t item = 0;       // An operand.
};

// By operand: the operation that writes it, and how many times operations read it.
struct Uses {
  explicit Uses(const Subgraph& subgraph);

  std::vector<int32_t> writers;
  std::vector<int32_t> reads;
};

// For the carried value at `position`, if the body does nothing else with it.
std::optional<RowWrite> FindRowWrite(Site& site, const Uses& uses, int32_t position);

}  // namespace nnhal::driver::loops
