#include "driver/driver.h"

#include <utility>

#include "driver/analysis.h"
#include "driver/build_version.h"
#include "driver/model_plan.h"
#include "driver/pool_importer.h"
#include "driver/prepared_model.h"
#include "hal/status.h"

namespace nnhal::driver {
namespace {

DeviceInfo Describe(const BackendInfo& backend) {
  return {backend.name, BuildVersion(), backend.type, backend.capabilities};
}

class DriverDevice final : public Device {
 public:
  DriverDevice(std::shared_ptr<Backend> backend, std::shared_ptr<Backend> folder)
      : info_(Describe(backend->info())),
        importer_(std::move(backend)),
        folder_(std::move(folder)) {}

  const DeviceInfo& info() const override { return info_; }

  absl::StatusOr<std::vector<OperationSupport>> GetSupportedOperations(
      const ValidatedModel& model) const override {
    NNHAL_ASSIGN_OR_RETURN(const ModelFacts facts,
                           AnalyzeModel(model, importer_.backend(), *folder_, kNoDeadline));
    std::vector<OperationSupport> verdicts;
    verdicts.reserve(facts.main->operations.size());
    for (const OperationFacts& operation : facts.main->operations) {
      verdicts.push_back({operation.support.ok(), std::string(operation.support.message())});
    }
    return verdicts;
  }

  absl::StatusOr<std::shared_ptr<PreparedModel>> Prepare(
      const ValidatedModel& model, const PrepareOptions& options) const override {
    NNHAL_RETURN_IF_ERROR(ValidateOptions(options));
    NNHAL_ASSIGN_OR_RETURN(const ModelFacts facts,
                           AnalyzeModel(model, importer_.backend(), *folder_, options.deadline));
    NNHAL_RETURN_IF_ERROR(FirstRefusal(*facts.main));
    NNHAL_ASSIGN_OR_RETURN(auto plan, PlanModel(facts, importer_.backend()));
    return std::make_shared<DriverPreparedModel>(importer_, model.interface(), std::move(plan));
  }

 private:
  const DeviceInfo info_;
  const PoolImporter importer_;
  const std::shared_ptr<Backend> folder_;
};

}  // namespace

std::shared_ptr<Device> CreateDevice(std::shared_ptr<Backend> backend,
                                     std::shared_ptr<Backend> folder) {
  return std::make_shared<DriverDevice>(std::move(backend), std::move(folder));
}

}  // namespace nnhal::driver
