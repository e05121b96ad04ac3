#pragma once

#include "client/integrations/common/host_settings.h"
#include "client/loaded_model.h"

namespace nnhal::provider {

// What a session's options for this provider come to.
struct Settings : HostSettings {
  Precision precision = Precision::kExact;
};

}  // namespace nnhal::provider
