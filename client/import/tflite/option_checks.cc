#include "client/import/tflite/option_checks.h"

#include "hal/base/status.h"

namespace nnhal::tflite {
namespace {

absl::Status CheckCount(std::string_view field, int32_t stated, int64_t real, const char* noun) {
  if (stated == 0 || stated == real) return absl::OkStatus();
  return InvalidArgument(field, " is ", stated, ", but the node has ", Counted(real, noun));
}

absl::Status CheckOutputType(std::string_view field, TensorType stated, const Tensor& output) {
  if (stated == Options().output_type || stated == output.type) return absl::OkStatus();
  return InvalidArgument(field, " is ", stated, ", but the output is ", output.type);
}

// The basic and the int8 cell always use tanh, and the basic one never clips.
absl::Status CheckLstm(const Options& options, bool is_int8) {
  constexpr int32_t kTanh = 4;
  const bool is_basic = options.kernel_type == kBasicKernel;
  if (!is_basic && options.kernel_type != kFullKernel) {
    return Unsupported("kernel_type ", options.kernel_type, " is unknown");
  }
  if ((is_basic || is_int8) && options.activation != 0 && options.activation != kTanh) {
    return Unsupported("fused_activation_function ", options.activation, " is not supported in ",
                       is_basic ? "the basic kernel" : "int8");
  }
  if (is_basic && (options.cell_clip != 0 || options.projection_clip != 0)) {
    return Unsupported(options.cell_clip != 0 ? "cell_clip" : "proj_clip",
                       " is not supported in the basic kernel");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckOptions(const SourceGraph& graph, const Node& node) {
  const Options& options = node.options;
  const std::string_view name = BuiltinName(node.builtin);
  if (options.padding != Padding::kSame && options.padding != Padding::kValid) {
    return Unsupported("padding ", static_cast<int32_t>(options.padding), " is unknown");
  }
  if (options.weights_format > WeightsFormat::kShuffled) {
    return Unsupported("weights_format ", static_cast<int32_t>(options.weights_format),
                       " is unknown");
  }
  if ((name == "L2_NORMALIZATION" || name == "CONCATENATION") && options.activation != 0) {
    return Unsupported("fused_activation_function: a fused activation is not supported");
  }
  if (name == "PACK")
    return CheckCount("values_count", options.count, std::ssize(node.inputs), "input");
  if (name == "UNPACK" || name == "SPLIT" || name == "SPLIT_V") {
    return CheckCount(name == "UNPACK" ? "num" : "num_splits", options.count,
                      std::ssize(node.outputs), "output");
  }
  if (name == "ARG_MAX" || name == "ARG_MIN" || name == "SHAPE") {
    return CheckOutputType(name == "SHAPE" ? "out_type" : "output_type", options.output_type,
                           graph.tensors[node.outputs[0]]);
  }
  if (name == "UNIQUE") {
    return CheckOutputType("idx_out_type", options.output_type, graph.tensors[node.outputs[1]]);
  }
  if (name == "LSTM" || name == "UNIDIRECTIONAL_SEQUENCE_LSTM") {
    return CheckLstm(options, graph.tensors[node.inputs[0]].type == TensorType::kInt8);
  }
  return absl::OkStatus();
}

}  // namespace nnhal::tflite
