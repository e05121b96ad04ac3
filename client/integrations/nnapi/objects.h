// The C API's opaque objects, as far as more than one file needs them.
#pragma once

#include <NeuralNetworks.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/client.h"
#include "client/draft_model.h"

struct ANeuralNetworksDevice {
  nnhal::DeviceEntry entry;
  std::string name;
};

namespace nnhal::nnapi {

class ExecutionState;

// What is known of a memory that was made from a description.
struct DescribedMemory {
  OperandInfo operand;
  RoleSet roles;
  std::atomic<bool> initialized = false;  // Where shared memory stands in. A driver knows its own.
};

}  // namespace nnhal::nnapi

struct ANeuralNetworksMemory {
  // Part of this memory, which `owner` keeps mapped.
  struct Region {
    std::span<std::byte> bytes;
    std::shared_ptr<const void> owner;
    std::shared_ptr<const nnhal::Memory> shared;  // Null if the daemon must be given a copy.
    std::shared_ptr<nnhal::DriverBuffer> buffer;  // In place of all the above.
    std::shared_ptr<nnhal::nnapi::DescribedMemory> described;
  };

  // Fails unless the range is inside, and allows `access` (PROT_READ or PROT_WRITE). A described
  // memory has no parts.
  absl::StatusOr<Region> Slice(size_t offset, size_t length, nnhal::OperandType type,
                               int access) const;

  Region whole;
  int protection = 0;
};

struct ANeuralNetworksModel {
  // Ok if the model is finished and valid.
  absl::Status CheckUsable() const;

  std::shared_ptr<nnhal::DraftSubgraph> draft = std::make_shared<nnhal::DraftSubgraph>();
  bool relaxed = false;
  bool finished = false;
  std::optional<nnhal::ValidatedModel> validated;
  std::vector<int32_t> added_as;  // For each operation in execution order, its place when added.
};

struct ANeuralNetworksCompilation {
  absl::Status CheckUnfinished() const;

  // Ok if the compilation is finished and succeeded.
  absl::Status CheckUsable() const;

  std::optional<nnhal::ValidatedModel> model;  // Until it is finished.
  std::vector<nnhal::DeviceEntry> devices;
  bool is_for_one_device = false;
  nnhal::Fallback fallback = nnhal::Fallback::kNone;
  nnhal::PrepareOptions options;
  std::optional<nnhal::CacheFolder> cache;
  uint64_t timeout = 0;
  std::optional<nnhal::CompiledModel> compiled;
};

struct ANeuralNetworksExecution {
  std::shared_ptr<nnhal::nnapi::ExecutionState> state;  // A run in flight shares it.
};

namespace nnhal::nnapi {

// Connects on first use, and again on the next if that failed.
absl::StatusOr<std::span<ANeuralNetworksDevice>> AllDevices();

// A caller's list of devices, which must be neither empty nor repeat itself.
absl::StatusOr<std::vector<DeviceEntry>> ToEntries(const ANeuralNetworksDevice* const* devices,
                                                   uint32_t count);

// How the first device that has its extension defines a type.
absl::StatusOr<ExtensionOperandType> FindExtensionType(OperandType type);

}  // namespace nnhal::nnapi
