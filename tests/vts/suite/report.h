// Counts what happened, for the summary at the end of a run.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <map>
#include <span>

#include "tests/vts/harness/runner.h"

namespace nnhal::vts {

class Report {
 public:
  void AddCase(const TestCase& test, OutputShapes shapes, Verdict verdict);
  void AddRule(Verdict verdict) { rules_.Add(verdict); }
  void AddProtocolTest(Verdict verdict) { protocol_.Add(verdict); }
  void AddMutants(std::span<const int> families, int64_t failures);

  void Print(std::ostream& stream) const;

  // Fails if cases with an answer were run, and none of them, or less than `share`, passed. Cases
  // that are meant to fail do not count: a device that declines everything passes those.
  absl::Status CheckShare(double share) const;

 private:
  struct Tally {
    int64_t passed = 0;
    int64_t failed = 0;
    int64_t unsupported = 0;

    void Add(Verdict verdict);
    int64_t total() const { return passed + failed + unsupported; }
  };
  struct Row {
    Tally known;
    Tally unknown;
    Tally meant_to_fail;
  };
  static void PrintRow(std::ostream& stream, const std::string& name, const Row& row);

  std::map<std::string, Row> operations_;  // A case counts for each operation that it holds.
  Row all_;
  bool computed_something_ = false;  // The driver gives an empty result without any backend.
  Tally rules_;
  Tally protocol_;
  std::map<int, int64_t> mutants_;  // By family.
  int64_t failed_mutants_ = 0;
};

}  // namespace nnhal::vts
