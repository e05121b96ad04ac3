// The fields of a plain struct, without a list of them that could fall behind.
#pragma once

#include <cstddef>
#include <type_traits>

namespace nnhal::workers {

// Converts to any field. Where a field has a constructor that takes anything, that one is chosen.
struct AnyField {
  template <typename T>
  operator T() const&&;  // NOLINT(google-explicit-constructor)
};

// As many as the longest list that can initialize it.
template <typename Struct, typename... Fields>
consteval size_t CountFields() {
  if constexpr (requires { Struct{Fields()..., AnyField()}; }) {
    return CountFields<Struct, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

// Calls `visit` once, with all fields of `value`, which has no base class.
template <typename Struct, typename Visit>
void WithFields(Struct& value, [[maybe_unused]] const Visit& visit) {
  constexpr size_t kCount = CountFields<std::remove_const_t<Struct>>();
  static_assert(kCount <= 20, "add a line below");
#define NNHAL_FIELDS(count, ...)   \
  if constexpr (kCount == count) { \
    auto& [__VA_ARGS__] = value;   \
    visit(__VA_ARGS__);            \
  }
  NNHAL_FIELDS(1, a)
  NNHAL_FIELDS(2, a, b)
  NNHAL_FIELDS(3, a, b, c)
  NNHAL_FIELDS(4, a, b, c, d)
  NNHAL_FIELDS(5, a, b, c, d, e)
  NNHAL_FIELDS(6, a, b, c, d, e, f)
  NNHAL_FIELDS(7, a, b, c, d, e, f, g)
  NNHAL_FIELDS(8, a, b, c, d, e, f, g, h)
  NNHAL_FIELDS(9, a, b, c, d, e, f, g, h, i)
  NNHAL_FIELDS(10, a, b, c, d, e, f, g, h, i, j)
  NNHAL_FIELDS(11, a, b, c, d, e, f, g, h, i, j, k)
  NNHAL_FIELDS(12, a, b, c, d, e, f, g, h, i, j, k, l)
  NNHAL_FIELDS(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  NNHAL_FIELDS(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  NNHAL_FIELDS(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
  NNHAL_FIELDS(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
  NNHAL_FIELDS(17, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
  NNHAL_FIELDS(18, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
  NNHAL_FIELDS(19, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s)
  NNHAL_FIELDS(20, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t)
#undef NNHAL_FIELDS
}

}  // namespace nnhal::workers
