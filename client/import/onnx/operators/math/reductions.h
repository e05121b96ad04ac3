// What the operators that work along axes share.
#pragma once

#include "client/import/onnx/node_lowering.h"

namespace nnhal::onnx {

// MEAN or one of the REDUCE operations, along `axes`. With no axes it gives `x`. Integers wrap.
OperandId Reduce(Emitter& to, OperationType type, OperandId x, const Sizes& axes, bool keep_dims);

// An axis that a run may supply. The run fails if `shape` has no such axis.
struct ChosenAxis {
  Size index;  // From the first axis on.
  Size length;
};
absl::StatusOr<ChosenAxis> ChooseAxis(Emitter& to, const Sizes& shape, const Size& axis);

}  // namespace nnhal::onnx
