#include "client/cli/detections.h"

#include <algorithm>
#include <iomanip>

#include "client/cli/results.h"
#include "hal/base/status.h"
#include "hal/model/elements.h"

namespace nnhal::cli {
namespace {

constexpr size_t kBoxSize = 4;

struct Detections {
  std::span<const float> boxes;
  std::span<const float> classes;
  std::span<const float> scores;
  std::span<const float> counts;  // By picture.
  int64_t class_count = 0;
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
      found.class_count = sources[i].class_count;
    }
  }
  return found;
}

absl::StatusOr<std::vector<std::string>> NamesOf(const Labels& labels, int64_t classes) {
  if (std::optional<std::vector<std::string>> names = labels.For(classes)) return *std::move(names);
  if (const std::optional<std::vector<std::string>> names = labels.For(classes + 1)) {
    return std::vector(names->begin() + 1, names->end());
  }
  return InvalidArgument("the labels file has ", Counted(labels.count(), "label"),
                         ", but the number of the detector's classes is ", classes);
}

}  // namespace

bool HasDetections(std::span<const Array> outputs, std::span<const SourceOperand> sources) {
  const Detections found = Collect(outputs, sources);
  const size_t rows = found.scores.size();
  return rows > 0 && found.classes.size() == rows && found.boxes.size() == rows * kBoxSize &&
         !found.counts.empty() && rows % found.counts.size() == 0;
}

absl::StatusOr<std::string> DetectionsText(std::span<const Array> outputs,
                                           std::span<const SourceOperand> sources,
                                           const std::optional<Labels>& labels) {
  const Detections found = Collect(outputs, sources);
  std::vector<std::string> names;
  if (labels) {
    NNHAL_ASSIGN_OR_RETURN(names, NamesOf(*labels, found.class_count));
  }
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
