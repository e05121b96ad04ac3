// The request for a case, with guard bytes around each output.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "hal/model/request.h"
#include "tests/vts/harness/test_case.h"

namespace nnhal::vts {

struct MemoryOptions {
  bool as_bytes = false;  // Otherwise shared memory, of which the inputs' is read-only.
  bool padded = false;    // Aligned and padded to 64 bytes. Otherwise aligned to one element only.
};

// The pools of a request. Requests that run one after another can share them, and then the shared
// memory crosses to the daemon only once.
struct RequestPools {
  // Replaces those that are too small.
  absl::Status Reserve(int64_t input_bytes, int64_t output_bytes, bool as_bytes);

  std::shared_ptr<Memory> inputs;
  std::shared_ptr<Memory> inputs_as_sent;
  std::shared_ptr<Memory> outputs;
};

class TestRequest {
 public:
  // Each output gets the room that its shape in `graph` takes, and at least one byte. If the
  // request is in shared memory, it uses `shared` if that is given.
  static absl::StatusOr<TestRequest> Create(const TestSubgraph& graph, MemoryOptions options = {},
                                            RequestPools* shared = nullptr);

  const Request& request() const { return request_; }
  std::span<const std::byte> output(size_t index) const;

  // Moves the last byte of an output into its padding.
  void Shorten(size_t output);

  // Fails if an input has changed, or any byte outside the outputs and their padding.
  absl::Status CheckForStrayWrites() const;

 private:
  Request request_;
  std::vector<std::byte> input_bytes_;
  int64_t output_bytes_ = 0;  // With the guards. The pool may be larger.
};

// The same shared memory, for reading only.
absl::StatusOr<std::shared_ptr<Memory>> ReadOnlyView(const Memory& memory);

}  // namespace nnhal::vts
