#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "hal/base/quota.h"
#include "health.grpc.pb.h"

namespace nnhal::service {

// gRPC has a health service of its own, but that one starts polling threads for callbacks. They
// take over every connection, and add a wake-up to each call.
class HealthService final : public grpc::health::v1::Health::Service {
 public:
  // A watch keeps a thread, which this charges to the caller.
  using ChargeThread = std::function<absl::StatusOr<Charge>(const grpc::ServerContext&)>;

  HealthService(std::string service, ChargeThread charge)
      : service_(std::move(service)), charge_(std::move(charge)) {}

  // Tells the watchers, and ends their streams.
  void StopServing() { serving_ = false; }

 private:
  using Request = grpc::health::v1::HealthCheckRequest;
  using Response = grpc::health::v1::HealthCheckResponse;

  grpc::Status Check(grpc::ServerContext* context, const Request* request,
                     Response* response) override;
  grpc::Status Watch(grpc::ServerContext* context, const Request* request,
                     grpc::ServerWriter<Response>* stream) override;
  Response Answer(const Request& request) const;

  const std::string service_;
  const ChargeThread charge_;
  std::atomic<bool> serving_ = true;
};

}  // namespace nnhal::service
