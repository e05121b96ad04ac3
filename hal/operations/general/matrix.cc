#include "hal/operations/general/matrix.h"

#include <algorithm>
#include <span>
#include <utility>

#include "hal/operations/families.h"
#include "hal/operations/general/quantization_rules.h"
#include "hal/operations/resolver.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

absl::Status CheckFullyConnected(const Arguments& arguments) {
  return CheckBiasScale(arguments, "input", "weights", "bias");
}

absl::Status ResolveFullyConnected(Resolver& resolver) {
  const Dimensions& input = resolver.Shape("input");
  const Dimensions& weights = resolver.Shape("weights");
  if (HasOpenSize(weights)) return Unsupported("the shape of its weights must be known");
  if (ElementCount(weights) == 0) return InvalidArgument("weights are empty: ", ShapeText(weights));
  const int64_t units = weights[0];
  const int64_t depth = weights[1];
  const int64_t count = resolver.sizes().Product(input);
  if (!IsOpen(count) && count % depth != 0) {
    return InvalidArgument("weights of shape ", ShapeText(weights), " need an input in rows of ",
                           depth, ", got shape ", ShapeText(input));
  }
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("bias", {units}));
  const int64_t rows = resolver.sizes().Divide(count, depth);
  resolver.SetOutputShape({rows, units});
  resolver.SetParameters(
      MatMulParameters{.rows = rows, .depth = depth, .columns = units, .transpose_b = true});
  return resolver.ReadActivation();
}

double FullyConnectedWork(const Resolver& resolver) {
  return static_cast<double>(resolver.Input("input").element_count()) *
         static_cast<double>(resolver.Shape("weights")[0]);
}

// Rows and columns of the matrices in `shape`, as they are multiplied.
std::pair<int64_t, int64_t> MatrixSize(const Dimensions& shape, bool transpose) {
  const std::span<const int64_t> stored = std::span(shape).last(2);
  return {stored[transpose ? 1 : 0], stored[transpose ? 0 : 1]};
}

absl::Status ResolveBatchMatmul(Resolver& resolver) {
  const Dimensions& a = resolver.Shape("a");
  const Dimensions& b = resolver.Shape("b");
  Dimensions a_batches(a.begin(), a.end() - 2);
  Dimensions b_batches(b.begin(), b.end() - 2);
  if (!resolver.is_built_in() && !MayBeEqual(a_batches, b_batches)) {
    return InvalidArgument("a and b must have the same batch dimensions, got shapes ", ShapeText(a),
                           " and ", ShapeText(b));
  }
  NNHAL_ASSIGN_OR_RETURN(Dimensions shape, resolver.sizes().Broadcast(a_batches, b_batches),
                         "batch dimensions");
  a_batches.insert(a_batches.begin(), shape.size() - a_batches.size(), 1);
  b_batches.insert(b_batches.begin(), shape.size() - b_batches.size(), 1);
  const bool transpose_a = resolver.Bool("transpose_a");
  const bool transpose_b = resolver.Bool("transpose_b");
  const auto [rows, depth] = MatrixSize(a, transpose_a);
  const auto [b_rows, columns] = MatrixSize(b, transpose_b);
  if (!MayBeEqual(depth, b_rows)) {
    return InvalidArgument("cannot multiply matrices of shapes ", ShapeText({{rows, depth}}),
                           " and ", ShapeText({{b_rows, columns}}));
  }
  resolver.SetParameters(MatMulParameters{shape, a_batches, b_batches, rows,
                                          IsOpen(b_rows) ? depth : b_rows, columns, transpose_a,
                                          transpose_b});
  shape.insert(shape.end(), {rows, columns});
  resolver.SetOutputShape(std::move(shape));
  return absl::OkStatus();
}

double BatchMatmulWork(const Resolver& resolver) {
  const int64_t depth = MatrixSize(resolver.Shape("a"), resolver.Bool("transpose_a")).second;
  return static_cast<double>(ElementCount(resolver.resolution().output_shapes[0])) *
         static_cast<double>(std::max<int64_t>(depth, 1));
}

}  // namespace

OperationFamily MatrixOperations() {
  return {
      {.type = OperationType::kFullyConnected,
       .name = "FULLY_CONNECTED",
       .op = Op::kMatMul,
       .types = {{kF32, kF32}, {kF16, kF16}, {kQU8, kI32}, {kQS8, kI32}},
       .signatures = {{{Data("input").Rank(2, 4), Data("weights").Rank(2), Data("bias", kU).Rank(1),
                        kActivation},
                       {Data("output").Rank(2)}}},
       .check = CheckFullyConnected,
       .resolve = ResolveFullyConnected,
       .work = FullyConnectedWork,
       .takes_open_sizes = true},
      // NNAPI calls the flags optional, but its tests refuse a shorter list. They may lack a value.
      {.type = OperationType::kBatchMatmul,
       .name = "BATCH_MATMUL",
       .op = Op::kMatMul,
       .types = {{kF32}, {kF16}, {kQS8}, {kI32}},
       .signatures = {{{Data("a").Rank(2, 4), Data("b").Rank(2, 4),
                        Parameter("transpose_a", kBool).Omissible(),
                        Parameter("transpose_b", kBool).Omissible()},
                       {Data("output").Rank(2, 4)}}},
       .resolve = ResolveBatchMatmul,
       .work = BatchMatmulWork,
       .takes_open_sizes = true},
  };
}

}  // namespace nnhal
