#pragma once

#include <vector>

#include "absl/status/status.h"
#include "hal/base/memory.h"

namespace nnhal {

// A dma-buf's caches are coherent only between the two halves of DMA_BUF_IOCTL_SYNC. This brackets
// the use of some pools with them, and does nothing for other memory. The pools outlive it.
class CpuAccess {
 public:
  CpuAccess() = default;
  CpuAccess(const CpuAccess&) = delete;
  CpuAccess& operator=(const CpuAccess&) = delete;
  ~CpuAccess();

  // May block until the exporter's own work on the pool has ended.
  absl::Status Add(const Memory& pool) {
    return pool.is_dma_buf() ? Begin(pool) : absl::OkStatus();
  }

 private:
  absl::Status Begin(const Memory& pool);

  std::vector<const Memory*> begun_;
};

}  // namespace nnhal
