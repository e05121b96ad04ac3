#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "hal/model/size_table.h"
#include "hal/operations/resolver.h"

namespace nnhal::driver {

// Whether the elements of such an operand can stand for sizes.
bool CanHoldSizes(const OperandInfo& operand);

// Does shape arithmetic on open sizes, so that the passes can tell which shapes are equal. It gives
// the elements of the one result, or nothing unless the operation only moves, adds, multiplies or
// divides integers. The result's shape must be known.
std::optional<std::vector<int64_t>> ApplyToOpenSizes(const Arguments& arguments,
                                                     const Resolution& resolution,
                                                     SizeTable& sizes);

}  // namespace nnhal::driver
