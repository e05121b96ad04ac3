// Tensors of [batches, heads, tokens, depth], and what attention does to them beforehand.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "client/import/onnx/operators/operators.h"

namespace nnhal::onnx {

inline constexpr int kTokenAxis = 2;
inline constexpr int kDepthAxis = 3;

// An attribute that counts heads.
absl::StatusOr<int64_t> HeadCount(NodeLowering& node, std::string_view name);

// From and to [batches, tokens, heads * depth].
OperandId SplitHeads(Emitter& to, OperandId x, const Size& heads);
OperandId MergeHeads(Emitter& to, OperandId x);

// One size of `x`. If there is no such axis the error is kept, and it gives 0.
Size SizeOf(Emitter& to, OperandId x, int axis);

// `past`, and then the tokens of `x`.
OperandId AppendTokens(Emitter& to, OperandId past, OperandId x);

// For GATHER_ND and SCATTER_ND: the coordinates of the tokens of a tensor whose first three sizes
// are in `shape`. `batches` and `tokens` are int32, and broadcast to [batches, heads, tokens, 1].
OperandId TokenCoordinates(Emitter& to, const Sizes& shape, OperandId batches, OperandId tokens);

// 0, 1 and so on, along one axis of a tensor of rank 4.
OperandId Count(Emitter& to, const Size& count, int axis, OperandType type = spec::kI32);

}  // namespace nnhal::onnx
