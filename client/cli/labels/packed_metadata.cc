#include "client/cli/labels/packed_metadata.h"

#include <algorithm>
#include <utility>

#include "client/cli/detections.h"
#include "client/import/tflite/metadata/zip_archive.h"
#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal::cli {
namespace {

absl::StatusOr<std::vector<std::string>> NameScores(const Labels& labels, int64_t classes) {
  if (std::optional<std::vector<std::string>> names = labels.For(classes)) return *std::move(names);
  return InvalidArgument("it has ", Counted(labels.count(), "label"), " for ",
                         Counted(classes, "score"));
}

}  // namespace

absl::StatusOr<PackedMetadata> PackedMetadata::Read(std::span<const std::byte> file,
                                                    std::string_view signature, bool wants_labels) {
  PackedMetadata metadata;
  absl::StatusOr<tflite::GraphMetadata> graph = tflite::ReadMetadata(file, signature);
  if (!graph.ok()) {
    metadata.Warn("the model's metadata is not used", graph.status());
    return metadata;
  }
  metadata.graph_ = *std::move(graph);
  const absl::Status labels = wants_labels ? metadata.ReadLabels(file) : absl::OkStatus();
  if (absl::IsResourceExhausted(labels)) {
    return OverLimit(labels.message(), "; with --labels it is not read");
  }
  if (!labels.ok()) metadata.Warn("the model's labels are not used", labels);
  return metadata;
}

absl::Status PackedMetadata::ReadLabels(std::span<const std::byte> file) {
  const auto has_labels = [](const auto& output) { return !output.label_file.empty(); };
  if (std::ranges::none_of(graph_.outputs, has_labels)) return absl::OkStatus();
  NNHAL_ASSIGN_OR_RETURN(auto archive, tflite::ZipArchive::AtEndOf(file, kMaxLabelFileBytes));
  std::map<std::string, Labels> labels;
  for (const tflite::OutputMetadata& output : graph_.outputs) {
    const std::string& name = output.label_file;
    if (name.empty() || labels.contains(name)) continue;
    NNHAL_ASSIGN_OR_RETURN(const std::string text, archive.Extract(name), "packed file ",
                           Quoted(name));
    NNHAL_ASSIGN_OR_RETURN(labels[name], Labels::Parse(text), "packed file ", Quoted(name));
  }
  labels_ = std::move(labels);
  return absl::OkStatus();
}

std::vector<PixelRange> PackedMetadata::PixelRangesOf(size_t index,
                                                      const OperandInfo& input) const {
  if (index >= graph_.inputs.size()) return {};
  std::vector<PixelRange> ranges;
  for (const auto& [mean, deviation] : graph_.inputs[index].normalization) {
    ranges.push_back({(0.0 - mean) / deviation, (255.0 - mean) / deviation});
  }
  const auto is_default = [&](PixelRange range) { return IsDefaultOfIntegers(range, input); };
  if (std::ranges::all_of(ranges, is_default)) return {};
  if (std::ranges::count(ranges, ranges[0]) == std::ssize(ranges)) ranges.resize(1);
  return ranges;
}

void PackedMetadata::NotePixelRanges(size_t index, std::span<const PixelRange> ranges) {
  notes_ += Text("nnhal: input ", index, ": pixels range");
  for (const PixelRange& range : ranges) {
    notes_ += Text(&range == ranges.data() ? "" : ",", " from ", range.black, " to ", range.white);
  }
  notes_ += Text(ranges.size() > 1 ? " by channel" : "", ", as the model's metadata says\n");
}

ClassNames PackedMetadata::NameClasses(std::span<const Array> outputs,
                                       std::span<const SourceOperand> sources) {
  ClassNames names(outputs.size());
  const bool detects = HasDetections(outputs, sources);
  const size_t of_classes =
      std::ranges::find(sources, DetectionRole::kClasses, &SourceOperand::detection) -
      sources.begin();
  for (size_t i = 0; i < std::min(outputs.size(), graph_.outputs.size()); ++i) {
    const tflite::OutputMetadata& described = graph_.outputs[i];
    const auto labels = labels_.find(described.label_file);
    // Converters reorder a detector's outputs, so its labels may be with any of them.
    const bool is_of_detector = detects && sources[i].detection != DetectionRole::kNone;
    const bool is_of_scores = !described.labels_name_values && ClassCount(outputs[i].info) > 0;
    const size_t target = is_of_detector ? of_classes : i;
    if (labels == labels_.end() || !(is_of_detector || is_of_scores) || !names[target].empty())
      continue;
    absl::StatusOr<std::vector<std::string>> found =
        is_of_detector ? NameDetectorClasses(labels->second, sources[target].class_count)
                       : NameScores(labels->second, ClassCount(outputs[i].info));
    const std::string subject = Text("output ", target, ": the model's ", Quoted(labels->first));
    if (found.ok()) {
      names[target] = *std::move(found);
      notes_ += Text("nnhal: ", subject, " names the classes, as its metadata says\n");
    } else {
      Warn(subject + " is not used", found.status());
    }
  }
  return names;
}

void PackedMetadata::Warn(std::string_view what, const absl::Status& cause) {
  notes_ += Text("nnhal: warning: ", what, ": ", cause.message(), "\n");
}

}  // namespace nnhal::cli
