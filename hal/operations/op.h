// The general operations, which are all that a graph has. Every operation of a model, whether it is
// NNAPI's or built in, becomes one of these. The headers in general/ and specialized/ say what each
// computes, and declare its parameters.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string_view>

namespace nnhal {

enum class Op : uint8_t {
  // Of a vendor's extension. Node::sent says which.
  kVendor,

  // Each element by itself. kClamp does nothing but apply the node's activation.
  kAbs,
  kNeg,
  kSign,
  kFloor,
  kCeil,
  kRound,
  kExp,
  kLog,
  kSqrt,
  kRsqrt,
  kSin,
  kCos,
  kErf,
  kTanh,
  kLogistic,
  kSilu,
  kGelu,
  kHardSwish,
  kElu,
  kClamp,
  kNot,
  kCast,
  kConvert,
  kTable,

  // Element by element, on inputs that broadcast as in NumPy.
  kAdd,
  kSub,
  kMul,
  kDiv,
  kTruncateDiv,
  kFloorMod,
  kPow,
  kMaximum,
  kMinimum,
  kAtan2,
  kPrelu,
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kGreater,
  kGreaterEqual,
  kAnd,
  kOr,
  kBitwiseAnd,
  kBitwiseOr,
  kBitwiseXor,
  kShiftLeft,
  kShiftRight,
  kSelect,
  kMultiplyAdd,

  // These move elements, and compute nothing.
  kReshape,
  kTranspose,
  kSlice,
  kTile,
  kConcat,
  kSplit,
  kPad,
  kGather,
  kGatherNd,
  kUpdateSlice,
  kDepthToSpace,
  kSpaceToDepth,
  kBatchToSpace,
  kSpaceToBatch,
  kChannelShuffle,
  kBitcast,

  // Shapes and positions.
  kFill,
  kRange,
  kShape,
  kRank,
  kScatterNd,
  kNonZero,
  kTopK,
  kUnique,

  // Layers.
  kMatMul,
  kConvolution,
  kTransposedConvolution,
  kPool,
  kResize,
  kReduce,
  kCumsum,
  kSoftmax,
  kLogSoftmax,
  kL2Norm,
  kLocalResponseNorm,
  kInstanceNorm,
  kDft,

  // Large on purpose, because devices have kernels for them. Each has a decomposition.
  kLayerNorm,
  kRmsNorm,
  kAttention,
  kRotary,

  // MATMUL and GATHER on weights that are not decompressed first. Only a pass makes them.
  kCompressedMatMul,
  kCompressedGather,

  // Bits or real numbers, drawn by chance.
  kRandom,

  // NNAPI's recurrent, hashing and detection operations.
  kLstm,
  kRnn,
  kSvdf,
  kHashtableLookup,
  kLshProjection,
  kRandomMultinomial,
  kRoiAlign,
  kRoiPooling,
  kBoxTransform,
  kHeatmapMaxKeypoint,
  kBoxWithNmsLimit,
  kGenerateProposals,
  kDetectionPostprocessing,
  kNonMaxSuppression,

  // The driver runs these itself, so no graph has them.
  kIf,
  kWhile,
};
inline constexpr int kOpCount = static_cast<int>(Op::kWhile) + 1;

constexpr bool IsUnary(Op op) { return op >= Op::kAbs && op <= Op::kTable; }
constexpr bool IsElementwise(Op op) { return op >= Op::kAbs && op <= Op::kMultiplyAdd; }

// Whether equal inputs may give other results, which must then be neither folded nor shared.
constexpr bool IsRandom(Op op) { return op == Op::kRandom || op == Op::kRandomMultinomial; }

// Such as LAYER_NORM.
std::string_view NameOf(Op op);
std::optional<Op> OpNamed(std::string_view name);
std::ostream& operator<<(std::ostream& stream, Op op);

}  // namespace nnhal
