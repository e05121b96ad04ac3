#include "hal/operations/resolver.h"

#include <algorithm>

#include "hal/base/byte_size.h"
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

// The known sizes beside an open one obey the limits too, or a chain of operations could multiply
// them until they overflow.
absl::Status CheckKnownSizes(const Resolver& resolver) {
  for (size_t i = 0; i < resolver.outputs().size(); ++i) {
    Dimensions least = resolver.resolution().output_shapes[i];
    std::ranges::replace_if(least, IsOpen, 1);
    NNHAL_RETURN_IF_ERROR(CheckedByteSize(resolver.Output(i).type, least).status(), "output ", i);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Resolution> Resolve(const Arguments& arguments, const ResolveOptions& options) {
  const OperationSpec& spec = arguments.spec();
  bool is_open = false;
  bool keeps_rank_zero = options.keeps_rank_zero;
  for (const Argument& input : arguments.inputs()) {
    if (input.omitted) continue;
    // Matching lets a shape with no dimensions pass as one of unknown rank, but here it is
    // resolved.
    if (input.info->is_tensor() && input.info->rank() < input.port->min_rank) {
      return InvalidArgument(input.port->name, " must have at least rank ", input.port->min_rank,
                             ", got shape ", ShapeText(input.info->dimensions));
    }
    is_open = is_open || HasOpenSize(input.info->dimensions) ||
              (input.port->is_parameter && input.open_values != nullptr);
    keeps_rank_zero = keeps_rank_zero || (!input.port->is_parameter && input.info->is_tensor() &&
                                          input.info->rank() == 0);
  }
  if (is_open && (options.sizes == nullptr || !spec.takes_open_sizes)) {
    return Unsupported("its sizes must be known");
  }
  SizeTable all_known;
  Resolver resolver(arguments, is_open ? *options.sizes : all_known,
                    keeps_rank_zero && arguments.is_built_in());
  resolver.resolution_.output_shapes.resize(arguments.outputs().size());
  NNHAL_RETURN_IF_ERROR(resolver.CopyParameterValues());
  NNHAL_RETURN_IF_ERROR(spec.resolve(resolver));
  if (is_open) {
    NNHAL_RETURN_IF_ERROR(CheckKnownSizes(resolver));
    return std::move(resolver.resolution_);
  }
  NNHAL_RETURN_IF_ERROR(resolver.CheckOutputShapes());
  resolver.resolution_.work = (spec.work != nullptr ? spec.work : LargestElementCount)(resolver);
  return std::move(resolver.resolution_);
}

absl::Status Resolver::CopyParameterValues() {
  for (const Argument& input : inputs()) {
    starts_.push_back(static_cast<int32_t>(values_.size()));
    if (!input.port->is_parameter || input.omitted) continue;
    if (input.info->byte_size() > kMaxParameterBytes) {
      return InvalidArgument(input.port->name, " of shape ", ShapeText(input.info->dimensions),
                             " is above the limit of ", SizeText(kMaxParameterBytes));
    }
    const bool is_given =
        input.open_values != nullptr ? input.port->takes_open_values : input.value != nullptr;
    if (!is_given && input.info->element_count() != 0) {
      return Unsupported("the value of ", input.port->name, " must be known");
    }
    const ElementType type = ElementTypeOf(input.info->type);
    const bool is_index = std::holds_alternative<AnyIndex>(input.port->type);
    for (int64_t element = 0; element < input.info->element_count(); ++element) {
      if (input.open_values != nullptr) {
        const int64_t size = input.open_values[element];
        values_.push_back({static_cast<double>(size), size});
        continue;
      }
      if (IsFloat(type)) {
        const double real = LoadElement(type, input.value, element);
        values_.push_back({real, RoundAndSaturate<int64_t>(std::trunc(real))});
        continue;
      }
      const int64_t given = LoadInteger(type, input.value, element);
      const int64_t integer = is_index ? std::clamp<int64_t>(given, INT32_MIN, INT32_MAX) : given;
      if (integer != given && !input.port->saturates) {
        return InvalidArgument(input.port->name, " must fit 32 bits, got ", given);
      }
      values_.push_back({static_cast<double>(integer), integer});
    }
  }
  starts_.push_back(static_cast<int32_t>(values_.size()));
  return absl::OkStatus();
}

absl::Status Resolver::CheckOutputShapes() const {
  for (size_t i = 0; i < outputs().size(); ++i) {
    const Dimensions& shape = resolution_.output_shapes[i];
    NNHAL_RETURN_IF_ERROR(CheckedByteSize(Output(i).type, shape).status(), "output ", i);
    DeclaredShape declared = Output(i).shape();
    if (spec().counts_rows && !declared.dimensions.empty() && !shape.empty()) {
      declared.dimensions[0] = shape[0];  // Checked after the run.
    }
    if (!Satisfies(shape, declared)) {
      return InvalidArgument("output ", i, " is declared as ", ShapeText(Output(i).dimensions),
                             ", but its shape is ", ShapeText(shape));
    }
  }
  return absl::OkStatus();
}

std::span<const Resolver::Value> Resolver::Values(std::string_view name) const {
  const Argument* input = Find(name);
  if (input == nullptr) return {};
  const int32_t* start = &starts_[input - inputs().data()];
  return {values_.data() + start[0], values_.data() + start[1]};
}

int64_t Resolver::Int(std::string_view name, int64_t fallback) const {
  const std::span<const Value> values = Values(name);
  return values.empty() ? fallback : values.front().integer;
}

double Resolver::Real(std::string_view name, double fallback) const {
  const std::span<const Value> values = Values(name);
  return values.empty() ? fallback : values.front().real;
}

std::vector<int64_t> Resolver::Ints(std::string_view name) const {
  const std::span<const Value> values = Values(name);
  std::vector<int64_t> integers(values.size());
  std::ranges::transform(values, integers.begin(), &Value::integer);
  return integers;
}

absl::StatusOr<Dimensions> Resolver::Sizes(std::string_view name) const {
  Dimensions sizes;
  for (const Value& value : Values(name)) {
    if (value.integer < 0 && !IsOpenValue(name, value.integer)) {
      return InvalidArgument(name, "[", sizes.size(), "] must be at least 0, got ", value.integer);
    }
    sizes.push_back(value.integer);
  }
  return sizes;
}

absl::StatusOr<int64_t> Resolver::IntIn(std::string_view name, int64_t min, int64_t max,
                                        int64_t fallback) const {
  const int64_t value = Int(name, fallback);
  if ((value >= min && value <= max) || IsOpenValue(name, value)) return value;
  if (max == INT32_MAX) return InvalidArgument(name, " must be at least ", min, ", got ", value);
  return InvalidArgument(name, " must be ", min, " to ", max, ", got ", value);
}

absl::StatusOr<int> Resolver::Axis(std::string_view name, int rank, int64_t fallback) const {
  return NormalizeAxis(name, Int(name, fallback), rank);
}

absl::Status Resolver::ExpectShape(std::string_view name, const Dimensions& expected) const {
  if (!Has(name) || MayBeEqual(Shape(name), expected)) return absl::OkStatus();
  return InvalidArgument(name, " must have shape ", sizes_.Text(expected), ", got ",
                         sizes_.Text(Shape(name)));
}

absl::Status Resolver::ExpectOneElement(std::string_view name) const {
  const Dimensions& shape = Shape(name);
  if (!Has(name) || MayBeEqual(shape, Dimensions(shape.size(), 1))) return absl::OkStatus();
  return InvalidArgument(name, " must have one element, got shape ", sizes_.Text(shape));
}

absl::Status Resolver::ReadActivation() {
  NNHAL_ASSIGN_OR_RETURN(const int64_t code, IntIn(spec::kActivation.name, 0, 3));
  resolution_.activation = static_cast<Activation>(code);
  return absl::OkStatus();
}

void Resolver::SetOutputShape(size_t index, Dimensions shape) {
  const OperandInfo& output = Output(index);
  if (shape.empty() && output.is_tensor() && !output.is_exact && !keeps_rank_zero_) shape = {1};
  resolution_.output_shapes[index] = std::move(shape);
}

absl::StatusOr<int> NormalizeAxis(std::string_view what, int64_t axis, int rank) {
  if (rank == 0) return InvalidArgument(what, " is ", axis, ", but a tensor of rank 0 has no axis");
  if (axis < -rank || axis >= rank) {
    return InvalidArgument(what, " must be ", -rank, " to ", rank - 1, ", got ", axis);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

double OutputWork(const Resolver& resolver) {
  return static_cast<double>(ElementCount(resolver.resolution().output_shapes[0]));
}

absl::Status KeepShape(Resolver& resolver) {
  resolver.SetOutputShape(resolver.inputs()[0].info->dimensions);
  return absl::OkStatus();
}

}  // namespace nnhal
