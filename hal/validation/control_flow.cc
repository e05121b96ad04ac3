#include "hal/operations/general/control_flow.h"

#include <algorithm>

#include "hal/limits.h"
#include "hal/validation/rules.h"

namespace nnhal::validation {
namespace {

// Some of a subgraph's operands, with a name for messages.
struct OperandList {
  const Subgraph& subgraph;
  std::span<const int32_t> indexes;
  std::string_view name;

  const Operand& operator[](size_t i) const { return subgraph.operands[indexes[i]]; }
  OperandList First(size_t count) const { return {subgraph, indexes.first(count), name}; }
};

absl::Status CheckAgree(const OperandList& a, const OperandList& b) {
  if (a.indexes.size() != b.indexes.size()) {
    return InvalidArgument("the number of ", a.name, "s is ", a.indexes.size(), ", but that of ",
                           b.name, "s is ", b.indexes.size());
  }
  for (size_t i = 0; i < a.indexes.size(); ++i) {
    if (!SameEncoding(a[i], b[i]) || !MergeShapes(a[i].shape(), b[i].shape())) {
      return InvalidArgument(a.name, " ", i, " is ", a[i], ", which does not agree with ", b.name,
                             " ", i, ", ", b[i]);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckCondition(const Operand& operand) {
  const bool has_one_element =
      operand.is_exact ? operand.rank() == 0 : operand.dimensions == Dimensions{1};
  if (operand.type == OperandType::kTensorBool8 && has_one_element) {
    return absl::OkStatus();
  }
  return InvalidArgument("the condition must be TENSOR_BOOL8 [1] or of rank 0, got ", operand);
}

absl::Status CheckIf(const Model& model, const Subgraph& outer, const Operation& operation) {
  const IfOperands operands = IfOperands::Of(outer, operation);
  NNHAL_RETURN_IF_ERROR(CheckCondition(outer.operands[operands.condition]));
  for (const auto& [name, index] :
       {std::pair("then", operands.then_subgraph), std::pair("else", operands.else_subgraph)}) {
    const Subgraph& branch = model.referenced[index];
    NNHAL_RETURN_IF_ERROR(
        CheckAgree({branch, branch.inputs, "branch input"}, {outer, operands.values, "value"}),
        name);
    NNHAL_RETURN_IF_ERROR(
        CheckAgree({branch, branch.outputs, "branch output"}, {outer, operation.outputs, "result"}),
        name);
  }
  return absl::OkStatus();
}

absl::Status CheckWhile(const Model& model, const Subgraph& outer, const Operation& operation) {
  const WhileOperands operands = WhileOperands::Of(outer, operation);
  const Subgraph& condition = model.referenced[operands.condition_subgraph];
  const Subgraph& body = model.referenced[operands.body_subgraph];
  const OperandList values = {outer, operands.values, "value"};
  const OperandList body_inputs = {body, body.inputs, "body input"};
  const OperandList body_outputs = {body, body.outputs, "body output"};

  NNHAL_RETURN_IF_ERROR(CheckAgree({condition, condition.inputs, "condition input"}, values));
  NNHAL_RETURN_IF_ERROR(CheckAgree(body_inputs, values));
  if (condition.outputs.size() != 1) {
    return InvalidArgument("the condition subgraph needs 1 output, got ", condition.outputs.size());
  }
  NNHAL_RETURN_IF_ERROR(CheckCondition(condition.operands[condition.outputs[0]]));
  if (body.outputs.size() < operation.outputs.size() || body.outputs.size() > body.inputs.size()) {
    return InvalidArgument("with ", Counted(std::ssize(operation.outputs), "result"), " and ",
                           Counted(std::ssize(body.inputs), "value"), " the body cannot have ",
                           Counted(std::ssize(body.outputs), "output"));
  }
  NNHAL_RETURN_IF_ERROR(CheckAgree(body_outputs, body_inputs.First(body.outputs.size())));
  return CheckAgree(body_outputs.First(operation.outputs.size()),
                    {outer, operation.outputs, "result"});
}

// A depth-first walk that visits each subgraph once, and never recurses past the depth limit.
class ReferenceWalk {
 public:
  explicit ReferenceWalk(const Model& model)
      : model_(model), heights_(model.referenced.size(), kUnvisited) {}

  // How many levels of subgraphs lie below `subgraph`, which is itself at `depth`.
  absl::StatusOr<int> Height(const Subgraph& subgraph, int depth) {
    int height = 0;
    for (const Operand& operand : subgraph.operands) {
      if (operand.lifetime != OperandLifetime::kSubgraph) continue;
      const int64_t child = operand.location.offset;
      if (heights_[child] == kInProgress) {
        return InvalidArgument("referenced subgraph ", child, " is part of a cycle of references");
      }
      if (depth + 1 + std::max(heights_[child], 0) > kMaxSubgraphDepth) {
        return InvalidArgument("subgraphs nest deeper than the limit of ", kMaxSubgraphDepth);
      }
      if (heights_[child] == kUnvisited) {
        heights_[child] = kInProgress;
        NNHAL_ASSIGN_OR_RETURN(heights_[child], Height(model_.referenced[child], depth + 1));
      }
      height = std::max(height, heights_[child] + 1);
    }
    return height;
  }

  absl::Status CheckAllVisited() const {
    const auto unused = std::ranges::find(heights_, kUnvisited);
    if (unused == heights_.end()) return absl::OkStatus();
    return InvalidArgument("referenced subgraph ", unused - heights_.begin(), " is never used");
  }

 private:
  static constexpr int kUnvisited = -1;
  static constexpr int kInProgress = -2;

  const Model& model_;
  std::vector<int> heights_;
};

}  // namespace

absl::Status CheckControlFlow(const Model& model, const Subgraph& subgraph,
                              const Operation& operation) {
  return (operation.type == OperationType::kIf ? CheckIf : CheckWhile)(model, subgraph, operation);
}

absl::Status CheckReferences(const Model& model) {
  ReferenceWalk walk(model);
  NNHAL_RETURN_IF_ERROR(walk.Height(model.main, 0).status());
  return walk.CheckAllVisited();
}

}  // namespace nnhal::validation
