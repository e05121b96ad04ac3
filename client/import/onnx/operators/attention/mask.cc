#include "client/import/onnx/operators/attention/mask.h"

#include <algorithm>
#include <limits>

#include "client/import/onnx/operators/attention/heads.h"

namespace nnhal::onnx {

using enum OperationType;

void Mask::Add(OperandId bias) {
  bias = to_.Convert(bias, encoding_);
  bias_ = bias_ ? to_.Binary(kAdd, *bias_, bias) : bias;
}

void Mask::Keep(OperandId is_visible) {
  is_visible_ = is_visible_ ? to_.Binary(kLogicalAnd, *is_visible_, is_visible) : is_visible;
}

OperandId Mask::Keys(OperationType comparison, OperandId limit) {
  if (!positions_) positions_ = Count(to_, keys_, kDepthAxis);
  return to_.Binary(comparison, to_.Convert(*positions_, to_.Encoding(limit)), limit);
}

void Mask::KeepWindow(OperandId positions, int64_t before, int64_t after) {
  // No tensor holds a longer row of scores, and a position plus this still fits int32.
  constexpr int64_t kWidest = int64_t{1} << 30;
  const auto moved = [&](OperationType way, int64_t places) {
    return places == 0 ? positions : WithScalar(to_, way, positions, std::min(places, kWidest));
  };
  if (before >= 0) Keep(Keys(kGreaterEqual, moved(kSub, before)));
  if (after >= 0) Keep(Keys(kLessEqual, moved(kAdd, after)));
}

OperandId Mask::Fill(OperandId x, double value) const {
  return is_visible_ ? to_.Select(*is_visible_, x, to_.Scalar(x, value)) : x;
}

std::optional<OperandId> Mask::Finish() const {
  if (!is_visible_) return bias_;
  return Fill(bias_ ? *bias_ : to_.Constant(encoding_, {0}),
              -std::numeric_limits<double>::infinity());
}

OperandId QueryPositions(Emitter& to, OperandId first, const Size& queries) {
  return to.Binary(kAdd, ByBatch(to, first), Count(to, queries, kTokenAxis, to.Info(first).type));
}

}  // namespace nnhal::onnx
