#include "client/import/tflite/compressed_weights.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "client/import/tflite/tensors.h"
#include "hal/base/status.h"
#include "hal/model/elements.h"

namespace nnhal::tflite {
namespace {

bool AreAllZero(const auto& values) {
  return std::ranges::all_of(values, [](auto value) { return value == 0; });
}

// A zero point beyond int32 stays out of range, for the validator to refuse.
int32_t Saturated(int64_t value) {
  return static_cast<int32_t>(std::clamp<int64_t>(value, INT32_MIN, INT32_MAX));
}

absl::Status CheckDataSize(const Tensor& tensor, int64_t count) {
  const int64_t size = ByteSize(*StoredElement(tensor), count);
  if (size == std::ssize(tensor.data)) return absl::OkStatus();
  return InvalidArgument("needs ", size, " bytes of data, got ", tensor.data.size());
}

// The scales or the zero points of blocks.
struct BlockValues {
  ElementType type;
  Dimensions shape;
  const std::byte* data;
};

absl::StatusOr<BlockValues> FindBlockValues(const SourceGraph& graph, int32_t index,
                                            bool are_reals) {
  if (index < 0 || index >= std::ssize(graph.tensors)) {
    return InvalidArgument("there is no tensor ", index, " among ", graph.tensors.size());
  }
  const Tensor& tensor = graph.tensors[index];
  const std::optional<ElementType> type = StoredElement(tensor);
  if (!type || !(are_reals ? IsFloat(*type) : IsInteger(*type)) || tensor.data.empty() ||
      tensor.sparsity) {
    return InvalidArgument("tensor ", index, " must be a dense constant of ",
                           are_reals ? "floats" : "integers");
  }
  const Dimensions shape(tensor.shape.begin(), tensor.shape.end());
  NNHAL_RETURN_IF_ERROR(CheckedByteSize(TensorTypeOf(*type), shape).status());
  NNHAL_RETURN_IF_ERROR(CheckDataSize(tensor, ElementCount(shape)));
  return BlockValues{*type, shape, tensor.data.data()};
}

// How many blocks there are along each axis.
Dimensions CountBlocks(Dimensions shape, const Dimensions& block) {
  std::ranges::transform(shape, block, shape.begin(), DivideRoundingUp);
  return shape;
}

// The size of a block along each axis. A single size is along the last axis, whichever the file
// names, unless only the named one fits the shape of the scales.
absl::StatusOr<Dimensions> BlockShape(const Tensor& tensor, const Dimensions& shape,
                                      const Dimensions& scales) {
  const BlockQuantization& blocks = *tensor.blocks;
  const auto along = [&](size_t axis) {
    Dimensions block(shape.size(), 1);
    block[axis] = blocks.size;
    return block;
  };
  if (shape.empty()) return InvalidArgument("a scalar cannot have blocks");
  Dimensions block(blocks.shape.begin(), blocks.shape.end());
  if (block.empty()) block = along(shape.size() - 1);
  if (block.size() != shape.size() || std::ranges::min(block) < 1) {
    return InvalidArgument("shape ", ShapeText(shape), " cannot have blocks of ", ShapeText(block));
  }
  const auto named = static_cast<size_t>(tensor.quantization.axis);
  if (blocks.shape.empty() && named < shape.size() && scales != CountBlocks(shape, block) &&
      scales == CountBlocks(shape, along(named))) {
    return along(named);
  }
  return block;
}

// A model has blocks along one axis only. Along any other, each index repeats its block's value.
struct BlockLayout {
  BlockLayout(const Dimensions& shape, Dimensions block_shape)
      : block(std::move(block_shape)), stored(CountBlocks(shape, block)), repeated(shape) {
    axis = static_cast<int32_t>(std::ranges::max_element(block) - block.begin());
    repeated[axis] = stored[axis];
    size = static_cast<int32_t>(std::exchange(block[axis], 1));
  }

  // Which of the stored values stands at `index` of the repeated ones.
  int64_t StoredIndex(int64_t index) const {
    int64_t found = 0;
    int64_t stride = 1;
    for (size_t i = stored.size(); i-- > 0; index /= repeated[i], stride *= stored[i]) {
      found += index % repeated[i] / block[i] * stride;
    }
    return found;
  }

  // The values may come in any shape of another rank, and a single one stands for all.
  template <typename T, typename Load>
  absl::StatusOr<std::vector<T>> Read(const BlockValues& values, Load load) const {
    const int64_t count = ElementCount(values.shape);
    if (count != 1 && (values.shape.size() == stored.size() ? values.shape != stored
                                                            : count != ElementCount(stored))) {
      return InvalidArgument("needs shape ", ShapeText(stored), ", got ", ShapeText(values.shape));
    }
    std::vector<T> result(ElementCount(repeated));
    const bool repeats = count < std::ssize(result);
    for (int64_t i = 0; i < std::ssize(result); ++i) {
      result[i] = load(values.type, values.data, repeats ? StoredIndex(i) % count : i);
    }
    return result;
  }

  Dimensions block;  // With 1 along `axis`.
  Dimensions stored;
  Dimensions repeated;
  int32_t axis = 0;
  int32_t size = 0;
};

absl::StatusOr<ChannelQuantization> ReadBlocks(const SourceGraph& graph, const Tensor& tensor,
                                               const Dimensions& shape) {
  NNHAL_ASSIGN_OR_RETURN(const BlockValues scales,
                         FindBlockValues(graph, tensor.blocks->scales, /*are_reals=*/true),
                         "the scales");
  NNHAL_ASSIGN_OR_RETURN(const Dimensions block, BlockShape(tensor, shape, scales.shape));
  const BlockLayout layout(shape, block);
  ChannelQuantization result = {.axis = layout.axis, .block_size = layout.size};
  const auto load_scale = [](ElementType type, const std::byte* data, int64_t i) {
    return static_cast<float>(LoadElement(type, data, i));
  };
  NNHAL_ASSIGN_OR_RETURN(result.scales, layout.Read<float>(scales, load_scale), "the scales");

  // A writer that leaves the field out names tensor 0, which is then something else.
  const int32_t index = tensor.blocks->zero_points;
  const absl::StatusOr<BlockValues> points = FindBlockValues(graph, index, /*are_reals=*/false);
  const bool is_left_out = index == 0 && (!points.ok() || points->shape != scales.shape);
  if (index == kNoTensor || is_left_out) return result;
  if (!points.ok()) return WithContext(points.status(), "the zero points");
  const auto load_point = [](ElementType type, const std::byte* data, int64_t i) {
    return Saturated(LoadInteger(type, data, i));
  };
  NNHAL_ASSIGN_OR_RETURN(result.zero_points, layout.Read<int32_t>(*points, load_point),
                         "the zero points");
  return result;
}

// A single zero point stands for all.
ChannelQuantization ReadChannels(const Quantization& quantization) {
  ChannelQuantization result = {quantization.scales, quantization.axis};
  std::ranges::transform(quantization.zero_points, std::back_inserter(result.zero_points),
                         Saturated);
  if (result.zero_points.size() == 1) {
    result.zero_points.resize(result.scales.size(), int32_t{result.zero_points[0]});
  }
  return result;
}

}  // namespace

bool IsCompressed(const Tensor& tensor) {
  const std::optional<ElementType> element = StoredElement(tensor);
  if (!element || !HasData(tensor) || !tensor.scheme.empty()) return false;
  if (IsPacked(*element)) return !tensor.sparsity;
  if (tensor.type != TensorType::kInt8 && tensor.type != TensorType::kUint8) return false;
  const auto& [scales, zero_points, axis] = tensor.quantization;
  return tensor.blocks || std::ranges::any_of(scales, [](float scale) { return scale <= 0; }) ||
         (scales.size() > 1 && (tensor.type == TensorType::kUint8 || !AreAllZero(zero_points)));
}

absl::StatusOr<OperandInfo> DescribeCompressed(const SourceGraph& graph, const Tensor& tensor) {
  OperandInfo info = {TensorTypeOf(*StoredElement(tensor)),
                      {tensor.shape.begin(), tensor.shape.end()}};
  NNHAL_RETURN_IF_ERROR(CheckedByteSize(info.type, info.dimensions).status());
  if (!tensor.sparsity) NNHAL_RETURN_IF_ERROR(CheckDataSize(tensor, info.element_count()));
  const auto& [scales, zero_points, axis] = tensor.quantization;
  ChannelQuantization channels;
  if (tensor.blocks) {
    if (tensor.sparsity) return Unsupported("a sparse tensor cannot have blocks of scales");
    NNHAL_ASSIGN_OR_RETURN(channels, ReadBlocks(graph, tensor, info.dimensions));
  } else if (scales.size() > 1) {
    channels = ReadChannels(tensor.quantization);
  } else if (scales.empty() || scales[0] > 0) {
    info.scale = scales.empty() ? 1 : scales[0];
    info.zero_point = zero_points.empty() ? 0 : Saturated(zero_points[0]);
    return info;
  } else {  // Only the scale of a channel may be 0 or less.
    if (info.rank() == 0 || tensor.sparsity) return Unsupported("its scale must be above 0");
    channels = ReadChannels({std::vector(info.dimensions[0], scales[0]), zero_points});
  }
  if (AreAllZero(channels.zero_points)) channels.zero_points = {};
  info.extra_params = std::move(channels);
  return info;
}

bool CanBeWidened(const Tensor& tensor) {
  return DescribeEncoding(tensor).ok() &&
         std::ranges::none_of(tensor.quantization.scales, [](float scale) { return scale < 0; });
}

absl::StatusOr<OperandInfo> DescribeWidened(const Tensor& tensor) {
  // NNAPI has no scale of 0. With this one too, every sum of a layer rounds to 0.
  constexpr float kNegligible = 0x1p-80F;
  NNHAL_ASSIGN_OR_RETURN(OperandInfo info, DescribeTensor(tensor));
  if (auto* channels = std::get_if<ChannelQuantization>(&info.extra_params)) {
    std::ranges::replace(channels->scales, 0.0F, kNegligible);
  } else if (IsQuantized(info.type) && info.scale == 0) {
    info.scale = kNegligible;
  }
  return info;
}

absl::StatusOr<std::vector<std::byte>> Widen(const Tensor& tensor, int64_t count) {
  NNHAL_RETURN_IF_ERROR(CheckDataSize(tensor, count));
  const ElementType element = *StoredElement(tensor);
  std::vector<std::byte> bytes(count);
  for (int64_t i = 0; i < count; ++i) {
    bytes[i] = static_cast<std::byte>(LoadInteger(element, tensor.data.data(), i));
  }
  return bytes;
}

}  // namespace nnhal::tflite
