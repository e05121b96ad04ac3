#include "hal/operations/parameter_sizes.h"

#include "hal/operations/general/attention.h"
#include "hal/operations/general/convolution.h"
#include "hal/operations/general/indexing.h"
#include "hal/operations/general/matrix.h"
#include "hal/operations/general/normalization.h"
#include "hal/operations/general/padding.h"
#include "hal/operations/general/pooling.h"
#include "hal/operations/general/rearrangement.h"
#include "hal/operations/general/resizing.h"

namespace nnhal {
namespace {

class SizeVisitor {
 public:
  explicit SizeVisitor(absl::FunctionRef<void(int64_t&)> visit) : visit_(visit) {}

  template <typename... Parts>
  void operator()(Parts&... parts) const {
    (Visit(parts), ...);
  }

 private:
  void Visit(int64_t& size) const { visit_(size); }
  void Visit(Dimensions& sizes) const {
    for (int64_t& size : sizes) visit_(size);
  }
  void Visit(ImageShape& image) const {
    (*this)(image.batches, image.height, image.width, image.channels);
  }
  void Visit(WindowAxis& axis) const { (*this)(axis.pad_before, axis.pad_after); }
  void Visit(Window& window) const { (*this)(window.y, window.x, window.input, window.output); }
  void Visit(ResizeAxis& axis) const { (*this)(axis.input_size, axis.output_size); }

  absl::FunctionRef<void(int64_t&)> visit_;
};

}  // namespace

void ForEachSize(Op op, std::any& parameters, absl::FunctionRef<void(int64_t&)> visit) {
  const SizeVisitor each(visit);
  switch (op) {
    case Op::kMatMul:
    case Op::kCompressedMatMul: {
      auto& product = std::any_cast<MatMulParameters&>(parameters);
      return each(product.batches, product.a_batches, product.b_batches, product.rows,
                  product.depth, product.columns);
    }
    case Op::kAttention: {
      auto& attention = std::any_cast<AttentionParameters&>(parameters);
      return each(attention.batches, attention.queries, attention.keys, attention.depth,
                  attention.value_depth);
    }
    case Op::kSlice: {
      auto& slice = std::any_cast<SliceParameters&>(parameters);
      return each(slice.begin, slice.size);
    }
    case Op::kPad: {
      auto& padding = std::any_cast<PadParameters&>(parameters);
      return each(padding.before, padding.after);
    }
    case Op::kResize: {
      auto& resize = std::any_cast<ResizeParameters&>(parameters);
      return each(resize.y, resize.x, resize.input, resize.output);
    }
    case Op::kDepthToSpace:
    case Op::kSpaceToDepth:
    case Op::kBatchToSpace:
    case Op::kSpaceToBatch: {
      auto& blocks = std::any_cast<BlockParameters&>(parameters);
      return each(blocks.input, blocks.output, blocks.pad_top, blocks.pad_left);
    }
    case Op::kConvolution:
      return each(std::any_cast<ConvolutionParameters&>(parameters).window);
    case Op::kTransposedConvolution:
      return each(std::any_cast<TransposeConvolutionParameters&>(parameters).forward);
    case Op::kPool:
      return each(std::any_cast<PoolingParameters&>(parameters).window);
    case Op::kInstanceNorm:
      return each(std::any_cast<InstanceNormalizationParameters&>(parameters).image);
    default:
      return;
  }
}

}  // namespace nnhal
