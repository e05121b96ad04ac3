#include "driver/passes/pattern.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "driver/passes/rewriter.h"

namespace nnhal::driver {

using Rest = Pattern::Rest;

Pattern::Pattern(Capture& capture)
    : Pattern([&capture](const Rewriter& /*graph*/, TensorId id, Rest rest) {
        if (capture) return *capture == id && rest();
        capture.id_ = id;
        const bool matched = rest();
        capture.id_ = kNoTensor;
        return matched;
      }) {}

namespace patterns {
namespace {

bool MatchAll(const Rewriter& graph, std::span<const Pattern> patterns,
              std::span<const TensorId> ids, Rest rest) {
  if (patterns.empty()) return rest();
  return ids[0] != kNoTensor && patterns[0].Match(graph, ids[0], [&] {
    return MatchAll(graph, patterns.subspan(1), ids.subspan(1), rest);
  });
}

// `test` also gets the graph.
template <typename Test>
Pattern When(const Test& test) {
  return Pattern(
      [test](const Rewriter& graph, TensorId id, Rest rest) { return test(graph, id) && rest(); });
}

}  // namespace

Pattern operator|(const Pattern& a, const Pattern& b) {
  return Pattern([a, b](const Rewriter& graph, TensorId id,
                        Rest rest) { return a.Match(graph, id, rest) || b.Match(graph, id, rest); },
                 a.needs() & b.needs());
}

Pattern operator&(const Pattern& a, const Pattern& b) {
  return Pattern(
      [a, b](const Rewriter& graph, TensorId id, Rest rest) {
        return a.Match(graph, id, [&] { return b.Match(graph, id, rest); });
      },
      a.needs() | b.needs());
}

Pattern Where(std::function<bool(TensorId)> test) {
  return When(
      [test = std::move(test)](const Rewriter& /*graph*/, TensorId id) { return test(id); });
}

Pattern Any() {
  return When([](const Rewriter& /*graph*/, TensorId /*id*/) { return true; });
}

Pattern Apply(Op op, std::vector<Pattern> inputs) {
  OpSet needs;
  needs.set(static_cast<size_t>(op));
  for (const Pattern& input : inputs) needs |= input.needs();
  return Pattern(
      [op, inputs = std::move(inputs)](const Rewriter& graph, TensorId id, Rest rest) {
        // The count comes first, since a look at a node takes time in the number of its inputs.
        const Node* node = graph.Writer(id);
        if (node == nullptr || node->inputs.size() != inputs.size() ||
            graph.Writer(id, op) == nullptr)
          return false;
        if (MatchAll(graph, inputs, node->inputs, rest)) return true;
        if ((op != Op::kAdd && op != Op::kMul) || node->inputs[0] == node->inputs[1]) return false;
        const TensorId swapped[] = {node->inputs[1], node->inputs[0]};
        return MatchAll(graph, inputs, swapped, rest);
      },
      needs);
}

Pattern OnlyUse(const Pattern& pattern) {
  return When([](const Rewriter& graph, TensorId id) { return graph.reads(id) == 1; }) & pattern;
}

Pattern Reshaped(const Pattern& pattern, int kept_axes) {
  return Pattern(
      [pattern, kept_axes](const Rewriter& graph, TensorId id, Rest rest) {
        // Simplify has joined the chains that exporters write, so this need not follow a long one.
        constexpr int kMostReshapes = 2;
        for (int passed = 0; !pattern.Match(graph, id, rest); ++passed) {
          const Node* reshape = graph.Writer(id, Op::kReshape);
          if (reshape == nullptr || passed == kMostReshapes) return false;
          const Dimensions& after = graph.shape(id);
          id = reshape->inputs[0];
          const Dimensions& before = graph.shape(id);
          if (std::min(std::ssize(before), std::ssize(after)) < kept_axes ||
              !std::equal(before.end() - kept_axes, before.end(), after.end() - kept_axes)) {
            return false;
          }
        }
        return true;
      },
      pattern.needs());
}

Pattern Constant() {
  return When(
      [](const Rewriter& graph, TensorId id) { return graph.tensor(id).constant != nullptr; });
}

Pattern Scalar() {
  return When([](const Rewriter& graph, TensorId id) { return graph.ScalarValue(id).has_value(); });
}

Pattern Scalar(double value) {
  return When([value](const Rewriter& graph, TensorId id) {
    const std::optional<double> found = graph.ScalarValue(id);
    if (!found || *found == value) return found.has_value();
    // Only a constant that no float holds exactly, such as the root of 2, may be a little off.
    const double tolerance = static_cast<float>(value) == value ? 0 : 1e-6;
    return std::abs(*found - value) <= tolerance * std::abs(value);
  });
}

Pattern Square(const Pattern& x) {
  const Pattern of_itself = Pattern([x](const Rewriter& graph, TensorId id, Rest rest) {
    const Node* node = graph.Writer(id, Op::kMul);
    return node != nullptr && node->inputs[0] == node->inputs[1] &&
           x.Match(graph, node->inputs[0], rest);
  });
  return of_itself | Pow(x, 2);
}

Pattern Negated(const Pattern& x) {
  return Apply(Op::kNeg, {x}) | Sub(Scalar(0), x) | Mul(x, Scalar(-1));
}

Pattern Times(const Pattern& x, double factor) {
  return Mul(x, Scalar(factor)) | Div(x, Scalar(1 / factor));
}

Pattern Mul(const Pattern& a, const Pattern& b, const Pattern& c) {
  return Mul(Mul(a, b), c) | Mul(Mul(a, c), b) | Mul(Mul(b, c), a);
}

}  // namespace patterns
}  // namespace nnhal::driver
