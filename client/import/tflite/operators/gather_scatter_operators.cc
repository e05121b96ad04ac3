// StableHLO's gather and scatter. Each index vector places a slice in the operand. The operand is
// seen as a matrix, whose rows are the trailing axes that every slice takes whole.
#include <algorithm>
#include <utility>
#include <vector>

#include "client/import/common/margins.h"
#include "client/import/tflite/operators/operators.h"
#include "client/import/tflite/operators/reducer.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/spec.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

bool Contains(const std::vector<int64_t>& axes, size_t axis) {
  return std::ranges::count(axes, static_cast<int64_t>(axis)) > 0;
}

absl::Status CheckAxes(std::string_view what, std::vector<int64_t> axes, size_t rank) {
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) == axes.end() &&
      (axes.empty() || (axes.front() >= 0 && std::cmp_less(axes.back(), rank)))) {
    return absl::OkStatus();
  }
  return InvalidArgument("the ", what, " must be distinct axes among ", rank);
}

// The axes that are not among `last`, and then those.
Dimensions OrderWithLast(const std::vector<int64_t>& last, size_t rank) {
  Dimensions order;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (!Contains(last, axis)) order.push_back(static_cast<int64_t>(axis));
  }
  order.insert(order.end(), last.begin(), last.end());
  return order;
}

struct Slices {
  Sizes whole;       // The operand's shape.
  Sizes batch;       // How the index vectors are arranged.
  Size count = 0;    // How many there are.
  OperandId starts;  // The same as [count, 1, length].
  Dimensions order;  // The axes of the tensor of slices: those of `batch`, and then a slice's own.
  Sizes sizes;       // Of a slice, along each axis of the operand.
};

// All but `sizes`.
absl::StatusOr<Slices> ReadSlices(NodeLowering& node) {
  const auto& [window_axes, collapsed_axes, indexed_axes, index_axis, sizes] =
      node.options().slices;
  Slices slices = {.whole = node.InputShape(0), .batch = node.InputShape(1)};
  OperandId indices = node.IndexInput(1);
  const OperandType type = node.Info(indices).type;
  if (!IsPlainInteger(type)) return InvalidArgument("the indices cannot be ", type);
  if (!IsIndex(type)) indices = node.Convert(indices, {spec::kI64});
  NNHAL_RETURN_IF_ERROR(CheckAxes("index_vector_dim", {index_axis}, slices.batch.size() + 1));
  Size length = 1;
  if (index_axis < std::ssize(slices.batch)) {
    indices = node.Transpose(indices, OrderWithLast({index_axis}, slices.batch.size()));
    length = slices.batch[index_axis];
    slices.batch.erase(slices.batch.begin() + index_axis);
  }
  if (length.known() && !length.Is(std::ssize(indexed_axes))) {
    return InvalidArgument("an index vector needs ", Counted(std::ssize(indexed_axes), "value"));
  }
  const size_t rank = slices.batch.size() + window_axes.size();
  NNHAL_RETURN_IF_ERROR(CheckAxes("indexed axes", indexed_axes, slices.whole.size()));
  NNHAL_RETURN_IF_ERROR(CheckAxes("collapsed axes", collapsed_axes, slices.whole.size()));
  NNHAL_RETURN_IF_ERROR(CheckAxes("window axes", window_axes, rank));
  if (window_axes.size() + collapsed_axes.size() != slices.whole.size()) {
    return InvalidArgument("each of the operand's axes must be a window axis or be collapsed");
  }
  slices.count = node.Product(slices.batch, 0, slices.batch.size());
  slices.starts = node.Reshape(indices, {slices.count, 1, std::ssize(indexed_axes)});
  slices.order = OrderWithLast(window_axes, rank);
  NNHAL_RETURN_IF_ERROR(node.status());
  return slices;
}

// The first of the axes that make up a row.
size_t FirstRowAxis(const NodeLowering& node, const Slices& slices) {
  size_t axis = slices.whole.size();
  while (axis > 0 && !Contains(node.options().slices.indexed_axes, axis - 1) &&
         slices.sizes[axis - 1].known() &&
         slices.sizes[axis - 1].value == slices.whole[axis - 1].value) {
    --axis;
  }
  return axis;
}

Sizes AsMatrix(Emitter& to, const Sizes& shape, size_t first_row_axis) {
  return {to.Product(shape, 0, first_row_axis), to.Product(shape, first_row_axis, shape.size())};
}

// A vector with the number of each row of each slice, or -1 if that lies outside the operand. With
// `clamps`, a slice is first moved so that it fits.
OperandId FindRows(NodeLowering& node, const Slices& slices, size_t first_row_axis, bool clamps) {
  const std::vector<int64_t>& indexed = node.options().slices.indexed_axes;
  const OperandInfo encoding = node.Encoding(slices.starts);
  const auto tensor = [&](const Size& size) { return node.Convert(node.Vector({size}), encoding); };
  const bool all_fit = clamps && IsFullyKnown(node.Info(node.Input(0)));
  OperandId rows = node.BroadcastTo(tensor(0), {slices.count, 1, 1});
  Size rows_in_slice = 1;
  for (size_t axis = 0; axis < first_row_axis; ++axis) {
    const Size& whole = slices.whole[axis];
    const Size& size = slices.sizes[axis];
    OperandId places = node.Iota(size, encoding.type);
    if (const auto found = std::ranges::find(indexed, axis); found != indexed.end()) {
      OperandId start = node.Slice(slices.starts, 2, found - indexed.begin(), 1);
      if (clamps) {
        start = node.Binary(kMaximum, start, tensor(0));
        start = node.Binary(kMinimum, start, tensor(node.Combine(kSub, whole, size)));
      }
      places = node.Binary(kAdd, start, places);
    }
    OperandId next = node.Binary(kAdd, node.Binary(kMul, rows, tensor(whole)), places);
    if (!all_fit) {
      const OperandId is_inside =
          node.Binary(kGreaterEqual, node.Binary(kMinimum, rows, places), tensor(0));
      const OperandId is_before_end = node.Binary(kLess, places, tensor(whole));
      next = node.Select(node.Binary(kLogicalAnd, is_inside, is_before_end), next, tensor(-1));
    }
    rows_in_slice = node.Combine(kMul, rows_in_slice, size);
    rows = node.Reshape(next, {slices.count, rows_in_slice, 1});
  }
  return node.Reshape(rows, {node.Combine(kMul, slices.count, rows_in_slice)});
}

absl::Status Gather(NodeLowering& node) {
  const SliceIndexing& options = node.options().slices;
  NNHAL_ASSIGN_OR_RETURN(Slices slices, ReadSlices(node));
  if (options.sizes.size() != slices.whole.size()) {
    return InvalidArgument("slice_sizes needs ", Counted(std::ssize(slices.whole), "value"));
  }
  slices.sizes = {options.sizes.begin(), options.sizes.end()};
  Sizes shape = slices.batch;
  for (size_t axis = 0; axis < slices.whole.size(); ++axis) {
    const int64_t size = options.sizes[axis];
    const bool is_collapsed = Contains(options.collapsed_axes, axis);
    if (size < 0 || size > slices.whole[axis].value.value_or(kMaxDimension) ||
        (is_collapsed && size != 1)) {
      return InvalidArgument("a slice cannot have size ", size, " along axis ", axis);
    }
    if (!is_collapsed) shape.emplace_back(size);
  }
  const size_t first_row_axis = FirstRowAxis(node, slices);
  OperandId x = node.Input(0);
  if (node.Info(x).channels() != nullptr) x = node.Number(x);
  x = node.Reshape(x, AsMatrix(node, slices.whole, first_row_axis));
  x = node.Gather(x, 0, FindRows(node, slices, first_row_axis, /*clamps=*/true));
  Dimensions back(slices.order.size());
  for (int64_t axis = 0; axis < std::ssize(back); ++axis) back[slices.order[axis]] = axis;
  return node.YieldNumber(node.Transpose(node.Reshape(x, shape), back));
}

// The updates have a slice for each index vector, and so give the slices' sizes.
absl::Status ReadSliceSizes(NodeLowering& node, Slices& slices) {
  const Sizes shape = node.InputShape(2);
  if (shape.size() != slices.order.size()) {
    return InvalidArgument("the updates need rank ", slices.order.size(), ", got ", shape.size());
  }
  size_t next = 0;
  for (const Size& wanted : slices.batch) {
    const Size& size = shape[slices.order[next++]];
    if (size.known() && wanted.known() && size.value != wanted.value) {
      return InvalidArgument("the updates need one slice for each index vector");
    }
  }
  for (size_t axis = 0; axis < slices.whole.size(); ++axis) {
    const bool is_collapsed = Contains(node.options().slices.collapsed_axes, axis);
    slices.sizes.push_back(is_collapsed ? Size(1) : shape[slices.order[next++]]);
  }
  return absl::OkStatus();
}

absl::StatusOr<ScatterReduction> ReadReduction(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const SourceGraph* graph, ReducerGraph(node));
  if (graph->nodes.empty() && graph->outputs[0] == graph->inputs[1]) {
    return ScatterReduction::kReplace;
  }
  NNHAL_ASSIGN_OR_RETURN(const OperationType reducer, ReducerOf(node, *graph));
  return ScatterReductionOf(reducer);
}

// The operand gets a first row, which takes what is dropped.
absl::Status Scatter(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const ScatterReduction reduction, ReadReduction(node));
  NNHAL_ASSIGN_OR_RETURN(Slices slices, ReadSlices(node));
  NNHAL_RETURN_IF_ERROR(ReadSliceSizes(node, slices));
  const size_t first_row_axis = FirstRowAxis(node, slices);
  const Sizes matrix = AsMatrix(node, slices.whole, first_row_axis);
  const Size count =
      node.Combine(kMul, slices.count, node.Product(slices.sizes, 0, first_row_axis));
  const OperandId updates =
      node.Reshape(node.Transpose(ReducibleInput(node, 2), slices.order), {count, matrix[1]});
  const OperandId rows = FindRows(node, slices, first_row_axis, /*clamps=*/false);
  const OperandId indices = node.Reshape(WithScalar(node, kAdd, rows, 1), {count, 1});
  OperandId x = node.Reshape(ReducibleInput(node, 0), matrix);
  x = importer::AddMargins(node, x, node.Scalar(x, 0), {{.before = 1}});
  x = node.Apply(built_in::kScatterNd, {indices, updates, x, static_cast<int32_t>(reduction)},
                 node.Info(x));
  return node.YieldNumber(node.Reshape(node.Slice(x, 0, 1, matrix[0]), slices.whole));
}

constexpr OperatorRule kRules[] = {
    {"STABLEHLO_GATHER", kGather, Gather, 2},
    {"STABLEHLO_SCATTER", built_in::kScatterNd, Scatter, 3},
};

}  // namespace

std::span<const OperatorRule> GatherScatterOperators() { return kRules; }

}  // namespace nnhal::tflite
