#include "client/import/onnx/operators/operators.h"

#include <map>
#include <ranges>

namespace nnhal::onnx {
namespace {

const std::map<std::string_view, OperatorRule>& Table() {
  static const auto* const table = [] {
    auto* by_name = new std::map<std::string_view, OperatorRule>;
    for (const OperatorRule& rule :
         Join({MathOperators(), ShapeOperators(), ImageOperators(), AttentionOperators(),
               QuantizedOperators(), ControlOperators()})) {
      by_name->emplace(rule.name, rule);
    }
    return by_name;
  }();
  return *table;
}

}  // namespace

bool OperatorRule::Takes(std::string_view attribute) const {
  return std::ranges::any_of(std::views::split(attributes, ' '),
                             [&](auto word) { return std::ranges::equal(word, attribute); });
}

const OperatorRule* FindRule(const Node& node) {
  const auto found = Table().find(OperatorName(node));
  return found != Table().end() ? &found->second : nullptr;
}

std::vector<const OperatorRule*> AllRules() {
  std::vector<const OperatorRule*> rules;
  for (const auto& [name, rule] : Table()) rules.push_back(&rule);
  return rules;
}

Rules Join(std::initializer_list<std::span<const OperatorRule>> lists) {
  Rules rules;
  for (const auto list : lists) rules.insert(rules.end(), list.begin(), list.end());
  return rules;
}

}  // namespace nnhal::onnx
