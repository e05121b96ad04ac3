#include "service/tenancy/heap.h"

#include <malloc.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>

#include "hal/base/deadline.h"
#include "hal/base/janitor.h"
#include "hal/base/spin.h"

namespace nnhal::service {

void TrimHeap() {
  // It locks every heap in turn, and little can have been freed in so short a time.
  constexpr std::chrono::milliseconds kLeastInterval{5};
  static std::atomic<Deadline> next;
  if (!HasPassed(next)) return TrimHeapSoon();
  malloc_trim(0);
  next = DeadlineAfter(kLeastInterval);
}

void TrimHeapSoon() {
  // By then the caller has dropped its request, and whatever it made of that.
  constexpr std::chrono::milliseconds kDelay{200};
  static Janitor janitor(kDelay, [] {
    malloc_trim(0);
    return false;
  });
  janitor.Call();
}

void ConfigureHeap(int64_t memory_bytes, int64_t stack_bytes) {
  // Each of glibc's heaps reserves 64 MiB, and by default comes to keep as much free at its end,
  // where malloc_trim does not reach. Two for each CPU are enough for the threads that run at once.
  const int heaps = stack_bytes > 0 ? 2 : 2 * AvailableCpus();
  const auto kept =
      static_cast<int>(std::clamp<int64_t>(memory_bytes / 64 / heaps, 512 << 10, 64 << 20));
  mallopt(M_ARENA_MAX, heaps);
  mallopt(M_TRIM_THRESHOLD, kept);
  mallopt(M_MMAP_THRESHOLD, kept / 2);
  if (stack_bytes == 0) return;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

}  // namespace nnhal::service
