// For each operation of the table, the models that keep a device busy longest for their size.
//
// An operation has one for each way in which its work can be large, such as many results, or one
// result that takes long. Their large tensors are inputs, and zeros will do for all of those.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/model/request.h"
#include "hal/validation/validated_model.h"

namespace nnhal::worst {

struct WorstModel {
  std::string name;  // Such as MAX_POOL_2D/window.
  OperationType type;

  // The largest tensors have about `side` times `side` elements. It is a power of two from 256 on.
  std::function<absl::StatusOr<ValidatedModel>(int32_t side)> build;
};

std::vector<WorstModel> WorstModels();

// How large the pools of a request must be, for any model with this side.
constexpr int64_t InputPoolBytes(int64_t side) { return side * side * 4; }
constexpr int64_t OutputPoolBytes(int64_t side) { return side * side * 9; }

// All inputs lie at the start of `zeros`. An output whose size depends on data gets too little
// room.
Request RequestFor(const ModelInterface& model, std::shared_ptr<const Memory> zeros,
                   std::shared_ptr<const Memory> results);

}  // namespace nnhal::worst
