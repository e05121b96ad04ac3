#include "service/workers/worker_device.h"

#include <atomic>
#include <mutex>
#include <unordered_set>
#include <utility>

#include "driver/driver.h"
#include "hal/base/checkpoint.h"
#include "hal/device/fenced_run.h"
#include "service/workers/proxy/backend_proxy.h"
#include "service/workers/quarantine.h"

namespace nnhal::workers {
namespace {

// One life of the worker, with the driver over it. It owns the driver's models, so that all of them
// can give back their quota once it is over, whether or not their clients call again.
class Life {
 public:
  Life(std::shared_ptr<Worker> its_worker, std::shared_ptr<LentPools> its_pools,
       std::shared_ptr<Quarantine> its_quarantine, std::shared_ptr<Device> its_device)
      : worker(std::move(its_worker)),
        pools(std::move(its_pools)),
        quarantine(std::move(its_quarantine)),
        device(std::move(its_device)) {}

  // Calls `work` for `model`, and blames that if the worker ends over it.
  template <typename Work>
  auto Risk(const Suspect& model, const Work& work) const {
    auto result = Supervise(absl::OkStatus, work);
    if (result.ok() || !worker->is_ending() ||
        ErrorStatusOf(result.status()) != ErrorStatus::kDeviceUnavailable) {
      return result;
    }
    if (quarantine->Blame(model, worker->interrupted_calls(), BootClock::now())) {
      service::LogLine(service::LogLevel::kWarning, "barring a model that ends its worker",
                       {{"device", device->info().name}, {"model", model.name}});
    }
    return result;
  }

  void Keep(std::shared_ptr<const PreparedModel> model) const {
    const std::scoped_lock lock(mutex_);
    models_.insert(std::move(model));
  }

  void Drop(const std::shared_ptr<const PreparedModel>& model) const {
    const std::scoped_lock lock(mutex_);
    models_.erase(model);
  }

  void DropAll() const {
    Models dropped;  // Destroyed after the lock.
    const std::scoped_lock lock(mutex_);
    dropped.swap(models_);
  }

  const std::shared_ptr<Worker> worker;
  const std::shared_ptr<LentPools> pools;
  const std::shared_ptr<Quarantine> quarantine;
  const std::shared_ptr<Device> device;

 private:
  using Models = std::unordered_set<std::shared_ptr<const PreparedModel>>;

  mutable std::mutex mutex_;
  mutable Models models_;
};

class WorkerModel final : public PreparedModel {
 public:
  // It takes the interface of `inner`, id included, so that requests and roles suit both.
  WorkerModel(std::shared_ptr<const Life> life, const std::shared_ptr<const PreparedModel>& inner,
              Suspect suspect)
      : PreparedModel(*inner),
        life_(std::move(life)),
        suspect_(std::move(suspect)),
        host_threads_(inner->host_threads()),
        inner_(inner) {
    life_->Keep(inner);
  }
  WorkerModel(const WorkerModel&) = delete;
  WorkerModel& operator=(const WorkerModel&) = delete;
  ~WorkerModel() override { life_->Drop(inner_.lock()); }

  absl::StatusOr<std::shared_ptr<const PreparedModel>> Inner() const {
    std::shared_ptr<const PreparedModel> inner = inner_.lock();
    if (!life_->worker->is_ending()) return inner;
    life_->DropAll();
    return life_->worker->CheckIsAlive();
  }

  const Life& life() const { return *life_; }

  absl::StatusOr<ExecutionResult> Execute(const ValidatedRequest& request,
                                          const ExecuteOptions& options) const override {
    NNHAL_ASSIGN_OR_RETURN(const auto inner, Inner());
    for (const RequestPool& pool : request->pools) {
      if (pool.memory != nullptr) life_->pools->Add(*pool.memory);
    }
    auto result = life_->Risk(suspect_, [&] { return inner->Execute(request, options); });
    if (result.ok() && !has_run_.load(std::memory_order_relaxed)) {
      has_run_ = true;
      life_->quarantine->Acquit(suspect_);
    }
    return result;
  }

  absl::StatusOr<std::shared_ptr<FencedRun>> ExecuteFenced(const ValidatedRequest& request,
                                                           const ExecuteOptions& options,
                                                           FenceOptions fences) const override {
    NNHAL_RETURN_IF_ERROR(CheckIsMine(request));
    NNHAL_RETURN_IF_ERROR(ValidateForFencedRun(request, interface()));
    NNHAL_RETURN_IF_ERROR(Inner().status());
    const auto run = [self = shared_from_this(), request](const ExecuteOptions& now) {
      return self->Execute(request, now);
    };
    // A run that is already late leaves the driver buffers among its outputs uninitialized.
    const auto abandon = [run] { run({.deadline = Deadline()}).IgnoreError(); };
    return StartFencedRun({run, abandon}, options, std::move(fences));
  }

  absl::StatusOr<ModelDescription> Describe() const override {
    NNHAL_ASSIGN_OR_RETURN(const auto inner, Inner());
    return life_->Risk(suspect_, [&] { return inner->Describe(); });
  }

  int host_threads() const override { return host_threads_; }

  HeldMemory held_memory() const override {
    const std::shared_ptr<const PreparedModel> inner = inner_.lock();
    return inner != nullptr ? inner->held_memory() : HeldMemory();
  }

 private:
  const std::shared_ptr<const Life> life_;
  const Suspect suspect_;
  const int host_threads_;
  const std::weak_ptr<const PreparedModel> inner_;
  mutable std::atomic<bool> has_run_ = false;
};

class WorkerDevice final : public Device {
 public:
  WorkerDevice(std::shared_ptr<WorkerSupervisor> supervisor, int32_t index, DeviceMaker make_device)
      : supervisor_(std::move(supervisor)),
        index_(index),
        make_device_(std::move(make_device)),
        info_(driver::DescribeDevice(supervisor_->devices()[index])) {}

  const DeviceInfo& info() const override { return info_; }

  absl::StatusOr<std::vector<OperationSupport>> GetSupportedOperations(
      const ValidatedModel& model, const PrepareOptions& options) const override {
    return WithModel<std::vector<OperationSupport>>(
        model, options, [&](const std::shared_ptr<const Life>& life, const Suspect& /*suspect*/) {
          return life->device->GetSupportedOperations(model, options);
        });
  }

  absl::StatusOr<std::shared_ptr<PreparedModel>> Prepare(
      const ValidatedModel& model, const PrepareOptions& options) const override {
    using Result = std::shared_ptr<PreparedModel>;
    return WithModel<Result>(model, options,
                             [&](const std::shared_ptr<const Life>& life,
                                 const Suspect& suspect) -> absl::StatusOr<Result> {
                               NNHAL_ASSIGN_OR_RETURN(const Result inner,
                                                      life->device->Prepare(model, options));
                               return std::make_shared<WorkerModel>(life, inner, suspect);
                             });
  }

  absl::StatusOr<std::shared_ptr<DriverBuffer>> Allocate(
      const ValidatedAllocation& allocation) const override {
    Allocation inner = *allocation.operator->();
    const Life* life = nullptr;
    for (size_t i = 0; i < inner.models.size(); ++i) {
      const auto* model = dynamic_cast<const WorkerModel*>(allocation->models[i].get());
      if (model == nullptr || model->life().quarantine != quarantine_) {
        return InvalidArgument("model ", i, " was not prepared by ", info_.name);
      }
      NNHAL_ASSIGN_OR_RETURN(inner.models[i], model->Inner());
      life = &model->life();
    }
    NNHAL_ASSIGN_OR_RETURN(const ValidatedAllocation validated,
                           ValidateAllocation(std::move(inner)));
    return life->device->Allocate(validated);
  }

  WeightCounts weight_counts() const override {
    const std::scoped_lock lock(mutex_);
    return life_ != nullptr ? life_->device->weight_counts() : WeightCounts();
  }

 private:
  // If the worker ends over another's call, this one is tried again with the next.
  template <typename Result>
  absl::StatusOr<Result> WithModel(
      const ValidatedModel& model, const PrepareOptions& options,
      absl::FunctionRef<absl::StatusOr<Result>(const std::shared_ptr<const Life>&, const Suspect&)>
          work) const {
    constexpr int kAttempts = 3;
    const Suspect suspect = Suspect::Of(*model, options);
    for (int attempt = 1;; ++attempt) {
      NNHAL_RETURN_IF_ERROR(quarantine_->Admit(suspect, BootClock::now()));
      NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<const Life> life, CurrentLife(options));
      for (const auto& pool : model->pools) life->pools->Add(*pool);
      absl::StatusOr<Result> result = life->Risk(suspect, [&] { return work(life, suspect); });
      if (ErrorStatusOf(result.status()) != ErrorStatus::kDeadObject) return result;
      if (attempt == kAttempts) return absl::UnavailableError(result.status().message());
    }
  }

  absl::StatusOr<std::shared_ptr<const Life>> CurrentLife(const PrepareOptions& options) const {
    NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<Worker> worker,
                           supervisor_->Current([&] { return CheckStillWanted(options); }));
    std::unique_lock lock(mutex_);
    if (life_ != nullptr && !life_->worker->is_ending()) return life_;
    const auto pools = std::make_shared<LentPools>(worker);
    const auto backend = CreateBackendProxy(worker, index_, supervisor_->devices()[index_], pools);
    auto life = std::make_shared<const Life>(worker, pools, quarantine_, make_device_(backend));
    const std::shared_ptr<const Life> earlier = std::exchange(life_, life);
    lock.unlock();
    if (earlier != nullptr) earlier->DropAll();
    return life;
  }

  const std::shared_ptr<WorkerSupervisor> supervisor_;
  const int32_t index_;
  const DeviceMaker make_device_;
  const DeviceInfo info_;
  const std::shared_ptr<Quarantine> quarantine_ = std::make_shared<Quarantine>();
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Life> life_;
};

}  // namespace

std::shared_ptr<Device> CreateWorkerDevice(std::shared_ptr<WorkerSupervisor> supervisor,
                                           int32_t index, DeviceMaker make_device) {
  return std::make_shared<WorkerDevice>(std::move(supervisor), index, std::move(make_device));
}

}  // namespace nnhal::workers
