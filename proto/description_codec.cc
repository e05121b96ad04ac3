#include "proto/description_codec.h"

namespace nnhal::proto {
namespace {

void EncodeCommand(const CommandDescription& command, v1::Command& message) {
  message.set_name(command.name);
  message.set_subgraph(command.subgraph);
  message.mutable_operations()->Add(command.operations.begin(), command.operations.end());
  message.set_work(command.work);
}

CommandDescription DecodeCommand(const v1::Command& message) {
  return {message.name(),
          message.subgraph(),
          {message.operations().begin(), message.operations().end()},
          message.work()};
}

}  // namespace

void Encode(const OperationSupport& support, v1::GetSupportedOperationsResponse::Verdict& message) {
  message.set_supported(support.supported);
  message.set_reason(support.reason);
  message.set_work(support.work);
  if (support.trip_count) message.set_trip_count(*support.trip_count);
  message.set_is_constant(support.is_constant);
  if (support.group) message.set_group(*support.group);
  for (const Dimensions& shape : support.output_shapes) {
    message.add_output_shapes()->mutable_dimensions()->Add(shape.begin(), shape.end());
  }
}

OperationSupport Decode(const v1::GetSupportedOperationsResponse::Verdict& message) {
  OperationSupport support = {.supported = message.supported(),
                              .reason = message.reason(),
                              .work = message.work(),
                              .is_constant = message.is_constant()};
  if (message.has_trip_count()) support.trip_count = message.trip_count();
  if (message.has_group()) support.group = message.group();
  for (const auto& shape : message.output_shapes()) {
    support.output_shapes.emplace_back(shape.dimensions().begin(), shape.dimensions().end());
  }
  return support;
}

void Encode(const ModelDescription& description, v1::DescribeModelResponse& message) {
  for (const CommandDescription& command : description.commands) {
    EncodeCommand(command, *message.add_commands());
  }
  message.set_arena_bytes(description.arena_bytes);
  message.set_is_complete(description.is_complete);
  message.set_graph(description.graph);
  for (const LoopDescription& from : description.loops) {
    v1::DescribeModelResponse::Loop& to = *message.add_loops();
    to.set_subgraph(from.subgraph);
    to.set_operation(from.operation);
    to.set_treatment(from.treatment);
    if (from.trip_count) to.set_trip_count(*from.trip_count);
    to.set_trips(from.trips);
    for (const std::string& form : from.forms) to.add_forms(form);
    for (const std::string& note : from.notes) to.add_notes(note);
  }
}

ModelDescription Decode(const v1::DescribeModelResponse& message) {
  ModelDescription description = {.arena_bytes = message.arena_bytes(),
                                  .is_complete = message.is_complete(),
                                  .graph = message.graph()};
  for (const v1::Command& command : message.commands()) {
    description.commands.push_back(DecodeCommand(command));
  }
  for (const auto& loop : message.loops()) {
    description.loops.push_back(
        {loop.subgraph(),
         loop.operation(),
         loop.treatment(),
         loop.has_trip_count() ? std::optional(loop.trip_count()) : std::nullopt,
         loop.trips(),
         {loop.forms().begin(), loop.forms().end()},
         {loop.notes().begin(), loop.notes().end()}});
  }
  return description;
}

void Encode(const CommandTime& time, v1::ExecuteResponse::CommandTime& message) {
  EncodeCommand(time.command, *message.mutable_command());
  message.set_start_ns(time.start.count());
  message.set_duration_ns(time.duration.count());
  message.set_passes(time.passes);
}

CommandTime Decode(const v1::ExecuteResponse::CommandTime& message) {
  return {DecodeCommand(message.command()), std::chrono::nanoseconds(message.start_ns()),
          std::chrono::nanoseconds(message.duration_ns()), message.passes()};
}

}  // namespace nnhal::proto
