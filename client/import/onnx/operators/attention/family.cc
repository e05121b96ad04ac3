#include "client/import/onnx/operators/attention/family.h"

namespace nnhal::onnx {

absl::Status ExpectDefault(NodeLowering& node, std::string_view attribute, int64_t value) {
  const int64_t given = node.Int(attribute, value);
  if (given == value) return absl::OkStatus();
  return Unsupported("attribute ", Quoted(attribute), " is supported only as ", value, ", got ",
                     given);
}

Rules AttentionOperators() {
  return Join({FeedForwardRules(), GroupQueryAttentionRules(), MicrosoftAttentionRules(),
               NormRules(), RecurrenceRules(), RotaryRules(), StandardAttentionRules()});
}

}  // namespace nnhal::onnx
