// The compilation cache, in two files of the client's. docs/daemon.md gives the format.
//
// The client can write both at any time. So each is read once into private memory, and nothing is
// parsed until the tag over both has been verified.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "hal/device.h"
#include "nnhal/v1/device_service.pb.h"
#include "service/cache/cache_key.h"
#include "service/tenancy/lease.h"

namespace nnhal::service {

class ModelCache {
 public:
  static constexpr int kFilesOfEachKind = 1;

  // `key` and `device` outlive the result.
  static absl::StatusOr<ModelCache> Open(const v1::CacheFiles& files, const Lease& lease,
                                         CacheKey& key, const Device& device);

  // Whether saving works never changes the result.
  absl::StatusOr<std::shared_ptr<PreparedModel>> PrepareAndSave(const ValidatedModel& model,
                                                                PrepareOptions options) const;

  // The saved preference, priority and hints replace those of `options`.
  absl::StatusOr<std::shared_ptr<PreparedModel>> Load(PrepareOptions options) const;

 private:
  ModelCache(CacheKey& key, const Device& device) : key_(key), device_(device) {}

  absl::Status Save(const Model& model, const PrepareOptions& options) const;
  absl::StatusOr<std::string> Tag(std::string_view salt, std::string_view body,
                                  std::string_view data) const;

  CacheKey& key_;
  const Device& device_;
  std::shared_ptr<const CacheFile> model_file_;
  std::shared_ptr<const CacheFile> data_file_;
  std::string binding_;  // All that a cache is valid for.
};

}  // namespace nnhal::service
