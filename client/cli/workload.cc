#include "client/cli/workload.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>
#include <random>
#include <utility>

#include "client/cli/bench/progress.h"
#include "client/cli/inputs/input_files.h"
#include "client/cli/results.h"
#include "hal/base/status.h"
#include "hal/validation/names.h"

namespace nnhal::cli {
namespace {

using Stopwatch = std::chrono::steady_clock;
using Origin = UsedShape::Origin;

// What the flags say about one input.
struct Choice {
  Dimensions sizes;  // None for the model's own.
  Origin origin = Origin::kModel;
  std::optional<Array> array;
};

bool ReadsFiles(const Flags& flags, Purpose purpose) {
  return purpose == Purpose::kRun || (purpose == Purpose::kTime && !flags.inputs.empty());
}

absl::Status ReadFiles(const Flags& flags, std::span<const DeclaredInput> inputs,
                       std::span<const Dimensions> shapes, PackedMetadata& metadata,
                       std::vector<Choice>& choices) {
  NNHAL_ASSIGN_OR_RETURN(const auto paths, MatchInputFiles(flags.inputs, inputs, shapes));
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!paths[i]) continue;
    auto& [sizes, origin, array] = choices[i];
    DeclaredInput input = inputs[i];
    if (origin == Origin::kFlag) {
      input.default_shape = DeclaredShapeOf(sizes);
      input.info = input.info.WithDeclaredShape(input.default_shape);
    }
    const std::vector<PixelRange> ranges =
        flags.pixel_range ? std::vector{*flags.pixel_range} : metadata.PixelRangesOf(i, input.info);
    NNHAL_ASSIGN_OR_RETURN(LoadedInput loaded, LoadInput(*paths[i], input, ranges),
                           InputLabel(i, input.name), input.name.empty() ? " " : " from ",
                           Quoted(*paths[i]));
    if (loaded.is_picture && !flags.pixel_range && !ranges.empty())
      metadata.NotePixelRanges(i, ranges);
    array = std::move(loaded.array);
    sizes = array->info.dimensions;
    if (!IsFullyKnown(input.info)) origin = Origin::kFile;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Choice>> Choose(const Flags& flags, Purpose purpose,
                                           std::span<const DeclaredInput> inputs,
                                           PackedMetadata& metadata) {
  NNHAL_ASSIGN_OR_RETURN(const auto shapes, MatchShapeFlags(flags.shapes, inputs));
  std::vector<Choice> choices;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Origin own = IsFullyKnown(inputs[i].info) ? Origin::kModel : Origin::kDefault;
    choices.push_back({shapes[i], shapes[i].empty() ? own : Origin::kFlag});
  }
  if (ReadsFiles(flags, purpose)) {
    NNHAL_RETURN_IF_ERROR(ReadFiles(flags, inputs, shapes, metadata, choices));
  }
  return choices;
}

// Chooses once, however often the file is imported. Its error waits, since one of the model's own
// matters more.
struct Chooser {
  std::vector<Dimensions> Shapes(std::span<const DeclaredInput> inputs) {
    if (!choices) {
      const Stopwatch::time_point start = Stopwatch::now();
      choices = Choose(flags, purpose, inputs, metadata);
      time += Stopwatch::now() - start;
    }
    std::vector<Dimensions> shapes;
    for (size_t i = 0; choices->ok() && i < inputs.size(); ++i) {
      shapes.push_back((**choices)[i].sizes);
    }
    return shapes;
  }

  const Flags flags;
  const Purpose purpose;
  PackedMetadata metadata;
  std::optional<absl::StatusOr<std::vector<Choice>>> choices;
  Stopwatch::duration time = {};
};

absl::StatusOr<PackedMetadata> ReadMetadata(const ModelFile& file, const Flags& flags,
                                            Purpose purpose) {
  const bool wants_labels = purpose == Purpose::kRun && !flags.labels;
  if (!wants_labels && !(ReadsFiles(flags, purpose) && !flags.pixel_range)) return PackedMetadata();
  return PackedMetadata::Read(file.contents(), flags.signature, wants_labels);
}

// Those that a NAME=FILE or a --shape names.
std::vector<std::string> GivenOptionalInputs(const ModelFile& file, const Flags& flags) {
  std::vector<std::string> names = file.OptionalInputs();
  std::erase_if(names, [&](const std::string& name) {
    const auto names_it = [&](const std::string& given) { return given.starts_with(name + "="); };
    return std::ranges::none_of(flags.inputs, names_it) &&
           std::ranges::count(flags.shapes, name, &ShapeFlag::input) == 0;
  });
  return names;
}

double MillisecondsOf(Stopwatch::duration time) {
  return std::chrono::duration<double, std::milli>(time).count();
}

// A Model message is not imported, so a flag can only fill in what it leaves open.
absl::StatusOr<ValidatedModel> FillInShapes(const ValidatedModel& model,
                                            std::span<const Choice> choices) {
  if (std::ranges::count(choices, Origin::kFlag, &Choice::origin) == 0) return model;
  Model filled = *model;
  for (size_t i = 0; i < choices.size(); ++i) {
    if (choices[i].origin != Origin::kFlag) continue;
    Operand& input = filled.main.operands[filled.main.inputs[i]];
    const DeclaredShape wanted = DeclaredShapeOf(choices[i].sizes);
    const std::optional<DeclaredShape> merged = MergeShapes(input.shape(), wanted);
    if (!merged) {
      return InvalidArgument("input ", i, " is ", DeclarationText(input), ", and a Model message ",
                             "cannot be given another shape, got ", ShapeFlagText(wanted));
    }
    static_cast<OperandInfo&>(input) = input.WithDeclaredShape(*merged);
  }
  return ValidateModel(std::move(filled));
}

}  // namespace

absl::StatusOr<Workload> LoadWorkload(const Flags& flags, Purpose purpose) {
  const Progress progress("loading the model");
  const Stopwatch::time_point start = Stopwatch::now();
  NNHAL_ASSIGN_OR_RETURN(const ModelFile file, ModelFile::Open(flags.model));
  const double open_ms = MillisecondsOf(Stopwatch::now() - start);
  NNHAL_ASSIGN_OR_RETURN(Workload workload, LoadWorkload(file, flags, purpose));
  workload.load_ms += open_ms;
  return workload;
}

absl::StatusOr<Workload> LoadWorkload(const ModelFile& file, const Flags& flags, Purpose purpose) {
  const auto chooser = std::make_shared<Chooser>(Chooser{flags, purpose});
  NNHAL_ASSIGN_OR_RETURN(chooser->metadata, ReadMetadata(file, flags, purpose), "model ",
                         Quoted(flags.model));
  const ImportOptions options = {
      .signature = flags.signature,
      .shapes_are_exact = true,
      .precision = flags.precision == "reduced" ? Precision::kReduced : Precision::kExact,
      .keep_sizes_open = purpose == Purpose::kDescribe && flags.shapes.empty(),
      .choose_shapes = [chooser](auto inputs) { return chooser->Shapes(inputs); },
      .optional_inputs = GivenOptionalInputs(file, flags)};
  const Stopwatch::time_point start = Stopwatch::now();
  NNHAL_ASSIGN_OR_RETURN(LoadedModel model, file.Load(options));
  const double load_ms = MillisecondsOf(Stopwatch::now() - start - chooser->time);

  const bool is_message = !chooser->choices;
  if (is_message) {
    std::vector<DeclaredInput> inputs;
    for (const OperandInfo& input : model.model.interface()->inputs) {
      inputs.push_back({.info = input, .default_shape = input.shape()});
    }
    chooser->Shapes(inputs);
  }
  NNHAL_RETURN_IF_ERROR(chooser->choices->status());
  std::vector<Choice>& choices = **chooser->choices;
  if (is_message) {
    NNHAL_ASSIGN_OR_RETURN(model.model, FillInShapes(model.model, choices));
  }

  Workload workload = {
      .model = std::move(model), .metadata = std::move(chooser->metadata), .load_ms = load_ms};
  std::mt19937 generator(1);
  for (size_t i = 0; i < choices.size(); ++i) {
    std::optional<Array>& array = choices[i].array;
    const OperandInfo& input = workload.model.model.interface()->inputs[i];
    workload.shapes.push_back(
        {workload.model.inputs[i].name, (array ? array->info : input).shape(), choices[i].origin});
    if (purpose != Purpose::kRun && purpose != Purpose::kTime) continue;
    if (!array && !IsFullyKnown(input)) {
      return InvalidArgument(
          InputLabel(i, workload.model.inputs[i].name),
          " has no fixed shape, so it needs a file or --shape: ", DeclarationText(input));
    }
    NNHAL_ASSIGN_OR_RETURN(workload.inputs.emplace_back(),
                           array ? *std::move(array) : SeededInput(input, generator));
  }
  return workload;
}

std::string ShapesText(const std::vector<UsedShape>& shapes, const std::string& prefix) {
  std::string text;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const auto& [name, shape, origin] = shapes[i];
    if (origin == Origin::kModel) continue;
    const bool is_open = !shape.is_exact && NeedsToBeExact(shape.dimensions);
    const char* remark =
        is_open ? " (open, until --shape sets one)" : " (the file's default; --shape sets another)";
    text += Text(prefix, name.empty() ? Text(i) : Printable(name), "=", ShapeFlagText(shape),
                 origin == Origin::kDefault ? remark : "", "\n");
  }
  return text;
}

Json ShapesJson(const std::vector<UsedShape>& shapes) {
  constexpr const char* kOrigins[] = {"model", "default", "flag", "file"};
  Json list = Json::array();
  for (const auto& [name, shape, origin] : shapes) {
    Json sizes = shape.has_rank() ? Json::array() : Json();
    for (const int64_t size : shape.dimensions) {
      sizes.push_back(size == 0 && !shape.is_exact ? Json() : Json(size));
    }
    list.push_back(
        {{"name", name}, {"shape", sizes}, {"from", kOrigins[static_cast<int>(origin)]}});
  }
  return list;
}

}  // namespace nnhal::cli
