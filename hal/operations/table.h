// The operation table: every family's specs, by code and by name.
#pragma once

#include <span>
#include <string_view>

#include "hal/operations/spec.h"

namespace nnhal {

// Each in order of code.
std::span<const OperationSpec> NnapiOperations();
std::span<const OperationSpec> BuiltInOperations();

// Null if there is no such operation. A name that both vocabularies have gives NNAPI's.
const OperationSpec* FindOperation(OperationType type);
const OperationSpec* FindOperation(std::string_view name);

}  // namespace nnhal
