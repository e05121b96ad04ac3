#include "client/plan/figures.h"

#include <algorithm>
#include <cfloat>

#include "hal/operations/general/control_flow.h"

namespace nnhal::plan {

Figures::Figures(const Capabilities& capabilities, const Model& model, Preference preference)
    : capabilities_(capabilities),
      model_(model),
      preference_(preference),
      subgraphs_(model.referenced.size(), -1) {}

// A figure that makes no sense, such as NaN, is as bad as a missing one.
double Figures::Read(Performance performance) const {
  const float figure =
      preference_ == Preference::kLowPower ? performance.power_usage : performance.exec_time;
  return figure > 0 && figure < FLT_MAX ? figure : FLT_MAX;
}

double Figures::Of(const Subgraph& subgraph, const Operation& operation) {
  if (operation.type == OperationType::kIf) {
    const auto operands = IfOperands::Of(subgraph, operation);
    return Read(capabilities_.if_operation) +
           (OfSubgraph(operands.then_subgraph) + OfSubgraph(operands.else_subgraph)) / 2;
  }
  if (operation.type == OperationType::kWhile) {
    const auto operands = WhileOperands::Of(subgraph, operation);
    return Read(capabilities_.while_operation) + OfSubgraph(operands.condition_subgraph) +
           OfSubgraph(operands.body_subgraph);
  }
  // A vendor's operation may have no input, or one of a type whose code differs between models.
  if (operation.inputs.empty()) return BestForAType();
  const OperandType type = subgraph.operands[operation.inputs[0]].type;
  if (IsVendorType(type)) return BestForAType();
  if (model_.relax_float32_to_float16) {
    if (type == OperandType::kFloat32) return Read(capabilities_.relaxed_scalar);
    if (type == OperandType::kTensorFloat32) return Read(capabilities_.relaxed_tensor);
  }
  return Read(capabilities_.For(type));
}

double Figures::OfSubgraph(int64_t index) {
  if (subgraphs_[index] >= 0) return subgraphs_[index];
  const Subgraph& subgraph = model_.referenced[index];
  double sum = 0;
  for (const Operation& operation : subgraph.operations) sum += Of(subgraph, operation);
  return subgraphs_[index] = sum;
}

double Figures::BestForAType() const {
  double best = std::min(Read(capabilities_.relaxed_scalar), Read(capabilities_.relaxed_tensor));
  for (const OperandPerformance& entry : capabilities_.operands) {
    best = std::min(best, Read(entry.performance));
  }
  return best;
}

double Figures::Best() const {
  return std::min(
      {BestForAType(), Read(capabilities_.if_operation), Read(capabilities_.while_operation)});
}

}  // namespace nnhal::plan
