// A window that slides along any one axis of a tensor of any type. It has no padding.
#pragma once

#include <cstddef>

#include "client/import/common/emitter.h"
#include "client/import/common/length.h"

namespace nnhal::importer {

struct Slide {
  // From its first tap to its last, with both.
  Length Extent(Emitter& to) const { return (Length(to, size) - 1) * dilation + 1; }

  // How many times it fits along an axis of `length`.
  Size Count(Emitter& to, const Size& length) const;

  // [count, size]: where each tap of each window lies along such an axis.
  OperandId Positions(Emitter& to, const Size& length) const;

  Size size = 1;
  Size stride = 1;
  Size dilation = 1;
};

// Combines the taps of each window by ADD, MUL, MAXIMUM or MINIMUM.
OperandId SlideAlong(Emitter& to, OperationType reducer, OperandId x, size_t axis,
                     const Slide& slide);

}  // namespace nnhal::importer
