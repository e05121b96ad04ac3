// Exporters compute shapes on short lists of integers, of which often only some are open. These
// functions follow each element, and the bounds of the open ones, so that a known size stays known
// and a test such as "is this size -1" costs a run nothing.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "client/import/common/emitter.h"

namespace nnhal::importer {

// Enough for the paddings of any shape.
inline constexpr int64_t kLongestList = 2 * kMaxRank;

// Whether `x` holds int32 or int64, and is short enough to be followed.
bool IsList(const Emitter& to, OperandId x);

// Whether it is no constant, and yet something is known of its elements.
bool IsPartlyKnown(const Emitter& to, OperandId x);

Bounds BoundsOfType(OperandType type);

// The function of two integers, if it takes no operation. A comparison gives 0 or 1.
std::optional<Size> Simplify(const Emitter& to, OperationType type, const Size& a, const Size& b);

// Each takes the result of an operation, and gives it back with notes, or else an equal constant.
OperandId FollowBinary(Emitter& to, OperationType type, OperandId a, OperandId b, OperandId result);
OperandId FollowSelect(Emitter& to, OperandId condition, OperandId if_true, OperandId if_false,
                       OperandId result);
OperandId FollowCast(Emitter& to, OperandId x, OperandId result);

// Applies `move`, which only moves, repeats or drops the elements of its argument.
OperandId MoveElements(Emitter& to, OperandId x, absl::FunctionRef<OperandId(OperandId)> move);

}  // namespace nnhal::importer
