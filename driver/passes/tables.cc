// Turns any function of one 8-bit tensor into a table.

#include <cstring>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "driver/passes/passes.h"
#include "driver/passes/quantization.h"
#include "hal/operations/general/activations.h"

namespace nnhal::driver {
namespace {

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

void FuseTables(Rewriter& rewriter) {
  if (!rewriter.MayHave(ElementType::kUint8) && !rewriter.MayHave(ElementType::kInt8)) return;
  Tabulator tabulator(rewriter);
  rewriter.ReplaceEach([&](const Node& node) { return tabulator.Tabulate(node); });
}

}  // namespace nnhal::driver
