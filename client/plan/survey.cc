#include "client/plan/survey.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <utility>

#include "client/draft_model.h"
#include "client/plan/step_model.h"
#include "hal/base/status.h"

namespace nnhal::plan {

absl::Status Survey::Ask(Place device, const PrepareOptions& options) {
  const size_t count = SubgraphAt(*model_, index_).operations.size();
  absl::StatusOr<std::vector<OperationSupport>> answer =
      Query(*candidates_[device].device, options);
  if (answer.ok() && answer->size() != count) {
    answer = GeneralFailure("it judged ", answer->size(), " operations of ", count);
  }
  if (answer.ok()) {
    verdicts_[device] = *std::move(answer);
    return absl::OkStatus();
  }
  verdicts_[device].assign(count, {false, "it did not answer"});
  return WithContext(answer.status(), candidates_[device].name);
}

// A device judges only a main subgraph, so another is shown to it as one.
absl::StatusOr<std::vector<OperationSupport>> Survey::Query(const Device& device,
                                                            const PrepareOptions& options) const {
  if (index_ == kMainSubgraph) return device.GetSupportedOperations(model_, options);
  const Subgraph& subgraph = model_->referenced[index_];
  StepOutline all = {.operations = std::vector<int32_t>(subgraph.operations.size()),
                     .inputs = subgraph.inputs,
                     .outputs = subgraph.outputs};
  std::iota(all.operations.begin(), all.operations.end(), 0);
  NNHAL_ASSIGN_OR_RETURN(const StepModel alone,
                         BuildStepModel(*model_, index_, subgraph, all, device.info().extensions));
  return device.GetSupportedOperations(alone.model, options);
}

void Survey::Decline(Place device, size_t operation, const std::string& reason) {
  if (!Supports(device, operation)) return;
  verdicts_[device][operation].supported = false;
  verdicts_[device][operation].reason = reason;
}

double Survey::WorkOf(size_t operation) const {
  double work = 0;
  for (const auto& verdicts : verdicts_) {
    if (verdicts.empty() || !std::isfinite(verdicts[operation].work)) continue;
    work = std::max(work, verdicts[operation].work);
  }
  return work;
}

Subgraph Survey::WithInferredShapes() const {
  Subgraph subgraph = SubgraphAt(*model_, index_);
  // From the last, so that the CPU's word counts first.
  for (const auto& verdicts : std::views::reverse(verdicts_)) {
    for (size_t index = 0; index < verdicts.size(); ++index) {
      const std::vector<Dimensions>& shapes = verdicts[index].output_shapes;
      const Operation& operation = subgraph.operations[index];
      const std::vector<int32_t>& outputs = operation.outputs;
      const bool may_be_exact = MayDeclareExactResults(subgraph, operation);
      for (size_t i = 0; i < std::min(shapes.size(), outputs.size()); ++i) {
        Operand& operand = subgraph.operands[outputs[i]];
        if (operand.lifetime == OperandLifetime::kTemporaryVariable &&
            CheckedByteSize(operand, shapes[i]).ok() && operand.is_tensor() &&
            (may_be_exact || !NeedsToBeExact(shapes[i])) && Satisfies(shapes[i], operand.shape())) {
          operand.dimensions = shapes[i];
          operand.is_exact = NeedsToBeExact(shapes[i]);
        }
      }
    }
  }
  return subgraph;
}

}  // namespace nnhal::plan
