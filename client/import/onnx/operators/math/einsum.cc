// Einsum, as a chain of products of two tensors.
#include <algorithm>
#include <array>
#include <functional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "client/import/common/control_flow.h"
#include "client/import/onnx/operators/math/family.h"
#include "client/import/onnx/operators/math/products.h"
#include "client/import/onnx/operators/math/real.h"
#include "client/import/onnx/operators/math/reductions.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

// A character for each axis. Those that an ellipsis stands for count up to kMaxRank, so they are
// aligned at their ends, and come before all letters.
using Labels = std::string;

constexpr std::string_view kEllipsis = "...";

bool Has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

template <typename Predicate>
Labels Filtered(Labels labels, Predicate is_kept) {
  std::erase_if(labels, std::not_fn(is_kept));
  return labels;
}

// `ellipsis_rank` is the number of axes that an ellipsis in `text` stands for.
absl::StatusOr<Labels> ParseTerm(const std::string& text, int64_t ellipsis_rank) {
  Labels labels = text;
  const size_t ellipsis = labels.find(kEllipsis);
  if (ellipsis != Labels::npos) labels.erase(ellipsis, kEllipsis.size());
  if (!std::ranges::all_of(labels, absl::ascii_isalpha) || labels.size() > kMaxRank) {
    return InvalidArgument("a term may have up to ", kMaxRank, " letters and one ellipsis, got ",
                           Quoted(text));
  }
  for (int64_t i = 0; ellipsis != Labels::npos && i < ellipsis_rank; ++i) {
    labels.insert(ellipsis, 1, static_cast<char>(kMaxRank - i));
  }
  return labels;
}

struct Equation {
  std::vector<Labels> inputs;
  Labels output;
};

// Without an arrow, the output has the ellipsis, and then the letters that occur once, in order.
absl::StatusOr<Equation> ParseEquation(NodeLowering& node) {
  std::string text(node.String("equation"));
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::string left = text.substr(0, arrow);
  if (const size_t terms = std::ranges::count(left, ',') + 1; terms != node.input_count()) {
    return InvalidArgument("the equation has ", Counted(terms, "term"), " for ",
                           Counted(node.input_count(), "input"));
  }
  Equation equation;
  std::array<int64_t, 128> counts = {};
  int64_t widest_ellipsis = 0;
  for (const std::string& term : std::vector<std::string>(absl::StrSplit(left, ','))) {
    const size_t i = equation.inputs.size();
    NNHAL_ASSIGN_OR_RETURN(const int rank, node.InputRank(i));
    const int64_t letters = std::ranges::count_if(term, absl::ascii_isalpha);
    NNHAL_ASSIGN_OR_RETURN(const Labels labels, ParseTerm(term, rank - letters));
    if (std::ssize(labels) != rank) {
      return InvalidArgument("the term ", Quoted(term), " does not fit input ", i, " of rank ",
                             rank);
    }
    widest_ellipsis = std::max(widest_ellipsis, rank - letters);
    for (const unsigned char label : labels) ++counts[label];
    equation.inputs.push_back(labels);
  }
  std::string right(kEllipsis);
  for (char letter = 'A'; letter <= 'z'; ++letter) {
    if (counts[static_cast<unsigned char>(letter)] == 1) right += letter;
  }
  if (arrow != std::string::npos) right = text.substr(arrow + 2);
  NNHAL_ASSIGN_OR_RETURN(equation.output, ParseTerm(right, widest_ellipsis));
  for (const char label : equation.output) {
    if (counts[static_cast<unsigned char>(label)] > 0 &&
        std::ranges::count(equation.output, label) == 1) {
      continue;
    }
    return InvalidArgument("the output ", Quoted(right),
                           " may only have letters of the inputs, and each once");
  }
  return equation;
}

// A tensor whose axes have different labels.
class Term {
 public:
  // A label that is there twice picks a diagonal.
  Term(Emitter& to, OperandId x, Labels labels) : to_(&to), x_(x), labels_(std::move(labels)) {
    for (size_t axis = 1; axis < labels_.size(); ++axis) {
      const char label = labels_[axis];
      const size_t first = labels_.find(label);
      if (first == axis) continue;
      x_ = Diagonal(to, x_, static_cast<int>(first), static_cast<int>(axis));
      labels_ = label + labels_.erase(axis--, 1).erase(first, 1);
    }
  }

  // Sums over the labels that are not among `kept`.
  void Keep(const Labels& kept) {
    Sizes axes;
    for (int axis = 0; axis < std::ssize(labels_); ++axis) {
      if (!Has(kept, labels_[axis])) axes.emplace_back(axis);
    }
    x_ = Reduce(*to_, kReduceSum, x_, axes, /*keep_dims=*/false);
    labels_ = Among(kept);
  }

  OperandId InOrder(const Labels& labels) const {
    Dimensions order;
    for (const char label : labels) order.push_back(static_cast<int64_t>(labels_.find(label)));
    return to_->Transpose(x_, order);
  }

  // The product of both, summed over the labels that are not among `kept`.
  static absl::StatusOr<Term> Contract(Term a, Term b, const Labels& kept) {
    Emitter& to = *a.to_;
    // An axis of size 1 broadcasts, so a sum along it and its counterpart is one along each.
    Labels inner;
    for (const char label : a.Among(b.labels_)) {
      const Size first = a.SizeOf(label);
      const Size second = b.SizeOf(label);
      if (first.Is(1) || second.Is(1)) continue;
      if (first.known() && second.known() && first.value != second.value) {
        return InvalidArgument("axes with one label have the sizes ", *first.value, " and ",
                               *second.value);
      }
      if (!Has(kept, label)) inner += label;
    }
    a.Keep(kept + inner);
    b.Keep(kept + inner);
    const Labels batch = Filtered(a.Among(b.labels_), [&](char l) { return !Has(inner, l); });
    const Labels rows = a.Without(b.labels_);
    const Labels columns = b.Without(a.labels_);

    // The product checks only how many terms each sum has, so a run compares the other sizes.
    for (size_t i = 1; i < inner.size(); ++i) {
      const Size agree = to.Choose(kEqual, a.SizeOf(inner[i]), b.SizeOf(inner[i]), 1, 0);
      a.x_ = importer::Require(to, a.x_, to.Convert(to.Vector({agree}), {spec::kB8}),
                               "axes with one label must have one size");
    }

    const bool transpose_b = !inner.empty() && b.labels_.ends_with(inner);
    const OperandId left = a.AsMatrices(batch, rows, inner);
    const OperandId right =
        transpose_b ? b.AsMatrices(batch, columns, inner) : b.AsMatrices(batch, inner, columns);
    OperandId product = inner.empty() ? to.Binary(kMul, left, right)
                                      : MatMul(to, left, right, {.transpose_b = transpose_b});
    if (rows.size() != 1 || columns.size() != 1) {
      Sizes shape = to.Shape(product);
      shape.resize(batch.size(), 1);
      for (const char label : rows) shape.push_back(a.SizeOf(label));
      for (const char label : columns) shape.push_back(b.SizeOf(label));
      product = to.Reshape(product, shape);
    }
    NNHAL_RETURN_IF_ERROR(to.status());
    return Term(to, product, batch + rows + columns);
  }

 private:
  Labels Among(const Labels& others) const {
    return Filtered(labels_, [&](char label) { return Has(others, label); });
  }
  Labels Without(const Labels& others) const {
    return Filtered(labels_, [&](char label) { return !Has(others, label); });
  }

  Size SizeOf(char label) const {
    const Sizes shape = to_->Shape(x_);
    return to_->status().ok() ? shape[labels_.find(label)] : 0;
  }

  OperandId AsMatrices(const Labels& batch, const Labels& rows, const Labels& columns) const {
    const OperandId x = InOrder(batch + rows + columns);
    if (rows.size() == 1 && columns.size() == 1) return x;
    const Sizes sizes = to_->Shape(x);
    const size_t first_column = batch.size() + rows.size();
    Sizes shape = sizes;
    shape.resize(batch.size(), 1);
    shape.push_back(to_->Product(sizes, batch.size(), first_column));
    shape.push_back(to_->Product(sizes, first_column, sizes.size()));
    return to_->Reshape(x, shape);
  }

  Emitter* to_;
  OperandId x_;
  Labels labels_;
};

Result Einsum(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Equation equation, ParseEquation(node));
  const size_t count = equation.inputs.size();

  // The labels that the output or an input after each one has.
  std::vector<Labels> needed(count, equation.output);
  for (size_t i = count - 1; i > 0; --i) {
    needed[i - 1] =
        needed[i] + Filtered(equation.inputs[i], [&](char l) { return !Has(needed[i], l); });
  }
  const auto input = [&](size_t i) {
    return Term(node, RealInput(node, i).Widened().id(), equation.inputs[i]);
  };
  Term result = input(0);
  for (size_t i = 1; i < count; ++i) {
    NNHAL_ASSIGN_OR_RETURN(result, Term::Contract(result, input(i), needed[i]));
  }
  result.Keep(equation.output);
  return node.Convert(result.InOrder(equation.output), node.Encoding(node.Input(0)));
}

constexpr OperatorRule kRules[] = {{"Einsum", Einsum, 1, kAnyNumber, "equation"}};

}  // namespace

std::span<const OperatorRule> EinsumRules() { return kRules; }

}  // namespace nnhal::onnx
