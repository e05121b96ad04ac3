// What Loop and Scan have in common: passes that carry values on, and each add a row to some lists.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/import/onnx/operators/control/family.h"

namespace nnhal::onnx {

// The counter is an int32, which the driver's analysis follows. It never reaches this count, so the
// condition or the loop's timeout has to end such a loop.
inline constexpr int64_t kNoCount = int64_t{1} << 31;

struct Iteration {
  Size count;            // The most passes, from 0 to kNoCount.
  OperandId is_entered;  // As TruthOf gives it.
  Operands initial;
  Operands shared;  // Each pass gets them as they are.
};

struct PassInputs {
  OperandId index;  // An int32 of rank 0.
  Operands values;
  Operands shared;
};

struct PassOutputs {
  OperandId goes_on;  // As TruthOf gives it.
  Operands next;      // As many as there are values.
  Operands rows;      // As many in each call.
};

// Lowers one pass into the scope's model. It is called several times.
using LowerPass = absl::FunctionRef<absl::StatusOr<PassOutputs>(const Scope&, const PassInputs&)>;

// Gives the last values, and then the lists. Those take time that is linear in their length.
absl::StatusOr<Operands> Iterate(const Scope& scope, const Iteration& iteration, LowerPass lower);

}  // namespace nnhal::onnx
