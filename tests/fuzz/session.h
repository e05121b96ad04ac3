#pragma once

#include <google/protobuf/message.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "service/calls/handlers.h"

namespace nnhal::fuzz {

// The daemon's handlers over `cpu` and `reference`, in this process, with a small quota of memory.
struct Daemon {
  static Daemon& Get();

  service::LeaseTable leases;
  service::CacheKey key;
  service::Accounts accounts;
  std::vector<std::shared_ptr<Device>> devices;  // `cpu` is the first.
  service::Handlers handlers;
};

// One client's lease. When it ends, all that was charged to the client must have come back.
class Session {
 public:
  Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  template <typename Request, typename Response>
  using Handler = absl::Status (service::Handlers::*)(service::Caller&, const Request&,
                                                      Response&) const;

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(Handler<Request, Response> handler, const Request& request) const {
    service::Caller caller = NewCaller();
    Response response;
    absl::Status status = (Daemon::Get().handlers.*handler)(caller, request, response);
    CheckOutcome(status);
    if (!status.ok()) return status;
    return response;
  }

  service::Caller NewCaller() const;
  absl::StatusOr<uint64_t> Prepare(const std::string& device, const v1::Model& model) const;

  // Makes the handles 1 to 4 models: Doubler, SumAndDifference, TimesTen, and a Doubler of any
  // length. Then 5 to 7 are shared pools of 8, 64 and 8192 bytes.
  void AddFixtures();

  // Notes each handle in a response, and turns each index in a request into its handle.
  void Remember(const google::protobuf::Message& response);
  void Translate(google::protobuf::Message& request) const;
  uint64_t HandleAt(uint64_t index) const;

  const service::Peer peer;
  const std::string lease_id;
  std::shared_ptr<service::Lease> lease;

 private:
  static void CheckOutcome(const absl::Status& status);

  std::chrono::milliseconds patience_{500};  // With each call.
  std::vector<uint64_t> handles_;
};

}  // namespace nnhal::fuzz
