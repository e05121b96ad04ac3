#include "client/stateful_model.h"

#include <algorithm>

#include "hal/base/status.h"

namespace nnhal {

absl::StatusOr<StatefulModel> StatefulModel::Create(CompiledModel compiled,
                                                    const LoadedModel& loaded) {
  if (!loaded.state.empty() && !loaded.state_is_exposed) {
    return InvalidArgument("the model must be loaded with ImportOptions::expose_state");
  }
  if (compiled.inputs().size() != loaded.inputs.size() ||
      compiled.outputs().size() != loaded.outputs.size()) {
    return InvalidArgument("the compiled model is not the loaded one");
  }
  std::vector<Array> initial;
  initial.reserve(loaded.state.size());
  for (const StateVariable& variable : loaded.state) initial.push_back(variable.initial);
  return StatefulModel(std::move(compiled), initial);
}

absl::StatusOr<std::vector<Array>> StatefulModel::Run(std::vector<Array> inputs,
                                                      const ExecuteOptions& options) {
  if (const auto own = std::ssize(compiled_.inputs()) - std::ssize(state_);
      std::ssize(inputs) != own) {
    return InvalidArgument("the model needs ", Counted(own, "input"), ", got ", inputs.size());
  }
  inputs.insert(inputs.end(), state_.begin(), state_.end());
  NNHAL_ASSIGN_OR_RETURN(std::vector<Array> outputs, compiled_.Run(inputs, options));
  const auto next = outputs.end() - std::ssize(state_);
  std::move(next, outputs.end(), state_.begin());
  outputs.erase(next, outputs.end());
  return outputs;
}

}  // namespace nnhal
