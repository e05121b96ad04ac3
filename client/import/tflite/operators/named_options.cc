#include "client/import/tflite/operators/named_options.h"

#include <flatbuffers/flexbuffers.h>

#include <algorithm>
#include <vector>

#include "hal/model/elements.h"

namespace nnhal::tflite {

absl::StatusOr<NamedOptions> NamedOptions::Read(std::span<const std::byte> bytes) {
  constexpr size_t kLargest = 4096;
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  // The copy is aligned, and nothing else can change it once it has been verified.
  const std::vector<uint8_t> copy(data, data + (bytes.size() <= kLargest ? bytes.size() : 0));
  std::vector<uint8_t> visited;  // Keeps the verifier's time linear.
  if (!copy.empty() && flexbuffers::VerifyBuffer(copy.data(), copy.size(), &visited) &&
      flexbuffers::GetRoot(copy).IsMap()) {
    const flexbuffers::Map map = flexbuffers::GetRoot(copy).AsMap();
    // The verifier checks neither that there are as many keys as values, nor that each key ends.
    const std::string_view text(reinterpret_cast<const char*>(copy.data()), copy.size());
    NamedOptions options;
    for (size_t i = 0; i < map.size() && map.Keys().size() == map.size(); ++i) {
      const auto start = static_cast<size_t>(map.Keys()[i].AsKey() - text.data());
      if (start >= text.size()) continue;
      const flexbuffers::Reference entry = map.Values()[i];
      options.values_.emplace(text.substr(start, text.find('\0', start) - start),
                              Value{entry.IsNumeric() || entry.IsBool() ? entry.AsDouble() : NAN,
                                    entry.IsString() ? entry.AsString().str() : ""});
    }
    return options;
  }
  return InvalidArgument("its options must be a FlexBuffer map of at most ", kLargest, " bytes");
}

bool NamedOptions::HasOnly(std::initializer_list<std::string_view> names) const {
  return std::ranges::count_if(names, [&](std::string_view name) { return Has(name); }) ==
         std::ssize(values_);
}

std::string_view NamedOptions::Text(std::string_view name) const {
  const auto found = values_.find(name);
  return found != values_.end() ? found->second.text : std::string_view();
}

double NamedOptions::Real(importer::Emitter& node, std::string_view name, double fallback) const {
  const auto found = values_.find(name);
  const double value = found != values_.end() ? found->second.number : fallback;
  if (std::isnan(value))
    node.Fail(InvalidArgument("the option ", name,
                              found != values_.end() ? " must be a number" : " is missing"));
  return value;
}

int32_t NamedOptions::Int(importer::Emitter& node, std::string_view name, double fallback) const {
  return RoundAndSaturate<int32_t>(Real(node, name, fallback));
}

}  // namespace nnhal::tflite
