// How the worst models are written down.
//
//   c.Add({kMaxPool2d}, "global", [](Sketch& s) { s.Apply({s.In({1, s.n, s.n, 1}), ...}); });
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "client/model_builder.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/spec.h"
#include "tests/worst_models/worst_models.h"

namespace nnhal::worst {

// One model, while it is being written.
class Sketch {
 public:
  Sketch(OperationType operation, OperandType tensors, int32_t side)
      : type(operation), real(tensors), n(side), all(side * side) {}

  // A tensor of that type, with a quantization if it needs one.
  static OperandInfo Info(const Dimensions& shape, OperandType element);

  OperandId In(const Dimensions& shape) { return In(shape, real); }
  OperandId In(const Dimensions& shape, OperandType element);
  OperandId Ints(std::vector<int32_t> values) { return builder.Ints(std::move(values)); }
  OperandId Omitted(OperandType element) { return builder.Omitted(Info({1}, element)); }

  // These are constant if that keeps the model small, and otherwise inputs.
  OperandId Weights(const OperandInfo& info);
  OperandId Weights(const Dimensions& shape);
  OperandId Bias(int64_t size);

  // Applies the operation, and makes its results the model's outputs.
  void Apply(const std::vector<OperandOrScalar>& inputs, size_t outputs = 1);
  void Apply(const std::vector<OperandOrScalar>& inputs,
             std::vector<std::optional<OperandInfo>> outputs);

  const OperationType type;
  const OperandType real;  // The type of its tensors, unless it says otherwise.
  const int32_t n;         // The side.
  const int32_t all;       // Its square.
  ModelBuilder builder;
};

class Catalogue {
 public:
  using Types = std::vector<OperationType>;
  using Draw = std::function<void(Sketch&)>;

  // Adds a model of each operation in float32, and of its general form, if it has one, in float16.
  void Add(const Types& types, std::string_view variant, const Draw& draw);

  // The same, and one in int8, for which devices have other kernels.
  void AddWithInt8(const Types& types, std::string_view variant, const Draw& draw);

  std::vector<WorstModel> Finish() && { return std::move(models_); }

 private:
  void AddOne(OperationType type, OperandType real, std::string_view variant, const Draw& draw);

  std::vector<WorstModel> models_;
};

void AddElementwise(Catalogue& c);
void AddMoves(Catalogue& c);
void AddLayers(Catalogue& c);
void AddRecurrent(Catalogue& c);
void AddSpecialized(Catalogue& c);

inline constexpr void (*kFamilies[])(Catalogue&) = {AddElementwise, AddMoves, AddLayers,
                                                    AddRecurrent, AddSpecialized};

}  // namespace nnhal::worst
