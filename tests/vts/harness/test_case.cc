#include "tests/vts/harness/test_case.h"

#include <algorithm>
#include <set>

#include "hal/model/elements.h"
#include "hal/operations/built_in_types.h"

namespace nnhal::vts {
namespace {

DataLocation Append(const TestOperand& operand, std::vector<std::byte>& bytes) {
  const int64_t offset =
      RoundUp(std::ssize(bytes), std::max<int64_t>(ElementSize(operand.type), 1));
  bytes.resize(offset);
  bytes.insert(bytes.end(), operand.data.begin(), operand.data.end());
  return {.offset = offset, .length = std::ssize(operand.data)};
}

Subgraph ToSubgraph(const TestSubgraph& graph, std::vector<std::byte>& copied,
                    std::vector<std::byte>& pooled) {
  Subgraph subgraph = {{}, graph.operations, graph.inputs, graph.outputs};
  for (const TestOperand& operand : graph.operands) {
    DataLocation location;
    if (operand.lifetime == OperandLifetime::kConstantCopy) location = Append(operand, copied);
    if (operand.lifetime == OperandLifetime::kConstantPool) location = Append(operand, pooled);
    if (operand.lifetime == OperandLifetime::kSubgraph) location.offset = operand.subgraph;
    subgraph.operands.push_back({operand, operand.lifetime, location});
  }
  return subgraph;
}

bool UsesBuiltIn(const TestSubgraph& graph) {
  const auto is_extension = [](const auto& item) { return IsExtension(item.type); };
  return std::ranges::any_of(graph.operations, is_extension) ||
         std::ranges::any_of(graph.operands, is_extension);
}

}  // namespace

std::vector<double> TestOperand::values() const {
  const ElementType element = ElementTypeOf(type);
  std::vector<double> values(data.size() * 8 / std::max(BitWidth(element), 1));
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = LoadElement(element, data.data(), i);
  return values;
}

void TestOperand::SetValues(std::span<const double> values) {
  const ElementType element = ElementTypeOf(type);
  data.resize(ByteSize(element, std::ssize(values)));
  for (int64_t i = 0; i < std::ssize(values); ++i) StoreElement(element, data.data(), i, values[i]);
}

bool TestCase::Uses(OperandType type) const {
  const auto uses = [type](const TestSubgraph& graph) {
    return std::ranges::count(graph.operands, type, &TestOperand::type) > 0;
  };
  return uses(main) || std::ranges::any_of(referenced, uses);
}

std::vector<OperationType> TestCase::OperationTypes() const {
  std::set<OperationType> types;
  for (const Operation& operation : main.operations) types.insert(operation.type);
  for (const TestSubgraph& graph : referenced) {
    for (const Operation& operation : graph.operations) types.insert(operation.type);
  }
  return {types.begin(), types.end()};
}

std::string TestName(OperationType type) {
  return Text(built_in::InNnapi(type) != type ? "GENERAL_" : "", type);
}

absl::StatusOr<Model> ToModel(const TestCase& test, bool as_bytes) {
  Model model;
  model.relax_float32_to_float16 = test.relaxed;
  std::vector<std::byte> pooled;
  model.main = ToSubgraph(test.main, model.operand_values, pooled);
  for (const TestSubgraph& graph : test.referenced) {
    model.referenced.push_back(ToSubgraph(graph, model.operand_values, pooled));
  }
  if (UsesBuiltIn(test.main) || std::ranges::any_of(test.referenced, UsesBuiltIn)) {
    model.extensions = {{std::string(kBuiltInExtension), kBuiltInPrefix}};
  }
  if (!pooled.empty()) {
    const auto create = as_bytes ? Memory::CreatePrivate : Memory::CreateShared;
    NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<Memory> pool, create(std::ssize(pooled)));
    std::ranges::copy(pooled, pool->data());
    model.pools.push_back(pool);
  }
  return model;
}

}  // namespace nnhal::vts
