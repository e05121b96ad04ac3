#include "service/monitoring/meters.h"

#include <algorithm>
#include <numeric>

namespace nnhal::service {

size_t CodeIndex(const absl::Status& status) { return static_cast<size_t>(status.code()); }

std::string CodeName(size_t index) {
  return absl::StatusCodeToString(static_cast<absl::StatusCode>(index));
}

RunCounts& RunCounts::operator+=(const RunCounts& other) {
  models += other.models;
  in_flight += other.in_flight;
  successes += other.successes;
  for (size_t i = 0; i < kStatusCodes; ++i) failures[i] += other.failures[i];
  return *this;
}

int64_t RunCounts::failure_count() const { return std::reduce(failures.begin(), failures.end()); }

RunCounts DeviceMeter::Read() const {
  const std::scoped_lock lock(mutex_);
  RunCounts total = of_departed_models_;
  for (const ModelMeter* model : models_) total += model->Read();
  return total;
}

int64_t DeviceMeter::in_flight() const {
  const std::scoped_lock lock(mutex_);
  int64_t total = 0;
  for (const ModelMeter* model : models_) total += model->in_flight_;
  return total;
}

ModelMeter::ModelMeter(std::shared_ptr<DeviceMeter> device, std::chrono::nanoseconds prepare_time)
    : device_(std::move(device)), prepare_time_(prepare_time) {
  device_->prepares_.Add(prepare_time);
  const std::scoped_lock lock(device_->mutex_);
  device_->models_.insert(this);
}

ModelMeter::~ModelMeter() {
  RunCounts last = Read();
  last.models = 0;
  const std::scoped_lock lock(device_->mutex_);
  device_->models_.erase(this);
  device_->of_departed_models_ += last;
}

RunCounts ModelMeter::Read() const {
  RunCounts read = {.models = 1, .in_flight = in_flight_, .successes = successes_.Read()};
  std::ranges::copy(failures_, read.failures.begin());
  return read;
}

}  // namespace nnhal::service
