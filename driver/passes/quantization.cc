// The passes that keep 8-bit values in 8 bits.

#include <cstring>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "driver/passes/passes.h"
#include "hal/operations/general/activations.h"
#include "hal/operations/general/pooling.h"
#include "hal/operations/general/reduction.h"

namespace nnhal::driver {
namespace {

using namespace patterns;  // NOLINT(google-build-using-namespace)

bool IsBytes(const Tensor& tensor) {
  return tensor.IsQuantizedAs(ElementType::kUint8) || tensor.IsQuantizedAs(ElementType::kInt8);
}

enum class QuantizedForm : uint8_t { kNone, kAnyScales, kOneScale };

QuantizedForm QuantizedFormOf(const Node& node) {
  switch (node.op) {
    case Op::kAdd:
    case Op::kSub:
    case Op::kMul:
    case Op::kConcat:
      return QuantizedForm::kAnyScales;
    case Op::kReshape:
    case Op::kTranspose:
    case Op::kSlice:
    case Op::kTile:
    case Op::kResize:
    case Op::kClamp:
      return QuantizedForm::kOneScale;
    case Op::kPool:
      return node.Get<PoolingParameters>().kind != Pooling::kL2 ? QuantizedForm::kOneScale
                                                                : QuantizedForm::kNone;
    case Op::kReduce:
      return node.Get<ReductionParameters>().kind == Reduction::kMean ? QuantizedForm::kOneScale
                                                                      : QuantizedForm::kNone;
    default:
      return QuantizedForm::kNone;
  }
}

// Works out every value of whatever depends on one 8-bit tensor alone, element by element. The
// reference kernels do that, so a run is exact, and as fast for any function.
class Tabulator {
 public:
  explicit Tabulator(Rewriter& rewriter) : rewriter_(rewriter) {
    std::iota(identity_.begin(), identity_.end(), 0);
  }

  TensorId Tabulate(const Node& node) {
    if (!IsElementwise(node.op)) return kNoTensor;
    TensorId source = kNoTensor;
    std::vector<Tensor> inputs;
    for (const TensorId id : node.inputs) {
      const Tensor& input = rewriter_.tensor(id);
      if (input.constant != nullptr && input.element_count() == 1 && input.channels() == nullptr) {
        inputs.push_back({input.WithShape({}), input.constant});
        continue;
      }
      const std::optional<Function> function = FunctionOf(id);
      if (!function || (source != kNoTensor && source != function->source)) return kNoTensor;
      source = function->source;
      inputs.push_back({input.WithShape({kEntries}), function->values});
    }
    if (source == kNoTensor) return kNoTensor;

    const Tensor& output = rewriter_.Output(node);
    const auto values = rewriter_.Compute(node, std::move(inputs), output.WithShape({kEntries}));
    if (values == nullptr) return kNoTensor;
    functions_.emplace(node.outputs[0], Function{source, values});
    if (!IsBytes(output)) return kNoTensor;
    const auto table = std::make_shared<Table>();
    std::memcpy(table->data(), values.get(), kEntries);
    return rewriter_.Emit({.op = Op::kTable,
                           .inputs = {source},
                           .parameters = TableParameters{table},
                           .source_name = source == node.inputs[0] ? node.name() : ""},
                          output.WithShape(rewriter_.shape(source)));
  }

 private:
  using Table = TableParameters::Table;
  static constexpr int64_t kEntries = sizeof(Table);

  struct Function {
    TensorId source;
    std::shared_ptr<const std::byte> values;  // For each byte that the source may hold.
  };

  std::optional<Function> FunctionOf(TensorId id) const {
    if (const auto known = functions_.find(id); known != functions_.end()) return known->second;
    if (!IsBytes(rewriter_.tensor(id))) return std::nullopt;
    return Function{id, {std::shared_ptr<void>(), std::as_bytes(std::span(identity_)).data()}};
  }

  Rewriter& rewriter_;
  Table identity_ = {};
  std::unordered_map<TensorId, Function> functions_;
};

}  // namespace

// quantize(f(dequantize(x), ...)) is the quantized f.
void FuseQuantization(Rewriter& rewriter) {
  Capture real;
  rewriter.Replace(Apply(Op::kConvert, {OnlyUse(real)}), [&](const Node& quantize) {
    const Tensor& output = rewriter.Output(quantize);
    const Node* function = rewriter.AnyWriter(*real);
    if (function == nullptr || !IsBytes(output) ||
        !rewriter.tensor(*real).IsPlain(ElementType::kFloat32))
      return kNoTensor;
    const QuantizedForm form = QuantizedFormOf(*function);
    if (form == QuantizedForm::kNone) return kNoTensor;
    Node quantized = *function;
    for (TensorId& id : quantized.inputs) {
      const Node* dequantize = rewriter.Writer(id, Op::kConvert);
      if (dequantize == nullptr) return kNoTensor;
      id = dequantize->inputs[0];
      const Tensor& input = rewriter.tensor(id);
      if (!input.IsQuantizedAs(output.element) ||
          (form == QuantizedForm::kOneScale && !SameEncoding(input, output))) {
        return kNoTensor;
      }
    }
    quantized.sent = nullptr;
    return rewriter.Emit(std::move(quantized), output);
  });
}

void FuseTables(Rewriter& rewriter) {
  if (!rewriter.MayHave(ElementType::kUint8) && !rewriter.MayHave(ElementType::kInt8)) return;
  Tabulator tabulator(rewriter);
  rewriter.ReplaceEach([&](const Node& node) { return tabulator.Tabulate(node); });
}

}  // namespace nnhal::driver
