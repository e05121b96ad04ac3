// Works out in the client which shapes a run will give, for a caller that must know before the run.
#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/model.h"

namespace nnhal {

// The shapes of the outputs of a valid model, for a resolved shape of each input. What depends on
// the data stays as the model declares it. It is InvalidArgument if the graph cannot take these
// shapes. No pool is read, so the model may have dropped them.
absl::StatusOr<std::vector<DeclaredShape>> InferOutputShapes(
    const Model& model, std::span<const Dimensions> input_shapes);

// What is true of a value that has either shape.
DeclaredShape EitherShape(const DeclaredShape& a, const DeclaredShape& b);

}  // namespace nnhal
