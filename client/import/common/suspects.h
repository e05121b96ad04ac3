// Traces, while a model is imported, which of its inputs could make each operation fail.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "hal/model.h"

namespace nnhal::importer {

// A name of the file's, quoted for a label. Exporters put whole paths there, of which the end says
// the most, so a long one loses its start.
std::string QuotedTail(std::string_view name);

struct Suspect {
  std::string label;        // input "ids".
  bool is_resized = false;  // The caller has fixed it at a shape other than the file's own.
};

// Sets SourceNode::suspects. For an operation that looks things up, those are the inputs that its
// indices follow from, and for any other those that its shapes follow from. If there are more than
// a few, none is named. `model` is as a ModelBuilder has made it, and `inputs` has an entry for
// each of its inputs.
void NameSuspects(std::span<const Suspect> inputs, Model& model);

}  // namespace nnhal::importer
