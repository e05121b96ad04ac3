// A custom operator's options, or a composite's attributes: a FlexBuffer map from names to numbers.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "client/import/common/emitter.h"

namespace nnhal::tflite {

class NamedOptions {
 public:
  static absl::StatusOr<NamedOptions> Read(std::span<const std::byte> bytes);

  // Whether it has that number and nothing else.
  bool HasOnly(std::string_view name) const;

  // Without a fallback, an option that is missing is an error of `node`.
  double Real(importer::Emitter& node, std::string_view name, double fallback = NAN) const;
  int32_t Int(importer::Emitter& node, std::string_view name, double fallback = NAN) const;

 private:
  std::map<std::string, double, std::less<>> values_;  // NaN for one that is no number.
};

}  // namespace nnhal::tflite
