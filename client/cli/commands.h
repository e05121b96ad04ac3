// The commands of the `nnhal` program. Each returns the text for standard output, so that one that
// fails prints nothing there.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/inputs/inputs.h"
#include "client/cli/inputs/shape_flags.h"

namespace nnhal::cli {

// The flags of all commands. Each reads those that it has.
struct Flags {
  std::string model;
  std::string signature;
  std::string precision = "exact";
  std::vector<std::string> inputs;
  std::vector<ShapeFlag> shapes;
  std::vector<std::string> devices;
  std::optional<PixelRange> pixel_range;
  std::optional<std::string> labels;
  std::optional<std::string> output_folder;
  std::optional<std::string> trace_file;
  int top = 5;
  int threads = 0;
  int runs = 100;
  std::optional<double> seconds;
  std::string transport = "burst";
  bool json = false;
  bool dot = false;
  bool graph = false;
  bool profile = false;
};

absl::StatusOr<std::string> Devices(const Flags& flags);
absl::StatusOr<std::string> Run(const Flags& flags);
absl::StatusOr<std::string> Bench(const Flags& flags);
absl::StatusOr<std::string> Explain(const Flags& flags);
absl::StatusOr<std::string> Status(const Flags& flags);
absl::StatusOr<std::string> Validate(const Flags& flags);

}  // namespace nnhal::cli
