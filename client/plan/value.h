// An operand during a run of a compound plan.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "client/plan/plan.h"
#include "hal/device/driver_buffer.h"
#include "hal/model/request.h"

namespace nnhal::plan {

struct Value {
  RequestPool pool;  // Empty if the value is omitted, or dynamic and not yet written.
  int64_t offset = 0;
  int64_t room = 0;     // How many bytes it may take there.
  DeclaredShape shape;  // Fully known once it is written.

  bool is_dynamic = false;   // The step that writes it finds the memory, as much as it takes.
  bool is_short = false;     // An output of the request, for which there was too little room.
  bool has_spilled = false;  // Likewise, but it has become dynamic, and the run goes on.

  bool is_omitted() const { return pool.memory == nullptr && pool.buffer == nullptr; }
};

// A run that fails takes the state in such a pool with it, so there is nothing to fall back on.
inline bool HoldsState(const RequestPool& pool) {
  return pool.buffer != nullptr && pool.buffer->is_state();
}

// The values of one block, by operand. Only those that pass between steps are set.
using Frame = std::vector<Value>;

// Gives the boundary constants and the temporaries their places. `arena` is null if it is empty.
void BindTemporaries(const Block& block, const std::shared_ptr<const Memory>& arena, Frame& frame);

// Puts the arguments of a run of the whole model into the main block's frame.
void BindArguments(const Subgraph& main, const Request& request, Frame& frame);

// The request of a device's step.
Request RequestFor(const Block& block, const PlanStep& step, const Frame& frame);

// Both are of a known size, `operand`'s.
absl::Status CopyValue(const OperandInfo& operand, const Value& from, const Value& to);
absl::StatusOr<bool> ReadCondition(const Value& condition);

// A copy of a value that has spilled, since its step will use the memory again.
absl::StatusOr<Spill> SpillOf(const OperandInfo& operand, const Value& value);

}  // namespace nnhal::plan
