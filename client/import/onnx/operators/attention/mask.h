// Joins all that says which keys a query sees.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "client/import/onnx/operators/operators.h"

namespace nnhal::onnx {

// Every tensor that it is given broadcasts to the scores, [batches, heads, queries, keys].
class Mask {
 public:
  // `encoding` is that of the scores.
  Mask(Emitter& to, OperandInfo encoding, const Size& keys)
      : to_(to), encoding_(std::move(encoding)), keys_(keys) {}

  // Numbers of any type, which are added to the scores.
  void Add(OperandId bias);

  // Hides each key for which `is_visible` is false.
  void Keep(OperandId is_visible);

  // Whether the position of each key compares so with `limit`, which is int32 or int64.
  OperandId Keys(OperationType comparison, OperandId limit);

  // A query sees the keys from `before` places before its position to `after` places after it. A
  // negative number is no limit.
  void KeepWindow(OperandId positions, int64_t before, int64_t after);

  // `x`, with `value` for the keys that are hidden.
  OperandId Fill(OperandId x, double value) const;

  // What is to be added to the scores, if anything.
  std::optional<OperandId> Finish() const;

 private:
  Emitter& to_;
  OperandInfo encoding_;
  Size keys_;
  std::optional<OperandId> positions_;  // Of the keys.
  std::optional<OperandId> bias_;
  std::optional<OperandId> is_visible_;
};

// The positions of that many queries. `first` is int32 or int64, for each batch or for all.
OperandId QueryPositions(Emitter& to, OperandId first, const Size& queries);

// A number for each batch, in the shape that broadcasts to the scores.
inline OperandId ByBatch(Emitter& to, OperandId x) { return to.Reshape(x, {-1, 1, 1, 1}); }

}  // namespace nnhal::onnx
