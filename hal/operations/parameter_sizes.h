#pragma once

#include <any>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "hal/operations/op.h"

namespace nnhal {

// Visits each number among the parameters of a node that may be an open size, in a fixed order.
void ForEachSize(Op op, std::any& parameters, absl::FunctionRef<void(int64_t&)> visit);

}  // namespace nnhal
