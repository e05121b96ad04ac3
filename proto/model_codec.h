// Models to and from the wire. Decoding checks only what the HAL's types cannot express, and leaves
// all else to the validator.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/model.h"
#include "nnhal/v1/model.pb.h"

namespace nnhal::proto {

inline constexpr uint32_t kModelFormatVersion = 1;

// Shared memory crosses as a handle. These give a memory's handle, and a handle's memory.
using PoolToHandle = std::function<absl::StatusOr<uint64_t>(const Memory&)>;
using HandleToPool = std::function<absl::StatusOr<std::shared_ptr<const Memory>>(uint64_t)>;

absl::Status Encode(const Model& model, const PoolToHandle& to_handle, v1::Model& message);
absl::StatusOr<Model> Decode(const v1::Model& message, const HandleToPool& to_pool);

// The parts that requests have too.

void Encode(const DataLocation& location, v1::DataLocation& message);
DataLocation Decode(const v1::DataLocation& message);

absl::Status Encode(const Dimensions& shape, google::protobuf::RepeatedField<int32_t>& field);

// Private memory crosses as bytes, or as a bare size if its contents are not `needed`.
absl::Status Encode(const Memory* pool, bool needed, const PoolToHandle& to_handle,
                    v1::Pool& message);
absl::StatusOr<std::vector<std::shared_ptr<const Memory>>> Decode(
    const google::protobuf::RepeatedPtrField<v1::Pool>& messages, const HandleToPool& to_pool);

}  // namespace nnhal::proto
