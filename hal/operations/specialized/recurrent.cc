#include "hal/operations/specialized/recurrent.h"

#include "hal/operations/families.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

constexpr Port kFinalState = Data("final_hidden_state").Rank(2);

std::vector<Port> CellPorts() {
  return {Data("input_weights").Rank(2), Data("recurrent_weights").Rank(2), Data("bias").Rank(1),
          Data("hidden_state").Rank(2)};
}

std::vector<Port> UnidirectionalInputs(int rank, const std::vector<Port>& parameters) {
  std::vector<Port> inputs = {Data("input").Rank(rank)};
  AppendPorts(inputs, CellPorts());
  AppendPorts(inputs, parameters);
  return inputs;
}

// An input that a request omits may be declared with any shape, so none of those states a rank.
std::vector<Port> BidirectionalInputs() {
  std::vector<Port> inputs = {Data("input").Rank(3)};
  AppendPorts(inputs, CellPorts(), CellDirection::kForward);
  AppendPorts(inputs, CellPorts(), CellDirection::kBackward);
  AppendPorts(inputs, {Data("aux_input").Omissible(), Data("fw_aux_weights").Omissible(),
                       Data("bw_aux_weights").Omissible(), kCellActivation,
                       Parameter("time_major", kBool), Parameter("merge_outputs", kBool)});
  return inputs;
}

absl::Status ResolveRnn(Resolver& resolver) {
  const bool cross_linked = resolver.Has("fw_aux_weights");
  RnnParameters rnn;
  for (CellResolver& cell : CellResolver::AllOf(resolver)) {
    const int64_t units = cell.Shape("input_weights")[0];
    NNHAL_ASSIGN_OR_RETURN(const Pass pass, cell.ResolvePass(units, units, cross_linked));
    rnn.cells.push_back({.pass = pass,
                         .input_weights = cell.Take("input_weights", {units, pass.input_size}),
                         .aux_weights = cell.TakeIf(cross_linked, "fw_aux_weights", "aux_weights",
                                                    {units, pass.aux_size}),
                         .recurrent_weights = cell.Take("recurrent_weights", {units, units}),
                         .bias = cell.Take("bias", {units})});
    NNHAL_RETURN_IF_ERROR(cell.status());
  }
  resolver.SetParameters(std::move(rnn));
  return absl::OkStatus();
}

absl::Status ResolveSvdf(Resolver& resolver) {
  const int64_t filters = resolver.Shape("feature_weights")[0];
  SvdfParameters svdf = {.batches = resolver.Shape("input")[0],
                         .input_size = resolver.Shape("input")[1],
                         .memory_size = resolver.Shape("time_weights")[1]};
  NNHAL_ASSIGN_OR_RETURN(svdf.activation, ReadCellActivation(resolver));
  NNHAL_ASSIGN_OR_RETURN(svdf.rank, resolver.Positive("rank"));
  if (filters % svdf.rank != 0) {
    return InvalidArgument("rank must divide the ", filters, " filters, got ", svdf.rank);
  }
  svdf.units = filters / svdf.rank;
  if (svdf.memory_size == 0) return InvalidArgument("time_weights must have a column");
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("feature_weights", {filters, svdf.input_size}));
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("time_weights", {filters, svdf.memory_size}));
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("bias", {svdf.units}));

  // The specification says memory_size - 1, but Android's test vectors have the full size.
  const Dimensions state = {svdf.batches, filters * svdf.memory_size};
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("state", state));
  resolver.SetOutputShape(SvdfParameters::kNextState, state);
  resolver.SetOutputShape(SvdfParameters::kOutput, {svdf.batches, svdf.units});
  resolver.SetParameters(svdf);
  return absl::OkStatus();
}

}  // namespace

OperationFamily RecurrentOperations() {
  return {
      {.type = OperationType::kRnn,
       .name = "RNN",
       .op = Op::kRnn,
       .types = Floats(),
       .signatures = {{UnidirectionalInputs(2, {kCellActivation.Omissible()}),
                       {kFinalState, Data("output").Rank(2)}}},
       .resolve = ResolveRnn,
       .work = RecurrenceWork},
      {.type = OperationType::kUnidirectionalSequenceRnn,
       .name = "UNIDIRECTIONAL_SEQUENCE_RNN",
       .op = Op::kRnn,
       .types = Floats(),
       .signatures = {{UnidirectionalInputs(3, {kCellActivation, Parameter("time_major")}),
                       {Data("output").Rank(3), kFinalState.Optional()}}},
       .resolve = ResolveRnn,
       .work = RecurrenceWork},
      {.type = OperationType::kBidirectionalSequenceRnn,
       .name = "BIDIRECTIONAL_SEQUENCE_RNN",
       .op = Op::kRnn,
       .types = Floats(),
       .signatures = BidirectionalSignatures(BidirectionalInputs(), {kFinalState}),
       .resolve = ResolveRnn,
       .work = RecurrenceWork},
      {.type = OperationType::kSvdf,
       .name = "SVDF",
       .op = Op::kSvdf,
       .types = Floats(),
       .signatures = {{{Data("input").Rank(2), Data("feature_weights").Rank(2),
                        Data("time_weights").Rank(2), Data("bias").Omissible(),
                        Data("state").Rank(2), Parameter("rank"), kCellActivation.Omissible()},
                       {Data("next_state").Rank(2), Data("output").Rank(2)}}},
       .resolve = ResolveSvdf,
       .work = RecurrenceWork},
  };
}

}  // namespace nnhal
