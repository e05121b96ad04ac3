// Range checks on real parameters. NaN passes none of them.
#pragma once

#include <cmath>
#include <limits>
#include <string_view>

#include "hal/operations/resolver.h"

namespace nnhal {

// For scales, ratios and whatever else is divided by.
inline absl::StatusOr<double> PositiveReal(const Resolver& resolver, std::string_view name) {
  const double value = resolver.Real(name);
  if (std::isfinite(value) && value > 0) return value;
  return InvalidArgument(name, " must be finite and above 0, got ", value);
}

// For thresholds, which may be infinite. One that is absent is 0.
inline absl::StatusOr<double> Threshold(const Resolver& resolver, std::string_view name,
                                        double least = -std::numeric_limits<double>::infinity()) {
  const double value = resolver.Real(name);
  if (value >= least) return value;
  if (std::isnan(value)) return InvalidArgument(name, " must be a number, got NaN");
  return InvalidArgument(name, " must be at least ", least, ", got ", value);
}

}  // namespace nnhal
