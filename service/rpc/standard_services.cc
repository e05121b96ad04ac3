#include "service/rpc/standard_services.h"

#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "health.pb.h"
#include "reflection.pb.h"

namespace nnhal::service {
namespace {

using google::protobuf::DescriptorPool;
using google::protobuf::FileDescriptor;
using HealthRequest = grpc::health::v1::HealthCheckRequest;
using HealthResponse = grpc::health::v1::HealthCheckResponse;
using Question = grpc::reflection::v1alpha::ServerReflectionRequest;
using Answer = grpc::reflection::v1alpha::ServerReflectionResponse;

constexpr const char* kDeviceService = "nnhal.v1.DeviceService";
constexpr const char* kServices[] = {kDeviceService, "nnhal.v1.StatusService",
                                     "grpc.health.v1.Health",
                                     "grpc.reflection.v1alpha.ServerReflection"};

HealthResponse HealthOf(const HealthRequest& request, const std::stop_token& stopping) {
  HealthResponse response;
  const bool is_known = request.service().empty() || request.service() == kDeviceService;
  response.set_status(!is_known                   ? HealthResponse::SERVICE_UNKNOWN
                      : stopping.stop_requested() ? HealthResponse::NOT_SERVING
                                                  : HealthResponse::SERVING);
  return response;
}

// Adds the file and all that it imports.
absl::Status AddFiles(const FileDescriptor* first, Answer& answer) {
  if (first == nullptr) return absl::NotFoundError("there is no such file or symbol");
  std::vector<const FileDescriptor*> files = {first};
  for (size_t i = 0; i < files.size(); ++i) {
    const FileDescriptor& file = *files[i];
    for (int k = 0; k < file.dependency_count(); ++k) {
      const FileDescriptor* imported = file.dependency(k);
      if (std::ranges::count(files, imported) == 0) files.push_back(imported);
    }
    google::protobuf::FileDescriptorProto description;
    file.CopyTo(&description);
    answer.mutable_file_descriptor_response()->add_file_descriptor_proto(
        description.SerializeAsString());
  }
  return absl::OkStatus();
}

// No message of ours has extensions.
absl::Status FillIn(const Question& question, Answer& answer) {
  const DescriptorPool& pool = *DescriptorPool::generated_pool();
  switch (question.message_request_case()) {
    case Question::kListServices:
      for (const char* name : kServices) {
        answer.mutable_list_services_response()->add_service()->set_name(name);
      }
      return absl::OkStatus();
    case Question::kFileByFilename:
      return AddFiles(pool.FindFileByName(question.file_by_filename()), answer);
    case Question::kFileContainingSymbol:
      return AddFiles(pool.FindFileContainingSymbol(question.file_containing_symbol()), answer);
    case Question::kFileContainingExtension:
      return absl::NotFoundError("there is no such extension");
    case Question::kAllExtensionNumbersOfType: {
      const std::string& type = question.all_extension_numbers_of_type();
      if (pool.FindMessageTypeByName(type) == nullptr) {
        return absl::NotFoundError("there is no such type");
      }
      answer.mutable_all_extension_numbers_response()->set_base_type_name(type);
      return absl::OkStatus();
    }
    case Question::MESSAGE_REQUEST_NOT_SET:
      break;
  }
  return Unsupported("the request asks nothing that this daemon knows");
}

}  // namespace

absl::Status CheckHealth(Exchange& exchange, const std::stop_token& stopping) {
  NNHAL_ASSIGN_OR_RETURN(const auto request, exchange.First<HealthRequest>());
  const HealthResponse response = HealthOf(request, stopping);
  if (response.status() != HealthResponse::SERVICE_UNKNOWN) return exchange.Report(response);
  return absl::NotFoundError("there is no such service");
}

absl::Status WatchHealth(Exchange& exchange, const std::stop_token& stopping) {
  NNHAL_ASSIGN_OR_RETURN(const auto request, exchange.First<HealthRequest>());
  NNHAL_RETURN_IF_ERROR(exchange.Report(HealthOf(request, stopping)));
  std::stop_source ended = exchange.call().cancellation();
  const std::stop_callback link(stopping, [&ended] { ended.request_stop(); });
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait(lock, ended.get_token(), [] { return false; });
  return exchange.Report(HealthOf(request, stopping));
}

absl::Status Reflect(Exchange& exchange) {
  while (true) {
    Answer answer;
    Question& question = *answer.mutable_original_request();
    NNHAL_ASSIGN_OR_RETURN(const bool is_asked, exchange.Next(question));
    if (!is_asked) return absl::OkStatus();
    answer.set_valid_host(question.host());
    if (const absl::Status status = FillIn(question, answer); !status.ok()) {
      answer.mutable_error_response()->set_error_code(static_cast<int>(status.code()));
      answer.mutable_error_response()->set_error_message(std::string(status.message()));
    }
    NNHAL_RETURN_IF_ERROR(exchange.Report(answer));
    std::this_thread::sleep_for(TimeUntil(exchange.call().peer().account->waste.Book()));
  }
}

}  // namespace nnhal::service
