// Small models and pools, for tests that are about something else than arithmetic.
#pragma once

#include <memory>
#include <vector>

#include "hal/model/request.h"
#include "hal/validation/validated_model.h"

namespace nnhal::vts {

using Numbers = std::vector<double>;

// y = x + x. A quantized `info` has scale 1 and zero point 0.
ValidatedModel Doubler(const OperandInfo& info = Float32Tensor({2}));

// y = a + b, and z = a - b.
ValidatedModel SumAndDifference(const OperandInfo& info = Float32Tensor({2}));

// `length` times ADD of 1, or MUL by 1. The constant is as large as the tensor, so from 129 bytes
// on it lies in a pool.
ValidatedModel Chain(OperationType type, int length, const OperandInfo& info);

// Takes and gives one float, and never ends.
ValidatedModel EndlessLoop();

// y[i] = 10 * x[i], for `count` int32 indexes that must be 0 to 3.
ValidatedModel TimesTen(int64_t count);

// Shared memory that holds exactly these stored values.
std::shared_ptr<Memory> PoolOf(const Numbers& values,
                               OperandType type = OperandType::kTensorFloat32);
Numbers ValuesIn(const Memory& pool, OperandType type = OperandType::kTensorFloat32);

// Each argument is a whole pool.
Request RequestOn(const std::vector<RequestPool>& inputs, const std::vector<RequestPool>& outputs);

}  // namespace nnhal::vts
