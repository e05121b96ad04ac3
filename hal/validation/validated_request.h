#pragma once

#include <utility>

#include "absl/status/statusor.h"
#include "hal/model/request.h"
#include "hal/validation/model_interface.h"

namespace nnhal {

// A request that obeys every rule of docs/validation.md for one model. Only ValidateRequest makes
// one. It keeps its pools mapped, and can be run any number of times.
//
// Each argument's dimensions include all that the model knows. So those of an input are resolved,
// and those of an output are declared.
class ValidatedRequest {
 public:
  const Request& operator*() const { return request_; }
  const Request* operator->() const { return &request_; }
  bool IsFor(const ModelInterface& interface) const { return interface_id_ == interface.id; }

  // The same for copies, and for nothing else.
  uint64_t id() const { return id_; }

 private:
  friend absl::StatusOr<ValidatedRequest> ValidateRequest(Request request,
                                                          const ModelInterface& interface);
  ValidatedRequest(Request request, const ModelInterface& interface)
      : request_(std::move(request)), interface_id_(interface.id) {}

  Request request_;
  uint64_t interface_id_;
  uint64_t id_ = UniqueId();
};

// An error is InvalidArgument, and names the argument and the rule. What a driver buffer holds
// can change, so that is checked at each run.
absl::StatusOr<ValidatedRequest> ValidateRequest(Request request, const ModelInterface& interface);

// The further rule of a fenced run, which reports no shapes: those of the outputs are fully known.
absl::Status ValidateForFencedRun(const ValidatedRequest& request, const ModelInterface& interface);

}  // namespace nnhal
