// Many of NNAPI's operations stop at rank 4. Axes that an operation treats alike can be merged.
#include <algorithm>
#include <numeric>

#include "client/import/common/emitter.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

constexpr size_t kCoreRank = 4;

// Neighbours of one kind become one axis. Those of size 1 vanish.
struct MergedAxes {
  void Add(int64_t size, int kind) {
    if (size == 1) return;
    if (kinds.empty() || kinds.back() != kind) {
      sizes.push_back(1);
      kinds.push_back(kind);
    }
    sizes.back() *= size;
  }

  // With 1 for each axis of the kind `left_out`.
  Sizes Shape(int left_out = -1) const {
    Sizes shape;
    for (size_t i = 0; i < sizes.size(); ++i)
      shape.emplace_back(kinds[i] == left_out ? 1 : sizes[i]);
    return shape;
  }

  Dimensions sizes;
  std::vector<int> kinds;
};

// The same operation on reshaped tensors. `result` is the shape to go back to.
struct Rewrite {
  Emitter::Inputs inputs;
  Sizes result;
};

std::optional<Rewrite> MergeForPairs(Emitter& to, Emitter::Inputs inputs) {
  enum Kind : uint8_t { kBoth, kRepeatsFirst, kRepeatsSecond };
  const std::vector<OperandId> operands = OperandsIn(inputs);
  Dimensions a = to.Info(operands[0]).dimensions;
  Dimensions b = to.Info(operands[1]).dimensions;
  const absl::StatusOr<Dimensions> shape = BroadcastShapes(a, b);
  if (!shape.ok() || !CheckedByteSize(OperandType::kTensorBool8, *shape).ok()) return std::nullopt;
  a.insert(a.begin(), shape->size() - a.size(), 1);
  b.insert(b.begin(), shape->size() - b.size(), 1);
  MergedAxes axes;
  for (size_t i = 0; i < shape->size(); ++i) {
    const Kind repeats = a[i] == 1 ? kRepeatsFirst : kRepeatsSecond;
    axes.Add((*shape)[i], a[i] == b[i] ? kBoth : repeats);
  }
  if (axes.sizes.size() > kCoreRank) return std::nullopt;
  inputs[0] = to.Reshape(operands[0], axes.Shape(kRepeatsFirst));
  inputs[1] = to.Reshape(operands[1], axes.Shape(kRepeatsSecond));
  return Rewrite{inputs, {shape->begin(), shape->end()}};
}

std::optional<Rewrite> MergeForReduction(Emitter& to, Emitter::Inputs inputs) {
  enum Kind : uint8_t { kKept, kReduced };
  const std::vector<OperandId> operands = OperandsIn(inputs);
  const Dimensions shape = to.Info(operands[0]).dimensions;
  const auto rank = static_cast<double>(shape.size());
  const std::optional<std::vector<double>> listed = to.Values(operands[1]);
  if (!listed ||
      std::ranges::any_of(*listed, [&](double axis) { return axis < -rank || axis >= rank; })) {
    return std::nullopt;
  }
  const bool* flag = std::get_if<bool>(&inputs[2].value);
  const bool keeps = flag != nullptr ? *flag : std::get<int32_t>(inputs[2].value) != 0;
  MergedAxes axes;
  Sizes result;
  for (int axis = 0; axis < rank; ++axis) {
    const bool reduced =
        std::ranges::count(*listed, axis) + std::ranges::count(*listed, axis - rank) > 0;
    axes.Add(shape[axis], reduced ? kReduced : kKept);
    if (!reduced || keeps) result.emplace_back(reduced ? 1 : shape[axis]);
  }
  Sizes reduced;
  for (int i = 0; i < std::ssize(axes.kinds); ++i) {
    if (axes.kinds[i] == kReduced) reduced.emplace_back(i);
  }
  if (axes.sizes.size() > kCoreRank || reduced.empty()) return std::nullopt;
  inputs[0] = to.Reshape(operands[0], axes.Shape());
  inputs[1] = to.Vector(reduced);
  return Rewrite{inputs, result};
}

// Axes that are neighbours before and after move as one.
std::optional<Rewrite> MergeForTranspose(Emitter& to, const Emitter::Inputs& inputs) {
  const std::vector<OperandId> operands = OperandsIn(inputs);
  const Dimensions shape = to.Info(operands[0]).dimensions;
  const std::vector<double> order = to.Values(operands[1]).value_or(std::vector<double>());
  std::vector<double> in_order(shape.size());
  std::iota(in_order.begin(), in_order.end(), 0);
  if (!std::ranges::is_permutation(order, in_order)) return std::nullopt;
  Sizes result;
  std::vector<int> places(shape.size());  // Of each axis's group, in the result.
  int groups = 0;
  std::optional<size_t> successor;
  for (const double listed : order) {
    const auto axis = static_cast<size_t>(listed);
    result.emplace_back(shape[axis]);
    if (shape[axis] == 1) continue;
    if (successor != axis) ++groups;
    places[axis] = groups - 1;
    successor =
        std::find_if(shape.begin() + axis + 1, shape.end(), [](int64_t size) { return size > 1; }) -
        shape.begin();
  }
  MergedAxes axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) axes.Add(shape[axis], places[axis]);
  if (axes.sizes.size() > kCoreRank) return std::nullopt;
  Sizes merged_order(std::max(groups, 1), 0);
  for (int i = 0; i < groups; ++i) merged_order[axes.kinds[i]] = i;
  return Rewrite{{to.Reshape(operands[0], axes.Shape()), to.Vector(merged_order)}, result};
}

// For operations on each element, or on each row of the last axis.
std::optional<Rewrite> MergeIntoRows(Emitter& to, Emitter::Inputs inputs) {
  const OperandId x = OperandsIn(inputs)[0];
  if (to.Info(x).channels() != nullptr) return std::nullopt;
  const Sizes shape = to.Shape(x);
  inputs[0] = to.Reshape(x, {to.Product(shape, 0, shape.size() - 1), shape.back()});
  return Rewrite{inputs, shape};
}

}  // namespace

std::vector<OperandId> Emitter::OnFewerAxes(const Call& call) {
  const std::vector<OperandId> operands = OperandsIn(call.inputs);
  const auto is_deep = [&](OperandId x) { return Info(x).dimensions.size() > kCoreRank; };
  const auto is_known = [&](OperandId x) { return IsFullyKnown(Info(x), Info(x).dimensions); };
  if (std::ranges::none_of(operands, is_deep)) return {};
  const auto is = [&](std::initializer_list<OperationType> types) {
    return std::ranges::count(types, call.type) > 0;
  };
  std::optional<Rewrite> rewrite;
  if (is({kFloor, kRelu, kRelu1, kRelu6, kLogistic, kTanh, kDequantize, kSoftmax, kL2Normalization,
          kLocalResponseNormalization})) {
    rewrite = MergeIntoRows(*this, call.inputs);
  } else if (!std::ranges::all_of(operands, is_known)) {
    return {};
  } else if (is({kAdd, kSub, kMul, kDiv})) {
    rewrite = MergeForPairs(*this, call.inputs);
  } else if (is({kMean, kReduceAll, kReduceAny, kReduceMax, kReduceMin, kReduceProd, kReduceSum}) &&
             is_deep(operands[0])) {
    rewrite = MergeForReduction(*this, call.inputs);
  } else if (is({kTranspose})) {
    rewrite = MergeForTranspose(*this, call.inputs);
  }
  if (!rewrite) return {};
  return {
      Reshape(Apply(call.type, rewrite->inputs, WithoutShape(call.outputs[0])), rewrite->result)};
}

}  // namespace nnhal::tflite
