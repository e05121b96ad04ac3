#include <algorithm>
#include <map>
#include <sstream>

#include "client/cli/explain.h"
#include "client/cli/results.h"
#include "hal/base/text.h"

namespace nnhal::cli {
namespace {

// "0-3, 7".
std::string Ranges(std::vector<int32_t> numbers) {
  std::ranges::sort(numbers);
  std::string text;
  for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] - 1 <= numbers[last]) ++last;
    text += Text(first > 0 ? ", " : "", numbers[first]);
    if (last > first) text += Text("-", numbers[last]);
  }
  return text;
}

std::string Operations(const std::vector<int32_t>& numbers) {
  return Text(numbers.size() == 1 ? "operation " : "operations ", Ranges(numbers));
}

std::string Within(int64_t subgraph, int64_t context) {
  return subgraph == context ? "" : " of " + SubgraphLabel(subgraph);
}

// Operations that share a reason share a line.
void PrintReasons(const Explanation::Step& step, std::ostream& out) {
  std::map<std::pair<std::string, std::string>, std::vector<int32_t>> groups;
  for (const Explanation::Operation& operation : step.operations) {
    for (const auto& [device, why_not] : operation.elsewhere) {
      groups[{device, why_not}].push_back(operation.index);
    }
  }
  for (const auto& [reason, operations] : groups) {
    out << "    not on " << Printable(reason.first) << ", " << Operations(operations) << ": "
        << Printable(reason.second) << "\n";
  }
}

void PrintLoop(const LoopDescription& loop, int64_t context, std::ostream& out) {
  out << "    loop, operation " << loop.operation << Within(loop.subgraph, context) << ": "
      << Printable(loop.treatment) << ", trip count "
      << (loop.trip_count ? Text(*loop.trip_count)
                          : Printable(loop.trips.empty() ? "unknown" : loop.trips))
      << "\n";
  for (size_t i = 0; i < loop.forms.size(); ++i) {
    out << "      value " << i << ": " << Printable(loop.forms[i]) << "\n";
  }
  for (const std::string& note : loop.notes) out << "      " << Printable(note) << "\n";
}

void PrintCompiled(const ModelDescription& compiled, int64_t context, std::ostream& out) {
  out << "    " << Counted(std::ssize(compiled.commands), "command") << ", arena of "
      << Counted(compiled.arena_bytes, "byte")
      << (compiled.is_complete ? "" : ", and more once a run supplies the shapes") << "\n";
  for (const CommandDescription& command : compiled.commands) {
    out << "      " << Printable(command.name);
    if (!command.operations.empty()) {
      out << ": " << Operations(command.operations) << Within(command.subgraph, context);
    }
    out << "\n";
  }
  for (const LoopDescription& loop : compiled.loops) PrintLoop(loop, context, out);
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

void PrintStep(const Explanation::Block& block, size_t index, bool with_graph, std::ostream& out) {
  const Explanation::Step& step = block.steps[index];
  out << "  step " << index;
  if (step.subgraphs.empty()) {
    std::vector<int32_t> numbers;
    numbers.reserve(step.operations.size());
    for (const auto& operation : step.operations) numbers.push_back(operation.index);
    out << " on " << Printable(step.device) << ": " << Operations(numbers);
    if (index > 0 && block.steps[index - 1].wave == step.wave) out << ", beside step " << index - 1;
    out << "\n";
    PrintCompiled(step.compiled, block.subgraph, out);
    if (with_graph) PrintGraph(step.compiled.graph, out);
  } else {
    const Explanation::Operation& operation = step.operations[0];
    out << " in the SDK: " << OperationLabel(operation.index, operation.type)
        << ", over referenced subgraphs " << step.subgraphs[0] << " and " << step.subgraphs[1]
        << "\n";
  }
  PrintReasons(step, out);
}

}  // namespace

std::string ExplanationText(const Explanation& explanation, bool with_graphs) {
  std::ostringstream out;
  for (const Explanation::Block& block : explanation.blocks) {
    out << SubgraphLabel(block.subgraph) << ": " << Counted(std::ssize(block.steps), "step")
        << "\n";
    for (size_t index = 0; index < block.steps.size(); ++index) {
      PrintStep(block, index, with_graphs, out);
    }
  }
  if (explanation.arena_bytes > 0) {
    out << "between steps: an arena of " << Counted(explanation.arena_bytes, "byte") << "\n";
  }
  return std::move(out).str();
}

}  // namespace nnhal::cli
