#include "tests/vts/validation/mutants.h"

#include <algorithm>
#include <utility>

#include "tests/vts/validation/still_valid.h"

namespace nnhal::vts {
namespace {

using enum OperandType;
using Lifetime = OperandLifetime;

// Keeps each mutant's message small.
constexpr int64_t kLargestNewConstant = 32 << 10;

bool MayBeCompressed(OperandType type) { return IsBuiltIn(type) && ElementSize(type) == 1; }

float IllegalScale(OperandType type) {
  if (type == kTensorInt32 || MayBeCompressed(type)) return -1;
  return IsQuantized(type) && type != kTensorQuant8SymmPerChannel ? 0 : 1;
}

std::vector<int32_t> IllegalZeroPoints(OperandType type) {
  if (MayBeCompressed(type)) return {-129, 256};
  switch (type) {
    case kTensorQuant8Asymm:
      return {-1, 256};
    case kTensorQuant8AsymmSigned:
      return {-129, 128};
    case kTensorQuant16Asymm:
      return {-1, 65536};
    case kTensorQuant8Symm:
      return {-129, -1, 1, 128};
    case kTensorQuant16Symm:
      return {-32769, -1, 1, 32768};
    default:
      return {1};
  }
}

bool CanBeCopied(const Operand& operand) {
  return IsFullyKnown(operand) && operand.byte_size() <= kLargestNewConstant;
}

// With a location to suit. A new constant is all zeros.
void SetLifetime(Model& model, int32_t index, Lifetime lifetime) {
  Operand& operand = model.main.operands[index];
  operand.lifetime = lifetime;
  operand.location = {};
  if (lifetime != Lifetime::kConstantCopy) return;
  operand.location = {.offset = RoundUp(std::ssize(model.operand_values), 8),
                      .length = operand.byte_size()};
  model.operand_values.resize(operand.location.offset + operand.location.length);
}

void RepairLists(Subgraph& subgraph, int32_t index) {
  std::erase(subgraph.inputs, index);
  std::erase(subgraph.outputs, index);
  const Lifetime lifetime = subgraph.operands[index].lifetime;
  if (lifetime == Lifetime::kSubgraphInput) subgraph.inputs.push_back(index);
  if (lifetime == Lifetime::kSubgraphOutput) subgraph.outputs.push_back(index);
}

// Leaves the operand legal in itself where it can, so that only a signature can refuse it.
void Retype(Model& model, int32_t index, OperandType type) {
  Operand& operand = model.main.operands[index];
  operand.type = type;
  operand.scale = IllegalScale(type) == 0 ? 1 : 0;
  operand.zero_point = 0;
  operand.extra_params = {};
  operand.is_exact = operand.is_exact && IsTensor(type) && operand.rank() > 0;
  if (!IsTensor(type)) {
    operand.dimensions.clear();
  } else if (operand.dimensions.empty()) {
    operand.dimensions = {1};
  }
  if (type == kTensorQuant8SymmPerChannel) {
    operand.dimensions[0] = std::max<int64_t>(operand.dimensions[0], 1);
    operand.extra_params = ChannelQuantization{std::vector<float>(operand.dimensions[0], 1)};
  }
  if (IsConstant(operand.lifetime) && CanBeCopied(operand)) {
    SetLifetime(model, index, Lifetime::kConstantCopy);
  }
}

void Delete(Subgraph& subgraph, int32_t index) {
  const auto renumber = [index](std::vector<int32_t>& indexes) {
    std::erase(indexes, index);
    for (int32_t& other : indexes) other -= other > index ? 1 : 0;
  };
  subgraph.operands.erase(subgraph.operands.begin() + index);
  renumber(subgraph.inputs);
  renumber(subgraph.outputs);
  for (Operation& operation : subgraph.operations) {
    renumber(operation.inputs);
    renumber(operation.outputs);
  }
}

int32_t Append(Subgraph& subgraph, const OperandInfo& info, Lifetime lifetime) {
  const auto index = static_cast<int32_t>(subgraph.operands.size());
  subgraph.operands.push_back({info, lifetime});
  RepairLists(subgraph, index);
  return index;
}

int32_t AppendTemporaryLike(Subgraph& subgraph, int32_t index) {
  return Append(subgraph, subgraph.operands[index], Lifetime::kTemporaryVariable);
}

class Lister {
 public:
  explicit Lister(const Model& model) : model_(model), main_(model.main) {}

  std::vector<Mutant> List() && {
    for (int32_t i = 0; i < std::ssize(main_.operands); ++i) {
      place_ = Text("operand ", i);
      MutateEncoding(i);
      MutateLifetime(i);
      if (!MayDelete(main_, i)) Add(14, "deleted", [i](Model& m) { Delete(m.main, i); });
    }
    for (int32_t i = 0; i < std::ssize(main_.operations); ++i) {
      place_ = OperationLabel(main_, i);
      MutateOrder(i);
      MutateOperation(i);
      MutateInputs(i);
      MutateOutputs(i);
    }
    return std::move(mutants_);
  }

 private:
  void Add(int family, const std::string& change, std::function<void(Model&)> apply) {
    mutants_.push_back({family, place_ + ": " + change, std::move(apply)});
  }

  void MutateEncoding(int32_t i) {
    const OperandType type = main_.operands[i].type;
    for (const int32_t code : {-1, kCoreOperandTypeCount}) {
      Add(2, Text("type ", code), [=](Model& m) { m.main.operands[i].type = OperandType{code}; });
    }
    if (IsScalar(type)) Add(3, "shape [0]", [i](Model& m) { m.main.operands[i].dimensions = {0}; });
    Add(4, Text("scale ", IllegalScale(type)),
        [=](Model& m) { m.main.operands[i].scale = IllegalScale(type); });
    for (const int32_t point : IllegalZeroPoints(type)) {
      Add(5, Text("zero point ", point), [=](Model& m) { m.main.operands[i].zero_point = point; });
    }
    for (int32_t code = 0; code < kCoreOperandTypeCount; ++code) {
      const OperandType other{code};
      if (other == type || MayRetype(main_, i, other)) continue;
      Add(9, Text(type, " to ", other), [=](Model& m) { Retype(m, i, other); });
    }
  }

  void MutateLifetime(int32_t i) {
    const Operand& operand = main_.operands[i];
    const auto add = [&](int family, Lifetime lifetime) {
      if (lifetime == Lifetime::kConstantCopy && !CanBeCopied(operand)) return;
      Add(family, Text(operand.lifetime, " to ", lifetime), [=](Model& m) {
        SetLifetime(m, i, lifetime);
        if (family == 6) RepairLists(m.main, i);
      });
    };
    if (IsComputed(operand.lifetime)) {
      add(6, Lifetime::kSubgraphInput);
      add(6, Lifetime::kConstantCopy);
      add(7, operand.lifetime == Lifetime::kSubgraphOutput ? Lifetime::kTemporaryVariable
                                                           : Lifetime::kSubgraphOutput);
    } else if (IsConstant(operand.lifetime) || operand.lifetime == Lifetime::kSubgraphInput) {
      add(6, Lifetime::kTemporaryVariable);
      add(6, Lifetime::kSubgraphOutput);
      add(7, IsConstant(operand.lifetime) ? Lifetime::kSubgraphInput : Lifetime::kConstantCopy);
    }
  }

  void MutateOrder(int32_t i) {
    const Operation& operation = main_.operations[i];
    const auto is_computed = [&](int32_t index) {
      return IsComputed(main_.operands[index].lifetime);
    };
    const auto reads_its_output = [&](const Operation& other) {
      return std::ranges::find_first_of(other.inputs, operation.outputs) != other.inputs.end();
    };
    if (std::ranges::any_of(operation.inputs, is_computed)) {
      Add(1, "moved to the front", [i](Model& m) {
        const auto first = m.main.operations.begin();
        std::rotate(first, first + i, first + i + 1);
      });
    }
    if (std::ranges::any_of(main_.operations, reads_its_output)) {
      Add(1, "moved to the end", [i](Model& m) {
        const auto moved = m.main.operations.begin() + i;
        std::rotate(moved, moved + 1, m.main.operations.end());
      });
    }
  }

  void MutateOperation(int32_t i) {
    for (const int32_t code : {-1, kCoreOperationCount}) {
      Add(10, Text("type ", code),
          [=](Model& m) { m.main.operations[i].type = OperationType{code}; });
    }
    Add(15, "deleted", [i](Model& m) { m.main.operations.erase(m.main.operations.begin() + i); });
    if (!MayAppendInput(main_.operations[i])) {
      Add(18, "one more input", [i](Model& m) {
        m.main.operations[i].inputs.push_back(Append(m.main, {kInt32}, Lifetime::kSubgraphInput));
      });
    }
    if (!MayAppendOutput(model_, main_.operations[i])) {
      Add(19, "one more output", [i](Model& m) {
        m.main.operations[i].outputs.push_back(Append(m.main, {kInt32}, Lifetime::kSubgraphOutput));
      });
    }
  }

  void MutateInputs(int32_t i) {
    for (int32_t k = 0; k < std::ssize(main_.operations[i].inputs); ++k) {
      Add(11, Text("input ", k, " out of range"), [=](Model& m) {
        m.main.operations[i].inputs[k] = static_cast<int32_t>(m.main.operands.size());
      });
      if (MayDropInput(main_.operations[i], k)) continue;
      Add(16, Text("input ", k, " dropped"), [=](Model& m) {
        std::vector<int32_t>& inputs = m.main.operations[i].inputs;
        inputs.erase(inputs.begin() + k);
      });
    }
  }

  void MutateOutputs(int32_t i) {
    for (int32_t k = 0; k < std::ssize(main_.operations[i].outputs); ++k) {
      Add(8, Text("output ", k, " also written by a copy"), [=](Model& m) {
        Operation copy = m.main.operations[i];
        for (int32_t other = 0; other < std::ssize(copy.outputs); ++other) {
          if (other != k) copy.outputs[other] = AppendTemporaryLike(m.main, copy.outputs[other]);
        }
        m.main.operations.push_back(copy);
      });
      Add(12, Text("output ", k, " out of range"), [=](Model& m) {
        m.main.operations[i].outputs[k] = static_cast<int32_t>(m.main.operands.size());
      });
      Add(13, Text("output ", k, " redirected"), [=](Model& m) {
        int32_t& output = m.main.operations[i].outputs[k];
        output = AppendTemporaryLike(m.main, output);
      });
      Add(17, Text("output ", k, " dropped"), [=](Model& m) {
        std::vector<int32_t>& outputs = m.main.operations[i].outputs;
        outputs.erase(outputs.begin() + k);
      });
    }
  }

  const Model& model_;
  const Subgraph& main_;
  std::string place_;
  std::vector<Mutant> mutants_;
};

}  // namespace

std::vector<Mutant> ListMutants(const Model& model) { return Lister(model).List(); }

}  // namespace nnhal::vts
