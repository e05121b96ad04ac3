// The standard's Attention.
#include <algorithm>
#include <limits>

#include "client/import/common/attention.h"
#include "client/import/common/margins.h"
#include "client/import/onnx/operators/attention/family.h"
#include "client/import/onnx/operators/attention/heads.h"
#include "client/import/onnx/operators/attention/mask.h"
#include "hal/model/elements.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

enum Input : size_t { kQueries, kKeys, kValues, kMask, kPastKeys, kPastValues, kKeyCounts };
enum Output : size_t { kPresentKeys = 1, kPresentValues, kScores };

// A type that holds all the floats among the inputs, and has the precision that the node asks for.
// ATTENTION itself computes in float32 at least.
OperandInfo WorkingType(NodeLowering& node) {
  OperandInfo type = node.Encoding(node.Input(kQueries));
  if (node.Type("softmax_precision", type).type == spec::kTensorFloat64)
    return {spec::kTensorFloat64};
  for (const size_t i : {kValues, kMask}) {
    const OperandType other = node.HasInput(i) ? node.Info(node.Input(i)).type : type.type;
    if (other == spec::kTensorFloat64) return {other};
    if (other != type.type && type.type != spec::kTensorFloat64 && IsFloat(ElementTypeOf(other))) {
      type = {spec::kF32};
    }
  }
  return type;
}

// From opset 24 on, a mask may leave out the last keys, which are then hidden.
absl::Status AddGivenMask(NodeLowering& node, const Size& keys, const OperandInfo& type,
                          Mask& mask) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(kMask, 0, 4));
  OperandId given = node.Input(kMask);
  const bool is_boolean = node.Info(given).type == spec::kB8;
  if (!is_boolean) given = node.Convert(given, type);
  if (node.opset() >= 24 && !shape.empty()) {
    const double hidden = is_boolean ? 0 : -std::numeric_limits<double>::infinity();
    std::vector<importer::Margins> margins(shape.size());
    margins.back().after = node.Combine(kMaximum, node.Combine(kSub, keys, shape.back()), 0);
    given = AddMargins(node, given, node.Scalar(given, hidden), margins);
  }
  is_boolean ? mask.Keep(given) : mask.Add(given);
  return node.status();
}

absl::StatusOr<std::optional<OperandId>> MakeMask(NodeLowering& node, const Size& queries,
                                                  const Size& keys, const OperandInfo& type) {
  Mask mask(node, type, keys);
  if (node.HasInput(kMask)) NNHAL_RETURN_IF_ERROR(AddGivenMask(node, keys, type, mask));
  const int64_t before = node.Int("left_window_size", -1);
  const int64_t after = node.Int("right_window_size", -1);
  if (std::min(before, after) < -1) return InvalidArgument("a window's size must be at least -1");

  // The position of the first query is the number of keys that come before it.
  OperandId first =
      node.Vector({node.HasInput(kPastKeys) ? SizeOf(node, node.Input(kPastKeys), kTokenAxis) : 0});
  if (node.HasInput(kKeyCounts)) {
    const OperandId counts = node.Input(kKeyCounts);
    mask.Keep(mask.Keys(kLess, ByBatch(node, counts)));
    if (!node.HasInput(kPastKeys))
      first = node.Binary(kSub, counts, node.Vector({queries}, spec::kI64));
  }
  const bool is_causal = node.Flag("is_causal");
  if (is_causal || before >= 0 || after >= 0) {
    mask.KeepWindow(QueryPositions(node, first, queries), before, is_causal ? 0 : after);
  }
  return mask.Finish();
}

// One of the first three inputs, with its heads apart.
Result HeadsOf(NodeLowering& node, size_t i, int rank, std::string_view count) {
  NNHAL_RETURN_IF_ERROR(node.InputRank(i, rank, rank).status());
  if (rank == 4 && !node.Has(count)) return node.Input(i);
  NNHAL_ASSIGN_OR_RETURN(const int64_t heads, HeadCount(node, count));
  if (rank == 3) return SplitHeads(node, node.Input(i), heads);
  const int64_t actual = SizeOf(node, node.Input(i), 1).value.value_or(heads);
  if (actual == heads) return node.Input(i);
  return InvalidArgument(Quoted(count), " is ", heads, ", but input ", i, " has ",
                         Counted(actual, "head"));
}

Result Attention(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const int rank, node.InputRank(kQueries, 3, 4));
  NNHAL_ASSIGN_OR_RETURN(const OperandId queries, HeadsOf(node, kQueries, rank, "q_num_heads"));
  NNHAL_ASSIGN_OR_RETURN(OperandId keys, HeadsOf(node, kKeys, rank, "kv_num_heads"));
  NNHAL_ASSIGN_OR_RETURN(OperandId values, HeadsOf(node, kValues, rank, "kv_num_heads"));
  if (node.HasInput(kPastKeys) || node.HasInput(kPastValues)) {
    keys = AppendTokens(node, node.Input(kPastKeys), keys);
    values = AppendTokens(node, node.Input(kPastValues), values);
  }
  node.Yield(kPresentKeys, keys);
  node.Yield(kPresentValues, values);

  const OperandInfo type = WorkingType(node);
  importer::Attention attention = {.queries = node.Convert(queries, type),
                                   .keys = node.Convert(keys, type),
                                   .values = node.Convert(values, type),
                                   .cap = node.Float("softcap", 0)};
  if (node.Has("scale")) attention.scale = node.Float("scale");
  NNHAL_ASSIGN_OR_RETURN(attention.mask, MakeMask(node, SizeOf(node, queries, kTokenAxis),
                                                  SizeOf(node, keys, kTokenAxis), type));
  // A causal query sees a key, unless something else hides that.
  attention.zeroes_masked_rows =
      node.HasInput(kMask) || node.HasInput(kKeyCounts) || node.Int("left_window_size", -1) >= 0;

  const int64_t mode = node.Int("qk_matmul_output_mode", 0);
  if (mode < 0 || mode > 3)
    return InvalidArgument("\"qk_matmul_output_mode\" must be 0 to 3, got ", mode);
  OperandId result;
  if (node.WantsOutput(kScores)) {
    const auto [scaled, capped, masked, weights, output] = AttendInSteps(node, attention);
    const OperandId by_mode[] = {scaled, capped, masked, weights};
    node.Yield(kScores, node.Convert(by_mode[mode], node.Encoding(queries)));
    result = output;
  } else {
    result = Attend(node, attention);
  }
  result = node.Convert(result, node.Encoding(queries));
  return rank == 3 ? MergeHeads(node, result) : result;
}

constexpr OperatorRule kRules[] = {
    {"Attention", Attention, 3, 4,
     "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size "
     "scale softcap softmax_precision"},
};

}  // namespace

std::span<const OperatorRule> StandardAttentionRules() { return kRules; }

}  // namespace nnhal::onnx
