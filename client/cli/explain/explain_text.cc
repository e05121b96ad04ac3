#include <algorithm>
#include <map>
#include <sstream>

#include "client/cli/explain/explain.h"
#include "client/cli/node_names.h"
#include "client/cli/results.h"
#include "hal/base/byte_size.h"
#include "hal/base/text.h"

namespace nnhal::cli {
namespace {

// Operations that share a reason share a line.
void PrintReasons(const Explanation::Step& step, int64_t subgraph, const NodeNames& names,
                  std::ostream& out) {
  std::map<std::pair<std::string, std::string>, std::vector<int32_t>> groups;
  for (const Explanation::Operation& operation : step.operations) {
    for (const auto& [device, why_not] : operation.elsewhere) {
      groups[{device, why_not}].push_back(operation.index);
    }
  }
  for (const auto& [reason, operations] : groups) {
    out << "    not on " << Printable(reason.first) << ", "
        << names.List(subgraph, operations, subgraph) << ": " << Printable(reason.second) << "\n";
  }
}

void PrintLoop(const LoopDescription& loop, int64_t context, const NodeNames& names,
               std::ostream& out) {
  out << "    loop, " << names.Name(loop.subgraph, {&loop.operation, 1}, context) << ": "
      << Printable(loop.treatment) << ", trip count "
      << (loop.trip_count ? Text(*loop.trip_count)
                          : Printable(loop.trips.empty() ? "unknown" : loop.trips))
      << "\n";
  for (size_t i = 0; i < loop.forms.size(); ++i) {
    out << "      value " << i << ": " << Printable(loop.forms[i]) << "\n";
  }
  for (const std::string& note : loop.notes) out << "      " << Printable(note) << "\n";
}

void PrintCompiled(const ModelDescription& compiled, int64_t context, const NodeNames& names,
                   std::ostream& out) {
  out << "    " << Counted(std::ssize(compiled.commands), "command") << ", arena of "
      << SizeText(compiled.arena_bytes)
      << (compiled.is_complete ? "" : ", and more once a run supplies the shapes") << "\n";
  for (const CommandDescription& command : compiled.commands) {
    out << "      " << Printable(command.name);
    if (!command.operations.empty()) {
      out << ": " << names.Name(command.subgraph, command.operations, context);
    }
    out << "\n";
  }
  for (const LoopDescription& loop : compiled.loops) PrintLoop(loop, context, names, out);
}

// The text comes from a daemon, and goes to a terminal.
void PrintGraph(std::string graph, std::ostream& out) {
  std::ranges::replace_if(
      graph, [](unsigned char byte) { return byte != '\n' && (byte < ' ' || byte > '~'); }, '?');
  out << (graph.empty() ? "    the device gives no graph\n" : "    graph:\n");
  std::istringstream lines(graph);
  for (std::string line; std::getline(lines, line);)
    out << (line.empty() ? "" : "      ") << line << "\n";
}

void PrintStep(const Explanation::Block& block, size_t index, const Model& model,
               const NodeNames& names, bool with_graph, std::ostream& out) {
  const Explanation::Step& step = block.steps[index];
  out << "  step " << index;
  if (step.subgraphs.empty()) {
    std::vector<int32_t> numbers;
    numbers.reserve(step.operations.size());
    for (const auto& operation : step.operations) numbers.push_back(operation.index);
    out << " on " << Printable(step.device) << ": "
        << names.List(block.subgraph, numbers, block.subgraph);
    if (index > 0 && block.steps[index - 1].wave == step.wave) out << ", beside step " << index - 1;
    out << "\n";
    PrintCompiled(step.compiled, block.subgraph, names, out);
    if (with_graph) PrintGraph(step.compiled.graph, out);
  } else {
    out << " in the SDK: "
        << OperationLabel(SubgraphAt(model, block.subgraph), step.operations[0].index)
        << ", over referenced subgraphs " << step.subgraphs[0] << " and " << step.subgraphs[1]
        << "\n";
  }
  PrintReasons(step, block.subgraph, names, out);
}

}  // namespace

std::string ExplanationText(const Explanation& explanation, const Model& model, bool with_graphs) {
  const NodeNames names(model);
  std::ostringstream out;
  for (const Explanation::Block& block : explanation.blocks) {
    out << SubgraphLabel(block.subgraph) << ": " << Counted(std::ssize(block.steps), "step")
        << "\n";
    for (size_t index = 0; index < block.steps.size(); ++index) {
      PrintStep(block, index, model, names, with_graphs, out);
    }
  }
  if (explanation.arena_bytes > 0) {
    out << "between steps: an arena of " << SizeText(explanation.arena_bytes) << "\n";
  }
  return std::move(out).str();
}

}  // namespace nnhal::cli
