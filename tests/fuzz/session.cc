#include "tests/fuzz/session.h"

#include <thread>

#include "driver/driver.h"
#include "proto/model_codec.h"
#include "service/monitoring/log.h"
#include "tests/fuzz/target.h"
#include "tests/vts/protocol/models.h"
#include "vendor/cpu/cpu_backend.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

service::Policy SmallQuota() {
  service::Policy policy;
  Require(policy.AddQuota("default", "memory=16M").ok(), "the quota is refused");
  return policy;
}

std::vector<const FieldDescriptor*> FieldsOf(const Message& message) {
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return fields;
}

// No other field of the protocol has this type.
bool IsHandle(const FieldDescriptor* field) {
  return field->type() == FieldDescriptor::TYPE_UINT64;
}

}  // namespace

Daemon& Daemon::Get() {
  service::SetLogLevel(service::LogLevel::kError);
  static Daemon daemon = {
      .leases = service::LeaseTable(kLeaseIdleTimeout),
      .key = service::CacheKey(""),
      .accounts = service::Accounts(SmallQuota()),
      .devices = {driver::CreateDevice(cpu::CreateBackend({.threads = 2}),
                                       reference::CreateBackend()),
                  driver::CreateDevice(reference::CreateBackend(), reference::CreateBackend())},
      .handlers = {daemon.devices, daemon.leases, daemon.key}};
  return daemon;
}

Session::Session()
    : peer(Daemon::Get().accounts.Identify("user:1", "")),
      lease_id(Daemon::Get().leases.Open(peer).value()),
      lease(Daemon::Get().leases.Use(lease_id, peer).value()) {}

Session::~Session() {
  lease = nullptr;
  Daemon::Get().leases.EndAll();
  // A fenced run that is cancelled ends in its own time.
  const Deadline end = DeadlineAfter(std::chrono::seconds(20));
  for (size_t i = 0; i < peer.account->quotas.size(); ++i) {
    while (peer.account->quotas[i].used() != 0) {
      Require(!HasPassed(end), Text("a charge of ", service::kResourceNames[i], " was left"));
      std::this_thread::yield();
    }
  }
}

service::Caller Session::NewCaller() const { return {peer, DeadlineAfter(patience_)}; }

void Session::CheckOutcome(const absl::Status& status) {
  Require(status.ok() || !status.message().empty(), "an error does not name its cause");
}

absl::StatusOr<uint64_t> Session::Prepare(const std::string& device, const v1::Model& model) const {
  v1::PrepareModelRequest request;
  request.set_lease(lease_id);
  request.set_device(device);
  *request.mutable_model() = model;
  NNHAL_ASSIGN_OR_RETURN(const auto response, Call(&service::Handlers::PrepareModel, request));
  return response.model();
}

void Session::AddFixtures() {
  static const std::vector<v1::Model> kModels = [] {
    std::vector<v1::Model> messages;
    for (const ValidatedModel& model : {vts::Doubler(), vts::SumAndDifference(), vts::TimesTen(2),
                                        vts::Doubler(Float32Tensor({0}))}) {
      Require(proto::Encode(*model, {}, messages.emplace_back()).ok(), "a fixture is not encoded");
    }
    return messages;
  }();
  // They must be made, however busy the machine is.
  const auto usual = std::exchange(patience_, std::chrono::hours(1));
  for (const v1::Model& model : kModels) handles_.push_back(Prepare("cpu", model).value());
  patience_ = usual;
  for (const int64_t size : {8, 64, 8192}) {
    handles_.push_back(lease->AddPool(size, [&] { return Memory::CreateShared(size); }).value());
  }
}

void Session::Remember(const Message& response) {
  for (const FieldDescriptor* field : FieldsOf(response)) {
    if (IsHandle(field)) handles_.push_back(response.GetReflection()->GetUInt64(response, field));
  }
}

uint64_t Session::HandleAt(uint64_t index) const {
  return index - 1 < handles_.size() ? handles_[index - 1] : index;
}

void Session::Translate(Message& request) const {
  const google::protobuf::Reflection& reflection = *request.GetReflection();
  if (const FieldDescriptor* field = request.GetDescriptor()->FindFieldByName("lease");
      field != nullptr && reflection.GetString(request, field).empty()) {
    reflection.SetString(&request, field, lease_id);
  }
  for (const FieldDescriptor* field : FieldsOf(request)) {
    const bool is_message = field->type() == FieldDescriptor::TYPE_MESSAGE;
    if (!field->is_repeated()) {
      if (is_message) Translate(*reflection.MutableMessage(&request, field));
      if (IsHandle(field)) {
        reflection.SetUInt64(&request, field, HandleAt(reflection.GetUInt64(request, field)));
      }
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(request, field); ++i) {
      if (is_message) Translate(*reflection.MutableRepeatedMessage(&request, field, i));
      if (IsHandle(field)) {
        const uint64_t handle = HandleAt(reflection.GetRepeatedUInt64(request, field, i));
        reflection.SetRepeatedUInt64(&request, field, i, handle);
      }
    }
  }
}

}  // namespace nnhal::fuzz
