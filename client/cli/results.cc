#include "client/cli/results.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <numeric>

#include "client/cli/detections.h"
#include "client/cli/inputs/npy.h"
#include "hal/base/status.h"
#include "hal/model/elements.h"

namespace nnhal::cli {
namespace {

constexpr int64_t kMostValuesListed = 8;

std::vector<double> RealValues(const Array& array) {
  const OperandInfo& info = array.info;
  const double scale = IsQuantized(info.type) && info.scale > 0 ? info.scale : 1;
  std::vector<double> values(info.element_count());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] =
        (LoadElement(IsVendorType(info.type) ? ElementType::kUint8 : ElementTypeOf(info.type),
                     array.bytes.data(), i) -
         info.zero_point) *
        scale;
  }
  return values;
}

// Without `names`, classes go by their index.
std::string RankingText(std::span<const double> scores, std::span<const std::string> names,
                        int64_t top) {
  std::vector<int64_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::less(), [&](int64_t index) {
    return std::isnan(scores[index]) ? std::pair(1, 0.0) : std::pair(0, -scores[index]);
  });
  order.resize(std::min(top, std::ssize(order)));
  std::string text;
  for (const int64_t index : order) {
    const bool has_name = !names.empty() && !names[index].empty();
    text += Text(std::fixed, std::setprecision(4), std::setw(8), scores[index], "  ",
                 has_name ? Text(Printable(names[index]), " (", index, ")") : Text("index ", index),
                 "\n");
  }
  return text;
}

std::string SummaryText(const Array& output, std::span<const double> values) {
  if (values.empty()) return "  no values\n";
  const ElementType type = ElementTypeOf(output.info.type);
  const std::byte* data = output.bytes.data();
  // Doubles cannot tell all 64-bit integers apart.
  const bool is_integer = IsInteger(type) && !IsQuantized(output.info.type);
  const auto text_of = [&](int64_t i, int digits) {
    return is_integer ? ElementText(type, data, i, digits)
                      : Text(std::setprecision(digits), values[i]);
  };
  const auto is_less = [&](int64_t a, int64_t b) {
    if (type == ElementType::kInt64) return LoadAs<int64_t>(data, a) < LoadAs<int64_t>(data, b);
    if (type == ElementType::kUint64) return LoadAs<uint64_t>(data, a) < LoadAs<uint64_t>(data, b);
    return values[a] < values[b];
  };
  if (std::ssize(values) <= kMostValuesListed) {
    std::string text;
    for (int64_t i = 0; i < std::ssize(values); ++i) text += "  " + text_of(i, 8);
    return text + "\n";
  }
  int64_t lowest = 0;
  int64_t highest = 0;
  for (int64_t i = 1; i < std::ssize(values); ++i) {
    if (std::isnan(values[lowest]) || is_less(i, lowest)) lowest = i;
    if (std::isnan(values[highest]) || is_less(highest, i)) highest = i;
  }
  const double sum = std::accumulate(values.begin(), values.end(), 0.0);
  return Text("  min ", text_of(lowest, 6), ", max ", text_of(highest, 6), ", mean ",
              sum / std::ssize(values), "\n");
}

std::string ValuesText(const Array& output, std::span<const std::string> names, int64_t top) {
  const std::vector<double> values = RealValues(output);
  const int64_t classes = ClassCount(output.info);
  if (classes > 0 && classes == std::ssize(values) &&
      (!names.empty() || classes > kMostValuesListed)) {
    return RankingText(values, names, top);
  }
  if (names.empty()) return SummaryText(output, values);
  std::string text;
  for (int64_t row = 0; row * classes < std::ssize(values); ++row) {
    text += Text("row ", row, ":\n",
                 RankingText(std::span(values).subspan(row * classes, classes), names, top));
  }
  return text;
}

NpyArray AsNpyArray(const Array& output, const SourceOperand& source) {
  NpyArray array = {NumpyType(output.info.type), output.info.dimensions, output.bytes,
                    source.is_complex};
  if (output.info.type == OperandType::kTensorBfloat16) {
    const std::vector<double> values = RealValues(output);
    array.bytes = Array::Of<float>({}, {values.begin(), values.end()}).bytes;
  }
  return array;
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string quoted = Quoted(text);
  return quoted == Text('"', text, '"') ? std::string(text) : quoted;
}

std::string ElementText(ElementType type, const std::byte* data, int64_t index, int digits) {
  if (type == ElementType::kUint64) return Text(LoadAs<uint64_t>(data, index));
  if (IsInteger(type)) return Text(LoadInteger(type, data, index));
  return Text(std::setprecision(digits), LoadElement(type, data, index));
}

std::string DeclarationText(const OperandInfo& info) {
  const std::vector<std::string>& names = info.size_names;
  std::string text =
      Text(IsVendorType(info.type) ? NumpyType(info.type) : ElementTypeOf(info.type), " ");
  if (info.rank() == 0 && IsFullyKnown(info)) {
    text += "scalar";
  } else if (info.rank() == 0) {
    text += "of any rank";
  } else {
    for (int axis = 0; axis < info.rank(); ++axis) {
      const int64_t dimension = info.dimensions[axis];
      const bool has_name = axis < std::ssize(names) && !names[axis].empty();
      const std::string open = has_name ? Printable(names[axis]) : "?";
      text +=
          Text(axis == 0 ? "[" : ", ", dimension == 0 && !info.is_exact ? open : Text(dimension));
    }
    text += "]";
  }
  if (!IsQuantized(info.type) || info.channels() != nullptr) return text;
  return Text(text, " (scale ", info.scale, ", zero point ", info.zero_point, ")");
}

std::string OperandHeading(std::string_view role, size_t index, const OperandInfo& info,
                           const SourceOperand& source) {
  OperandInfo named = info;
  if (source.size_names.size() == info.dimensions.size()) named.size_names = source.size_names;
  return Text(role, " ", index, source.name.empty() ? "" : " " + Quoted(source.name), ": ",
              DeclarationText(named), "\n");
}

std::string ResultsText(std::span<const Array> outputs, std::span<const SourceOperand> sources,
                        const ClassNames& names, int64_t top) {
  const bool detects = HasDetections(outputs, sources);
  std::string text = detects ? DetectionsText(outputs, sources, names) : "";
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (detects && sources[i].detection != DetectionRole::kNone) continue;
    // A classifier's answer is the first line.
    if (outputs.size() > 1 || names[i].empty()) {
      text += OperandHeading("output", i, outputs[i].info, sources[i]);
    }
    text += ValuesText(outputs[i], names[i], top);
  }
  return text;
}

absl::Status SaveOutputs(std::span<const Array> outputs, std::span<const SourceOperand> sources,
                         const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return SystemError("cannot create the folder " + Quoted(folder), error.value());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string path = std::filesystem::path(folder) / Text("output_", i, ".npy");
    std::ofstream file(path, std::ios::binary);
    file << EncodeNpy(AsNpyArray(outputs[i], sources[i]));
    file.close();
    if (const int cause = errno; !file) return SystemError("cannot write " + Quoted(path), cause);
  }
  return absl::OkStatus();
}

}  // namespace nnhal::cli
