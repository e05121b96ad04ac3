// The tests of nnhal-vts. docs/conformance.md describes each group.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include "tests/vts/harness/case_list.h"
#include "tests/vts/harness/target.h"
#include "tests/vts/protocol/served_model.h"
#include "tests/vts/suite/report.h"

namespace nnhal::vts {

struct SuiteOptions {
  uint64_t seed = 0;  // Of the random cases, and of the samples.
  double mutant_share = 1;
  double matrix_share =
      1;  // Of the cases, which then get every kind of call and not only plain ones.
};

// Registers tests with GoogleTest, and must outlive their run.
class Suite {
 public:
  Suite(std::unique_ptr<Target> target, std::unique_ptr<Target> oracle, SuiteOptions options)
      : target_(std::move(target)), oracle_(std::move(oracle)), options_(options) {}

  void AddDeviceTests();
  void AddRuleTests();
  void AddProtocolTests(const ServedDevice& device);
  void AddCase(TestCase test);
  void AddRandomCases(const CaseGenerator& generator);

  const Report& report() const { return report_; }

 private:
  bool GetsEveryCall(const TestCase& test) const;
  void Run(const TestCase& test, OutputShapes shapes);
  void RunMutants(const TestCase& test);

  std::unique_ptr<Target> target_;
  std::unique_ptr<Target> oracle_;
  SuiteOptions options_;
  std::set<std::string> mutated_structures_;
  RequestPools pools_;
  Report report_;
};

}  // namespace nnhal::vts
