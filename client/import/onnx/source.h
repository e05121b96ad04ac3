// An ONNX model as plain data. The reader makes one from a file, and the execution provider from
// ONNX Runtime's graph. Nothing in it has been checked against the operators' rules.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/model/operand_info.h"

namespace nnhal::onnx {

// With the format's own codes. A file may hold others, such as those of 8-bit floats.
enum class DataType : int32_t {
  kUndefined = 0,
  kFloat = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kFloat16 = 10,
  kDouble = 11,
  kUint32 = 12,
  kUint64 = 13,
  kBfloat16 = 16,
  kUint4 = 21,
  kInt4 = 22,
  kUint2 = 25,
  kInt2 = 26,
};

// The plain tensor type with those elements. The error is Unimplemented, and names the type.
absl::StatusOr<OperandType> OperandTypeOf(DataType type);

struct Tensor {
  std::string name;
  DataType type = DataType::kUndefined;
  Dimensions shape;
  std::span<const std::byte> bytes;   // Row-major, little-endian, and at any alignment.
  std::shared_ptr<const void> owner;  // Of `bytes`, unless they outlive the source.
};

// What a graph says of one of its inputs or outputs.
struct ValueInfo {
  std::string name;
  DataType type = DataType::kUndefined;
  std::optional<Dimensions> shape;      // If it has a rank. A negative size is open.
  std::vector<std::string> size_names;  // None, or one for each axis, which may be empty.
  std::string_view other_kind;          // If it is no tensor: "a sequence".
};

// Its type, shape and the names of its sizes.
absl::StatusOr<OperandInfo> Describe(const ValueInfo& value);

struct Graph;

struct Attribute {
  // Within a function, it stands for the caller's attribute of this name.
  struct Reference {
    std::string name;
  };
  // Nothing stands for a kind that no imported operator has, such as a type.
  using Value = std::variant<std::monostate, int64_t, float, std::string, std::vector<int64_t>,
                             std::vector<float>, std::vector<std::string>, Tensor,
                             std::shared_ptr<const Graph>, Reference>;

  std::string name;
  Value value;
};

struct Node {
  std::string name;
  std::string domain;  // Empty for the standard's.
  std::string op_type;
  std::string overload;
  std::vector<std::string> inputs;  // In both, an empty name leaves one out.
  std::vector<std::string> outputs;
  std::vector<Attribute> attributes;

  // SortNodes sets these.
  int32_t number = 0;                 // Its place in the graph as that was given.
  std::vector<std::string> captures;  // The values from outside that its subgraphs read.
};

struct Graph {
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::vector<Tensor> initializers;
  std::vector<Node> nodes;

  std::vector<std::string> captures;  // SortNodes sets it: the names that it reads and lacks.
};

// Puts each node after those that it reads from, as the format asks and many tools neglect. Nodes
// that are in order stay so. Call it once for each graph, after the graphs in its attributes.
absl::Status SortNodes(Graph& graph);

using Opsets = std::map<std::string, int64_t, std::less<>>;  // Versions, by domain.

// The standard's domain has two names. This gives the empty one.
std::string CanonicalDomain(std::string_view domain);

struct Function {
  Graph body;
  Opsets opsets;
  std::vector<Attribute> defaults;
};

struct Source {
  Graph graph;
  Opsets opsets;
  std::map<std::string, Function> functions;  // By the OperatorName of the nodes that call them.
};

// "Conv", or with any domain and overload, "com.microsoft.Attention" and "local.Block:wide".
std::string OperatorName(const Node& node);

// For messages: the name of an operator, in quotes only if it is a strange one.
std::string PlainOrQuoted(std::string_view name);

// For messages: `node 29 (Gather) "/embeddings/Gather"`. It takes the name of its first output if
// it has none of its own.
std::string NodeLabel(const Node& node);

// Calls `visit` with each node of `graph`, and of the graphs in their attributes.
void ForEachNode(const Graph& graph, const std::function<void(const Node&)>& visit);

}  // namespace nnhal::onnx
