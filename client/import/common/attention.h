// Scaled dot-product attention, with the options that file formats add to ATTENTION.
#pragma once

#include <optional>

#include "client/import/common/emitter.h"

namespace nnhal::importer {

// All its tensors are floats of one type.
struct Attention {
  // Each is [batches, heads, tokens, depth]. Neighboring heads of the queries may share one of the
  // keys and values.
  OperandId queries;
  OperandId keys;
  OperandId values;

  std::optional<double> scale;      // By default 1 / sqrt(depth).
  double cap = 0;                   // Unless it is 0, a score becomes cap * tanh(score / cap).
  std::optional<OperandId> mask;    // It is then added, and broadcasts.
  std::optional<OperandId> sinks;   // [heads or 1]: one more score for each query, with no value.
  bool zeroes_masked_rows = false;  // A query whose scores are all minus infinity gives zeros.
};

// Gives [batches, heads, queries, depth of the values], from ATTENTION where that has the options.
OperandId Attend(Emitter& to, const Attention& attention);

// The same from simple operations, for a caller that wants the steps too.
struct AttentionSteps {
  OperandId scaled;  // These four are [batches, heads, queries, keys].
  OperandId capped;
  OperandId masked;
  OperandId weights;
  OperandId output;
};
AttentionSteps AttendInSteps(Emitter& to, const Attention& attention);

// Repeats each head of [batches, heads, tokens, depth], so that there are `heads`.
OperandId RepeatHeads(Emitter& to, OperandId x, const Size& heads);

// As float32 if it has 16 bits, for a formula whose steps would each round, or could overflow.
OperandId Widened(Emitter& to, OperandId x);

}  // namespace nnhal::importer
