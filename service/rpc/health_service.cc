#include "service/rpc/health_service.h"

#include <chrono>
#include <thread>

namespace nnhal::service {

HealthService::Response HealthService::Answer(const Request& request) const {
  Response response;
  response.set_status(serving_ ? Response::SERVING : Response::NOT_SERVING);
  if (!request.service().empty() && request.service() != service_) {
    response.set_status(Response::SERVICE_UNKNOWN);
  }
  return response;
}

grpc::Status HealthService::Check(grpc::ServerContext* /*context*/, const Request* request,
                                  Response* response) {
  *response = Answer(*request);
  if (response->status() != Response::SERVICE_UNKNOWN) return grpc::Status::OK;
  return {grpc::StatusCode::NOT_FOUND, "there is no such service"};
}

grpc::Status HealthService::Watch(grpc::ServerContext* context, const Request* request,
                                  grpc::ServerWriter<Response>* stream) {
  const absl::StatusOr<Charge> thread = charge_(*context);
  if (!thread.ok()) {
    return {grpc::StatusCode::RESOURCE_EXHAUSTED, std::string(thread.status().message())};
  }
  stream->Write(Answer(*request));
  while (serving_ && !context->IsCancelled()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  }
  stream->Write(Answer(*request));
  return grpc::Status::OK;
}

}  // namespace nnhal::service
