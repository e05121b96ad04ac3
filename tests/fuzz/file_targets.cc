// The files that users give to a client.
#include <fstream>
#include <iterator>

#include "client/cli/inputs/npy.h"
#include "client/import/tflite/lowering.h"
#include "client/import/tflite/reader.h"
#include "client/import/tflite/signatures.h"
#include "tests/fuzz/target.h"

namespace nnhal::fuzz {
namespace {

// tests/fuzz/run.sh adds the models of the importer's tests.
std::vector<std::string> TfliteSeeds() {
  std::ifstream file(SAMPLE_MODEL, std::ios::binary);
  return {std::string(std::istreambuf_iterator<char>(file), {})};
}

bool RunTflite(std::string_view input) {
  // A copy that is aligned, and ends where a sanitizer is watching.
  const auto bytes = std::as_bytes(std::span(input));
  const std::vector<std::byte> file(bytes.begin(), bytes.end());
  const auto source = tflite::ReadSource(file);
  if (!source.ok()) return false;
  const std::vector<std::string> keys = tflite::SignatureKeys(*source);
  const auto entry = tflite::FindEntryPoint(*source, keys.empty() ? "" : keys.back());
  const bool has_state = input.size() % 2 == 1;
  const ImportOptions options = {.expose_state = has_state, .share_state = has_state};
  return entry.ok() && tflite::LowerModel(source->graphs, options, nullptr, *entry).ok();
}

std::vector<std::string> NpySeeds() {
  const std::string header = "{'descr': '>i8', 'fortran_order': True, 'shape': (2, 1, 3), }\n";
  const std::string length = {static_cast<char>(header.size()), 0, 0, 0};
  return {cli::EncodeNpy({ElementType::kFloat32, {2, 2}, std::vector<std::byte>(16)}),
          cli::EncodeNpy({ElementType::kFloat64, {}, std::vector<std::byte>(8)}),
          cli::EncodeNpy({ElementType::kFloat32, {3, 2}, std::vector<std::byte>(24), true}),
          std::string("\x93NUMPY\3", 8) + length + header + std::string(48, 1)};
}

bool RunNpy(std::string_view input) {
  const absl::StatusOr<cli::NpyArray> array = cli::DecodeNpy(input);
  if (!array.ok()) return false;
  const absl::StatusOr<cli::NpyArray> again = cli::DecodeNpy(cli::EncodeNpy(*array));
  Require(again.ok() && again->type == array->type && again->shape == array->shape &&
              again->bytes == array->bytes,
          "an array changes when it is saved and read again");
  return true;
}

}  // namespace

Target TfliteTarget() { return {"tflite", TfliteSeeds, nullptr, RunTflite}; }
Target NpyTarget() { return {"npy", NpySeeds, nullptr, RunNpy}; }

}  // namespace nnhal::fuzz
