#include "driver/shapes/open_lowering.h"

#include <algorithm>
#include <any>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "driver/compile/graph_builder.h"
#include "driver/shapes/open_arithmetic.h"
#include "driver/shapes/shape_arithmetic.h"
#include "hal/base/checkpoint.h"
#include "hal/base/status.h"
#include "hal/operations/built_in.h"
#include "hal/operations/general/attention.h"
#include "hal/operations/general/matrix.h"

namespace nnhal::driver {
namespace {

// Whatever is equal in two keys is equal in every run.
using Key = std::vector<int64_t>;

void Append(std::span<const int64_t> numbers, Key& key) {
  key.push_back(std::ssize(numbers));
  key.insert(key.end(), numbers.begin(), numbers.end());
}

void Append(const std::byte* bytes, int64_t size, Key& key) {
  key.resize(key.size() + DivideRoundingUp(size, sizeof(int64_t)));
  std::copy_n(bytes, size,
              std::as_writable_bytes(std::span(key)).last(RoundUp(size, sizeof(int64_t))).begin());
}

bool IsSmall(const Dimensions& shape) {
  return !HasOpenSize(shape) && ElementCount(shape) <= kMostArithmeticElements;
}

// Names the open sizes of a segment's inputs. Two that were found to meet get the same name.
class InputSizes {
 public:
  InputSizes(const SubgraphFacts& facts, const SegmentOutline& outline)
      : facts_(facts), outline_(outline) {
    for (const SegmentOutline::Input& input : outline.inputs) {
      const std::vector<std::string>& names = facts.operands[input.operand].tensor.size_names;
      taken_.insert(names.begin(), names.end());
    }
  }

  absl::StatusOr<std::vector<LoweringInput>> Declare(SizeTable& sizes) {
    names_.clear();
    std::vector<LoweringInput> inputs;
    for (const auto& [operand, is_parameter] : outline_.inputs) {
      const KnownOperand& known = facts_.operands[operand].tensor;
      if (known.is_tensor() && !known.shape().has_rank())
        return Unsupported("operand ", operand, " has no known rank");
      Dimensions shape = known.dimensions;
      for (size_t axis = 0; axis < shape.size() && !known.is_exact; ++axis) {
        if (shape[axis] != 0) continue;
        const std::string name = Leader(NameOf(known, inputs.size(), axis));
        shape[axis] = sizes.Named(name);
        names_.try_emplace(sizes.Text(shape[axis]), names_.size(), name);
      }
      if (is_parameter && !IsSmall(shape)) {
        return Unsupported("the value of operand ", operand, " steers a shape");
      }
      inputs.push_back({.operand = operand, .dimensions = std::move(shape)});
    }
    return inputs;
  }

  // Two sizes meet if they do so themselves, or in equal sums, as the pasts of a decoder's layers
  // do.
  void Join(SizeTable& sizes, int64_t a, int64_t b) {
    std::string difference = sizes.Text(sizes.Excess(a, b));
    if (difference.starts_with('-')) difference = sizes.Text(sizes.Excess(b, a));
    constexpr std::string_view kMinus = " - ";
    const size_t middle = difference.find(kMinus);
    if (middle == std::string::npos) return;
    const auto x = names_.find(difference.substr(0, middle));
    const auto y = names_.find(difference.substr(middle + kMinus.size()));
    if (x == names_.end() || y == names_.end()) return;
    const auto [earlier, later] = std::minmax(x->second, y->second);
    const std::string first = Leader(earlier.second);
    const std::string second = Leader(later.second);
    if (first != second) leaders_[second] = first;
  }

  bool has_joined_any() const { return !leaders_.empty(); }

 private:
  std::string NameOf(const KnownOperand& input, size_t position, size_t axis) const {
    if (!input.size_names.empty() && !input.size_names[axis].empty()) return input.size_names[axis];
    std::string name = Text("t", position, ".", axis);
    while (taken_.contains(name)) name += '_';
    return name;
  }

  std::string Leader(std::string name) {
    for (auto next = leaders_.find(name); next != leaders_.end(); next = leaders_.find(name)) {
      // Skipping a level on the way keeps long chains from costing quadratic time.
      if (const auto after = leaders_.find(next->second); after != leaders_.end())
        next->second = after->second;
      name = next->second;
    }
    return name;
  }

  const SubgraphFacts& facts_;
  const SegmentOutline& outline_;
  std::set<std::string> taken_;
  std::map<std::string, std::pair<size_t, std::string>> names_;  // Numbered, by their text.
  std::map<std::string, std::string> leaders_;
};

class OpenLowering {
 public:
  OpenLowering(const SubgraphFacts& facts, const SegmentOutline& outline, InputSizes& input_sizes,
               std::span<const LoweringInput> inputs, const std::shared_ptr<SizeTable>& sizes)
      : facts_(facts),
        outline_(outline),
        input_sizes_(input_sizes),
        sizes_(*sizes),
        arithmetic_(*sizes),
        builder_(facts, inputs, sizes) {
    function_.table = sizes;
    for (size_t i = 0; i < inputs.size(); ++i) {
      function_.inputs.push_back({inputs[i].dimensions});
      if (!outline.inputs[i].is_parameter) continue;
      GraphBuilder::Source& source = builder_.source(inputs[i].operand);
      function_.inputs.back().value = AddOpaqueValue(source.info, source.info.dimensions);
      Bind(inputs[i].operand, function_.inputs.back().value, source);
    }
  }

  absl::StatusOr<OpenGraph> Run() && {
    for (const int32_t index : outline_.operations) {
      Checkpoint(1000);
      NNHAL_RETURN_IF_ERROR(Add(index), OperationLabel(facts_.subgraph(), index));
    }
    function_.last_size = sizes_.Opaque();
    result_.graph = std::move(builder_).Finish(outline_.outputs);
    return std::move(result_);
  }

 private:
  // What all operations with one key come to.
  struct Outcome {
    Resolution resolution;
    std::vector<int32_t> values;  // Of each output, if it is shape arithmetic.
    std::optional<int32_t> check;
  };

  absl::Status Add(int32_t index) {
    const Operation& operation = facts_.subgraph().operations[index];
    if (IsVendorOperation(operation.type)) return builder_.AddOperation(index);
    NNHAL_ASSIGN_OR_RETURN(const Arguments arguments, builder_.Match(index));
    const bool is_arithmetic = outline_.IsArithmetic(index);
    if (!is_arithmetic && !HasOpenSizes(arguments)) return builder_.AddOperation(index);

    const auto [entry, is_new] = outcomes_.try_emplace(KeyOf(index, arguments));
    Outcome& outcome = entry->second;
    if (is_new) {
      NNHAL_ASSIGN_OR_RETURN(outcome, Infer(index, arguments));
    }
    if (outcome.check) result_.checks.emplace(index, *outcome.check);
    if (!is_arithmetic) builder_.AddNode(index, arguments, outcome.resolution);
    for (size_t i = 0; i < outcome.values.size(); ++i) {
      const ShapeFunction::Value& value = function_.values[outcome.values[i]];
      GraphBuilder::Source& source =
          builder_.AddResult(operation.outputs[i], value.type.dimensions, value.bytes);
      Bind(operation.outputs[i], outcome.values[i], source);
      if (value.bytes == nullptr) result_.pending.push_back({source.tensor, outcome.values[i]});
    }
    return absl::OkStatus();
  }

  static bool HasOpenSizes(const Arguments& arguments) {
    return std::ranges::any_of(arguments.inputs(), [](const Argument& input) {
      return !input.omitted && (HasOpenSize(input.info->dimensions) ||
                                (input.port->is_parameter && input.value == nullptr));
    });
  }

  // Quantization is left out. It is checked by Match, and has no part in how open sizes resolve.
  Key KeyOf(int32_t index, const Arguments& arguments) const {
    const Operation& operation = facts_.subgraph().operations[index];
    const bool is_arithmetic = outline_.IsArithmetic(index);
    Key key = {static_cast<int64_t>(operation.type), is_arithmetic ? 1 : 0,
               std::ssize(operation.inputs)};
    for (size_t i = 0; i < operation.inputs.size(); ++i) {
      const Argument& input = arguments.inputs()[i];
      key.insert(key.end(), {static_cast<int64_t>(input.info->type), input.omitted ? 1 : 0});
      Append(input.info->dimensions, key);
      if (!IsRead(index, arguments, i) || input.omitted) continue;
      key.push_back(ValueOf(operation.inputs[i]));
      if (key.back() == kNoValue && input.value != nullptr &&
          input.info->byte_size() <= kMaxParameterBytes)
        Append(input.value, input.info->byte_size(), key);
    }
    for (const Argument& output : arguments.outputs()) {
      key.insert(key.end(),
                 {static_cast<int64_t>(output.info->type), output.info->is_exact ? 1 : 0});
      Append(output.info->dimensions, key);
    }
    return key;
  }

  // Whether the driver needs the elements of an input.
  bool IsRead(int32_t index, const Arguments& arguments, size_t input) const {
    return arguments.inputs()[input].port->is_parameter ||
           (outline_.IsArithmetic(index) && !ReadsOnlyShape(arguments.spec().op));
  }

  absl::StatusOr<Outcome> Infer(int32_t index, const Arguments& arguments) {
    Outcome outcome;
    NNHAL_ASSIGN_OR_RETURN(outcome.resolution, Resolve(arguments, {.sizes = &sizes_}));
    ShapeFunction::Check check = {
        .operation = index,
        .parameter_sizes = ParameterSizes(arguments.spec().op, outcome.resolution.parameters)};
    for (size_t i = 0; i < arguments.outputs().size(); ++i) {
      Dimensions& shape = outcome.resolution.output_shapes[i];
      for (int64_t& size : shape) size = GuessBroadcast(size);
      check.outputs.push_back({shape});
      if (!arguments.spec().counts_rows)
        NNHAL_RETURN_IF_ERROR(TakeDeclaredSizes(arguments.Output(i), shape));
    }
    JoinSummedSizes(arguments, outcome.resolution);
    if (arguments.spec().op == Op::kReshape &&
        !MayBeEqual(sizes_.Product(arguments.inputs()[0].info->dimensions),
                    sizes_.Product(outcome.resolution.output_shapes[0]))) {
      return InvalidArgument("its declared shape does not hold its input");
    }
    if (outline_.IsArithmetic(index)) {
      NNHAL_ASSIGN_OR_RETURN(outcome.values, Calculate(arguments, outcome.resolution, check));
    }
    if (!HasOpenSizes(arguments) && check.outputs[0].value == kNoValue) return outcome;

    const Operation& operation = facts_.subgraph().operations[index];
    for (size_t i = 0; i < operation.inputs.size(); ++i) {
      const int32_t operand = operation.inputs[i];
      auto& input = check.inputs.emplace_back();
      if (arguments.inputs()[i].omitted || facts_.operands[operand].is_constant()) continue;
      input = {arguments.inputs()[i].info->dimensions,
               IsRead(index, arguments, i) ? ValueOf(operand) : kNoValue};
    }
    outcome.check = static_cast<int32_t>(function_.checks.size());
    function_.checks.push_back(std::move(check));
    return outcome;
  }

  // Two open sizes that broadcast are nearly always equal, and a pattern needs to know that.
  int64_t GuessBroadcast(int64_t size) {
    while (const auto sides = sizes_.SidesOfBroadcast(size)) {
      input_sizes_.Join(sizes_, sides->first, sides->second);
      size = sides->first;
    }
    return size;
  }

  // A product's two sides must be equally deep, and attention needs a value for each key.
  void JoinSummedSizes(const Arguments& arguments, const Resolution& resolution) {
    const auto from_end = [&](size_t input, size_t back) {
      const Dimensions& shape = arguments.inputs()[input].info->dimensions;
      return shape[shape.size() - back];
    };
    if (arguments.spec().op == Op::kMatMul) {
      const auto& product = std::any_cast<const MatMulParameters&>(resolution.parameters);
      input_sizes_.Join(sizes_, product.depth, from_end(1, product.transpose_b ? 1 : 2));
    } else if (arguments.spec().op == Op::kAttention) {
      input_sizes_.Join(sizes_, from_end(AttentionParameters::kKeys, 2),
                        from_end(AttentionParameters::kValues, 2));
    }
  }

  static absl::Status TakeDeclaredSizes(const OperandInfo& declared, Dimensions& shape) {
    for (size_t axis = 0; axis < shape.size() && shape.size() == declared.dimensions.size();
         ++axis) {
      if (IsOpen(shape[axis]) && declared.dimensions[axis] != 0)
        shape[axis] = declared.dimensions[axis];
    }
    Dimensions least = shape;
    std::ranges::replace_if(least, IsOpen, 1);
    return CheckedByteSize(declared, least).status();
  }

  // The results of shape arithmetic: constants, or expressions, or else what `check` will evaluate.
  absl::StatusOr<std::vector<int32_t>> Calculate(const Arguments& arguments,
                                                 const Resolution& resolution,
                                                 ShapeFunction::Check& check) {
    if (!std::ranges::all_of(check.outputs, IsSmall, &ShapeFunction::Operand::shape))
      return Unsupported("its result must be small, and of a known shape");
    const auto type_of = [&](size_t i) {
      return TensorType{ElementTypeOf(arguments.Output(i).type), resolution.output_shapes[i]};
    };
    const auto is_known = [](const Argument& input) {
      return input.omitted || input.value != nullptr;
    };
    std::vector<int32_t> values;
    if (!HasOpenSizes(arguments) && std::ranges::all_of(arguments.inputs(), is_known)) {
      NNHAL_ASSIGN_OR_RETURN(const Values results,
                             EvaluateArithmetic(arguments, resolution, *facts_.context->folder));
      for (size_t i = 0; i < results.size(); ++i)
        values.push_back(AddValue({type_of(i), {}, results[i]}));
    } else if (auto result = arithmetic_.Apply(arguments, resolution)) {
      ShapeFunction::Value value = {type_of(0), std::move(result->elements)};
      if (std::ranges::all_of(value.sizes, [](int64_t size) { return size >= -1; })) {
        value.bytes = BytesOf(value.type.element, std::exchange(value.sizes, {}));
      }
      values.push_back(AddValue(std::move(value)));
      for (const auto& [a, b] : result->taken_for_equal) input_sizes_.Join(sizes_, a, b);
      if (result->is_guess) check.outputs[0].value = values[0];
    } else {
      for (size_t i = 0; i < check.outputs.size(); ++i) {
        values.push_back(check.outputs[i].value =
                             AddOpaqueValue(arguments.Output(i), resolution.output_shapes[i]));
      }
    }
    return values;
  }

  int32_t AddValue(ShapeFunction::Value value) {
    Key key = {static_cast<int64_t>(value.type.element)};
    Append(value.type.dimensions, key);
    Append(value.sizes, key);
    if (value.bytes != nullptr) Append(value.bytes.get(), value.type.byte_size(), key);
    const auto [entry, is_new] = values_.try_emplace(std::move(key), function_.values.size());
    if (is_new) function_.values.push_back(std::move(value));
    return entry->second;
  }

  int32_t AddOpaqueValue(const OperandInfo& kind, const Dimensions& shape) {
    ShapeFunction::Value& value = function_.values.emplace_back();
    value.type = {ElementTypeOf(kind.type), shape};
    value.sizes.resize(CanHoldSizes(kind) ? ElementCount(shape) : 0);
    for (int64_t& size : value.sizes) size = sizes_.Opaque();
    return static_cast<int32_t>(function_.values.size() - 1);
  }

  void Bind(int32_t operand, int32_t value, GraphBuilder::Source& source) {
    value_of_[operand] = value;
    const std::vector<int64_t>& sizes = function_.values[value].sizes;
    if (!sizes.empty()) source.open_values = sizes.data();
  }

  int32_t ValueOf(int32_t operand) const {
    const auto found = value_of_.find(operand);
    return found != value_of_.end() ? found->second : kNoValue;
  }

  const SubgraphFacts& facts_;
  const SegmentOutline& outline_;
  InputSizes& input_sizes_;
  SizeTable& sizes_;
  OpenArithmetic arithmetic_;
  GraphBuilder builder_;
  OpenGraph result_;
  ShapeFunction& function_ = result_.function;
  std::map<Key, Outcome> outcomes_;
  std::map<Key, int32_t> values_;
  std::unordered_map<int32_t, int32_t> value_of_;  // By operand.
};

}  // namespace

absl::StatusOr<OpenGraph> LowerOpen(const SubgraphFacts& facts, const SegmentOutline& outline) {
  InputSizes input_sizes(facts, outline);
  const auto lower = [&]() -> absl::StatusOr<OpenGraph> {
    const auto sizes = std::make_shared<SizeTable>();
    NNHAL_ASSIGN_OR_RETURN(const std::vector<LoweringInput> inputs, input_sizes.Declare(*sizes));
    return OpenLowering(facts, outline, input_sizes, inputs, sizes).Run();
  };
  absl::StatusOr<OpenGraph> lowered = lower();
  return input_sizes.has_joined_any() ? lower() : std::move(lowered);
}

}  // namespace nnhal::driver
