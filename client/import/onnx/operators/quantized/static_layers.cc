// The operators that come with the scales of their inputs and their result. Each is its float
// operator between DEQUANTIZE and QUANTIZE, which the driver's passes make one quantized operation.
#include <algorithm>
#include <numeric>
#include <vector>

#include "client/import/onnx/operators/images/layers.h"
#include "client/import/onnx/operators/math/products.h"
#include "client/import/onnx/operators/math/real.h"
#include "client/import/onnx/operators/math/reductions.h"
#include "client/import/onnx/operators/quantized/family.h"
#include "client/import/onnx/operators/quantized/scaling.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

// Input `i`, which its scale and zero point follow.
OperandId Dequantized(NodeLowering& node, size_t i, int64_t axis = 1) {
  node.Fail(ExpectIntegers(node, node.Input(i), 8, Text("input ", i)));
  return Dequantize(node, node.Input(i), ScalingAt(node, i + 1, axis));
}

// With the scale that is input `i`. It has the type of its zero point, or else of the first input.
OperandId Requantized(NodeLowering& node, OperandId real, size_t i, int64_t axis = 1) {
  const Scaling scaling = ScalingAt(node, i, axis);
  return Quantize(node, real, scaling, node.Info(scaling.zero_point.value_or(node.Input(0))).type);
}

// An int32 bias counts in the scale of the data, input 1, times that of the weights, input 4.
std::optional<OperandId> Bias(NodeLowering& node, size_t i, double factor = 1) {
  if (!node.HasInput(i)) return std::nullopt;
  node.Fail(ExpectIntegers(node, node.Input(i), 32, "the bias"));
  const auto real = [&](size_t input) { return RealInput(node, input).As(spec::kF32); };
  return (real(i) * (real(1) * real(4) * factor)).id();
}

// `layer` of input 0, in whichever layout the node has, with the scale that is input `i`.
template <typename Function>
Result OnImage(NodeLowering& node, size_t i, Function layer) {
  NNHAL_ASSIGN_OR_RETURN(const int rank, node.InputRank(0, 3));
  Dimensions there(rank);
  std::iota(there.begin(), there.end(), 0);
  Dimensions back = there;
  if (node.Flag("channels_last")) {
    std::rotate(there.begin() + 1, there.end() - 1, there.end());
    std::rotate(back.begin() + 1, back.begin() + 2, back.end());
  }
  NNHAL_ASSIGN_OR_RETURN(const OperandId real,
                         layer(node, node.Transpose(Dequantized(node, 0), there)));
  return Requantized(node, node.Transpose(real, back), i);
}

Result Conv(NodeLowering& node) {
  return OnImage(node, 6, [](NodeLowering& own, OperandId x) {
    return Convolve(own, {x, Dequantized(own, 3, /*axis=*/0), Bias(own, 8)});
  });
}

template <Result (*kPool)(NodeLowering&, OperandId)>
Result Pool(NodeLowering& node) {
  return OnImage(node, 3, kPool);
}

// A vector of scales is for the rows of the first matrix, and the columns of the others.
Result Product(NodeLowering& node) {
  const OperandId a = Dequantized(node, 0, /*axis=*/-2);
  return Requantized(node, MatMul(node, a, Dequantized(node, 3, /*axis=*/-1)), 6, /*axis=*/-1);
}

Result QGemm(NodeLowering& node) {
  NNHAL_RETURN_IF_ERROR(node.InputRank(0, 2, 2).status());
  const OperandId a = Dequantized(node, 0);
  const OperandId b = Dequantized(node, 3, node.Flag("transB") ? 0 : 1);
  const OperandId real = Gemm(node, a, b, Bias(node, 6, node.Float("alpha", 1)));
  return node.HasInput(7) ? Requantized(node, real, 7) : real;
}

template <OperationType kType>
Result Arithmetic(NodeLowering& node) {
  const OperandId a = Dequantized(node, 0);
  return Requantized(node, node.Binary(kType, a, Dequantized(node, 3)), 6);
}

Result Sigmoid(NodeLowering& node) {
  return Requantized(node, node.Apply(kLogistic, {Dequantized(node, 0)}), 3);
}

Result Leaky(NodeLowering& node) {
  const float alpha = node.Float("alpha", 0.01F);
  return Requantized(node, WithScalar(node, kPrelu, Dequantized(node, 0), alpha), 3);
}

// Before opset 13, Softmax took all axes from `axis` on as one.
Result Softmax(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0, 1));
  const auto rank = static_cast<int>(shape.size());
  NNHAL_ASSIGN_OR_RETURN(const int axis, node.Axis(node.Int("axis", -1), rank));
  Sizes rows(shape.begin(), shape.begin() + axis);
  rows.push_back(node.Product(shape, axis, rank));
  const bool flattens = node.Int("opset") < 13 && axis < rank - 1;
  const OperandId x = Dequantized(node, 0);
  const OperandId y = node.Apply(kSoftmax, {flattens ? node.Reshape(x, rows) : x, 1.0, axis});
  return Requantized(node, flattens ? node.Reshape(y, shape) : y, 3);
}

Result ReduceMean(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const int rank, node.InputRank(0));
  NNHAL_ASSIGN_OR_RETURN(const Dimensions axes, node.Axes(node.Ints("axes"), rank));
  const OperandId mean = Reduce(node, kMean, Dequantized(node, 0), {axes.begin(), axes.end()},
                                node.Flag("keepdims", true));
  return Requantized(node, mean, 3);
}

Result Choice(NodeLowering& node) {
  const OperandId x = Dequantized(node, 1);
  return Requantized(node, node.Select(node.Input(0), x, Dequantized(node, 4)), 7);
}

// The result's scale comes first.
Result Concat(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const int rank, node.InputRank(2, 1));
  NNHAL_ASSIGN_OR_RETURN(const int axis, node.Axis(node.Int("axis"), rank));
  std::vector<OperandId> parts;
  for (size_t i = 2; i < node.input_count() && node.status().ok(); i += 3) {
    parts.push_back(Dequantized(node, i));
  }
  NNHAL_RETURN_IF_ERROR(node.status());
  return Requantized(node, node.Concatenate(parts, axis, Float32Tensor({})), 0);
}

constexpr OperatorRule kRules[] = {
    {"QLinearConv", Conv, 8, 1, "auto_pad dilations group kernel_shape pads strides"},
    {"QLinearMatMul", Product, 8},
    {"com.microsoft.QGemm", QGemm, 6, 3, "alpha transA transB"},
    {"com.microsoft.QLinearAdd", Arithmetic<kAdd>, 2, 6},
    {"com.microsoft.QLinearAveragePool", Pool<AveragePool>, 2, 3,
     "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides"},
    {"com.microsoft.QLinearConcat", Concat, 4, kAnyNumber, "axis"},
    {"com.microsoft.QLinearConv", Conv, 8, 1,
     "auto_pad channels_last dilations group kernel_shape pads strides"},
    {"com.microsoft.QLinearGlobalAveragePool", Pool<GlobalAveragePool>, 5, 0, "channels_last"},
    {"com.microsoft.QLinearLeakyRelu", Leaky, 2, 3, "alpha"},
    {"com.microsoft.QLinearMul", Arithmetic<kMul>, 2, 6},
    {"com.microsoft.QLinearReduceMean", ReduceMean, 2, 3, "axes keepdims"},
    {"com.microsoft.QLinearSigmoid", Sigmoid, 2, 3},
    {"com.microsoft.QLinearSoftmax", Softmax, 2, 3, "axis opset"},
    {"com.microsoft.QLinearWhere", Choice, 9},
};

}  // namespace

std::span<const OperatorRule> StaticLayerRules() { return kRules; }

}  // namespace nnhal::onnx
