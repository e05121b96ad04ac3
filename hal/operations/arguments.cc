#include "hal/operations/arguments.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string>

#include "hal/base/status.h"

namespace nnhal {
namespace {

using TypeRow = std::span<const OperandType>;

std::string Alternatives(const std::vector<std::string>& choices) {
  std::string text;
  for (size_t i = 0; i < choices.size(); ++i) {
    if (i > 0) text += i + 1 == choices.size() ? " or " : ", ";
    text += choices[i];
  }
  return text;
}

bool AcceptsCount(std::span<const Port> ports, size_t count) {
  if (std::ranges::any_of(ports, &Port::repeated)) return count >= ports.size();
  return count == ports.size() || (count < ports.size() && ports[count].starts_optional_tail);
}

// "7, 8 or 10".
std::string AcceptedCounts(const OperationSpec& spec, std::vector<Port> Signature::* list) {
  std::set<size_t> counts;
  for (const Signature& signature : spec.signatures) {
    const std::vector<Port>& ports = signature.*list;
    if (std::ranges::any_of(ports, &Port::repeated)) return Text("at least ", ports.size());
    for (size_t count = 0; count <= ports.size(); ++count) {
      if (AcceptsCount(ports, count)) counts.insert(count);
    }
  }
  std::vector<std::string> choices;
  choices.reserve(counts.size());
  for (const size_t count : counts) choices.push_back(std::to_string(count));
  return Alternatives(choices);
}

void AssignPorts(std::span<const Port> ports, ArgumentList& arguments) {
  size_t repeats = arguments.size() > ports.size() ? arguments.size() - ports.size() : 0;
  const Port* port = ports.data();
  for (Argument& argument : arguments) {
    argument.port = port;
    if (port->repeated && repeats > 0) {
      --repeats;
    } else {
      ++port;
    }
  }
}

// For an index it is the default, which is not the only one.
std::optional<OperandType> RequiredType(const Port& port, TypeRow row) {
  if (std::holds_alternative<AnyIndex>(port.type)) return OperandType::kTensorInt32;
  if (const auto* type = std::get_if<OperandType>(&port.type)) return *type;
  if (const auto* variable = std::get_if<TypeVariable>(&port.type)) {
    return row[static_cast<size_t>(*variable)];
  }
  return std::nullopt;
}

bool ShareTypeRule(const Port& a, const Port& b) {
  const auto* variable_a = std::get_if<TypeVariable>(&a.type);
  const auto* variable_b = std::get_if<TypeVariable>(&b.type);
  return variable_a != nullptr && variable_b != nullptr && *variable_a == *variable_b;
}

// Inputs and outputs as one list, since most rules treat them alike.
class Matcher {
 public:
  Matcher(const OperationSpec& spec, ArgumentList& inputs, ArgumentList& outputs)
      : spec_(spec), inputs_(inputs), outputs_(outputs) {}

  struct Fit {
    const Signature* signature;
    TypeRow row;
  };

  // Leaves the ports of the signature that fits assigned. With `any_outputs`, only inputs count.
  absl::StatusOr<Fit> FindFit(bool any_outputs) {
    bool input_count_fits = false;
    for (const Signature& signature : spec_.signatures) {
      if (!AcceptsCount(signature.inputs, inputs_.size())) continue;
      input_count_fits = true;
      if (!any_outputs && !AcceptsCount(signature.outputs, outputs_.size())) continue;
      AssignPorts(signature.inputs, inputs_);
      AssignPorts(signature.outputs, outputs_);
      if (spec_.types.empty() && TypesFit({})) return Fit{&signature, {}};
      for (const TypeRow row : spec_.types) {
        if (TypesFit(row)) return Fit{&signature, row};
      }
    }
    if (!input_count_fits) {
      return InvalidArgument("needs ", AcceptedCounts(spec_, &Signature::inputs), " inputs, got ",
                             inputs_.size());
    }
    if (nearest_miss_.expected.empty()) {
      return InvalidArgument("needs ", AcceptedCounts(spec_, &Signature::outputs),
                             " outputs to suit its inputs, got ", outputs_.size());
    }
    return DescribeNearestMiss();
  }

  absl::Status CheckPorts() const {
    for (size_t position = 0; position < size(); ++position) {
      NNHAL_RETURN_IF_ERROR(CheckPort(At(position)), Name(position, *At(position).port));
    }
    return absl::OkStatus();
  }

 private:
  size_t size() const { return inputs_.size() + outputs_.size(); }
  const Argument& At(size_t position) const {
    return position < inputs_.size() ? inputs_[position] : outputs_[position - inputs_.size()];
  }
  std::string Name(size_t position, const Port& port) const {
    if (position < inputs_.size()) return Text("input ", position, " (", port.name, ")");
    return Text("output ", position - inputs_.size(), " (", port.name, ")");
  }

  // On a miss, notes how far the match got. The furthest miss is the likeliest mistake.
  bool TypesFit(TypeRow row) {
    for (size_t position = 0; position < size(); ++position) {
      const Argument& argument = At(position);
      const std::optional<OperandType> required = RequiredType(*argument.port, row);
      if (!required || *required == argument.info->type) continue;
      const bool is_index = std::holds_alternative<AnyIndex>(argument.port->type);
      if (is_index && argument.info->type == OperandType::kTensorInt64) continue;
      if (nearest_miss_.expected.empty() || position > nearest_miss_.position) {
        nearest_miss_ = {position, argument.port, {}};
      }
      auto& expected = nearest_miss_.expected;
      if (position == nearest_miss_.position && std::ranges::count(expected, *required) == 0) {
        expected.push_back(*required);
        if (is_index) expected.push_back(OperandType::kTensorInt64);
      }
      return false;
    }
    return true;
  }

  absl::Status DescribeNearestMiss() const {
    std::vector<std::string> choices;
    for (const OperandType type : nearest_miss_.expected) choices.push_back(Text(type));
    return InvalidArgument(Name(nearest_miss_.position, *nearest_miss_.port), ": must be ",
                           Alternatives(choices), ", got ", At(nearest_miss_.position).info->type);
  }

  absl::Status CheckPort(const Argument& argument) const {
    const Port& port = *argument.port;
    const OperandInfo& info = *argument.info;
    if (argument.omitted) {
      return port.omissible ? absl::OkStatus() : InvalidArgument("is required, but has no value");
    }
    if (info.is_compressed() && !port.takes_compressed) {
      return InvalidArgument("is compressed, so only the built-in DEQUANTIZE can read it: ", info);
    }
    const bool takes_rank_zero = IsExtension(spec_.type) || IsControlFlow(spec_.type);
    const int min_rank = std::max(port.min_rank, takes_rank_zero ? 0 : 1);
    if ((info.rank() > 0 || info.is_exact) &&
        (info.rank() < min_rank || info.rank() > port.max_rank)) {
      const std::string ranks =
          min_rank == port.max_rank ? Text(min_rank) : Text(min_rank, " to ", port.max_rank);
      return InvalidArgument("must have rank ", ranks, ", got shape ", ShapeText(info.dimensions));
    }
    if (!port.keeps_quantization || !IsQuantized(info.type)) return absl::OkStatus();
    const auto source = std::ranges::find_if(
        inputs_, [&](const Argument& input) { return ShareTypeRule(*input.port, port); });
    if (source == inputs_.end() || SameEncoding(*source->info, info)) return absl::OkStatus();
    return InvalidArgument("must have the scale and zero point of ", source->port->name, ", ",
                           *source->info, ", got ", info);
  }

  const OperationSpec& spec_;
  ArgumentList& inputs_;
  ArgumentList& outputs_;
  struct {
    size_t position = 0;
    const Port* port = nullptr;
    absl::InlinedVector<OperandType, 8> expected;
  } nearest_miss_;
};

}  // namespace

absl::StatusOr<Arguments> Arguments::Match(const OperationSpec& spec, ArgumentList inputs,
                                           ArgumentList outputs) {
  Matcher matcher(spec, inputs, outputs);
  NNHAL_RETURN_IF_ERROR(matcher.FindFit(/*any_outputs=*/false).status());
  NNHAL_RETURN_IF_ERROR(matcher.CheckPorts());
  Arguments arguments(spec, std::move(inputs), std::move(outputs));
  if (spec.check != nullptr) NNHAL_RETURN_IF_ERROR(spec.check(arguments));
  return arguments;
}

absl::StatusOr<std::vector<OperandType>> Arguments::OutputTypesFor(const OperationSpec& spec,
                                                                   ArgumentList inputs) {
  ArgumentList no_outputs;
  NNHAL_ASSIGN_OR_RETURN(const Matcher::Fit fit,
                         Matcher(spec, inputs, no_outputs).FindFit(/*any_outputs=*/true));
  std::vector<OperandType> types;
  for (const Port& port : fit.signature->outputs) {
    const std::optional<OperandType> type = RequiredType(port, fit.row);
    if (!type) return InvalidArgument("the types of its outputs must be given");
    types.push_back(*type);
  }
  return types;
}

const Argument* Arguments::Find(std::string_view name) const {
  for (const Argument& input : inputs_) {
    if (input.port->name == name) return &input;
  }
  return nullptr;
}

bool Arguments::Has(std::string_view name) const {
  const Argument* input = Find(name);
  return input != nullptr && !input->omitted;
}

const OperandInfo& Arguments::Input(std::string_view name) const {
  static const OperandInfo* const absent = new OperandInfo;
  const Argument* input = Find(name);
  return input != nullptr ? *input->info : *absent;
}

}  // namespace nnhal
