#include "client/import/onnx/operators/shapes/family.h"

#include <algorithm>

#include "hal/operations/general/positions.h"

namespace nnhal::onnx {

using enum OperationType;

OperandId FromFront(Emitter& to, OperandId indices, const Sizes& size) {
  const std::optional<std::vector<int64_t>> known = to.Integers(indices);
  if (known && std::ranges::all_of(*known, [](int64_t index) { return index >= 0; })) {
    return indices;
  }
  const OperandInfo encoding = to.Encoding(indices);
  if (!IsIndex(encoding.type)) {
    return to.Fail(InvalidArgument("indices must be int32 or int64, got ", encoding.type));
  }
  OperandId added = to.Convert(to.Vector(size, encoding.type), encoding);
  if (size.size() == 1) added = to.Reshape(added, {});
  const OperandId is_negative = WithScalar(to, kLess, indices, 0);
  return to.Select(is_negative, to.Binary(kAdd, indices, added), indices);
}

absl::StatusOr<Sizes> SetAxes(Emitter& to, Sizes list, const Sizes& axes, const Sizes& values) {
  const int64_t rank = std::ssize(list);
  if (axes.size() != values.size() || std::ssize(axes) > rank) {
    return InvalidArgument("it has ", Counted(std::ssize(values), "value"), " for ", axes.size(),
                           " of ", rank, " axes");
  }
  if (const absl::StatusOr<Dimensions> known = NodeLowering::Known(axes, "axes"); known.ok()) {
    NNHAL_ASSIGN_OR_RETURN(const Dimensions places,
                           NodeLowering::Axes(*known, static_cast<int>(rank)));
    for (size_t i = 0; i < places.size(); ++i) list[places[i]] = values[i];
    return list;
  }
  const OperandId places = FromFront(to, to.Vector(axes), {rank});
  list = to.Elements(
      to.Apply(built_in::kScatterNd,
               {to.Reshape(places, {std::ssize(axes), 1}), to.Vector(values, spec::kI64),
                to.Vector(list, spec::kI64), ScatterReduction::kReplace},
               {{spec::kI64, {rank}}}));
  NNHAL_RETURN_IF_ERROR(to.status());
  return list;
}

Sizes FirstAxes(int64_t count) {
  Sizes axes;
  axes.reserve(count);
  for (int64_t axis = 0; axis < count; ++axis) axes.emplace_back(axis);
  return axes;
}

Rules ShapeOperators() {
  return Join({GeneratingOperators(), ReshapingOperators(), SlicingOperators(), PaddingOperators(),
               IndexingOperators(), SelectingOperators()});
}

}  // namespace nnhal::onnx
