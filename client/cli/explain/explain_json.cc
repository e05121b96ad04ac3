#include "client/cli/explain/explain.h"
#include "client/cli/json.h"
#include "client/cli/node_names.h"
#include "hal/base/text.h"

namespace nnhal::cli {
namespace {

template <typename T, typename Convert, typename... Context>
Json Each(const std::vector<T>& items, Convert convert, const Context&... context) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(convert(item, context...));
  return list;
}

Json OfReason(const Explanation::Reason& reason) {
  return {{"device", reason.device}, {"why_not", reason.why_not}};
}

Json OfOperation(const Explanation::Operation& operation, const NodeNames& names,
                 int64_t subgraph) {
  return {{"index", operation.index},
          {"type", Text(operation.type)},
          {"nodes", names.ToJson(subgraph, {&operation.index, 1})},
          {"elsewhere", Each(operation.elsewhere, OfReason)}};
}

Json OfCommand(const CommandDescription& command, const NodeNames& names) {
  return {{"name", command.name},
          {"subgraph", command.subgraph},
          {"operations", command.operations},
          {"nodes", names.ToJson(command.subgraph, command.operations)},
          {"work", command.work}};
}

Json OfLoop(const LoopDescription& loop, const NodeNames& names) {
  return {{"subgraph", loop.subgraph},
          {"operation", loop.operation},
          {"nodes", names.ToJson(loop.subgraph, {&loop.operation, 1})},
          {"treatment", loop.treatment},
          {"trip_count", loop.trip_count ? Json(*loop.trip_count) : Json()},
          {"trips", loop.trips},
          {"forms", loop.forms},
          {"notes", loop.notes}};
}

Json OfStep(const Explanation::Step& step, const NodeNames& names, int64_t subgraph) {
  return {{"device", step.subgraphs.empty() ? Json(step.device) : Json()},
          {"wave", step.wave},
          {"operations", Each(step.operations, OfOperation, names, subgraph)},
          {"subgraphs", step.subgraphs},
          {"commands", Each(step.compiled.commands, OfCommand, names)},
          {"arena_bytes", step.compiled.arena_bytes},
          {"is_complete", step.compiled.is_complete},
          {"loops", Each(step.compiled.loops, OfLoop, names)},
          {"graph", step.compiled.graph}};
}

Json OfBlock(const Explanation::Block& block, const NodeNames& names) {
  return {{"subgraph", block.subgraph},
          {"steps", Each(block.steps, OfStep, names, block.subgraph)}};
}

}  // namespace

Json ExplanationJson(const Explanation& explanation, const Model& model) {
  return {{"version", 1},
          {"blocks", Each(explanation.blocks, OfBlock, NodeNames(model))},
          {"arena_bytes", explanation.arena_bytes}};
}

}  // namespace nnhal::cli
