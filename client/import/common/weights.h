// Brings weights from a format's layout into the one that an operation takes.
#pragma once

#include "client/import/common/emitter.h"

namespace nnhal::importer {

// As Emitter::Transpose, but a constant gives a constant, as a device needs it to be.
OperandId TransposeWeights(Emitter& to, OperandId x, const Dimensions& order);

}  // namespace nnhal::importer
