#include "client/cli/detections.h"

#include <algorithm>
#include <iomanip>

#include "client/cli/results.h"
#include "hal/base/text.h"
#include "hal/model/elements.h"

namespace nnhal::cli {
namespace {

constexpr size_t kBoxSize = 4;

struct Detections {
  std::span<const float> boxes;
  std::span<const float> classes;
  std::span<const float> scores;
  std::span<const float> counts;  // By picture. Without them, the unused rows are zeros.
  size_t output_of_classes = 0;

  size_t pictures() const { return std::max<size_t>(counts.size(), 1); }
  std::span<const float> Box(size_t row) const { return boxes.subspan(row * kBoxSize, kBoxSize); }

  std::vector<size_t> UsedRows(size_t picture) const {
    const size_t most = scores.size() / pictures();
    std::vector<size_t> rows;
    for (size_t i = 0; i < most; ++i) {
      const bool is_used = counts.empty() ? std::ranges::count(Box(i), 0.0F) < int{kBoxSize}
                                          : i < RoundAndSaturate<uint32_t>(counts[picture]);
      if (is_used) rows.push_back(picture * most + i);
    }
    return rows;
  }
};

Detections Collect(std::span<const Array> outputs, std::span<const SourceOperand> sources) {
  Detections found;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].info.type != OperandType::kTensorFloat32) continue;
    const DetectionRole role = sources[i].detection;
    const std::span<const float> values = outputs[i].values<float>();
    if (role == DetectionRole::kBoxes) found.boxes = values;
    if (role == DetectionRole::kScores) found.scores = values;
    if (role == DetectionRole::kCount) found.counts = values;
    if (role == DetectionRole::kClasses) {
      found.classes = values;
      found.output_of_classes = i;
    }
  }
  return found;
}

}  // namespace

bool HasDetections(std::span<const Array> outputs, std::span<const SourceOperand> sources) {
  const Detections found = Collect(outputs, sources);
  const size_t rows = found.scores.size();
  return rows > 0 && found.classes.size() == rows && found.boxes.size() == rows * kBoxSize &&
         rows % found.pictures() == 0;
}

std::string DetectionsText(std::span<const Array> outputs, std::span<const SourceOperand> sources,
                           const ClassNames& class_names) {
  const Detections found = Collect(outputs, sources);
  const std::vector<std::string>& names = class_names[found.output_of_classes];
  std::string text;
  for (size_t picture = 0; picture < found.pictures(); ++picture) {
    if (found.pictures() > 1) text += Text("picture ", picture, ":\n");
    const std::vector<size_t> rows = found.UsedRows(picture);
    if (rows.empty()) text += "no detections\n";
    for (const size_t row : rows) {
      const auto index = RoundAndSaturate<uint32_t>(found.classes[row]);
      const bool has_name = index < names.size() && !names[index].empty();
      const std::span<const float> box = found.Box(row);
      text +=
          Text(std::fixed, std::setprecision(4), std::setw(8), found.scores[row], "  ",
               has_name ? Text(Printable(names[index]), " (", index, ")") : Text("class ", index),
               std::setprecision(3), "  left ", box[1], ", top ", box[0], ", right ", box[3],
               ", bottom ", box[2], "\n");
    }
  }
  return text;
}

}  // namespace nnhal::cli
