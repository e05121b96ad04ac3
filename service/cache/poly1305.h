#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace nnhal::service {

inline constexpr size_t kPoly1305KeyBytes = 32;
using Poly1305Tag = std::array<unsigned char, 16>;

// Over the parts, end to end. Whoever sees the tags of two messages under one key can forge more.
absl::StatusOr<Poly1305Tag> Poly1305(std::string_view key,
                                     absl::Span<const std::string_view> parts);

}  // namespace nnhal::service
