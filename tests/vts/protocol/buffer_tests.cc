// Driver buffers: allocation, copies, and their use in runs. Each test is repeated for four types,
// and those with a run for three kinds of call.
#include <cmath>
#include <list>

#include "client/model_builder.h"
#include "proto/features.h"
#include "tests/vts/protocol/protocol_tests.h"

namespace nnhal::vts {
namespace {

class Bench {
 public:
  Bench(const ServedDevice& device, OperandType type, Call call)
      : device(device), type(type), call(call) {}

  OperandInfo Tensor(Dimensions shape = {2}) const { return TensorOf(type, std::move(shape)); }
  std::shared_ptr<Memory> Pool(const Numbers& values) const { return PoolOf(values, type); }

  absl::StatusOr<Handle> Prepare(const ValidatedModel& source) {
    NNHAL_ASSIGN_OR_RETURN(models.emplace_back(), ServedModel::Prepare(device, *source));
    return models.back()->handle();
  }

  absl::StatusOr<Handle> TryToAllocate(const Allocation& roles,
                                       const std::vector<Handle>& handles) {
    absl::StatusOr<Handle> buffer = connection.AllocateBuffer(device.info.name, roles, handles);
    if (buffer.ok()) buffers_.emplace_back(device.connection, *buffer);
    return buffer;
  }

  // For the first model. Unimplemented if the device cannot serve the roles.
  absl::StatusOr<Handle> Allocate(const Allocation& roles) {
    absl::StatusOr<Handle> buffer = TryToAllocate(roles, {models[0]->handle()});
    if (ErrorStatusOf(buffer.status()) != ErrorStatus::kGeneralFailure) return buffer;
    return Unsupported(buffer.status().message());
  }

  absl::Status Refuse(const Allocation& roles, const std::vector<Handle>& handles,
                      const char* what) {
    return Expect(TryToAllocate(roles, handles).status(),
                  {ErrorStatus::kInvalidArgument, ErrorStatus::kGeneralFailure}, what);
  }

  absl::Status Run(const Request& request, size_t model = 0) {
    return models[model]->Run(request, {}, {call}).status();
  }

  absl::Status ExpectHolds(Handle buffer, const Numbers& expected) const {
    const auto copy = Pool(Numbers(expected.size()));
    NNHAL_RETURN_IF_ERROR(connection.CopyFromBuffer(buffer, *copy));
    return ExpectValues(*copy, expected, type);
  }

  absl::Status ExpectUninitialized(Handle buffer) const {
    return ExpectFailure(connection.CopyFromBuffer(buffer, *Pool({0, 0})), "copying it out");
  }

  const ServedDevice& device;
  Connection& connection = *device.connection;
  const OperandType type;
  const Call call;
  std::vector<std::shared_ptr<ServedModel>> models;

 private:
  std::list<OwnedHandle> buffers_;
};

const Allocation kFirstInput = {.input_roles = {{0, 0}}};
const Allocation kFirstOutput = {.output_roles = {{0, 0}}};
const Allocation kInputAndOutput = {.input_roles = {{0, 0}}, .output_roles = {{0, 0}}};

absl::Status NoModelsOrRoles(Bench& b) {
  NNHAL_ASSIGN_OR_RETURN(const Handle model, b.Prepare(Doubler(b.Tensor())));
  NNHAL_RETURN_IF_ERROR(b.Refuse(kFirstInput, {}, "no models"));
  return b.Refuse({}, {model}, "no roles");
}

absl::Status BadIndexes(Bench& b) {
  NNHAL_ASSIGN_OR_RETURN(const Handle model, b.Prepare(Doubler(b.Tensor())));
  for (const Handle foreign : {Handle{0}, Handle{1} << 60}) {
    NNHAL_RETURN_IF_ERROR(b.Refuse(kFirstInput, {foreign}, "a handle that is no model"));
  }
  for (const BufferRole role : {BufferRole{1, 0}, {-1, 0}, {0, 1}, {0, -1}}) {
    NNHAL_RETURN_IF_ERROR(b.Refuse({.input_roles = {role}}, {model}, "an input role"));
    NNHAL_RETURN_IF_ERROR(b.Refuse({.output_roles = {role}}, {model}, "an output role"));
  }
  for (const DeviceInfo& other : b.connection.devices()) {
    const auto foreign = ServedModel::Prepare({b.device.connection, other}, *Doubler(b.Tensor()));
    if (other.name == b.device.info.name || !foreign.ok()) continue;
    NNHAL_RETURN_IF_ERROR(b.Refuse(kFirstInput, {(*foreign)->handle()}, "another device's model"));
  }
  return absl::OkStatus();
}

absl::Status BadProbabilities(Bench& b) {
  NNHAL_ASSIGN_OR_RETURN(const Handle model, b.Prepare(Doubler(b.Tensor())));
  for (const float probability : {10.0F, 0.0F, -0.5F, std::nanf("")}) {
    NNHAL_RETURN_IF_ERROR(b.Refuse({.input_roles = {{0, 0, probability}}}, {model}, "it"));
  }
  return absl::OkStatus();
}

absl::Status RoleTwice(Bench& b) {
  NNHAL_ASSIGN_OR_RETURN(const Handle model, b.Prepare(Doubler(b.Tensor())));
  NNHAL_RETURN_IF_ERROR(b.Refuse({.input_roles = {{0, 0}, {0, 0}}}, {model}, "a repeat"));
  return b.Refuse({.output_roles = {{0, 0}, {1, 0}}}, {model, model}, "a repeat by two indexes");
}

absl::Status RefuseBeside(Bench& b, const std::vector<OperandInfo>& others) {
  NNHAL_ASSIGN_OR_RETURN(const Handle model, b.Prepare(Doubler(b.Tensor())));
  for (const OperandInfo& info : others) {
    NNHAL_ASSIGN_OR_RETURN(const Handle other, b.Prepare(Doubler(info)));
    NNHAL_RETURN_IF_ERROR(b.Refuse({.input_roles = {{0, 0}, {1, 0}}}, {model, other}, "it"), info);
  }
  return absl::OkStatus();
}

absl::Status RolesOfOtherEncodings(Bench& b) {
  if (!IsQuantized(b.type)) return RefuseBeside(b, {Uint8Tensor({2}, 1, 0)});
  return RefuseBeside(b, {Float32Tensor({2}), {b.type, {2}, 2, 0}, {b.type, {2}, 1, 1}});
}

absl::Status ContradictoryShapes(Bench& b) {
  NNHAL_RETURN_IF_ERROR(RefuseBeside(b, {b.Tensor({2, 1}), b.Tensor({3})}));
  for (const Dimensions& shape : {Dimensions{2, 1}, Dimensions{3}, Dimensions{-2}}) {
    NNHAL_RETURN_IF_ERROR(
        b.Refuse({shape, {}, {{0, 0}}}, {b.models[0]->handle()}, "the descriptor"));
  }
  ModelBuilder builder;
  const OperandId x = builder.Input(b.Tensor());
  builder.Output(builder.Apply(OperationType::kAdd, {x, x, builder.Input({OperandType::kInt32})}));
  NNHAL_ASSIGN_OR_RETURN(const Handle with_scalar, b.Prepare(builder.Build().value()));
  return b.Refuse({{1}, {}, {{0, 1}}}, {with_scalar}, "dimensions for a scalar");
}

absl::Status BadDimensionsOfACopy(Bench& b) {
  NNHAL_RETURN_IF_ERROR(b.Prepare(Doubler(b.Tensor({2, 0}))).status());
  NNHAL_ASSIGN_OR_RETURN(const Handle buffer, b.Allocate(kFirstInput));
  const auto values = b.Pool({1, 2, 3, 4});
  for (const Dimensions& shape : {Dimensions{4}, {4, 1}, {2, 0}, {0, 2}, {2, -2}, {}}) {
    NNHAL_RETURN_IF_ERROR(
        ExpectRefusal(b.connection.CopyToBuffer(buffer, *values, shape), ShapeText(shape)));
  }
  NNHAL_RETURN_IF_ERROR(b.connection.CopyToBuffer(buffer, *values, {2, 2}));
  return b.ExpectHolds(buffer, {1, 2, 3, 4});
}

absl::Status CopiesOfTheWrongSize(Bench& b) {
  for (const Dimensions& declared : {Dimensions{2}, Dimensions{0}}) {
    b.models.clear();
    NNHAL_RETURN_IF_ERROR(b.Prepare(Doubler(b.Tensor(declared))).status());
    NNHAL_ASSIGN_OR_RETURN(const Handle buffer, b.Allocate(kFirstInput));
    for (const Numbers& wrong : {Numbers{1}, Numbers{1, 2, 3, 4}}) {
      NNHAL_RETURN_IF_ERROR(b.connection.CopyToBuffer(buffer, *b.Pool({1, 2}), {2}));
      NNHAL_RETURN_IF_ERROR(
          ExpectRefusal(b.connection.CopyFromBuffer(buffer, *b.Pool(wrong)), "out"));
      NNHAL_RETURN_IF_ERROR(
          ExpectRefusal(b.connection.CopyToBuffer(buffer, *b.Pool(wrong), {2}), "in"));
      NNHAL_RETURN_IF_ERROR(b.ExpectUninitialized(buffer), "after a failed copy");
    }
  }
  return absl::OkStatus();
}

absl::Status CopyOfNothing(Bench& b) {
  NNHAL_RETURN_IF_ERROR(b.Prepare(Doubler(b.Tensor())).status());
  NNHAL_ASSIGN_OR_RETURN(const Handle buffer, b.Allocate(kFirstOutput));
  return b.ExpectUninitialized(buffer);
}

absl::Status DeadTokens(Bench& b) {
  NNHAL_ASSIGN_OR_RETURN(const Handle model, b.Prepare(Doubler(b.Tensor())));
  NNHAL_ASSIGN_OR_RETURN(const Handle released, b.Allocate(kFirstOutput));
  NNHAL_RETURN_IF_ERROR(b.connection.Release(released));
  NNHAL_ASSIGN_OR_RETURN(const Handle next, b.Allocate(kFirstOutput));
  if (next == released) return GeneralFailure("a token was issued twice");
  for (const Handle token : {Handle{0}, next + 100, released, model}) {
    NNHAL_RETURN_IF_ERROR(
        ExpectRefusal(b.Run(RequestOn({b.Pool({1, 2})}, {BufferToken(token)})), "the run"));
  }
  return absl::OkStatus();
}

absl::Status LocationInABuffer(Bench& b) {
  NNHAL_RETURN_IF_ERROR(b.Prepare(Doubler(b.Tensor())).status());
  NNHAL_ASSIGN_OR_RETURN(const Handle buffer, b.Allocate(kFirstOutput));
  for (const auto field : {&DataLocation::offset, &DataLocation::length, &DataLocation::padding}) {
    Request request = RequestOn({b.Pool({1, 2})}, {BufferToken(buffer)});
    request.outputs[0].location.*field = b.Tensor().byte_size();
    NNHAL_RETURN_IF_ERROR(ExpectRefusal(b.Run(request), "the run"));
  }
  return absl::OkStatus();
}

absl::Status OutsideItsRoles(Bench& b) {
  for (int i = 0; i < 2; ++i)
    NNHAL_RETURN_IF_ERROR(b.Prepare(SumAndDifference(b.Tensor())).status());
  NNHAL_ASSIGN_OR_RETURN(const Handle buffer, b.Allocate(kFirstInput));
  const RequestPool in = b.Pool({1, 2});
  const RequestPool token = BufferToken(buffer);
  const std::vector<RequestPool> out = {b.Pool({0, 0}), b.Pool({0, 0})};
  NNHAL_RETURN_IF_ERROR(ExpectRefusal(b.Run(RequestOn({token, in}, out), 1), "another model"));
  NNHAL_RETURN_IF_ERROR(ExpectRefusal(b.Run(RequestOn({in, token}, out)), "another index"));
  return ExpectRefusal(b.Run(RequestOn({in, in}, {token, out[1]})), "another direction");
}

absl::Status OneBufferTwice(Bench& b) {
  NNHAL_RETURN_IF_ERROR(b.Prepare(SumAndDifference(b.Tensor())).status());
  NNHAL_ASSIGN_OR_RETURN(const Handle buffer, b.Allocate({.input_roles = {{0, 0}, {0, 1}},
                                                          .output_roles = {{0, 0}, {0, 1}}}));
  NNHAL_RETURN_IF_ERROR(b.connection.CopyToBuffer(buffer, *b.Pool({3, 4}), {}));
  const RequestPool in = b.Pool({1, 2});
  const RequestPool token = BufferToken(buffer);
  const auto sum = b.Pool({0, 0});
  NNHAL_RETURN_IF_ERROR(ExpectRefusal(b.Run(RequestOn({token, in}, {token, sum})), "in and out"));
  NNHAL_RETURN_IF_ERROR(ExpectRefusal(b.Run(RequestOn({in, in}, {token, token})), "two outputs"));
  NNHAL_RETURN_IF_ERROR(b.Run(RequestOn({token, token}, {sum, b.Pool({0, 0})})));
  return ExpectValues(*sum, {6, 8}, b.type);
}

absl::Status UninitializedInput(Bench& b) {
  NNHAL_RETURN_IF_ERROR(b.Prepare(Doubler(b.Tensor())).status());
  NNHAL_ASSIGN_OR_RETURN(const Handle buffer, b.Allocate(kInputAndOutput));
  const auto result = b.Pool({0, 0});
  const Request reading = RequestOn({BufferToken(buffer)}, {result});
  NNHAL_RETURN_IF_ERROR(ExpectFailure(b.Run(reading), "reading it"));
  NNHAL_RETURN_IF_ERROR(b.Run(RequestOn({b.Pool({1, 2})}, {BufferToken(buffer)})));
  NNHAL_RETURN_IF_ERROR(b.Run(reading));
  return ExpectValues(*result, {4, 8}, b.type);
}

absl::Status FailedRunSpoilsItsOutput(Bench& b) {
  NNHAL_RETURN_IF_ERROR(b.Prepare(Doubler(b.Tensor())).status());
  NNHAL_ASSIGN_OR_RETURN(const Handle input, b.Allocate(kFirstInput));
  NNHAL_ASSIGN_OR_RETURN(const Handle output, b.Allocate(kFirstOutput));
  NNHAL_RETURN_IF_ERROR(b.connection.CopyToBuffer(output, *b.Pool({1, 2}), {}));
  NNHAL_RETURN_IF_ERROR(
      ExpectFailure(b.Run(RequestOn({BufferToken(input)}, {BufferToken(output)})), "the run"));
  return b.ExpectUninitialized(output);
}

absl::Status ShapesOfARun(Bench& b) {
  NNHAL_RETURN_IF_ERROR(b.Prepare(Doubler(b.Tensor({0}))).status());
  NNHAL_ASSIGN_OR_RETURN(const Handle open, b.Allocate(kInputAndOutput));
  NNHAL_ASSIGN_OR_RETURN(const Handle pair, b.Allocate({{2}, {}, {}, {{0, 0}}}));
  const auto run = [&](const RequestPool& from, int64_t size, Handle to, Dimensions shape = {}) {
    Request request = RequestOn({from}, {BufferToken(to)});
    request.inputs[0].dimensions = {size};
    request.outputs[0].dimensions = std::move(shape);
    return b.Run(request);
  };
  for (const Numbers& values : {Numbers{1}, Numbers{1, 1, 1}}) {
    NNHAL_RETURN_IF_ERROR(run(b.Pool(values), std::ssize(values), open));
    NNHAL_RETURN_IF_ERROR(b.ExpectHolds(open, Numbers(values.size(), 2)));
  }
  NNHAL_RETURN_IF_ERROR(ExpectRefusal(run(BufferToken(open), 2, pair), "not the current shape"));
  NNHAL_RETURN_IF_ERROR(
      ExpectRefusal(run(BufferToken(open), 3, pair, {3}), "not the allocated shape"));
  return ExpectFailure(run(BufferToken(open), 3, pair), "a computed shape that does not fit");
}

absl::Status ReusableChecksAtEachRun(Bench& b) {
  NNHAL_RETURN_IF_ERROR(b.device.Needs(features::kReusable));
  NNHAL_ASSIGN_OR_RETURN(const Handle model, b.Prepare(Doubler(b.Tensor({0}))));
  NNHAL_ASSIGN_OR_RETURN(const Handle buffer, b.Allocate(kFirstInput));
  NNHAL_RETURN_IF_ERROR(b.connection.CopyToBuffer(buffer, *b.Pool({1, 2}), {2}));
  Request request = RequestOn({BufferToken(buffer)}, {b.Pool({0, 0})});
  request.inputs[0].dimensions = {2};
  NNHAL_ASSIGN_OR_RETURN(const Handle made, b.connection.CreateExecution(model, request, {}));
  const OwnedHandle execution(b.device.connection, made);
  const auto run = [&] { return b.connection.Execute({model, made}, request, {}).status(); };
  NNHAL_RETURN_IF_ERROR(run());
  NNHAL_RETURN_IF_ERROR(b.connection.CopyToBuffer(buffer, *b.Pool({1}), {1}));
  NNHAL_RETURN_IF_ERROR(ExpectRefusal(run(), "a run after the shape has changed"));
  b.connection.CopyToBuffer(buffer, *b.Pool({1}), {2}).IgnoreError();
  return ExpectFailure(run(), "a run after a failed copy");
}

}  // namespace

ProtocolTests BufferTests() {
  const std::vector<Call> once = {Call::kPlain};
  const std::vector<Call> unfenced = {Call::kPlain, Call::kBurst};
  const std::vector<Call> all = {Call::kPlain, Call::kBurst, Call::kFenced};
  const struct {
    const char* name;
    absl::Status (*run)(Bench&);
    const std::vector<Call>& calls;
  } rows[] = {{"B1/no_models_or_roles", NoModelsOrRoles, once},
              {"B2/bad_indexes", BadIndexes, once},
              {"B3/bad_probabilities", BadProbabilities, once},
              {"B4/role_twice", RoleTwice, once},
              {"B5/roles_of_other_encodings", RolesOfOtherEncodings, once},
              {"B6/contradictory_shapes", ContradictoryShapes, once},
              {"B7/bad_dimensions_of_a_copy", BadDimensionsOfACopy, once},
              {"B8/copies_of_the_wrong_size", CopiesOfTheWrongSize, once},
              {"B9/copy_of_nothing", CopyOfNothing, once},
              {"H12/dead_tokens", DeadTokens, all},
              {"R5/location_in_a_buffer", LocationInABuffer, all},
              {"R11/outside_its_roles", OutsideItsRoles, all},
              {"R12/one_buffer_twice", OneBufferTwice, all},
              {"R13/uninitialized_input", UninitializedInput, all},
              {"failed_run_spoils_its_output", FailedRunSpoilsItsOutput, all},
              {"R14/shapes_of_a_run", ShapesOfARun, unfenced},
              {"H13/reusable_checks_at_each_run", ReusableChecksAtEachRun, once}};
  ProtocolTests tests;
  for (const auto& row : rows) {
    for (const OperandType type :
         {OperandType::kTensorFloat32, OperandType::kTensorFloat16, OperandType::kTensorQuant8Asymm,
          OperandType::kTensorQuant8AsymmSigned}) {
      for (const Call call : row.calls) {
        tests.push_back(
            {Text(row.name, "/", type, "/", call), [=, run = row.run](const ServedDevice& device) {
               Bench bench(device, type, call);
               return device.Offers({call, /*in_driver_buffers=*/true})
                          ? run(bench)
                          : Unsupported("the daemon does not offer that call");
             }});
      }
    }
  }
  return tests;
}

}  // namespace nnhal::vts
