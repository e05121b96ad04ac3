#include "driver/loops/rewriter.h"

#include <algorithm>
#include <map>
#include <utility>

#include "driver/loops/indexing.h"
#include "driver/loops/wording.h"
#include "hal/base/text.h"
#include "hal/operations/built_in.h"
#include "hal/operations/table.h"

namespace nnhal::driver::loops {
namespace {

// Of each of views and lists. Each is a slot to bind, and a note.
constexpr size_t kMostWindows = 64;

class Rewriter {
 public:
  Rewriter(Site& site, std::vector<bool> is_wanted, std::vector<std::string>& notes)
      : site_(site),
        body_(site.body.subgraph()),
        notes_(notes),
        uses_(body_),
        varies_(body_.operands.size()),
        is_live_(body_.operands.size()),
        is_carried_(site.value_count()),
        variables_(body_.operands.size(), kNone) {
    rewrite_.needs_condition = site.trips.has_other_tests;
    rewrite_.is_wanted = std::move(is_wanted);
  }

  std::optional<Rewrite> Run() && {
    rewrite_.hoisted.inputs = body_.inputs;
    for (const int32_t input : body_.inputs) AddVariable(input);
    if (!site_.trips.passes.is_endless() &&
        !(site_.trips.passes.is_exact() && site_.trips.passes.count == 0)) {
      FindWhatVaries();
      FindWindows();
      FindWhatIsLive();
      SplitOperations();
      AddViews();
      AddOutputs();
    }
    if (rewrite_.needs_condition && rewrite_.pass.operations.size() == operations_before_)
      return std::nullopt;
    for (const TripTest& test : site_.trips.tests) {
      rewrite_.tests.push_back(test.Map([&](Expr e) { return formulas_.Add(e); }));
    }
    rewrite_.formulas = std::move(formulas_).Finish();
    AddSymbols();
    return std::move(rewrite_);
  }

 private:
  bool IsOutput(int32_t operand) const {
    return body_.operands[operand].lifetime == OperandLifetime::kSubgraphOutput;
  }
  bool IsFolded(int32_t index) const {
    return site_.body.facts.operations[index].state == OperationState::kFolded;
  }
  bool MustBeComputed(size_t position) const {
    return rewrite_.needs_condition && site_.is_tested[position];
  }

  void AddVariable(int32_t operand) {
    variables_[operand] = std::ssize(rewrite_.pass.inputs);
    rewrite_.pass.inputs.push_back(operand);
  }

  Rewrite::SmallValue SmallValueAt(int32_t position) const {
    const KnownOperand& tensor = site_.body.facts.operands[body_.inputs[position]].tensor;
    return {position, tensor.dimensions, tensor.type == OperandType::kTensorBool8};
  }

  // A carried value counts as varying even if the body always gives the same, so that a pass
  // writes all its outputs itself.
  void FindWhatVaries() {
    for (size_t position = 0; position < site_.carried_count(); ++position) {
      varies_[body_.inputs[position]] = varies_[body_.outputs[position]] =
          !site_.is_invariant[position];
    }
    const auto varies = [&](int32_t operand) -> bool { return varies_[operand]; };
    for (size_t index = 0; index < body_.operations.size(); ++index) {
      const Operation& operation = body_.operations[index];
      if (site_.body.effects[index].may_differ || std::ranges::any_of(operation.inputs, varies) ||
          std::ranges::any_of(operation.outputs, varies)) {
        for (const int32_t operand : operation.outputs) varies_[operand] = true;
      }
    }
  }

  // Whether a segment of the pass writes `operand` where it is told to.
  bool CanBePlaced(int32_t operand) const {
    const int32_t writer = uses_.writers[operand];
    if (writer == kNone || !varies_[operand] || views_.contains(writer)) return false;
    const OperationType type = body_.operations[writer].type;
    return !IsControlFlow(type) && (IsVendorOperation(type) || !FindOperation(type)->counts_rows) &&
           std::ranges::none_of(writes_,
                                [&](const auto& entry) { return entry.second.item == operand; });
  }

  void FindWindows() {
    for (int32_t index = 0; index < std::ssize(body_.operations) && views_.size() < kMostWindows;
         ++index) {
      const Operation& operation = body_.operations[index];
      if (operation.inputs.empty() || operation.outputs.size() != 1 ||
          varies_[operation.inputs[0]] || !varies_[operation.outputs[0]] ||
          IsOutput(operation.outputs[0]) ||
          site_.body.facts.operands[operation.inputs[0]].is_deferred()) {
        continue;
      }
      if (std::optional<Access> view = FindView(site_, index)) views_[index] = *std::move(view);
    }
    for (size_t position = 0; position < site_.carried_count() && writes_.size() < kMostWindows;
         ++position) {
      if (MustBeComputed(position)) continue;
      std::optional<RowWrite> write = FindRowWrite(site_, uses_, position);
      if (write && CanBePlaced(write->item)) writes_[position] = *std::move(write);
    }
  }

  // In terms of the number of passes. Empty unless all are known.
  std::vector<Expr> ExitValues(size_t position) const {
    std::vector<Expr> values;
    for (const Form& form : site_.value_forms[position]) {
      values.push_back(site_.forms().At(form, site_.algebra.Symbol(kPassesSymbol)));
      if (!IsKnown(values.back())) return {};
    }
    return values;
  }

  void Carry(size_t position) {
    if (site_.is_invariant[position] || is_carried_[position]) return;
    is_carried_[position] = true;
    const auto write = writes_.find(position);
    open_.push_back(write != writes_.end() ? write->second.item : body_.outputs[position]);
  }

  void MarkLive() {
    while (!open_.empty()) {
      const int32_t operand = open_.back();
      open_.pop_back();
      if (is_live_[operand]) continue;
      is_live_[operand] = true;
      const int32_t writer = uses_.writers[operand];
      if (body_.operands[operand].lifetime == OperandLifetime::kSubgraphInput) {
        Carry(variables_[operand]);
      } else if (views_.contains(writer)) {
        open_.push_back(body_.operations[writer].inputs[0]);
      } else if (writer != kNone && !IsFolded(writer)) {
        const Operation& operation = body_.operations[writer];
        for (const int32_t output : operation.outputs) is_live_[output] = true;
        open_.insert(open_.end(), operation.inputs.begin(), operation.inputs.end());
      }
    }
  }

  void FindWhatIsLive() {
    for (size_t index = 0; index < body_.operations.size(); ++index) {
      if (site_.body.effects[index].may_not_end)
        open_.push_back(body_.operations[index].outputs[0]);
    }
    std::map<int32_t, std::vector<Expr>> exits;
    for (size_t position = 0; position < site_.carried_count(); ++position) {
      if (MustBeComputed(position)) Carry(position);
      if (position >= rewrite_.is_wanted.size() || !rewrite_.is_wanted[position] ||
          site_.is_invariant[position])
        continue;
      if (std::vector<Expr> values = ExitValues(position); values.empty()) {
        Carry(position);
      } else {
        exits[position] = std::move(values);
      }
    }
    MarkLive();
    std::vector<int32_t> positions;
    for (const auto& [position, values] : exits) {
      if (is_carried_[position]) continue;
      Rewrite::SmallValue& closed = rewrite_.closed_forms.emplace_back(SmallValueAt(position));
      for (const Expr value : values) closed.elements.push_back(formulas_.Add(value));
      positions.push_back(position);
    }
    if (!positions.empty())
      notes_.push_back(Text("by closed form: ", ListText("value", positions)));
  }

  void SplitOperations() {
    for (int32_t index = 0; index < std::ssize(body_.operations); ++index) {
      const Operation& operation = body_.operations[index];
      if (IsFolded(index)) continue;
      ++operations_before_;
      if (!is_live_[operation.outputs[0]] || views_.contains(index)) continue;
      if (!varies_[operation.outputs[0]]) {
        rewrite_.hoisted.operations.push_back(index);
        continue;
      }
      rewrite_.pass.operations.push_back(index);
      for (const int32_t input : operation.inputs) {
        if (uses_.writers[input] != kNone && !varies_[input] && !IsFolded(uses_.writers[input]))
          Hoist(input);
      }
    }
    if (!rewrite_.hoisted.operations.empty()) {
      notes_.push_back(Text("hoisted: ", ListText("operation", rewrite_.hoisted.operations)));
    }
  }

  void Hoist(int32_t operand) {
    if (variables_[operand] != kNone) return;
    rewrite_.hoisted.outputs.push_back(operand);
    AddVariable(operand);
  }

  Rewrite::Rows RowsOf(int32_t whole, const Access& access, int32_t operation,
                       std::string_view fate) {
    notes_.push_back(Text(OperationLabel(body_, operation), fate,
                          access.is_proved ? "" : ", in each run that finds its index in range"));
    return {variables_[whole], body_.operands[whole].element_size(),
            access.window.Map([&](Expr e) { return formulas_.Add(e); })};
  }

  void AddViews() {
    std::erase_if(views_, [&](const auto& view) {
      return !is_live_[body_.operations[view.first].outputs[0]];
    });
    for (const auto& [index, access] : views_) Hoist(body_.operations[index].inputs[0]);
    for (const auto& [index, access] : views_) {
      const Operation& operation = body_.operations[index];
      rewrite_.views.push_back(RowsOf(operation.inputs[0], access, index, " is a view"));
      AddVariable(operation.outputs[0]);
    }
  }

  void AddOutputs() {
    std::map<int32_t, Rewrite::Output> outputs;  // By operand.
    for (int32_t position = 0; position < std::ssize(body_.outputs); ++position) {
      if (!is_carried_[position]) continue;
      if (const auto found = writes_.find(position); found != writes_.end()) {
        const RowWrite& write = found->second;
        outputs[write.item].rows =
            RowsOf(body_.inputs[position], write, write.operation, " writes its rows in place");
      } else {
        outputs[body_.outputs[position]].position = position;
      }
    }
    for (auto& [operand, output] : outputs) {
      rewrite_.pass.outputs.push_back(operand);
      rewrite_.outputs.push_back(std::move(output));
    }
  }

  void AddSymbols() {
    for (int32_t position = 0, symbol = 0; position < std::ssize(body_.inputs); ++position) {
      std::vector<FormulaId> symbols(site_.body.input(position).size());
      for (FormulaId& id : symbols) id = symbol++;
      if (std::ranges::any_of(symbols,
                              [&](FormulaId id) { return rewrite_.formulas.symbols()[id]; })) {
        rewrite_.symbols.emplace_back(SmallValueAt(position)).elements = std::move(symbols);
      }
    }
  }

  Site& site_;
  const Subgraph& body_;
  std::vector<std::string>& notes_;
  const Uses uses_;
  std::vector<bool> varies_;  // By operand.
  std::vector<bool> is_live_;
  std::vector<bool> is_carried_;        // By position: whether the passes compute it.
  std::vector<int32_t> variables_;      // By operand.
  std::vector<int32_t> open_;           // Operands that are live, but not yet marked.
  std::map<int32_t, Access> views_;     // By operation.
  std::map<int32_t, RowWrite> writes_;  // By position.
  size_t operations_before_ = 0;
  Formulas::Builder formulas_;
  Rewrite rewrite_;
};

}  // namespace

std::optional<Rewrite> RewriteLoop(Site& site, std::vector<bool> is_wanted,
                                   std::vector<std::string>& notes) {
  const size_t notes_before = notes.size();
  std::optional<Rewrite> rewrite = Rewriter(site, std::move(is_wanted), notes).Run();
  if (!rewrite) notes.resize(notes_before);
  return rewrite;
}

}  // namespace nnhal::driver::loops
