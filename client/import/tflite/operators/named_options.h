// A custom operator's options, or a composite's attributes: a FlexBuffer map from names to values.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "client/import/common/emitter.h"

namespace nnhal::tflite {

class NamedOptions {
 public:
  static absl::StatusOr<NamedOptions> Read(std::span<const std::byte> bytes);

  bool Has(std::string_view name) const { return values_.contains(name); }
  // Whether it has none but these.
  bool HasOnly(std::initializer_list<std::string_view> names) const;

  // Empty unless the option is a string.
  std::string_view Text(std::string_view name) const;

  // Without a fallback, an option that is missing is an error of `node`.
  double Real(importer::Emitter& node, std::string_view name, double fallback = NAN) const;
  int32_t Int(importer::Emitter& node, std::string_view name, double fallback = NAN) const;

 private:
  struct Value {
    double number = NAN;
    std::string text;
  };
  std::map<std::string, Value, std::less<>> values_;
};

}  // namespace nnhal::tflite
