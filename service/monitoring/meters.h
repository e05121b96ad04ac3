// Counts runs. A run writes only to its own model's counters, and a reader adds them up.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_set>
#include <utility>

#include "absl/status/status.h"
#include "service/monitoring/latency_histogram.h"

namespace nnhal::service {

inline constexpr size_t kStatusCodes = 17;

// `status`'s code, below kStatusCodes: Abseil reports any other as unknown.
size_t CodeIndex(const absl::Status& status);
std::string CodeName(size_t index);  // "INVALID_ARGUMENT".

struct RunCounts {
  RunCounts& operator+=(const RunCounts& other);
  int64_t failure_count() const;

  int64_t models = 0;
  int64_t in_flight = 0;
  Latencies successes;
  std::array<int64_t, kStatusCodes> failures = {};
};

class ModelMeter;

// Thread-safe.
class DeviceMeter {
 public:
  explicit DeviceMeter(std::string name) : name_(std::move(name)) {}

  const std::string& name() const { return name_; }

  // The runs of all its models, those that are gone included.
  RunCounts Read() const;
  int64_t in_flight() const;
  Latencies prepares() const { return prepares_.Read(); }

 private:
  friend class ModelMeter;

  const std::string name_;
  LatencyHistogram prepares_;
  mutable std::mutex mutex_;
  std::unordered_set<const ModelMeter*> models_;
  RunCounts of_departed_models_;
};

// Thread-safe.
class ModelMeter {
 public:
  // Counts as a run in flight for as long as it lives.
  class InFlight {
   public:
    explicit InFlight(ModelMeter& meter) : count_(meter.in_flight_) {
      count_.fetch_add(1, std::memory_order_relaxed);
    }
    InFlight(const InFlight&) = delete;
    InFlight& operator=(const InFlight&) = delete;
    ~InFlight() { count_.fetch_sub(1, std::memory_order_relaxed); }

   private:
    std::atomic<int64_t>& count_;
  };

  ModelMeter(std::shared_ptr<DeviceMeter> device, std::chrono::nanoseconds prepare_time);
  ModelMeter(const ModelMeter&) = delete;
  ModelMeter& operator=(const ModelMeter&) = delete;
  ~ModelMeter();

  const DeviceMeter& device() const { return *device_; }
  std::chrono::nanoseconds prepare_time() const { return prepare_time_; }

  void Count(const absl::Status& outcome, std::chrono::nanoseconds duration) {
    if (outcome.ok()) return successes_.Add(duration);
    ++failures_[CodeIndex(outcome)];
  }

  RunCounts Read() const;

 private:
  friend class DeviceMeter;

  const std::shared_ptr<DeviceMeter> device_;
  const std::chrono::nanoseconds prepare_time_;
  std::atomic<int64_t> in_flight_ = 0;
  LatencyHistogram successes_;
  std::array<std::atomic<int64_t>, kStatusCodes> failures_ = {};
};

}  // namespace nnhal::service
