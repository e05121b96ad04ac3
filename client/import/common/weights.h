// Brings weights from a format's layout into the one that an operation takes.
#pragma once

#include "client/import/common/emitter.h"

namespace nnhal::importer {

// In both, a constant gives a constant, as a device needs it to be. Weights that are expanded from
// one stay so, and a scale for each channel follows its axis.

// As Emitter::Transpose.
OperandId TransposeWeights(Emitter& to, OperandId x, const Dimensions& order);

// `x` with a further axis of size 1. `axis` is at most its rank.
OperandId InsertWeightAxis(Emitter& to, OperandId x, int axis);

}  // namespace nnhal::importer
