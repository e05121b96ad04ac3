#include "proto/model_codec.h"

#include <optional>
#include <span>
#include <string>

#include "hal/base/byte_size.h"
#include "hal/base/checkpoint.h"
#include "hal/base/status.h"
#include "hal/limits.h"
#include "hal/model/source_node.h"
#include "hal/validation/counts.h"
#include "proto/general_tensors.h"

namespace nnhal::proto {
namespace {

absl::Status EncodeOperand(const Operand& operand, v1::Operand& message) {
  message.set_type(static_cast<v1::OperandType>(operand.type));
  message.set_scale(operand.scale);
  message.set_zero_point(operand.zero_point);
  message.set_lifetime(static_cast<v1::Operand::Lifetime>(operand.lifetime));
  if (operand.location != DataLocation{}) Encode(operand.location, *message.mutable_location());
  if (const ChannelQuantization* channels = operand.channels()) {
    v1::ChannelQuantization& quantization = *message.mutable_channel_quantization();
    quantization.mutable_scales()->Add(channels->scales.begin(), channels->scales.end());
    quantization.set_axis(channels->axis);
    quantization.mutable_zero_points()->Add(channels->zero_points.begin(),
                                            channels->zero_points.end());
    quantization.set_block_size(channels->block_size);
  } else if (const auto* data = std::get_if<ExtensionData>(&operand.extra_params)) {
    message.set_extension_data(ToString(*data));
  }
  message.set_is_exact(operand.is_exact);
  for (const std::string& name : operand.size_names) message.add_size_names(name);
  return Encode(operand.dimensions, *message.mutable_dimensions());
}

Operand DecodeOperand(const v1::Operand& message) {
  Operand operand = {{.type = static_cast<OperandType>(message.type()),
                      .dimensions = {message.dimensions().begin(), message.dimensions().end()},
                      .scale = message.scale(),
                      .zero_point = message.zero_point(),
                      .is_exact = message.is_exact(),
                      .size_names = {message.size_names().begin(), message.size_names().end()}},
                     static_cast<OperandLifetime>(message.lifetime()),
                     Decode(message.location())};
  if (message.has_channel_quantization()) {
    const v1::ChannelQuantization& channels = message.channel_quantization();
    operand.extra_params =
        ChannelQuantization{{channels.scales().begin(), channels.scales().end()},
                            channels.axis(),
                            {channels.zero_points().begin(), channels.zero_points().end()},
                            channels.block_size()};
  } else if (message.has_extension_data()) {
    operand.extra_params = ToBytes(message.extension_data());
  }
  return operand;
}

// Operations and subgraphs both have these two lists.
template <typename Source, typename Message>
void EncodeInputsAndOutputs(const Source& source, Message& message) {
  message.mutable_inputs()->Add(source.inputs.begin(), source.inputs.end());
  message.mutable_outputs()->Add(source.outputs.begin(), source.outputs.end());
}

template <typename Message, typename Target>
void DecodeInputsAndOutputs(const Message& message, Target& target) {
  target.inputs.assign(message.inputs().begin(), message.inputs().end());
  target.outputs.assign(message.outputs().begin(), message.outputs().end());
}

void EncodeSource(const SourceNode& node, v1::SourceNode& message) {
  message.set_label(node.label);
  message.set_suspects(node.suspects);
  message.set_graph(node.graph);
  message.set_number(node.number);
}

std::shared_ptr<const SourceNode> DecodeSource(const v1::SourceNode& message) {
  return std::make_shared<const SourceNode>(
      SourceNode{message.label(), message.suspects(), message.graph(), message.number()});
}

absl::Status EncodeSubgraph(const Subgraph& subgraph, v1::Subgraph& message) {
  for (size_t i = 0; i < subgraph.operands.size(); ++i) {
    NNHAL_RETURN_IF_ERROR(EncodeOperand(subgraph.operands[i], *message.add_operands()), "operand ",
                          i);
  }
  for (const Operation& operation : subgraph.operations) {
    v1::Operation& encoded = *message.add_operations();
    encoded.set_type(static_cast<v1::OperationType>(operation.type));
    EncodeInputsAndOutputs(operation, encoded);
    if (operation.source != nullptr) EncodeSource(*operation.source, *encoded.mutable_source());
  }
  EncodeInputsAndOutputs(subgraph, message);
  return absl::OkStatus();
}

Subgraph DecodeSubgraph(const v1::Subgraph& message) {
  Subgraph subgraph;
  subgraph.operands.reserve(message.operands_size());
  for (const v1::Operand& operand : message.operands()) {
    Checkpoint(100);
    subgraph.operands.push_back(DecodeOperand(operand));
  }
  subgraph.operations.reserve(message.operations_size());
  for (const v1::Operation& operation : message.operations()) {
    Checkpoint(100 + operation.inputs_size() + operation.outputs_size());
    subgraph.operations.push_back({static_cast<OperationType>(operation.type())});
    DecodeInputsAndOutputs(operation, subgraph.operations.back());
    if (operation.has_source())
      subgraph.operations.back().source = DecodeSource(operation.source());
  }
  DecodeInputsAndOutputs(message, subgraph);
  return subgraph;
}

// An empty operand takes two bytes on the wire and over a hundred in a Model, so the validator's
// limits on counts are applied before that is allocated.
absl::Status CheckCounts(const v1::Model& message) {
  ModelCounts counts = {.referenced_subgraphs = message.referenced_size(),
                        .operands = message.main().operands_size(),
                        .operations = message.main().operations_size(),
                        .extensions = message.extensions_size()};
  for (const v1::Subgraph& subgraph : message.referenced()) {
    counts.operands += subgraph.operands_size();
    counts.operations += subgraph.operations_size();
  }
  return CheckLimits(counts);
}

absl::StatusOr<RequestPool> DecodeBytes(const v1::Pool& message, const HandleLookup& handles,
                                        int64_t& zeros_left) {
  if (message.zeros() > zeros_left) {
    return OverLimit("pools that cross as bytes may hold ", SizeText(kMaxMessageBytes), " in all");
  }
  if (message.zeros() > 0) zeros_left -= message.zeros();
  const int64_t size = message.has_data() ? std::ssize(message.data()) : message.zeros();
  NNHAL_ASSIGN_OR_RETURN(Charge count, handles.pools.Take());
  NNHAL_ASSIGN_OR_RETURN(Charge bytes, handles.memory.Take(size));
  NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Memory> memory, Memory::CreatePrivate(size));
  message.data().copy(reinterpret_cast<char*>(memory->data()), size);
  return Bundle(std::move(memory), std::move(count), std::move(bytes));
}

absl::StatusOr<RequestPool> DecodePool(const v1::Pool& message, const HandleLookup& handles,
                                       int64_t& zeros_left) {
  if (message.has_data() || message.has_zeros()) return DecodeBytes(message, handles, zeros_left);
  if (message.has_handle() && handles.pool) return handles.pool(message.handle());
  if (message.has_buffer() && handles.buffer) return handles.buffer(message.buffer());
  if (message.memory_case() == v1::Pool::MEMORY_NOT_SET) return InvalidArgument("has no memory");
  return InvalidArgument("a pool in a file must hold its data, not a handle");
}

}  // namespace

std::string ToString(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::vector<std::byte> ToBytes(const std::string& text) {
  const std::span<const std::byte> bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

absl::Status Encode(const Model& model, const HandleSource& handles, v1::Model& message) {
  message.set_format_version(FindGeneralOperand(model) ? kModelFormatVersion
                                                       : kFirstModelFormatVersion);
  NNHAL_RETURN_IF_ERROR(EncodeSubgraph(model.main, *message.mutable_main()));
  for (const Subgraph& subgraph : model.referenced) {
    NNHAL_RETURN_IF_ERROR(EncodeSubgraph(subgraph, *message.add_referenced()));
  }
  message.set_operand_values(ToString(model.operand_values));
  for (const auto& pool : model.pools) {
    NNHAL_RETURN_IF_ERROR(Encode(pool, /*needed=*/true, handles, *message.add_pools()));
  }
  message.set_relax_float32_to_float16(model.relax_float32_to_float16);
  Encode(model.extensions, *message.mutable_extensions());
  return absl::OkStatus();
}

absl::StatusOr<Model> Decode(const v1::Model& message, const HandleLookup& handles) {
  if (message.format_version() > kModelFormatVersion) {
    return InvalidArgument("the model has format version ", message.format_version(),
                           ", and this release reads up to ", kModelFormatVersion);
  }
  NNHAL_RETURN_IF_ERROR(CheckCounts(message));
  Model model = {.main = DecodeSubgraph(message.main()),
                 .operand_values = ToBytes(message.operand_values()),
                 .relax_float32_to_float16 = message.relax_float32_to_float16()};
  for (const v1::Subgraph& subgraph : message.referenced()) {
    model.referenced.push_back(DecodeSubgraph(subgraph));
  }
  model.extensions = Decode(message.extensions());
  if (message.format_version() < kModelFormatVersion) {
    if (const std::optional<std::string> found = FindGeneralOperand(model)) {
      return InvalidArgument("a model with ", *found, " must have format_version ",
                             kModelFormatVersion, ", got ", message.format_version());
    }
  }
  NNHAL_ASSIGN_OR_RETURN(const std::vector<RequestPool> pools, Decode(message.pools(), handles));
  for (const RequestPool& pool : pools) model.pools.push_back(pool.memory);
  return model;
}

void DropSourceNodes(v1::Model& message) {
  const auto drop = [](v1::Subgraph& subgraph) {
    for (v1::Operation& operation : *subgraph.mutable_operations()) operation.clear_source();
  };
  drop(*message.mutable_main());
  for (v1::Subgraph& subgraph : *message.mutable_referenced()) drop(subgraph);
}

void Encode(const DataLocation& location, v1::DataLocation& message) {
  message.set_pool_index(location.pool_index);
  message.set_offset(location.offset);
  message.set_length(location.length);
  message.set_padding(location.padding);
}

DataLocation Decode(const v1::DataLocation& message) {
  return {message.pool_index(), message.offset(), message.length(), message.padding()};
}

absl::Status Encode(const Dimensions& shape, google::protobuf::RepeatedField<int32_t>& field) {
  for (const int64_t dimension : shape) {
    if (dimension < INT32_MIN || dimension > INT32_MAX) {
      return InvalidArgument("shape ", ShapeText(shape), " has a dimension beyond 32 bits");
    }
    field.Add(static_cast<int32_t>(dimension));
  }
  return absl::OkStatus();
}

void Encode(const std::vector<ExtensionNameAndPrefix>& table, WireExtensions& field) {
  for (const auto& [name, prefix] : table) {
    v1::ExtensionNameAndPrefix& extension = *field.Add();
    extension.set_name(name);
    extension.set_prefix(prefix);
  }
}

std::vector<ExtensionNameAndPrefix> Decode(const WireExtensions& field) {
  std::vector<ExtensionNameAndPrefix> table;
  for (const auto& extension : field) table.push_back({extension.name(), extension.prefix()});
  return table;
}

absl::Status Encode(const RequestPool& pool, bool needed, const HandleSource& handles,
                    v1::Pool& message) {
  if (pool.buffer != nullptr) {
    NNHAL_ASSIGN_OR_RETURN(const uint64_t handle, handles.buffer(*pool.buffer));
    message.set_buffer(handle);
  }
  if (pool.memory == nullptr) return absl::OkStatus();
  const Memory& memory = *pool.memory;
  NNHAL_ASSIGN_OR_RETURN(const uint64_t handle,
                         handles.pool ? handles.pool(memory) : absl::StatusOr<uint64_t>(0));
  if (handle != 0) {
    message.set_handle(handle);
  } else if (memory.size() > kMaxMessageBytes) {
    return OverLimit("a pool of ", SizeText(memory.size()), " is above the message limit of ",
                     SizeText(kMaxMessageBytes));
  } else if (needed && memory.readable()) {
    message.set_data(memory.data(), memory.size());
  } else {
    message.set_zeros(memory.size());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<RequestPool>> Decode(
    const google::protobuf::RepeatedPtrField<v1::Pool>& messages, const HandleLookup& handles) {
  NNHAL_RETURN_IF_ERROR(CheckLimits({.pools = messages.size()}));
  std::vector<RequestPool> pools(messages.size());
  int64_t zeros_left = kMaxMessageBytes;
  for (int i = 0; i < messages.size(); ++i) {
    NNHAL_ASSIGN_OR_RETURN(pools[i], DecodePool(messages[i], handles, zeros_left), "pool ", i);
  }
  return pools;
}

}  // namespace nnhal::proto
