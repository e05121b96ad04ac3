// nnhal-vts: the conformance suite. See docs/conformance.md.
#include <gtest/gtest.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "driver/driver.h"
#include "tests/vts/cases/families.h"
#include "tests/vts/harness/vectors.h"
#include "tests/vts/suite/remote_target.h"
#include "tests/vts/suite/suite.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal::vts {
namespace {

struct Flags {
  std::string device = "cpu";
  std::string vectors;
  double min_passed = 0;
  SuiteOptions suite;
};

absl::Status AddTests(const Flags& flags, const ServedDevice& device, Suite& suite) {
  suite.AddDeviceTests();
  suite.AddRuleTests();
  suite.AddProtocolTests(device);
  const CaseList built_in = AllBuiltInCases();
  for (TestCase& test : built_in.WithVariants()) suite.AddCase(std::move(test));
  for (const CaseGenerator& generator : built_in.generators()) suite.AddRandomCases(generator);
  if (flags.vectors.empty()) return absl::OkStatus();

  NNHAL_ASSIGN_OR_RETURN(const std::vector<VectorFile> files, FindVectorFiles(flags.vectors));
  for (const VectorFile& file : files) {
    NNHAL_ASSIGN_OR_RETURN(std::vector<TestCase> cases, ReadVectors(file));
    for (TestCase& test : cases) {
      test.name = "vector/" + test.name;
      suite.AddCase(std::move(test));
    }
  }
  return absl::OkStatus();
}

absl::Status Run(const Flags& flags) {
  NNHAL_ASSIGN_OR_RETURN(const ServedDevice device, ConnectTo(flags.device));
  const std::string title = Text(device.info.name, " (version ", device.info.version, ")");
  Suite suite(
      AsTarget(device),
      InProcess(driver::CreateDevice(reference::CreateBackend(), reference::CreateBackend())),
      flags.suite);
  NNHAL_RETURN_IF_ERROR(AddTests(flags, device, suite));
  const int status = RUN_ALL_TESTS();
  if (GTEST_FLAG_GET(list_tests)) return absl::OkStatus();

  std::cout << "\nReport for " << title << ", seed " << flags.suite.seed << '\n';
  suite.report().Print(std::cout);
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  if (tests.test_to_run_count() == 0) return GeneralFailure("no test matches the filter");
  if (status != 0) return GeneralFailure(Counted(tests.failed_test_count(), "test"), " failed");
  return suite.report().CheckShare(flags.min_passed);
}

}  // namespace
}  // namespace nnhal::vts

int main(int argc, char** argv) {
  nnhal::vts::Flags flags;
  CLI::App app("Tests a device of a running daemon, found through NNHAL_TARGET.", "nnhal-vts");
  app.footer("GoogleTest's flags apply too, such as --gtest_filter and --gtest_list_tests.");
  app.option_defaults()->always_capture_default();
  app.add_option("--device", flags.device, "The device, as NAME or NAME@ADDRESS");
  app.add_option("--vectors", flags.vectors, "A folder of .jsonl.gz files with more cases");
  app.add_option("--min-passed", flags.min_passed,
                 "The share of cases that must pass, not be declined")
      ->check(CLI::Range(0.0, 1.0));
  app.add_option("--mutants", flags.suite.mutant_share, "The share of mutants to send")
      ->check(CLI::Range(0.0, 1.0));
  app.add_option("--matrix", flags.suite.matrix_share,
                 "The share of cases that get every kind of call, and not only plain ones")
      ->check(CLI::Range(0.0, 1.0));
  app.add_option("--seed", flags.suite.seed, "Seeds the random cases and the samples");

  // There are tens of thousands of tests, so by default only failures and skips are printed.
  GTEST_FLAG_SET(brief, true);
  testing::InitGoogleTest(&argc, argv);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  const absl::Status status = nnhal::vts::Run(flags);
  if (!status.ok()) std::cerr << "nnhal-vts: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
