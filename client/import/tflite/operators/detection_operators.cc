#include <flatbuffers/flexbuffers.h>

#include <cmath>

#include "client/import/tflite/operators/operators.h"
#include "hal/model/elements.h"
#include "hal/operations/built_in_types.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

// A custom operator's options: a FlexBuffer map from names to numbers.
class CustomOptions {
 public:
  // The copy is aligned, and nothing else can change it once it has been verified.
  static absl::StatusOr<CustomOptions> Read(std::span<const std::byte> bytes) {
    constexpr size_t kLargest = 4096;
    const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
    CustomOptions options;
    if (bytes.size() <= kLargest) options.bytes_.assign(data, data + bytes.size());
    std::vector<uint8_t> visited;  // Keeps the verifier's time linear.
    if (!options.bytes_.empty() &&
        flexbuffers::VerifyBuffer(options.bytes_.data(), options.bytes_.size(), &visited) &&
        flexbuffers::GetRoot(options.bytes_).IsMap()) {
      return options;
    }
    return InvalidArgument("its options must be a FlexBuffer map of at most ", kLargest, " bytes");
  }

  // Without a fallback, an option that is missing is an error of `node`.
  double Real(Emitter& node, const char* name, double fallback = NAN) const {
    const flexbuffers::Map map = flexbuffers::GetRoot(bytes_).AsMap();
    double value = fallback;
    // The verifier does not check that there are as many keys as values.
    if (map.Keys().size() == map.size()) {
      for (size_t i = 0; i < map.size(); ++i) {
        const flexbuffers::Reference entry = map.Values()[i];
        if (std::string_view(map.Keys()[i].AsKey()) != name) continue;
        if (entry.IsNumeric() || entry.IsBool()) value = entry.AsDouble();
      }
    }
    if (std::isnan(value)) node.Fail(InvalidArgument("the option ", name, " is missing"));
    return value;
  }
  int32_t Int(Emitter& node, const char* name, double fallback = NAN) const {
    return RoundAndSaturate<int32_t>(Real(node, name, fallback));
  }

 private:
  std::vector<uint8_t> bytes_;
};

// The inputs are the deltas, the scores and the anchors. All four outputs are float32.
absl::Status Postprocess(NodeLowering& node) {
  constexpr int32_t kDefaultPerClass = 100;
  NNHAL_ASSIGN_OR_RETURN(const auto options, CustomOptions::Read(node.source().custom_options));
  if (options.Int(node, "max_classes_per_detection") > 1) {
    return Unsupported("max_classes_per_detection must be 1");
  }
  const int64_t classes = options.Int(node, "num_classes");
  const Sizes shape = node.InputShape(1);
  if (shape.size() != 3 ||
      (shape[2].known() && !shape[2].Is(classes) && !shape[2].Is(classes + 1))) {
    return InvalidArgument("the scores must be [batches, anchors, ", classes, " or ", classes + 1,
                           "], got ", ShapeText(Declared(shape).dimensions));
  }
  OperandId scores = node.RealInput(1);
  // NNAPI always skips a first class, the background.
  if (const Size lacking = node.Combine(kSub, classes + 1, shape[2]); !lacking.Is(0)) {
    scores = node.Apply(kPad, {scores, node.Reshape(node.Vector({0, 0, 0, 0, lacking, 0}), {3, 2})},
                        Float32Tensor({0, 0, classes + 1}));
  }
  const std::vector<OperandId> results = node.ApplyMany(
      kDetectionPostprocessing,
      {scores, node.RealInput(0), node.RealInput(2), options.Real(node, "y_scale"),
       options.Real(node, "x_scale"), options.Real(node, "h_scale"), options.Real(node, "w_scale"),
       options.Int(node, "use_regular_nms", 0) != 0, options.Int(node, "max_detections"),
       /*max_classes_per_detection=*/1, options.Int(node, "detections_per_class", kDefaultPerClass),
       options.Real(node, "nms_score_threshold"), options.Real(node, "nms_iou_threshold"),
       /*labels_include_background=*/false},
      {Float32Tensor({}), Float32Tensor({}), Int32Tensor({}), Int32Tensor({})});
  const std::pair<OperandId, DetectionRole> outputs[] = {{results[1], DetectionRole::kBoxes},
                                                         {results[2], DetectionRole::kClasses},
                                                         {results[0], DetectionRole::kScores},
                                                         {results[3], DetectionRole::kCount}};
  for (size_t i = 0; i < std::size(outputs); ++i) {
    NNHAL_RETURN_IF_ERROR(node.YieldNumber(outputs[i].first, i));
    node.MarkDetection(i, outputs[i].second, classes);
  }
  return absl::OkStatus();
}

// Only the fifth version has a sigma, and gives the scores.
absl::Status Suppress(NodeLowering& node) {
  const bool is_soft = node.output_count() == 3;
  Emitter::Inputs inputs;
  for (size_t i = 0; i < node.input_count(); ++i) inputs.emplace_back(node.ParameterInput(i));
  if (!is_soft) inputs.emplace_back(node.Constant(node.Info(node.Input(1)).WithShape({1}), {0}));
  const std::vector<OperandId> results = node.ApplyMany(
      built_in::kNonMaxSuppression, inputs,
      {Int32Tensor({0}), node.Info(node.Input(1)).WithShape({0}), Shaped(Int32Tensor({}), {})});
  NNHAL_RETURN_IF_ERROR(node.Yield(results[0]));
  if (is_soft) NNHAL_RETURN_IF_ERROR(node.Yield(results[1], 1));
  return node.Yield(results[2], node.output_count() - 1);
}

constexpr OperatorRule kRules[] = {
    {"NON_MAX_SUPPRESSION_V4", built_in::kNonMaxSuppression, Suppress, 5, 0, 2},
    {"NON_MAX_SUPPRESSION_V5", built_in::kNonMaxSuppression, Suppress, 6, 0, 3},
    {"TFLite_Detection_PostProcess", kDetectionPostprocessing, Postprocess, 3, 0, 4},
};

}  // namespace

std::span<const OperatorRule> DetectionOperators() { return kRules; }

}  // namespace nnhal::tflite
