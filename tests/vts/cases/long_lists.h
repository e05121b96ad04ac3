// For operations with many operands, whose cases are best written as changes to one another.
#pragma once

#include <cstddef>
#include <initializer_list>

#include "tests/vts/harness/value.h"

namespace nnhal::vts {

inline Values Replaced(Values values, size_t position, const Value& value) {
  values[position] = value;
  return values;
}

inline Values Joined(std::initializer_list<Values> lists) {
  Values joined;
  for (const Values& list : lists) joined.insert(joined.end(), list.begin(), list.end());
  return joined;
}

// The real scalar that goes with tensors of `type`.
inline Value RealFor(OperandType type, double scalar) {
  return type == OperandType::kTensorFloat16 ? Half(scalar) : Value(scalar);
}

}  // namespace nnhal::vts
