// nnhal's own extension, for what today's models need and NNAPI lacks. Its types and operations
// travel as a vendor's do, but the validator knows them, and the reference device runs them all.
#pragma once

#include <cstdint>
#include <string_view>

#include "hal/model/operation_type.h"

namespace nnhal {

inline constexpr std::string_view kBuiltInExtension = "org.nnhal.built_in";

constexpr bool IsBuiltInExtension(std::string_view name) { return name == kBuiltInExtension; }

// Whether `type`, from a valid model, is an extension's operation that the table does not describe.
// Only a device can check such an operation, infer its shapes or run it.
bool IsVendorOperation(OperationType type);

}  // namespace nnhal
