// Codes for extensions. Each name gets one prefix for the whole process, so that models, their
// subgraphs and hints all agree. Thread-safe.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/model.h"
#include "hal/model/extension.h"

namespace nnhal {

// The code of an operation, an operand type or a hint. Fails if the name is malformed.
absl::StatusOr<int32_t> ExtensionCodeFor(const std::string& name, uint16_t id);

// An operand of one of the types that a device lists in DeviceInfo::extensions.
absl::StatusOr<OperandInfo> ExtensionOperand(const Extension& extension, uint16_t id,
                                             Dimensions shape = {});

// The name that a code belongs to, if it came from here.
absl::StatusOr<std::string> ExtensionNameOf(int32_t code);

absl::Status AddHint(Hints& hints, const std::string& extension, uint16_t id,
                     std::span<const std::byte> value);

// Fills in the extension table of a model whose codes came from here, and returns the extensions
// with the types that its operands have.
absl::StatusOr<std::vector<Extension>> ListExtensions(Model& model);

}  // namespace nnhal
