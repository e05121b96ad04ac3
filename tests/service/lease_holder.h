#pragma once

#include <memory>
#include <string>

#include "proto/call_codec.h"
#include "service/calls/handlers.h"
#include "tests/vts/protocol/models.h"

namespace nnhal::service {

// A client with no transport. The daemon maps its pools anew, as it does those that are handed
// over.
class LeaseHolder {
 public:
  LeaseHolder(const Handlers& handlers, LeaseTable& leases, const Peer& peer)
      : handlers_(handlers), peer_(peer), id_(*leases.Open(peer)), lease_(*leases.Use(id_, peer)) {}
  LeaseHolder(const LeaseHolder&) = delete;
  LeaseHolder& operator=(const LeaseHolder&) = delete;
  ~LeaseHolder() { lease_->End(); }

  Lease& lease() const { return *lease_; }

  template <typename Message, typename Response>
  absl::StatusOr<Response> Call(absl::Status (Handlers::*method)(Caller&, const Message&, Response&)
                                    const,
                                Message message) const {
    Caller caller = {peer_};
    Response response;
    message.set_lease(id_);
    NNHAL_RETURN_IF_ERROR((handlers_.*method)(caller, message, response));
    return response;
  }

  absl::StatusOr<uint64_t> HandOver(const Memory& pool) const {
    return lease_->AddPool(pool.size(), [&] {
      return Memory::MapShared(UniqueFd(dup(pool.fd())), pool.file_offset(), pool.size(),
                               pool.protection());
    });
  }

  // It releases the model's pools afterwards, as the SDK does.
  absl::StatusOr<uint64_t> Prepare(const ValidatedModel& model, const std::string& device,
                                   v1::PrepareModelRequest request = {}) const {
    HandedOver pools(*this);
    request.set_device(device);
    NNHAL_RETURN_IF_ERROR(proto::Encode(*model, pools.source(), *request.mutable_model()));
    NNHAL_ASSIGN_OR_RETURN(const auto response, Call(&Handlers::PrepareModel, request));
    return response.model();
  }

  // For a model with one float input, and one float output of `count` elements.
  absl::StatusOr<vts::Numbers> Run(uint64_t model, const vts::Numbers& input, size_t count) const {
    HandedOver pools(*this);
    const auto output = vts::PoolOf(vts::Numbers(count));
    v1::ExecuteRequest run;
    run.set_model(model);
    NNHAL_RETURN_IF_ERROR(proto::Encode(vts::RequestOn({vts::PoolOf(input)}, {output}),
                                        pools.source(), *run.mutable_request()));
    NNHAL_RETURN_IF_ERROR(Call(&Handlers::Execute, run).status());
    return vts::ValuesIn(*output);
  }

 private:
  // Pools that are handed over for one call.
  class HandedOver {
   public:
    explicit HandedOver(const LeaseHolder& client) : client_(client) {}
    HandedOver(const HandedOver&) = delete;
    HandedOver& operator=(const HandedOver&) = delete;
    ~HandedOver() {
      for (const uint64_t handle : handles_) client_.lease().Release(handle).IgnoreError();
    }

    proto::HandleSource source() {
      return {[this](const Memory& pool) -> absl::StatusOr<uint64_t> {
        NNHAL_ASSIGN_OR_RETURN(const uint64_t handle, client_.HandOver(pool));
        return handles_.emplace_back(handle);
      }};
    }

   private:
    const LeaseHolder& client_;
    std::vector<uint64_t> handles_;
  };

  const Handlers& handlers_;
  const Peer peer_;
  const std::string id_;
  const std::shared_ptr<Lease> lease_;
};

}  // namespace nnhal::service
