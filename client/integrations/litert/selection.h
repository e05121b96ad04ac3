// Decides which nodes the delegate takes.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "client/integrations/litert/host_graph.h"
#include "client/integrations/litert/part.h"

namespace nnhal::delegate {

struct Selection {
  std::vector<int> claimed;          // LiteRT's indexes.
  std::vector<std::string> reasons;  // By node: why it is left to LiteRT. Empty if it is not.
  ConstantSources constant_sources;
  int part_count = 0;
};

// Every part that LiteRT will make of the claimed nodes can be lowered, at the shapes that the
// graph declares or else with open sizes, and each of its operations has a device among `devices`.
// `is_in_loop` says that the graph is the condition or the body of a WHILE.
absl::StatusOr<Selection> SelectNodes(litert::Context& context, const HostGraph& graph,
                                      std::span<const DeviceEntry> devices, bool is_in_loop);

}  // namespace nnhal::delegate
