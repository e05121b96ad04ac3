// RNN, GRU and LSTM. Each direction is one product for the inputs of all steps, and then a loop.
// An ordinary LSTM of known sizes is NNAPI's operation instead.
#include "client/import/onnx/operators/control/recurrent.h"

#include <algorithm>
#include <utility>

#include "client/import/onnx/operators/control/cells.h"
#include "client/import/onnx/operators/math/products.h"
#include "client/import/onnx/operators/math/reductions.h"
#include "hal/operations/specialized/recurrence.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;
using importer::AsCounter;

enum Input : uint8_t { kX, kW, kR, kBiases, kLengths, kFirstState, kPeepholes = 7 };

struct LayerKind {
  int gates;
  size_t states;
  std::vector<std::string> activations;
  Operands (*step)(const Cell&, Real, const Operands&);
};

// Time is the first axis of all that is in here.
class RecurrentLayer {
 public:
  RecurrentLayer(NodeLowering& node, LayerKind kind) : node_(node), kind_(std::move(kind)) {}

  Result Lower(OperandId w, OperandId r) && {
    NNHAL_RETURN_IF_ERROR(ReadAttributes());
    NNHAL_RETURN_IF_ERROR(ReadInputs(w, r));
    std::vector<Operands> outputs(1 + kind_.states);  // Each has a part for each direction.
    for (int direction = 0; direction < directions_; ++direction) {
      NNHAL_ASSIGN_OR_RETURN(const Operands parts, Run(direction));
      for (size_t i = 0; i < parts.size(); ++i) outputs[i].push_back(parts[i]);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!node_.WantsOutput(i)) continue;
      OperandId y = Stack(node_, outputs[i], i == 0 ? 1 : 0);
      if (is_batch_first_)
        y = node_.Transpose(y, i == 0 ? Dimensions{2, 0, 1, 3} : Dimensions{1, 0, 2});
      node_.Yield(i, node_.Convert(y, node_.Encoding(node_.Input(kX))));
    }
    return OperandId();
  }

 private:
  absl::Status ReadAttributes() {
    const std::string_view way = node_.Choice("direction", {"forward", "reverse", "bidirectional"});
    directions_ = way == "bidirectional" ? 2 : 1;
    is_reversed_ = way == "reverse";
    is_batch_first_ = node_.Flag("layout");
    std::vector<std::string> names;
    for (int i = 0; i < directions_; ++i) {
      names.insert(names.end(), kind_.activations.begin(), kind_.activations.end());
    }
    NNHAL_ASSIGN_OR_RETURN(functions_, ReadGateFunctions(node_, std::move(names)));
    cell_.clip = node_.Float("clip", kInfinity);
    if (!(cell_.clip > 0)) return InvalidArgument("clip must be above 0, got ", cell_.clip);
    cell_.couples_gates = node_.Flag("input_forget");
    cell_.linear_before_reset = node_.Flag("linear_before_reset");
    return node_.status();
  }

  // Floats of 16 bits become float32, so that the states are not rounded at each step.
  OperandId Checked(OperandId x, const Sizes& shape, std::string_view name) {
    return Real(node_, RequireShape(node_, x, shape, name)).Widened().id();
  }

  absl::Status ReadInputs(OperandId w, OperandId r) {
    NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node_.InputShape(kX, 3, 3));
    const Sizes of_w = node_.Shape(w);
    const Sizes of_r = node_.Shape(r);
    if (of_w.size() != 3 || of_r.size() != 3) return InvalidArgument("W and R must have rank 3");
    const Size units = cell_.units = node_.Has("hidden_size") ? node_.Int("hidden_size") : of_r[2];
    if (units.known() && (*units.value < 1 || *units.value > kMaxRecurrentRow)) {
      return InvalidArgument("the hidden size must be 1 to ", kMaxRecurrentRow);
    }
    steps_ = shape[is_batch_first_ ? 1 : 0];
    batch_ = shape[is_batch_first_ ? 0 : 1];
    const Size width = of_w[2].known() ? of_w[2] : shape[2];
    const auto rows = [&](int gates) { return node_.Combine(kMul, units, gates); };
    const auto in_layout = [&](size_t input, Sizes sizes, std::string_view name) {
      if (!is_batch_first_) return Checked(node_.Input(input), sizes, name);
      std::swap(sizes[0], sizes[1]);
      return node_.Transpose(Checked(node_.Input(input), sizes, name), {1, 0, 2});
    };
    x_ = in_layout(kX, {steps_, batch_, width}, "X");
    w_ = Checked(w, {directions_, rows(kind_.gates), width}, "W");
    cell_.weights = Checked(r, {directions_, rows(kind_.gates), units}, "R");
    if (node_.HasInput(kBiases)) {
      biases_ = Checked(node_.Input(kBiases), {directions_, rows(2 * kind_.gates)}, "B");
    }
    if (node_.HasInput(kPeepholes)) {
      cell_.peepholes = Checked(node_.Input(kPeepholes), {directions_, rows(3)}, "P");
    }
    const Sizes state = {directions_, batch_, units};
    for (size_t input = kFirstState; input < kFirstState + kind_.states; ++input) {
      states_.push_back(node_.HasInput(input) ? in_layout(input, state, "an initial state")
                                              : Zeros(node_, node_.Encoding(x_), state));
    }
    if (node_.HasInput(kLengths)) ReadLengths();
    return node_.status();
  }

  void ReadLengths() {
    const Real lengths(node_,
                       RequireShape(node_, node_.Input(kLengths), {batch_}, "sequence_lens"));
    if (lengths.type() != spec::kI32) node_.Fail(InvalidArgument("sequence_lens must be int32"));
    const auto is_whole = [&](int64_t length) { return steps_.Is(length); };
    if (const auto known = node_.Integers(lengths.id());
        known && std::ranges::all_of(*known, is_whole)) {
      return;
    }
    const Real steps(node_, AsCounter(node_, steps_));
    const OperandId fit =
        Reduce(node_, kReduceAll, (Min(Max(lengths, 0), steps) == lengths).id(), {0}, false);
    const OperandId checked =
        Require(node_, lengths.id(), fit, "a length in sequence_lens is out of range");
    lengths_ = WithNewAxis(node_, checked, 1);
  }

  // A constant of one direction stays a constant.
  static OperandId PartFor(Emitter& to, OperandId x, int direction) {
    const Dimensions shape = to.Info(x).dimensions;
    if (!IsFullyKnown(to.Info(x)) || shape.empty() || shape[0] != 1) {
      return to.Gather(x, 0, AsCounter(to, direction));
    }
    return to.Reshape(x, {shape.begin() + 1, shape.end()});
  }

  // Where the cell runs, so that the part of a constant is folded there.
  Cell CellFor(Emitter& to, Cell cell, int direction) const {
    const size_t count = kind_.activations.size();
    cell.functions = std::span(functions_).subspan(direction * count, count);
    cell.weights = PartFor(to, cell.weights, direction);
    if (cell.peepholes) cell.peepholes = PartFor(to, *cell.peepholes, direction);
    if (cell.bias) cell.bias = BiasFor(to, cell, *cell.bias, direction, 1).id();
    return cell;
  }

  // Half 0 is the input's, and half 1 the state's.
  Real BiasFor(Emitter& to, const Cell& cell, OperandId biases, int direction, int half) const {
    const Size count = to.Combine(kMul, cell.units, kind_.gates);
    return {to, to.Slice(PartFor(to, biases, direction), 0, half == 0 ? 0 : count, count)};
  }

  // Gives the hidden states of all steps, and then the last states.
  absl::StatusOr<Operands> Run(int direction) {
    const bool goes_back = is_reversed_ || direction == 1;
    Operands states;
    for (const OperandId state : states_) states.push_back(PartFor(node_, state, direction));
    std::optional<OperandId> bias;
    if (biases_) {
      Real sum = BiasFor(node_, cell_, *biases_, direction, 0);
      if (cell_.linear_before_reset) {
        cell_.bias = biases_;
      } else {
        sum = sum + BiasFor(node_, cell_, *biases_, direction, 1);
      }
      bias = sum.id();
    }
    const OperandId w = PartFor(node_, w_, direction);
    NNHAL_RETURN_IF_ERROR(node_.status());
    if (SuitsNnapi(direction)) {
      return SequenceLstm(CellFor(node_, cell_, direction), w, bias, states, goes_back);
    }
    const OperandId inputs = MatMul(node_, x_, w, {.transpose_b = true, .bias = bias});
    if (steps_.Is(1) && !lengths_) {
      const Real input(node_, PartFor(node_, inputs, 0));
      states = kind_.step(CellFor(node_, cell_, direction), input, states);
      states.insert(states.begin(), WithNewAxis(node_, states[0], 0));
      return states;
    }
    return Steps(direction, inputs, states, goes_back);
  }

  absl::StatusOr<Operands> Steps(int direction, OperandId inputs, const Operands& states,
                                 bool goes_back) {
    const OperandId last = AsCounter(node_, node_.Combine(kSub, steps_, 1));
    const auto pass = [&](Region& to, OperandId index, const Operands& values) {
      const Real time(to, goes_back ? to.Binary(kSub, to.Capture(last), index) : index);
      const Real input(to, to.Gather(to.Capture(inputs), 0, time.id()));
      const Operands before(values.begin() + 1, values.end());
      Operands next = kind_.step(CellFor(to, cell_.Inside(to), direction), input, before);
      // Where sizes are open, inference cannot tell that these stay the same.
      for (size_t i = 0; i < next.size(); ++i) {
        to.builder().Declare(next[i], to.Info(before[i]).shape());
      }
      OperandId shown = next[0];
      if (lengths_) {
        const Real is_active = time < Real(to, to.Capture(*lengths_));
        shown = Where(is_active, {to, shown}, 0).id();
        for (size_t i = 0; i < next.size(); ++i) {
          next[i] = to.Select(is_active.id(), next[i], before[i]);
        }
      }
      next.insert(next.begin(),
                  node_.WantsOutput(0) ? SetRow(to, values[0], time.id(), shown) : values[0]);
      return next;
    };
    std::vector<importer::Carried> carried = {
        Zeros(node_, node_.Encoding(x_), {node_.WantsOutput(0) ? steps_ : 1, batch_, cell_.units})};
    carried.insert(carried.end(), states.begin(), states.end());
    NNHAL_ASSIGN_OR_RETURN(Operands results, EmitFor(node_, steps_, std::move(carried), pass));
    // As in ONNX Runtime, a sequence of no steps leaves zeros and not the initial state.
    for (size_t i = 1; lengths_ && i < results.size(); ++i) {
      results[i] = Where(Real(node_, *lengths_) > 0, {node_, results[i]}, 0).id();
    }
    return results;
  }

  // It means the same for more than this, but then devices have no kernel for it. An open size
  // would have the driver lower all the nodes around it anew for each shape.
  bool SuitsNnapi(int direction) const {
    const auto is_constant = [&](size_t input) {
      return !node_.HasInput(input) || node_.IsConstant(node_.Input(input));
    };
    const auto has = [&](int function, std::string_view name) {
      return functions_[3 * direction + function].name == name;
    };
    const OperandInfo x = node_.Info(x_);
    return kind_.step == LstmStep && has(0, "Sigmoid") && has(1, "Tanh") && has(2, "Tanh") &&
           x.type == spec::kF32 && IsFullyKnown(x) && x.element_count() > 0 && !lengths_ &&
           !cell_.peepholes && !cell_.couples_gates && cell_.clip == kInfinity &&
           node_.IsConstant(w_) && node_.IsConstant(cell_.weights) && is_constant(kBiases);
  }

  Operands SequenceLstm(const Cell& cell, OperandId w, std::optional<OperandId> bias,
                        const Operands& states, bool goes_back) {
    constexpr int kGatesInNnapi[] = {0, 2, 3, 1};  // Input, forget, cell and output.
    const int64_t units = *cell.units.value;
    const OperandId none = node_.builder().Omitted(Float32Tensor({}));
    const auto in_order = [&](OperandId x) { return goes_back ? Reverse(node_, x) : x; };
    Emitter::Inputs inputs = {in_order(x_)};
    const auto add_gates = [&](OperandId all) {
      for (const int gate : kGatesInNnapi) {
        inputs.emplace_back(node_.Slice(all, 0, gate * units, units));
      }
    };
    add_gates(w);
    add_gates(cell.weights);
    inputs.insert(inputs.end(), 3, none);  // Peepholes.
    add_gates(bias ? *bias : node_.Constant(Float32Tensor({4 * units}), {0}));
    inputs.insert(inputs.end(), {/*projection*/ none, none, states[0], states[1],
                                 CellActivation::kTanh, /*clips*/ 0.0, 0.0, /*time_major=*/true});
    inputs.insert(inputs.end(), 4, none);  // Norms.
    Operands results =
        node_.ApplyMany(kUnidirectionalSequenceLstm, inputs, std::vector(3, Float32Tensor({})));
    results[0] = in_order(results[0]);
    return results;
  }

  NodeLowering& node_;
  const LayerKind kind_;
  int directions_ = 1;
  bool is_reversed_ = false;
  bool is_batch_first_ = false;
  std::vector<GateFunction> functions_;
  Size steps_ = 0;
  Size batch_ = 0;
  OperandId x_;
  std::optional<OperandId> lengths_;  // [batch, 1], unless each has all steps.

  // The tensors of these have the directions along their first axis.
  OperandId w_;
  std::optional<OperandId> biases_;
  Cell cell_ = {.units = 0};
  Operands states_;
};

Result Rnn(NodeLowering& node) {
  return RecurrentLayer(node, {1, 1, {"Tanh"}, RnnStep}).Lower(node.Input(kW), node.Input(kR));
}

Result Gru(NodeLowering& node) {
  return RecurrentLayer(node, {3, 1, {"Sigmoid", "Tanh"}, GruStep})
      .Lower(node.Input(kW), node.Input(kR));
}

Result Lstm(NodeLowering& node) { return LowerLstm(node, node.Input(kW), node.Input(kR)); }

constexpr OperatorRule kRules[] = {
    {"GRU", Gru, 3, 3,
     "activation_alpha activation_beta activations clip direction hidden_size layout "
     "linear_before_reset"},
    {"LSTM", Lstm, 3, 5, kLstmAttributes},
    {"RNN", Rnn, 3, 3,
     "activation_alpha activation_beta activations clip direction hidden_size layout"},
};

}  // namespace

Result LowerLstm(NodeLowering& node, OperandId w, OperandId r) {
  return RecurrentLayer(node, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, LstmStep}).Lower(w, r);
}

std::span<const OperatorRule> RecurrentRules() { return kRules; }

}  // namespace nnhal::onnx
