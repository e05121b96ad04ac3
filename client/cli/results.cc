#include "client/cli/results.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <numeric>

#include "client/cli/detections.h"
#include "client/cli/npy.h"
#include "hal/base/status.h"
#include "hal/model/elements.h"

namespace nnhal::cli {
namespace {

constexpr int64_t kMostValuesListed = 8;

bool HoldsRealNumbers(const OperandInfo& info) {
  const Storage storage = StorageOf(info.type);
  return IsQuantized(info.type) || storage == Storage::kFloat32 || storage == Storage::kFloat16;
}

std::vector<double> RealValues(const Array& array) {
  const OperandInfo& info = array.info;
  const double scale = IsQuantized(info.type) && info.scale > 0 ? info.scale : 1;
  std::vector<double> values(info.element_count());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] =
        (LoadElement(StorageOf(info.type), array.bytes.data(), i) - info.zero_point) * scale;
  }
  return values;
}

// How many scores the output has for each example, or 0 if it does not look like scores.
int64_t ClassCount(const OperandInfo& info) {
  if (!HoldsRealNumbers(info) || info.element_count() == 0) return 0;
  if (info.rank() == 2) return info.dimensions[1];
  const bool is_vector = std::ranges::count(info.dimensions, 1) + 1 >= info.rank();
  return is_vector ? info.element_count() : 0;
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

std::string SummaryText(std::span<const double> values) {
  if (values.empty()) return "  no values\n";
  if (std::ssize(values) <= kMostValuesListed) {
    std::string text;
    for (const double value : values) text += Text("  ", std::setprecision(8), value);
    return text + "\n";
  }
  double lowest = NAN;
  double highest = NAN;
  for (const double value : values) {
    lowest = std::fmin(lowest, value);
    highest = std::fmax(highest, value);
  }
  const double sum = std::accumulate(values.begin(), values.end(), 0.0);
  return Text("  min ", lowest, ", max ", highest, ", mean ", sum / std::ssize(values), "\n");
}

std::string ValuesText(const Array& output, std::span<const std::string> names, int64_t top) {
  const std::vector<double> values = RealValues(output);
  const int64_t classes = ClassCount(output.info);
  if (classes == std::ssize(values) && (!names.empty() || classes > kMostValuesListed)) {
    return RankingText(values, names, top);
  }
  if (names.empty()) return SummaryText(values);
  std::string text;
  for (int64_t row = 0; row * classes < std::ssize(values); ++row) {
    text += Text("row ", row, ":\n",
                 RankingText(std::span(values).subspan(row * classes, classes), names, top));
  }
  return text;
}

NpyArray AsSourceArray(const Array& output, const SourceOperand& source) {
  NpyArray array = {source.type, output.info.dimensions, output.bytes};
  if (source.rank == 0) array.shape.clear();
  if (source.type == ElementType::kInt64) {
    const std::span<const int32_t> narrow = output.values<int32_t>();
    array.bytes = Array::Of<int64_t>({}, {narrow.begin(), narrow.end()}).bytes;
  }
  return array;
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string quoted = Quoted(text);
  return quoted == Text('"', text, '"') ? std::string(text) : quoted;
}

std::string DeclarationText(const OperandInfo& info, const SourceOperand& source) {
  std::string text = Text(TypeName(source.type), " ");
  if (source.rank == 0) {
    text += "scalar";
  } else if (info.rank() == 0) {
    text += "of any rank";
  } else {
    for (int axis = 0; axis < info.rank(); ++axis) {
      const int64_t dimension = info.dimensions[axis];
      text += Text(axis == 0 ? "[" : ", ", dimension == 0 ? "?" : Text(dimension));
    }
    text += "]";
  }
  if (!IsQuantized(info.type) || info.channels() != nullptr) return text;
  return Text(text, " (scale ", info.scale, ", zero point ", info.zero_point, ")");
}

std::string OperandHeading(std::string_view role, size_t index, const OperandInfo& info,
                           const SourceOperand& source) {
  return Text(role, " ", index, source.name.empty() ? "" : " " + Quoted(source.name), ": ",
              DeclarationText(info, source), "\n");
}

absl::StatusOr<std::string> ResultsText(std::span<const Array> outputs,
                                        std::span<const SourceOperand> sources,
                                        const std::optional<Labels>& labels, int64_t top) {
  std::string text;
  const bool detects = HasDetections(outputs, sources);
  if (detects) {
    NNHAL_ASSIGN_OR_RETURN(text, DetectionsText(outputs, sources, labels));
  }
  bool labels_fit = detects;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (detects && sources[i].detection != DetectionRole::kNone) continue;
    std::vector<std::string> names;
    if (labels) names = labels->For(ClassCount(outputs[i].info)).value_or(names);
    labels_fit |= !names.empty();
    // A classifier's answer is the first line.
    if (outputs.size() > 1 || names.empty()) {
      text += OperandHeading("output", i, outputs[i].info, sources[i]);
    }
    text += ValuesText(outputs[i], names, top);
  }
  if (!labels || labels_fit) return text;
  return InvalidArgument("the labels file has ", Counted(labels->count(), "label"),
                         ", but no output is a list of as many scores; output 0 is ",
                         DeclarationText(outputs[0].info, sources[0]));
}

absl::Status SaveOutputs(std::span<const Array> outputs, std::span<const SourceOperand> sources,
                         const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return SystemError("cannot create the folder " + Quoted(folder), error.value());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string path = std::filesystem::path(folder) / Text("output_", i, ".npy");
    std::ofstream file(path, std::ios::binary);
    file << EncodeNpy(AsSourceArray(outputs[i], sources[i]));
    file.close();
    if (const int cause = errno; !file) return SystemError("cannot write " + Quoted(path), cause);
  }
  return absl::OkStatus();
}

}  // namespace nnhal::cli
