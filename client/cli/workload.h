// A command's model and inputs. The flags and the input files decide the shapes, so the model is
// imported once, at those, and suits a device that takes no open sizes too.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/array.h"
#include "client/cli/commands.h"
#include "client/cli/json.h"
#include "client/cli/labels/packed_metadata.h"
#include "client/model_file.h"

namespace nnhal::cli {

enum class Purpose : uint8_t {
  kDescribe,  // No inputs, and sizes stay open unless the flags give shapes.
  kCompile,   // No inputs.
  kRun,       // Each input has a file, or else a --shape and seeded values.
  kTime,      // The same, but with no files all inputs are seeded.
};

struct UsedShape {
  enum class Origin : uint8_t { kModel, kDefault, kFlag, kFile };

  std::string name;
  DeclaredShape shape;
  Origin origin = Origin::kModel;  // Which is for a shape that cannot vary.
};

struct Workload {
  LoadedModel model;
  PackedMetadata metadata;
  std::vector<Array> inputs;
  std::vector<UsedShape> shapes;  // By input.
  double load_ms = 0;             // Without the time for the inputs.
};

absl::StatusOr<Workload> LoadWorkload(const Flags& flags, Purpose purpose);
absl::StatusOr<Workload> LoadWorkload(const ModelFile& file, const Flags& flags, Purpose purpose);

// A line for each shape that could have been another, which starts with `prefix`.
std::string ShapesText(const std::vector<UsedShape>& shapes, const std::string& prefix);
Json ShapesJson(const std::vector<UsedShape>& shapes);

}  // namespace nnhal::cli
