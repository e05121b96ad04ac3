#include "service/tenancy/heap.h"

#include <malloc.h>

#include "hal/base/janitor.h"

namespace nnhal::service {

void TrimHeapSoon() {
  // By then the caller has dropped its request, and whatever it made of that.
  constexpr std::chrono::milliseconds kDelay{200};
  static Janitor janitor(kDelay, [] {
    malloc_trim(0);
    return false;
  });
  janitor.Call();
}

}  // namespace nnhal::service
