#include "hal/base/byte_size.h"

#include <cmath>
#include <iterator>

#include "hal/base/text.h"

namespace nnhal {

std::string SizeText(int64_t bytes) {
  constexpr const char* kUnits[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  if (bytes < 1024) return Counted(bytes, "byte");
  double amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; std::ceil(amount) >= 1024 && unit + 1 < std::size(kUnits); ++unit) amount /= 1024;
  const double steps = amount < 10 ? 100 : (amount < 100 ? 10 : 1);
  // Upwards, so that a size just above a limit does not read as that limit.
  return Text(std::ceil(amount * steps) / steps, " ", kUnits[unit]);
}

}  // namespace nnhal
