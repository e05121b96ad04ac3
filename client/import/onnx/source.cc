#include "client/import/onnx/source.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "client/import/common/suspects.h"
#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal::onnx {
namespace {

// Whether it needs no quotes in a message.
bool IsPlain(std::string_view name) {
  return std::ranges::all_of(name, [](char letter) {
    return absl::ascii_isalnum(letter) || letter == '_' || letter == '.';
  });
}

}  // namespace

std::string PlainOrQuoted(std::string_view name) {
  constexpr size_t kLongest = 60;
  if (!name.empty() && name.size() <= kLongest && IsPlain(name)) return std::string(name);
  return Quoted(name.substr(0, kLongest));
}

absl::StatusOr<OperandType> OperandTypeOf(DataType type) {
  using enum ElementType;
  // By code.
  static constexpr std::pair<std::string_view, ElementType> kTypes[] = {{"UNDEFINED", kOpaque},
                                                                        {"FLOAT", kFloat32},
                                                                        {"UINT8", kUint8},
                                                                        {"INT8", kInt8},
                                                                        {"UINT16", kUint16},
                                                                        {"INT16", kInt16},
                                                                        {"INT32", kInt32},
                                                                        {"INT64", kInt64},
                                                                        {"STRING", kOpaque},
                                                                        {"BOOL", kBool},
                                                                        {"FLOAT16", kFloat16},
                                                                        {"DOUBLE", kFloat64},
                                                                        {"UINT32", kUint32},
                                                                        {"UINT64", kUint64},
                                                                        {"COMPLEX64", kOpaque},
                                                                        {"COMPLEX128", kOpaque},
                                                                        {"BFLOAT16", kBfloat16},
                                                                        {"FLOAT8E4M3FN", kOpaque},
                                                                        {"FLOAT8E4M3FNUZ", kOpaque},
                                                                        {"FLOAT8E5M2", kOpaque},
                                                                        {"FLOAT8E5M2FNUZ", kOpaque},
                                                                        {"UINT4", kUint4},
                                                                        {"INT4", kInt4},
                                                                        {"FLOAT4E2M1", kOpaque},
                                                                        {"FLOAT8E8M0", kOpaque},
                                                                        {"UINT2", kUint2},
                                                                        {"INT2", kInt2},
                                                                        {"FLOAT6E2M3", kOpaque},
                                                                        {"FLOAT6E3M2", kOpaque}};
  const auto code = static_cast<int32_t>(type);
  if (code < 0 || code >= std::ssize(kTypes)) return Unsupported("there is no type ", code);
  const auto& [name, element] = kTypes[code];
  if (element == kOpaque) return Unsupported("the type ", name, " is not supported");
  return TensorTypeOf(element);
}

absl::StatusOr<OperandInfo> Describe(const ValueInfo& value) {
  if (!value.other_kind.empty()) return Unsupported("it must be a tensor, got ", value.other_kind);
  NNHAL_ASSIGN_OR_RETURN(const OperandType type, OperandTypeOf(value.type));
  if (IsPacked(ElementTypeOf(type))) {
    return Unsupported("only a constant can be of ", ElementTypeOf(type));
  }
  OperandInfo info = {type};
  if (!value.shape) return info;
  Dimensions shape = *value.shape;
  const bool is_open = std::ranges::any_of(shape, [](int64_t size) { return size < 0; });
  for (int64_t& size : shape) size = std::max<int64_t>(size, 0);
  NNHAL_RETURN_IF_ERROR(CheckedByteSize(type, shape).status());
  if (!is_open) return info.WithExactShape(std::move(shape));
  info.dimensions = std::move(shape);
  if (std::ranges::all_of(value.size_names, &std::string::empty)) return info;
  for (const std::string& name : value.size_names) {
    info.size_names.push_back(name.size() <= kMaxSizeNameBytes && IsPlain(name) ? name : "");
  }
  return info;
}

std::string CanonicalDomain(std::string_view domain) {
  return std::string(domain == "ai.onnx" ? "" : domain);
}

std::string OperatorName(const Node& node) {
  std::string name = node.domain.empty() ? node.op_type : node.domain + "." + node.op_type;
  return node.overload.empty() ? name : name + ":" + node.overload;
}

std::string NodeLabel(const Node& node) {
  std::string label =
      "node " + std::to_string(node.number) + " (" + PlainOrQuoted(node.op_type) + ")";
  const std::string& name =
      node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
  return name.empty() ? label : label + " " + importer::QuotedTail(name);
}

void ForEachNode(const Graph& graph, const std::function<void(const Node&)>& visit) {
  for (const Node& node : graph.nodes) {
    visit(node);
    for (const Attribute& attribute : node.attributes) {
      const auto* inner = std::get_if<std::shared_ptr<const Graph>>(&attribute.value);
      if (inner != nullptr) ForEachNode(**inner, visit);
    }
  }
}

}  // namespace nnhal::onnx
