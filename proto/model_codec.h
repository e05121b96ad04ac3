// Models to and from the wire. Decoding checks only what the HAL's types cannot express, and leaves
// all else to the validator.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/base/quota.h"
#include "hal/model.h"
#include "hal/model/request.h"
#include "nnhal/v1/model.pb.h"

namespace nnhal::proto {

// A model is written with the lowest version that can say it, so that older releases read what they
// can, and refuse the rest.
inline constexpr uint32_t kFirstModelFormatVersion = 1;
inline constexpr uint32_t kModelFormatVersion = 2;  // Has the operands of proto/general_tensors.h.

// The client's end. `pool` gives 0 for memory that is to cross as bytes, as all does without it.
struct HandleSource {
  std::function<absl::StatusOr<uint64_t>(const Memory&)> pool;
  std::function<absl::StatusOr<uint64_t>(const DriverBuffer&)> buffer;
};

// The daemon's end. Pools that come as bytes are charged to the quotas.
struct HandleLookup {
  std::function<absl::StatusOr<std::shared_ptr<const Memory>>(uint64_t)> pool;
  std::function<absl::StatusOr<std::shared_ptr<DriverBuffer>>(uint64_t)> buffer;
  Quota memory;
  Quota pools;
};

absl::Status Encode(const Model& model, const HandleSource& handles, v1::Model& message);
absl::StatusOr<Model> Decode(const v1::Model& message, const HandleLookup& handles);

// For a daemon that lacks the feature `source-nodes`.
void DropSourceNodes(v1::Model& message);

// The parts that requests have too.

void Encode(const DataLocation& location, v1::DataLocation& message);
DataLocation Decode(const v1::DataLocation& message);

absl::Status Encode(const Dimensions& shape, google::protobuf::RepeatedField<int32_t>& field);

using WireExtensions = google::protobuf::RepeatedPtrField<v1::ExtensionNameAndPrefix>;
void Encode(const std::vector<ExtensionNameAndPrefix>& table, WireExtensions& field);
std::vector<ExtensionNameAndPrefix> Decode(const WireExtensions& field);

// Memory with no handle crosses as bytes, or as a bare size if its contents are not `needed`.
absl::Status Encode(const RequestPool& pool, bool needed, const HandleSource& handles,
                    v1::Pool& message);
absl::StatusOr<std::vector<RequestPool>> Decode(
    const google::protobuf::RepeatedPtrField<v1::Pool>& messages, const HandleLookup& handles);

std::string ToString(std::span<const std::byte> bytes);
std::vector<std::byte> ToBytes(const std::string& text);

}  // namespace nnhal::proto
