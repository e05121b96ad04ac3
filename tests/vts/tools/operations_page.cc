// Prints docs/operations.md, from the operation table and from what each device really answers.
//
//   operations_page > docs/operations.md
//   operations_page docs/operations.md      fails unless that file is current
#include <algorithm>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>

#include "driver/driver.h"
#include "hal/operations/table.h"
#include "tests/vts/cases/families.h"
#include "tests/vts/harness/target.h"
#include "vendor/cpu/cpu_backend.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal::vts {
namespace {

constexpr char kIntroduction[] = R"(# Operations

This page is generated from the operation table in `hal/operations/`, and from each device's answers
to the support query. To refresh it, run `build/tests/operations_page > docs/operations.md`.

The operations and their meaning are those of NNAPI at feature level 7. In a signature:

| Notation | Meaning |
|---|---|
| `T`, `U`, `V`, `W` | A type from one row of the operation's list of types |
| `rank 4`, `rank 1-4` | The ranks that a tensor may have |
| `omissible` | The operand may have no value |
| `one or more` | The operand may be repeated |
| `same quantization` | If quantized, it has the scale and zero point of the first input of its type |
| **[** | The list may end before this operand |

## Support

A device is asked about every known-answer case of the [conformance suite](conformance.md), with
weights and parameters as constants and as inputs. "yes" means that it accepts them all.

)";

constexpr std::string_view kVariables = "TUVW";

struct Answers {
  int yes = 0;
  int no = 0;

  const char* Summary() const {
    if (yes == 0) return no == 0 ? "untested" : "no";
    return no == 0 ? "yes" : "partly";
  }
};
using AnswersByOperation = std::map<OperationType, Answers>;

absl::StatusOr<AnswersByOperation> Ask(const Target& device, const std::vector<TestCase>& cases) {
  AnswersByOperation answers;
  for (const TestCase& test : cases) {
    if (test.expectation != Expectation::kAnswer) continue;
    NNHAL_ASSIGN_OR_RETURN(const Model model, ToModel(test));
    NNHAL_ASSIGN_OR_RETURN(const auto support, device.GetSupportedOperations(model), test.name);
    for (size_t i = 0; i < support.size(); ++i) {
      Answers& of_operation = answers[model.main.operations[i].type];
      ++(support[i].supported ? of_operation.yes : of_operation.no);
    }
  }
  return answers;
}

absl::Status PrintSupport(std::ostream& page) {
  const std::vector<TestCase> cases = AllBuiltInCases().WithVariants();
  std::vector<AnswersByOperation> devices;
  std::string rule = "|---:|---|";
  page << "| Code | Operation |";
  for (const auto& backend : {reference::CreateBackend(), cpu::CreateBackend()}) {
    const auto device = InProcess(driver::CreateDevice(backend, reference::CreateBackend()));
    NNHAL_ASSIGN_OR_RETURN(devices.emplace_back(), Ask(*device, cases));
    page << " `" << device->info().name << "` |";
    rule += "---|";
  }
  page << '\n' << rule << '\n';
  for (const OperationSpec& spec : AllOperations()) {
    std::string anchor(spec.name);
    for (char& letter : anchor) letter = static_cast<char>(std::tolower(letter));
    page << "| " << static_cast<int32_t>(spec.type) << " | [" << spec.name << "](#" << anchor
         << ") |";
    for (AnswersByOperation& answers : devices) page << ' ' << answers[spec.type].Summary() << " |";
    page << '\n';
  }
  return absl::OkStatus();
}

void PrintPort(std::ostream& page, const Port& port) {
  if (port.starts_optional_tail) page << "**[** ";
  page << '`' << port.name << "` (";
  if (const auto* type = std::get_if<OperandType>(&port.type)) {
    page << *type;
  } else if (const auto* variable = std::get_if<TypeVariable>(&port.type)) {
    page << kVariables[static_cast<size_t>(*variable)];
  } else {
    page << "any type";
  }
  if (port.min_rank == port.max_rank) {
    page << ", rank " << port.min_rank;
  } else if (port.min_rank > 1 || port.max_rank < kMaxRank) {
    page << ", rank " << std::max(port.min_rank, 1) << '-' << port.max_rank;
  }
  if (port.omissible) page << ", omissible";
  if (port.repeated) page << ", one or more";
  if (port.keeps_quantization) page << ", same quantization";
  page << ')';
}

void PrintPorts(std::ostream& page, const std::vector<Port>& ports) {
  for (const Port& port : ports) {
    page << (&port == ports.data() ? " " : ", ");
    PrintPort(page, port);
  }
  page << " |";
}

void PrintOperation(std::ostream& page, const OperationSpec& spec) {
  page << "\n### " << spec.name << "\n\n| Inputs | Outputs |\n|---|---|\n";
  for (const Signature& signature : spec.signatures) {
    page << '|';
    PrintPorts(page, signature.inputs);
    PrintPorts(page, signature.outputs);
    page << '\n';
  }
  if (spec.types.empty()) return;
  if (spec.types[0].size() == 1) {
    page << "\nT is one of";
    for (const auto& row : spec.types)
      page << ' ' << row[0] << (&row == &spec.types.back() ? ".\n" : ",");
    return;
  }
  std::string rule = "\n|";
  page << "\n|";
  for (const char variable : kVariables.substr(0, spec.types[0].size())) {
    page << ' ' << variable << " |";
    rule += "---|";
  }
  page << rule << '\n';
  for (const std::vector<OperandType>& row : spec.types) {
    page << '|';
    for (const OperandType type : row) page << ' ' << type << " |";
    page << '\n';
  }
}

absl::Status Run(const char* committed_path) {
  std::ostringstream page;
  page << kIntroduction;
  NNHAL_RETURN_IF_ERROR(PrintSupport(page));
  page << "\n## Signatures\n";
  for (const OperationSpec& spec : AllOperations()) PrintOperation(page, spec);
  if (committed_path == nullptr) {
    std::cout << page.str();
    return absl::OkStatus();
  }
  std::ostringstream committed;
  committed << std::ifstream(committed_path).rdbuf();
  if (committed.str() == page.str()) return absl::OkStatus();
  return GeneralFailure(committed_path, " is stale: run build/tests/operations_page > ",
                        committed_path);
}

}  // namespace
}  // namespace nnhal::vts

int main(int argc, char** argv) {
  const absl::Status status = nnhal::vts::Run(argc > 1 ? argv[1] : nullptr);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
