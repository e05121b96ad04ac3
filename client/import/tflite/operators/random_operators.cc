#include "client/import/tflite/operators/operators.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/general/random.h"
#include "hal/operations/spec.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;
using enum RandomGenerator;

// The words of a state are int64 here, and wrap as the uint64 of the operations would.
OperandId AsState(Emitter& to, const Sizes& words) {
  return to.Convert(to.Vector(words, spec::kI64), {spec::kTensorUint64});
}

// The counter after `words` have been drawn from it.
OperandId Advanced(Emitter& to, OperandId counter, const Size& words, RandomGenerator generator) {
  const int64_t block = WordsPerBlock(generator);
  const Size blocks = to.Combine(kDiv, to.Combine(kAdd, words, block - 1), block);
  return to.Binary(kAdd, counter, to.Vector({blocks}, spec::kI64));
}

// Input `i` is the counter that AddRandomCounters gives a node with seeds. Without one, or where no
// variable tensor can be, the device draws a state for each run.
OperandId TakeState(NodeLowering& node, size_t i, const Size& words) {
  if (!node.InputTensor(i).is_variable || node.graph().depth() > 0) {
    return node.builder().Omitted({spec::kTensorUint64});
  }
  const OperandId counter = node.Input(i);
  node.Update(i, Advanced(node, counter, words, kPhilox));
  // LiteRT keeps only the low 32 bits of a seed.
  return AsState(node, {static_cast<int32_t>(node.options().seed), counter,
                        static_cast<int32_t>(node.options().second_seed)});
}

OperandId Draw(Emitter& to, OperationType type, const Sizes& shape, OperandId state,
               RandomGenerator generator, const OperandInfo& encoding) {
  return to.Apply(type, {to.Vector(shape), state, static_cast<int32_t>(generator)},
                  Shaped(encoding, shape));
}

absl::Status DrawReals(NodeLowering& node) {
  const Sizes shape = node.Elements(node.Input(0));
  const OperandId state = TakeState(node, 1, node.Product(shape, 0, shape.size()));
  return node.YieldNumber(Draw(node, node.counterpart(), shape, state, kPhilox, Float32Tensor({})));
}

// NNAPI's operation has a generator of its own, which gets new seeds for each run.
absl::Status DrawClasses(NodeLowering& node) {
  const OperandOrScalar samples = node.Parameter(node.SizeInput(1));
  const OperandId state = TakeState(node, 2, 2);
  const OperandId seeds =
      node.builder().Lifetime(state) == OperandLifetime::kNoValue
          ? node.Vector({0, 0})
          : Draw(node, built_in::kRandomBits, {2}, state, kPhilox, {spec::kI32});
  return node.YieldNumber(
      node.Apply(kRandomMultinomial, {node.Input(0), samples, seeds}, Int32Tensor({})));
}

// It takes its state as a tensor, and gives the next one. With only two words, the key is also the
// upper half of Philox's counter.
absl::Status DrawBits(NodeLowering& node) {
  const RandomAlgorithm algorithm = node.options().algorithm;
  if (algorithm < RandomAlgorithm::kDefault || algorithm > RandomAlgorithm::kThreefry) {
    return Unsupported("algorithm ", static_cast<int32_t>(algorithm), " is unknown");
  }
  const RandomGenerator generator = algorithm == RandomAlgorithm::kThreefry ? kThreefry : kPhilox;
  if (node.InputTensor(0).type != TensorType::kUint64) {
    return InvalidArgument("the state must be uint64, got ", node.InputTensor(0).type);
  }
  Sizes words = node.Elements(node.Convert(node.Input(0), {spec::kI64}));
  if (words.size() != 2 && (words.size() != 3 || generator != kPhilox)) {
    return InvalidArgument("the state cannot have ", Counted(std::ssize(words), "value"));
  }
  const OperandInfo output = node.OutputInfo(1);
  const Sizes shape(node.OutputTensor(1).shape.begin(), node.OutputTensor(1).shape.end());
  const OperandId state = AsState(node, {words[0], words[1], words[words.size() == 3 ? 2 : 0]});
  NNHAL_RETURN_IF_ERROR(
      node.Yield(Draw(node, built_in::kRandomBits, shape, state, generator, output), 1));
  const Size drawn =
      node.Combine(kMul, node.Product(shape, 0, shape.size()), output.element_size() / 4);
  words[1] = Advanced(node, node.Vector({words[1]}, spec::kI64), drawn, generator);
  return node.Yield(AsState(node, words));
}

constexpr OperatorRule kRules[] = {
    {"MULTINOMIAL", kRandomMultinomial, DrawClasses, 2, 1},
    {"RANDOM_STANDARD_NORMAL", built_in::kRandomNormal, DrawReals, 1, 1},
    {"RANDOM_UNIFORM", built_in::kRandomUniform, DrawReals, 1, 1},
    {"STABLEHLO_RNG_BIT_GENERATOR", built_in::kRandomBits, DrawBits, 1, 0, 2},
};

}  // namespace

std::span<const OperatorRule> RandomOperators() { return kRules; }

}  // namespace nnhal::tflite
