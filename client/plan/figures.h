// What operations cost by NNAPI's figures: ratios to the CPU, with no thought of size.
#pragma once

#include <vector>

#include "hal/device/device_info.h"
#include "hal/device/options.h"
#include "hal/model.h"

namespace nnhal::plan {

// For one device and one valid model, both of which outlive it.
class Figures {
 public:
  Figures(const Capabilities& capabilities, const Model& model, Preference preference);

  // An ordinary operation costs the figure for its first input's type. IF adds the mean of its
  // branches to its own, and WHILE its condition and body.
  double Of(const Subgraph& subgraph, const Operation& operation);

  // The device's lowest figure for any type, and for anything at all.
  double BestForAType() const;
  double Best() const;

 private:
  double Read(Performance performance) const;
  double OfSubgraph(int64_t index);

  const Capabilities& capabilities_;
  const Model& model_;
  const Preference preference_;
  std::vector<double> subgraphs_;  // Below 0 until it has been added up.
};

}  // namespace nnhal::plan
