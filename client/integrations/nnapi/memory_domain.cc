// Memory that is made from a description of its roles, and copies between memories.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "client/integrations/nnapi/boundary.h"
#include "client/integrations/nnapi/objects.h"
#include "client/transport/log.h"
#include "hal/base/cpu_access.h"

struct ANeuralNetworksMemoryDesc {
  std::vector<nnhal::BufferUse> uses;
  nnhal::Dimensions dimensions;
  bool finished = false;
};

namespace nnhal::nnapi {
namespace {

absl::Status CheckUnfinished(const ANeuralNetworksMemoryDesc& description) {
  return description.finished ? BadState("the description is finished") : absl::OkStatus();
}

absl::Status AddRole(ANeuralNetworksMemoryDesc& description,
                     const ANeuralNetworksCompilation& compilation, Direction direction,
                     uint32_t index, float frequency) {
  NNHAL_RETURN_IF_ERROR(CheckUnfinished(description));
  // Here the compilation is a value, and BAD_STATE would speak of the description.
  if (const absl::Status usable = compilation.CheckUsable(); !usable.ok()) {
    return InvalidArgument(usable.message());
  }
  description.uses.push_back(
      {*compilation.compiled, direction, static_cast<int32_t>(index), frequency});
  absl::Status status = DescribeBuffer(description.uses, description.dimensions).status();
  if (!status.ok()) description.uses.pop_back();
  return status;
}

// Shared memory stands in where no one device can serve every role.
absl::StatusOr<ANeuralNetworksMemory::Region> Allocate(
    const ANeuralNetworksMemoryDesc& description) {
  NNHAL_ASSIGN_OR_RETURN(const auto wanted,
                         DescribeBuffer(description.uses, description.dimensions));
  const OperandInfo& operand = wanted.operand();
  const auto described = std::make_shared<DescribedMemory>();
  described->operand = operand;
  described->roles = wanted.roles();
  auto buffer = AllocateBuffer(description.uses, description.dimensions);
  if (buffer.ok()) return ANeuralNetworksMemory::Region{.buffer = *buffer, .described = described};
  if (absl::IsResourceExhausted(buffer.status()) || absl::IsUnavailable(buffer.status())) {
    return buffer.status();
  }
  if (!IsFullyKnown(operand)) {
    return GeneralFailure("no device can hold it, and its size is unknown: ",
                          buffer.status().message());
  }
  LogIfAsked("shared memory stands in for a driver buffer: ", buffer.status().message());
  NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<Memory> memory,
                         Memory::CreateShared(operand.byte_size()));
  return ANeuralNetworksMemory::Region{std::span(memory->data(), memory->size()), memory, memory,
                                       nullptr, described};
}

// What a memory holds, in a form that can be handed to a driver buffer.
struct Contents {
  std::shared_ptr<const Memory> memory;
  Dimensions shape;  // Empty if the source does not say.
};

absl::StatusOr<Contents> Read(const ANeuralNetworksMemory& source) {
  const auto& [bytes, owner, shared, buffer, described] = source.whole;
  if (buffer != nullptr) {
    const absl::StatusOr<Dimensions> shape = buffer->GetShape();
    if (absl::IsInternal(shape.status())) return InvalidArgument(shape.status().message());
    NNHAL_RETURN_IF_ERROR(shape.status());
    NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Memory> copy,
                           Memory::CreateShared(buffer->operand().WithShape(*shape).byte_size()));
    NNHAL_RETURN_IF_ERROR(buffer->CopyTo(*copy));
    return Contents{std::move(copy), *shape};
  }
  if (described != nullptr && !described->initialized)
    return InvalidArgument("it is not initialized");
  if ((source.protection & PROT_READ) == 0) return InvalidArgument("it is not readable");
  Contents contents = {shared, described != nullptr ? described->operand.dimensions : Dimensions()};
  if (shared == nullptr) {
    NNHAL_ASSIGN_OR_RETURN(contents.memory, Memory::CopyOf(bytes));
  }
  return contents;
}

absl::Status Write(const Contents& contents, const ANeuralNetworksMemory& target) {
  const auto& [bytes, owner, shared, buffer, described] = target.whole;
  if (buffer != nullptr) return buffer->CopyFrom(*contents.memory, contents.shape);
  if (described != nullptr) described->initialized = false;
  if ((target.protection & PROT_WRITE) == 0) return InvalidArgument("it is not writable");
  if (contents.memory->size() != std::ssize(bytes) ||
      (described != nullptr && !MergeShapes({contents.shape}, described->operand.shape()))) {
    return InvalidArgument("its ", bytes.size(), " bytes are not of the source's size and shape");
  }
  CpuAccess access;
  NNHAL_RETURN_IF_ERROR(access.Add(*contents.memory));
  if (shared != nullptr) NNHAL_RETURN_IF_ERROR(access.Add(*shared));
  std::memmove(bytes.data(), contents.memory->data(), bytes.size());
  if (described != nullptr) described->initialized = true;
  return absl::OkStatus();
}

}  // namespace

extern "C" {

int ANeuralNetworksMemoryDesc_create(ANeuralNetworksMemoryDesc** description) {
  return Guard({Cleared(description)}, [&] {
    *description = new ANeuralNetworksMemoryDesc;
    return absl::OkStatus();
  });
}

void ANeuralNetworksMemoryDesc_free(ANeuralNetworksMemoryDesc* description) { delete description; }

int ANeuralNetworksMemoryDesc_addInputRole(ANeuralNetworksMemoryDesc* description,
                                           const ANeuralNetworksCompilation* compilation,
                                           uint32_t index, float frequency) {
  return Guard({description, compilation}, [&] {
    return AddRole(*description, *compilation, Direction::kInput, index, frequency);
  });
}

int ANeuralNetworksMemoryDesc_addOutputRole(ANeuralNetworksMemoryDesc* description,
                                            const ANeuralNetworksCompilation* compilation,
                                            uint32_t index, float frequency) {
  return Guard({description, compilation}, [&] {
    return AddRole(*description, *compilation, Direction::kOutput, index, frequency);
  });
}

int ANeuralNetworksMemoryDesc_setDimensions(ANeuralNetworksMemoryDesc* description, uint32_t rank,
                                            const uint32_t* dimensions) {
  return Guard({description, UnlessEmpty(dimensions, rank)}, [&]() -> absl::Status {
    NNHAL_RETURN_IF_ERROR(CheckUnfinished(*description));
    NNHAL_ASSIGN_OR_RETURN(
        const OperandInfo given,
        ToOperandInfo({.dimensionCount = rank, .dimensions = rank > 0 ? dimensions : nullptr}));
    const std::optional<DeclaredShape> merged =
        MergeShapes({description->dimensions}, given.shape());
    if (!merged) return InvalidArgument("the dimensions contradict those set before");
    if (!description->uses.empty()) {
      NNHAL_RETURN_IF_ERROR(DescribeBuffer(description->uses, merged->dimensions).status());
    }
    description->dimensions = merged->dimensions;
    return absl::OkStatus();
  });
}

int ANeuralNetworksMemoryDesc_finish(ANeuralNetworksMemoryDesc* description) {
  return Guard({description}, [&]() -> absl::Status {
    NNHAL_RETURN_IF_ERROR(CheckUnfinished(*description));
    NNHAL_RETURN_IF_ERROR(DescribeBuffer(description->uses, description->dimensions).status());
    description->finished = true;
    return absl::OkStatus();
  });
}

int ANeuralNetworksMemory_createFromDesc(const ANeuralNetworksMemoryDesc* description,
                                         ANeuralNetworksMemory** memory) {
  return Guard({description, Cleared(memory)}, [&]() -> absl::Status {
    if (!description->finished) return BadState("the description is not finished");
    NNHAL_ASSIGN_OR_RETURN(auto whole, Allocate(*description));
    *memory = new ANeuralNetworksMemory{std::move(whole), PROT_READ | PROT_WRITE};
    return absl::OkStatus();
  });
}

int ANeuralNetworksMemory_copy(const ANeuralNetworksMemory* source,
                               const ANeuralNetworksMemory* target) {
  return Guard({source, target}, [&]() -> absl::Status {
    if (source == target) return absl::OkStatus();
    const auto& from = source->whole.described;
    const auto& to = target->whole.described;
    if (from != nullptr && to != nullptr && !SameEncoding(from->operand, to->operand)) {
      return InvalidArgument("cannot copy ", from->operand, " to ", to->operand);
    }
    NNHAL_ASSIGN_OR_RETURN(const Contents contents, Read(*source), "the source");
    return WithContext(Write(contents, *target), "the target");
  });
}

}  // extern "C"
}  // namespace nnhal::nnapi
