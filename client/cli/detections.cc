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
  std::span<const float> counts;  // By picture.
  size_t output_of_classes = 0;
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
         !found.counts.empty() && rows % found.counts.size() == 0;
}

std::string DetectionsText(std::span<const Array> outputs, std::span<const SourceOperand> sources,
                           const ClassNames& class_names) {
  const Detections found = Collect(outputs, sources);
  const std::vector<std::string>& names = class_names[found.output_of_classes];
  const size_t most = found.scores.size() / found.counts.size();
  std::string text;
  for (size_t picture = 0; picture < found.counts.size(); ++picture) {
    if (found.counts.size() > 1) text += Text("picture ", picture, ":\n");
    const size_t count = std::min<size_t>(RoundAndSaturate<uint32_t>(found.counts[picture]), most);
    if (count == 0) text += "no detections\n";
    for (size_t row = picture * most; row < picture * most + count; ++row) {
      const auto index = RoundAndSaturate<uint32_t>(found.classes[row]);
      const bool has_name = index < names.size() && !names[index].empty();
      const std::span<const float> box = found.boxes.subspan(row * kBoxSize, kBoxSize);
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
