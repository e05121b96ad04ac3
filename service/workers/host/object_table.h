#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "service/workers/wire/calls.h"

namespace nnhal::workers {

// All that a worker holds for the daemon, which is trusted to know the type of each. Thread-safe.
class ObjectTable {
 public:
  ObjectTable() = default;
  ObjectTable(const ObjectTable&) = delete;
  ObjectTable& operator=(const ObjectTable&) = delete;

  // The newest go first.
  ~ObjectTable() {
    while (!objects_.empty()) objects_.erase(std::prev(objects_.end()));
  }

  void Add(Handle handle, std::shared_ptr<const void> object) {
    const std::scoped_lock lock(mutex_);
    objects_.emplace(handle, std::const_pointer_cast<void>(std::move(object)));
  }

  template <typename T>
  std::shared_ptr<T> Get(Handle handle) const {
    const std::scoped_lock lock(mutex_);
    return std::static_pointer_cast<T>(objects_.at(handle));
  }

  void Remove(Handle handle) {
    Objects::node_type removed;  // Destroyed after the lock, since that can be slow.
    const std::scoped_lock lock(mutex_);
    removed = objects_.extract(handle);
  }

 private:
  using Objects = std::map<Handle, std::shared_ptr<void>>;

  mutable std::mutex mutex_;
  Objects objects_;
};

}  // namespace nnhal::workers
