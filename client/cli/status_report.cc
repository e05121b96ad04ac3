#include "client/cli/status_report.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "client/cli/columns.h"
#include "client/cli/json.h"
#include "client/cli/results.h"
#include "hal/base/byte_size.h"
#include "hal/base/text.h"

namespace nnhal::cli {
namespace {

std::string AgeText(double seconds) {
  constexpr std::pair<double, const char*> kUnits[] = {{86'400, " d"}, {3600, " h"}, {60, " min"}};
  for (const auto& [length, name] : kUnits) {
    if (seconds >= 2 * length) return FixedText(std::floor(seconds / length), 0) + name;
  }
  return FixedText(std::floor(seconds), 0) + " s";
}

std::string LatencyText(const RunStatistics& statistics, double microseconds) {
  if (statistics.runs == 0) return "-";
  if (microseconds < 1e3) return FixedText(microseconds) + " us";
  return microseconds < 1e6 ? FixedText(microseconds / 1e3) + " ms"
                            : FixedText(microseconds / 1e6) + " s";
}

std::string OrDash(const std::string& text) { return text.empty() ? "-" : Printable(text); }

std::string QuotaText(const AccountStatus& account, const std::string& resource) {
  const auto quota = std::ranges::find(account.quotas, resource, &QuotaStatus::resource);
  if (quota == account.quotas.end()) return "-";
  if (resource != "memory") return Text(quota->used, " / ", quota->limit);
  return SizeText(quota->used) + " / " + SizeText(quota->limit);
}

std::string DeviceTable(const DaemonStatus& daemon) {
  Rows rows = {{"DEVICE", "MODELS", "QUEUE", "RUNS", "FAILED", "MEDIAN", "P99"}};
  for (const auto& [name, models, runs] : daemon.devices) {
    rows.push_back({Printable(name), Text(models), Text(runs.queue_depth), Text(runs.runs),
                    Text(runs.failures), LatencyText(runs, runs.median_us),
                    LatencyText(runs, runs.p99_us)});
  }
  return ColumnsText("<>>>>>>", rows);
}

std::string WorkerTable(const DaemonStatus& daemon) {
  Rows rows = {{"WORKER OF", "STATE", "PID", "RESIDENT", "RESTARTS", "LAST FAILURE"}};
  for (const auto& [devices, state, restarts, pid, resident_bytes, failure] : daemon.workers) {
    rows.push_back({Printable(absl::StrJoin(devices, ",")), Printable(state),
                    pid > 0 ? Text(pid) : "-", pid > 0 ? SizeText(resident_bytes) : "-",
                    Text(restarts), OrDash(failure)});
  }
  return rows.size() > 1 ? ColumnsText("<<>>><", rows) + "\n" : "";
}

std::string AccountTable(const DaemonStatus& daemon) {
  Rows rows = {{"ACCOUNT", "MEMORY", "MODELS", "POOLS", "QUEUED WORK"}};
  for (const AccountStatus& account : daemon.accounts) {
    rows.push_back({Printable(account.name), QuotaText(account, "memory"),
                    QuotaText(account, "models"), QuotaText(account, "pools"),
                    QuotaText(account, "queued-work")});
  }
  return ColumnsText("<>>>>", rows);
}

// The texts that users choose come last, since they may be long.
std::string ClientTables(const DaemonStatus& daemon) {
  Rows clients = {{"CLIENT", "WHO", "PID", "AGE", "MODELS", "ALONE", "SHARED", "COMMAND"}};
  Rows models = {{"CLIENT", "MODEL", "DEVICE", "PRIORITY", "QUEUE", "RUNS", "FAILED", "MEDIAN",
                  "P99", "ALONE", "SHARED", "NAME"}};
  for (const ClientStatus& client : daemon.clients) {
    clients.push_back({Text(client.id), Printable(client.peer),
                       client.pid > 0 ? Text(client.pid) : "-", AgeText(client.age_seconds),
                       Text(client.model_count), SizeText(client.own_bytes),
                       SizeText(client.shared_bytes),
                       OrDash(client.command_line.empty() ? client.program : client.command_line)});
    for (const ModelStatus& model : client.models) {
      const RunStatistics& runs = model.statistics;
      models.push_back({Text(client.id), Text(model.handle), Printable(model.device),
                        OrDash(model.priority), Text(runs.queue_depth), Text(runs.runs),
                        Text(runs.failures), LatencyText(runs, runs.median_us),
                        LatencyText(runs, runs.p99_us), SizeText(model.own_bytes),
                        SizeText(model.shared_bytes),
                        Printable(model.name.empty() ? model.signature : model.name)});
    }
  }
  return (clients.size() > 1 ? "\n" + ColumnsText("<<>>>>><", clients) : "") +
         (models.size() > 1 ? "\n" + ColumnsText("<<<<>>>>>>><", models) : "");
}

std::string DaemonText(const DaemonStatus& daemon) {
  const std::string clients = Counted(daemon.client_count, "client");
  return Text(Printable(daemon.address), ": nnhald ", Printable(daemon.version), ", up ",
              AgeText(daemon.uptime_seconds), ", ",
              daemon.shows_all ? Text(SizeText(daemon.resident_bytes), " resident, ", clients)
                               : clients + " of yours (only root sees those of others)",
              "\n\n", DeviceTable(daemon), "\n", WorkerTable(daemon), AccountTable(daemon),
              ClientTables(daemon));
}

Json WithStatistics(Json object, const RunStatistics& statistics) {
  object["queue_depth"] = statistics.queue_depth;
  object["runs"] = statistics.runs;
  object["failures"] = statistics.failures;
  object["mean_us"] = statistics.mean_us;
  object["median_us"] = statistics.median_us;
  object["p99_us"] = statistics.p99_us;
  return object;
}

Json ToJson(const ClientStatus& client) {
  Json models = Json::array();
  for (const ModelStatus& model : client.models) {
    models.push_back(WithStatistics({{"handle", model.handle},
                                     {"name", model.name},
                                     {"device", model.device},
                                     {"priority", model.priority},
                                     {"signature", model.signature},
                                     {"prepare_ms", model.prepare_ms},
                                     {"own_bytes", model.own_bytes},
                                     {"shared_bytes", model.shared_bytes}},
                                    model.statistics));
  }
  return {{"id", client.id},
          {"peer", client.peer},
          {"account", client.account},
          {"pid", client.pid},
          {"program", client.program},
          {"command_line", client.command_line},
          {"age_seconds", client.age_seconds},
          {"pool_bytes", client.pool_bytes},
          {"own_bytes", client.own_bytes},
          {"shared_bytes", client.shared_bytes},
          {"model_count", client.model_count},
          {"models", models}};
}

Json ToJson(const DaemonStatus& daemon) {
  Json devices = Json::array();
  for (const auto& [name, models, statistics] : daemon.devices) {
    devices.push_back(WithStatistics({{"name", name}, {"models", models}}, statistics));
  }
  Json workers = Json::array();
  for (const WorkerStatus& worker : daemon.workers) {
    workers.push_back({{"devices", worker.devices},
                       {"state", worker.state},
                       {"pid", worker.pid},
                       {"resident_bytes", worker.resident_bytes},
                       {"restarts", worker.restarts},
                       {"last_failure", worker.last_failure}});
  }
  Json accounts = Json::array();
  for (const AccountStatus& account : daemon.accounts) {
    Json quotas = Json::object();
    for (const auto& [resource, used, limit] : account.quotas) {
      quotas[resource] = {{"used", used}, {"limit", limit}};
    }
    accounts.push_back({{"name", account.name}, {"quotas", quotas}});
  }
  Json clients = Json::array();
  for (const ClientStatus& client : daemon.clients) clients.push_back(ToJson(client));
  return {{"address", daemon.address},
          {"version", daemon.version},
          {"uptime_seconds", daemon.uptime_seconds},
          {"shows_all", daemon.shows_all},
          {"resident_bytes", daemon.resident_bytes},
          {"devices", devices},
          {"workers", workers},
          {"accounts", accounts},
          {"client_count", daemon.client_count},
          {"clients", clients}};
}

}  // namespace

std::string StatusText(std::span<const DaemonStatus> daemons) {
  std::string text;
  for (const DaemonStatus& daemon : daemons) {
    text += (text.empty() ? "" : "\n") + DaemonText(daemon);
  }
  return text;
}

std::string StatusJson(std::span<const DaemonStatus> daemons) {
  Json list = Json::array();
  for (const DaemonStatus& daemon : daemons) list.push_back(ToJson(daemon));
  return JsonText({{"daemons", list}});
}

}  // namespace nnhal::cli
