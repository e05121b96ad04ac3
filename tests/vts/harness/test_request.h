// The request for a case, with guard bytes around each output.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "hal/request.h"
#include "tests/vts/harness/test_case.h"

namespace nnhal::vts {

struct MemoryOptions {
  bool as_bytes = false;  // Otherwise shared memory, of which the inputs' is read-only.
  bool padded = false;    // Aligned and padded to 64 bytes. Otherwise aligned to one element only.
};

class TestRequest {
 public:
  // Each output gets the room that its shape in `graph` takes, and at least one byte.
  static absl::StatusOr<TestRequest> Create(const TestSubgraph& graph, MemoryOptions options = {});

  const Request& request() const { return request_; }
  std::span<const std::byte> output(size_t index) const;

  // Moves the last byte of an output into its padding.
  void Shorten(size_t output);

  // Fails if an input has changed, or any byte outside the outputs and their padding.
  absl::Status CheckForStrayWrites() const;

 private:
  Request request_;
  std::vector<std::byte> input_bytes_;
};

// The same shared memory, for reading only.
absl::StatusOr<std::shared_ptr<Memory>> ReadOnlyView(const Memory& memory);

}  // namespace nnhal::vts
