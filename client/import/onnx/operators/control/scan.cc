// Scan. Its body takes the states and a row of each scan input. It gives the next states, and a row
// of each scan output.
#include <algorithm>
#include <functional>
#include <utility>

#include "client/import/onnx/operators/control/iteration.h"
#include "client/import/onnx/operators/images/family.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

// From the states and then the rows, to the next states and then other rows.
using LowerStep = absl::FunctionRef<absl::StatusOr<Operands>(const Scope&, const Operands&)>;

// Forward along the first axes of `inputs`, of which there is at least one.
absl::StatusOr<Operands> ScanRows(const Scope& scope, const Operands& states, Operands inputs,
                                  LowerStep lower) {
  Emitter to = scope.emitter();
  std::vector<Sizes> shapes;
  std::optional<Size> length;
  for (const OperandId x : inputs) {
    const Sizes& shape = shapes.emplace_back(to.Shape(x));
    if (shape.empty()) return InvalidArgument("a scan input needs an axis");
    if (!length || shape[0].known()) length = shape[0];
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    shapes[i][0] = *length;
    inputs[i] = RequireShape(to, inputs[i], shapes[i], Text("scan input ", i));
  }
  const auto pass = [&](const Scope& inner, const PassInputs& in) -> absl::StatusOr<PassOutputs> {
    Emitter body = inner.emitter();
    Operands arguments = in.values;
    for (const OperandId x : in.shared) arguments.push_back(body.Gather(x, 0, in.index));
    NNHAL_RETURN_IF_ERROR(body.status());
    NNHAL_ASSIGN_OR_RETURN(const Operands outputs, lower(inner, arguments));
    const auto rows = outputs.begin() + std::ssize(states);
    return PassOutputs{Truth(body, true), {outputs.begin(), rows}, {rows, outputs.end()}};
  };
  return Iterate(scope, {*length, Truth(to, true), states, std::move(inputs)}, pass);
}

class Scan {
 public:
  static Result Lower(NodeLowering& node) {
    NNHAL_ASSIGN_OR_RETURN(const Graph* body, node.GraphAttribute("body"));
    const bool has_batches = node.opset() < 9;
    Operands inputs;
    for (size_t i = has_batches ? 1 : 0; i < node.input_count(); ++i) {
      inputs.push_back(node.Input(i));
    }
    const int64_t scanned = node.Int("num_scan_inputs");
    if (scanned < 1 || scanned > std::ssize(inputs)) {
      return InvalidArgument("num_scan_inputs must be 1 to ", inputs.size(), ", got ", scanned);
    }
    const size_t states = inputs.size() - scanned;
    if (const size_t least = std::max(states, node.output_count()); body->outputs.size() < least) {
      return InvalidArgument("its body needs ", Counted(least, "output"));
    }
    Scan scan(node, *body, states);
    NNHAL_RETURN_IF_ERROR(scan.ReadAttributes(scanned, has_batches));
    NNHAL_ASSIGN_OR_RETURN(const Operands results,
                           has_batches ? scan.EachBatch(inputs) : scan.Once(node.scope(), inputs));
    for (size_t i = 1; i < results.size(); ++i) node.Yield(i, results[i]);
    return results[0];
  }

 private:
  Scan(NodeLowering& node, const Graph& body, size_t states)
      : node_(node), body_(body), states_(states) {}

  absl::Status ReadAttributes(size_t scanned, bool has_batches) {
    const auto read = [&](std::string_view name, size_t count, bool is_in_opset) {
      Dimensions values = node_.Ints(name, Dimensions(count, 0));
      if (!is_in_opset && node_.Has(name)) {
        node_.Fail(InvalidArgument("opset ", node_.opset(), " has no attribute ", Quoted(name)));
      } else if (values.size() != count) {
        node_.Fail(InvalidArgument(Quoted(name), " needs ", Counted(count, "value")));
      }
      return values;
    };
    const size_t lists = body_.outputs.size() - states_;
    const Dimensions directions = read("directions", scanned, has_batches);
    input_directions_ = read("scan_input_directions", scanned, !has_batches);
    if (has_batches) input_directions_ = directions;
    input_axes_ = read("scan_input_axes", scanned, !has_batches);
    output_directions_ = read("scan_output_directions", lists, !has_batches);
    output_axes_ = read("scan_output_axes", lists, !has_batches);
    return node_.status();
  }

  absl::StatusOr<Operands> Once(const Scope& scope, const Operands& inputs) const {
    Emitter to = scope.emitter();
    Operands scanned(inputs.begin() + states_, inputs.end());
    for (size_t i = 0; i < scanned.size(); ++i) {
      NNHAL_ASSIGN_OR_RETURN(const int axis, node_.Axis(input_axes_[i], to.Rank(scanned[i])));
      scanned[i] = MoveAxis(to, scanned[i], axis, 0);
      if (input_directions_[i] != 0) scanned[i] = Reverse(to, scanned[i]);
    }
    const auto step = [&](const Scope& inner, const Operands& given) -> absl::StatusOr<Operands> {
      std::vector<Value> arguments;
      arguments.reserve(given.size());
      for (const OperandId x : given) arguments.push_back({x});
      NNHAL_ASSIGN_OR_RETURN(const std::vector<Value> outputs, CallGraph(inner, body_, arguments));
      return TensorsOf(outputs);
    };
    const Operands states(inputs.begin(), inputs.begin() + states_);
    NNHAL_ASSIGN_OR_RETURN(Operands results, ScanRows(scope, states, std::move(scanned), step));
    for (size_t i = 0; i < output_axes_.size(); ++i) {
      OperandId& list = results[states_ + i];
      if (output_directions_[i] != 0) list = Reverse(to, list);
      NNHAL_ASSIGN_OR_RETURN(const int axis, node_.Axis(output_axes_[i], to.Rank(list)));
      list = MoveAxis(to, list, 0, axis);
    }
    return results;
  }

  // In opset 8 every tensor has a batch as its first axis, and input 0 may give each its length.
  absl::StatusOr<Operands> EachBatch(Operands inputs) const {
    if (!node_.HasInput(0)) {
      return ScanRows(node_.scope(), {}, std::move(inputs), std::bind_front(&Scan::Once, this));
    }
    inputs.push_back(node_.Input(0));
    return ScanRows(node_.scope(), {}, std::move(inputs), std::bind_front(&Scan::Shortened, this));
  }

  // The last input is the length. Zeros fill the rest of each scan output.
  absl::StatusOr<Operands> Shortened(const Scope& scope, Operands inputs) const {
    Emitter to = scope.emitter();
    const OperandId given = to.Reshape(inputs.back(), {});
    inputs.pop_back();
    const Size length = Require(to, given, WithScalar(to, kGreaterEqual, given, 0),
                                "a sequence's length is negative");
    const Sizes whole = to.Shape(inputs.back());
    if (whole.empty()) return InvalidArgument("a scan input needs two axes");
    for (size_t i = states_; i < inputs.size(); ++i) inputs[i] = to.Slice(inputs[i], 0, 0, length);
    NNHAL_ASSIGN_OR_RETURN(Operands results, Once(scope, inputs));
    for (size_t i = states_; i < results.size(); ++i) {
      Sizes shape = to.Shape(results[i]);
      NNHAL_RETURN_IF_ERROR(to.status());
      shape[0] = whole[0];
      results[i] =
          to.Apply(built_in::kUpdateSlice, {Zeros(to, to.Encoding(results[i]), shape), results[i],
                                            to.Vector(Sizes(shape.size(), 0))});
    }
    return results;
  }

  NodeLowering& node_;
  const Graph& body_;
  const size_t states_;  // How many.
  Dimensions input_axes_;
  Dimensions input_directions_;
  Dimensions output_axes_;
  Dimensions output_directions_;
};

constexpr OperatorRule kRules[] = {
    {"Scan", Scan::Lower, 0, kAnyNumber,
     "body directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
     "scan_output_directions"},
};

}  // namespace

std::span<const OperatorRule> ScanRules() { return kRules; }

}  // namespace nnhal::onnx
