// The compilation cache, in the hands of a client that changes it. Each test is repeated for a
// float and a quantized model.
#include <fcntl.h>
#include <sys/mman.h>

#include <thread>

#include "tests/vts/protocol/protocol_tests.h"

namespace nnhal::vts {
namespace {

constexpr int kChainLength = 100;
constexpr int64_t kElements = 256;
constexpr int kRaces = 100;

std::string ContentsOf(int fd) {
  std::string bytes(lseek(fd, 0, SEEK_END), 0);
  bytes.resize(std::max<ssize_t>(pread(fd, bytes.data(), bytes.size(), 0), 0));
  return bytes;
}

void Replace(int fd, const std::string& bytes) {
  if (ftruncate(fd, 0) == 0) std::ignore = pwrite(fd, bytes.data(), bytes.size(), 0);
}

// A chain of ADD or MUL, and its files.
class Cached {
 public:
  Cached(const ServedDevice& device, OperandType type, OperationType operation)
      : device_(device),
        type_(type),
        source_(Chain(operation, kChainLength, TensorOf(type, {kElements}))),
        expected_(operation == OperationType::kAdd ? 3 + kChainLength : 3) {
    files.token = std::string(kCacheTokenBytes, static_cast<char>(operation));
    for (int i = 0; i < device.info.model_cache_files; ++i) files.model.push_back(NewFile());
    for (int i = 0; i < device.info.data_cache_files; ++i) files.data.push_back(NewFile());
  }

  Cached Other() const { return {device_, type_, OperationType::kMul}; }

  int NewFile() { return owned_.emplace_back(memfd_create("cache", MFD_CLOEXEC)).get(); }
  int Reopened(int fd, int access) {
    return owned_.emplace_back(open(Text("/proc/self/fd/", fd).c_str(), access | O_CLOEXEC)).get();
  }

  // Whatever the files are, this must work.
  absl::Status Save(const CacheFiles& to) const {
    NNHAL_ASSIGN_OR_RETURN(const auto model,
                           ServedModel::Prepare(device_, *source_, {.cache = to}));
    return Check(*model);
  }

  // The loaded model is not run.
  absl::Status OnlyLoad(const CacheFiles& from) const { return Load(from).status(); }

  // Loading may fail, but may not give a wrong model. If it `must_work`, failing means a skip.
  absl::Status LoadAndCheck(bool must_work) const {
    const auto model = Load(files);
    if (ErrorStatusOf(model.status()) == ErrorStatus::kGeneralFailure) {
      return must_work ? Unsupported("the device did not save the model") : absl::OkStatus();
    }
    return model.ok() ? Check(**model) : model.status();
  }

  absl::Status SaveAndLoad() const {
    NNHAL_RETURN_IF_ERROR(Save(files));
    return LoadAndCheck(/*must_work=*/true);
  }

  CacheFiles files;

 private:
  absl::StatusOr<std::shared_ptr<ServedModel>> Load(const CacheFiles& from) const {
    NNHAL_ASSIGN_OR_RETURN(const Handle handle, device_.connection->PrepareModelFromCache(
                                                    device_.info.name, from, kNoDeadline, ""));
    return std::make_shared<ServedModel>(device_, handle, *source_);
  }

  absl::Status Check(ServedModel& model) const {
    const auto output = PoolOf(Numbers(kElements), type_);
    NNHAL_RETURN_IF_ERROR(
        model.Run(RequestOn({PoolOf(Numbers(kElements, 3), type_)}, {output})).status());
    return ExpectValues(*output, Numbers(kElements, expected_), type_);
  }

  const ServedDevice& device_;
  const OperandType type_;
  const ValidatedModel source_;
  const double expected_;
  std::vector<UniqueFd> owned_;
};

absl::Status SaveOverOtherContents(Cached& cached) {
  for (const auto& list : {cached.files.model, cached.files.data}) {
    for (const int fd : list) {
      Replace(fd, std::string(1 << 20, 'x'));
      lseek(fd, 7, SEEK_SET);
    }
  }
  return cached.SaveAndLoad();
}

// The files with one too many, one too few, and one that has only `access`, in each list.
std::vector<CacheFiles> Unusable(Cached& cached, int access) {
  std::vector<CacheFiles> variants;
  for (const auto list : {&CacheFiles::model, &CacheFiles::data}) {
    (variants.emplace_back(cached.files).*list).push_back(cached.NewFile());
    if ((cached.files.*list).empty()) continue;
    (variants.emplace_back(cached.files).*list).pop_back();
    int& last = (variants.emplace_back(cached.files).*list).back();
    last = cached.Reopened(last, access);
  }
  variants.emplace_back(cached.files).token.pop_back();
  return variants;
}

absl::Status ExpectNoModel(const absl::Status& loaded) {
  return Expect(loaded, {ErrorStatus::kInvalidArgument, ErrorStatus::kGeneralFailure}, "loading");
}

absl::Status SaveToUnusableFiles(Cached& cached) {
  for (const CacheFiles& files : Unusable(cached, O_RDONLY)) {
    NNHAL_RETURN_IF_ERROR(cached.Save(files));
    NNHAL_RETURN_IF_ERROR(ExpectNoModel(cached.OnlyLoad(cached.files)));
  }
  return absl::OkStatus();
}

absl::Status LoadFromUnusableFiles(Cached& cached) {
  NNHAL_RETURN_IF_ERROR(cached.SaveAndLoad());
  for (const CacheFiles& files : Unusable(cached, O_WRONLY)) {
    NNHAL_RETURN_IF_ERROR(ExpectNoModel(cached.OnlyLoad(files)));
  }
  return absl::OkStatus();
}

// Calls `judge` after each of several changes to each of `files`, and then undoes the change.
absl::Status ForEachDamage(const std::vector<int>& files,
                           const std::function<absl::Status()>& judge) {
  for (const int fd : files) {
    const std::string sound = ContentsOf(fd);
    if (sound.empty()) continue;
    std::vector<std::string> damaged = {sound + "more", sound.substr(0, sound.size() - 1), ""};
    for (const size_t at : {size_t{0}, sound.size() / 100, sound.size() / 2, sound.size() - 1}) {
      damaged.emplace_back(sound)[at] ^= 1;
    }
    for (const std::string& bytes : damaged) {
      Replace(fd, bytes);
      NNHAL_RETURN_IF_ERROR(judge());
    }
    Replace(fd, sound);
  }
  return absl::OkStatus();
}

absl::Status ChangedModelCache(Cached& cached) {
  NNHAL_RETURN_IF_ERROR(cached.SaveAndLoad());
  const auto fails = [&] { return ExpectFailure(cached.OnlyLoad(cached.files), "loading"); };
  NNHAL_RETURN_IF_ERROR(ForEachDamage(cached.files.model, fails));
  cached.files.token[5] ^= 1;
  NNHAL_RETURN_IF_ERROR(fails(), "with another token");
  cached.files.token[5] ^= 1;
  NNHAL_RETURN_IF_ERROR(cached.LoadAndCheck(/*must_work=*/true));

  const Cached other = cached.Other();
  NNHAL_RETURN_IF_ERROR(other.SaveAndLoad());
  cached.files.model = other.files.model;
  NNHAL_RETURN_IF_ERROR(fails(), "with another model's model cache");
  cached.files.data = other.files.data;
  return fails();
}

absl::Status ChangedDataCache(Cached& cached) {
  NNHAL_RETURN_IF_ERROR(cached.SaveAndLoad());
  return ForEachDamage(cached.files.data, [&] {
    return Expect(cached.OnlyLoad(cached.files), {ErrorStatus::kGeneralFailure, ErrorStatus::kNone},
                  "loading");
  });
}

template <bool kDuringSave>
absl::Status SwappedMeanwhile(Cached& cached) {
  const Cached other = cached.Other();
  NNHAL_RETURN_IF_ERROR(other.SaveAndLoad());
  for (int race = 0; race < kRaces; ++race) {
    if (!kDuringSave) NNHAL_RETURN_IF_ERROR(cached.Save(cached.files));
    std::jthread swapper([&] {
      std::this_thread::sleep_for(std::chrono::microseconds(20 * race));
      for (size_t i = 0; i < cached.files.model.size(); ++i) {
        Replace(cached.files.model[i], ContentsOf(other.files.model[i]));
      }
    });
    if (kDuringSave) {
      NNHAL_RETURN_IF_ERROR(cached.Save(cached.files));
      swapper.join();
    }
    NNHAL_RETURN_IF_ERROR(cached.LoadAndCheck(/*must_work=*/false));
  }
  return absl::OkStatus();
}

absl::Status RunWithCache(const ServedDevice& device, OperandType type,
                          absl::Status (*run)(Cached&)) {
  if (!device.connection->IsLocal()) return Unsupported("files cannot cross TCP");
  Cached cached(device, type, OperationType::kAdd);
  if (!cached.files.model.empty() || !cached.files.data.empty()) return run(cached);
  NNHAL_RETURN_IF_ERROR(ExpectNoModel(cached.OnlyLoad(cached.files)));
  return Unsupported("the device has no cache");
}

}  // namespace

ProtocolTests CacheTests() {
  const std::pair<const char*, absl::Status (*)(Cached&)> rows[] = {
      {"save_and_load", [](Cached& cached) { return cached.SaveAndLoad(); }},
      {"save_over_other_contents", SaveOverOtherContents},
      {"C6/save_to_unusable_files", SaveToUnusableFiles},
      {"C5/load_from_unusable_files", LoadFromUnusableFiles},
      {"changed_model_cache", ChangedModelCache},
      {"changed_data_cache", ChangedDataCache},
      {"swapped_during_save", SwappedMeanwhile<true>},
      {"swapped_during_load", SwappedMeanwhile<false>}};
  ProtocolTests tests;
  for (const auto& [name, run] : rows) {
    for (const OperandType type : {OperandType::kTensorFloat32, OperandType::kTensorQuant8Asymm}) {
      tests.push_back({Text(name, "/", type), [type, run = run](const ServedDevice& device) {
                         return RunWithCache(device, type, run);
                       }});
    }
  }
  return tests;
}

}  // namespace nnhal::vts
