// Decides which of VAR_HANDLE's variables are a signature's state. All signatures of a file work on
// the same variables, which they know by name.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>

#include "client/import/tflite/signatures.h"
#include "client/import/tflite/source_graph.h"
#include "hal/model/shape.h"

namespace nnhal::tflite {

using StateShapes = std::map<std::string, DeclaredShape>;

struct VariablePlan {
  std::set<std::string> written;  // By this signature.

  // Its state: those that CALL_ONCE gives a first value, and those that it does not, each with a
  // tensor that is like it. Any other variable is a constant, or lasts for one run.
  std::set<std::string> initialized;
  std::map<std::string, const Tensor*> uninitialized;

  StateShapes shapes;  // What others may leave in those that it shares.

  // Another signature's CALL_ONCE, if this one needs it and has none of its own.
  const Node* borrowed_initializer = nullptr;
};

// Without `shares`, it is as if no other signature ever ran. `steps` is as for FindVariableUse.
VariablePlan PlanVariables(std::span<const SourceGraph> graphs, const EntryPoint& entry,
                           bool shares, int64_t& steps);

}  // namespace nnhal::tflite
