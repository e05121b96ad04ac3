#include "hal/base/cpu_access.h"

#include <linux/dma-buf.h>
#include <sys/ioctl.h>

namespace nnhal {
namespace {

bool Sync(const Memory& pool, uint64_t half) {
  dma_buf_sync sync = {half | (pool.readable() ? DMA_BUF_SYNC_READ : 0U) |
                       (pool.writable() ? DMA_BUF_SYNC_WRITE : 0U)};
  while (ioctl(pool.fd(), DMA_BUF_IOCTL_SYNC, &sync) != 0) {
    if (errno != EINTR && errno != EAGAIN) return false;
  }
  return true;
}

}  // namespace

CpuAccess::~CpuAccess() {
  for (const Memory* pool : begun_) Sync(*pool, DMA_BUF_SYNC_END);
}

absl::Status CpuAccess::Begin(const Memory& pool) {
  if (!Sync(pool, DMA_BUF_SYNC_START)) return SystemError("cannot synchronize a dma-buf");
  begun_.push_back(&pool);
  return absl::OkStatus();
}

}  // namespace nnhal
