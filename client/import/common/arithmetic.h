// Arithmetic that several formats define alike, and NNAPI does not.
#pragma once

#include "client/import/common/emitter.h"

namespace nnhal::importer {

// Both have one type.
OperandId Power(Emitter& to, OperandId base, OperandId exponent);

struct Ranking {
  OperandId values;
  OperandId indices;
};

// The `k` greatest elements along the last axis, from the greatest down, and their indices. Of
// equal elements the first comes first.
Ranking FindGreatest(Emitter& to, OperandId x, const Size& k);

}  // namespace nnhal::importer
