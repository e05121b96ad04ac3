// The results of the analysis as text, in the notation of docs/loops.md.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "driver/loops/site.h"
#include "hal/device/description.h"

namespace nnhal::driver::loops {

// The forms and trips, with notes on the ranges.
LoopDescription DescribeSite(const Site& site);

// "value 2", "operations 0, 1, 5". A long list is cut.
std::string ListText(std::string_view noun, std::span<const int32_t> numbers);

}  // namespace nnhal::driver::loops
