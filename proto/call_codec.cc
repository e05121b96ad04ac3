#include "proto/call_codec.h"

#include <algorithm>
#include <cstring>

#include "hal/status.h"
#include "hal/validation/counts.h"

namespace nnhal::proto {
namespace {

using WirePerformance = v1::Capabilities::Performance;
using WireArguments = google::protobuf::RepeatedPtrField<v1::Request::Argument>;

// The HAL's "no deadline" and "default timeout".
constexpr int64_t kUnset = -1;

void EncodePerformance(const Performance& performance, WirePerformance* message) {
  message->set_exec_time(performance.exec_time);
  message->set_power_usage(performance.power_usage);
}

Performance DecodePerformance(const WirePerformance& message) {
  return {message.exec_time(), message.power_usage()};
}

template <typename Message>
void EncodeDeadline(Deadline deadline, Message& message) {
  if (deadline != kNoDeadline) message.set_deadline_ns(deadline.time_since_epoch().count());
}

template <typename Message>
Deadline DecodeDeadline(const Message& message) {
  if (!message.has_deadline_ns() || message.deadline_ns() == kUnset) return kNoDeadline;
  return Deadline(std::chrono::nanoseconds(message.deadline_ns()));
}

absl::Status EncodeArguments(const std::vector<RequestArgument>& arguments, WireArguments& field) {
  for (const RequestArgument& argument : arguments) {
    v1::Request::Argument& message = *field.Add();
    message.set_has_no_value(argument.has_no_value);
    Encode(argument.location, *message.mutable_location());
    NNHAL_RETURN_IF_ERROR(Encode(argument.dimensions, *message.mutable_dimensions()));
  }
  return absl::OkStatus();
}

std::vector<RequestArgument> DecodeArguments(const WireArguments& field) {
  std::vector<RequestArgument> arguments;
  arguments.reserve(field.size());
  for (const v1::Request::Argument& message : field) {
    arguments.push_back({message.has_no_value(),
                         Decode(message.location()),
                         {message.dimensions().begin(), message.dimensions().end()}});
  }
  return arguments;
}

// Nothing here is trusted: the request may be unvalidated, and the daemon may be anyone's.
absl::Status StoreOutput(const std::string& data, const Request& request,
                         const DataLocation& location) {
  const bool has_pool = location.pool_index >= 0 && location.pool_index < std::ssize(request.pools);
  const Memory* pool = has_pool ? request.pools[location.pool_index].get() : nullptr;
  if (pool == nullptr || !pool->writable() || std::ssize(data) > location.length ||
      location.offset < 0 || location.offset > pool->size() - std::ssize(data)) {
    return GeneralFailure("the daemon returned ", data.size(), " bytes that do not fit");
  }
  std::memcpy(pool->data() + location.offset, data.data(), data.size());
  return absl::OkStatus();
}

}  // namespace

void Encode(const DeviceInfo& info, v1::DeviceInfo& message) {
  message.set_name(info.name);
  message.set_version(info.version);
  message.set_type(static_cast<v1::DeviceInfo::Type>(info.type));
  const Capabilities& from = info.capabilities;
  v1::Capabilities& to = *message.mutable_capabilities();
  EncodePerformance(from.relaxed_scalar, to.mutable_relaxed_scalar());
  EncodePerformance(from.relaxed_tensor, to.mutable_relaxed_tensor());
  EncodePerformance(from.if_operation, to.mutable_if_operation());
  EncodePerformance(from.while_operation, to.mutable_while_operation());
  for (const auto& [type, performance] : from.operands) {
    v1::Capabilities::OperandPerformance& entry = *to.add_operands();
    entry.set_type(static_cast<v1::OperandType>(type));
    EncodePerformance(performance, entry.mutable_performance());
  }
}

DeviceInfo Decode(const v1::DeviceInfo& message) {
  const v1::Capabilities& from = message.capabilities();
  DeviceInfo info = {
      message.name(),
      message.version(),
      static_cast<DeviceType>(message.type()),
      {DecodePerformance(from.relaxed_scalar()), DecodePerformance(from.relaxed_tensor()),
       DecodePerformance(from.if_operation()), DecodePerformance(from.while_operation())}};
  for (const v1::Capabilities::OperandPerformance& entry : from.operands()) {
    info.capabilities.operands.push_back(
        {static_cast<OperandType>(entry.type()), DecodePerformance(entry.performance())});
  }
  return info;
}

void Encode(const PrepareOptions& options, v1::PrepareModelRequest& message) {
  message.set_preference(static_cast<v1::PrepareModelRequest::Preference>(options.preference));
  message.set_priority(static_cast<v1::PrepareModelRequest::Priority>(options.priority));
  EncodeDeadline(options.deadline, message);
}

PrepareOptions DecodeOptions(const v1::PrepareModelRequest& message) {
  PrepareOptions options = {.deadline = DecodeDeadline(message)};
  if (message.has_preference()) options.preference = static_cast<Preference>(message.preference());
  if (message.has_priority()) options.priority = static_cast<Priority>(message.priority());
  return options;
}

void Encode(const ExecuteOptions& options, v1::ExecuteRequest& message) {
  message.set_measure_timing(options.measure_timing);
  message.set_loop_timeout_ns(options.loop_timeout.count());
  EncodeDeadline(options.deadline, message);
}

ExecuteOptions DecodeOptions(const v1::ExecuteRequest& message) {
  ExecuteOptions options = {.measure_timing = message.measure_timing(),
                            .deadline = DecodeDeadline(message)};
  if (message.has_loop_timeout_ns() && message.loop_timeout_ns() != kUnset) {
    options.loop_timeout = std::chrono::nanoseconds(message.loop_timeout_ns());
  }
  return options;
}

absl::Status Encode(const Request& request, const PoolToHandle& to_handle, v1::Request& message) {
  NNHAL_RETURN_IF_ERROR(EncodeArguments(request.inputs, *message.mutable_inputs()));
  NNHAL_RETURN_IF_ERROR(EncodeArguments(request.outputs, *message.mutable_outputs()));
  for (int32_t i = 0; i < std::ssize(request.pools); ++i) {
    const bool holds_input = std::ranges::any_of(
        request.inputs, [&](const auto& input) { return input.location.pool_index == i; });
    NNHAL_RETURN_IF_ERROR(
        Encode(request.pools[i].get(), holds_input, to_handle, *message.add_pools()), "pool ", i);
  }
  return absl::OkStatus();
}

absl::StatusOr<Request> Decode(const v1::Request& message, const HandleToPool& to_pool) {
  NNHAL_RETURN_IF_ERROR(
      CheckLimits({.operands = int64_t{message.inputs_size()} + message.outputs_size()}));
  Request request = {DecodeArguments(message.inputs()), DecodeArguments(message.outputs())};
  NNHAL_ASSIGN_OR_RETURN(request.pools, Decode(message.pools(), to_pool));
  return request;
}

void Encode(const ExecutionResult& result, const ValidatedRequest& request,
            const ModelInterface& interface, v1::ExecuteResponse& message) {
  const bool has_values = result.outputs_sufficient();
  for (size_t i = 0; i < result.output_shapes.size(); ++i) {
    const auto& [shape, is_sufficient] = result.output_shapes[i];
    v1::ExecuteResponse::Output& output = *message.add_outputs();
    output.mutable_dimensions()->Add(shape.begin(), shape.end());
    output.set_too_small(!is_sufficient);
    const RequestArgument& argument = request->outputs[i];
    if (!has_values || argument.has_no_value) continue;
    if (const Memory& pool = *request->pools[argument.location.pool_index]; pool.fd() < 0) {
      output.set_data(pool.data() + argument.location.offset,
                      ElementSize(interface.outputs[i].type) * ElementCount(shape));
    }
  }
  if (result.timing) {
    message.mutable_timing()->set_on_device_ns(result.timing->on_device.count());
    message.mutable_timing()->set_in_driver_ns(result.timing->in_driver.count());
  }
}

absl::StatusOr<ExecutionResult> Decode(const v1::ExecuteResponse& message, const Request& request) {
  if (message.outputs_size() != std::ssize(request.outputs)) {
    return GeneralFailure("the daemon returned ", Counted(message.outputs_size(), "output"),
                          " for a request with ", request.outputs.size());
  }
  ExecutionResult result;
  for (int i = 0; i < message.outputs_size(); ++i) {
    const v1::ExecuteResponse::Output& output = message.outputs(i);
    result.output_shapes.push_back(
        {{output.dimensions().begin(), output.dimensions().end()}, !output.too_small()});
    if (output.data().empty()) continue;
    NNHAL_RETURN_IF_ERROR(StoreOutput(output.data(), request, request.outputs[i].location),
                          "output ", i);
  }
  if (message.has_timing()) {
    result.timing = Timing{std::chrono::nanoseconds(message.timing().on_device_ns()),
                           std::chrono::nanoseconds(message.timing().in_driver_ns())};
  }
  return result;
}

}  // namespace nnhal::proto
