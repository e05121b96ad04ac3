// Reads cases from outside the project. docs/conformance.md describes the format.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tests/vts/harness/test_case.h"

namespace nnhal::vts {

struct VectorFile {
  std::string path;
  std::string name;  // Of letters, digits and underscores, so that a test can bear it.
};

// The .jsonl.gz files of `folder`, by name. Fails if there is none.
absl::StatusOr<std::vector<VectorFile>> FindVectorFiles(const std::string& folder);

absl::StatusOr<std::vector<TestCase>> ReadVectors(const VectorFile& file);

}  // namespace nnhal::vts
