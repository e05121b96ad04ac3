#pragma once

#include <string>

#include "hal/validation/validated_model.h"

namespace nnhal {

// The SHA-256 of all that a model means, its constants included: a token for CacheFolder. Unlike
// one made from a file, it also changes when the importer does.
std::string ModelDigest(const ValidatedModel& model);

}  // namespace nnhal
