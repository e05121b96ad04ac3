#include "service/monitoring/metrics_server.h"

#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include <chrono>
#include <exception>
#include <limits>
#include <utility>
#include <vector>

#include "hal/base/status.h"
#include "proto/tcp.h"
#include "service/monitoring/monitor.h"
#include "service/monitoring/processes.h"

namespace nnhal::service {
namespace {

using prometheus::MetricFamily;
using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;
using Seconds = std::chrono::duration<double>;

void Add(MetricFamily& family, Labels labels, double value) {
  prometheus::ClientMetric& metric = family.metric.emplace_back();
  metric.label = std::move(labels);
  (family.type == MetricType::Counter ? metric.counter.value : metric.gauge.value) = value;
}

void Add(MetricFamily& family, Labels labels, const Latencies& latencies) {
  prometheus::ClientMetric& metric = family.metric.emplace_back();
  metric.label = std::move(labels);
  auto& [count, sum, buckets] = metric.histogram;
  count = latencies.count();
  sum = latencies.sum.count();
  for (std::chrono::microseconds bound{2}; bound < std::chrono::minutes(1); bound *= 2) {
    buckets.push_back({static_cast<uint64_t>(latencies.CountUpTo(bound)), Seconds(bound).count()});
  }
  buckets.push_back({count, std::numeric_limits<double>::infinity()});
}

MetricFamily Single(const char* name, const char* help, double value,
                    MetricType type = MetricType::Gauge, Labels labels = {}) {
  MetricFamily family = {name, help, type};
  Add(family, std::move(labels), value);
  return family;
}

void CollectBudget(const Budget& budget, std::vector<MetricFamily>& families) {
  const std::pair<const char*, const Quota&> parts[] = {{"memory_bytes", budget.memory},
                                                        {"overhead_bytes", budget.overhead},
                                                        {"descriptors", budget.descriptors},
                                                        {"threads", budget.threads},
                                                        {"mappings", budget.mappings}};
  for (const auto& [name, quota] : parts) {
    families.push_back(Single(Text("nnhal_budget_limit_", name).c_str(),
                              "What all accounts may have together.", quota.limit()));
    families.push_back(Single(Text("nnhal_budget_used_", name).c_str(),
                              "What all accounts have together.", quota.used()));
  }
}

void CollectDevices(const Monitor& monitor, std::vector<MetricFamily>& families) {
  MetricFamily models = {"nnhal_models", "Prepared models.", MetricType::Gauge};
  MetricFamily depth = {"nnhal_queue_depth", "Runs that have begun and not ended.",
                        MetricType::Gauge};
  MetricFamily runs = {"nnhal_run_duration_seconds",
                       "Runs that succeeded, with their wait for the device.",
                       MetricType::Histogram};
  MetricFamily failures = {"nnhal_run_failures_total", "Runs that began and failed.",
                           MetricType::Counter};
  MetricFamily prepares = {"nnhal_prepare_duration_seconds",
                           "Models that were compiled, or loaded from a cache.",
                           MetricType::Histogram};
  for (const std::shared_ptr<DeviceMeter>& meter : monitor.devices()) {
    const prometheus::ClientMetric::Label device = {"device", meter->name()};
    const RunCounts counts = meter->Read();
    Add(models, {device}, counts.models);
    Add(depth, {device}, counts.in_flight);
    Add(runs, {device}, counts.successes);
    Add(prepares, {device}, meter->prepares());
    // From zero on, or rate() would miss the first failure.
    for (size_t code = 1; code < kStatusCodes; ++code) {
      Add(failures, {device, {"code", CodeName(code)}}, counts.failures[code]);
    }
  }
  families.insert(families.end(), {models, depth, runs, failures, prepares});
}

void CollectWorkers(const Monitor& monitor, std::vector<MetricFamily>& families) {
  MetricFamily down = {"nnhal_worker_down", "1 while a worker that has failed is not yet back.",
                       MetricType::Gauge};
  MetricFamily restarts = {"nnhal_worker_restarts_total", "Starts of a worker after its first.",
                           MetricType::Counter};
  MetricFamily memory = {"nnhal_worker_resident_memory_bytes", "Resident memory of a worker.",
                         MetricType::Gauge};
  for (const WorkerReporter& reporter : monitor.workers()) {
    const WorkerReport worker = reporter();
    const bool is_down =
        worker.state != WorkerReport::State::kRunning && !worker.last_failure.empty();
    for (const std::string& device : worker.devices) {
      Add(down, {{"device", device}}, is_down ? 1 : 0);
      Add(restarts, {{"device", device}}, worker.restarts);
      Add(memory, {{"device", device}}, ResidentBytes(worker.pid));
    }
  }
  if (!monitor.workers().empty()) families.insert(families.end(), {down, restarts, memory});
}

MetricFamily CollectCalls(const Monitor& monitor) {
  MetricFamily calls = {"nnhal_calls_total", "gRPC calls that have ended.", MetricType::Counter};
  for (size_t call = 0; call < std::size(kCallNames); ++call) {
    for (size_t code = 0; code < kStatusCodes; ++code) {
      const int64_t count = monitor.calls(call, code);
      if (count == 0 && code != 0) continue;
      Add(calls, {{"call", std::string(kCallNames[call])}, {"code", CodeName(code)}}, count);
    }
  }
  return calls;
}

// Reads the daemon's own counters at each scrape. The library's would cost a run a lock.
class Collector final : public prometheus::Collectable {
 public:
  explicit Collector(const Monitor& monitor) : monitor_(monitor) {}

  std::vector<MetricFamily> Collect() const override {
    std::vector<MetricFamily> families = {
        Single("nnhal_build_info", "The daemon's version.", 1, MetricType::Gauge,
               {{"version", monitor_.version()}}),
        Single("nnhal_clients", "Open leases.", monitor_.TotalUse(Resource::kLeases)),
        Single("nnhal_memory_bytes", "Memory that is charged to clients.",
               monitor_.TotalUse(Resource::kMemory)),
        Single("nnhal_pools", "Pools and driver buffers.", monitor_.TotalUse(Resource::kPools)),
        CollectCalls(monitor_),
        Single("process_start_time_seconds", "When the daemon started, in Unix time.",
               started_.count()),
        Single("process_cpu_seconds_total", "User and system time.", CpuSeconds(),
               MetricType::Counter),
        Single("process_resident_memory_bytes", "Resident memory.", ResidentBytes()),
        Single("process_open_fds", "Open file descriptors.", OpenDescriptors())};
    CollectBudget(monitor_.budget(), families);
    CollectDevices(monitor_, families);
    CollectWorkers(monitor_, families);
    return families;
  }

 private:
  const Monitor& monitor_;
  const Seconds started_ = std::chrono::system_clock::now().time_since_epoch();
};

class PrometheusServer final : public MetricsServer {
 public:
  PrometheusServer(const std::string& address, const Monitor& monitor)
      : collector_(std::make_shared<Collector>(monitor)),
        exposer_({"listening_ports", address, "num_threads", "2", "request_timeout_ms", "2000"}) {
    exposer_.RegisterCollectable(collector_);
  }

  int port() const override { return exposer_.GetListeningPorts().front(); }

 private:
  const std::shared_ptr<Collector> collector_;
  prometheus::Exposer exposer_;
};

}  // namespace

absl::Status MetricsServer::CheckAddress(const std::string& address) {
  // The library would take a list too, and a bare port for every interface.
  if (proto::SplitAddress(address).ok() && address.find(',') == std::string::npos) {
    return absl::OkStatus();
  }
  return InvalidArgument("the address must be HOST:PORT, such as 127.0.0.1:9464");
}

absl::StatusOr<std::unique_ptr<MetricsServer>> MetricsServer::Start(const std::string& address,
                                                                    const Monitor& monitor) {
  NNHAL_RETURN_IF_ERROR(CheckAddress(address));
  try {
    return std::make_unique<PrometheusServer>(address, monitor);
  } catch (const std::exception&) {
    return GeneralFailure("the address is in use, or not this machine's");
  }
}

}  // namespace nnhal::service
