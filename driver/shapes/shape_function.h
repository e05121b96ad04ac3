#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "driver/analysis/subgraph_facts.h"
#include "driver/compile/lowering.h"
#include "hal/model/size_table.h"

namespace nnhal::driver {

inline constexpr int32_t kNoValue = -1;

// Leads from the inputs of a run to the open sizes of a segment's graph, and to the results of its
// shape arithmetic.
//
// What was inferred with open sizes is a forecast: it has skipped the checks that involve them, and
// has guessed that sizes which meet are equal. So the function resolves the operations again with
// the real sizes, by the same rules as for a static model, and compares. Operations that would
// resolve alike share one check, so a stack of equal layers costs no more than one.
struct ShapeFunction {
  // A small tensor that is known once the inputs are.
  struct Value {
    TensorType type;
    std::vector<int64_t> sizes;  // Its elements, if it is of a type that can hold sizes.
    std::shared_ptr<const std::byte> bytes;  // If they are the same in every run.
  };

  // One that is no constant.
  struct Operand {
    Dimensions shape;
    int32_t value = kNoValue;  // Its place in `values`.
  };

  struct Check {
    int32_t operation = 0;
    std::vector<std::optional<Operand>> inputs;  // Nothing for a constant of the model.
    std::vector<Operand> outputs;                // One that has a value is evaluated.
    std::vector<int64_t> parameter_sizes;        // In the order of ForEachSize.
  };

  class Result {
   public:
    explicit Result(const ShapeFunction& function);

    SizeValues& sizes() { return sizes_; }
    const std::shared_ptr<const std::byte>& Bytes(int32_t value);
    double WorkOf(int32_t check) const { return work_[check]; }

   private:
    friend struct ShapeFunction;

    void SetValue(int32_t value, std::shared_ptr<const std::byte> bytes);
    bool MatchValue(int32_t value, std::shared_ptr<const std::byte> bytes);
    bool Match(std::span<const int64_t> open, std::span<const int64_t> real);
    bool Run(const SubgraphFacts& facts, const Check& check);

    const ShapeFunction& function_;
    SizeValues sizes_;
    std::vector<std::shared_ptr<const std::byte>> bytes_;
    std::vector<double> work_;
  };

  // Nothing if the forecast does not hold for `given`, or if the segment cannot take them at all.
  std::optional<Result> Apply(const SubgraphFacts& facts,
                              std::span<const LoweringInput> given) const;

  std::shared_ptr<SizeTable> table;
  int64_t last_size = 0;  // An opaque one that marks the end of those that inference made.
  std::vector<Operand> inputs;
  std::vector<Value> values;
  std::vector<Check> checks;  // In order.
};

// The sizes among an operation's parameters.
std::vector<int64_t> ParameterSizes(Op op, std::any& parameters);

}  // namespace nnhal::driver
