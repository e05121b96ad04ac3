// A Graph as it crosses to a worker. Large constants stay behind until the worker asks for them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/graph/graph.h"

namespace nnhal::workers {

// The bytes of one constant, or of several that overlap.
struct Extent {
  struct Member {
    TensorId tensor = kNoTensor;
    int64_t offset = 0;
  };

  std::vector<Member> members;
  int64_t size = 0;
  int64_t offset_in_page = 0;    // Of its address, which a mapping of it must have too.
  std::vector<std::byte> bytes;  // All of them if it is small, and otherwise none.

  bool is_large() const { return size != std::ssize(bytes); }
};

struct EncodedGraph {
  std::string structure;  // All but the constants, and what open sizes stand for.
  std::vector<Extent> extents;
};

// `places` gets where each extent lies.
absl::StatusOr<EncodedGraph> EncodeGraph(const Graph& graph,
                                         std::vector<std::span<const std::byte>>& places);

// Its tensors have no constants yet.
absl::StatusOr<Graph> DecodeStructure(const EncodedGraph& encoded);

}  // namespace nnhal::workers
