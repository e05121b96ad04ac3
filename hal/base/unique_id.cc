#include "hal/base/unique_id.h"

#include <atomic>

namespace nnhal {

uint64_t UniqueId() {
  static std::atomic<uint64_t> last = 0;
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

}  // namespace nnhal
