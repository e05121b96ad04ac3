#include "tests/fuzz/model_runs.h"

#include <algorithm>

#include "hal/operations/built_in_types.h"
#include "hal/operations/table.h"
#include "proto/model_codec.h"
#include "tests/fuzz/mutation.h"
#include "tests/vts/cases/families.h"

namespace nnhal::fuzz {
namespace {

constexpr int64_t kMostBytes = 64 << 10;

std::optional<ModelRun> RunOf(vts::TestCase test) {
  for (vts::TestOperand& operand : test.main.operands) {
    if (IsConstant(operand.lifetime)) operand.lifetime = OperandLifetime::kConstantCopy;
  }
  ModelRun run;
  const absl::StatusOr<Model> model = vts::ToModel(test, /*as_bytes=*/true);
  if (!model.ok() || !proto::Encode(*model, {}, *run.mutable_model()).ok()) return std::nullopt;
  for (const int32_t input : test.main.inputs) {
    run.add_inputs(proto::ToString(test.main.operands[input].data));
  }
  if (std::cmp_greater(run.ByteSizeLong(), kMostBytes / 4)) return std::nullopt;
  return run;
}

template <typename List>
auto& AnyOf(List& list, Random& random) {
  return list[random.Int(0, list.size() - 1)];
}

std::string ValueOf(const v1::Model& model, const v1::Operand& constant) {
  const auto offset = static_cast<uint64_t>(constant.location().offset());
  if (offset > model.operand_values().size()) return "";
  return model.operand_values().substr(offset, constant.location().length());
}

// Gives each constant a place of its own, with as many bytes as its shape now needs.
void Repack(v1::Model& model, const v1::Operand* changed = nullptr, const std::string& value = "") {
  std::string values;
  const auto repack = [&](v1::Subgraph& graph) {
    for (v1::Operand& operand : *graph.mutable_operands()) {
      const std::optional<int64_t> size = BytesOf(operand);
      if (operand.lifetime() != v1::Operand::CONSTANT_COPY || !size) continue;
      const std::string bytes =
          Repeated(&operand == changed ? value : ValueOf(model, operand), *size);
      values.resize(RoundUp(std::ssize(values), sizeof(int64_t)));
      operand.mutable_location()->set_offset(std::ssize(values));
      operand.mutable_location()->set_length(*size);
      values += bytes;
    }
  };
  repack(*model.mutable_main());
  for (v1::Subgraph& graph : *model.mutable_referenced()) repack(graph);
  model.set_operand_values(values);
}

// Leaves it to the driver to infer them.
void ForgetComputedShapes(v1::Subgraph& graph) {
  for (v1::Operand& operand : *graph.mutable_operands()) {
    if (!IsComputed(static_cast<OperandLifetime>(operand.lifetime()))) continue;
    std::ranges::fill(*operand.mutable_dimensions(), 0);
    operand.set_is_exact(operand.is_exact() && operand.dimensions().empty());
  }
}

// Sizes that are equal mostly have to stay so.
void ChangeSize(v1::Subgraph& graph, const v1::Operand& operand, Random& random) {
  if (operand.dimensions().empty()) return;
  const int32_t old_size = AnyOf(operand.dimensions(), random);
  const auto size =
      static_cast<int32_t>(random.Chance() ? random.Int(1, 70) : MutatedInteger(old_size, random));
  const bool changes_all = random.Chance(0.7);
  for (v1::Operand& other : *graph.mutable_operands()) {
    for (int32_t& dimension : *other.mutable_dimensions()) {
      if (dimension == old_size && (changes_all || random.Chance())) dimension = size;
    }
  }
}

// A constant becomes an input, or the reverse.
void ChangeLifetime(ModelRun& run, int32_t index) {
  v1::Model& model = *run.mutable_model();
  v1::Operand& operand = *model.mutable_main()->mutable_operands(index);
  auto& inputs = *model.mutable_main()->mutable_inputs();
  const auto position = std::ranges::find(inputs, index) - inputs.begin();
  if (operand.lifetime() == v1::Operand::CONSTANT_COPY) {
    run.add_inputs(ValueOf(model, operand));
    inputs.Add(index);
    operand.set_lifetime(v1::Operand::SUBGRAPH_INPUT);
    operand.clear_location();
  } else if (position < std::min(inputs.size(), run.inputs_size())) {
    operand.set_lifetime(v1::Operand::CONSTANT_COPY);
    Repack(model, &operand, run.inputs(position));
    inputs.erase(inputs.begin() + position);
    run.mutable_inputs()->erase(run.inputs().begin() + position);
  }
}

// Has an operation run again on its own result, which gives the passes something to fuse.
void RepeatOperation(v1::Subgraph& graph, Random& random) {
  if (graph.operations().empty() || graph.outputs().empty()) return;
  v1::Operation operation = AnyOf(graph.operations(), random);
  int32_t& output = *graph.mutable_outputs()->begin();
  if (operation.inputs().empty() || operation.outputs_size() != 1 || output < 0 ||
      output >= graph.operands_size()) {
    return;
  }
  *graph.add_operands() = v1::Operand(graph.operands(output));
  graph.mutable_operands(output)->set_lifetime(v1::Operand::TEMPORARY_VARIABLE);
  operation.set_inputs(0, std::exchange(output, graph.operands_size() - 1));
  operation.set_outputs(0, output);
  *graph.add_operations() = operation;
}

// Gives each operation its general form, which takes the other types and shapes.
void Generalize(v1::Model& model, v1::Subgraph& graph) {
  model.set_format_version(proto::kModelFormatVersion);
  if (model.extensions().empty()) {
    proto::Encode({{std::string(kBuiltInExtension), kBuiltInPrefix}}, *model.mutable_extensions());
  }
  for (v1::Operation& operation : *graph.mutable_operations()) {
    if (!v1::OperationType_IsValid(operation.type())) continue;
    const OperationType general = built_in::General(OperationType{operation.type()});
    if (FindOperation(general) != nullptr)
      operation.set_type(static_cast<v1::OperationType>(general));
  }
}

// Operands of one type mostly have to keep one.
void ChangeType(v1::Subgraph& graph, v1::OperandType from, Random& random) {
  const auto to =
      static_cast<v1::OperandType>(random.Int(static_cast<int32_t>(OperandType::kTensorInt64),
                                              static_cast<int32_t>(OperandType::kTensorUint2)));
  for (v1::Operand& operand : *graph.mutable_operands()) {
    if (operand.type() == from) operand.set_type(to);
  }
}

// Those that have the shape of `like` lose all their axes, or the elements along one.
void MakeExact(v1::Subgraph& graph, const v1::Operand& like, Random& random) {
  // A copy, since `like` is among those that change.
  const std::vector<int32_t> shape(like.dimensions().begin(), like.dimensions().end());
  const auto axis = static_cast<int>(random.Int(0, std::ssize(shape)));
  for (v1::Operand& operand : *graph.mutable_operands()) {
    if (shape.empty() || !std::ranges::equal(operand.dimensions(), shape)) continue;
    operand.set_is_exact(true);
    axis < std::ssize(shape) ? operand.set_dimensions(axis, 0) : operand.clear_dimensions();
  }
}

// The inputs' first sizes become one open size.
void NameSizes(v1::Subgraph& graph) {
  for (v1::Operand& operand : *graph.mutable_operands()) {
    if (operand.lifetime() != v1::Operand::SUBGRAPH_INPUT || operand.dimensions().empty()) continue;
    operand.set_dimensions(0, 0);
    operand.clear_size_names();
    for (int axis = 0; axis < operand.dimensions_size(); ++axis)
      operand.add_size_names(axis == 0 ? "batch" : "");
  }
}

void MutateInGeneral(v1::Model& model, v1::Subgraph& graph, const v1::Operand& operand,
                     Random& random) {
  Generalize(model, graph);
  switch (random.Int(0, 3)) {
    case 0:
      ChangeType(graph, operand.type(), random);
      break;
    case 1:
      MakeExact(graph, operand, random);
      break;
    case 2:
      NameSizes(graph);
      break;
    default:
      if (graph.operations().empty()) break;
      const std::span<const OperationSpec> specs = BuiltInOperations();
      AnyOf(*graph.mutable_operations(), random)
          .set_type(static_cast<v1::OperationType>(AnyOf(specs, random).type));
  }
  Repack(model);
}

}  // namespace

std::optional<int64_t> BytesOf(const v1::Operand& operand) {
  const ElementType element = ElementTypeOf(OperandType{operand.type()});
  if (element == ElementType::kOpaque) return std::nullopt;
  int64_t count = 1;
  for (const int64_t dimension : operand.dimensions()) {
    count *= dimension;
    if (count < (operand.is_exact() ? 0 : 1) || ByteSize(element, count) > kMostBytes)
      return std::nullopt;
  }
  return ByteSize(element, count);
}

std::string Repeated(const std::string& pattern, int64_t size) {
  std::string bytes;
  while (!pattern.empty() && std::ssize(bytes) < size) bytes += pattern;
  bytes.resize(size);
  return bytes;
}

std::vector<ModelRun> RunsOfTheSuite() {
  const vts::CaseList list = vts::AllBuiltInCases();
  std::vector<vts::TestCase> cases = list.written();
  for (const vts::CaseGenerator& generator : list.generators()) {
    Random random(0, generator.name);
    for (int i = 0; i < std::min(generator.count, 3); ++i) cases.push_back(generator.make(random));
  }
  std::vector<ModelRun> runs;
  for (vts::TestCase& test : cases) {
    if (std::optional<ModelRun> run = RunOf(std::move(test))) runs.push_back(*std::move(run));
  }
  return runs;
}

void MutateRun(ModelRun& run, Random& random) {
  v1::Model& model = *run.mutable_model();
  const bool is_main = model.referenced().empty() || random.Chance();
  v1::Subgraph& graph =
      is_main ? *model.mutable_main() : AnyOf(*model.mutable_referenced(), random);
  if (graph.operands().empty() || random.Chance(0.25)) return MutateMessage(run, random);
  const auto index = static_cast<int32_t>(random.Int(0, graph.operands_size() - 1));
  v1::Operand& operand = *graph.mutable_operands(index);
  switch (random.Int(0, 9)) {
    case 0:
    case 1:
      ChangeSize(graph, operand, random);
      Repack(model);
      break;
    case 2:
      if (is_main) ChangeLifetime(run, index);
      break;
    case 3:
      RepeatOperation(graph, random);
      break;
    case 4:
      if (!run.inputs().empty()) MutateBytes(AnyOf(*run.mutable_inputs(), random), random);
      return;
    case 5:
      operand.set_scale(MutatedFloat(operand.scale(), random));
      return;
    case 6:
    case 7:
      MutateInGeneral(model, graph, operand, random);
      break;
    default:
      std::string value = ValueOf(model, operand);
      MutateBytes(value, random);
      Repack(model, &operand, value);
  }
  if (random.Chance(0.8)) ForgetComputedShapes(graph);
}

}  // namespace nnhal::fuzz
