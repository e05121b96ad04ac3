// Finds which channels-first tensors are connected to layers, by nodes that work in any order of
// axes. A layer that is NHWC already counts with the transposes around it.
#pragma once

#include <vector>

#include "driver/passes/rewriter.h"

namespace nnhal::driver {

class ImageFlow {
 public:
  struct Place {
    bool follows_layer = false;
    bool leads_to_layer = false;
    bool leads_to_transpose = false;  // One to channels-last.
  };

  // It describes the graph as it is now, and changes nothing.
  explicit ImageFlow(Rewriter& rewriter);

  Place Of(TensorId id) const { return id < std::ssize(places_) ? places_[id] : Place(); }

 private:
  Place& At(TensorId id);

  std::vector<Place> places_;
};

}  // namespace nnhal::driver
