// Padding in its general form: at both ends of each axis, and between the elements.
#pragma once

#include <vector>

#include "client/import/common/emitter.h"

namespace nnhal::importer {

// Of one axis. A negative margin cuts elements off.
struct Margins {
  Size before = 0;
  Size after = 0;
  Size stride = 1;  // How far apart the elements end up.
};

// `x`, with the scalar `value` in its margins and gaps. Axes beyond `margins` stay as they are.
OperandId AddMargins(Emitter& to, OperandId x, OperandId value,
                     const std::vector<Margins>& margins);

}  // namespace nnhal::importer
