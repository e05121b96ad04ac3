// The operation table: every family's specs, by code and by name.
#pragma once

#include <span>
#include <string_view>

#include "hal/operations/spec.h"

namespace nnhal {

// In order of code.
std::span<const OperationSpec> AllOperations();

// Null if there is no such operation.
const OperationSpec* FindOperation(OperationType type);
const OperationSpec* FindOperation(std::string_view name);

}  // namespace nnhal
