#include "tests/vts/suite/report.h"

#include <algorithm>
#include <iomanip>
#include <ostream>

namespace nnhal::vts {
namespace {

constexpr int kNameWidth = 30;
constexpr int kCountWidth = 8;
constexpr int kWideCountWidth = 13;

}  // namespace

void Report::Tally::Add(Verdict verdict) {
  ++(verdict == Verdict::kPassed ? passed : verdict == Verdict::kFailed ? failed : unsupported);
}

void Report::AddCase(const TestCase& test, OutputShapes shapes, Verdict verdict) {
  Tally Row::* column = shapes == OutputShapes::kKnown ? &Row::known : &Row::unknown;
  if (test.expectation != Expectation::kAnswer) column = &Row::meant_to_fail;
  (all_.*column).Add(verdict);
  const auto has_values = [&](int32_t output) { return !test.main.operands[output].data.empty(); };
  computed_something_ |= verdict == Verdict::kPassed && test.expectation == Expectation::kAnswer &&
                         std::ranges::any_of(test.main.outputs, has_values);
  for (const OperationType type : test.OperationTypes()) {
    (operations_[TestName(type)].*column).Add(verdict);
  }
}

void Report::AddMutants(std::span<const int> families, int64_t failures) {
  for (const int family : families) ++mutants_[family];
  failed_mutants_ += failures;
}

void Report::PrintRow(std::ostream& stream, const std::string& name, const Row& row) {
  stream << std::left << std::setw(kNameWidth) << name << std::right;
  for (const Tally& tally : {row.known, row.unknown, row.meant_to_fail}) {
    stream << " |" << std::setw(kCountWidth) << tally.passed << std::setw(kCountWidth)
           << tally.failed << std::setw(kWideCountWidth) << tally.unsupported;
  }
  stream << '\n';
}

void Report::Print(std::ostream& stream) const {
  if (!operations_.empty()) {
    stream << '\n' << std::left << std::setw(kNameWidth) << "";
    for (const char* title : {"known shapes", "unknown shapes"}) {
      stream << " |  " << std::setw(2 * kCountWidth + kWideCountWidth - 2) << title;
    }
    stream << " |  meant to fail\n" << std::setw(kNameWidth) << "operation";
    for (int group = 0; group < 3; ++group) stream << " |  passed  failed  unsupported";
    stream << '\n';
    for (const auto& [name, row] : operations_) PrintRow(stream, name, row);
    PrintRow(stream, "all cases", all_);
  }
  stream << (operations_.empty() ? "" : "\n");
  for (const auto& [name, tally] : {std::pair("rules", rules_), {"protocol", protocol_}}) {
    stream << name << ": " << tally.passed << " passed, " << tally.failed << " failed, "
           << tally.unsupported << " unsupported\n";
  }
  int64_t total = 0;
  std::string by_family;
  for (const auto& [family, count] : mutants_) {
    total += count;
    by_family += Text(" V", family, "=", count);
  }
  stream << "mutants: " << total << " sent, " << failed_mutants_ << " failed\n";
  if (total > 0) stream << "mutants by family:" << by_family << '\n';
}

absl::Status Report::CheckShare(double share) const {
  const int64_t passed = all_.known.passed + all_.unknown.passed;
  const int64_t total = all_.known.total() + all_.unknown.total();
  if (total > 0 && !computed_something_) {
    return GeneralFailure("the device passed no case that has values to compute");
  }
  if (static_cast<double>(passed) >= share * static_cast<double>(total)) return absl::OkStatus();
  return GeneralFailure("the device passed ", passed, " of ", total,
                        " cases, which is below the required share of ", share);
}

}  // namespace nnhal::vts
