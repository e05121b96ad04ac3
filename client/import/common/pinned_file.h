#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "hal/base/memory.h"
#include "hal/base/unique_fd.h"

namespace nnhal {

// A model's file, which can be read again without being held in memory. It stays open, so it does
// not matter what becomes of its path. What cannot be read twice, such as a pipe, is held instead.
// An error gives the cause but not the name. Thread-safe.
class PinnedFile {
 public:
  struct Opened {
    std::shared_ptr<const PinnedFile> file;
    std::shared_ptr<const Memory> contents;  // A sealed pool.
  };
  static absl::StatusOr<Opened> Open(const std::string& path);

  // Holds a copy of `contents`.
  static absl::StatusOr<Opened> Hold(std::span<const std::byte> contents);

  // Its absolute path, or "3.2 MiB in memory" if it has none.
  const std::string& name() const { return name_; }

  // The contents that Open gave. Fails if nobody holds those, and the file has others by now.
  absl::StatusOr<std::shared_ptr<const Memory>> Read() const;

 private:
  PinnedFile() = default;

  std::string name_;
  std::shared_ptr<const Memory> held_;  // If there is no `fd_`.
  UniqueFd fd_;
  int64_t size_ = 0;
  size_t checksum_ = 0;
  mutable std::mutex mutex_;
  mutable std::weak_ptr<const Memory> latest_;
};

}  // namespace nnhal
