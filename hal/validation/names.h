#pragma once

#include <span>
#include <string>

#include "hal/validation/model_interface.h"

namespace nnhal {

// For messages: `input 0 "ids"`, or `input 0`.
std::string InputLabel(size_t index, const std::string& name);

// For messages: `"ids", "mask"`. Of a long list it gives only the first few.
std::string QuotedList(std::span<const std::string> names);

// For the end of an error about their number: `; they are "ids", "mask"`. Empty if they have no
// names.
std::string NameList(std::span<const InterfaceOperand> operands);

}  // namespace nnhal
