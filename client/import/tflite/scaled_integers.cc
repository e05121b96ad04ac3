#include "client/import/tflite/scaled_integers.h"

#include <vector>

#include "hal/operations/built_in_types.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;
using importer::Emitter;

// The scales or the zero points, as a constant that broadcasts to `x`.
template <typename T>
OperandId AlongChannels(Emitter& to, OperandId x, int32_t axis, const std::vector<T>& values) {
  if (values.size() < 2) return to.Scalar(x, values.empty() ? 0 : static_cast<double>(values[0]));
  const int rank = to.Rank(x);
  const int64_t count = std::ssize(values);
  const int64_t size = axis >= 0 && axis < rank ? to.Info(x).dimensions[axis] : -1;
  if (size != count && size != 0) {
    return to.Fail(InvalidArgument("axis ", axis, " of ", to.Info(x), " cannot have ", count,
                                   " scales or zero points"));
  }
  Dimensions shape(rank - axis, 1);
  shape[0] = count;
  return to.Constant(Float32Tensor(shape), {values.begin(), values.end()});
}

}  // namespace

OperandId ApplyScales(Emitter& to, OperandId x, const Tensor& tensor) {
  const auto& [scales, zero_points, axis] = tensor.quantization;
  x = to.Convert(x, Float32Tensor({}));
  x = to.Binary(kSub, x, AlongChannels(to, x, axis, zero_points));
  return to.Binary(kMul, x, AlongChannels(to, x, axis, scales));
}

OperandId RoundToScales(Emitter& to, OperandId x, const Tensor& tensor,
                        const OperandInfo& encoding) {
  const auto& [scales, zero_points, axis] = tensor.quantization;
  x = to.Binary(kDiv, x, AlongChannels(to, x, axis, scales));
  const OperandId magnitude = to.Binary(kAdd, to.Apply(kAbs, {x}), to.Scalar(x, 0.5));
  const OperandId sign = to.Apply(built_in::kSign, {x});
  x = to.Binary(kMul, sign, to.Apply(kFloor, {magnitude}));
  return to.Convert(to.Binary(kAdd, x, AlongChannels(to, x, axis, zero_points)), encoding);
}

}  // namespace nnhal::tflite
