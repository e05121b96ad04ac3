#include "tests/vts/cases/general.h"
#include "tests/vts/harness/graph_builder.h"

namespace nnhal::vts {
namespace {

Value Flag(bool value) { return B8({1}, {value ? 1.0 : 0.0}); }
Value Count(double count) { return I32({1}, {count}); }

// A subgraph whose inputs come first, so that input i is operand i.
class Body : public GraphBuilder {
 public:
  explicit Body(const Values& inputs) {
    for (const Value& input : inputs) Add(input);
  }

  int32_t Compute(OperationType type, const std::vector<int32_t>& inputs, const Value& like) {
    const int32_t result = Temporary(like);
    Apply(type, inputs, {result});
    return result;
  }

  void Yield(OperationType type, const std::vector<int32_t>& inputs, const Value& like) {
    Apply(type, inputs, {Output(like)});
  }

  int32_t Constant(const Value& value) { return Add(value.Constant()); }
  void YieldNext(int32_t counter) { Yield(kAdd, {counter, Constant(Count(1)), Add(0)}, I32({1})); }
};

// A condition: input `counter` is below the last input.
TestSubgraph Below(const Values& inputs, int32_t counter) {
  Body test(inputs);
  test.Yield(kLess, {counter, static_cast<int32_t>(inputs.size()) - 1}, B8({1}));
  return test.graph();
}

// One IF or WHILE over referenced subgraphs 0 and 1. An IF's first input is its condition.
TestCase Flow(OperationType type, std::string_view name, const Values& inputs,
              const Values& outputs, const std::vector<TestSubgraph>& referenced) {
  GraphBuilder main;
  std::vector<int32_t> arguments;
  for (const Value& input : inputs) arguments.push_back(main.Add(input));
  arguments.insert(arguments.begin() + (type == kIf ? 1 : 0),
                   {main.Reference(0), main.Reference(1)});
  std::vector<int32_t> results;
  for (const Value& output : outputs) results.push_back(main.Output(output));
  main.Apply(type, arguments, results);
  return {.name = Text(type, "/", name), .main = main.graph(), .referenced = referenced};
}

TestCase Expecting(Expectation expectation, TestCase test, std::string_view words = "") {
  test.expectation = expectation;
  test.error_words = words;
  return test;
}

void AddIfCases(CaseList& cases) {
  const auto add_or_subtract = [](const Value& like) -> std::vector<TestSubgraph> {
    return {SingleOperation(kAdd, {like, like, 0}, {like}),
            SingleOperation(kSub, {like, like, 0}, {like})};
  };
  const Value x = F32({3}, {1, -2, 3});
  const Value y = F32({3}, {10, 20, 30});
  for (const auto& [name, like] :
       {std::pair("known", F32({3})), {"unknown_size", F32({0})}, {"unknown_rank", F32({})}}) {
    cases
        .Add(Flow(kIf, Text("then_", name), {Flag(true), x, y}, {F32({3}, {11, 18, 33})},
                  add_or_subtract(like)))
        .AlsoFloat16();
    cases.Add(Flow(kIf, Text("else_", name), {Flag(false), x, y}, {F32({3}, {-9, -22, -27})},
                   add_or_subtract(like)));
  }
  cases.Add(Flow(kIf, "constant_condition", {Flag(false).Constant(), x, y},
                 {F32({3}, {-9, -22, -27})}, add_or_subtract(F32({3}))));
  cases
      .Add(Flow(kIf, "quantized",
                {Flag(true), QU8({2}, 0.5, 100, {104, 90}), QU8({2}, 0.5, 100, {120, 96})},
                {QU8({2}, 0.5, 100, {124, 86})}, add_or_subtract(QU8({2}, 0.5, 100))))
      .AlsoSigned();

  const std::vector<TestSubgraph> twice_or_negated = {
      SingleOperation(kTile, {F32({3}), Ints({2})}, {F32({6})}),
      SingleOperation(kNeg, {F32({3})}, {F32({0})})};
  cases.Add(Flow(kIf, "branches_of_different_sizes", {Flag(true), x},
                 {F32({6}, {1, -2, 3, 1, -2, 3})}, twice_or_negated));

  Body in_order({F32({3}), F32({3})});
  in_order.Yield(kMinimum, {0, 1}, F32({3}));
  in_order.Yield(kMaximum, {0, 1}, F32({3}));
  Body from_one_input({F32({3}), F32({3})});
  from_one_input.Yield(kNeg, {0}, F32({3}));
  from_one_input.Yield(kAbs, {2}, F32({3}));
  cases.Add(Flow(kIf, "output_read_and_input_unread", {Flag(false), x, y},
                 {F32({3}, {-1, 2, -3}), F32({3}, {1, 2, 3})},
                 {in_order.graph(), from_one_input.graph()}));

  // The branch that is not taken may hold an illegal value.
  const std::vector<TestSubgraph> gather_or_cast = {
      SingleOperation(kGather, {F32({3}), 0, I32({1})}, {F32({1})}), [] {
        Body cast({F32({3}), I32({1})});
        cast.Yield(kCast, {1}, F32({1}));
        return cast.graph();
      }()};
  cases.Add(Flow(kIf, "bad_index_not_taken", {Flag(false), x, Count(7)}, {F32({1}, {7})},
                 gather_or_cast));
  cases.Add(Expecting(
      Expectation::kFailure,
      Flow(kIf, "bad_index_taken", {Flag(true), x, Count(7)}, {F32({1})}, gather_or_cast), "7"));
}

// x = x + x, n times.
std::vector<TestSubgraph> Doubling(const Value& like) {
  const Values values = {like, I32({1}), I32({1})};
  Body body(values);
  body.Yield(kAdd, {0, 0, body.Add(0)}, like);
  body.YieldNext(1);
  return {Below(values, 1), body.graph()};
}

void AddCountedLoops(CaseList& cases) {
  for (const int passes : {0, 1, 2, 5}) {
    const double factor = 1 << passes;
    const Values inputs = {F32({2}, {1, -3}), Count(0).Constant(), Count(passes)};
    const Value result = F32({2}, {factor, -3 * factor});
    cases.Add(Flow(kWhile, Text(passes, "_passes"), inputs, {result}, Doubling(F32({2}))))
        .AlsoFloat16();
    cases.Add(Flow(kWhile, Text(passes, "_passes_of_unknown_rank"), inputs, {result, Count(passes)},
                   Doubling(F32({}))));
  }
  cases
      .Add(Flow(kWhile, "saturates", {QU8({3}, 1, 128, {129, 108, 168}), Count(0), Count(2)},
                {QU8({3}, 1, 128, {132, 48, 255})}, Doubling(QU8({3}, 1, 128))))
      .AlsoSigned();

  // (a, b) = (b, a + b): each new value must come from the old ones.
  const Values values(4, I32({1}));
  Body step(values);
  step.Yield(kAbs, {1}, I32({1}));
  step.Yield(kAdd, {0, 1, step.Add(0)}, I32({1}));
  step.YieldNext(2);
  cases.Add(Flow(kWhile, "fibonacci", {Count(0), Count(1), Count(0), Count(20)}, {Count(6765)},
                 {Below(values, 2), step.graph()}));
}

void AddChangingShapes(CaseList& cases) {
  // x = [x, -x].
  const Values values = {F32({0}), I32({1}), I32({1})};
  Body grow(values);
  grow.Yield(kConcatenation, {0, grow.Compute(kNeg, {0}, F32({0})), grow.Add(0)}, F32({0}));
  grow.YieldNext(1);
  const std::vector<TestSubgraph> growing = {Below(values, 1), grow.graph()};
  cases.Add(Flow(kWhile, "grows", {F32({1}, {2}), Count(0), Count(3)},
                 {F32({8}, {2, -2, -2, 2, -2, 2, 2, -2})}, growing));
  cases.Add(
      Flow(kWhile, "would_grow", {F32({1}, {2}), Count(0), Count(0)}, {F32({1}, {2})}, growing));

  // x = [x, i], so that each pass has a shape of its own.
  Body append(values);
  append.Yield(kConcatenation, {0, append.Compute(kCast, {1}, F32({1})), append.Add(0)}, F32({0}));
  append.YieldNext(1);
  cases.Add(Flow(kWhile, "grows_by_one", {F32({1}, {0}), Count(1), Count(100)},
                 {F32({100}, Iota(100, 0))}, {Below(values, 1), append.graph()}));

  // x = x[1:].
  Body shrink(values);
  shrink.Yield(kSlice, {0, shrink.Add(Ints({1})), shrink.Add(Ints({-1}))}, F32({0}));
  shrink.YieldNext(1);
  const std::vector<TestSubgraph> shrinking = {Below(values, 1), shrink.graph()};
  cases.Add(Flow(kWhile, "shrinks", {F32({5}, Iota(5)), Count(0), Count(3)}, {F32({2}, {4, 5})},
                 shrinking));
  cases.Add(Expecting(
      Expectation::kFailure,
      Flow(kWhile, "outgrows_its_result", {F32({1}, {2}), Count(0), Count(3)}, {F32({2})}, growing),
      "[8]"));
}

void AddNestedLoops(CaseList& cases) {
  // Doubles x `i` times in pass i.
  const Values values = {F32({1}), I32({1}), I32({1})};
  Body outer(values);
  outer.Yield(kWhile, {outer.Reference(0), outer.Reference(2), 0, outer.Constant(Count(0)), 1},
              F32({1}));
  outer.YieldNext(1);
  cases.Add(Flow(kWhile, "nested", {F32({1}, {3}), Count(0), Count(4)}, {F32({1}, {192})},
                 {Below(values, 1), outer.graph(), Doubling(F32({1}))[1]}));

  // Counts the steps of n = n / 2 if n is even, or else 3n + 1, until n is 1.
  const Value number = I32({1});
  Body above_one({number, number});
  above_one.Yield(kGreater, {1, above_one.Constant(Count(1))}, B8({1}));
  Body step({number, number});
  step.YieldNext(0);
  const int32_t half = step.Compute(kDiv, {1, step.Constant(Count(2)), step.Add(0)}, number);
  const int32_t is_even =
      step.Compute(kEqual, {step.Compute(kAdd, {half, half, step.Add(0)}, number), 1}, B8({1}));
  step.Yield(kIf, {is_even, step.Reference(2), step.Reference(3), 1}, number);
  Body odd({number});
  odd.YieldNext(odd.Compute(kMul, {0, odd.Constant(Count(3)), odd.Add(0)}, number));
  cases.Add(Flow(kWhile, "collatz", {Count(0), Count(27)}, {Count(111)},
                 {above_one.graph(), step.graph(),
                  SingleOperation(kDiv, {number, Count(2).Constant(), 0}, {number}), odd.graph()}));

  // Operations before and after a loop, one of which reads the loop's first value again.
  Body main({F32({2}, {1, -2}), Count(3)});
  const int32_t before = main.Compute(kAbs, {0}, F32({2}));
  const int32_t after = main.Compute(
      kWhile, {main.Reference(0), main.Reference(1), before, main.Constant(Count(0)), 1}, F32({2}));
  main.Yield(kAdd, {before, after, main.Add(0)}, F32({2}, {9, 18}));
  cases.Add(
      {.name = "WHILE/between_operations", .main = main.graph(), .referenced = Doubling(F32({2}))});
}

void AddEndlessLoops(CaseList& cases) {
  const Values values = {F32({1}), F32({1})};
  const TestSubgraph stays = SingleOperation(kMinimum, values, {F32({1})});
  const Values inputs = {F32({1}, {0}), F32({1}, {1})};
  cases.Add(Expecting(Expectation::kTimeout,
                      Flow(kWhile, "endless", inputs, {F32({1})}, {Below(values, 0), stays})));

  Body outer(values);
  outer.Yield(kWhile, {outer.Reference(0), outer.Reference(2), 0, 1}, F32({1}));
  cases.Add(Expecting(Expectation::kTimeout, Flow(kWhile, "endless_inside", inputs, {F32({1})},
                                                  {Below(values, 0), outer.graph(), stays})));
}

void AddGeneralValues(CaseList& cases) {
  const auto whole = [](int64_t value) { return I64({}, {value}).Exact(); };
  const Value like = whole(0);
  const Value no = B8({}, {0}).Exact();
  cases.Add(Flow(kIf, "rank_0", {no, whole(kHuge)}, {whole(-kHuge)},
                 {SingleOperation(General(kAbs), {like}, {like}),
                  SingleOperation(General(kNeg), {like}, {like})}));
  const Value empty = Empty({0, 2});
  cases.Add(
      Flow(kIf, "empty", {no, empty}, {empty},
           {SingleOperation(kAbs, {empty}, {empty}), SingleOperation(kNeg, {empty}, {empty})}));

  Body step({like, like});
  step.Yield(General(kAdd), {0, step.Constant(whole(1)), step.Add(0)}, like);
  cases.Add(Flow(kWhile, "int64_of_rank_0", {whole(kHuge - 1), whole(kHuge + 2)},
                 {whole(kHuge + 2)},
                 {SingleOperation(General(kLess), {like, like}, {no}), step.graph()}));
}

}  // namespace

void AddControlFlowCases(CaseList& cases) {
  AddIfCases(cases);
  AddCountedLoops(cases);
  AddChangingShapes(cases);
  AddNestedLoops(cases);
  AddEndlessLoops(cases);
  AddGeneralValues(cases);
}

}  // namespace nnhal::vts
