#include "client/integrations/onnxruntime/host_graph.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <string_view>
#include <utility>

#include "hal/limits.h"

namespace nnhal::provider {
namespace {

using onnx::Attribute;
using onnx::ValueInfo;
using ValueHandles = std::vector<const OrtValueInfo*>;

// The API's codes are the format's only as far as the floats of 4 bits.
onnx::DataType DataTypeOf(ONNXTensorElementDataType type) {
  if (type <= ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT4E2M1) return static_cast<onnx::DataType>(type);
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2) return onnx::DataType::kUint2;
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT2) return onnx::DataType::kInt2;
  return onnx::DataType::kUndefined;
}

absl::StatusOr<onnx::Tensor> ReadTensor(std::string name, const OrtValue* value) {
  NNHAL_ASSIGN_OR_RETURN(TensorView view, View(value));
  return onnx::Tensor{std::move(name), DataTypeOf(view.type), std::move(view.shape), view.bytes};
}

absl::StatusOr<onnx::Tensor> ReadInitializer(const OrtValueInfo* handle) {
  NNHAL_ASSIGN_OR_RETURN(const char* name, Get(Api().GetValueInfoName, handle));
  NNHAL_ASSIGN_OR_RETURN(const OrtValue* value, Get(Api().ValueInfo_GetInitializerValue, handle));
  if (value == nullptr) return GeneralFailure("initializer ", Quoted(name), " has no value");
  return ReadTensor(name, value);
}

std::string_view OtherKindOf(ONNXType kind) {
  if (kind == ONNX_TYPE_SEQUENCE) return "a sequence";
  if (kind == ONNX_TYPE_MAP) return "a map";
  return kind == ONNX_TYPE_OPTIONAL ? "an optional" : "a value of another kind";
}

// A null handle stands for an input or output that is left out.
absl::StatusOr<ValueInfo> ReadValueInfo(const OrtValueInfo* handle) {
  const OrtApi& api = Api();
  ValueInfo value;
  if (handle == nullptr) return value;
  NNHAL_ASSIGN_OR_RETURN(value.name, Get(api.GetValueInfoName, handle));
  // ONNX Runtime has no type for the result of an operator that it cannot infer.
  const OrtTypeInfo* type = Get(api.GetValueInfoTypeInfo, handle).value_or(nullptr);
  if (type == nullptr) return value;
  NNHAL_ASSIGN_OR_RETURN(const ONNXType kind, Get(api.GetOnnxTypeFromTypeInfo, type));
  if (kind != ONNX_TYPE_TENSOR) {
    value.other_kind = OtherKindOf(kind);
    return value;
  }
  NNHAL_ASSIGN_OR_RETURN(const auto* tensor, Get(api.CastTypeInfoToTensorInfo, type));
  NNHAL_ASSIGN_OR_RETURN(const auto element, Get(api.GetTensorElementType, tensor));
  value.type = DataTypeOf(element);
  if (!api.TensorTypeAndShape_HasShape(tensor)) return value;
  NNHAL_ASSIGN_OR_RETURN(value.shape, ShapeOf(tensor));
  NNHAL_ASSIGN_OR_RETURN(const auto names,
                         List(api.GetDimensionsCount, api.GetSymbolicDimensions, tensor));
  value.size_names.assign(names.begin(), names.end());
  return value;
}

absl::StatusOr<std::vector<ValueInfo>> ReadValueInfos(const absl::StatusOr<ValueHandles>& handles) {
  NNHAL_RETURN_IF_ERROR(handles.status());
  std::vector<ValueInfo> values;
  for (const OrtValueInfo* handle : *handles) {
    NNHAL_ASSIGN_OR_RETURN(values.emplace_back(), ReadValueInfo(handle));
  }
  return values;
}

absl::StatusOr<std::vector<std::string>> ReadNames(const absl::StatusOr<ValueHandles>& handles) {
  NNHAL_RETURN_IF_ERROR(handles.status());
  std::vector<std::string> names(handles->size());
  for (size_t i = 0; i < names.size(); ++i) {
    if ((*handles)[i] == nullptr) continue;
    NNHAL_ASSIGN_OR_RETURN(names[i], Get(Api().GetValueInfoName, (*handles)[i]));
  }
  return names;
}

absl::StatusOr<ValueHandles> InputsOf(const OrtNode* node) {
  return List(Api().Node_GetNumInputs, Api().Node_GetInputs, node);
}

absl::StatusOr<ValueHandles> OutputsOf(const OrtNode* node) {
  return List(Api().Node_GetNumOutputs, Api().Node_GetOutputs, node);
}

// The attribute's elements, in a vector or a string.
template <typename Elements>
absl::StatusOr<Elements> ReadElements(const OrtOpAttr* attribute, OrtOpAttrType type) {
  // A call with too little room fails, and tells how much it needs.
  size_t size = 0;
  typename Elements::value_type unused = {};
  if (Check(Api().ReadOpAttr(attribute, type, &unused, 0, &size)).ok()) return Elements();
  Elements elements(size / sizeof(unused), {});
  NNHAL_RETURN_IF_ERROR(Check(Api().ReadOpAttr(attribute, type, elements.data(), size, &size)));
  return elements;
}

template <typename T>
absl::StatusOr<T> ReadNumber(const OrtOpAttr* attribute, OrtOpAttrType type) {
  T number = 0;
  size_t size = 0;
  NNHAL_RETURN_IF_ERROR(Check(Api().ReadOpAttr(attribute, type, &number, sizeof(T), &size)));
  return number;
}

absl::StatusOr<std::vector<std::string>> ReadStrings(const OrtOpAttr* attribute) {
  NNHAL_ASSIGN_OR_RETURN(const auto joined,
                         ReadElements<std::string>(attribute, ORT_OP_ATTR_STRINGS));
  std::vector<std::string> strings;
  for (size_t start = 0; start < joined.size(); start += strings.back().size() + 1) {
    strings.emplace_back(&joined[start]);  // Each ends in a zero.
  }
  return strings;
}

absl::StatusOr<onnx::Tensor> ReadTensorAttribute(const OrtOpAttr* attribute) {
  NNHAL_ASSIGN_OR_RETURN(OrtValue* const value,
                         Get(Api().OpAttr_GetTensorAttributeAsOrtValue, attribute));
  Owned<OrtValue> owned(value, Api().ReleaseValue);
  NNHAL_ASSIGN_OR_RETURN(onnx::Tensor tensor, ReadTensor("", value));
  tensor.owner = std::move(owned);
  return tensor;
}

absl::StatusOr<Attribute::Value> ReadValue(const OrtOpAttr* attribute, OrtOpAttrType type) {
  switch (type) {
    case ORT_OP_ATTR_INT:
      return ReadNumber<int64_t>(attribute, type);
    case ORT_OP_ATTR_FLOAT:
      return ReadNumber<float>(attribute, type);
    case ORT_OP_ATTR_STRING:
      return ReadElements<std::string>(attribute, type);
    case ORT_OP_ATTR_INTS:
      return ReadElements<std::vector<int64_t>>(attribute, type);
    case ORT_OP_ATTR_FLOATS:
      return ReadElements<std::vector<float>>(attribute, type);
    case ORT_OP_ATTR_STRINGS:
      return ReadStrings(attribute);
    case ORT_OP_ATTR_TENSOR:
      return ReadTensorAttribute(attribute);
    default:
      return Attribute::Value();
  }
}

absl::StatusOr<std::vector<Attribute>> ReadPlainAttributes(const OrtNode* node) {
  const OrtApi& api = Api();
  std::vector<Attribute> attributes;
  NNHAL_ASSIGN_OR_RETURN(const auto handles,
                         List(api.Node_GetNumAttributes, api.Node_GetAttributes, node));
  for (const OrtOpAttr* handle : handles) {
    // The API has no code for some kinds. A lowering that reads one declines its node.
    const OrtOpAttrType type = Get(api.OpAttr_GetType, handle).value_or(ORT_OP_ATTR_UNDEFINED);
    if (type == ORT_OP_ATTR_GRAPH) continue;
    NNHAL_ASSIGN_OR_RETURN(const char* name, Get(api.OpAttr_GetName, handle));
    NNHAL_ASSIGN_OR_RETURN(Attribute::Value value, ReadValue(handle, type), "attribute ",
                           Quoted(name));
    attributes.push_back({name, std::move(value)});
  }
  return attributes;
}

class GraphReader {
 public:
  // It lists in `found` those of `inner_parts` that it meets.
  GraphReader(const InnerParts& inner_parts, std::vector<std::string>& found)
      : inner_parts_(inner_parts), found_(found) {}

  // Fills in the nodes and outputs, and gives the nodes' handles. A node's number is ONNX Runtime's
  // own, which is the same in a part as in the whole graph.
  absl::StatusOr<std::vector<const OrtNode*>> ReadBody(const OrtGraph* handle, onnx::Graph& graph) {
    const OrtApi& api = Api();
    NNHAL_ASSIGN_OR_RETURN(
        graph.outputs, ReadValueInfos(List(api.Graph_GetNumOutputs, api.Graph_GetOutputs, handle)));
    NNHAL_ASSIGN_OR_RETURN(const auto nodes,
                           List(api.Graph_GetNumNodes, api.Graph_GetNodes, handle));
    for (const OrtNode* node : nodes) {
      NNHAL_ASSIGN_OR_RETURN(graph.nodes.emplace_back(), ReadNode(node));
    }
    NNHAL_RETURN_IF_ERROR(onnx::SortNodes(graph));
    std::vector<const OrtNode*> sorted;
    for (onnx::Node& node : graph.nodes) {
      sorted.push_back(nodes[node.number]);
      NNHAL_ASSIGN_OR_RETURN(node.number, Get(api.Node_GetId, sorted.back()));
    }
    return sorted;
  }

 private:
  absl::StatusOr<onnx::Node> ReadNode(const OrtNode* handle) {
    NNHAL_ASSIGN_OR_RETURN(onnx::Node node, ReadOutline(handle));
    NNHAL_ASSIGN_OR_RETURN(node.attributes, ReadPlainAttributes(handle), "node ",
                           Quoted(node.name));
    NNHAL_ASSIGN_OR_RETURN(const auto subgraphs, SubgraphsOf(handle));
    for (const auto& [name, subgraph] : subgraphs) {
      NNHAL_ASSIGN_OR_RETURN(onnx::Graph graph, ReadSubgraph(subgraph));
      node.attributes.push_back({name, std::make_shared<const onnx::Graph>(std::move(graph))});
    }
    return node;
  }

  absl::StatusOr<onnx::Graph> ReadSubgraph(const OrtGraph* handle) {
    const OrtApi& api = Api();
    onnx::Graph graph;
    NNHAL_ASSIGN_OR_RETURN(
        graph.inputs, ReadValueInfos(List(api.Graph_GetNumInputs, api.Graph_GetInputs, handle)));
    NNHAL_ASSIGN_OR_RETURN(const auto initializers,
                           List(api.Graph_GetNumInitializers, api.Graph_GetInitializers, handle));
    for (const OrtValueInfo* initializer : initializers) {
      NNHAL_ASSIGN_OR_RETURN(graph.initializers.emplace_back(), ReadInitializer(initializer));
      // Old files list every initializer as an input too.
      const std::string& name = graph.initializers.back().name;
      std::erase_if(graph.inputs, [&](const ValueInfo& input) { return input.name == name; });
    }
    NNHAL_RETURN_IF_ERROR(ReadBody(handle, graph).status());
    OpenInnerParts(graph);
    return graph;
  }

  // The values of a part have kept their names, so its nodes fit where it stands.
  void OpenInnerParts(onnx::Graph& graph) {
    for (onnx::Node& node : std::exchange(graph.nodes, {})) {
      const auto part = inner_parts_.find(onnx::OperatorName(node));
      if (part == inner_parts_.end()) {
        graph.nodes.push_back(std::move(node));
        continue;
      }
      const onnx::Graph& body = part->second->graph;
      std::ranges::copy(body.nodes, std::back_inserter(graph.nodes));
      std::ranges::copy(body.initializers, std::back_inserter(graph.initializers));
      found_.push_back(part->first);
    }
  }

  const InnerParts& inner_parts_;
  std::vector<std::string>& found_;
};

absl::StatusOr<onnx::Opsets> ReadOpsets(const OrtGraph* graph) {
  NNHAL_ASSIGN_OR_RETURN(const size_t count, Get(Api().Graph_GetNumOperatorSets, graph));
  std::vector<const char*> domains(count);
  std::vector<int64_t> versions(count);
  NNHAL_RETURN_IF_ERROR(
      Check(Api().Graph_GetOperatorSets(graph, domains.data(), versions.data(), count)));
  onnx::Opsets opsets;
  for (size_t i = 0; i < count; ++i) opsets[onnx::CanonicalDomain(domains[i])] = versions[i];
  return opsets;
}

absl::Status AddValues(const absl::StatusOr<ValueHandles>& handles, HostGraph& host) {
  NNHAL_RETURN_IF_ERROR(handles.status());
  for (const OrtValueInfo* handle : *handles) {
    NNHAL_ASSIGN_OR_RETURN(const ValueInfo value, ReadValueInfo(handle));
    if (value.name.empty() || !host.values.emplace(value.name, value).second) continue;
    NNHAL_ASSIGN_OR_RETURN(const bool is_constant,
                           Get(Api().ValueInfo_IsConstantInitializer, handle));
    if (!is_constant) continue;
    NNHAL_ASSIGN_OR_RETURN(host.source.graph.initializers.emplace_back(), ReadInitializer(handle));
  }
  return absl::OkStatus();
}

// ONNX Runtime repeats the sizes that a file declares, and does not hold a run to them. They are
// stale if the file's inputs were opened later, or if a loop's value grows. A short list of
// integers keeps its length, which is the rank of whatever it shapes.
absl::Status ForgetDeclaredSizes(const OrtGraph* graph, HostGraph& host) {
  const OrtApi& api = Api();
  NNHAL_ASSIGN_OR_RETURN(const OrtNode* parent, Get(api.Graph_GetParentNode, graph));
  NNHAL_ASSIGN_OR_RETURN(const std::vector<ValueInfo> inputs,
                         ReadValueInfos(List(api.Graph_GetNumInputs, api.Graph_GetInputs, graph)));
  const auto is_fixed = [](const ValueInfo& input) {
    return input.shape && std::ranges::all_of(*input.shape, [](int64_t size) { return size >= 0; });
  };
  if (parent == nullptr && std::ranges::all_of(inputs, is_fixed)) return absl::OkStatus();
  const auto forget = [&](const std::string& name) {
    const auto found = host.values.find(name);
    if (found == host.values.end() || !found->second.shape) return;
    Dimensions& shape = *found->second.shape;
    const bool is_list = found->second.type == onnx::DataType::kInt64 && shape.size() == 1 &&
                         shape[0] <= 2 * kMaxRank;
    if (!is_list) std::ranges::fill(shape, -1);
  };
  for (const onnx::Node& node : host.source.graph.nodes)
    std::ranges::for_each(node.outputs, forget);
  if (parent != nullptr) std::ranges::for_each(inputs, forget, &ValueInfo::name);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<HostGraph> ReadHostGraph(const OrtGraph* graph, const InnerParts& inner_parts) {
  const OrtApi& api = Api();
  HostGraph host;
  NNHAL_ASSIGN_OR_RETURN(host.source.opsets, ReadOpsets(graph));
  NNHAL_ASSIGN_OR_RETURN(
      host.handles, GraphReader(inner_parts, host.inner_parts).ReadBody(graph, host.source.graph));
  for (const OrtNode* node : host.handles) {
    NNHAL_RETURN_IF_ERROR(AddValues(InputsOf(node), host));
    NNHAL_RETURN_IF_ERROR(
        AddValues(List(api.Node_GetNumImplicitInputs, api.Node_GetImplicitInputs, node), host));
    NNHAL_RETURN_IF_ERROR(AddValues(OutputsOf(node), host));
  }
  NNHAL_RETURN_IF_ERROR(ForgetDeclaredSizes(graph, host));
  return host;
}

absl::StatusOr<onnx::Node> ReadOutline(const OrtNode* handle) {
  const OrtApi& api = Api();
  onnx::Node node;
  NNHAL_ASSIGN_OR_RETURN(node.name, Get(api.Node_GetName, handle));
  NNHAL_ASSIGN_OR_RETURN(node.op_type, Get(api.Node_GetOperatorType, handle));
  NNHAL_ASSIGN_OR_RETURN(const char* domain, Get(api.Node_GetDomain, handle));
  node.domain = onnx::CanonicalDomain(domain);
  NNHAL_ASSIGN_OR_RETURN(node.inputs, ReadNames(InputsOf(handle)));
  NNHAL_ASSIGN_OR_RETURN(node.outputs, ReadNames(OutputsOf(handle)));
  return node;
}

absl::StatusOr<std::vector<std::pair<std::string, const OrtGraph*>>> SubgraphsOf(
    const OrtNode* node) {
  NNHAL_ASSIGN_OR_RETURN(const size_t count, Get(Api().Node_GetNumSubgraphs, node));
  std::vector<std::pair<std::string, const OrtGraph*>> subgraphs(count);
  if (count == 0) return subgraphs;
  std::vector<const OrtGraph*> graphs(count);
  std::vector<const char*> names(count);
  NNHAL_RETURN_IF_ERROR(Check(Api().Node_GetSubgraphs(node, graphs.data(), count, names.data())));
  for (size_t i = 0; i < count; ++i) subgraphs[i] = {names[i], graphs[i]};
  return subgraphs;
}

absl::StatusOr<std::string_view> OwnerOf(const OrtNode* node) {
  NNHAL_ASSIGN_OR_RETURN(const char* owner, Get(Api().Node_GetEpName, node));
  return std::string_view(owner != nullptr ? owner : "");
}

}  // namespace nnhal::provider
