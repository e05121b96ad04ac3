#include "hal/operations/resolver.h"

#include <algorithm>

#include "hal/model/elements.h"

namespace nnhal {
namespace {

double LargestElementCount(const Resolver& resolver) {
  int64_t largest = 0;
  for (const Argument& input : resolver.inputs()) {
    if (!input.omitted) largest = std::max(largest, input.info->element_count());
  }
  for (const Dimensions& shape : resolver.resolution().output_shapes) {
    largest = std::max(largest, ElementCount(shape));
  }
  return static_cast<double>(largest);
}

}  // namespace

absl::StatusOr<Resolution> Resolve(const Arguments& arguments) {
  const OperationSpec& spec = arguments.spec();
  Resolver resolver(arguments);
  resolver.resolution_.output_shapes.resize(arguments.outputs().size());
  NNHAL_RETURN_IF_ERROR(resolver.CopyParameterValues());
  NNHAL_RETURN_IF_ERROR(spec.resolve(resolver));
  NNHAL_RETURN_IF_ERROR(resolver.CheckOutputShapes());
  resolver.resolution_.work = (spec.work != nullptr ? spec.work : LargestElementCount)(resolver);
  return std::move(resolver.resolution_);
}

absl::Status Resolver::CopyParameterValues() {
  values_.resize(inputs().size());
  for (size_t i = 0; i < inputs().size(); ++i) {
    const Argument& input = inputs()[i];
    if (!input.port->is_parameter || input.omitted) continue;
    if (input.info->byte_size() > kMaxParameterBytes) {
      return InvalidArgument(input.port->name, " of shape ", ShapeText(input.info->dimensions),
                             " is above the limit of ", kMaxParameterBytes, " bytes");
    }
    for (int64_t element = 0; element < input.info->element_count(); ++element) {
      values_[i].push_back(LoadElement(StorageOf(input.info->type), input.value, element));
    }
  }
  return absl::OkStatus();
}

absl::Status Resolver::CheckOutputShapes() const {
  for (size_t i = 0; i < outputs().size(); ++i) {
    const Dimensions& shape = resolution_.output_shapes[i];
    NNHAL_RETURN_IF_ERROR(CheckedByteSize(Output(i).type, shape).status(), "output ", i);
    Dimensions declared = Output(i).dimensions;
    if (spec().counts_rows && !declared.empty()) declared[0] = 0;  // Checked after the run.
    if (!Satisfies(shape, declared)) {
      return InvalidArgument("output ", i, " is declared as ", ShapeText(Output(i).dimensions),
                             ", but its shape is ", ShapeText(shape));
    }
  }
  return absl::OkStatus();
}

const std::vector<double>* Resolver::Values(std::string_view name) const {
  const Argument* input = Find(name);
  if (input == nullptr) return nullptr;
  const std::vector<double>& values = values_[input - inputs().data()];
  return values.empty() ? nullptr : &values;
}

int64_t Resolver::Int(std::string_view name, int64_t fallback) const {
  const std::vector<double>* values = Values(name);
  return values != nullptr ? static_cast<int64_t>(values->front()) : fallback;
}

double Resolver::Real(std::string_view name, double fallback) const {
  const std::vector<double>* values = Values(name);
  return values != nullptr ? values->front() : fallback;
}

std::vector<int64_t> Resolver::Ints(std::string_view name) const {
  const std::vector<double>* values = Values(name);
  if (values == nullptr) return {};
  return {values->begin(), values->end()};
}

absl::StatusOr<int64_t> Resolver::IntIn(std::string_view name, int64_t min, int64_t max,
                                        int64_t fallback) const {
  const int64_t value = Int(name, fallback);
  if (value >= min && value <= max) return value;
  if (max == INT32_MAX) return InvalidArgument(name, " must be at least ", min, ", got ", value);
  return InvalidArgument(name, " must be ", min, " to ", max, ", got ", value);
}

absl::StatusOr<int> Resolver::Axis(std::string_view name, int rank, int64_t fallback) const {
  return NormalizeAxis(name, Int(name, fallback), rank);
}

absl::Status Resolver::ExpectShape(std::string_view name, const Dimensions& expected) const {
  if (!Has(name) || Shape(name) == expected) return absl::OkStatus();
  return InvalidArgument(name, " must have shape ", ShapeText(expected), ", got ",
                         ShapeText(Shape(name)));
}

absl::Status Resolver::ReadActivation() {
  NNHAL_ASSIGN_OR_RETURN(const int64_t code, IntIn(spec::kActivation.name, 0, 3));
  resolution_.activation = static_cast<Activation>(code);
  return absl::OkStatus();
}

void Resolver::SetOutputShape(size_t index, Dimensions shape) {
  if (shape.empty() && IsTensor(Output(index).type)) shape = {1};
  resolution_.output_shapes[index] = std::move(shape);
}

absl::StatusOr<int> NormalizeAxis(std::string_view what, int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    return InvalidArgument(what, " must be ", -rank, " to ", rank - 1, ", got ", axis);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

absl::Status KeepShape(Resolver& resolver) {
  resolver.SetOutputShape(resolver.inputs()[0].info->dimensions);
  return absl::OkStatus();
}

}  // namespace nnhal
