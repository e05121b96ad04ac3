#include "service/monitoring/monitor.h"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <span>
#include <vector>

#include "service/monitoring/memory_ledger.h"
#include "service/monitoring/processes.h"

namespace nnhal::service {
namespace {

using Response = v1::GetStatusResponse;
using Seconds = std::chrono::duration<double>;
using Milliseconds = std::chrono::duration<double, std::milli>;
using Microseconds = std::chrono::duration<double, std::micro>;

// Of accounts, of clients and of models, so that no report is large.
constexpr int kMostListed = 1000;

// Root in a container is no operator, nor on a socket with an account of its own.
bool IsOperator(const Peer& peer) {
  return peer.container.empty() && peer.account->name == peer.name &&
         (peer.name == "user:0" || peer.name == Text("user:", geteuid()));
}

// A user sees into their containers, but not out of one.
bool IsOwn(const Peer& viewer, const Peer& client) {
  return viewer == client && (viewer.container.empty() || viewer.container == client.container);
}

// A certificate's name may hold any bytes, and a string in a message must be UTF-8.
std::string AsText(const std::string& name) {
  std::string quoted = Quoted(name);
  return quoted == Text('"', name, '"') ? name : quoted;
}

std::string OperandsText(const std::vector<InterfaceOperand>& operands) {
  if (operands.empty()) return "nothing";
  return Text(operands[0].type, " ", ShapeText(operands[0].dimensions),
              operands.size() > 1 ? Text(" and ", operands.size() - 1, " more") : "");
}

void Encode(const RunCounts& counts, v1::RunStatistics& message) {
  const int64_t runs = counts.successes.count();
  message.set_runs(runs);
  message.set_failures(counts.failure_count());
  message.set_queue_depth(counts.in_flight);
  message.set_mean_us(Microseconds(counts.successes.sum / std::max<int64_t>(runs, 1)).count());
  message.set_median_us(Microseconds(counts.successes.Percentile(50)).count());
  message.set_p99_us(Microseconds(counts.successes.Percentile(99)).count());
}

void Encode(const Account& account, Response::Account& message) {
  message.set_name(AsText(account.name));
  const auto add = [&](std::string_view quota, int64_t used, int64_t limit) {
    Response::Usage& usage = *message.add_quotas();
    usage.set_resource(std::string(quota));
    usage.set_used(used);
    usage.set_limit(limit);
  };
  for (size_t i = 0; i < kResourceNames.size(); ++i) {
    add(kResourceNames[i], account.quotas[i].used(), account.limits[i]);
  }
  add(kCallRateName, account.calls.Used(), account.limits[kCallRate]);
}

void Encode(const Lease& lease, Response::Client& message) {
  message.set_id(lease.id());
  message.set_peer(AsText(lease.owner().name));
  message.set_account(AsText(lease.owner().account->name));
  message.set_pid(lease.owner().pid);
  message.set_program(lease.owner().program);
  message.set_command_line(lease.owner().command_line);
  message.set_age_seconds(Seconds(BootClock::now() - lease.opened()).count());
  lease.ForEach<const Memory>([&](uint64_t /*handle*/, const Memory& pool) {
    message.set_pool_bytes(message.pool_bytes() + pool.size());
  });
}

void Encode(uint64_t handle, const ServedModel& model, Response::Model& message) {
  constexpr const char* kPriorities[] = {"low", "medium", "high"};
  message.set_handle(handle);
  message.set_name(model.name());
  message.set_device(model.meter().device().name());
  if (model.priority()) message.set_priority(kPriorities[static_cast<int>(*model.priority())]);
  message.set_signature(Text(OperandsText(model.interface().inputs), " -> ",
                             OperandsText(model.interface().outputs)));
  message.set_prepare_ms(Milliseconds(model.meter().prepare_time()).count());
  Encode(model.meter().Read(), *message.mutable_statistics());
}

// Why a worker failed may tell of another's model.
void Encode(const WorkerReport& worker, bool shows_all, Response::Worker& message) {
  constexpr const char* kStates[] = {"unused", "starting", "running", "waiting"};
  for (const std::string& device : worker.devices) message.add_devices(device);
  message.set_state(kStates[static_cast<int>(worker.state)]);
  message.set_restarts(worker.restarts);
  if (!shows_all) return;
  message.set_pid(worker.pid);
  message.set_resident_bytes(ResidentBytes(worker.pid));
  message.set_last_failure(worker.last_failure);
}

// One client's models and their memory, at one moment.
struct Holdings {
  std::shared_ptr<const Lease> lease;
  std::vector<Response::Model> listed;  // Of the first models.
  std::vector<HeldMemory> memory;       // Of all.
};

// Only the clients that a viewer sees count as sharers, so it learns nothing of what others hold.
void AddClients(std::vector<Holdings> clients, Response& report) {
  MemoryLedger by_client;
  MemoryLedger by_model;
  for (const Holdings& client : clients) {
    by_client.Add(client.memory);
    for (const HeldMemory& model : client.memory) by_model.Add({&model, 1});
  }
  report.set_client_count(std::ssize(clients));
  for (auto& [lease, listed, memory] : clients | std::views::take(kMostListed)) {
    Response::Client& client = *report.add_clients();
    Encode(*lease, client);
    client.set_model_count(std::ssize(memory));
    const MemoryLedger::Share all = by_client.ShareOf(memory);
    client.set_own_bytes(all.own_bytes + client.pool_bytes());
    client.set_shared_bytes(all.shared_bytes);
    for (size_t i = 0; i < listed.size(); ++i) {
      const MemoryLedger::Share share = by_model.ShareOf({&memory[i], 1});
      listed[i].set_own_bytes(share.own_bytes);
      listed[i].set_shared_bytes(share.shared_bytes);
      *client.add_models() = std::move(listed[i]);
    }
  }
}

}  // namespace

void Monitor::NoteCall(CallType call, const Peer& peer, const absl::Status& outcome) {
  calls_[call.index][CodeIndex(outcome)].fetch_add(1, std::memory_order_relaxed);
  if (outcome.ok()) return;
  const bool is_notable = absl::IsResourceExhausted(outcome) && quota_notices_.IsDue();
  const LogLevel level = is_notable ? LogLevel::kInfo : LogLevel::kDebug;
  if (!IsLogged(level)) return;
  LogLine(level, "call failed",
          {{"peer", peer.name},
           {"pid", peer.pid},
           {"call", std::string(call.name())},
           {"code", CodeName(CodeIndex(outcome))},
           {"error", std::string(outcome.message())}});
}

int64_t Monitor::TotalUse(Resource resource) const {
  int64_t total = 0;
  for (const auto& account : accounts_.All()) total += (*account)[resource].used();
  return total;
}

Response Monitor::Report(const Peer& viewer) const {
  const bool shows_all = IsOperator(viewer);
  Response report;
  report.set_version(version_);
  report.set_uptime_seconds(Seconds(BootClock::now() - started_).count());
  report.set_shows_all(shows_all);
  if (shows_all) report.set_resident_bytes(ResidentBytes());

  std::map<std::string, const Account*> accounts = {{viewer.account->name, viewer.account.get()}};
  std::map<const DeviceMeter*, RunCounts> own_runs;
  std::vector<Holdings> clients;
  int listed_models = 0;
  for (const std::shared_ptr<const Lease>& lease : leases_.All()) {
    if (!shows_all && !IsOwn(viewer, lease->owner())) continue;
    accounts.emplace(lease->owner().account->name, lease->owner().account.get());
    Holdings& client = clients.emplace_back(Holdings{lease});
    lease->ForEach<const ServedModel>([&](uint64_t handle, const ServedModel& model) {
      client.memory.push_back(model.prepared().held_memory());
      if (listed_models++ < kMostListed) Encode(handle, model, client.listed.emplace_back());
      if (!shows_all) own_runs[&model.meter().device()] += model.meter().Read();
    });
  }
  AddClients(std::move(clients), report);
  for (const auto& [name, account] : accounts) {
    if (report.accounts_size() < kMostListed) Encode(*account, *report.add_accounts());
  }
  for (const std::shared_ptr<DeviceMeter>& meter : devices_) {
    RunCounts counts = shows_all ? meter->Read() : own_runs[meter.get()];
    counts.in_flight = meter->in_flight();
    Response::Device& device = *report.add_devices();
    device.set_name(meter->name());
    device.set_models(counts.models);
    Encode(counts, *device.mutable_statistics());
  }
  for (const WorkerReporter& worker : workers_) Encode(worker(), shows_all, *report.add_workers());
  return report;
}

}  // namespace nnhal::service
