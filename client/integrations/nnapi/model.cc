#include <sys/mman.h>

#include <utility>

#include "client/extensions.h"
#include "client/integrations/nnapi/boundary.h"
#include "client/integrations/nnapi/execution_order.h"
#include "client/integrations/nnapi/objects.h"

absl::Status ANeuralNetworksModel::CheckUsable() const {
  if (validated) return absl::OkStatus();
  return nnhal::nnapi::BadState(finished ? "the model is invalid" : "the model is not finished");
}

namespace nnhal::nnapi {
namespace {

absl::Status CheckUnfinished(const ANeuralNetworksModel& model) {
  return model.finished ? BadState("the model is finished") : absl::OkStatus();
}

absl::StatusOr<Operand*> OperandToChange(ANeuralNetworksModel& model, int32_t index) {
  NNHAL_RETURN_IF_ERROR(CheckUnfinished(model));
  std::vector<Operand>& operands = model.draft->graph.operands;
  NNHAL_RETURN_IF_ERROR(CheckIndex("operand", index, operands.size()));
  return &operands[index];
}

absl::StatusOr<std::vector<int32_t>> ToIndexes(const Subgraph& graph, const uint32_t* indexes,
                                               uint32_t count) {
  for (const uint32_t index : std::span(indexes, count)) {
    NNHAL_RETURN_IF_ERROR(CheckIndex("operand", index, graph.operands.size()));
  }
  return std::vector<int32_t>(indexes, indexes + count);
}

absl::Status SetContent(ANeuralNetworksModel& model, int32_t index, OperandLifetime lifetime,
                        OperandContent content) {
  NNHAL_ASSIGN_OR_RETURN(Operand* const operand, OperandToChange(model, index));
  if (operand->lifetime == OperandLifetime::kSubgraphInput ||
      operand->lifetime == OperandLifetime::kSubgraphOutput) {
    return InvalidArgument("operand ", index, " is an input or output, and takes no value");
  }
  if ((operand->type == OperandType::kSubgraph) != (lifetime == OperandLifetime::kSubgraph)) {
    return InvalidArgument("operand ", index, " is a ", operand->type, ", and takes no such value");
  }
  if (IsConstant(lifetime) &&
      (!IsFullyKnown(*operand) || std::ssize(content.bytes) != operand->byte_size())) {
    return InvalidArgument("operand ", index, " is ", *operand, ", which is not known to hold ",
                           content.bytes.size(), " bytes");
  }
  operand->lifetime = lifetime;
  model.draft->contents[index] = std::move(content);
  return absl::OkStatus();
}

absl::Status SetValue(ANeuralNetworksModel& model, int32_t index,
                      std::span<const std::byte> bytes) {
  if (bytes.data() == nullptr) return SetContent(model, index, OperandLifetime::kNoValue, {});
  if (bytes.size() > kLargestCopiedConstant) {
    return SetContent(model, index, OperandLifetime::kConstantPool, {bytes});
  }
  const auto copy = std::make_shared<const std::vector<std::byte>>(bytes.begin(), bytes.end());
  return SetContent(model, index, OperandLifetime::kConstantCopy, {*copy, copy});
}

absl::Status Identify(Subgraph& graph, std::vector<int32_t> inputs, std::vector<int32_t> outputs) {
  // Worked out on the side, so that a refused call changes nothing.
  std::vector<OperandLifetime> lifetimes;
  lifetimes.reserve(graph.operands.size());
  for (const Operand& operand : graph.operands) lifetimes.push_back(operand.lifetime);
  const auto mark = [&](const std::vector<int32_t>& indexes, OperandLifetime lifetime) {
    for (const int32_t index : indexes) {
      const OperandLifetime before = std::exchange(lifetimes[index], lifetime);
      if (before != OperandLifetime::kTemporaryVariable) {
        return InvalidArgument("operand ", index, " already has lifetime ", before);
      }
    }
    return absl::OkStatus();
  };
  for (const int32_t index : graph.inputs) lifetimes[index] = OperandLifetime::kTemporaryVariable;
  for (const int32_t index : graph.outputs) lifetimes[index] = OperandLifetime::kTemporaryVariable;
  NNHAL_RETURN_IF_ERROR(mark(inputs, OperandLifetime::kSubgraphInput));
  NNHAL_RETURN_IF_ERROR(mark(outputs, OperandLifetime::kSubgraphOutput));

  for (size_t i = 0; i < lifetimes.size(); ++i) graph.operands[i].lifetime = lifetimes[i];
  graph.inputs = std::move(inputs);
  graph.outputs = std::move(outputs);
  return absl::OkStatus();
}

}  // namespace

extern "C" {

int ANeuralNetworksModel_create(ANeuralNetworksModel** model) {
  return Guard({Cleared(model)}, [&] {
    *model = new ANeuralNetworksModel;
    return absl::OkStatus();
  });
}

void ANeuralNetworksModel_free(ANeuralNetworksModel* model) { delete model; }

int ANeuralNetworksModel_addOperand(ANeuralNetworksModel* model,
                                    const ANeuralNetworksOperandType* type) {
  return Guard({model, type}, [&]() -> absl::Status {
    NNHAL_RETURN_IF_ERROR(CheckUnfinished(*model));
    NNHAL_ASSIGN_OR_RETURN(OperandInfo info, ToOperandInfo(*type));
    if (IsExtension(info.type)) {
      NNHAL_ASSIGN_OR_RETURN(info.extension, FindExtensionType(info.type));
    }
    // Channel scales come in a later call, so such an operand is checked with stand-ins for now.
    OperandInfo checked = info;
    if (info.type == OperandType::kTensorQuant8SymmPerChannel) {
      checked.dimensions.push_back(1);
      checked.extra_params = ChannelQuantization{{1}, info.rank()};
    }
    NNHAL_RETURN_IF_ERROR(ValidateOperandInfo(checked));
    model->draft->graph.operands.push_back({std::move(info)});
    model->draft->contents.emplace_back();
    return absl::OkStatus();
  });
}

int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(
    ANeuralNetworksModel* model, int32_t index,
    const ANeuralNetworksSymmPerChannelQuantParams* channels) {
  return Guard({model, channels}, [&]() -> absl::Status {
    NNHAL_ASSIGN_OR_RETURN(Operand* const operand, OperandToChange(*model, index));
    if (channels->scales == nullptr) return InvalidArgument("there are no scales");
    Operand changed = *operand;
    changed.extra_params =
        ChannelQuantization{{channels->scales, channels->scales + channels->scaleCount},
                            static_cast<int32_t>(channels->channelDim)};
    NNHAL_RETURN_IF_ERROR(ValidateOperandInfo(changed), "operand ", index);
    *operand = std::move(changed);
    return absl::OkStatus();
  });
}

int ANeuralNetworksModel_setOperandExtensionData(ANeuralNetworksModel* model, int32_t index,
                                                 const void* data, size_t length) {
  return Guard({model, UnlessEmpty(data, length)}, [&]() -> absl::Status {
    NNHAL_ASSIGN_OR_RETURN(Operand* const operand, OperandToChange(*model, index));
    if (!IsExtension(operand->type)) {
      return InvalidArgument("operand ", index, " is not of an extension's type");
    }
    const auto* bytes = static_cast<const std::byte*>(data);
    operand->extra_params = length == 0 ? ExtraParams() : ExtensionData(bytes, bytes + length);
    return absl::OkStatus();
  });
}

int ANeuralNetworksModel_setOperandValue(ANeuralNetworksModel* model, int32_t index,
                                         const void* buffer, size_t length) {
  return Guard({model, UnlessEmpty(buffer, length)}, [&] {
    return SetValue(*model, index, {static_cast<const std::byte*>(buffer), length});
  });
}

int ANeuralNetworksModel_setOperandValueFromMemory(ANeuralNetworksModel* model, int32_t index,
                                                   const ANeuralNetworksMemory* memory,
                                                   size_t offset, size_t length) {
  return Guard({model, memory}, [&]() -> absl::Status {
    NNHAL_ASSIGN_OR_RETURN(const Operand* operand, OperandToChange(*model, index));
    NNHAL_ASSIGN_OR_RETURN(const auto region,
                           memory->Slice(offset, length, operand->type, PROT_READ));
    return SetContent(*model, index, OperandLifetime::kConstantPool,
                      {region.bytes, region.owner, region.shared});
  });
}

int ANeuralNetworksModel_setOperandValueFromModel(ANeuralNetworksModel* model, int32_t index,
                                                  const ANeuralNetworksModel* value) {
  return Guard({model, value}, [&]() -> absl::Status {
    NNHAL_RETURN_IF_ERROR(value->CheckUsable(), "the value");
    return SetContent(*model, index, OperandLifetime::kSubgraph, {.subgraph = value->draft});
  });
}

int ANeuralNetworksModel_addOperation(ANeuralNetworksModel* model,
                                      ANeuralNetworksOperationType type, uint32_t input_count,
                                      const uint32_t* inputs, uint32_t output_count,
                                      const uint32_t* outputs) {
  return Guard({model, inputs, outputs}, [&]() -> absl::Status {
    NNHAL_RETURN_IF_ERROR(CheckUnfinished(*model));
    Subgraph& graph = model->draft->graph;
    Operation operation = {static_cast<OperationType>(type)};
    NNHAL_ASSIGN_OR_RETURN(operation.inputs, ToIndexes(graph, inputs, input_count));
    NNHAL_ASSIGN_OR_RETURN(operation.outputs, ToIndexes(graph, outputs, output_count));
    NNHAL_RETURN_IF_ERROR(IsExtension(operation.type) ? ExtensionNameOf(type).status()
                                                      : MatchOperation(graph, operation).status(),
                          OperationLabel(graph.operations.size(), operation.type));
    graph.operations.push_back(std::move(operation));
    return absl::OkStatus();
  });
}

int ANeuralNetworksModel_identifyInputsAndOutputs(ANeuralNetworksModel* model, uint32_t input_count,
                                                  const uint32_t* inputs, uint32_t output_count,
                                                  const uint32_t* outputs) {
  return Guard({model, inputs, outputs}, [&]() -> absl::Status {
    NNHAL_RETURN_IF_ERROR(CheckUnfinished(*model));
    Subgraph& graph = model->draft->graph;
    NNHAL_ASSIGN_OR_RETURN(auto input_list, ToIndexes(graph, inputs, input_count));
    NNHAL_ASSIGN_OR_RETURN(auto output_list, ToIndexes(graph, outputs, output_count));
    return Identify(graph, std::move(input_list), std::move(output_list));
  });
}

int ANeuralNetworksModel_relaxComputationFloat32toFloat16(ANeuralNetworksModel* model, bool allow) {
  return Guard({model}, [&]() -> absl::Status {
    NNHAL_RETURN_IF_ERROR(CheckUnfinished(*model));
    model->relaxed = allow;
    return absl::OkStatus();
  });
}

int ANeuralNetworksModel_finish(ANeuralNetworksModel* model) {
  return Guard({model}, [&]() -> absl::Status {
    NNHAL_RETURN_IF_ERROR(CheckUnfinished(*model));
    model->finished = true;
    NNHAL_ASSIGN_OR_RETURN(model->added_as, SortIntoExecutionOrder(model->draft->graph));
    NNHAL_ASSIGN_OR_RETURN(model->validated, AssembleModel(*model->draft, model->relaxed));
    return absl::OkStatus();
  });
}

int ANeuralNetworksModel_getSupportedOperationsForDevices(
    const ANeuralNetworksModel* model, const ANeuralNetworksDevice* const* devices,
    uint32_t device_count, bool* supported) {
  return Guard({model, RequireAll(devices, device_count), supported}, [&]() -> absl::Status {
    NNHAL_ASSIGN_OR_RETURN(const auto entries, ToEntries(devices, device_count));
    NNHAL_RETURN_IF_ERROR(model->CheckUsable());
    std::fill_n(supported, model->added_as.size(), false);
    for (const DeviceEntry& entry : entries) {
      NNHAL_ASSIGN_OR_RETURN(const auto verdicts,
                             entry.device->GetSupportedOperations(*model->validated));
      for (size_t i = 0; i < verdicts.size(); ++i) {
        if (verdicts[i].supported) supported[model->added_as[i]] = true;
      }
    }
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace nnhal::nnapi
