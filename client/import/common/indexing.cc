#include "client/import/common/indexing.h"

namespace nnhal::importer {

using enum OperationType;

Sizes Splice(Sizes shape, size_t first, size_t end, const Sizes& middle) {
  shape.insert(shape.erase(shape.begin() + first, shape.begin() + end), middle.begin(),
               middle.end());
  return shape;
}

OperandId GatherInBatches(Emitter& to, OperandId x, const Sizes& shape, int batch_axes, int axis,
                          OperandId indices) {
  const Size batches = to.Product(shape, 0, batch_axes);
  const Size outer = to.Product(shape, batch_axes, axis);
  const Size inner = to.Product(shape, axis + 1, shape.size());
  const auto swap_middle = [&](OperandId y) {
    return outer.Is(1) ? y : to.Transpose(y, {0, 2, 1, 3});
  };
  const OperandId rows =
      to.Reshape(swap_middle(to.Reshape(x, {batches, outer, shape[axis], inner})),
                 {to.Combine(kMul, batches, shape[axis]), outer, inner});
  // An index outside its batch must stay outside, and not reach into the next one.
  const OperandType type = to.Info(indices).type;
  const Sizes picked = to.Shape(indices);
  const OperandId own =
      to.Reshape(indices, {batches, to.Product(picked, batch_axes, picked.size())});
  const OperandId size = to.Vector({shape[axis]}, type);
  const OperandId is_inside = to.Binary(kEqual, to.Binary(kDiv, own, size), to.Scalar(own, 0));
  const OperandId starts = to.Reshape(to.Binary(kMul, to.Iota(batches, type), size), {batches, 1});
  const OperandId overall = to.Binary(kAdd, own, starts);
  return swap_middle(to.Gather(rows, 0, to.Select(is_inside, overall, to.Scalar(own, -1))));
}

OperandId ReverseSequences(Emitter& to, OperandId x, OperandId lengths, int batch, int time) {
  const Sizes shape = to.Shape(x);
  if (!to.status().ok()) return {};
  const auto rank = static_cast<int>(shape.size());
  Dimensions order = {batch, time};
  for (int axis = 0; axis < rank; ++axis) {
    if (axis != batch && axis != time) order.push_back(axis);
  }
  Sizes moved;
  Dimensions back(rank);
  for (const int64_t axis : order) {
    back[axis] = std::ssize(moved);
    moved.push_back(shape[axis]);
  }
  lengths = to.Reshape(lengths, {shape[batch], 1});
  const OperandId steps = to.Iota(shape[time], to.Info(lengths).type);
  const OperandId last = to.Binary(kSub, lengths, to.Scalar(lengths, 1));
  const OperandId is_inside = to.Binary(kLess, steps, lengths);
  const OperandId sources = to.Select(is_inside, to.Binary(kSub, last, steps), steps);
  const OperandId result = GatherInBatches(to, to.Transpose(x, order), moved, 1, 1, sources);
  return to.Transpose(to.Reshape(result, moved), back);
}

OperandId OneHotMask(Emitter& to, OperandId indices, int axis, const Size& depth) {
  const Sizes shape = to.Shape(indices);
  if (!to.status().ok()) return {};
  const OperandId column = to.Reshape(indices, Splice(shape, axis, axis, {1}));
  const OperandId places = to.Reshape(to.Iota(depth, to.Info(indices).type),
                                      Splice(Sizes(shape.size(), 1), axis, axis, {depth}));
  return to.Binary(kEqual, column, places);
}

}  // namespace nnhal::importer
