#include "driver/compile/retained_facts.h"

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "hal/base/checkpoint.h"
#include "hal/base/status.h"
#include "hal/graph/constant_bytes.h"

namespace nnhal::driver {
namespace {

// Up to here, a private copy takes less than the record of a shared one.
constexpr int64_t kMostPrivateBytes = 128;

void DropScales(OperandInfo& info) {
  auto* channels = std::get_if<ChannelQuantization>(&info.extra_params);
  if (channels != nullptr) *channels = {.axis = channels->axis, .block_size = channels->block_size};
}

std::shared_ptr<SubgraphFacts> WithoutConstants(const SubgraphFacts& facts) {
  const auto model = std::make_shared<Model>();
  model->relax_float32_to_float16 = facts.model->relax_float32_to_float16;
  model->referenced.resize(facts.index + 1);
  Subgraph& subgraph = facts.index == kMainSubgraph ? model->main : model->referenced.back();
  subgraph = facts.subgraph();
  auto kept = std::make_shared<SubgraphFacts>(facts);
  kept->model = model;
  for (size_t i = 0; i < kept->operands.size(); ++i) {
    Checkpoint(100);
    KnownOperand& known = kept->operands[i].tensor;
    if (std::exchange(known.constant, nullptr) == nullptr) continue;
    DropScales(subgraph.operands[i]);
    if (known.is_compressed()) DropScales(known);
  }
  return kept;
}

// With those that deferred operations read.
std::set<int32_t> ConstantsOf(const SubgraphFacts& facts, std::span<const int32_t> operations) {
  std::set<int32_t> constants;
  for (std::vector<int32_t> rest(operations.begin(), operations.end()); !rest.empty();) {
    const Operation& operation = facts.subgraph().operations[rest.back()];
    rest.pop_back();
    for (const int32_t operand : operation.inputs) {
      const OperandFacts& known = facts.operands[operand];
      if (known.is_deferred()) rest.push_back(known.deferred_writer);
      if (known.tensor.constant != nullptr) constants.insert(operand);
    }
  }
  return constants;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const SubgraphFacts>> RetainedFacts::Add(
    std::span<const int32_t> operations, Graph* graph) {
  if (kept_ == nullptr) kept_ = WithoutConstants(source_);

  // A backend may pack a graph's weights at once, after which their bytes need not be kept. So the
  // facts take over whatever stands for them in the graph.
  std::map<std::pair<const std::byte*, int64_t>, const Tensor*> in_graph;
  if (graph != nullptr) {
    for (const Tensor& tensor : graph->tensors) {
      if (tensor.constant != nullptr)
        in_graph[{tensor.constant.get(), tensor.byte_size()}] = &tensor;
    }
    NNHAL_RETURN_IF_ERROR(weights_.Retain(*graph));
  }
  for (const int32_t operand : ConstantsOf(source_, operations)) {
    const KnownOperand& original = source_.operands[operand].tensor;
    KnownOperand& known = kept_->operands[operand].tensor;
    const auto found = in_graph.find({original.constant.get(), original.byte_size()});
    Tensor tensor = {TensorType::Of(original), original.constant};
    if (original.byte_size() <= kMostPrivateBytes) {
      tensor.constant = CopyOfBytes(original.constant.get(), original.byte_size());
    } else if (found != in_graph.end() && known.constant == nullptr) {
      tensor.constant = found->second->constant;
      if (tensor.quantization == found->second->quantization)
        tensor.quantization = found->second->quantization;
    } else {
      NNHAL_RETURN_IF_ERROR(weights_.Retain(tensor));
    }
    known.constant = std::move(tensor.constant);
    known.shared_channels = std::move(tensor.quantization.channels);
  }
  return kept_;
}

}  // namespace nnhal::driver
