// A variable is no operation. It stands for the operand that was last assigned to it.
#include <utility>

#include "client/import/tflite/operators/calls.h"
#include "client/import/tflite/operators/operators.h"
#include "client/import/tflite/variable_use.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

absl::StatusOr<Resources*> ResourcesOf(const NodeLowering& node) {
  if (Resources* resources = node.graph().resources()) return resources;
  return Unsupported("variables can be used only in a whole model");
}

absl::StatusOr<std::string> HandleName(NodeLowering& node) {
  std::optional<std::string> name = node.InputBinding(0).resource;
  if (name) return *std::move(name);
  return InvalidArgument("input 0 must come from VAR_HANDLE");
}

absl::Status Handle(NodeLowering& node) {
  NNHAL_RETURN_IF_ERROR(ResourcesOf(node).status());
  NNHAL_ASSIGN_OR_RETURN(std::string name, ResourceName(node.source()));
  node.YieldBinding({.resource = std::move(name)}, 0);
  return absl::OkStatus();
}

absl::Status ReadVariable(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Resources* resources, ResourcesOf(node));
  NNHAL_ASSIGN_OR_RETURN(const std::string name, HandleName(node));
  const auto value = resources->values.find(name);
  if (value != resources->values.end()) return node.Yield(value->second.operand);
  return InvalidArgument("variable ", Quoted(name), " may have no value yet");
}

absl::Status AssignVariable(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(Resources* const resources, ResourcesOf(node));
  NNHAL_ASSIGN_OR_RETURN(const std::string name, HandleName(node));
  const Binding value = {node.Input(1)};
  if (node.status().ok()) resources->values[name] = value;
  return absl::OkStatus();
}

// What it assigns is the state before the first run.
absl::Status Initialize(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(Resources* const resources, ResourcesOf(node));
  if (std::exchange(resources->is_initialized, true) || node.graph().depth() > 0 ||
      resources->values.size() > resources->state.size()) {
    return Unsupported("it must come once, before any variable is used");
  }
  NNHAL_RETURN_IF_ERROR(CallInline(node, node.options().body_graph, {}).status());
  for (const std::string& name : resources->varying) {
    const auto value = resources->values.find(name);
    if (value == resources->values.end()) continue;
    const OperandId first = value->second.operand;
    if (!node.IsConstant(first)) {
      return Unsupported("variable ", Quoted(name), " must start as a constant");
    }
    const std::span<const std::byte> bytes = node.builder().ConstantBytes(first);
    if (!node.Charge(std::ssize(bytes))) break;
    resources->AddState({name, {node.Info(first), {bytes.begin(), bytes.end()}}}, node.builder());
  }
  return absl::OkStatus();
}

constexpr OperatorRule kRules[] = {
    {"ASSIGN_VARIABLE", kCast, AssignVariable, 2, 0, 0},
    {"CALL_ONCE", kCast, Initialize, 0, 0, 0},
    {"READ_VARIABLE", kCast, ReadVariable},
    {"VAR_HANDLE", kCast, Handle, 0},
};

}  // namespace

std::span<const OperatorRule> VariableOperators() { return kRules; }

}  // namespace nnhal::tflite
