#include <map>
#include <set>
#include <sstream>

#include "client/cli/explain/explain.h"
#include "client/cli/results.h"
#include "hal/base/byte_size.h"
#include "hal/base/text.h"
#include "hal/model/source_node.h"

namespace nnhal::cli {
namespace {

constexpr const char* kColours[] = {"#dbe9f6", "#fde3c8", "#d9f0d3",
                                    "#eadcf0", "#fbdcdc", "#f6f3c6"};

// A quoted label. Graphviz would take a backslash for an escape, and an ampersand for an entity.
std::string Label(const std::vector<std::string>& lines) {
  std::string label = "\"";
  for (size_t i = 0; i < lines.size(); ++i) {
    if (i > 0) label += "\\n";
    // Quotes and backslashes can be drawn as they are, unlike control characters.
    std::string rest = lines[i];
    std::erase_if(rest, [](char letter) { return letter == '"' || letter == '\\'; });
    for (const char letter : Printable(rest) == rest ? lines[i] : Printable(lines[i])) {
      if (letter == '"' || letter == '\\') label += '\\';
      label += letter == '&' ? "&amp;" : std::string(1, letter);
    }
  }
  return label + "\"";
}

std::string Id(const char* kind, int64_t subgraph, size_t index) {
  return Text(kind, subgraph + 1, "_", index);
}

class Picture {
 public:
  explicit Picture(const Model& model) : model_(model) {}

  std::string Draw(const Explanation& explanation) && {
    out_ << "digraph plan {\n  compound=true\n  fontname=\"sans-serif\"\n"
            "  node [shape=box, style=\"rounded,filled\", fillcolor=white, "
            "fontname=\"sans-serif\"]\n"
            "  edge [fontname=\"sans-serif\", fontsize=10]\n";
    for (const Explanation::Block& block : explanation.blocks) DrawBlock(block);
    out_ << calls_ << "}\n";
    return std::move(out_).str();
  }

 private:
  void DrawBlock(const Explanation::Block& block) {
    const int64_t index = block.subgraph;
    const Subgraph& subgraph = SubgraphAt(model_, index);
    out_ << "  subgraph " << Id("cluster_block", index, 0)
         << " {\n    label=" << Label({SubgraphLabel(index)}) << "\n";
    std::map<int32_t, std::string> sources;
    for (size_t i = 0; i < subgraph.inputs.size(); ++i) {
      sources[subgraph.inputs[i]] = Id("input", index, i);
      out_ << "    " << Id("input", index, i) << " [shape=ellipse, label=\"input " << i << "\"]\n";
    }
    std::set<int32_t> drawn;  // An operation on constants may be in several steps.
    for (size_t i = 0; i < block.steps.size(); ++i) DrawStep(index, i, block.steps[i], drawn);

    const auto connect = [&](int32_t operand, const std::string& target) {
      if (!sources.contains(operand)) return;
      out_ << "    " << sources[operand] << " -> " << target
           << " [label=" << Label({ShapeText(subgraph.operands[operand].dimensions)}) << "]\n";
    };
    for (const int32_t position : drawn) {
      const Operation& operation = subgraph.operations[position];
      const std::string id = Id("operation", index, position);
      for (const int32_t operand : std::set(operation.inputs.begin(), operation.inputs.end())) {
        connect(operand, id);
      }
      for (const int32_t operand : operation.outputs) sources[operand] = id;
    }
    for (size_t i = 0; i < subgraph.outputs.size(); ++i) {
      out_ << "    " << Id("output", index, i) << " [shape=ellipse, label=\"output " << i
           << "\"]\n";
      connect(subgraph.outputs[i], Id("output", index, i));
    }
    out_ << "  }\n";
  }

  void DrawStep(int64_t subgraph, size_t index, const Explanation::Step& step,
                std::set<int32_t>& drawn) {
    std::vector<std::string> title = {Text("step ", index, " in the SDK")};
    if (step.subgraphs.empty()) {
      title = {Text("step ", index, " on ", step.device),
               "arena of " + SizeText(step.compiled.arena_bytes)};
    }
    const size_t colour = colours_.try_emplace(step.device, colours_.size()).first->second;
    out_ << "    subgraph " << Id("cluster_step", subgraph, index)
         << " {\n      label=" << Label(title) << "\n      style=filled\n      fillcolor=\""
         << kColours[colour % std::size(kColours)] << "\"\n";
    std::map<int32_t, std::vector<std::string>> remarks = Remarks(subgraph, step.compiled);
    for (const Explanation::Operation& operation : step.operations) {
      if (!drawn.insert(operation.index).second) continue;
      std::vector<std::string>& lines = remarks[operation.index];
      const auto& source = SubgraphAt(model_, subgraph).operations[operation.index].source;
      lines.insert(lines.begin(),
                   source != nullptr ? source->label : Text(operation.index, " ", operation.type));
      std::vector<std::string> reasons;
      reasons.reserve(operation.elsewhere.size());
      for (const auto& [device, why_not] : operation.elsewhere) {
        reasons.push_back(Text("not on ", device, ": ", why_not));
      }
      const std::string id = Id("operation", subgraph, operation.index);
      out_ << "      " << id << " [label=" << Label(lines) << ", tooltip=" << Label(reasons)
           << "]\n";
      for (const int64_t inner : step.subgraphs) {
        calls_ += Text("  ", id, " -> ", Id("input", inner, 0),
                       " [style=dashed, lhead=", Id("cluster_block", inner, 0), "]\n");
      }
    }
    out_ << "    }\n";
  }

  // By operation: what it was fused into, and what became of its loop.
  static std::map<int32_t, std::vector<std::string>> Remarks(int64_t subgraph,
                                                             const ModelDescription& compiled) {
    std::map<int32_t, std::vector<std::string>> remarks;
    for (const CommandDescription& command : compiled.commands) {
      if (command.subgraph != subgraph || command.operations.size() < 2) continue;
      for (const int32_t operation : command.operations) {
        remarks[operation] = {"fused in " + command.name};
      }
    }
    for (const LoopDescription& loop : compiled.loops) {
      if (loop.subgraph != subgraph) continue;
      std::vector<std::string>& lines = remarks[loop.operation];
      lines = {Text(loop.treatment, ", trip count ",
                    loop.trip_count ? Text(*loop.trip_count) : loop.trips)};
      for (size_t i = 0; i < loop.forms.size(); ++i) {
        lines.push_back(Text("value ", i, ": ", loop.forms[i]));
      }
    }
    return remarks;
  }

  const Model& model_;
  std::ostringstream out_;
  std::string
      calls_;  // Outside every cluster, since an edge draws its nodes into the one it is in.
  std::map<std::string, size_t> colours_;  // By device.
};

}  // namespace

std::string ExplanationDot(const Explanation& explanation, const Model& model) {
  return Picture(model).Draw(explanation);
}

}  // namespace nnhal::cli
