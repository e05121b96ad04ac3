// The weights and the bias of a layer that becomes a quantized one.

#include <algorithm>
#include <any>
#include <cmath>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "driver/passes/compression.h"
#include "driver/passes/quantization.h"
#include "hal/base/checkpoint.h"
#include "hal/model/elements.h"
#include "hal/operations/general/convolution.h"
#include "hal/operations/general/matrix.h"

namespace nnhal::driver {
namespace {

// How far rounding may move a bias, in steps of the layer's result. One that a model stores as
// integers does not move at all.
constexpr double kMostBiasError = 0.125;

struct Filter {
  Dimensions shape;
  int channel_axis;
};

// Also makes a product read its constant the right way round.
std::optional<Filter> FilterOf(Node& layer, Dimensions shape, const Origin& origin) {
  const int last = static_cast<int>(shape.size()) - 1;
  if (auto* product = std::any_cast<MatMulParameters>(&layer.parameters)) {
    if (product->transpose_a || ElementCount(product->b_batches) != 1 || !origin.Adapt(*product)) {
      return std::nullopt;
    }
    if (origin.transposed_length > 0) std::swap(shape[last - 1], shape[last]);
    return Filter{std::move(shape), product->transpose_b ? last - 1 : last};
  }
  const auto* convolution = std::any_cast<ConvolutionParameters>(&layer.parameters);
  if (origin.transposed_length > 0 || (convolution != nullptr && convolution->depth)) {
    return std::nullopt;
  }
  return Filter{std::move(shape), convolution != nullptr && convolution->is_depthwise() ? last : 0};
}

// Layers take bytes with one scale, or int8 with a scale above 0 for each output channel.
bool Suits(const Tensor& constant, const Filter& filter) {
  const ChannelQuantization* channels = constant.channels();
  if (channels == nullptr) return IsBytes(constant);
  const int axis = filter.channel_axis;
  const auto run = [&](std::span<const int64_t> shape) {
    return ElementCount(shape.subspan(axis + 1));
  };
  Checkpoint(std::ssize(channels->scales));
  return constant.element == ElementType::kInt8 && channels->block_size == 0 &&
         channels->zero_points.empty() && channels->axis == axis &&
         std::ssize(channels->scales) == filter.shape[axis] &&
         run(constant.dimensions) == run(filter.shape) && std::ranges::min(channels->scales) > 0;
}

// In units of the input's scale times the weights'.
TensorId QuantizedBias(Rewriter& rewriter, const Tensor& bias, const Tensor& input,
                       const Tensor& weights, const TensorType& output) {
  if (bias.constant == nullptr) return kNoTensor;
  const ChannelQuantization* channels = weights.channels();
  std::vector<int32_t> sums;
  for (int64_t i = 0; i < bias.element_count(); ++i) {
    Checkpoint(10);
    const float unit =
        input.scale() * (channels != nullptr ? channels->scales[i] : weights.scale());
    const double real = LoadElement(bias.element, bias.constant.get(), i);
    sums.push_back(RoundAndSaturate<int32_t>(real / unit));
    const double error = std::abs(sums.back() * double{unit} - real);
    if (std::isnan(error) || error > kMostBiasError * output.scale()) return kNoTensor;
  }
  return rewriter.Bias(std::move(sums));
}

}  // namespace

bool QuantizeWeights(Rewriter& rewriter, Node& layer, const TensorType& output) {
  const std::optional<Origin> origin = FindOrigin(rewriter, layer.inputs[1]);
  if (!origin) return false;
  const std::optional<Filter> filter = FilterOf(layer, rewriter.shape(layer.inputs[1]), *origin);
  if (!filter || !Suits(*origin->constant, *filter)) return false;
  const Tensor weights = {origin->constant->WithShape(filter->shape), origin->constant->constant};
  layer.inputs[1] = rewriter.AddTensor(weights);
  if (layer.inputs.size() < 3 || layer.inputs[2] == kNoTensor) return true;
  const Tensor& bias = rewriter.tensor(layer.inputs[2]);
  if (bias.element_count() != filter->shape[filter->channel_axis]) return false;
  layer.inputs[2] =
      QuantizedBias(rewriter, bias, rewriter.tensor(layer.inputs[0]), weights, output);
  return layer.inputs[2] != kNoTensor;
}

}  // namespace nnhal::driver
