#include "client/import/onnx/reader.h"

#include <set>
#include <utility>

#include "client/import/common/suspects.h"
#include "client/import/onnx/functions.h"
#include "client/import/onnx/parser.h"
#include "client/import/onnx/tensor_reader.h"
#include "hal/base/checkpoint.h"
#include "hal/base/status.h"

namespace nnhal::onnx {
namespace {

using namespace nnhal_onnx;  // NOLINT(google-build-using-namespace)
using importer::QuotedTail;

template <typename T, typename List>
std::vector<T> Copy(const List& list) {
  return {list.begin(), list.end()};
}

template <typename List>
Opsets ReadOpsets(const List& messages) {
  Opsets opsets;
  for (const OperatorSetIdProto& opset : messages) {
    opsets[CanonicalDomain(opset.domain())] = opset.version();
  }
  return opsets;
}

std::string_view OtherKindOf(const TypeProto& type) {
  if (type.has_sequence_type()) return "a sequence";
  if (type.has_map_type()) return "a map";
  if (type.has_opaque_type()) return "an opaque value";
  if (type.has_sparse_tensor_type()) return "a sparse tensor";
  return type.has_optional_type() ? "an optional" : "";
}

ValueInfo ReadValueInfo(const ValueInfoProto& message) {
  const TypeProto::Tensor& tensor = message.type().tensor_type();
  ValueInfo value = {.name = message.name(),
                     .type = static_cast<DataType>(tensor.elem_type()),
                     .other_kind = OtherKindOf(message.type())};
  if (!tensor.has_shape()) return value;
  Dimensions& shape = value.shape.emplace();
  for (const TensorShapeProto::Dimension& size : tensor.shape().dim()) {
    shape.push_back(size.has_dim_value() ? size.dim_value() : -1);
    value.size_names.push_back(size.dim_param());
  }
  return value;
}

class Reader {
 public:
  Reader(TensorReader& tensors, int64_t ir_version) : tensors_(tensors), ir_version_(ir_version) {}

  absl::StatusOr<Graph> ReadGraph(const GraphProto& message) {
    Graph graph;
    for (const auto& input : message.input()) graph.inputs.push_back(ReadValueInfo(input));
    for (const auto& output : message.output()) graph.outputs.push_back(ReadValueInfo(output));
    for (const TensorProto& tensor : message.initializer()) {
      NNHAL_ASSIGN_OR_RETURN(graph.initializers.emplace_back(), tensors_.Read(tensor),
                             "initializer ", QuotedTail(tensor.name()));
    }
    for (const SparseTensorProto& tensor : message.sparse_initializer()) {
      NNHAL_ASSIGN_OR_RETURN(graph.initializers.emplace_back(), tensors_.Read(tensor),
                             "sparse initializer ", QuotedTail(tensor.values().name()));
    }
    // Before version 4 every initializer had to be listed as an input, and yet was a constant.
    constexpr int64_t kFirstVersionWithDefaults = 4;
    if (ir_version_ < kFirstVersionWithDefaults) {
      std::set<std::string_view> constants;
      for (const Tensor& tensor : graph.initializers) constants.insert(tensor.name);
      std::erase_if(graph.inputs,
                    [&](const ValueInfo& input) { return constants.contains(input.name); });
    }
    NNHAL_RETURN_IF_ERROR(ReadNodes(message.node(), graph));
    return graph;
  }

  absl::StatusOr<Function> ReadFunction(const FunctionProto& message) {
    Function function = {.opsets = ReadOpsets(message.opset_import())};
    for (const std::string& name : message.input()) function.body.inputs.push_back({name});
    for (const std::string& name : message.output()) function.body.outputs.push_back({name});
    NNHAL_ASSIGN_OR_RETURN(function.defaults, ReadAttributes(message.attribute_proto()));
    NNHAL_RETURN_IF_ERROR(ReadNodes(message.node(), function.body));
    return function;
  }

 private:
  template <typename List>
  absl::Status ReadNodes(const List& messages, Graph& graph) {
    graph.nodes.reserve(messages.size());
    for (const NodeProto& message : messages) {
      Checkpoint(100);
      Node node = {.name = message.name(),
                   .domain = CanonicalDomain(message.domain()),
                   .op_type = message.op_type(),
                   .overload = message.overload(),
                   .inputs = Copy<std::string>(message.input()),
                   .outputs = Copy<std::string>(message.output()),
                   .number = static_cast<int32_t>(graph.nodes.size())};
      NNHAL_ASSIGN_OR_RETURN(node.attributes, ReadAttributes(message.attribute()), NodeLabel(node));
      graph.nodes.push_back(std::move(node));
    }
    return SortNodes(graph);
  }

  template <typename List>
  absl::StatusOr<std::vector<Attribute>> ReadAttributes(const List& messages) {
    std::vector<Attribute> attributes;
    std::set<std::string_view> names;
    for (const AttributeProto& message : messages) {
      const std::string& name = message.name();
      if (!names.insert(name).second) return InvalidArgument("it has ", Quoted(name), " twice");
      NNHAL_ASSIGN_OR_RETURN(Attribute::Value value, ReadValue(message), "attribute ",
                             Quoted(name));
      attributes.push_back({name, std::move(value)});
    }
    return attributes;
  }

  absl::StatusOr<Attribute::Value> ReadValue(const AttributeProto& message) {
    if (!message.ref_attr_name().empty()) return Attribute::Reference{message.ref_attr_name()};
    switch (message.type()) {
      case AttributeProto::FLOAT:
        return message.f();
      case AttributeProto::INT:
        return message.i();
      case AttributeProto::STRING:
        return message.s();
      case AttributeProto::FLOATS:
        return Copy<float>(message.floats());
      case AttributeProto::INTS:
        return Copy<int64_t>(message.ints());
      case AttributeProto::STRINGS:
        return Copy<std::string>(message.strings());
      case AttributeProto::TENSOR:
        return tensors_.Read(message.t());
      case AttributeProto::SPARSE_TENSOR:
        return tensors_.Read(message.sparse_tensor());
      case AttributeProto::GRAPH: {
        NNHAL_ASSIGN_OR_RETURN(Graph graph, ReadGraph(message.g()));
        return std::make_shared<const Graph>(std::move(graph));
      }
      default:
        return Attribute::Value();
    }
  }

  TensorReader& tensors_;
  const int64_t ir_version_;
};

}  // namespace

absl::StatusOr<SourceFile> ReadSource(const std::shared_ptr<const Memory>& contents,
                                      SiblingFiles& siblings) {
  ModelProto model;
  RawData raw;
  NNHAL_RETURN_IF_ERROR(Parse(std::span(contents->data(), contents->size()), model, raw));
  if (!model.has_graph()) return InvalidArgument("the ONNX file has no graph");

  TensorReader tensors(raw, siblings);
  Reader reader(tensors, model.ir_version());
  Source source = {.opsets = ReadOpsets(model.opset_import())};
  NNHAL_ASSIGN_OR_RETURN(source.graph, reader.ReadGraph(model.graph()));
  for (const FunctionProto& message : model.functions()) {
    const std::string name = OperatorName({.domain = CanonicalDomain(message.domain()),
                                           .op_type = message.name(),
                                           .overload = message.overload()});
    NNHAL_ASSIGN_OR_RETURN(Function function, reader.ReadFunction(message), "function ",
                           Quoted(name));
    if (!source.functions.emplace(name, std::move(function)).second) {
      return InvalidArgument("two functions are called ", Quoted(name));
    }
  }
  NNHAL_RETURN_IF_ERROR(CheckFunctionCalls(source));
  const std::shared_ptr<const Memory> external = tensors.LargestExternalFile();
  const bool is_mostly_external = external != nullptr && external->size() > contents->size();
  return SourceFile{std::move(source), contents, is_mostly_external ? external : contents};
}

}  // namespace nnhal::onnx
