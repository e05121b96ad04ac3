#include "client/cli/explain.h"
#include "client/cli/json.h"
#include "hal/base/text.h"

namespace nnhal::cli {
namespace {

template <typename T>
Json Each(const std::vector<T>& items, Json (*convert)(const T&)) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(convert(item));
  return list;
}

Json OfReason(const Explanation::Reason& reason) {
  return {{"device", reason.device}, {"why_not", reason.why_not}};
}

Json OfOperation(const Explanation::Operation& operation) {
  return {{"index", operation.index},
          {"type", Text(operation.type)},
          {"elsewhere", Each(operation.elsewhere, OfReason)}};
}

Json OfCommand(const CommandDescription& command) {
  return {{"name", command.name},
          {"subgraph", command.subgraph},
          {"operations", command.operations},
          {"work", command.work}};
}

Json OfLoop(const LoopDescription& loop) {
  return {{"subgraph", loop.subgraph},
          {"operation", loop.operation},
          {"treatment", loop.treatment},
          {"trip_count", loop.trip_count ? Json(*loop.trip_count) : Json()},
          {"trips", loop.trips},
          {"forms", loop.forms},
          {"notes", loop.notes}};
}

Json OfStep(const Explanation::Step& step) {
  return {{"device", step.subgraphs.empty() ? Json(step.device) : Json()},
          {"wave", step.wave},
          {"operations", Each(step.operations, OfOperation)},
          {"subgraphs", step.subgraphs},
          {"commands", Each(step.compiled.commands, OfCommand)},
          {"arena_bytes", step.compiled.arena_bytes},
          {"is_complete", step.compiled.is_complete},
          {"loops", Each(step.compiled.loops, OfLoop)},
          {"graph", step.compiled.graph}};
}

Json OfBlock(const Explanation::Block& block) {
  return {{"subgraph", block.subgraph}, {"steps", Each(block.steps, OfStep)}};
}

}  // namespace

Json ExplanationJson(const Explanation& explanation) {
  return {{"version", 1},
          {"blocks", Each(explanation.blocks, OfBlock)},
          {"arena_bytes", explanation.arena_bytes}};
}

}  // namespace nnhal::cli
