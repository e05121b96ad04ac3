#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "hal/backend.h"

namespace nnhal::driver {

// Imports each of the clients' pools into one backend, once. The import lasts as long as the pool.
class PoolImporter {
 public:
  explicit PoolImporter(std::shared_ptr<Backend> backend) : backend_(std::move(backend)) {}

  // Null if the backend cannot use the pool in place. Thread-safe.
  absl::StatusOr<Buffer*> Import(const Memory& pool) const {
    NNHAL_ASSIGN_OR_RETURN(
        const Imported* imported,
        pool.Attach<Imported>(key_, [&]() -> absl::StatusOr<std::unique_ptr<Imported>> {
          NNHAL_ASSIGN_OR_RETURN(std::unique_ptr<Buffer> buffer, backend_->Import(pool));
          return std::make_unique<Imported>(Imported{backend_, std::move(buffer)});
        }));
    return imported->buffer.get();
  }

 private:
  struct Imported {
    std::shared_ptr<Backend> backend;  // A pool may outlive the device.
    std::unique_ptr<Buffer> buffer;
  };

  std::shared_ptr<Backend> backend_;
  uint64_t key_ = UniqueId();
};

}  // namespace nnhal::driver
