// Takes the conformance suite's cases through a worker, so each operation's parameters must cross.
#include <gtest/gtest.h>

#include "tests/service/workers/hosted.h"
#include "tests/vts/add_test.h"
#include "tests/vts/cases/families.h"
#include "tests/vts/harness/runner.h"

namespace nnhal::vts {
namespace {

void RunFamily(const CaseFamily& family) {
  const workers::Hosted hosted("reference");
  const std::unique_ptr<Target> target = InProcess(hosted.device);
  CaseList cases;
  family.add(cases);
  for (const TestCase& test : cases.written()) {
    const Outcome outcome = RunCase(*target, test, {});
    EXPECT_TRUE(outcome.verdict == Verdict::kPassed) << test.name << ": " << outcome.reason;
  }
  EXPECT_EQ(hosted.supervisor->Report().restarts, 0);
}

bool AddTests() {
  for (const CaseFamily& family : kCaseFamilies) {
    AddTest("InAWorker", family.name, [&family] { RunFamily(family); });
  }
  return true;
}

[[maybe_unused]] const bool kAdded = AddTests();

}  // namespace
}  // namespace nnhal::vts
