// Prints docs/operations.md, from the operation table and from what each device really answers.
//
//   operations_page > docs/operations.md
//   operations_page docs/operations.md      fails unless that file is current
#include <algorithm>
#include <fstream>
#include <iostream>
#include <map>
#include <set>
#include <sstream>

#include "driver/driver.h"
#include "hal/operations/built_in_types.h"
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

A model has two vocabularies. NNAPI's operations have the meaning and the limits of feature level 7.
The [built-in extension](#built-in-extension) adds types and operations, and has a
[general form](#general-operations) of most of NNAPI's without those limits. In a signature:

| Notation | Meaning |
|---|---|
| `T`, `U`, `V`, `W` | A type from one row of the operation's list of types |
| `index` | TENSOR_INT32 or TENSOR_INT64 |
| `rank 4`, `rank 1-4` | The ranks that a tensor may have. NNAPI's operations never take rank 0 |
| `omissible` | The operand may have no value |
| `one or more` | The operand may be repeated |
| `same quantization` | If quantized, it has the scale and zero point of the first input of its type |
| `compressed` | The operand may be [compressed weights](#compressed-weights) |
| **[** | The list may end before this operand |
| any float | TENSOR_FLOAT32, TENSOR_FLOAT16, TENSOR_BFLOAT16 or TENSOR_FLOAT64 |
| any integer | TENSOR_INT8, TENSOR_INT16, TENSOR_INT32, TENSOR_INT64, or the TENSOR_UINT type of one of those widths |
| any number | Any float or any integer |
| any quantized | TENSOR_QUANT8_ASYMM, TENSOR_QUANT8_ASYMM_SIGNED, TENSOR_QUANT8_SYMM, TENSOR_QUANT16_SYMM or TENSOR_QUANT16_ASYMM |

## Support

A device is asked about every known-answer case of the [conformance suite](conformance.md), with
weights and parameters as constants and as inputs. "yes" means that it accepts them all.

)";

constexpr char kBuiltInIntroduction[] = R"(
## Built-in extension

The extension `org.nnhal.built_in` has what today's models need and NNAPI lacks. A model lists it
under any prefix, and the code of a type or an operation is that prefix above the id given here. The
validator checks these operations as it does NNAPI's. A device answers for each by itself, and does
not list the extension. In C++ the codes are in `hal/model/operand_type.h` and
`hal/operations/built_in_types.h`.

### Types and shapes

| Ids | Types |
|---|---|
| 0 to 6 | TENSOR_INT64, TENSOR_UINT64, TENSOR_UINT32, TENSOR_INT16, TENSOR_UINT16, TENSOR_INT8, TENSOR_UINT8 |
| 7, 8 | TENSOR_FLOAT64, TENSOR_BFLOAT16 |
| 9 to 12 | TENSOR_INT4, TENSOR_UINT4, TENSOR_INT2, TENSOR_UINT2, which are only for constants |

Integers are exact at every width. Sums and products of them wrap in two's complement. A parameter
that is an `index` must fit 32 bits, except that STRIDED_SLICE takes any bounds and strides.

A tensor has rank 0, or is empty, if its operand says that its [shape is exact](validation.md#the-built-in-extension).
A result that has no axes has rank 0 if it is declared so, or if one of the operation's data inputs
has rank 0. Otherwise it has the shape [1], as in NNAPI.

### Compressed weights

A constant of 8, 4 or 2 bits may have a scale and a zero point for the whole tensor, for each index
along an axis, or for each block of elements along an axis. Elements of 4 and 2 bits are packed from
each byte's lowest bit up, with no gaps. Only the general DEQUANTIZE reads such a constant.

### Its own operations

| Operation | Computes |
|---|---|
| GELU | x times the standard normal distribution's probability below x. With `approximate`, that probability is (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2 |
| SILU | x times LOGISTIC of x |
| CEIL, COS, ERF, ATAN2, SIGN | The usual functions. ATAN2 takes y, then x |
| ROUND | The nearest integer, and of two the even one |
| FLOOR_MOD | The remainder of a division that rounds down. It has the sign of `b`. An integer divisor of 0 gives 0 |
| TRUNCATE_DIV | The quotient of integers, rounded toward zero. A divisor of 0 gives 0 |
| CUMSUM | Running sums along `axis` |
| RANGE | `start`, `start` + `step` and so on, short of `limit`. Each parameter has one element, and `step` leads toward `limit` |
| SHAPE | The input's dimensions |
| GATHER_ND | The slices that the rows of `indices` name by their leading coordinates. An index out of range fails the run |
| SCATTER_ND | The reverse: zeros of `shape`, with each slice of `updates` added at its place. Or else `input`, with each slice in turn combined with it by `reduction`: 0 replaces, 1 adds, 2 multiplies, 3 takes the maximum and 4 the minimum |
| UNIQUE | Groups the equal rows along the first axis. `groups` has each row's group, `firsts` each group's first row, and `counts` its number of rows. Beyond `group_count` those two have zeros. Groups are numbered as they first appear, or with `sorted` from the least row up. All NaNs are one value, the greatest |
| BITWISE_AND, BITWISE_OR, BITWISE_XOR | The usual functions of each bit |
| SHIFT_LEFT, SHIFT_RIGHT | `a`, shifted by `b` bits. To the right, a type with a sign keeps it. A count that is negative or not below the width moves all bits out |
| BITCAST | The same bytes in another type. The narrow elements that make up a wide one lie along a last axis, the lowest first |
| DFT | The discrete Fourier transform of `length` points along `axis`, in time n log n for any length. The input is cut to fit, or goes on with zeros. The last axis has a real part, or a real and an imaginary one. `inverse` divides by `length`. With `one_sided` the spectrum has `length` / 2 + 1 frequencies, and the inverse is real |
| RANDOM_BITS | A tensor of `shape`, filled with the 32-bit words of a counter-based `generator`: 0 is Philox4x32-10, and 1 is Threefry2x32-20. `state` has the key, the first block's counter, and the upper half of Philox's counter. Without `state`, each run gives other values |
| RANDOM_UNIFORM | The same, as fractions in [0, 1). Each is the low bits of a word, or of two for float64, as many as the type's mantissa has |
| RANDOM_NORMAL | The same, as samples of the standard normal distribution. The fractions u and v, of at least 23 bits, give sqrt(-2 log u) times sin(2 pi v) and then times cos(2 pi v) |
| UPDATE_SLICE | `input` with `update` laid over it at `begin`, which is first clamped so that `update` fits |
| WHERE | A row of coordinates for each true element, in row-major order |
| CONV_3D | A convolution of [batches, depth, height, width, channels] by a filter of [depth, height, width, channels, output channels]. Scheme 1 is SAME, and 2 is VALID |
| NON_MAX_SUPPRESSION | Up to `most` boxes of [y1, x1, y2, x2], best first, among those with a score above `score_threshold`. A chosen box removes those that overlap it by `iou_threshold` or more, and if `sigma` is above 0, scales the others' scores by exp(-iou^2 / (2 sigma)). Unused places hold zeros |
| QUANTIZED_SEQUENCE_LSTM | QUANTIZED_LSTM at each step of a sequence |
| LAYER_NORM | (x - mean) / sqrt(variance + `epsilon`) times `gains` plus `biases`, along the last axis |
| RMS_NORM | The same, with the mean taken as 0 |
| ATTENTION | softmax(`scale` `queries` `keys`^T + `mask`) `values`, on the last two axes. The three have the same leading axes, and `mask` broadcasts to the scores. A query whose scores are all minus infinity gives NaN, or zeros with `zeroes_masked_rows` |
| ROTARY | x `cosines` + concat(-x2, x1) `sines`, where x1 and x2 are the halves of the last axis. `cosines` and `sines` broadcast to x |

)";

constexpr char kGeneralIntroduction[] = R"(
### General operations

A general operation has the name and the operands of one of NNAPI's, and its id is 4096 above that
one's code. It takes any rank from 0 and more types. In C++ it is `built_in::General(OperationType::kAdd)`,
and the conformance suite and this page call it GENERAL_ADD. Beyond ranks and types, they differ
from NNAPI's in these ways:

| Operation | Differs in that |
|---|---|
| ADD, SUB, MUL, DIV | Integers take an activation too. DIV rounds them toward minus infinity, and a divisor of 0 gives 0 |
| POW | A negative integer exponent fails the run |
| SELECT, BATCH_MATMUL | The inputs broadcast, in BATCH_MATMUL along the leading axes |
| CAST | From one integer type to another it keeps the low bits. From a float it rounds toward zero and saturates, and NaN gives 0. To a boolean it tests for zero. A TENSOR_INT32 of rank 0 may become an INT32, for the parameter of another operation |
| RESHAPE | Beside a 0, a -1 is the size that would fit if the zeros were left out of both shapes |
| MEAN | A mean of integers never overflows, and rounds toward zero |
| REDUCE_SUM, REDUCE_PROD | An int32 result saturates, unless `wraps` is true. Other integers always wrap |
| ARGMAX, ARGMIN | Any axis but the reduced one may be empty |
| TOPK_V2 | `k` may be 0 |
| PAD_V2, FILL | `value` may be a tensor with one element. In PAD_V2 a quantized one is the stored integer |
| L2_NORMALIZATION | It divides by `epsilon` where the length is less |
| GROUPED_CONV_2D | It takes dilations |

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

absl::Status PrintSupport(std::ostream& page, std::span<const OperationSpec> specs) {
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
  for (const OperationSpec& spec : specs) {
    std::string anchor = TestName(spec.type);
    for (char& letter : anchor) letter = static_cast<char>(std::tolower(letter));
    page << "| " << static_cast<uint16_t>(spec.type) << " | [" << TestName(spec.type) << "](#"
         << anchor << ") |";
    for (AnswersByOperation& answers : devices) page << ' ' << answers[spec.type].Summary() << " |";
    page << '\n';
  }
  return absl::OkStatus();
}

void PrintPort(std::ostream& page, const Port& port, int least_rank) {
  if (port.starts_optional_tail) page << "**[** ";
  page << '`' << port.name << "` (";
  if (const auto* type = std::get_if<OperandType>(&port.type)) {
    page << *type;
  } else if (const auto* variable = std::get_if<TypeVariable>(&port.type)) {
    page << kVariables[static_cast<size_t>(*variable)];
  } else if (std::holds_alternative<AnyIndex>(port.type)) {
    page << "index";
  } else {
    page << "any type";
  }
  if (port.min_rank == port.max_rank) {
    page << ", rank " << port.min_rank;
  } else if (port.min_rank > least_rank || port.max_rank < kMaxRank) {
    page << ", rank " << std::max(port.min_rank, least_rank) << '-' << port.max_rank;
  }
  if (port.omissible) page << ", omissible";
  if (port.repeated) page << ", one or more";
  if (port.keeps_quantization) page << ", same quantization";
  if (port.takes_compressed) page << ", compressed";
  page << ')';
}

void PrintPorts(std::ostream& page, const std::vector<Port>& ports, int least_rank) {
  for (const Port& port : ports) {
    page << (&port == ports.data() ? " " : ", ");
    PrintPort(page, port, least_rank);
  }
  page << " |";
}

// Names whole classes of types as the introduction defines them, and then the rest.
std::string ListTypes(std::vector<OperandType> types) {
  const std::pair<const char*, TypeTable> classes[] = {{"any number", spec::Numbers()},
                                                       {"any float", spec::AllFloats()},
                                                       {"any integer", spec::AllIntegers()},
                                                       {"any quantized", spec::Quantized()}};
  std::string text;
  const auto add = [&](const std::string& name) { text += (text.empty() ? "" : ", ") + name; };
  for (const auto& [name, members] : classes) {
    const auto is_listed = [&](const auto& row) { return std::ranges::count(types, row[0]) > 0; };
    if (!std::ranges::all_of(members, is_listed)) continue;
    for (const auto& row : members) std::erase(types, row[0]);
    add(name);
  }
  for (const OperandType type : types) add(Text(type));
  return text;
}

// Each T that goes with the same list of U shares a row.
void PrintPairs(std::ostream& page, const TypeTable& types) {
  std::map<OperandType, std::set<OperandType>> partners;
  for (const auto& row : types) partners[row[0]].insert(row[1]);
  std::map<std::set<OperandType>, std::vector<OperandType>> rows;
  std::vector<OperandType> paired_with_itself;
  for (const auto& [first, seconds] : partners) {
    (seconds == std::set{first} ? paired_with_itself : rows[seconds]).push_back(first);
  }
  page << "\n| T | U |\n|---|---|\n";
  for (const auto& [seconds, firsts] : rows) {
    page << "| " << ListTypes(firsts) << " | " << ListTypes({seconds.begin(), seconds.end()})
         << " |\n";
  }
  if (!paired_with_itself.empty()) page << "| " << ListTypes(paired_with_itself) << " | T |\n";
}

void PrintOperation(std::ostream& page, const OperationSpec& spec) {
  page << "\n### " << TestName(spec.type) << "\n\n| Inputs | Outputs |\n|---|---|\n";
  const int least_rank = IsExtension(spec.type) ? 0 : 1;
  for (const Signature& signature : spec.signatures) {
    page << '|';
    PrintPorts(page, signature.inputs, least_rank);
    PrintPorts(page, signature.outputs, least_rank);
    page << '\n';
  }
  if (spec.types.empty()) return;
  if (spec.types[0].size() == 1) {
    std::vector<OperandType> types(spec.types.size());
    std::ranges::transform(spec.types, types.begin(), [](const auto& row) { return row[0]; });
    page << "\nT is one of: " << ListTypes(types) << ".\n";
    return;
  }
  if (spec.types[0].size() == 2) return PrintPairs(page, spec.types);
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
  NNHAL_RETURN_IF_ERROR(PrintSupport(page, NnapiOperations()));
  page << kBuiltInIntroduction;
  const std::span<const OperationSpec> added = BuiltInOperations();
  const auto first_general = std::ranges::lower_bound(
      added, built_in::WithId(built_in::kFirstGeneralId), {}, &OperationSpec::type);
  NNHAL_RETURN_IF_ERROR(PrintSupport(page, {added.begin(), first_general}));
  page << kGeneralIntroduction;
  NNHAL_RETURN_IF_ERROR(PrintSupport(page, {first_general, added.end()}));
  page << "\n## Signatures\n";
  for (const OperationSpec& spec : NnapiOperations()) PrintOperation(page, spec);
  for (const OperationSpec& spec : BuiltInOperations()) PrintOperation(page, spec);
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
