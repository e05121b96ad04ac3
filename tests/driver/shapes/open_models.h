// Models whose sizes are open, and a way to run them at any shape.
#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "client/array.h"
#include "client/model_builder.h"
#include "hal/device.h"

namespace nnhal::open_models {

Array RandomFloats(const Dimensions& shape, uint32_t seed = 1);
OperandId RandomWeights(ModelBuilder& builder, const Dimensions& shape, std::mt19937& random);

// The size of one axis, as a TENSOR_INT32 of shape [1].
OperandId SizeOf(ModelBuilder& builder, OperandId x, int32_t axis);

// A transformer as exporters write it: norms and attention are spelled out, and each RESHAPE gets
// its shape from a SHAPE. It takes [batch, seq, width] and a mask of [batch, 1, 1, seq].
ValidatedModel Encoder(int layers, int32_t width, int32_t heads);

// Dense layers, products and functions of [rows, 16], none of which a pass removes.
ValidatedModel SmallOperations(int operations);

// Convolutions over [1, height, width, 4], of which no two have the same shapes.
ValidatedModel UnequalLayers(int operations);

// A random graph of what moves, cuts and joins the pixels of [batch, height, width, 4]. Many shapes
// do not suit it.
ValidatedModel RandomImageModel(uint32_t seed);

// A request on copies of `inputs`, with `room` bytes for each output.
ValidatedRequest RequestFor(const PreparedModel& model, const std::vector<Array>& inputs,
                            int64_t room);

absl::StatusOr<std::vector<Array>> RunAt(const PreparedModel& model,
                                         const std::vector<Array>& inputs,
                                         const ExecuteOptions& options = {});

}  // namespace nnhal::open_models
