#include "proto/call_codec.h"

#include <algorithm>
#include <cstring>

#include "hal/base/status.h"
#include "hal/validation/counts.h"
#include "proto/description_codec.h"

namespace nnhal::proto {
namespace {

using WirePerformance = v1::Capabilities::Performance;
using WireArguments = google::protobuf::RepeatedPtrField<v1::Request::Argument>;

void EncodePerformance(const Performance& performance, WirePerformance* message) {
  message->set_exec_time(performance.exec_time);
  message->set_power_usage(performance.power_usage);
}

Performance DecodePerformance(const WirePerformance& message) {
  return {message.exec_time(), message.power_usage()};
}

template <typename Message>
void EncodeHints(const Hints& hints, Message& message) {
  if (hints.values.empty() && hints.extensions.empty()) return;
  Encode(hints.extensions, *message.mutable_hints()->mutable_extensions());
  for (const auto& [token, value] : hints.values) {
    v1::Hints::Hint& hint = *message.mutable_hints()->add_values();
    hint.set_token(token);
    hint.set_value(ToString(value));
  }
}

Hints DecodeHints(const v1::Hints& message) {
  Hints hints = {.extensions = Decode(message.extensions())};
  for (const auto& hint : message.values()) {
    hints.values.push_back({hint.token(), ToBytes(hint.value())});
  }
  return hints;
}

absl::Status EncodeArguments(const std::vector<RequestArgument>& arguments, WireArguments& field) {
  for (const RequestArgument& argument : arguments) {
    v1::Request::Argument& message = *field.Add();
    message.set_has_no_value(argument.has_no_value);
    message.set_is_exact(argument.is_exact);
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
                         {message.dimensions().begin(), message.dimensions().end()},
                         message.is_exact()});
  }
  return arguments;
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
  if (from.speed) {
    to.mutable_speed()->set_work_per_second(from.speed->work_per_second);
    to.mutable_speed()->set_launch_seconds(from.speed->launch_seconds);
    to.mutable_speed()->set_bytes_per_second(from.speed->bytes_per_second);
  }
  for (const auto& [type, performance] : from.operands) {
    v1::Capabilities::OperandPerformance& entry = *to.add_operands();
    entry.set_type(static_cast<v1::OperandType>(type));
    EncodePerformance(performance, entry.mutable_performance());
  }
  for (const auto& [name, types] : info.extensions) {
    v1::Extension& extension = *message.add_extensions();
    extension.set_name(name);
    for (const auto& [id, is_tensor, byte_size] : types) {
      v1::Extension::OperandType& type = *extension.add_operand_types();
      type.set_id(id);
      type.set_is_tensor(is_tensor);
      type.set_byte_size(byte_size);
    }
  }
  message.set_model_cache_files(info.model_cache_files);
  message.set_data_cache_files(info.data_cache_files);
  message.set_saves_work(info.saves_work);
}

DeviceInfo Decode(const v1::DeviceInfo& message) {
  const v1::Capabilities& from = message.capabilities();
  DeviceInfo info = {
      message.name(),
      message.version(),
      static_cast<DeviceType>(message.type()),
      {DecodePerformance(from.relaxed_scalar()), DecodePerformance(from.relaxed_tensor()),
       DecodePerformance(from.if_operation()), DecodePerformance(from.while_operation())}};
  if (from.has_speed()) {
    info.capabilities.speed = Speed{from.speed().work_per_second(), from.speed().launch_seconds(),
                                    from.speed().bytes_per_second()};
  }
  for (const v1::Capabilities::OperandPerformance& entry : from.operands()) {
    info.capabilities.operands.push_back(
        {static_cast<OperandType>(entry.type()), DecodePerformance(entry.performance())});
  }
  for (const v1::Extension& extension : message.extensions()) {
    auto& types = info.extensions.emplace_back(Extension{extension.name()}).operand_types;
    for (const auto& type : extension.operand_types()) {
      types.push_back({static_cast<uint16_t>(type.id()), type.is_tensor(), type.byte_size()});
    }
  }
  info.model_cache_files = message.model_cache_files();
  info.data_cache_files = message.data_cache_files();
  info.saves_work = message.saves_work();
  return info;
}

void Encode(const PrepareOptions& options, v1::PrepareModelRequest& message) {
  message.set_preference(static_cast<v1::PrepareModelRequest::Preference>(options.preference));
  message.set_priority(static_cast<v1::PrepareModelRequest::Priority>(options.priority));
  EncodeHints(options.hints, message);
}

PrepareOptions DecodeOptions(const v1::PrepareModelRequest& message) {
  PrepareOptions options = {.deadline = DecodeDeadline(message),
                            .hints = DecodeHints(message.hints())};
  if (message.has_preference()) options.preference = static_cast<Preference>(message.preference());
  if (message.has_priority()) options.priority = static_cast<Priority>(message.priority());
  return options;
}

void Encode(const ExecuteOptions& options, v1::ExecuteRequest& message) {
  message.set_measure_timing(options.measure_timing);
  message.set_profile(options.profile);
  message.set_spill_outputs(options.spill_outputs);
  message.set_loop_timeout_ns(options.loop_timeout.count());
  EncodeHints(options.hints, message);
}

ExecuteOptions DecodeOptions(const v1::ExecuteRequest& message) {
  ExecuteOptions options = {.measure_timing = message.measure_timing(),
                            .deadline = DecodeDeadline(message),
                            .hints = DecodeHints(message.hints()),
                            .profile = message.profile(),
                            .spill_outputs = message.spill_outputs()};
  if (message.has_loop_timeout_ns() && message.loop_timeout_ns() != kUnset) {
    options.loop_timeout = std::chrono::nanoseconds(message.loop_timeout_ns());
  }
  return options;
}

absl::Status Encode(const Request& request, const HandleSource& handles, v1::Request& message) {
  NNHAL_RETURN_IF_ERROR(EncodeArguments(request.inputs, *message.mutable_inputs()));
  NNHAL_RETURN_IF_ERROR(EncodeArguments(request.outputs, *message.mutable_outputs()));
  for (int32_t i = 0; i < std::ssize(request.pools); ++i) {
    const bool holds_input = std::ranges::any_of(
        request.inputs, [&](const auto& input) { return input.location.pool_index == i; });
    NNHAL_RETURN_IF_ERROR(Encode(request.pools[i], holds_input, handles, *message.add_pools()),
                          "pool ", i);
  }
  return absl::OkStatus();
}

absl::StatusOr<Request> Decode(const v1::Request& message, const HandleLookup& handles) {
  NNHAL_RETURN_IF_ERROR(
      CheckLimits({.operands = int64_t{message.inputs_size()} + message.outputs_size()}));
  Request request = {DecodeArguments(message.inputs()), DecodeArguments(message.outputs())};
  NNHAL_ASSIGN_OR_RETURN(request.pools, Decode(message.pools(), handles));
  return request;
}

void Encode(const ExecutionResult& result, const ValidatedRequest& request,
            const ModelInterface& interface, v1::ExecuteResponse& message) {
  const bool has_values = result.has_values();
  for (size_t i = 0; i < result.output_shapes.size(); ++i) {
    const auto& [shape, is_sufficient] = result.output_shapes[i];
    v1::ExecuteResponse::Output& output = *message.add_outputs();
    output.mutable_dimensions()->Add(shape.begin(), shape.end());
    output.set_too_small(!is_sufficient);
    const RequestArgument& argument = request->outputs[i];
    if (!has_values || argument.has_no_value) continue;
    if (!is_sufficient) {
      output.set_spill_offset(result.spills[i].offset);
      continue;
    }
    output.set_size(interface.outputs[i].element_size() * ElementCount(shape));
    const Memory* pool = request->pools[argument.location.pool_index].memory.get();
    if (pool != nullptr && pool->fd() < 0) {
      output.set_data(pool->data() + argument.location.offset, output.size());
    }
  }
  message.set_copied_state_bytes(result.copied_state_bytes);
  if (result.timing) Encode(*result.timing, *message.mutable_timing());
  for (const CommandTime& time : result.profile) Encode(time, *message.add_profile());
}

absl::StatusOr<ExecutionResult> Decode(const v1::ExecuteResponse& message, const Request& request) {
  if (message.outputs_size() != std::ssize(request.outputs)) {
    return GeneralFailure("the daemon returned ", Counted(message.outputs_size(), "output"),
                          " for a request with ", request.outputs.size());
  }
  ExecutionResult result = {.copied_state_bytes = message.copied_state_bytes()};
  for (int i = 0; i < message.outputs_size(); ++i) {
    const v1::ExecuteResponse::Output& output = message.outputs(i);
    result.output_shapes.push_back(
        {{output.dimensions().begin(), output.dimensions().end()}, !output.too_small()});
    if (output.data().empty()) continue;
    const auto bytes = ArgumentBytes(request, Direction::kOutput, i, std::ssize(output.data()));
    if (!bytes) {
      return GeneralFailure("output ", i, ": the daemon returned ", output.data().size(),
                            " bytes that do not fit");
    }
    std::memcpy(bytes->data(), output.data().data(), bytes->size());
  }
  if (message.has_timing()) result.timing = Decode(message.timing());
  for (const auto& time : message.profile()) result.profile.push_back(Decode(time));
  return result;
}

std::optional<std::span<std::byte>> ArgumentBytes(const Request& request, Direction direction,
                                                  size_t index, int64_t size) {
  const DataLocation& location = request.arguments(direction)[index].location;
  if (location.pool_index < 0 || location.pool_index >= std::ssize(request.pools)) return {};
  const Memory* pool = request.pools[location.pool_index].memory.get();
  if (pool == nullptr || !(direction == Direction::kInput ? pool->readable() : pool->writable()) ||
      size < 0 || size > location.length || location.offset < 0 ||
      location.offset > pool->size() - size) {
    return {};
  }
  return std::span(pool->data() + location.offset, size);
}

void Encode(const Timing& timing, v1::Timing& message) {
  message.set_on_device_ns(timing.on_device.count());
  message.set_in_driver_ns(timing.in_driver.count());
}

Timing Decode(const v1::Timing& message) {
  return {std::chrono::nanoseconds(message.on_device_ns()),
          std::chrono::nanoseconds(message.in_driver_ns())};
}

void Encode(const std::vector<BufferRole>& roles, WireRoles& field) {
  for (const auto& [model_index, io_index, probability] : roles) {
    v1::AllocateBufferRequest::Role& role = *field.Add();
    role.set_model_index(model_index);
    role.set_io_index(io_index);
    role.set_probability(probability);
  }
}

std::vector<BufferRole> Decode(const WireRoles& field) {
  std::vector<BufferRole> roles;
  for (const auto& role : field) {
    roles.push_back({role.model_index(), role.io_index(), role.probability()});
  }
  return roles;
}

}  // namespace nnhal::proto
