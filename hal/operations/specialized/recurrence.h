// What all RNN and LSTM operations share: a cell that makes one or two passes over a sequence. The
// operations list their operands in different orders, so parameters say where each tensor is.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "hal/operations/resolver.h"

namespace nnhal {

// The specification gives RNN and SVDF the first four, and LSTM all but kRelu1. TensorFlow Lite
// sends any of them to any cell.
enum class CellActivation : int32_t {
  kNone = 0,
  kRelu = 1,
  kRelu1 = 2,
  kRelu6 = 3,
  kTanh = 4,
  kSigmoid = 6,
};

// A position among a node's inputs or outputs.
using Slot = int32_t;
inline constexpr Slot kAbsent = -1;

// A tensor with one row for each step of each batch. A single step needs no axis of its own.
struct Sequence {
  int64_t steps = 1;
  int64_t batches = 0;
  bool time_major = false;

  int64_t Row(int64_t step, int64_t batch) const {
    return time_major ? step * batches + batch : batch * steps + step;
  }
};

// One pass of a cell over the sequence.
struct Pass {
  Sequence sequence;
  bool backward = false;
  CellActivation activation = CellActivation::kNone;

  int64_t input_size = 0;
  int64_t aux_size = 0;
  int64_t units = 0;
  int64_t output_size = 0;  // It differs from `units` only after an LSTM's projection.

  // Inputs.
  Slot input = kAbsent;
  Slot aux_input = kAbsent;     // A second input with weights of its own, if cross-linked.
  Slot hidden_state = kAbsent;  // [batches, output_size].
  Slot cell_state = kAbsent;    // [batches, units], in an LSTM.

  // Outputs. Two passes that are merged write different columns of one output.
  Slot output = kAbsent;
  int64_t first_column = 0;
  Slot final_hidden_state = kAbsent;
  Slot final_cell_state = kAbsent;
};

// The rest is for the operation table.

// The ports of a bidirectional operation's cells are named with the prefixes "fw_" and "bw_".
enum class CellDirection : uint8_t { kOnly, kForward, kBackward };

// Appends `ports`, named for `direction`.
void AppendPorts(std::vector<Port>& list, const std::vector<Port>& ports,
                 CellDirection direction = CellDirection::kOnly);

// The signatures with merged and with separate outputs. `final_states` are those of one cell.
std::vector<Signature> BidirectionalSignatures(const std::vector<Port>& inputs,
                                               const std::vector<Port>& final_states);

// Finds the tensors of one cell by their names without a prefix, and checks their shapes.
class CellResolver {
 public:
  CellResolver(Resolver& resolver, CellDirection direction)
      : resolver_(resolver), direction_(direction) {}

  // One for each of the operation's cells, forward first.
  static std::vector<CellResolver> AllOf(Resolver& resolver);

  bool Has(std::string_view name) const { return resolver_.Has(FullName(name)); }
  const Dimensions& Shape(std::string_view name) const { return resolver_.Shape(FullName(name)); }

  // The slot of an input, or kAbsent if it is absent. A fault is kept for `status`.
  Slot Take(std::string_view name, const Dimensions& shape);

  // The same for an input that must be present exactly when `wanted`. `rule` says when that is.
  Slot TakeIf(bool wanted, std::string_view rule, std::string_view name, const Dimensions& shape);

  // The first fault that Take or TakeIf met.
  const absl::Status& status() const { return status_; }

  // Resolves all but the weights, and sets the shapes of the cell's outputs.
  absl::StatusOr<Pass> ResolvePass(int64_t units, int64_t output_size, bool cross_linked);

 private:
  std::string FullName(std::string_view name) const;
  absl::Status ResolveInputs(Pass& pass, bool cross_linked) const;
  absl::Status ResolveOutputs(Pass& pass);

  Resolver& resolver_;
  CellDirection direction_;
  absl::Status status_;
};

inline constexpr Port kCellActivation = Parameter("cell_activation");
absl::StatusOr<CellActivation> ReadCellActivation(const Resolver& resolver);

// Sets the shape of the output `name`, and returns its slot. If there is none, returns kAbsent.
Slot SetOutputIfPresent(Resolver& resolver, std::string_view name, const Dimensions& shape);

// Each weight is used once for each row of the input.
double RecurrenceWork(const Resolver& resolver);

}  // namespace nnhal
