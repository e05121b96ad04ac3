// What the lowering of one operator works with.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "client/import/common/emitter.h"
#include "client/import/onnx/scope.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/spec.h"

namespace nnhal::onnx {

using importer::Clamp;
using importer::Declared;
using importer::IsIndex;
using importer::Shaped;
using importer::Size;
using importer::Sizes;
using importer::WithScalar;

// A function that gives no status keeps its error, as the Emitter's do, and gives a harmless value.
// The node is then declined with the first error. So before a number from the file indexes
// anything, get it from a function that gives a status.
class NodeLowering : public Emitter {
 public:
  NodeLowering(Scope& scope, const Node& node, int opset, std::span<const Value> inputs,
               const Attributes& attributes, std::span<Value> outputs)
      : Emitter(scope.emitter()),
        scope_(scope),
        node_(node),
        opset_(opset),
        inputs_(inputs),
        attributes_(attributes),
        outputs_(outputs) {}

  Scope& scope() const { return scope_; }
  const Node& source() const { return node_; }
  int opset() const { return opset_; }  // Of the node's own domain.

  size_t input_count() const { return inputs_.size(); }
  bool HasInput(size_t i) const { return i < input_count() && inputs_[i].is_given(); }
  Value InputValue(size_t i);
  OperandId Input(size_t i);
  std::vector<OperandId> AllInputs();

  // Fail unless the input's rank is known, and within these bounds.
  absl::StatusOr<int> InputRank(size_t i, int least = 0, int most = kMaxRank);
  absl::StatusOr<Sizes> InputShape(size_t i, int least_rank = 0, int most_rank = kMaxRank);

  // The integers of a short input, any of which a run may supply.
  absl::StatusOr<Sizes> InputSizes(size_t i);
  Size InputSize(size_t i);  // It has one.

  // A list that older opsets have in an attribute, and newer ones in an input.
  bool HasList(std::string_view name, size_t i) const { return Has(name) || HasInput(i); }
  absl::StatusOr<Sizes> List(std::string_view name, size_t i);

  // The numbers that `sizes` has, which `what` names in the error if only a run knows one.
  static absl::StatusOr<Dimensions> Known(const Sizes& sizes, std::string_view what);

  // A negative axis counts from the end. In Axes none may be there twice.
  static absl::StatusOr<int> Axis(int64_t axis, int rank);
  static absl::StatusOr<Dimensions> Axes(const Dimensions& axes, int rank);

  // Attributes. One that has no value for `otherwise` is required.
  bool Has(std::string_view name) const { return attributes_.contains(name); }
  int64_t Int(std::string_view name, std::optional<int64_t> otherwise = std::nullopt);
  bool Flag(std::string_view name, bool otherwise = false);
  float Float(std::string_view name, std::optional<float> otherwise = std::nullopt);
  Dimensions Ints(std::string_view name, std::optional<Dimensions> otherwise = std::nullopt);
  std::vector<float> Floats(std::string_view name);  // These two are empty if it is left out.
  std::vector<std::string> Strings(std::string_view name);
  std::string_view String(std::string_view name);
  // One of `choices`, by default the first.
  std::string_view Choice(std::string_view name, std::initializer_list<std::string_view> choices);
  OperandInfo Type(std::string_view name, std::optional<OperandInfo> otherwise = std::nullopt);
  OperandId TensorAttribute(std::string_view name);
  absl::StatusOr<const Graph*> GraphAttribute(std::string_view name);

  // A lowering returns its first output, and yields any others. It may yield one that the node does
  // not have, and may skip the work for one that it does not want.
  size_t output_count() const { return outputs_.size(); }
  bool WantsOutput(size_t i) const { return i < output_count() && !node_.outputs[i].empty(); }
  void Yield(size_t i, OperandId x) { YieldValue(i, {x}); }
  void YieldValue(size_t i, Value value) {
    if (i < output_count()) outputs_[i] = std::move(value);
  }

 private:
  // Null if it is left out, or is not of that kind.
  template <typename T>
  const T* Find(std::string_view name, std::string_view kind, bool is_required);

  Scope& scope_;
  const Node& node_;
  int opset_;
  std::span<const Value> inputs_;
  const Attributes& attributes_;
  std::span<Value> outputs_;
};

}  // namespace nnhal::onnx
