// Shape arithmetic on open sizes, so that the passes can tell which shapes are equal.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "hal/model/size_table.h"
#include "hal/operations/resolver.h"

namespace nnhal::driver {

// Whether the elements of such an operand can stand for sizes.
bool CanHoldSizes(const OperandInfo& operand);

// For the operations of one segment, in their order.
class OpenArithmetic {
 public:
  using Elements = std::vector<int64_t>;

  struct Result {
    Elements elements;
    bool is_guess = false;  // Then each shape must evaluate the operation, and compare.
    std::vector<std::pair<int64_t, int64_t>> taken_for_equal;
  };

  explicit OpenArithmetic(SizeTable& sizes) : sizes_(sizes) {}

  // Gives nothing unless the operation only moves, adds, multiplies, divides, compares or selects
  // integers. It has one result, whose shape must be known.
  std::optional<Result> Apply(const Arguments& arguments, const Resolution& resolution);

 private:
  std::optional<Elements> Compute(const Arguments& arguments, const Resolution& resolution);
  std::optional<Elements> Select(const Arguments& arguments, int64_t count);
  std::optional<int64_t> Combine(Op op, int64_t a, int64_t b);
  std::optional<int64_t> AreEqual(int64_t a, int64_t b);
  bool IsExtent(int64_t size) const { return size > 0 || extents_.contains(size); }

  SizeTable& sizes_;
  // The open sizes of tensors, and their sums, products and quotients. The guess is that none is 0,
  // and that two which a model compares are equal. ONNX's Reshape and Expand ask just that.
  std::set<int64_t> extents_;
  Result result_;  // Of the operation at hand.
};

}  // namespace nnhal::driver
