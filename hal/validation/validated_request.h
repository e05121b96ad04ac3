#pragma once

#include <utility>

#include "absl/status/statusor.h"
#include "hal/request.h"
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
  bool IsFor(const ModelInterface& interface) const { return interface_ == &interface; }

 private:
  friend absl::StatusOr<ValidatedRequest> ValidateRequest(Request request,
                                                          const ModelInterface& interface);
  ValidatedRequest(Request request, const ModelInterface& interface)
      : request_(std::move(request)), interface_(&interface) {}

  Request request_;
  const ModelInterface* interface_;
};

// An error is InvalidArgument, and names the argument and the rule. `interface` must outlive the
// result.
absl::StatusOr<ValidatedRequest> ValidateRequest(Request request, const ModelInterface& interface);

}  // namespace nnhal
