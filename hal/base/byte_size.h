#pragma once

#include <cstdint>
#include <string>

namespace nnhal {

// An amount of memory or a limit, for people: "512 bytes", "1.5 KiB", "129 MiB", "2 GiB". It is
// rounded to three digits. A length or an offset that must be exact is given in bytes instead.
std::string SizeText(int64_t bytes);

}  // namespace nnhal
