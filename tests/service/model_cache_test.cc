// The form of the cache that keeps only the work. tests/vts has the tests of the other.
#include <sys/mman.h>
#include <sys/stat.h>

#include "client/model_builder.h"
#include "driver/driver.h"
#include "tests/driver/pixel_model.h"
#include "tests/service/lease_holder.h"
#include "tests/support/status_matchers.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal::service {
namespace {

constexpr int64_t kPixels = 100'000;

Policy QuotaOf8M() {
  Policy policy;
  policy.AddQuota("default", "memory=8M").IgnoreError();
  return policy;
}

class ModelCacheTest : public testing::Test {
 protected:
  // It has a constant, which it does not read.
  ValidatedModel WithWeights(char weight, int64_t size = 4) const {
    Model model = *PixelModel(device->info(), ExtendedBackend::kBrighten, {size});
    const auto pool = Memory::CreateShared(4 * kPixels).value();
    std::fill_n(pool->data(), pool->size(), static_cast<std::byte>(weight));
    model.pools = {pool};
    model.main.operands.push_back(
        {Float32Tensor({kPixels}), OperandLifetime::kConstantPool, {.length = pool->size()}});
    return ValidateModel(std::move(model), device->info().extensions).value();
  }

  v1::CacheFiles Files(bool work_only) const {
    const auto add = [&](const UniqueFd& fd) {
      auto copy = std::make_shared<CacheFile>(CacheFile{UniqueFd(dup(fd.get()))});
      return client.lease().Add<const CacheFile>(std::move(copy)).value();
    };
    v1::CacheFiles files;
    files.set_token(std::string(kCacheTokenBytes, 't'));
    files.set_work_only(work_only);
    files.add_model(add(file));
    if (!work_only) files.add_data(add(data));
    return files;
  }

  // Returns whether the backend got back what it had saved.
  bool Restores(const ValidatedModel& model, const char* on = "extended", bool work_only = true) {
    const int before = backend->restored;
    v1::PrepareModelRequest request;
    *request.mutable_cache() = Files(work_only);
    EXPECT_EQ(client.Prepare(model, on, request).status(), absl::OkStatus());
    return backend->restored > before;
  }

  absl::Status Load() const {
    v1::PrepareModelFromCacheRequest request;
    request.set_device("extended");
    *request.mutable_cache() = Files(/*work_only=*/false);
    return client.Call(&Handlers::PrepareModelFromCache, request).status();
  }

  std::string Contents() const {
    std::string bytes(lseek(file.get(), 0, SEEK_END), 0);
    EXPECT_EQ(pread(file.get(), bytes.data(), bytes.size(), 0), std::ssize(bytes));
    return bytes;
  }

  const UniqueFd file{memfd_create("model", MFD_CLOEXEC)};
  const UniqueFd data{memfd_create("data", MFD_CLOEXEC)};
  Accounts accounts{QuotaOf8M()};
  LeaseTable leases{kLeaseIdleTimeout};
  CacheKey key{""};
  const std::shared_ptr<ExtendedBackend> backend = std::make_shared<ExtendedBackend>();
  const std::shared_ptr<Device> device = driver::CreateDevice(backend, reference::CreateBackend());
  const Handlers handlers{
      {device, driver::CreateDevice(reference::CreateBackend(), reference::CreateBackend())},
      leases,
      key};
  const LeaseHolder client{handlers, leases, accounts.Identify("user:1", "")};
};

TEST_F(ModelCacheTest, KeepsTheWorkWithoutTheWeightsAndIsWrittenOnce) {
  EXPECT_FALSE(Restores(WithWeights(1)));
  const std::string saved = Contents();
  EXPECT_THAT(saved, testing::StartsWith("NNHALMC2"));
  EXPECT_LT(saved.size(), 1000);
  EXPECT_TRUE(Restores(WithWeights(1)));
  EXPECT_EQ(Contents(), saved);
  EXPECT_FALSE(Load().ok());
}

TEST_F(ModelCacheTest, HoldsOnlyForTheSameOperandsAndWeights) {
  EXPECT_FALSE(Restores(WithWeights(1)));
  EXPECT_FALSE(Restores(WithWeights(2)));
  EXPECT_FALSE(Restores(WithWeights(2, /*size=*/5)));
  EXPECT_TRUE(Restores(WithWeights(2, /*size=*/5)));
}

TEST_F(ModelCacheTest, ADeviceWithNoWorkToSaveWritesNothing) {
  Restores(vts::Doubler(), "reference");
  EXPECT_EQ(Contents(), "");
}

TEST_F(ModelCacheTest, ADamagedFileOrOneOfVersion1IsCompiledAnewAndMended) {
  Restores(WithWeights(1));
  for (const int64_t at : {int64_t{7}, int64_t{10}, int64_t{45}, std::ssize(Contents()) - 1}) {
    const char other = static_cast<char>(Contents()[at] ^ 3);  // At 7, that turns a 2 into a 1.
    ASSERT_EQ(pwrite(file.get(), &other, 1, at), 1);
    EXPECT_FALSE(Restores(WithWeights(1))) << at;
    EXPECT_TRUE(Restores(WithWeights(1))) << at;
  }
}

// Reading it would have been refused by the quota, which is another error.
TEST_F(ModelCacheTest, AnOversizedFileIsDroppedUnread) {
  for (const UniqueFd* grown : {&file, &data}) {
    Restores(WithWeights(1), "extended", /*work_only=*/false);
    ASSERT_OK(Load());
    ASSERT_EQ(ftruncate(grown->get(), 1 << 30), 0);
    EXPECT_EQ(ErrorStatusOf(Load()), ErrorStatus::kGeneralFailure);
  }
  ASSERT_EQ(ftruncate(file.get(), 1 << 30), 0);
  EXPECT_FALSE(Restores(WithWeights(1)));
  EXPECT_LT(Contents().size(), 1000);
}

}  // namespace
}  // namespace nnhal::service
