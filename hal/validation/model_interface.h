// The part of a valid model that requests are checked against. A prepared model keeps this much,
// and can let go of the rest, weights included.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "hal/base/memory.h"
#include "hal/model.h"
#include "hal/model/request.h"

namespace nnhal {

// Bytes of a file, so that two pools over one file are seen to be the same memory.
struct FileRange {
  Memory::FileId file;
  int64_t begin = 0;
  int64_t end = 0;

  // `location` lies within `pool`.
  static FileRange Of(const Memory& pool, const DataLocation& location) {
    const int64_t begin = pool.file_offset() + location.offset;
    return {pool.file_id(), begin, begin + location.length};
  }

  auto operator<=>(const FileRange&) const = default;
};

struct InterfaceOperand : OperandInfo {
  bool omissible = false;  // Every operation that uses it can do without it.
  std::string name;        // The user's, if it has one. It stays in the client.
};

struct ModelInterface {
  std::vector<InterfaceOperand> inputs;
  std::vector<InterfaceOperand> outputs;
  std::vector<FileRange> constants;  // Those in pools. Sorted and disjoint.
  uint64_t id = UniqueId();          // Each prepared model has its own.

  const std::vector<InterfaceOperand>& operands(Direction direction) const {
    return direction == Direction::kInput ? inputs : outputs;
  }

  // For messages: `input 0 "ids"`, or `input 0`.
  std::string Label(Direction direction, size_t index) const;
};

}  // namespace nnhal
