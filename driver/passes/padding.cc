// Makes a PAD with zeros part of the window that slides over its result.

#include "hal/operations/general/padding.h"

#include <any>
#include <utility>

#include "driver/passes/passes.h"
#include "hal/model/elements.h"
#include "hal/operations/general/convolution.h"
#include "hal/operations/general/pooling.h"

namespace nnhal::driver {
namespace {

using namespace patterns;  // NOLINT(google-build-using-namespace)

// Adds the padding of `pad` to `window`, if it pads only the pixels, and with the real number 0.
bool Absorb(const Rewriter& rewriter, const Node& pad, Window& window) {
  const auto& padding = pad.Get<PadParameters>();
  const Tensor& image = rewriter.tensor(pad.inputs[0]);
  if (padding.mode != PadMode::kConstant || image.rank() != 4) return false;
  if (pad.inputs.size() > 1) {
    const Tensor& value = rewriter.tensor(pad.inputs[1]);
    if (value.constant == nullptr ||
        LoadElement(value.element, value.constant.get(), 0) != image.zero_point())
      return false;
  }
  const Layout layout = window.input.layout;
  const ImageShape before = ImageShape::Of(padding.before, layout);
  const ImageShape after = ImageShape::Of(padding.after, layout);
  if (before.batches != 0 || before.channels != 0 || after.batches != 0 || after.channels != 0)
    return false;

  window.input = ImageShape::Of(image.dimensions, layout);
  const auto grow = [&](int64_t& size, int64_t more) {
    return (size = rewriter.sizes().Add(size, more)) <= kMaxDimension;
  };
  return grow(window.y.pad_before, before.height) && grow(window.y.pad_after, after.height) &&
         grow(window.x.pad_before, before.width) && grow(window.x.pad_after, after.width);
}

// `prepare` gets a copy of the node, and returns its window, or null if it cannot take a PAD.
template <typename Prepare>
void FoldPad(Rewriter& rewriter, Op op, const Prepare& prepare) {
  if (!rewriter.MayHave(Op::kPad)) return;
  rewriter.ReplaceEach([&](const Node& node) {
    const Node* pad = node.op == op && rewriter.reads(node.inputs[0]) == 1
                          ? rewriter.Writer(node.inputs[0], Op::kPad)
                          : nullptr;
    if (pad == nullptr) return kNoTensor;
    Node layer = node;
    Window* window = prepare(layer);
    if (window == nullptr || !Absorb(rewriter, *pad, *window)) return kNoTensor;
    layer.inputs[0] = pad->inputs[0];
    layer.sent = nullptr;
    return rewriter.Emit(std::move(layer), rewriter.Output(node));
  });
}

}  // namespace

void FoldPadIntoConvolutions(Rewriter& rewriter) {
  FoldPad(rewriter, Op::kConvolution, [](Node& node) {
    return &std::any_cast<ConvolutionParameters&>(node.parameters).window;
  });
}

// A pool skips its own padding, and has no way to count only some of it.
void FoldPadIntoPools(Rewriter& rewriter) {
  FoldPad(rewriter, Op::kPool, [](Node& node) -> Window* {
    auto& [window, kind, padding_counts] = std::any_cast<PoolingParameters&>(node.parameters);
    padding_counts = true;
    const bool has_padding = window.y.pad_before != 0 || window.y.pad_after != 0 ||
                             window.x.pad_before != 0 || window.x.pad_after != 0;
    return has_padding || kind == Pooling::kL2 ? nullptr : &window;
  });
}

}  // namespace nnhal::driver
