// Patterns, which read as the expressions that they find.
//
//   Capture x;
//   rewriter.Replace(Mul(x, OnlyUse(Logistic(x))), [&](const Node&) { return ...(*x); });
//
// A pattern is matched against a tensor. A Capture takes any tensor the first time that it is met,
// and only that one afterwards. ADD and MUL match their inputs in either order. Below the root, a
// node with an activation matches nothing.
#pragma once

#include <bitset>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "hal/graph/graph.h"

namespace nnhal::driver {

class Rewriter;

using OpSet = std::bitset<kOpCount>;

// It is set only while a match is being used.
class Capture {
 public:
  TensorId operator*() const { return id_; }  // kNoTensor if the match did not pass through it.
  explicit operator bool() const { return id_ != kNoTensor; }

 private:
  friend class Pattern;
  TensorId id_ = kNoTensor;
};

class Pattern {
 public:
  // The rest of the match. If that fails, a pattern tries its next way to fit.
  using Rest = absl::FunctionRef<bool()>;
  using Matcher = std::function<bool(const Rewriter&, TensorId, Rest)>;

  explicit Pattern(Matcher matcher, OpSet needs = {})
      : matcher_(std::make_shared<const Matcher>(std::move(matcher))), needs_(needs) {}
  Pattern(Capture& capture);  // Which outlives it.

  bool Match(const Rewriter& graph, TensorId id, Rest rest) const {
    return (*matcher_)(graph, id, rest);
  }

  // It matches nothing in a graph that lacks one of these.
  const OpSet& needs() const { return needs_; }

 private:
  std::shared_ptr<const Matcher> matcher_;
  OpSet needs_;
};

namespace patterns {

// Either pattern, or both. `capture & pattern` names the tensor that a pattern matches.
Pattern operator|(const Pattern& a, const Pattern& b);
Pattern operator&(const Pattern& a, const Pattern& b);

// Any tensor that passes `test`, which may read the captures made so far.
Pattern Where(std::function<bool(TensorId)> test);
Pattern Any();

// The result of a node with exactly these inputs.
Pattern Apply(Op op, std::vector<Pattern> inputs);

// A tensor with one reader. A rewrite that passed over one with more would have it computed twice.
Pattern OnlyUse(const Pattern& pattern);

// `pattern`, before any reshapes that leave the last `kept_axes` axes alone.
Pattern Reshaped(const Pattern& pattern, int kept_axes = 0);

Pattern Constant();
Pattern Scalar();              // A float constant with one element.
Pattern Scalar(double value);  // To the digits that a model's author would write.

inline Pattern Add(const Pattern& a, const Pattern& b) { return Apply(Op::kAdd, {a, b}); }
inline Pattern Sub(const Pattern& a, const Pattern& b) { return Apply(Op::kSub, {a, b}); }
inline Pattern Mul(const Pattern& a, const Pattern& b) { return Apply(Op::kMul, {a, b}); }
inline Pattern Div(const Pattern& a, const Pattern& b) { return Apply(Op::kDiv, {a, b}); }
inline Pattern Pow(const Pattern& a, double exponent) {
  return Apply(Op::kPow, {a, Scalar(exponent)});
}
inline Pattern Logistic(const Pattern& x) { return Apply(Op::kLogistic, {x}); }

// These have several spellings.
Pattern Square(const Pattern& x);
Pattern Negated(const Pattern& x);
Pattern Times(const Pattern& x, double factor);
Pattern Mul(const Pattern& a, const Pattern& b, const Pattern& c);

}  // namespace patterns
}  // namespace nnhal::driver
