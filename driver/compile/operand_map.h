#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace nnhal::driver {

// Has a T for some of a subgraph's operands, and takes four bytes for each of the others. A run
// handles only those between its steps, which are a handful of a large model's thousands.
template <typename T>
class OperandMap {
 public:
  using Entry = std::pair<int32_t, T>;

  OperandMap() = default;
  explicit OperandMap(size_t operand_count) : places_(operand_count, kAbsent) {}

  size_t operand_count() const { return places_.size(); }
  const std::vector<Entry>& entries() const { return entries_; }

  // Unless it is there already.
  void Add(int32_t operand, T value) {
    if (places_[operand] != kAbsent) return;
    places_[operand] = static_cast<int32_t>(entries_.size());
    entries_.emplace_back(operand, std::move(value));
  }

  // It must have been added.
  T& operator[](int32_t operand) { return entries_[places_[operand]].second; }
  const T& operator[](int32_t operand) const { return entries_[places_[operand]].second; }

 private:
  static constexpr int32_t kAbsent = -1;

  std::vector<int32_t> places_;
  std::vector<Entry> entries_;
};

}  // namespace nnhal::driver
