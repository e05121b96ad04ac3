#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "hal/model/extension.h"
#include "hal/model/operand_info.h"

namespace nnhal::driver {

// Each client numbers extensions in its own way. This turns its codes into a backend's.
class ExtensionCodes {
 public:
  // `supported` outlives this.
  ExtensionCodes(std::span<const ExtensionNameAndPrefix> table,
                 std::span<const Extension> supported);

  // A core code stays as it is, and so does that of a built-in operation. Nothing if the backend
  // does not have the extension.
  std::optional<int32_t> Translate(int32_t code) const;

  // Also nothing if the operand was not validated against the backend's own definition of its type.
  std::optional<OperandInfo> Translate(const OperandInfo& operand) const;

 private:
  std::span<const Extension> supported_;
  std::vector<int32_t> prefixes_;  // The client's, by the backend's index. 0 if it has none.
};

// Those of `hints` that belong to a supported extension, in the backend's codes.
std::vector<Hint> TranslateHints(const Hints& hints, std::span<const Extension> supported);

}  // namespace nnhal::driver
