// Shape arithmetic: operations on a few numbers that follow from the shapes of a run's tensors, or
// from the small inputs that steer them. The driver evaluates them when it specializes a segment,
// so they neither reach a device nor cut a graph.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "driver/analysis/subgraph_facts.h"
#include "driver/analysis/subgraph_part.h"
#include "hal/operations/resolver.h"

namespace nnhal::driver {

inline constexpr int64_t kMostArithmeticElements = 4 * kMaxRank;

// Whether an operation looks only at the shape of its input.
constexpr bool ReadsOnlyShape(Op op) { return op == Op::kShape || op == Op::kRank; }

// If the results of an operation follow from shapes that only a run supplies, this says so in their
// facts. The facts must be complete up to the operation.
bool MarkIfShapeArithmetic(SubgraphFacts& facts, int32_t index);

// By operation of the subgraph: whether it is the shape arithmetic of `part`.
std::vector<bool> FindShapeArithmetic(const SubgraphFacts& facts, const SubgraphPart& part);

// The operands whose values the driver needs before it can compile or evaluate an operation.
std::vector<int32_t> OperandsToRead(const SubgraphFacts& facts, int32_t index, bool is_arithmetic);

// The bytes of each result. Every input whose elements it reads must have its value.
using Values = std::vector<std::shared_ptr<const std::byte>>;
absl::StatusOr<Values> EvaluateArithmetic(const Arguments& arguments, const Resolution& resolution,
                                          Backend& folder);

// The result of a SHAPE or a RANK.
std::shared_ptr<const std::byte> ShapeBytes(Op op, const Dimensions& shape, ElementType element);

// Integers as the bytes of a tensor.
std::shared_ptr<const std::byte> BytesOf(ElementType element, std::span<const int64_t> integers);

}  // namespace nnhal::driver
