// The changes that can leave a model valid, and so make no mutant. These rules restate NNAPI's
// specification. They never ask the operation table, whose mistakes the mutants are meant to find.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hal/model.h"

namespace nnhal::vts {

bool MayRetype(const Subgraph& subgraph, int32_t operand, OperandType type);
bool MayDelete(const Subgraph& subgraph, int32_t operand);
bool MayDropInput(const Operation& operation, size_t position);

// Of an INT32.
bool MayAppendInput(const Operation& operation);
bool MayAppendOutput(const Model& model, const Operation& operation);

}  // namespace nnhal::vts
