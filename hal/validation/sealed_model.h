// A client can change the constants in its pools at any moment, unless it has sealed them. These
// give a model that reads the same every time.
#pragma once

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "hal/base/quota.h"
#include "hal/validation/validated_model.h"

namespace nnhal {

// The model with its pooled constants copied into one private, sealed pool, which is charged to
// `quota` while it lasts. `known` is as for ValidateModel.
absl::StatusOr<ValidatedModel> CopyConstants(const ValidatedModel& model,
                                             std::span<const Extension> known, const Quota& quota);

// The same, but it copies only from pools that are not sealed. So it usually returns `model`
// itself.
absl::StatusOr<ValidatedModel> SealConstants(const ValidatedModel& model,
                                             std::span<const Extension> known, const Quota& quota);

// How many more bytes it takes to read each constant once than the constants cover. It is 0 unless
// some overlap without being the same.
int64_t OverlappingBytes(const ValidatedModel& model);

}  // namespace nnhal
