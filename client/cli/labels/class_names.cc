#include "client/cli/labels/class_names.h"

#include <algorithm>
#include <cstdlib>

#include "client/cli/detections.h"
#include "client/cli/results.h"
#include "hal/base/status.h"

namespace nnhal::cli {
namespace {

// Some files give their 8-bit scores no scale.
bool MayHoldScores(const OperandInfo& info) {
  const ElementType element = ElementTypeOf(info.type);
  return IsQuantized(info.type) || IsFloat(element) ||
         (IsInteger(element) && BitWidth(element) == 8);
}

}  // namespace

int64_t ClassCount(const OperandInfo& info) {
  if (!MayHoldScores(info) || info.element_count() == 0) return 0;
  if (info.rank() == 2) return info.dimensions[1];
  const bool is_vector = std::ranges::count(info.dimensions, 1) + 1 >= info.rank();
  return is_vector ? info.element_count() : 0;
}

absl::StatusOr<std::vector<std::string>> NameDetectorClasses(const Labels& labels,
                                                             int64_t classes) {
  if (std::optional<std::vector<std::string>> names = labels.For(classes)) return *std::move(names);
  if (const std::optional<std::vector<std::string>> names = labels.For(classes + 1)) {
    return std::vector(names->begin() + 1, names->end());
  }
  return InvalidArgument("the labels file has ", Counted(labels.count(), "label"),
                         ", but the number of the detector's classes is ", classes);
}

absl::StatusOr<ClassNames> NameClasses(const Labels& labels, std::span<const Array> outputs,
                                       std::span<const SourceOperand> sources) {
  const bool detects = HasDetections(outputs, sources);
  ClassNames names(outputs.size());
  size_t nearest = 0;
  const auto distance = [&](size_t i) {
    return std::abs(ClassCount(outputs[i].info) - labels.count());
  };
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!detects || sources[i].detection == DetectionRole::kNone) {
      names[i] = labels.For(ClassCount(outputs[i].info)).value_or(names[i]);
    } else if (sources[i].detection == DetectionRole::kClasses) {
      NNHAL_ASSIGN_OR_RETURN(names[i], NameDetectorClasses(labels, sources[i].class_count));
    }
    if (distance(i) < distance(nearest)) nearest = i;
  }
  if (detects || std::ranges::any_of(names, [](const auto& list) { return !list.empty(); }))
    return names;
  const OperandInfo& info = outputs[nearest].info;
  return InvalidArgument("the labels file has ", Counted(labels.count(), "label"),
                         ", but no output is a list of as many scores; output ", nearest, " is ",
                         DeclarationText(info), labels.Advice(ClassCount(info)));
}

}  // namespace nnhal::cli
