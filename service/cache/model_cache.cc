#include "service/cache/model_cache.h"

#include <unistd.h>

#include <set>
#include <tuple>
#include <utility>

#include "hal/validation/sealed_model.h"
#include "nnhal/v1/cache.pb.h"
#include "proto/call_codec.h"
#include "service/cache/cache_format.h"
#include "service/calls/charged_parse.h"
#include "service/monitoring/log.h"

namespace nnhal::service {
namespace {

// Without the pools' contents.
absl::Status Encode(const Model& model, const PrepareOptions& options,
                    v1::PrepareModelRequest& message) {
  proto::Encode(options, message);
  return proto::Encode(model, {[](const Memory&) { return 1; }}, *message.mutable_model());
}

SavedWork WorkOf(const v1::CachedModel& message) {
  SavedWork work;
  for (const auto& [name, blob] : message.saved_work()) work[name] = proto::ToBytes(blob);
  return work;
}

// Leaves `work` empty if the file has none that is valid. The charge is for two copies of it.
absl::StatusOr<Charge> ReadWork(int file, const CacheSigner& signer, const Quota& quota,
                                SavedWork& work) {
  NNHAL_ASSIGN_OR_RETURN(const CacheContents contents, ReadCache(file, -1, signer, quota));
  const std::string_view bytes = BytesOf(contents.message.get());
  v1::CachedModel message;
  NNHAL_ASSIGN_OR_RETURN(const Charge parsed, ParseCharged(bytes, message, quota));
  NNHAL_ASSIGN_OR_RETURN(Charge copies, quota.Take(2 * std::ssize(bytes)));
  work = WorkOf(message);
  return copies;
}

absl::Status TryToSave(int model_file, int data_file, const CacheSigner& signer,
                       v1::CachedModel message, const SavedWork& work, std::string_view data,
                       const Account& account) {
  auto bytes = static_cast<int64_t>(message.ByteSizeLong());
  for (const auto& [name, blob] : work) bytes += std::ssize(name) + std::ssize(blob);
  NNHAL_ASSIGN_OR_RETURN(const Charge copies, account[Resource::kMemory].Take(3 * bytes));
  for (const auto& [name, blob] : work) {
    (*message.mutable_saved_work())[name] = proto::ToString(blob);
  }
  std::string body;
  if (!message.SerializeToString(&body)) return GeneralFailure("it is too large");
  if (Leftovers* const files = account.files.get()) {
    NNHAL_RETURN_IF_ERROR(
        files->ChargeWrite(model_file, kCacheHeaderBytes + std::ssize(body), account));
    if (!data.empty())
      NNHAL_RETURN_IF_ERROR(files->ChargeWrite(data_file, std::ssize(data), account));
  }
  return WriteCache(model_file, data_file, signer, body, data);
}

void NoteSaved(const absl::Status& saved) {
  if (!saved.ok()) Log(LogLevel::kDebug, "a cache was not saved: ", saved.message());
}

}  // namespace

absl::StatusOr<ModelCache> ModelCache::Open(const v1::CacheFiles& files, const Lease& lease,
                                            CacheKey& key, const Device& device) {
  if (files.model_size() != kFilesOfEachKind ||
      (files.data_size() != kFilesOfEachKind && !files.work_only())) {
    return InvalidArgument("the cache takes one model file and one data file, got ",
                           files.model_size(), " and ", files.data_size());
  }
  if (files.token().size() != kCacheTokenBytes) {
    return InvalidArgument("a cache token has ", kCacheTokenBytes, " bytes, got ",
                           files.token().size());
  }
  ModelCache cache(key, device, lease.owner().account);
  NNHAL_ASSIGN_OR_RETURN(cache.model_file_, lease.Find<const CacheFile>(files.model(0)));
  if (!files.work_only()) {
    NNHAL_ASSIGN_OR_RETURN(cache.data_file_, lease.Find<const CacheFile>(files.data(0)));
  }
  for (const std::string* part :
       {&files.token(), &device.info().name, &device.info().version, &lease.owner().name}) {
    cache.binding_ += Text(part->size(), ":", *part);
  }
  return cache;
}

absl::StatusOr<std::shared_ptr<PreparedModel>> ModelCache::Prepare(
    const ValidatedModel& model, const PrepareOptions& options) const {
  if (data_file_ != nullptr) return PrepareAndSaveWhole(model, options);
  return device_.info().saves_work ? PrepareWithSavedWork(model, options)
                                   : device_.Prepare(model, options);
}

// A backend trusts what it saved to be of the same graph. So the tag covers the model and its
// constants, which must not change between that check and compiling.
absl::StatusOr<std::shared_ptr<PreparedModel>> ModelCache::PrepareWithSavedWork(
    const ValidatedModel& model, PrepareOptions options) const {
  const Quota& memory = options.tenant.memory;
  NNHAL_ASSIGN_OR_RETURN(const ValidatedModel sealed,
                         SealConstants(model, device_.info().extensions, memory));
  v1::PrepareModelRequest request;
  NNHAL_RETURN_IF_ERROR(Encode(*sealed, options, request));
  const std::string structure = request.SerializeAsString();
  CacheSigner signer = {key_, binding_, {structure}};
  std::set<const Memory*> seen;  // To list one pool many times must not multiply the hashing.
  for (const auto& pool : sealed->pools) {
    if (!seen.insert(pool.get()).second) return device_.Prepare(sealed, options);
    signer.subject.push_back(BytesOf(pool.get()));
  }

  const int file = model_file_->fd.get();
  SavedWork found;
  const absl::StatusOr<Charge> copies = ReadWork(file, signer, memory, found);
  SavedWork work = found;
  options.saved_work = &work;
  NNHAL_ASSIGN_OR_RETURN(auto prepared, device_.Prepare(sealed, options));
  if (work.empty()) {
    std::ignore = ftruncate(file, 0);
  } else if (work != found) {
    NoteSaved(TryToSave(file, -1, signer, {}, work, {}, *account_));
  }
  return prepared;
}

// The client could otherwise change its constants between compiling and saving, and have the daemon
// sign a mismatched pair.
absl::StatusOr<std::shared_ptr<PreparedModel>> ModelCache::PrepareAndSaveWhole(
    const ValidatedModel& model, PrepareOptions options) const {
  const absl::StatusOr<ValidatedModel> copy =
      CopyConstants(model, device_.info().extensions, options.tenant.memory);
  if (!copy.ok()) return device_.Prepare(model, options);
  SavedWork work;
  options.saved_work = &work;
  NNHAL_ASSIGN_OR_RETURN(auto prepared, device_.Prepare(*copy, options));
  v1::CachedModel message;
  if (Encode(**copy, options, *message.mutable_prepare()).ok()) {
    const std::string_view data =
        BytesOf((*copy)->pools.empty() ? nullptr : (*copy)->pools[0].get());
    NoteSaved(TryToSave(model_file_->fd.get(), data_file_->fd.get(), {key_, binding_},
                        std::move(message), work, data, *account_));
  }
  return prepared;
}

absl::StatusOr<std::shared_ptr<PreparedModel>> ModelCache::Load(PrepareOptions options) const {
  if (data_file_ == nullptr) return InvalidArgument("a cache with only the work needs its model");
  NNHAL_ASSIGN_OR_RETURN(const CacheContents contents,
                         ReadCache(model_file_->fd.get(), data_file_->fd.get(), {key_, binding_},
                                   options.tenant.memory));
  v1::CachedModel message;
  NNHAL_ASSIGN_OR_RETURN(const Charge parsed, ParseCharged(BytesOf(contents.message.get()), message,
                                                           options.tenant.memory));

  // A client of the daemon's own user can read the key, so the model is validated all the same.
  NNHAL_ASSIGN_OR_RETURN(Model decoded, proto::Decode(message.prepare().model(),
                                                      {[&](uint64_t) { return contents.data; }}));
  NNHAL_ASSIGN_OR_RETURN(const ValidatedModel model,
                         ValidateModel(std::move(decoded), device_.info().extensions));
  PrepareOptions saved = proto::DecodeOptions(message.prepare());
  NNHAL_ASSIGN_OR_RETURN(const Charge copy, options.tenant.memory.Take(parsed.amount()));
  SavedWork work = WorkOf(message);
  options.preference = saved.preference;
  options.priority = saved.priority;
  options.hints = std::move(saved.hints);
  options.saved_work = &work;
  return device_.Prepare(model, options);
}

}  // namespace nnhal::service
