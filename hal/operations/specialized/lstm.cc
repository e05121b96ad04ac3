#include "hal/operations/specialized/lstm.h"

#include <limits>

#include "hal/operations/built_in_types.h"
#include "hal/operations/families.h"
#include "hal/operations/general/quantization_rules.h"
#include "hal/operations/general/real_parameters.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

using GateNames = GateTensors<std::string_view>;
constexpr GateNames kNames[] = {
    {"input_to_input_weights", "aux_to_input_weights", "recurrent_to_input_weights",
     "cell_to_input_weights", "input_norm_weights", "input_gate_bias"},
    {"input_to_forget_weights", "aux_to_forget_weights", "recurrent_to_forget_weights",
     "cell_to_forget_weights", "forget_norm_weights", "forget_gate_bias"},
    {"input_to_cell_weights", "aux_to_cell_weights", "recurrent_to_cell_weights", "",
     "cell_norm_weights", "cell_gate_bias"},
    {"input_to_output_weights", "aux_to_output_weights", "recurrent_to_output_weights",
     "cell_to_output_weights", "output_norm_weights", "output_gate_bias"}};
constexpr std::string_view kSumScaleNames[] = {"input_sum_scale", "forget_sum_scale",
                                               "cell_sum_scale", "output_sum_scale"};

// Signatures. T is the input, U the real scalars, V the hidden state and W the cell state.

TypeTable FloatTypes() { return {{kF32, kFloat32, kF32, kF32}, {kF16, kFloat16, kF16, kF16}}; }

constexpr Port kHiddenState = Data("hidden_state", kV).Rank(2);
constexpr Port kCellState = Data("cell_state", kW).Rank(2);
constexpr Port kFinalHiddenState = Data("final_hidden_state", kV).Rank(2).KeepsQuantization();
constexpr Port kFinalCellState = Data("final_cell_state", kW).Rank(2).KeepsQuantization();
constexpr Port kStepOutput = Data("output", kV).Rank(2).KeepsQuantization();
constexpr Port kCellClip = Parameter("cell_clip", kU);
constexpr Port kProjectionClip = Parameter("projection_clip", kU);

enum class MayOmit : uint8_t { kNone, kInputGate, kAll };

// A port for one tensor of each gate. An input that a request omits may be declared with any shape,
// so only the others state their rank.
std::vector<Port> GatePorts(std::string_view GateNames::* tensor, TypeRule type, int rank,
                            MayOmit may_omit) {
  std::vector<Port> ports;
  for (const Gate gate : kGates) {
    const Port port = Data(kNames[gate].*tensor, type);
    if (port.name.empty()) continue;
    const bool omissible =
        may_omit == MayOmit::kAll || (may_omit == MayOmit::kInputGate && gate == kInputGate);
    ports.push_back(omissible ? port.Omissible() : port.Rank(rank));
  }
  return ports;
}

std::vector<Port> WeightPorts(TypeRule matrix = kT, TypeRule vector = kT, TypeRule bias = kT) {
  std::vector<Port> ports = GatePorts(&GateNames::input_weights, matrix, 2, MayOmit::kInputGate);
  AppendPorts(ports, GatePorts(&GateNames::recurrent_weights, matrix, 2, MayOmit::kInputGate));
  AppendPorts(ports, GatePorts(&GateNames::peephole_weights, vector, 1, MayOmit::kAll));
  AppendPorts(ports, GatePorts(&GateNames::bias, bias, 1, MayOmit::kInputGate));
  AppendPorts(ports, {Data("projection_weights", matrix).Omissible(),
                      Data("projection_bias", bias).Omissible()});
  return ports;
}

std::vector<Port> NormPorts(TypeRule type = kT) {
  return GatePorts(&GateNames::norm_weights, type, 1, MayOmit::kAll);
}

std::vector<Port> UnidirectionalInputs(int rank) {
  std::vector<Port> inputs = {Data("input").Rank(rank)};
  AppendPorts(inputs, WeightPorts());
  AppendPorts(inputs, {kHiddenState, kCellState, kCellActivation, kCellClip, kProjectionClip});
  return inputs;
}

Signature StepSignature() {
  std::vector<Port> inputs = UnidirectionalInputs(2);
  std::vector<Port> norms = NormPorts();
  norms[0] = norms[0].Optional();
  AppendPorts(inputs, norms);
  return {inputs, {Data("scratch").Rank(2), kFinalHiddenState, kFinalCellState, kStepOutput}};
}

Signature SequenceSignature() {
  std::vector<Port> inputs = UnidirectionalInputs(3);
  inputs.push_back(Parameter("time_major", kBool));
  AppendPorts(inputs, NormPorts());
  return {inputs, {Data("output").Rank(3), kFinalHiddenState.Optional(), kFinalCellState}};
}

std::vector<Port> BidirectionalInputs() {
  std::vector<Port> inputs = {Data("input").Rank(3)};
  const auto append_for_both = [&](const std::vector<Port>& ports) {
    AppendPorts(inputs, ports, CellDirection::kForward);
    AppendPorts(inputs, ports, CellDirection::kBackward);
  };
  append_for_both(WeightPorts());
  append_for_both({kHiddenState, kCellState});
  inputs.push_back(Data("aux_input").Omissible());
  append_for_both(GatePorts(&GateNames::aux_weights, kT, 2, MayOmit::kAll));
  AppendPorts(inputs, {kCellActivation, kCellClip, kProjectionClip,
                       Parameter("merge_outputs", kBool), Parameter("time_major", kBool)});
  append_for_both(NormPorts());
  return inputs;
}

Signature Quantized16Signature() {
  std::vector<Port> inputs = {Data("input").Rank(2)};
  AppendPorts(inputs, GatePorts(&GateNames::input_weights, kT, 2, MayOmit::kNone));
  AppendPorts(inputs, GatePorts(&GateNames::recurrent_weights, kT, 2, MayOmit::kNone));
  AppendPorts(inputs, GatePorts(&GateNames::bias, kI32, 1, MayOmit::kNone));
  AppendPorts(inputs, {kCellState, kHiddenState});
  return {inputs, {kFinalCellState, kStepOutput}};
}

Signature QuantizedSignature(int rank = 2) {
  std::vector<Port> inputs = {Data("input").Rank(rank)};
  AppendPorts(inputs, WeightPorts(kTensorQuant8Symm, kTensorQuant16Symm, kI32));
  AppendPorts(inputs, {kHiddenState, kCellState});
  AppendPorts(inputs, NormPorts(kTensorQuant16Symm));
  AppendPorts(inputs, {kCellClip.Omissible(), kProjectionClip.Omissible()});
  for (const std::string_view name : kSumScaleNames) inputs.push_back(Parameter(name, kU));
  AppendPorts(inputs, {Parameter("hidden_zero_point"), Parameter("hidden_scale", kU)});
  return {inputs, {kFinalHiddenState, kFinalCellState, kStepOutput.Rank(rank)}};
}

Signature QuantizedSequenceSignature() {
  Signature signature = QuantizedSignature(3);
  signature.inputs.push_back(Parameter("time_major", kBool));
  return signature;
}

absl::Status CheckQuantized16(const Arguments& arguments) {
  const auto expect = [&](std::string_view name, float scale, int32_t zero_point) {
    const OperandInfo& info = arguments.Input(name);
    if (info.scale == scale && info.zero_point == zero_point) return absl::OkStatus();
    return InvalidArgument(name, " must have scale ", scale, " and zero point ", zero_point,
                           ", got ", info);
  };
  NNHAL_RETURN_IF_ERROR(expect("input", 0x1p-7F, 128));
  NNHAL_RETURN_IF_ERROR(expect("hidden_state", 0x1p-7F, 128));
  NNHAL_RETURN_IF_ERROR(expect("cell_state", 0x1p-11F, 0));
  const OperandInfo& weights = arguments.Input(kNames[kInputGate].input_weights);
  for (const GateNames& names : kNames) {
    NNHAL_RETURN_IF_ERROR(expect(names.input_weights, weights.scale, weights.zero_point));
    NNHAL_RETURN_IF_ERROR(expect(names.recurrent_weights, weights.scale, weights.zero_point));
    NNHAL_RETURN_IF_ERROR(CheckBiasScale(arguments, "input", names.input_weights, names.bias));
  }
  return absl::OkStatus();
}

// Shapes. The forget gate is never omitted, so its tensors show which options a cell has.

GateTensors<Slot> TakeGate(CellResolver& cell, const Pass& pass, Gate gate) {
  const GateNames& names = kNames[gate];
  const GateNames& forget = kNames[kForgetGate];
  const bool exists = cell.Has(names.input_weights);
  const auto take_if = [&](bool option, std::string_view rule, std::string_view name,
                           const Dimensions& shape) {
    return cell.TakeIf(exists && option, exists ? rule : names.input_weights, name, shape);
  };
  const int64_t units = pass.units;
  return {.input_weights = cell.Take(names.input_weights, {units, pass.input_size}),
          .aux_weights = take_if(pass.aux_input != kAbsent, "fw_aux_to_forget_weights",
                                 names.aux_weights, {units, pass.aux_size}),
          .recurrent_weights = take_if(true, names.input_weights, names.recurrent_weights,
                                       {units, pass.output_size}),
          .peephole_weights = take_if(gate != kCellGate && cell.Has(forget.peephole_weights),
                                      forget.peephole_weights, names.peephole_weights, {units}),
          .norm_weights = take_if(cell.Has(forget.norm_weights), forget.norm_weights,
                                  names.norm_weights, {units}),
          .bias = take_if(true, names.input_weights, names.bias, {units})};
}

absl::StatusOr<LstmCell> ResolveCell(CellResolver& cell, bool cross_linked) {
  const int64_t units = cell.Shape(kNames[kForgetGate].input_weights)[0];
  const bool projects = cell.Has("projection_weights");
  const int64_t output_size = projects ? cell.Shape("projection_weights")[0] : units;
  LstmCell lstm;
  NNHAL_ASSIGN_OR_RETURN(lstm.pass, cell.ResolvePass(units, output_size, cross_linked));
  for (const Gate gate : kGates) lstm.gates[gate] = TakeGate(cell, lstm.pass, gate);
  lstm.projection_weights = cell.Take("projection_weights", {output_size, units});
  lstm.projection_bias = cell.TakeIf(projects && cell.Has("projection_bias"), "projection_weights",
                                     "projection_bias", {output_size});
  NNHAL_RETURN_IF_ERROR(cell.status());
  return lstm;
}

absl::StatusOr<double> ReadClip(const Resolver& resolver, const Port& port) {
  NNHAL_ASSIGN_OR_RETURN(const double clip, Threshold(resolver, port.name, 0));
  return clip > 0 ? clip : std::numeric_limits<double>::infinity();
}

absl::Status ResolveQuantization(const Resolver& resolver, LstmParameters& lstm) {
  LstmCell& cell = lstm.cells[0];
  cell.pass.activation = CellActivation::kTanh;
  if (!resolver.Has("hidden_scale")) {
    lstm.hidden_scale = resolver.Output(cell.pass.output).scale;
    lstm.hidden_zero_point = resolver.Output(cell.pass.output).zero_point;
    return absl::OkStatus();
  }
  for (const Gate gate : kGates) {
    if (cell.gates[gate].norm_weights == kAbsent) continue;
    NNHAL_ASSIGN_OR_RETURN(lstm.sum_scales[gate], PositiveReal(resolver, kSumScaleNames[gate]));
  }
  NNHAL_ASSIGN_OR_RETURN(lstm.hidden_scale, PositiveReal(resolver, "hidden_scale"));
  NNHAL_ASSIGN_OR_RETURN(lstm.hidden_zero_point,
                         resolver.IntIn("hidden_zero_point", INT8_MIN, INT8_MAX));
  return absl::OkStatus();
}

absl::Status ResolveLstm(Resolver& resolver) {
  const bool cross_linked = resolver.Has("fw_aux_to_forget_weights");
  LstmParameters lstm;
  for (CellResolver& cell : CellResolver::AllOf(resolver)) {
    NNHAL_ASSIGN_OR_RETURN(lstm.cells.emplace_back(), ResolveCell(cell, cross_linked));
  }
  NNHAL_ASSIGN_OR_RETURN(lstm.cell_clip, ReadClip(resolver, kCellClip));
  NNHAL_ASSIGN_OR_RETURN(lstm.projection_clip, ReadClip(resolver, kProjectionClip));
  if (IsQuantized(resolver.Input("input").type)) {
    lstm.arithmetic = resolver.Has("hidden_scale") ? LstmArithmetic::kInt8 : LstmArithmetic::kUint8;
    NNHAL_RETURN_IF_ERROR(ResolveQuantization(resolver, lstm));
  }
  const LstmCell& cell = lstm.cells[0];
  lstm.scratch = SetOutputIfPresent(
      resolver, "scratch",
      {cell.pass.sequence.batches, cell.pass.units * (cell.couples_gates() ? 3 : 4)});
  resolver.SetParameters(std::move(lstm));
  return absl::OkStatus();
}

}  // namespace

OperationFamily LstmOperations() {
  return {
      {.type = OperationType::kLstm,
       .name = "LSTM",
       .op = Op::kLstm,
       .types = FloatTypes(),
       .signatures = {StepSignature()},
       .resolve = ResolveLstm,
       .work = RecurrenceWork},
      {.type = OperationType::kUnidirectionalSequenceLstm,
       .name = "UNIDIRECTIONAL_SEQUENCE_LSTM",
       .op = Op::kLstm,
       .types = FloatTypes(),
       .signatures = {SequenceSignature()},
       .resolve = ResolveLstm,
       .work = RecurrenceWork},
      {.type = OperationType::kBidirectionalSequenceLstm,
       .name = "BIDIRECTIONAL_SEQUENCE_LSTM",
       .op = Op::kLstm,
       .types = FloatTypes(),
       .signatures =
           BidirectionalSignatures(BidirectionalInputs(), {kFinalHiddenState, kFinalCellState}),
       .resolve = ResolveLstm,
       .work = RecurrenceWork},
      {.type = OperationType::kQuantized16bitLstm,
       .name = "QUANTIZED_16BIT_LSTM",
       .op = Op::kLstm,
       .types = {{kQU8, kFloat32, kQU8, kTensorQuant16Symm}},
       .signatures = {Quantized16Signature()},
       .check = CheckQuantized16,
       .resolve = ResolveLstm,
       .work = RecurrenceWork},
      {.type = OperationType::kQuantizedLstm,
       .name = "QUANTIZED_LSTM",
       .op = Op::kLstm,
       .types = {{kQS8, kFloat32, kQS8, kTensorQuant16Symm}},
       .signatures = {QuantizedSignature()},
       .resolve = ResolveLstm,
       .work = RecurrenceWork},
      {.type = built_in::kQuantizedSequenceLstm,
       .name = "QUANTIZED_SEQUENCE_LSTM",
       .op = Op::kLstm,
       .types = {{kQS8, kFloat32, kQS8, kTensorQuant16Symm}},
       .signatures = {QuantizedSequenceSignature()},
       .resolve = ResolveLstm,
       .work = RecurrenceWork},
  };
}

}  // namespace nnhal
