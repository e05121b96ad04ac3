// The operators that read or write the elements that indices name. The operations that they become
// fail the run if an index is out of range.
#include "client/import/common/indexing.h"

#include <algorithm>

#include "client/import/common/known_elements.h"
#include "client/import/onnx/operators/shapes/family.h"
#include "hal/operations/general/positions.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;
using importer::Splice;

Result Gather(NodeLowering& node) {
  const OperandId x = node.Input(0);
  const int64_t given = node.Int("axis", 0);
  if (!node.HasRank(x)) {
    NNHAL_RETURN_IF_ERROR(node.Axis(given, kMaxRank).status());
    const OperandId shape = node.Apply(built_in::kShape, {x}, Int32Tensor({0}));
    const OperandId place = FromFront(node, node.Vector({given}), node.Shape(shape));
    const OperandId indices = FromFront(node, node.Input(1), {node.Gather(shape, 0, place)});
    return node.Apply(kGather, {x, static_cast<int32_t>(given), indices});
  }
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0));
  NNHAL_ASSIGN_OR_RETURN(const int axis, node.Axis(given, node.Rank(x)));
  const OperandId indices = FromFront(node, node.Input(1), {shape[axis]});
  return importer::MoveElements(node, x,
                                [&](OperandId y) { return node.Gather(y, axis, indices); });
}

// For each of the first `axes`, the coordinate of every place in `shape`, with a last axis of
// size 1.
std::vector<OperandId> Coordinates(Emitter& to, const Sizes& shape, int axes, OperandType type) {
  std::vector<OperandId> columns;
  columns.reserve(axes);
  for (int axis = 0; axis < axes; ++axis) {
    const Sizes ones(shape.size() + 1, 1);
    const OperandId line =
        to.Reshape(to.Iota(shape[axis], type), Splice(ones, axis, axis + 1, {shape[axis]}));
    const Sizes column = Splice(shape, shape.size(), shape.size(), {1});
    columns.push_back(to.Apply(kTile, {line, to.Vector(Splice(column, axis, axis + 1, {1}))},
                               Shaped({type}, column)));
  }
  return columns;
}

// For GatherElements and ScatterElements: each index replaces one of its own coordinates.
absl::StatusOr<OperandId> ElementPlaces(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0, 1));
  const auto rank = static_cast<int>(shape.size());
  NNHAL_ASSIGN_OR_RETURN(const Sizes picked, node.InputShape(1, rank, rank));
  NNHAL_ASSIGN_OR_RETURN(const int axis, node.Axis(node.Int("axis", 0), rank));
  const OperandId indices = FromFront(node, node.Input(1), {shape[axis]});
  std::vector<OperandId> columns = Coordinates(node, picked, rank, node.Info(indices).type);
  columns[axis] = node.Apply(kExpandDims, {indices, rank});
  return node.Concatenate(columns, rank, node.Encoding(indices));
}

Result GatherElements(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const OperandId places, ElementPlaces(node));
  return node.Apply(built_in::kGatherNd, {node.Input(0), places},
                    Shaped(node.Info(node.Input(0)), node.Shape(node.Input(1))));
}

Result GatherNd(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0, 1));
  NNHAL_ASSIGN_OR_RETURN(Sizes rows, node.InputShape(1, 1));
  NNHAL_ASSIGN_OR_RETURN(const Dimensions depth,
                         node.Known({rows.back()}, "the indices' last size"));
  rows.pop_back();
  const int64_t first = node.Int("batch_dims", 0);
  if (first < 0 || first > std::ssize(rows) || depth[0] < 1 ||
      first + depth[0] > std::ssize(shape)) {
    return InvalidArgument("indices of ", depth[0], " coordinates after ", first,
                           " batch axes do not fit rank ", shape.size());
  }
  const auto end = shape.begin() + first + depth[0];
  const OperandId indices = FromFront(node, node.Input(1), {shape.begin() + first, end});
  std::vector<OperandId> columns =
      Coordinates(node, rows, static_cast<int>(first), node.Info(indices).type);
  columns.push_back(indices);
  const OperandId places =
      node.Concatenate(columns, static_cast<int>(rows.size()), node.Encoding(indices));
  rows.insert(rows.end(), end, shape.end());
  return node.Apply(built_in::kGatherNd, {node.Input(0), places},
                    Shaped(node.Info(node.Input(0)), rows));
}

// On booleans, a sum is "or".
OperandId Scatter(Emitter& to, OperandId x, OperandId places, OperandId updates,
                  ScatterReduction reduction) {
  const OperandInfo info = to.Info(x);
  if (info.type != spec::kB8) {
    return to.Apply(built_in::kScatterNd, {places, updates, x, reduction}, info);
  }
  if (reduction == ScatterReduction::kAdd) reduction = ScatterReduction::kMaximum;
  x = to.Convert(x, {spec::kTensorUint8});
  updates = to.Convert(updates, {spec::kTensorUint8});
  return to.Convert(to.Apply(built_in::kScatterNd, {places, updates, x, reduction}, to.Info(x)),
                    info);
}

// Quotients and remainders are added up apart, so that no sum of integers overflows.
Result ScatterMean(Emitter& to, OperandId x, OperandId places, OperandId updates) {
  const OperandInfo encoding = to.Encoding(x);
  if (encoding.type == spec::kB8) return InvalidArgument("booleans have no mean");
  const bool is_real = IsFloat(ElementTypeOf(encoding.type));
  OperandInfo wide = {is_real ? spec::kTensorFloat64 : spec::kI64};
  if (encoding.type == spec::kTensorUint64) wide = encoding;
  x = to.Convert(x, wide);
  updates = to.Convert(updates, wide);
  const auto add_up = [&](OperandId own, OperandId others) {
    return Scatter(to, own, places, others, ScatterReduction::kAdd);
  };
  const auto ones = [&](OperandId like) {
    return to.BroadcastTo(to.Scalar(like, 1), to.Shape(like));
  };
  const OperandId counts = add_up(ones(x), ones(updates));
  if (is_real) return to.Convert(to.Binary(kDiv, add_up(x, updates), counts), encoding);
  const OperandId divisors = to.Apply(built_in::kGatherNd, {counts, places}, to.Info(updates));
  const auto add_up_after = [&](OperationType division) {
    const OperandId own = to.Binary(division, x, counts);
    return add_up(own, to.Binary(division, updates, divisors));
  };
  const OperandId carried = to.Binary(kDiv, add_up_after(built_in::kFloorMod), counts);
  return to.Convert(to.Binary(kAdd, add_up_after(kDiv), carried), encoding);
}

// With the node's reduction.
Result ScatterUpdates(NodeLowering& node, OperandId x, OperandId places) {
  using enum ScatterReduction;
  const OperandId updates = node.Input(2);
  if (node.Info(updates).type != node.Info(x).type)
    return InvalidArgument("its inputs' types differ");
  constexpr std::pair<std::string_view, ScatterReduction> kReductions[] = {
      {"none", kReplace}, {"add", kAdd}, {"mul", kMultiply}, {"max", kMaximum}, {"min", kMinimum}};
  const std::string_view chosen =
      node.Choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  for (const auto& [name, reduction] : kReductions) {
    if (name == chosen) return Scatter(node, x, places, updates, reduction);
  }
  return ScatterMean(node, x, places, updates);
}

Result ScatterElements(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const OperandId places, ElementPlaces(node));
  return ScatterUpdates(node, node.Input(0), places);
}

// The ranks tell how many coordinates an index has, even where that size is open.
Result ScatterNd(NodeLowering& node) {
  const OperandId x = node.Input(0);
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0, 1));
  NNHAL_ASSIGN_OR_RETURN(Sizes rows, node.InputShape(1, 1));
  const int leading = static_cast<int>(rows.size()) - 1;
  NNHAL_ASSIGN_OR_RETURN(const int rank, node.InputRank(2, leading, leading + node.Rank(x)));
  const int depth = leading + node.Rank(x) - rank;
  if (rows.back().value.value_or(depth) != depth) {
    return InvalidArgument("updates of rank ", rank, " need indices of ", depth, " coordinates");
  }
  if (depth > 0) {
    const Sizes sizes(shape.begin(), shape.begin() + depth);
    OperandId indices = node.Input(1);
    if (!rows.back().known()) {
      rows.back() = depth;
      indices = node.Reshape(indices, rows);
    }
    return ScatterUpdates(node, x, FromFront(node, indices, sizes));
  }
  rows.back() = 1;  // Each update is of the whole tensor.
  const OperandId zeros = node.BroadcastTo(node.IntegerConstant({spec::kI32}, {0}), rows);
  NNHAL_ASSIGN_OR_RETURN(const OperandId result,
                         ScatterUpdates(node, node.Apply(kExpandDims, {x, 0}), zeros));
  return node.Reshape(result, shape);
}

Result TensorScatter(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes cache, node.InputShape(0, 2));
  const auto rank = static_cast<int>(cache.size());
  NNHAL_ASSIGN_OR_RETURN(Sizes rows, node.InputShape(1, rank, rank));
  NNHAL_ASSIGN_OR_RETURN(const int axis, node.Axis(node.Int("axis", -2), rank));
  if (axis == 0) return InvalidArgument("the axis cannot be that of the batches");
  rows.erase(rows.begin() + axis + 1, rows.end());
  std::vector<OperandId> columns = Coordinates(node, rows, axis + 1, spec::kI64);
  if (node.HasInput(2)) {
    const Sizes batches = Splice(Sizes(axis + 2, 1), 0, 1, {rows[0]});
    columns[axis] = node.Binary(kAdd, columns[axis], node.Reshape(node.Input(2), batches));
  }
  if (node.Choice("mode", {"linear", "circular"}) == "circular") {
    columns[axis] =
        node.Binary(built_in::kFloorMod, columns[axis], node.Vector({cache[axis]}, spec::kI64));
  }
  const OperandId places = node.Concatenate(columns, axis + 1, {spec::kI64});
  return Scatter(node, node.Input(0), places, node.Input(1), ScatterReduction::kReplace);
}

Result ReverseSequence(NodeLowering& node) {
  NNHAL_RETURN_IF_ERROR(node.InputRank(0, 2).status());
  const int64_t batch = node.Int("batch_axis", 1);
  if ((batch != 0 && batch != 1) || node.Int("time_axis", 0) != 1 - batch) {
    return InvalidArgument("batch_axis and time_axis must be 0 and 1, in either order");
  }
  return importer::ReverseSequences(node, node.Input(0), node.Input(1), static_cast<int>(batch),
                                    static_cast<int>(1 - batch));
}

constexpr OperatorRule kRules[] = {
    {"Gather", Gather, 2, 0, "axis"},
    {"GatherElements", GatherElements, 2, 0, "axis"},
    {"GatherND", GatherNd, 2, 0, "batch_dims"},
    {"ReverseSequence", ReverseSequence, 2, 0, "batch_axis time_axis"},
    {"Scatter", ScatterElements, 3, 0, "axis"},
    {"ScatterElements", ScatterElements, 3, 0, "axis reduction"},
    {"ScatterND", ScatterNd, 3, 0, "reduction"},
    {"TensorScatter", TensorScatter, 2, 1, "axis mode"},
};

}  // namespace

std::span<const OperatorRule> IndexingOperators() { return kRules; }

}  // namespace nnhal::onnx
