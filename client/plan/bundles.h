// Keeps together the operations that a device supports only as a group.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "client/plan/candidate.h"
#include "hal/model.h"

namespace nnhal::plan {

class Survey;

// A bundle is a set of operations that go to one device, in one step. Groups that overlap are one
// bundle, which also has every operation on a path that leaves it and comes back. So bundles can
// always be put in an order. Any other operation is a bundle of its own.
class Bundles {
 public:
  static constexpr int32_t kEnd = -1;

  Bundles() = default;

  // `labels` has an operation's index for each operation, the same for those of one bundle.
  explicit Bundles(std::span<const int32_t> labels);

  // These go through the bundle of `operation` in execution order.
  int32_t First(int32_t operation) const { return first_.empty() ? operation : first_[operation]; }
  int32_t Next(int32_t operation) const { return next_.empty() ? kEnd : next_[operation]; }

 private:
  std::vector<int32_t> first_;
  std::vector<int32_t> next_;
};

// Also changes `survey`, so that each device supports all of a bundle or none of it. Operations
// that `places` has as kWithReaders stay alone, since every step that reads them has them anyway.
Bundles FormBundles(const Subgraph& subgraph, std::span<const Place> places, Survey& survey);

}  // namespace nnhal::plan
