#include <algorithm>

#include "client/import/common/arithmetic.h"
#include "client/import/common/indexing.h"
#include "client/import/tflite/operators/operators.h"
#include "client/import/tflite/operators/strided_slice.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/resolver.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;
using importer::Splice;

absl::Status Slice(NodeLowering& node) {
  const OperandId x = node.Input(0);
  if (node.HasRankZero(node.Input(0))) return node.Yield(x);
  const Sizes begins = node.Elements(node.Input(1));
  const Sizes sizes = node.Elements(node.Input(2));
  const Dimensions input = node.Info(x).dimensions;
  Dimensions shape = Declared(sizes).dimensions;
  for (size_t axis = 0; axis < std::min({input.size(), begins.size(), sizes.size()}); ++axis) {
    if (sizes[axis].Is(-1) && begins[axis].Is(0)) shape[axis] = input[axis];
  }
  const OperandId part = node.Apply(kSlice, node.AllInputs(), node.Info(x).WithShape(shape));
  node.EditNote(part).sliced_from = OperandsIn(node.AllInputs());
  return node.Yield(part);
}

absl::Status Gather(NodeLowering& node) {
  OperandId x = node.Input(0);
  if (node.Info(x).channels() != nullptr) x = node.Number(x);
  const OperandId indices = node.IndexInput(1);
  // The file's type for the rows of compressed weights need not be float32.
  const auto yield = [&](OperandId picked) {
    return node.NoteOn(x).expanded_from ? node.YieldNumber(picked) : node.Yield(picked);
  };
  if (node.options().batch_dimensions == 0 && (!node.HasRank(x) || !node.HasRank(indices))) {
    return yield(node.Apply(kGather, {x, node.options().axis, indices}));
  }
  const Sizes shape = node.InputShape(0);
  const Sizes picked = node.InputShape(1);
  NNHAL_ASSIGN_OR_RETURN(const int axis,
                         NormalizeAxis("axis", node.options().axis, std::ssize(shape)));
  int64_t batch_axes = node.options().batch_dimensions;
  if (batch_axes < 0) batch_axes += std::ssize(picked);
  if (batch_axes < 0 || batch_axes > std::min<int64_t>(axis, std::ssize(picked))) {
    return InvalidArgument("there cannot be ", node.options().batch_dimensions, " batch axes");
  }
  if (batch_axes == 0) return yield(node.Gather(x, axis, indices));
  const OperandId result =
      importer::GatherInBatches(node, x, shape, static_cast<int>(batch_axes), axis, indices);
  return yield(node.Reshape(
      result, Splice(shape, axis, axis + 1, {picked.begin() + batch_axes, picked.end()})));
}

absl::Status GatherNd(NodeLowering& node) {
  const OperandId x = node.Input(0);
  const OperandId indices = node.IndexInput(1);
  const Dimensions whole = node.Info(x).dimensions;
  Dimensions shape = node.Info(indices).dimensions;
  const int64_t depth = shape.empty() ? 0 : shape.back();
  OperandInfo output = node.OutputInfoOrScalar();
  if (depth > 0 && depth <= std::ssize(whole)) {
    shape.pop_back();
    shape.insert(shape.end(), whole.begin() + depth, whole.end());
    output = output.WithDeclaredShape({shape, shape.empty()});
  }
  return node.Yield(node.Apply(built_in::kGatherNd, {x, indices}, output));
}

// It adds up, which for booleans means "or".
absl::Status ScatterNd(NodeLowering& node) {
  if (node.OutputInfo().type != spec::kB8) return Direct(node);
  const OperandId counts = node.Convert(node.Input(1), Int32Tensor({}));
  return node.YieldNumber(
      node.Apply(built_in::kScatterNd, {node.Input(0), counts, node.Input(2)}, Int32Tensor({})));
}

absl::Status UpdateSlice(NodeLowering& node) {
  if (node.HasRankZero(node.Input(0))) return node.Yield(node.Input(1));
  return Direct(node);
}

// The indices are one number, a vector of them, or a row for each element.
absl::Status SparseToDense(NodeLowering& node) {
  const OperandId indices =
      node.InputRank(0) == 2 ? node.Input(0) : node.Reshape(node.Input(0), {-1, 1});
  const Sizes rows = node.Shape(indices);
  NNHAL_RETURN_IF_ERROR(node.status());
  const Sizes shape = node.Elements(node.Input(1));
  const auto scatter = [&](OperandId values) {
    return node.Apply(built_in::kScatterNd,
                      {indices, node.BroadcastTo(values, {rows[0]}), node.Input(1)},
                      Shaped(node.Info(values), shape));
  };
  const OperandId is_listed = node.Convert(scatter(node.Vector({1})), BoolTensor({}));
  const OperandId listed = scatter(node.NumberInput(2));
  return node.YieldNumber(node.Select(is_listed, listed, node.NumberInput(3)));
}

absl::Status OneHot(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const int axis,
                         NormalizeAxis("axis", node.options().axis, node.InputRank(0) + 1));
  const Sizes depth = node.Elements(node.Input(1));
  if (depth.size() != 1) return InvalidArgument("the depth needs 1 value, got ", depth.size());
  const OperandId is_hot = importer::OneHotMask(node, node.IndexInput(0), axis, depth[0]);
  const OperandId hot = node.Input(2);
  return node.Yield(node.Select(is_hot, hot, node.Input(3)));
}

absl::Status TopK(NodeLowering& node) {
  const Size k = node.SizeInput(1);
  const auto [values, indices] = importer::FindGreatest(node, node.Input(0), k);
  NNHAL_RETURN_IF_ERROR(node.Yield(values));
  return node.YieldNumber(indices, 1);
}

absl::Status Where(NodeLowering& node) {
  const int rank = node.InputRank(0);
  return node.Yield(node.Apply(built_in::kWhere, {node.Convert(node.Input(0), BoolTensor({}))},
                               node.OutputInfo().WithShape({0, rank})));
}

absl::Status ReverseSequence(NodeLowering& node) {
  const int rank = node.InputRank(0);
  NNHAL_ASSIGN_OR_RETURN(const int time, NormalizeAxis("seq_dim", node.options().axis, rank));
  NNHAL_ASSIGN_OR_RETURN(const int batch,
                         NormalizeAxis("batch_dim", node.options().batch_axis, rank));
  if (time == batch) return InvalidArgument("seq_dim and batch_dim are both ", time);
  return node.Yield(
      importer::ReverseSequences(node, node.Input(0), node.IndexInput(1), batch, time));
}

absl::Status MakeDiagonal(NodeLowering& node) {
  Sizes shape = node.InputShape(0);
  if (shape.empty()) return InvalidArgument("the input cannot be a scalar");
  const OperandId mask = DiagonalMask(node, shape.back(), shape.back());
  shape.emplace_back(1);
  const OperandId column = node.Reshape(node.Input(0), shape);
  return node.Yield(node.Select(mask, column, node.Scalar(column, 0)));
}

// Each row is offered its element of the diagonal. Rows below the diagonal's end do not take it.
absl::Status SetDiagonal(NodeLowering& node) {
  Sizes shape = node.InputShape(0);
  const int axis = static_cast<int>(shape.size()) - 2;
  if (axis < 0 || node.InputRank(1) != axis + 1) {
    return InvalidArgument("the input needs a rank of 2 or more, and the diagonal one less");
  }
  const OperandId mask = DiagonalMask(node, shape[axis], shape.back());
  const OperandId last = node.Vector({node.Combine(kSub, shape.back(), 1)});
  const OperandId offered =
      node.Gather(node.Input(1), axis, node.Binary(kMinimum, node.Iota(shape[axis]), last));
  shape.back() = 1;
  const OperandId column = node.Reshape(offered, shape);
  return node.Yield(node.Select(mask, column, node.Input(0)));
}

constexpr OperatorRule kRules[] = {
    {"DYNAMIC_UPDATE_SLICE", built_in::kUpdateSlice, UpdateSlice, 3},
    {"GATHER", kGather, Gather, 2},
    {"GATHER_ND", built_in::kGatherNd, GatherNd, 2},
    {"MATRIX_DIAG", kSelect, MakeDiagonal},
    {"MATRIX_SET_DIAG", kSelect, SetDiagonal, 2},
    {"ONE_HOT", kSelect, OneHot, 4},
    {"REVERSE_SEQUENCE", kGather, ReverseSequence, 2},
    {"SCATTER_ND", built_in::kScatterNd, ScatterNd, 3},
    {"SLICE", kSlice, Slice, 3},
    {"SPARSE_TO_DENSE", built_in::kScatterNd, SparseToDense, 4},
    {"STRIDED_SLICE", kStridedSlice, LowerStridedSlice, 4},
    {"TOPK_V2", kTopkV2, TopK, 2, 0, 2},
    {"WHERE", built_in::kWhere, Where},
};

}  // namespace

std::span<const OperatorRule> IndexOperators() { return kRules; }

}  // namespace nnhal::tflite
