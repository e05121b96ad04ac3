#include "driver/passes/graph_text.h"

#include <any>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "hal/base/checkpoint.h"
#include "hal/model/elements.h"
#include "hal/model/size_table.h"
#include "hal/operations/general/activations.h"
#include "hal/operations/general/attention.h"
#include "hal/operations/general/convolution.h"
#include "hal/operations/general/indexing.h"
#include "hal/operations/general/matrix.h"
#include "hal/operations/general/normalization.h"
#include "hal/operations/general/padding.h"
#include "hal/operations/general/pooling.h"
#include "hal/operations/general/rearrangement.h"
#include "hal/operations/general/reduction.h"
#include "hal/operations/general/reshaping.h"
#include "hal/operations/general/resizing.h"

namespace nnhal::driver {
namespace {

// A description travels in one message, and nobody reads more.
constexpr size_t kMostBytes = 2 << 20;

// In the order of their enumerations.
constexpr const char* kActivations[] = {"", "relu", "relu1", "relu6"};
constexpr const char* kReductions[] = {"sum", "product", "mean",   "max",   "min",
                                       "all", "any",     "argmax", "argmin"};
constexpr const char* kPoolings[] = {"average", "max", "l2"};

template <typename Enumeration, size_t kCount>
const char* NameIn(const char* const (&names)[kCount], Enumeration value) {
  return names[static_cast<size_t>(value)];
}

class Printer {
 public:
  explicit Printer(const Graph& graph)
      : graph_(graph),
        sizes_(graph.sizes != nullptr ? *graph.sizes : all_known_),
        names_(graph.tensors.size()) {}

  std::string Print() && {
    for (size_t i = 0; i < graph_.inputs.size() && !IsFull(); ++i)
      absl::StrAppend(&text_, Define(graph_.inputs[i]), " = input\n");
    for (size_t i = 0; i < graph_.nodes.size() && !IsFull(); ++i) PrintNode(graph_.nodes[i]);
    const std::string outputs = List(graph_.outputs);
    return IsFull() ? absl::StrCat(text_, "# The rest is left out.\n")
                    : absl::StrCat(text_, "output ", outputs, "\n");
  }

 private:
  bool IsFull() const { return text_.size() > kMostBytes; }

  void PrintNode(const Node& node) {
    Checkpoint(1000);
    const std::string inputs = List(node.inputs);
    for (size_t i = 0; i < node.outputs.size() && !IsFull(); ++i) {
      absl::StrAppend(&text_, i == 0 ? "" : ", ", Define(node.outputs[i]));
    }
    absl::StrAppend(&text_, " = ", absl::AsciiStrToLower(std::string(NameOf(node.op))),
                    inputs.empty() ? "" : " ", inputs);
    PrintLayer(node.parameters);
    PrintAxes(node.parameters);
    if (node.activation != Activation::kNone)
      Attribute("activation", NameIn(kActivations, node.activation));
    text_ += '\n';
  }

  void PrintLayer(const std::any& parameters) {
    if (const auto* convolution = std::any_cast<ConvolutionParameters>(&parameters)) {
      PrintWindow(convolution->window);
      if (convolution->groups != 1) Attribute("groups", convolution->groups);
      Flag("depthwise", convolution->is_depthwise());
    } else if (const auto* transposed =
                   std::any_cast<TransposeConvolutionParameters>(&parameters)) {
      PrintWindow(transposed->forward);
    } else if (const auto* pool = std::any_cast<PoolingParameters>(&parameters)) {
      Attribute("kind", NameIn(kPoolings, pool->kind));
      PrintWindow(pool->window);
      Flag("padding_counts", pool->padding_counts);
    } else if (const auto* resize = std::any_cast<ResizeParameters>(&parameters)) {
      Attribute("kind", resize->interpolation == Interpolation::kNearest ? "nearest" : "bilinear");
      Flag("nchw", resize->input.layout == Layout::kNchw);
    } else if (const auto* product = std::any_cast<MatMulParameters>(&parameters)) {
      Flag("transpose_a", product->transpose_a);
      Flag("transpose_b", product->transpose_b);
    } else if (const auto* attention = std::any_cast<AttentionParameters>(&parameters)) {
      Attribute("scale", attention->scale);
      Flag("transposed_keys", attention->transposed_keys);
      Flag("transposed_values", attention->transposed_values);
      Flag("zeroes_masked_rows", attention->zeroes_masked_rows);
      Flag("mask_replaces", attention->mask_replaces);
      Flag("zeroes_nan_rows", attention->zeroes_nan_rows);
    } else if (const auto* norm = std::any_cast<NormParameters>(&parameters)) {
      Attribute("epsilon", norm->epsilon);
    } else if (const auto* gelu = std::any_cast<GeluParameters>(&parameters)) {
      Flag("approximate", gelu->approximate);
    }
  }

  void PrintAxes(const std::any& parameters) {
    if (const auto* reduction = std::any_cast<ReductionParameters>(&parameters)) {
      Dimensions axes;
      for (int axis = 0; axis < kMaxRank; ++axis) {
        if (reduction->axes[axis]) axes.push_back(axis);
      }
      Attribute("kind", NameIn(kReductions, reduction->kind));
      Attribute("axes", ShapeText(axes));
    } else if (const auto* softmax = std::any_cast<SoftmaxParameters>(&parameters)) {
      Attribute("axis", softmax->axis);
      if (softmax->beta != 1) Attribute("beta", softmax->beta);
    } else if (const auto* transpose = std::any_cast<TransposeParameters>(&parameters)) {
      Attribute("permutation", ShapeText(transpose->permutation));
    } else if (const auto* join = std::any_cast<JoinParameters>(&parameters)) {
      Attribute("axis", join->axis);
    } else if (const auto* gather = std::any_cast<GatherParameters>(&parameters)) {
      Attribute("axis", gather->axis);
    } else if (const auto* slice = std::any_cast<SliceParameters>(&parameters)) {
      Attribute("begin", ShapeText(slice->begin));
      if (slice->stride != Dimensions(slice->stride.size(), 1))
        Attribute("stride", ShapeText(slice->stride));
    } else if (const auto* pad = std::any_cast<PadParameters>(&parameters)) {
      Attribute("before", ShapeText(pad->before));
      Flag("reflect", pad->mode == PadMode::kReflect);
      Flag("symmetric", pad->mode == PadMode::kSymmetric);
    }
  }

  void PrintWindow(const Window& window) {
    const auto& [y, x, input, output] = window;
    const auto list = [&](const char* name, const Dimensions& values, int64_t usual) {
      if (values != Dimensions(values.size(), usual)) Attribute(name, sizes_.Text(values));
    };
    list("window", {y.size, x.size}, 1);
    list("stride", {y.stride, x.stride}, 1);
    list("dilation", {y.dilation, x.dilation}, 1);
    list("padding", {y.pad_before, y.pad_after, x.pad_before, x.pad_after}, 0);
    Flag("nchw", input.layout == Layout::kNchw);
  }

  void Attribute(const char* name, const absl::AlphaNum& value) {
    absl::StrAppend(&text_, " ", name, "=", value);
  }
  void Flag(const char* name, bool is_set) {
    if (is_set) Attribute(name, "true");
  }

  // "t3: u8[1, 4](0.5, 128)".
  std::string Define(TensorId id) {
    const Tensor& tensor = graph_.tensors[id];
    names_[id] = absl::StrCat("t", defined_++);
    std::string text = absl::StrCat(names_[id], ": ", std::string(ShortName(tensor.element)),
                                    sizes_.Text(tensor.dimensions));
    if (const ChannelQuantization* channels = tensor.channels()) {
      absl::StrAppend(&text, "(scales along ", channels->axis);
      if (channels->block_size > 0) absl::StrAppend(&text, " in blocks of ", channels->block_size);
      text += ')';
    } else if (tensor.is_quantized()) {
      absl::StrAppend(&text, "(", tensor.scale(), ", ", tensor.zero_point(), ")");
    }
    return text;
  }

  // Defines what no node writes, on lines of its own.
  std::string List(const std::vector<TensorId>& ids) {
    std::string list;
    for (size_t i = 0; i < ids.size() && !IsFull(); ++i)
      absl::StrAppend(&list, i == 0 ? "" : ", ", Refer(ids[i]));
    return list;
  }

  std::string Refer(TensorId id) {
    if (id == kNoTensor) return "_";
    const Tensor& tensor = graph_.tensors[id];
    if (tensor.constant != nullptr && IsFloat(tensor.element) && tensor.element_count() == 1) {
      return absl::StrCat(LoadElement(tensor.element, tensor.constant.get(), 0));
    }
    if (names_[id].empty()) {
      const char* origin =
          std::ranges::count(tensor.dimensions, 0) > 0 ? "empty" : "shape_arithmetic";
      absl::StrAppend(&text_, Define(id), " = ", tensor.constant != nullptr ? "constant" : origin,
                      "\n");
    }
    return names_[id];
  }

  const Graph& graph_;
  const SizeTable all_known_{};
  const SizeTable& sizes_;
  std::vector<std::string> names_;
  int defined_ = 0;
  std::string text_;
};

}  // namespace

std::string GraphText(const Graph& graph) { return Printer(graph).Print(); }

}  // namespace nnhal::driver
