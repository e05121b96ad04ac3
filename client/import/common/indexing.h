// The ways to pick elements that several formats have. All axes are in range.
#pragma once

#include <cstddef>

#include "client/import/common/emitter.h"

namespace nnhal::importer {

// `shape`, with its axes [first, end) replaced by `middle`.
Sizes Splice(Sizes shape, size_t first, size_t end, const Sizes& middle);

// From `x` as [batches, outer, size, inner], each batch picks by its own row of `indices`.
OperandId GatherInBatches(Emitter& to, OperandId x, const Sizes& shape, int batch_axes, int axis,
                          OperandId indices);

// Each batch has its first `length` steps reversed. `batch` and `time` are two axes of `x`.
OperandId ReverseSequences(Emitter& to, OperandId x, OperandId lengths, int batch, int time);

// It has a new `axis` of size `depth`, and is true where the place along that is the index.
OperandId OneHotMask(Emitter& to, OperandId indices, int axis, const Size& depth);

}  // namespace nnhal::importer
