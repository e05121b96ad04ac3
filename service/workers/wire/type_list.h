#pragma once

#include <type_traits>
#include <typeinfo>

namespace nnhal::workers {

// Numbers types, so that a message can say which one it holds. -1 stands for none.
template <typename... Types>
struct TypeList {
  template <typename T>
  static consteval int IndexOf() {
    int index = 0;
    return (... || (++index, std::is_same_v<T, Types>)) ? index - 1 : -1;
  }

  static int IndexOf(const std::type_info& type) {
    int index = 0;
    return (... || (++index, type == typeid(Types))) ? index - 1 : -1;
  }

  // Calls `visit<T>()` for the type with this index, if there is one.
  template <typename Visit>
  static void With(int index, const Visit& visit) {
    int next = 0;
    (..., (index == next++ ? visit.template operator()<Types>() : void()));
  }
};

}  // namespace nnhal::workers
