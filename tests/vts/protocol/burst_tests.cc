// Bursts and reusable executions, beyond what every case is put through.
#include <algorithm>

#include "proto/features.h"
#include "tests/vts/protocol/protocol_tests.h"

namespace nnhal::vts {
namespace {

struct BurstOfDoubler {
  static absl::StatusOr<BurstOfDoubler> On(const ServedDevice& device) {
    NNHAL_RETURN_IF_ERROR(device.Needs(features::kBursts));
    NNHAL_ASSIGN_OR_RETURN(const auto model, ServedModel::Prepare(device, *Doubler()));
    NNHAL_ASSIGN_OR_RETURN(BurstConnection* const burst, model->Burst());
    return BurstOfDoubler{model, burst};
  }

  absl::Status Run(const std::vector<int64_t>& ids, bool repeats = false) const {
    return burst->Execute(RequestOn({input}, {output}), ids, {}, repeats).status();
  }

  std::shared_ptr<ServedModel> model;
  BurstConnection* burst;
  std::shared_ptr<Memory> input = PoolOf({1, 2});
  std::shared_ptr<Memory> output = PoolOf({0, 0});
};

void Overwrite(const Memory& pool, const Numbers& values) {
  std::copy_n(PoolOf(values)->data(), pool.size(), pool.data());
}

ProtocolTest RefusedIdentifiers(const char* name, const std::vector<int64_t>& ids) {
  return {Text("R15/V25_", name), [ids](const ServedDevice& device) -> absl::Status {
            NNHAL_ASSIGN_OR_RETURN(const BurstOfDoubler subject, BurstOfDoubler::On(device));
            NNHAL_RETURN_IF_ERROR(ExpectRefusal(subject.Run(ids), "the run"));
            NNHAL_RETURN_IF_ERROR(subject.Run({0, 1}), "the next run");
            return ExpectValues(*subject.output, {2, 4});
          }};
}

absl::Status ReleasingIdentifiers(const ServedDevice& device) {
  NNHAL_ASSIGN_OR_RETURN(BurstOfDoubler subject, BurstOfDoubler::On(device));
  NNHAL_RETURN_IF_ERROR(subject.Run({7, 8}));
  NNHAL_RETURN_IF_ERROR(ExpectRefusal(subject.burst->ReleaseMemory(-2), "releasing -2"));
  for (const int64_t id : {-1, 7, 8, 1000}) NNHAL_RETURN_IF_ERROR(subject.burst->ReleaseMemory(id));
  subject.input = PoolOf({5, 6});
  NNHAL_RETURN_IF_ERROR(subject.Run({7, 8}));
  return ExpectValues(*subject.output, {10, 12});
}

absl::Status RepeatsReadThePoolsAnew(const ServedDevice& device) {
  NNHAL_ASSIGN_OR_RETURN(const BurstOfDoubler subject, BurstOfDoubler::On(device));
  for (int run = 0; run < 100; ++run) {
    Overwrite(*subject.input, {1.0 * run, -1});
    NNHAL_RETURN_IF_ERROR(subject.Run({0, 1}, /*repeats=*/run > 0));
    NNHAL_RETURN_IF_ERROR(ExpectValues(*subject.output, {2.0 * run, -2}));
  }
  return absl::OkStatus();
}

absl::Status RepeatCannotUseAReleasedPool(const ServedDevice& device) {
  NNHAL_ASSIGN_OR_RETURN(BurstOfDoubler subject, BurstOfDoubler::On(device));
  NNHAL_RETURN_IF_ERROR(subject.Run({0, 1}));
  subject.input = PoolOf({0, 0});  // The ring still names the one that this releases.
  return ExpectRefusal(subject.Run({0, 1}, /*repeats=*/true), "the repeat");
}

absl::Status ReusableReadsThePoolsAnew(const ServedDevice& device) {
  NNHAL_RETURN_IF_ERROR(device.Needs(features::kReusable));
  NNHAL_ASSIGN_OR_RETURN(auto model, ServedModel::Prepare(device, *Doubler()));
  const auto input = PoolOf({0, 0});
  const auto output = PoolOf({0, 0});
  const Request request = RequestOn({input}, {output});
  NNHAL_ASSIGN_OR_RETURN(const Handle handle,
                         device.connection->CreateExecution(model->handle(), request, {}));
  const OwnedHandle execution(device.connection, handle);
  model = nullptr;  // The execution keeps it.
  for (const double value : {3, 4}) {
    Overwrite(*input, {value, 1});
    NNHAL_RETURN_IF_ERROR(device.connection->Execute({0, handle}, request, {}).status());
    NNHAL_RETURN_IF_ERROR(ExpectValues(*output, {2 * value, 2}));
  }
  return absl::OkStatus();
}

}  // namespace

ProtocolTests BurstTests() {
  return {RefusedIdentifiers("identifier_below_minus_one", {0, -2}),
          RefusedIdentifiers("one_identifier_too_few", {0}),
          RefusedIdentifiers("one_identifier_too_many", {0, 1, 2}),
          {"R15/V25_releasing_identifiers", ReleasingIdentifiers},
          {"repeats_read_the_pools_anew", RepeatsReadThePoolsAnew},
          {"R2/repeat_cannot_use_a_released_pool", RepeatCannotUseAReleasedPool},
          {"reusable_execution_reads_the_pools_anew", ReusableReadsThePoolsAnew}};
}

}  // namespace nnhal::vts
