// `nnhal explain`: a plan as text, JSON or a Graphviz picture.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "client/explanation.h"
#include "hal/model.h"

namespace nnhal::cli {

// `model` is the one that was explained.
std::string ExplanationText(const Explanation& explanation, const Model& model, bool with_graphs);
nlohmann::ordered_json ExplanationJson(const Explanation& explanation, const Model& model);
std::string ExplanationDot(const Explanation& explanation, const Model& model);

}  // namespace nnhal::cli
