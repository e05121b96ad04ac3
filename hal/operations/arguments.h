// An operation's operands, matched to one signature of its spec so that they have names.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "hal/model/operand_info.h"
#include "hal/operations/spec.h"

namespace nnhal {

struct Argument {
  const OperandInfo* info = nullptr;
  bool omitted = false;
  const std::byte* value = nullptr;  // Needed only to resolve, and only for parameters.
  const Port* port = nullptr;        // Set by Arguments::Match.

  // In place of `value`, if some elements are open sizes. The others are at least -1.
  const int64_t* open_values = nullptr;
};
using ArgumentList = absl::InlinedVector<Argument, 16>;

class Arguments {
 public:
  // Finds the signature and types that the operands fit, then runs the spec's own check. An error
  // is InvalidArgument, and describes the nearest miss. The infos must outlive the result.
  static absl::StatusOr<Arguments> Match(const OperationSpec& spec, ArgumentList inputs,
                                         ArgumentList outputs);

  // The output types of the first signature that `inputs` fit, with every optional output. A
  // repeated one is listed once.
  static absl::StatusOr<std::vector<OperandType>> OutputTypesFor(const OperationSpec& spec,
                                                                 ArgumentList inputs);

  const OperationSpec& spec() const { return *spec_; }
  bool is_built_in() const { return IsExtension(spec_->type); }  // And so free of NNAPI's limits.
  std::span<const Argument> inputs() const { return inputs_; }
  std::span<const Argument> outputs() const { return outputs_; }

  // Whether the matched signature reaches the input `name`, and it is not omitted.
  bool Has(std::string_view name) const;

  // The input `name`, or the first if it is repeated. One that is absent reads as a FLOAT32.
  const OperandInfo& Input(std::string_view name) const;
  const OperandInfo& Output(size_t index = 0) const { return *outputs_[index].info; }

 protected:
  const Argument* Find(std::string_view name) const;

 private:
  Arguments(const OperationSpec& spec, ArgumentList inputs, ArgumentList outputs)
      : spec_(&spec), inputs_(std::move(inputs)), outputs_(std::move(outputs)) {}

  const OperationSpec* spec_;
  ArgumentList inputs_;
  ArgumentList outputs_;
};

}  // namespace nnhal
