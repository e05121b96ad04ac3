// A model goes through validation, preparing and a run, on `cpu` and on `reference`.
#include <algorithm>
#include <cmath>

#include "hal/model/elements.h"
#include "tests/fuzz/model_runs.h"
#include "tests/fuzz/mutation.h"
#include "tests/fuzz/session.h"

namespace nnhal::fuzz {
namespace {

using service::Handlers;

// A command cannot be interrupted, and reference kernels are slow under a sanitizer.
constexpr double kMostWork = 1e6;
constexpr int64_t kOutputRoom = 64 << 10;

// Empty if an input has no size that is worth a run.
std::optional<v1::Request> RequestFor(const ModelRun& run) {
  const v1::Subgraph& main = run.model().main();
  v1::Request request;
  const auto add_pool = [&](v1::Request::Argument& argument, int64_t size) -> v1::Pool& {
    argument.mutable_location()->set_pool_index(request.pools_size());
    argument.mutable_location()->set_length(size);
    return *request.add_pools();
  };
  for (int i = 0; i < main.inputs_size(); ++i) {
    v1::Operand operand = main.operands(main.inputs(i));
    // An open size is 2, or else 0 for an input that has no pattern.
    const bool is_open = std::ranges::count(operand.dimensions(), 0) > 0;
    if (is_open && i < run.inputs_size() && run.inputs(i).empty()) operand.set_is_exact(true);
    if (!operand.is_exact()) std::ranges::replace(*operand.mutable_dimensions(), 0, 2);
    const std::optional<int64_t> size = BytesOf(operand);
    if (!size) return std::nullopt;
    v1::Request::Argument& input = *request.add_inputs();
    *input.mutable_dimensions() = operand.dimensions();
    input.set_is_exact(operand.is_exact());
    add_pool(input, *size)
        .set_data(
            Repeated(i < run.inputs_size() ? run.inputs(i) : "", std::max<int64_t>(*size, 1)));
  }
  for (const int32_t output : main.outputs()) {
    const v1::Operand& operand = main.operands(output);
    const int64_t size = BytesOf(operand).value_or(kOutputRoom);
    const bool has_rank = operand.is_exact() || !operand.dimensions().empty();
    add_pool(*request.add_outputs(), has_rank ? size : kOutputRoom).set_zeros(kOutputRoom);
  }
  return request;
}

double ElementOf(const v1::Operand& operand, std::string_view bytes, int64_t index) {
  return LoadElement(ElementTypeOf(OperandType{operand.type()}),
                     reinterpret_cast<const std::byte*>(bytes.data()), index);
}

int64_t CountIn(const v1::Operand& operand, std::string_view bytes) {
  return std::ssize(bytes) / std::max<int64_t>(ElementSize(OperandType{operand.type()}), 1);
}

// Whether rounding can make only a small difference: there is one operation, so no later one turns
// on the last bit of a result, and no value or scale is so large that sums cancel.
bool IsWellConditioned(const v1::Model& model, const v1::Request& request) {
  const v1::Subgraph& main = model.main();
  if (main.operations_size() != 1 || !model.referenced().empty() || !model.pools().empty()) {
    return false;
  }
  for (int32_t index = 0; index < main.operands_size(); ++index) {
    const v1::Operand& operand = main.operands(index);
    if (IsVendorType(OperandType{operand.type()})) return false;  // Under another prefix.
    if (operand.scale() != 0 && (operand.scale() < 0x1p-16 || operand.scale() > 16)) return false;
    std::string_view bytes = model.operand_values();
    if (operand.lifetime() == v1::Operand::SUBGRAPH_INPUT) {
      bytes = request.pools(std::ranges::find(main.inputs(), index) - main.inputs().begin()).data();
    } else if (operand.lifetime() == v1::Operand::CONSTANT_COPY) {
      bytes = bytes.substr(operand.location().offset(), operand.location().length());
    } else {
      continue;
    }
    const bool is_float = IsFloat(ElementTypeOf(OperandType{operand.type()}));
    for (int64_t i = 0; i < CountIn(operand, bytes); ++i) {
      const double size = std::abs(ElementOf(operand, bytes, i));
      if (is_float ? size != 0 && !(size > 1e-6 && size < 30) : size > 1 << 20) return false;
    }
  }
  return true;
}

void Compare(const v1::Subgraph& main, const v1::ExecuteResponse& actual,
             const v1::ExecuteResponse& expected) {
  for (int i = 0; i < main.outputs_size(); ++i) {
    const v1::Operand& operand = main.operands(main.outputs(i));
    const std::string& ours = actual.outputs(i).data();
    const std::string& theirs = expected.outputs(i).data();
    Require(std::ranges::equal(actual.outputs(i).dimensions(), expected.outputs(i).dimensions()) &&
                ours.size() == theirs.size(),
            "cpu and reference give different shapes");
    const ElementType element = ElementTypeOf(OperandType{operand.type()});
    if (IsInteger(element) && operand.scale() == 0) {
      Require(ours == theirs, Text("output ", i, " has other integers on cpu than on reference"));
    }
    for (int64_t j = 0; j < CountIn(operand, ours); ++j) {
      const double a = ElementOf(operand, ours, j);
      const double b = ElementOf(operand, theirs, j);
      const double allowed = IsFloat(element)       ? 0.01 * (1 + std::abs(b))
                             : operand.scale() != 0 ? 1
                                                    : 0;
      if (a == b || std::abs(a - b) <= allowed || (std::isnan(a) && std::isnan(b))) continue;
      Require(false, Text("output ", i, " has ", a, " on cpu and ", b, " on reference, at ", j));
    }
  }
}

// These depend on the device and on the moment.
bool RanOut(const absl::Status& status) {
  return absl::IsResourceExhausted(status) || absl::IsDeadlineExceeded(status);
}

bool Run(std::string_view input) {
  const auto run = Parsed<ModelRun>(input);
  const Session session;
  v1::GetSupportedOperationsRequest query;
  query.set_lease(session.lease_id);
  query.set_device("cpu");
  *query.mutable_model() = run.model();
  const auto verdicts = session.Call(&Handlers::GetSupportedOperations, query);
  if (!verdicts.ok()) return false;
  double work = 0;
  for (const auto& verdict : verdicts->operations()) {
    if (!verdict.supported()) return false;
    work += verdict.work();
  }

  const std::optional<v1::Request> request = RequestFor(run);
  std::vector<absl::StatusOr<v1::ExecuteResponse>> results;
  for (const char* device : {"cpu", "reference"}) {
    const absl::StatusOr<uint64_t> model = session.Prepare(device, run.model());
    if (device == query.device()) {
      Require(model.ok() || RanOut(model.status()),
              Text("cpu supports a model that it cannot prepare: ", model.status().message()));
    }
    if (!model.ok() || !request || work > kMostWork) return false;
    v1::ExecuteRequest execute;
    execute.set_lease(session.lease_id);
    execute.set_model(*model);
    execute.set_loop_timeout_ns(20'000'000);
    *execute.mutable_request() = *request;
    results.push_back(session.Call(&Handlers::Execute, execute));
    if (RanOut(results.back().status())) return false;
  }
  if (IsWellConditioned(run.model(), *request)) {
    Require(results[0].ok() == results[1].ok(),
            Text("only one device fails: ", results[0].status().message(), " / ",
                 results[1].status().message()));
    if (results[0].ok()) Compare(run.model().main(), *results[0], *results[1]);
  }
  return results[0].ok();
}

}  // namespace

Target ModelTarget() {
  return {.name = "model",
          .seeds =
              [] {
                std::vector<std::string> seeds;
                for (const ModelRun& run : RunsOfTheSuite()) {
                  seeds.push_back(run.SerializeAsString());
                }
                return seeds;
              },
          .mutate =
              [](std::string& input, Random& random) {
                auto run = Parsed<ModelRun>(input);
                do {
                  MutateRun(run, random);
                } while (random.Chance(0.3));
                input = run.SerializeAsString();
              },
          .run = Run};
}

}  // namespace nnhal::fuzz
