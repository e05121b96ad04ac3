#include "service/cache/model_cache.h"

#include <openssl/crypto.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "hal/base/cpu_access.h"
#include "nnhal/v1/cache.pb.h"
#include "proto/call_codec.h"
#include "service/monitoring/log.h"

namespace nnhal::service {
namespace {

constexpr std::string_view kMagic = "NNHALMC1";  // It ends in the format's version.
constexpr size_t kSaltBytes = 16;
constexpr size_t kHeaderBytes = kMagic.size() + kSaltBytes + CacheKey::kTagBytes;

absl::Status Stale() {
  return GeneralFailure("the cache is empty or damaged, or is of another model, build or client");
}

std::string_view BytesOf(const Memory* memory) {
  if (memory == nullptr) return {};
  return {reinterpret_cast<const char*>(memory->data()), static_cast<size_t>(memory->size())};
}

absl::StatusOr<std::shared_ptr<Memory>> Allocate(int64_t size, const Quota& quota) {
  NNHAL_ASSIGN_OR_RETURN(Charge charge, quota.Take(size));
  NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Memory> memory, Memory::CreatePrivate(size));
  return Bundle(std::move(memory), std::move(charge));
}

// Null if the file is empty.
absl::StatusOr<std::shared_ptr<Memory>> ReadAll(const CacheFile& file, const Quota& quota) {
  struct stat facts = {};
  if (fstat(file.fd.get(), &facts) != 0) return SystemError("cannot inspect the cache");
  if (facts.st_size == 0) return nullptr;
  NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Memory> memory, Allocate(facts.st_size, quota));
  for (int64_t done = 0; done < memory->size();) {
    const ssize_t got = TEMP_FAILURE_RETRY(
        pread(file.fd.get(), memory->data() + done, memory->size() - done, done));
    if (got <= 0) return got == 0 ? Stale() : SystemError("cannot read the cache");
    done += got;
  }
  return memory;
}

absl::Status Overwrite(const CacheFile& file, std::string_view bytes) {
  if (ftruncate(file.fd.get(), 0) != 0) return SystemError("cannot truncate it");
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t put =
        TEMP_FAILURE_RETRY(pwrite(file.fd.get(), bytes.data() + done, bytes.size() - done, done));
    if (put <= 0) return SystemError("cannot write it");
    done += put;
  }
  return absl::OkStatus();
}

// The model with its pooled constants copied into one private pool. Otherwise the client could
// change them between compiling and saving, and have the daemon sign a mismatched pair.
absl::StatusOr<ValidatedModel> Snapshot(const ValidatedModel& source, const Device& device,
                                        const Quota& quota) {
  Model model = *source;
  std::map<std::tuple<int32_t, int64_t, int64_t>, int64_t> offsets;
  int64_t size = 0;
  const auto relocate = [&](Subgraph& subgraph) {
    for (Operand& operand : subgraph.operands) {
      if (operand.lifetime != OperandLifetime::kConstantPool) continue;
      DataLocation& at = operand.location;
      const auto [entry, is_new] = offsets.try_emplace({at.pool_index, at.offset, at.length}, size);
      if (is_new) size += RoundUp(std::max<int64_t>(at.length, 1), kPreferredAlignment);
      at = {0, entry->second, at.length};
    }
  };
  relocate(model.main);
  std::ranges::for_each(model.referenced, relocate);
  model.pools.clear();
  if (size > 0) {
    NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<Memory> pool, Allocate(size, quota));
    CpuAccess access;
    for (const auto& original : source->pools) NNHAL_RETURN_IF_ERROR(access.Add(*original));
    for (const auto& [from, offset] : offsets) {
      const auto [index, start, length] = from;
      std::copy_n(source->pools[index]->data() + start, length, pool->data() + offset);
    }
    model.pools.push_back(pool);
  }
  return ValidateModel(std::move(model), device.info().extensions);
}

}  // namespace

absl::StatusOr<ModelCache> ModelCache::Open(const v1::CacheFiles& files, const Lease& lease,
                                            CacheKey& key, const Device& device) {
  if (files.model_size() != kFilesOfEachKind || files.data_size() != kFilesOfEachKind) {
    return InvalidArgument("the cache takes one model file and one data file, got ",
                           files.model_size(), " and ", files.data_size());
  }
  if (files.token().size() != kCacheTokenBytes) {
    return InvalidArgument("a cache token has ", kCacheTokenBytes, " bytes, got ",
                           files.token().size());
  }
  ModelCache cache(key, device);
  NNHAL_ASSIGN_OR_RETURN(cache.model_file_, lease.Find<const CacheFile>(files.model(0)));
  NNHAL_ASSIGN_OR_RETURN(cache.data_file_, lease.Find<const CacheFile>(files.data(0)));
  for (const std::string* part :
       {&files.token(), &device.info().name, &device.info().version, &lease.owner().name}) {
    cache.binding_ += Text(part->size(), ":", *part);
  }
  return cache;
}

absl::StatusOr<std::string> ModelCache::Tag(std::string_view salt, std::string_view body,
                                            std::string_view data) const {
  return key_.Tag(Text(kMagic, salt, binding_, body.size()), {body, data});
}

absl::StatusOr<std::shared_ptr<PreparedModel>> ModelCache::PrepareAndSave(
    const ValidatedModel& model, PrepareOptions options) const {
  const absl::StatusOr<ValidatedModel> snapshot = Snapshot(model, device_, options.tenant.memory);
  if (!snapshot.ok()) return device_.Prepare(model, options);
  SavedWork work;
  options.saved_work = &work;
  NNHAL_ASSIGN_OR_RETURN(auto prepared, device_.Prepare(*snapshot, options));
  if (const absl::Status saved = Save(**snapshot, options); !saved.ok()) {
    Log(LogLevel::kDebug, "a cache was not saved: ", saved.message());
  }
  return prepared;
}

absl::Status ModelCache::Save(const Model& model, const PrepareOptions& options) const {
  v1::CachedModel message;
  v1::Model& encoded = *message.mutable_prepare()->mutable_model();
  NNHAL_RETURN_IF_ERROR(proto::Encode(model, {[](const Memory&) { return 1; }}, encoded));
  proto::Encode(options, *message.mutable_prepare());
  for (const auto& [name, bytes] : *options.saved_work) {
    if (!bytes.empty()) (*message.mutable_saved_work())[name] = proto::ToString(bytes);
  }
  std::string body;
  if (!message.SerializeToString(&body)) return GeneralFailure("it is too large");
  const std::string_view data = BytesOf(model.pools.empty() ? nullptr : model.pools[0].get());
  NNHAL_ASSIGN_OR_RETURN(const std::string salt, RandomBytes(kSaltBytes));
  NNHAL_ASSIGN_OR_RETURN(const std::string tag, Tag(salt, body, data));
  NNHAL_RETURN_IF_ERROR(Overwrite(*data_file_, data));
  return Overwrite(*model_file_, body.insert(0, Text(kMagic, salt, tag)));
}

absl::StatusOr<std::shared_ptr<PreparedModel>> ModelCache::Load(PrepareOptions options) const {
  NNHAL_ASSIGN_OR_RETURN(const auto contents, ReadAll(*model_file_, options.tenant.memory));
  const std::string_view bytes = BytesOf(contents.get());
  if (bytes.size() < kHeaderBytes || !bytes.starts_with(kMagic)) return Stale();
  NNHAL_ASSIGN_OR_RETURN(auto data, ReadAll(*data_file_, options.tenant.memory));
  const std::string_view body = bytes.substr(kHeaderBytes);
  NNHAL_ASSIGN_OR_RETURN(const std::string tag,
                         Tag(bytes.substr(kMagic.size(), kSaltBytes), body, BytesOf(data.get())));
  v1::CachedModel message;
  if (CRYPTO_memcmp(tag.data(), bytes.data() + kHeaderBytes - tag.size(), tag.size()) != 0 ||
      !message.ParseFromArray(body.data(), static_cast<int>(body.size()))) {
    return Stale();
  }

  // A client of the daemon's own user can read the key, so the model is validated all the same.
  NNHAL_ASSIGN_OR_RETURN(
      Model decoded, proto::Decode(message.prepare().model(), {[&](uint64_t) { return data; }}));
  NNHAL_ASSIGN_OR_RETURN(const ValidatedModel model,
                         ValidateModel(std::move(decoded), device_.info().extensions));
  PrepareOptions saved = proto::DecodeOptions(message.prepare());
  SavedWork work;
  for (const auto& [name, blob] : message.saved_work()) work[name] = proto::ToBytes(blob);
  options.preference = saved.preference;
  options.priority = saved.priority;
  options.hints = std::move(saved.hints);
  options.saved_work = &work;
  return device_.Prepare(model, options);
}

}  // namespace nnhal::service
