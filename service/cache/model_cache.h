// The compilation cache, in files of the client's. It has two forms. One keeps only the work that
// compiling took, for a client that brings the model each time. The other is NNAPI's, and keeps the
// whole model too.
#pragma once

#include <memory>
#include <string>
#include <utility>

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

  // Whether the files can be read or written never changes the result.
  absl::StatusOr<std::shared_ptr<PreparedModel>> Prepare(const ValidatedModel& model,
                                                         const PrepareOptions& options) const;

  // Needs the whole model. The saved preference, priority and hints replace those of `options`.
  absl::StatusOr<std::shared_ptr<PreparedModel>> Load(PrepareOptions options) const;

 private:
  ModelCache(CacheKey& key, const Device& device, std::shared_ptr<const Account> account)
      : key_(key), device_(device), account_(std::move(account)) {}

  absl::StatusOr<std::shared_ptr<PreparedModel>> PrepareWithSavedWork(const ValidatedModel& model,
                                                                      PrepareOptions options) const;
  absl::StatusOr<std::shared_ptr<PreparedModel>> PrepareAndSaveWhole(const ValidatedModel& model,
                                                                     PrepareOptions options) const;

  CacheKey& key_;
  const Device& device_;
  std::shared_ptr<const Account> account_;
  std::shared_ptr<const CacheFile> model_file_;
  std::shared_ptr<const CacheFile> data_file_;  // Null if it keeps only the work.
  std::string binding_;                         // All that a cache is valid for.
};

}  // namespace nnhal::service
