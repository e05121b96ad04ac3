// The source's nodes update their state in place. NNAPI's take it as inputs and give it as outputs.
// Weights of any type are read as floats, except in the int8 LSTM.
#include <algorithm>

#include "client/import/tflite/operators/operators.h"
#include "hal/model/elements.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/spec.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;
using Inputs = Emitter::Inputs;

// Where an LSTM's tensors start among its inputs.
constexpr size_t kRecurrentWeights = 5;
constexpr size_t kPeepholes = 9;
constexpr size_t kBiases = 12;
constexpr size_t kProjection = 16;
constexpr size_t kProjectionBias = 17;
constexpr size_t kHiddenState = 18;
constexpr size_t kCellState = 19;
constexpr size_t kNorms = 20;
constexpr size_t kLstmInputs = 24;
constexpr size_t kGates = 4;

// Some writers give a tensor with no elements for weights that are left out.
bool IsGiven(const NodeLowering& node, size_t i) {
  const Tensor& tensor = node.InputTensor(i);
  const bool is_data = i == 0 || tensor.is_variable || tensor.shape.size() == 3;
  return node.HasInput(i) && (is_data || std::ranges::count(tensor.shape, 0) == 0);
}

void AppendReals(NodeLowering& node, size_t first, size_t end, Inputs& inputs) {
  for (size_t i = first; i < end; ++i) {
    inputs.emplace_back(IsGiven(node, i) ? node.RealInput(i)
                                         : node.builder().Omitted(Float32Tensor({})));
  }
}

Inputs Reals(NodeLowering& node, size_t end, const Inputs& parameters) {
  Inputs inputs;
  AppendReals(node, 0, end, inputs);
  inputs.insert(inputs.end(), parameters.begin(), parameters.end());
  return inputs;
}

// Where one of the NNAPI operation's results goes.
struct Result {
  enum Kind : uint8_t { kOutput, kState, kUnused } kind;
  size_t index = 0;  // Among the node's outputs, or for state among its inputs.
};

absl::Status Deliver(NodeLowering& node, const std::vector<OperandId>& values,
                     const std::vector<Result>& results) {
  const auto outputs = std::ranges::count(results, Result::kOutput, &Result::kind);
  if (std::cmp_not_equal(outputs, node.output_count())) {
    return InvalidArgument("needs ", Counted(outputs, "output"), ", got ", node.output_count());
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const auto [kind, index] = results[i];
    if (kind == Result::kState) node.Update(index, values[i]);
    if (kind == Result::kOutput) NNHAL_RETURN_IF_ERROR(node.YieldNumber(values[i], index));
  }
  return absl::OkStatus();
}

absl::Status EmitReal(NodeLowering& node, const Inputs& inputs,
                      const std::vector<Result>& results) {
  return Deliver(
      node,
      node.ApplyMany(node.counterpart(), inputs, std::vector(results.size(), Float32Tensor({}))),
      results);
}

std::vector<Result> BidirectionalResults(const Options& options,
                                         std::initializer_list<size_t> states) {
  std::vector<Result> results = {{Result::kOutput, 0}};
  if (!options.merge_outputs) results.push_back({Result::kOutput, 1});
  for (const size_t state : states) results.push_back({Result::kState, state});
  return results;
}

absl::Status Rnn(NodeLowering& node) {
  return EmitReal(node, Reals(node, 5, {node.options().activation}),
                  {{Result::kState, 4}, {Result::kOutput}});
}

absl::Status SequenceRnn(NodeLowering& node) {
  const Options& options = node.options();
  return EmitReal(node, Reals(node, 5, {options.activation, options.time_major ? 1 : 0}),
                  {{Result::kOutput}, {Result::kState, 4}});
}

absl::Status BidirectionalRnn(NodeLowering& node) {
  const Options& options = node.options();
  return EmitReal(node,
                  Reals(node, 12, {options.activation, options.time_major, options.merge_outputs}),
                  BidirectionalResults(options, {4, 8}));
}

absl::Status Svdf(NodeLowering& node) {
  return EmitReal(node, Reals(node, 5, {node.options().svdf_rank, node.options().activation}),
                  {{Result::kState, 4}, {Result::kOutput}});
}

// One matrix over the joined input and output gives all four gates.
absl::Status BasicLstm(NodeLowering& node) {
  if (node.input_count() != 5 || node.output_count() != 4) {
    return InvalidArgument("the basic kernel needs 5 inputs and 4 outputs");
  }
  const OperandInfo real = Float32Tensor({});
  const OperandId joined = node.Concatenate({node.RealInput(0), node.RealInput(1)}, 1, real);
  const OperandId sums = node.Apply(
      kFullyConnected, {joined, node.RealInput(2), node.RealInput(3), Activation::kNone});
  const std::vector<OperandId> gates =
      node.ApplyMany(kSplit, {sums, 1, int32_t{kGates}}, std::vector(kGates, real));
  const auto gated = [&](size_t gate, OperandId x) {
    return node.Binary(kMul, node.Apply(kLogistic, {gates[gate]}), x);
  };
  const OperandId added = gated(0, node.Apply(kTanh, {gates[1]}));
  const OperandId cell = node.Binary(kAdd, added, gated(2, node.RealInput(4)));
  const OperandId hidden = gated(3, node.Apply(kTanh, {cell}));
  return Deliver(node, {hidden, cell, joined, sums, hidden, cell},
                 {{Result::kOutput, 0},
                  {Result::kOutput, 1},
                  {Result::kOutput, 2},
                  {Result::kOutput, 3},
                  {Result::kState, 1},
                  {Result::kState, 4}});
}

// In the type that QUANTIZED_LSTM has for that input.
OperandId QuantizedLstmInput(NodeLowering& node, size_t i) {
  OperandType type = OperandType::kTensorQuant8Symm;
  if (i >= kPeepholes && i != kProjection) type = OperandType::kTensorQuant16Symm;
  if (i >= kBiases && i <= kProjectionBias && i != kProjection) type = spec::kI32;
  if (!IsGiven(node, i)) {
    return node.builder().Omitted({.type = type, .scale = IsQuantized(type) ? 1.0F : 0});
  }
  const OperandId x = node.IntegerInput(i);
  const OperandInfo info = node.Info(x);
  if (i == 0 || i == kHiddenState || info.type != spec::kQS8) return x;
  return node.Reinterpret(x, {.type = type, .scale = info.scale, .zero_point = info.zero_point});
}

// The intermediates give the scale of each gate's sum, and then that of the cell's output.
absl::Status QuantizedLstm(NodeLowering& node, OperationType type) {
  const std::vector<int32_t>& intermediates = node.source().intermediates;
  if (intermediates.size() != kGates + 1) {
    return Unsupported("an int8 LSTM needs ", kGates + 1, " intermediate tensors, got ",
                       intermediates.size());
  }
  Inputs inputs;
  for (size_t i = 0; i < kLstmInputs; ++i) inputs.emplace_back(QuantizedLstmInput(node, i));
  inputs.insert(inputs.end(), {node.options().cell_clip, node.options().projection_clip});
  for (size_t i = 0; i <= kGates; ++i) {
    NNHAL_RETURN_IF_ERROR(node.graph().CheckIndex(intermediates[i]), "intermediate ", i);
    const auto& [scales, zero_points, axis] =
        node.graph().source().tensors[intermediates[i]].quantization;
    if (i == kGates) {
      const int64_t zero_point = zero_points.empty() ? 0 : zero_points[0];
      inputs.emplace_back(RoundAndSaturate<int32_t>(static_cast<double>(zero_point)));
    }
    inputs.emplace_back(scales.empty() ? 0 : scales[0]);
  }
  if (type != kQuantizedLstm) inputs.emplace_back(node.options().time_major);
  const OperandInfo hidden = node.Encoding(node.Input(kHiddenState));
  const OperandInfo cell = node.Encoding(node.Input(kCellState));
  std::vector<OperandId> values = node.ApplyMany(type, inputs, {hidden, cell, hidden});
  values[2] = node.Reinterpret(values[2], node.OutputInfo());  // LiteRT copies it as it is.
  return Deliver(node, values,
                 {{Result::kState, kHiddenState}, {Result::kState, kCellState}, {Result::kOutput}});
}

absl::Status Lstm(NodeLowering& node) {
  const Options& options = node.options();
  if (options.kernel_type == kBasicKernel) return BasicLstm(node);
  if (node.InputTensor(0).type == TensorType::kInt8) return QuantizedLstm(node, kQuantizedLstm);
  Inputs inputs =
      Reals(node, kNorms, {options.activation, options.cell_clip, options.projection_clip});
  AppendReals(node, kNorms, kLstmInputs, inputs);
  return EmitReal(node, inputs,
                  {{Result::kUnused},
                   {Result::kState, kHiddenState},
                   {Result::kState, kCellState},
                   {Result::kOutput}});
}

absl::Status SequenceLstm(NodeLowering& node) {
  const Options& options = node.options();
  if (node.InputTensor(0).type == TensorType::kInt8) {
    return QuantizedLstm(node, built_in::kQuantizedSequenceLstm);
  }
  Inputs inputs =
      Reals(node, kNorms,
            {options.activation, options.cell_clip, options.projection_clip, options.time_major});
  for (size_t i = kRecurrentWeights; i < kPeepholes; ++i) {  // A vector is a matrix's diagonal.
    if (!IsGiven(node, i) || node.InputRank(i) != 1) continue;
    const OperandId diagonal = node.RealInput(i);
    const Sizes shape = node.Shape(diagonal);
    NNHAL_RETURN_IF_ERROR(node.status());
    const OperandId mask = DiagonalMask(node, shape[0], shape[0]);
    inputs[i] = node.Select(mask, diagonal, node.Scalar(diagonal, 0));
  }
  AppendReals(node, kNorms, kLstmInputs, inputs);
  return EmitReal(
      node, inputs,
      {{Result::kOutput}, {Result::kState, kHiddenState}, {Result::kState, kCellState}});
}

absl::Status BidirectionalLstm(NodeLowering& node) {
  constexpr size_t kInputs = 48;
  const Options& options = node.options();
  Inputs inputs = Reals(node, kInputs,
                        {options.activation, options.cell_clip, options.projection_clip,
                         options.merge_outputs, options.time_major});
  AppendReals(node, kInputs, kInputs + 2 * kGates, inputs);  // The source has no norm weights.
  return EmitReal(node, inputs, BidirectionalResults(options, {35, 36, 37, 38}));
}

constexpr OperatorRule kRules[] = {
    {"BIDIRECTIONAL_SEQUENCE_LSTM", kBidirectionalSequenceLstm, BidirectionalLstm, 1, 47,
     kAnyNumber},
    {"BIDIRECTIONAL_SEQUENCE_RNN", kBidirectionalSequenceRnn, BidirectionalRnn, 9, 3, kAnyNumber},
    {"LSTM", kLstm, Lstm, 1, kLstmInputs - 1, kAnyNumber},
    {"RNN", kRnn, Rnn, 5},
    {"SVDF", kSvdf, Svdf, 3, 2},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", kUnidirectionalSequenceLstm, SequenceLstm, 1, kLstmInputs - 1},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", kUnidirectionalSequenceRnn, SequenceRnn, 5},
};

}  // namespace

std::span<const OperatorRule> RecurrentOperators() { return kRules; }

}  // namespace nnhal::tflite
