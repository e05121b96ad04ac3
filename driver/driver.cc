#include "driver/driver.h"

#include <sys/mman.h>
#include <unistd.h>

#include <utility>

#include "driver/analysis/analysis.h"
#include "driver/build_version.h"
#include "driver/compile/describe.h"
#include "driver/compile/model_plan.h"
#include "driver/compile/plan_size.h"
#include "driver/compile/signed_backend.h"
#include "driver/compile/work_size.h"
#include "driver/runtime/device_memory.h"
#include "driver/runtime/prepared_model.h"
#include "driver/runtime/stored_buffer.h"
#include "driver/weights/shared_weights.h"
#include "hal/base/cpu_access.h"
#include "hal/base/status.h"
#include "hal/validation/sealed_model.h"

namespace nnhal::driver {
namespace {

// A prepared model does not read its pools again. If the client keeps its handles, the pages still
// need not count among this process's.
void UnmapPages(const Memory& pool) {
  if (pool.fd() < 0 || pool.is_dma_buf()) return;
  const int64_t lead = pool.file_offset() % sysconf(_SC_PAGESIZE);
  madvise(pool.data() - lead, lead + pool.size(), MADV_DONTNEED);
}

class DriverDevice final : public Device {
 public:
  DriverDevice(std::shared_ptr<Backend> backend, std::shared_ptr<Backend> folder, Sharing sharing)
      : info_(DescribeDevice(backend->info())),
        core_(std::make_shared<DeviceCore>(std::move(backend))),
        folder_(std::move(folder)),
        weights_(std::make_shared<SharedWeights>(std::move(sharing))) {}

  const DeviceInfo& info() const override { return info_; }

  absl::StatusOr<std::vector<OperationSupport>> GetSupportedOperations(
      const ValidatedModel& model, const PrepareOptions& options) const override {
    NNHAL_RETURN_IF_ERROR(ValidateOptions(options));
    NNHAL_ASSIGN_OR_RETURN(const Charge work,
                           options.tenant.memory.Take(EstimateWorkBytes(*model)));
    CpuAccess access;
    for (const auto& pool : model->pools) NNHAL_RETURN_IF_ERROR(access.Add(*pool));
    NNHAL_ASSIGN_OR_RETURN(const ModelFacts facts,
                           AnalyzeModel(model, *core_->backend, folder_, options));
    return DescribeSupport(facts);
  }

  absl::StatusOr<std::shared_ptr<PreparedModel>> Prepare(
      const ValidatedModel& model, const PrepareOptions& options) const override {
    NNHAL_RETURN_IF_ERROR(ValidateOptions(options));
    const Quota& memory = options.tenant.memory;
    NNHAL_ASSIGN_OR_RETURN(const Charge work, memory.Take(EstimateWorkBytes(*model)));
    // Weights are shared by their digests, so what is packed must be what was digested.
    NNHAL_ASSIGN_OR_RETURN(const ValidatedModel sealed,
                           SealConstants(model, info_.extensions, memory));
    // The pools are paid for, and so bound the time that digests take, unless constants overlap.
    NNHAL_ASSIGN_OR_RETURN(const Charge overlap, memory.Take(OverlappingBytes(sealed)));
    PrepareOptions on_device = options;
    on_device.tenant.memory = device_memory_.QuotaOf(options.tenant);
    auto weights = std::make_unique<ModelWeights>(weights_, *core_->backend, on_device.tenant);
    if (!core_->backend->info().copies_constants) weights->digester().StartAhead(*sealed);
    NNHAL_ASSIGN_OR_RETURN(const ModelFacts facts,
                           AnalyzeModel(sealed, *core_->backend, folder_, options));
    NNHAL_RETURN_IF_ERROR(FirstRefusal(*facts.main));
    NNHAL_ASSIGN_OR_RETURN(auto charge, weights->Reserve(EstimatePlanBytes(facts)));
    NNHAL_ASSIGN_OR_RETURN(auto plan,
                           PlanModel(facts, *core_->backend, std::move(weights), on_device));
    plan->weights->digester().StopAhead();
    for (const auto& pool : model->pools) UnmapPages(*pool);
    return std::make_shared<DriverPreparedModel>(core_, *model.interface(), std::move(plan),
                                                 std::move(charge), on_device);
  }

  absl::StatusOr<std::shared_ptr<DriverBuffer>> Allocate(
      const ValidatedAllocation& allocation) const override {
    Quota memory;
    for (size_t i = 0; i < allocation->models.size(); ++i) {
      const auto* model = dynamic_cast<const DriverPreparedModel*>(allocation->models[i].get());
      if (model == nullptr || &model->device() != core_.get()) {
        return InvalidArgument("model ", i, " was not prepared by ", info_.name);
      }
      memory = model->memory();
    }
    return StoredBuffer::Create(allocation, core_->backend, std::move(memory));
  }

  WeightCounts weight_counts() const override { return weights_->counts(); }

 private:
  const DeviceInfo info_;
  const std::shared_ptr<DeviceCore> core_;
  const std::shared_ptr<Backend> folder_;
  const std::shared_ptr<SharedWeights> weights_;
  mutable DeviceMemory device_memory_{*core_->backend};
};

}  // namespace

std::shared_ptr<Device> CreateDevice(std::shared_ptr<Backend> backend,
                                     std::shared_ptr<Backend> folder, Sharing sharing) {
  if (backend->info().optimizations.uint8_as_int8) backend = WithUint8(std::move(backend));
  return std::make_shared<DriverDevice>(std::move(backend), std::move(folder), std::move(sharing));
}

DeviceInfo DescribeDevice(const BackendInfo& backend) {
  const std::string version =
      BuildVersion() + (backend.version.empty() ? "" : "/") + backend.version;
  return {.name = backend.name,
          .version = version,
          .type = backend.type,
          .capabilities = backend.capabilities,
          .extensions = backend.extensions,
          .saves_work = backend.saves_work};
}

}  // namespace nnhal::driver
