#include "tests/driver/loops/terms.h"

#include <set>
#include <utility>

#include "hal/operations/built_in_types.h"

namespace nnhal::terms {
namespace {

using enum OperationType;

constexpr Activation kPlain = Activation::kNone;

thread_local ModelBuilder* innermost = nullptr;

struct Written {
  ModelBuilder builder;
  size_t output_count = 0;
};

Written Write(const std::vector<OperandInfo>& inputs, const Function& function) {
  Written written;
  ModelBuilder& builder = written.builder;
  ModelBuilder* const outer = std::exchange(innermost, &builder);
  Terms terms;
  for (const OperandInfo& input : inputs) terms.emplace_back(builder.Input(input));
  std::set<int32_t> taken;
  for (Term output : function(terms)) {
    if (!IsComputed(builder.Lifetime(output.id)) || !taken.insert(output.id.index).second) {
      output = Apply(kCast, {output}, builder.Info(output.id));
    }
    builder.Output(output.id);
    ++written.output_count;
  }
  innermost = outer;
  return written;
}

Terms ControlFlow(OperationType type, std::vector<OperandOrScalar> inputs, const Terms& values,
                  const Function& first, const Function& second, std::optional<size_t> count) {
  std::vector<OperandInfo> infos;
  for (const Term& value : values) infos.push_back(Builder().Info(value.id));
  Written subgraphs[] = {Write(infos, first), Write(infos, second)};
  for (Written& each : subgraphs) inputs.emplace_back(Builder().Reference(std::move(each.builder)));
  for (const Term& value : values) inputs.emplace_back(value.id);
  const auto results = Builder().ApplyMany(type, inputs, count.value_or(subgraphs[1].output_count));
  return {results.begin(), results.end()};
}

Term Narrowed(Term x, int32_t half) { return Mod(x + half, 2 * half) - half; }

}  // namespace

ModelBuilder& Builder() { return *innermost; }

Term::Term(int32_t number) : id(Builder().Ints({number})) {}

ValidatedModel MakeModel(const std::vector<OperandInfo>& inputs, const Function& function) {
  return Write(inputs, function).builder.Build().value();
}

Terms While(const Terms& values, const Condition& condition, const Function& body,
            std::optional<size_t> result_count) {
  const auto test = [&](const Terms& v) -> Terms { return {condition(v)}; };
  return ControlFlow(kWhile, {}, values, test, body, result_count);
}

Terms If(Term condition, const Terms& values, const Function& then, const Function& otherwise) {
  return ControlFlow(kIf, {condition}, values, then, otherwise, std::nullopt);
}

Term Apply(OperationType type, const std::vector<OperandOrScalar>& inputs,
           std::optional<OperandInfo> output) {
  return Builder().Apply(type, inputs, std::move(output));
}

Term Flag(bool value) { return Builder().Constant(kBoolean, std::vector<uint8_t>{value}); }

Term Filled(const Dimensions& shape, float value) {
  return Builder().Constant(Float32Tensor(shape), std::vector<float>(ElementCount(shape), value));
}

Term List(const Terms& numbers) {
  std::vector<OperandOrScalar> inputs(numbers.begin(), numbers.end());
  inputs.emplace_back(0);
  return Apply(built_in::General(kConcatenation), inputs);
}

Term AsFloat(Term x) { return Apply(kCast, {x}, Float32Tensor({})); }

Term operator+(Term a, Term b) { return Apply(kAdd, {a, b, kPlain}); }
Term operator-(Term a, Term b) { return Apply(kSub, {a, b, kPlain}); }
Term operator*(Term a, Term b) { return Apply(kMul, {a, b, kPlain}); }
Term operator/(Term a, Term b) { return Apply(kDiv, {a, b, kPlain}); }
Term operator-(Term a) { return Apply(kNeg, {a}); }
Term operator<(Term a, Term b) { return Apply(kLess, {a, b}); }
Term operator<=(Term a, Term b) { return Apply(kLessEqual, {a, b}); }
Term operator>(Term a, Term b) { return Apply(kGreater, {a, b}); }
Term operator>=(Term a, Term b) { return Apply(kGreaterEqual, {a, b}); }
Term Equal(Term a, Term b) { return Apply(kEqual, {a, b}); }
Term NotEqual(Term a, Term b) { return Apply(kNotEqual, {a, b}); }
Term And(Term a, Term b) { return Apply(kLogicalAnd, {a, b}); }
Term Not(Term a) { return Apply(kLogicalNot, {a}); }
Term Select(Term condition, Term a, Term b) { return Apply(kSelect, {condition, a, b}); }

Term Mod(Term x, Term divisor) { return x - x / divisor * divisor; }

Term Xor(Term x, int32_t mask) {
  Term result = x;
  for (int32_t bit = 1; bit <= mask; bit *= 2) {
    if ((mask & bit) != 0) result = result + (bit - 2 * bit * Mod(x / bit, 2));
  }
  return result;
}

Term Signed8(Term x) { return Narrowed(x, 128); }
Term Signed16(Term x) { return Narrowed(x, 32768); }
Term Unsigned16(Term x) { return Mod(x, 65536); }

Term OpaqueLess(Term x, float bound) { return AsFloat(x) < Filled({1}, bound); }

Term GatherRow(Term matrix, Term i) { return Apply(kGather, {matrix, 0, i}); }

Term SliceRow(Term matrix, Term i, int32_t width) {
  return Apply(kSlice, {matrix, List({i, 0}), Builder().Ints({1, -1})}, Float32Tensor({1, width}));
}

Term StridedSliceRow(Term matrix, Term i, int32_t width) {
  return Apply(kStridedSlice,
               {matrix, List({i, 0}), List({i + 1, 0}), Builder().Ints({1, 1}), 2, 2, 0},
               Float32Tensor({1, width}));
}

Term UpdateRow(Term matrix, Term i, Term row) {
  return Apply(built_in::kUpdateSlice, {matrix, row, List({i, 0})}, Builder().Info(matrix.id));
}

Term SpliceRow(Term matrix, Term i, Term row) {
  const Term before = Apply(kSlice, {matrix, Builder().Ints({0, 0}), List({i, -1})});
  const Term after = Apply(kSlice, {matrix, List({i + 1, 0}), Builder().Ints({-1, -1})});
  return Apply(kConcatenation, {before, row, after, 0}, Builder().Info(matrix.id));
}

}  // namespace nnhal::terms
