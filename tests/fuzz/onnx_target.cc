// ONNX files. Most changes keep a graph connected, so that it reaches the lowerings.
#include <algorithm>

#include "absl/strings/str_split.h"
#include "client/import/onnx/file_importer.h"
#include "client/import/onnx/operators/operators.h"
#include "hal/model/elements.h"
#include "onnx_file.pb.h"
#include "tests/fuzz/mutation.h"

namespace nnhal::fuzz {
namespace {

using file::AttributeProto;
using file::GraphProto;
using file::ModelProto;
using file::NodeProto;

// tests/fuzz/run.sh adds the models of the importer's tests.
std::vector<std::string> Seeds() {
  return SeedsFromText<ModelProto>({R"(
    ir_version: 8
    opset_import { version: 17 }
    opset_import { domain: "local" version: 1 }
    graph {
      input {
        name: "x"
        type { tensor_type { elem_type: 1 shape { dim { dim_param: "n" } dim { dim_value: 2 } } } }
      }
      initializer { name: "b" data_type: 1 dims: 2 float_data: [1, 2] }
      node { op_type: "Add" input: ["x", "b"] output: "sum" }
      node {
        domain: "local" op_type: "Leak" input: "sum" output: "y"
        attribute { name: "slope" type: FLOAT f: 0.5 }
      }
      output { name: "y" }
    }
    functions {
      domain: "local" name: "Leak" input: "a" output: "b" opset_import { version: 17 }
      node {
        op_type: "LeakyRelu" input: "a" output: "b"
        attribute { name: "alpha" type: FLOAT ref_attr_name: "slope" }
      }
    })"});
}

template <typename List>
auto& AnyOf(List& list, Random& random) {
  return list[random.Int(0, std::ssize(list) - 1)];
}

int64_t SmallOrExtreme(Random& random) {
  return random.Chance(0.7) ? random.Int(-2, 5) : MutatedInteger(1, random);
}

std::string AnyName(const GraphProto& graph, Random& random) {
  std::vector<std::string> names = {""};
  for (const auto& input : graph.input()) names.push_back(input.name());
  for (const auto& tensor : graph.initializer()) names.push_back(tensor.name());
  for (const NodeProto& node : graph.node()) {
    names.insert(names.end(), node.output().begin(), node.output().end());
  }
  return AnyOf(names, random);
}

void ChangeOperator(NodeProto& node, Random& random) {
  static const auto* const rules = new std::vector(onnx::AllRules());
  const std::string_view name = AnyOf(*rules, random)->name;
  const size_t dot = name.rfind('.');
  node.set_domain(std::string(dot == std::string_view::npos ? "" : name.substr(0, dot)));
  node.set_op_type(std::string(name.substr(dot + 1)));
  node.clear_attribute();
}

// One that the operator takes, of the kind that it had, if any.
void ChangeAttribute(NodeProto& node, Random& random) {
  const auto* rule = onnx::FindRule({.domain = node.domain(), .op_type = node.op_type()});
  if (rule == nullptr) return;
  const std::vector<std::string> names = absl::StrSplit(std::string(rule->attributes), ' ');
  const std::string& name = AnyOf(names, random);
  auto& attributes = *node.mutable_attribute();
  const auto found = std::find_if(attributes.begin(), attributes.end(),
                                  [&](const AttributeProto& each) { return each.name() == name; });
  AttributeProto& attribute = found != attributes.end() ? *found : *attributes.Add();
  attribute.set_name(name);
  constexpr AttributeProto::AttributeType kKinds[] = {AttributeProto::INT, AttributeProto::INTS,
                                                      AttributeProto::FLOAT};
  if (!attribute.has_type()) attribute.set_type(AnyOf(kKinds, random));
  attribute.set_i(SmallOrExtreme(random));
  attribute.set_f(MutatedFloat(attribute.f(), random));
  if (attribute.ints().empty() || random.Chance(0.2)) attribute.add_ints(1);
  AnyOf(*attribute.mutable_ints(), random) = SmallOrExtreme(random);
}

void ChangeShape(file::ValueInfoProto& input, Random& random) {
  file::TypeProto::Tensor& tensor = *input.mutable_type()->mutable_tensor_type();
  auto& sizes = *tensor.mutable_shape()->mutable_dim();
  if (random.Chance(0.15)) return tensor.set_elem_type(static_cast<int32_t>(random.Int(1, 16)));
  if (random.Chance(0.1)) return tensor.clear_shape();
  if (sizes.empty() || random.Chance(0.1)) sizes.Add();
  if (random.Chance(0.1)) return sizes.RemoveLast();
  AnyOf(sizes, random).set_dim_value(SmallOrExtreme(random));
}

// Its bytes keep the length that its shape asks for.
void ChangeConstant(file::TensorProto& tensor, Random& random) {
  const auto type = onnx::OperandTypeOf(static_cast<onnx::DataType>(tensor.data_type()));
  if (!type.ok()) return;
  if (random.Chance(0.3)) {
    if (tensor.dims().empty() || random.Chance(0.2)) tensor.add_dims(1);
    AnyOf(*tensor.mutable_dims(), random) = random.Int(0, 5);
    if (random.Chance(0.2)) tensor.mutable_dims()->RemoveLast();
  }
  const Dimensions shape(tensor.dims().begin(), tensor.dims().end());
  const int64_t size = CheckedByteSize(*type, shape).value_or(0);
  if (size > kMaxParameterBytes) return;
  std::string& bytes = *tensor.mutable_raw_data();
  bytes.resize(size);
  if (size == 0) return;
  auto* const data = reinterpret_cast<std::byte*>(bytes.data());
  const int64_t index = random.Int(0, ElementCount(shape) - 1);
  if (IsFloat(ElementTypeOf(*type))) {
    StoreElement(ElementTypeOf(*type), data, index, MutatedFloat(1, random));
  } else {
    StoreInteger(ElementTypeOf(*type), data, index, SmallOrExtreme(random));
  }
}

void ChangeGraph(GraphProto& graph, Random& random) {
  if (graph.node().empty()) return;
  NodeProto& node = AnyOf(*graph.mutable_node(), random);
  for (AttributeProto& attribute : *node.mutable_attribute()) {
    if (attribute.has_g() && random.Chance(0.4)) return ChangeGraph(*attribute.mutable_g(), random);
  }
  if (random.Chance(0.3) && !graph.input().empty()) {
    ChangeShape(AnyOf(*graph.mutable_input(), random), random);
  } else if (random.Chance(0.35) && !graph.initializer().empty()) {
    ChangeConstant(AnyOf(*graph.mutable_initializer(), random), random);
  } else if (random.Chance(0.6)) {
    ChangeAttribute(node, random);
  } else if (random.Chance(0.7)) {
    if (node.input().empty() || random.Chance(0.4)) node.add_input();
    AnyOf(*node.mutable_input(), random) = AnyName(graph, random);
  } else if (random.Chance(0.4)) {
    node.add_output(Text("more", random.Int(0, 99)));
  } else {
    ChangeOperator(node, random);
  }
}

void Mutate(std::string& input, Random& random) {
  auto model = Parsed<ModelProto>(input);
  do {
    if (random.Chance(0.2)) {
      MutateMessage(model, random);
    } else if (random.Chance(0.05) && !model.opset_import().empty()) {
      model.mutable_opset_import(0)->set_version(random.Int(1, onnx::kNewestOpset));
    } else {
      ChangeGraph(*model.mutable_graph(), random);
    }
  } while (random.Chance(0.4));
  input = model.SerializeAsString();
}

// With sizes open, or else fixed at one of a few.
bool Run(std::string_view input) {
  const auto file = Memory::CopyOf(std::as_bytes(std::span(input)));
  if (!file.ok()) return false;
  SiblingFiles none;
  const auto importer = onnx::MakeImporter(*file, none);
  if (!importer.ok()) return false;
  ImportOptions options = {.shapes_are_exact = true};
  if (const int64_t size = std::ssize(input) % 8; size < 4) {
    options.choose_shapes = [size](std::span<const DeclaredInput> inputs) {
      std::vector<Dimensions> shapes;
      for (const DeclaredInput& each : inputs) {
        std::ranges::replace(shapes.emplace_back(each.info.dimensions), 0, size);
      }
      return shapes;
    };
  }
  return (*importer)->Import(options).ok();
}

}  // namespace

Target OnnxTarget() { return {"onnx", Seeds, Mutate, Run}; }

}  // namespace nnhal::fuzz
