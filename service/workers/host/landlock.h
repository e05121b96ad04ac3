// Linux's sandbox for processes without privileges. See landlock(7).
#pragma once

#include <span>
#include <string>

#include "absl/status/status.h"

namespace nnhal::workers::landlock {

// Of the kernel's interface, or 0 if it has none.
int Version();

bool ConfinesTruncation();
bool ConfinesSignals();

// From now on this process cannot trace or read one outside its new domain, nor signal it if
// ConfinesSignals. It has all files as before, except `secrets` and those whose names start like
// theirs. Landlock can only grant whole trees, so in the folders above a secret it has only what
// is there now, and can add and remove nothing.
absl::Status EnterDomain(std::span<const std::string> secrets);

bool IsAboveASecret(const std::string& folder, std::span<const std::string> secrets);

}  // namespace nnhal::workers::landlock
