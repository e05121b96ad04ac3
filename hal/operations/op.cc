#include "hal/operations/op.h"

#include <algorithm>
#include <ostream>

namespace nnhal {
namespace {

struct Entry {
  Op op;
  std::string_view name;
};

using enum Op;
constexpr Entry kEntries[kOpCount] = {
    {kVendor, "VENDOR"},
    {kAbs, "ABS"},
    {kNeg, "NEG"},
    {kSign, "SIGN"},
    {kFloor, "FLOOR"},
    {kCeil, "CEIL"},
    {kRound, "ROUND"},
    {kExp, "EXP"},
    {kLog, "LOG"},
    {kSqrt, "SQRT"},
    {kRsqrt, "RSQRT"},
    {kSin, "SIN"},
    {kCos, "COS"},
    {kErf, "ERF"},
    {kTanh, "TANH"},
    {kLogistic, "LOGISTIC"},
    {kSilu, "SILU"},
    {kGelu, "GELU"},
    {kHardSwish, "HARD_SWISH"},
    {kElu, "ELU"},
    {kClamp, "CLAMP"},
    {kNot, "NOT"},
    {kCast, "CAST"},
    {kConvert, "CONVERT"},
    {kTable, "TABLE"},
    {kAdd, "ADD"},
    {kSub, "SUB"},
    {kMul, "MUL"},
    {kDiv, "DIV"},
    {kTruncateDiv, "TRUNCATE_DIV"},
    {kFloorMod, "FLOOR_MOD"},
    {kPow, "POW"},
    {kMaximum, "MAXIMUM"},
    {kMinimum, "MINIMUM"},
    {kAtan2, "ATAN2"},
    {kPrelu, "PRELU"},
    {kEqual, "EQUAL"},
    {kNotEqual, "NOT_EQUAL"},
    {kLess, "LESS"},
    {kLessEqual, "LESS_EQUAL"},
    {kGreater, "GREATER"},
    {kGreaterEqual, "GREATER_EQUAL"},
    {kAnd, "AND"},
    {kOr, "OR"},
    {kBitwiseAnd, "BITWISE_AND"},
    {kBitwiseOr, "BITWISE_OR"},
    {kBitwiseXor, "BITWISE_XOR"},
    {kShiftLeft, "SHIFT_LEFT"},
    {kShiftRight, "SHIFT_RIGHT"},
    {kSelect, "SELECT"},
    {kMultiplyAdd, "MULTIPLY_ADD"},
    {kReshape, "RESHAPE"},
    {kTranspose, "TRANSPOSE"},
    {kSlice, "SLICE"},
    {kTile, "TILE"},
    {kConcat, "CONCAT"},
    {kSplit, "SPLIT"},
    {kPad, "PAD"},
    {kGather, "GATHER"},
    {kGatherNd, "GATHER_ND"},
    {kUpdateSlice, "UPDATE_SLICE"},
    {kDepthToSpace, "DEPTH_TO_SPACE"},
    {kSpaceToDepth, "SPACE_TO_DEPTH"},
    {kBatchToSpace, "BATCH_TO_SPACE"},
    {kSpaceToBatch, "SPACE_TO_BATCH"},
    {kChannelShuffle, "CHANNEL_SHUFFLE"},
    {kBitcast, "BITCAST"},
    {kFill, "FILL"},
    {kRange, "RANGE"},
    {kShape, "SHAPE"},
    {kRank, "RANK"},
    {kScatterNd, "SCATTER_ND"},
    {kNonZero, "NON_ZERO"},
    {kTopK, "TOP_K"},
    {kUnique, "UNIQUE"},
    {kMatMul, "MATMUL"},
    {kConvolution, "CONVOLUTION"},
    {kTransposedConvolution, "TRANSPOSED_CONVOLUTION"},
    {kPool, "POOL"},
    {kResize, "RESIZE"},
    {kReduce, "REDUCE"},
    {kCumsum, "CUMSUM"},
    {kSoftmax, "SOFTMAX"},
    {kLogSoftmax, "LOG_SOFTMAX"},
    {kL2Norm, "L2_NORM"},
    {kLocalResponseNorm, "LOCAL_RESPONSE_NORM"},
    {kInstanceNorm, "INSTANCE_NORM"},
    {kDft, "DFT"},
    {kLayerNorm, "LAYER_NORM"},
    {kRmsNorm, "RMS_NORM"},
    {kAttention, "ATTENTION"},
    {kRotary, "ROTARY"},
    {kCompressedMatMul, "COMPRESSED_MATMUL"},
    {kCompressedGather, "COMPRESSED_GATHER"},
    {kRandom, "RANDOM"},
    {kLstm, "LSTM"},
    {kRnn, "RNN"},
    {kSvdf, "SVDF"},
    {kHashtableLookup, "HASHTABLE_LOOKUP"},
    {kLshProjection, "LSH_PROJECTION"},
    {kRandomMultinomial, "RANDOM_MULTINOMIAL"},
    {kRoiAlign, "ROI_ALIGN"},
    {kRoiPooling, "ROI_POOLING"},
    {kBoxTransform, "BOX_TRANSFORM"},
    {kHeatmapMaxKeypoint, "HEATMAP_MAX_KEYPOINT"},
    {kBoxWithNmsLimit, "BOX_WITH_NMS_LIMIT"},
    {kGenerateProposals, "GENERATE_PROPOSALS"},
    {kDetectionPostprocessing, "DETECTION_POSTPROCESSING"},
    {kNonMaxSuppression, "NON_MAX_SUPPRESSION"},
    {kIf, "IF"},
    {kWhile, "WHILE"},
};
static_assert(std::ranges::is_sorted(kEntries, {}, &Entry::op), "Each Op needs its row, in order");

}  // namespace

std::string_view NameOf(Op op) { return kEntries[static_cast<int>(op)].name; }

std::optional<Op> OpNamed(std::string_view name) {
  const Entry* found = std::ranges::find(kEntries, name, &Entry::name);
  return found != std::end(kEntries) ? std::optional(found->op) : std::nullopt;
}

std::ostream& operator<<(std::ostream& stream, Op op) { return stream << NameOf(op); }

}  // namespace nnhal
